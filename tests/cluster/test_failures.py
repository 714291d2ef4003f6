"""Whatever is killed, a run starts once and ends with what really happened."""

import asyncio
import os
import signal
import time
from types import NoneType

import msgspec
import psutil
import pytest
from temporalio.client import Client

from runbell.cluster import wire
from runbell.cluster.link import WorkerLink
from runbell.cluster.mirror import Mirror
from runbell.run.folder import RunFolder
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow


def assert_ran_once(site):
    run = site.reaches("completed")
    assert (run["output"], run["attempts"], len(site.starts())) == ("before\nafter\n", 1, 1)
    assert site.owner("logs", "job", "--raw").stdout.split() == ["before", "after"]
    return run


def test_a_run_outlives_its_worker_the_daemon_and_the_server(site):
    site.add_worker("one")
    site.add_worker("two")
    site.wait_online()
    worker = site.hold()

    worker.kill()
    worker.start()
    wait_for(lambda: worker.log.read_text().count("is ready") == 2, "the worker to be back")
    site.kill_daemon()
    assert site.owner.json("show", "job")["status"] == "running"
    site.owner("start")
    site.server.kill()
    worker.release()
    wait_for(lambda: not is_alive(worker.starts()[0]), "the script to end")
    assert site.owner.json("show", "job")["status"] == "running"
    site.server.start()

    assert assert_ran_once(site)["worker"] == worker.name


def test_a_launch_that_is_sent_again_or_late_starts_nothing(site, caplog):
    worker = site.add_worker("one", slots=8)
    site.wait_online()
    site.hold()
    (remote,) = worker.home.glob("cluster/worker/runs/*/*/1")
    (local,) = site.owner.home.glob("runs/*/1")
    spec = RunFolder(local).read_spec()
    link = WorkerLink(f"one~{(worker.home / 'cluster/worker/key').read_text()}")

    async def submit(marker):
        attempt = wire.Attempt(remote.parent.parent.name, marker, time.time())
        piece = wire.Piece(attempt, 0, msgspec.msgpack.encode(wire.Order(spec)))
        link.client = await Client.connect(site.server.address)
        await asyncio.gather(*(link.call("launch", piece, NoneType, seconds=60) for _ in range(5)))

    asyncio.run(submit(spec.marker))
    worker.release()
    assert_ran_once(site)
    worker.kill()
    worker.start()
    asyncio.run(submit(spec.marker))
    # Five at once of one that is new: they do start it, and once.
    asyncio.run(submit("99-00000000/1"))
    wait_for((remote.parent.parent / "99-00000000/1/result.json").exists, "the new one to end")
    assert len(worker.starts()) == 2

    async def follow(marker, age=0):
        folder = RunFolder(site.folder / marker)
        folder.write_spec(msgspec.structs.replace(spec, marker=marker))
        os.utime(folder.spec, (time.time() - age,) * 2)
        link.client, link.is_up = await Client.connect(site.server.address), asyncio.Event()
        link.is_up.set()
        return await Mirror(link, folder, remote.parent.parent.name).follow()

    # Its daemon died before the launch, and it must be judged anew.
    assert (asyncio.run(follow("98-00000000/1", age=3600)).retry, len(worker.starts())) == ("no_worker", 2)

    (remote.parent.parent / "99-00000000/1/result.json").write_text("{")
    damaged = asyncio.run(follow("99-00000000/1"))
    assert (damaged.status, damaged.retry, len(worker.starts())) == ("unknown", None, 2)

    (obstacle := remote.parent.parent / "97-00000000").touch()

    async def follow_until_told():
        following = asyncio.create_task(follow("97-00000000/1"))
        await asyncio.to_thread(wait_for, lambda: "Not a directory" in caplog.text, "the worker's fault")
        obstacle.unlink()
        return await following

    asyncio.run(follow_until_told())
    assert len(worker.starts()) == 2


def test_a_cancel_waits_for_a_worker_that_is_down_and_a_new_run_goes_elsewhere(site):
    down, up = site.add_worker("down", slots=8), site.add_worker("up")
    site.wait_online()
    assert (site.hold(), site.hold("other")) == (down, up)
    down.kill()

    site.owner.save("new", "echo $HOME", worker="pool")
    site.owner("run", "new")  # to the less loaded, whose death is not known yet
    cancel = site.owner.in_background("cancel", "job")
    wait_for(lambda: "is cancelled once" in site.owner("why", "job").stdout, "the cancel to be noted")
    assert site.reaches("completed", name="new")["output"] == f"{up.user_home}\n"
    assert (site.state("job"), is_alive(down.starts()[0])) == (("running", None), True)
    down.start()

    site.reaches("cancelled")
    assert [is_alive(pid) for pid in site.starts()] == [False, True]
    assert len(list(down.home.glob("cluster/worker/runs/*/*"))) == 1
    down.process.terminate()
    assert down.process.wait() == 0
    cancel.communicate()


def test_a_lost_run_is_unknown_until_its_worker_returns(site):
    one, two = site.add_worker("one", slots=3), site.add_worker("two", labels=["other"])
    site.wait_online()
    site.hold("job")
    site.hold("cancelled")
    site.hold("crashed")
    _, to_cancel, to_crash = one.starts()
    one.kill()
    two.kill()
    two.flags.append("--label=pool")
    two.start()
    site.owner.configure(cluster=site.cluster | {"lost_after_seconds": 2})

    lost = site.reaches("unknown")
    assert "The worker one has not answered for 2 seconds" in lost["error"]
    site.reaches("unknown", name="crashed")
    assert "when its worker returns" in site.owner("cancel", "cancelled", expect=1).stderr
    site.owner.configure(cluster=site.cluster)
    os.kill(psutil.Process(to_crash).ppid(), signal.SIGKILL)
    one.start()
    site.reaches("cancelled", name="cancelled")
    wait_for(lambda: "supervisor was killed" in site.owner.json("show", "crashed")["error"], "the recovery")
    assert not is_alive(to_cancel)
    assert not is_alive(to_crash)
    one.release()

    run = site.reaches("completed")
    assert (run["id"], run["output"], run["error"]) == (lost["id"], "before\nafter\n", None)
    assert (len(one.starts()), two.starts()) == (3, [])
    assert site.query("SELECT sum(runs), sum(failed) FROM activity WHERE task = ''") == (3, 1)
