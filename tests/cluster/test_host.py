"""What a worker answers from its disk."""

import asyncio
import time

import msgspec
import pytest

from runbell.base.home import Home
from runbell.cluster import wire
from runbell.cluster.host import Host
from runbell.cluster.identity import Identity
from runbell.engines.protocol import Blocked
from runbell.run.spec import Result, RunSpec
from runbell.run.worktree.cloning import clone_folder, update_clone
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from tests.support import wait_for

DAY = 86400


@pytest.fixture
def host(clock):
    home = Home(clock.app.home.root)
    home.config.write_text('[worker]\nengines = ["shell"]\n')
    return Host(home, Identity("box", ("pool",), 1))


def attempt(number, age=0):
    return wire.Attempt("0" * 16, f"{number}-00000000/1", time.time() - age)


def launch(host, asked):
    task = Task(schedule="manual", engine="shell", prompt='echo "$RUNBELL_RUN_KEY" >> "$HOME/starts"')
    spec = RunSpec(
        run_id=1, marker="", name="job", task=task, engine="shell", cwd="", scheduled_at=0, home=""
    )
    asyncio.run(host.launch(wire.Piece(asked, 0, msgspec.msgpack.encode(wire.Order(spec)))))


def result_of(host, asked):
    async def watch():
        watching = asyncio.create_task(host.watch(wire.Watch(asked, {})))
        while not watching.done():
            await host.settle()
            await asyncio.sleep(0.02)
        return watching.result()

    while not (progress := asyncio.run(watch())).is_whole:
        pass
    return msgspec.json.decode(progress.added["result.json"], type=Result)


def test_a_launch_that_arrives_after_its_watch_starts_nothing(host, user):
    assert result_of(host, attempt(1)).retry == "never_started"
    launch(host, attempt(1))
    launch(host, attempt(2))

    assert result_of(host, attempt(2)).status == "completed"
    assert (user.user_home / "starts").read_text() == "2-00000000/1\n"


def test_a_run_whose_folder_was_pruned_is_never_said_not_to_have_begun(host):
    launch(host, attempt(1))
    assert result_of(host, attempt(1)).status == "completed"
    host.prune(time.time() + 29 * DAY)
    assert result_of(host, attempt(1, age=29 * DAY)).status == "completed"
    wait_for(lambda: asyncio.run(host.settle()) or not host._open, "its supervisor to exit")
    host.prune(time.time() + 31 * DAY)

    result = result_of(host, attempt(1, age=31 * DAY))
    assert (result.status, result.retry) == ("unknown", None)


def test_a_launch_that_could_not_make_its_folder_is_known_not_to_have_begun(host):
    (in_the_way := host._runs).parent.mkdir(parents=True, exist_ok=True)
    in_the_way.touch()
    with pytest.raises(NotADirectoryError):
        launch(host, attempt(1))
    in_the_way.unlink()
    asyncio.run(host.settle())

    assert result_of(host, attempt(1)).retry == "never_started"


def test_a_link_in_the_repository_leads_no_allowed_folder_out_of_it(clock, user):
    user.git("init", "-q", "-b", "main")
    (user.project / "notes").symlink_to(user.user_home)
    user.commit("a link")
    task = Task(schedule="manual", repo=str(user.project), permissions=Permissions(allow_dirs=("notes",)))
    places = {"cwd": str(clone_folder(clock.app.home, task.repo)), "home": str(user.home)}
    spec = RunSpec(run_id=1, marker="", name="job", task=task, engine="shell", scheduled_at=0, **places)

    with pytest.raises(Blocked, match="notes is a link out of the repository"):
        update_clone(spec, user.env, lambda: False)
