"""Which worker a pending run gets."""

import pytest

from runbell import __version__
from runbell.app.agents import placements
from runbell.app.requests import replies, run_control
from runbell.app.runs import lost_runs
from runbell.app.scheduler.dispatch import dispatch
from runbell.app.tasks import index
from runbell.base.vocabulary import Status
from runbell.cluster.wire import unstarted
from runbell.run.spec import Result
from runbell.store import workers


@pytest.fixture
def pool(clock):
    clock.configure('[cluster]\naddress = "127.0.0.1:1"')
    return clock


def greet(pool, name, *, slots=1, version=__version__, agents=("codex",)):
    workers.put(pool.app.db, workers.Worker(f"{name}~0", name, version, ("a",), agents, slots, 0, pool.now))


def ask(pool, name, **keys):
    """The worker that it went to, or why it waits."""
    pool.save(name, **{"worker": "a"} | keys)
    run_control.run_now(pool.app, name, pool.now)
    dispatch(pool.app, pool.runner, pool.now, up_since=pool.now)
    run = pool.runs(name)[-1]
    return run.facts["worker"] if run.status == "running" else run.reason


def test_an_older_worker_gets_nothing(pool):
    greet(pool, "old", version="0.0.1")
    assert ask(pool, "job") == "worker"
    assert (
        placements.place(
            pool.app, run_control.runnable_row(pool.app, "job", pool.now).task, "shell", pool.now
        ).fix
        == "Upgrade old."
    )


def test_a_worker_that_has_the_agent_is_preferred_even_when_full(pool):
    greet(pool, "idle", agents=("claude",))
    greet(pool, "able")
    assert [ask(pool, name, engine="codex") for name in "xy"] == ["able", "worker"]


def test_agents_take_turns_in_a_directory_of_one_worker_only(pool):
    greet(pool, "one", slots=9)
    greet(pool, "two", slots=2)
    assert [ask(pool, name, engine="codex", cwd="~/app") for name in "xyz"] == ["one", "two", "worker"]
    assert ask(pool, "reader", engine="codex", cwd="~/app", permissions="read_only") == "one"


def test_a_run_in_line_is_withdrawn_as_soon_as_its_task_is_gone(pool):
    greet(pool, "one")
    assert [ask(pool, name) for name in "xy"] == ["one", "worker"]
    (pool.user.tasks / "y.md").unlink()
    index.refresh(pool.app, pool.now)
    dispatch(pool.app, pool.runner, pool.now + 11, up_since=pool.now)
    assert pool.story("y") == ["08:00 skipped: withdrawn"]


def test_a_reply_waits_for_a_lost_turn_that_may_still_be_going(pool):
    greet(pool, "one", slots=2)
    ask(pool, "job", engine="codex")
    lost_runs.give_up(pool.app, pool.runs()[0], "one", pool.now)
    replies.reply(pool.app, lost := pool.runs()[0], pool.now, text="And then?")
    dispatch(pool.app, pool.runner, pool.now, up_since=pool.now)
    assert pool.story() == ["08:00 unknown", "08:00 pending: worker"]

    ended = Result(status=Status.COMPLETED, started_at=pool.now, finished_at=pool.now, session_id="its-own")
    lost_runs.correct(pool.app, lost, ended, pool.now)
    dispatch(pool.app, pool.runner, pool.now, up_since=pool.now)
    assert (pool.runs()[1].status, pool.runs()[1].session_id) == ("running", "its-own")


def test_a_lost_run_keeps_its_slot_and_is_not_started_late(pool):
    greet(pool, "one")
    ask(pool, "lost")
    lost_runs.give_up(pool.app, run := pool.runs("lost")[0], "one", pool.now)
    assert ask(pool, "next") == "worker"

    lost_runs.correct(pool.app, run, unstarted("never_started"), pool.now)
    dispatch(pool.app, pool.runner, pool.now, up_since=pool.now)
    assert pool.story() == ["08:00 cancelled", "08:00 running"]
