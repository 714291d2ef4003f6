"""Staying awake, with the real wakepy on a real session bus, and the clock that timeouts use."""

import asyncio
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from runbell.app.runs import runner
from runbell.app.scheduler.rounds import tick
from runbell.base import clock as clocks
from runbell.base import power
from tests.clockwork import at
from tests.machines.desktop import desktop_of
from tests.service.scenes import release, start_held
from tests.support import is_alive, wait_for, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the desktop is a Linux one")


@pytest.fixture
def inhibitors(user):
    with desktop_of(user) as asked:
        yield asked


@pytest.mark.slow
def test_the_machine_is_kept_awake_while_a_run_is_going_unless_that_is_turned_off(user, inhibitors):
    def holder(number):
        wait_for(lambda: len(inhibitors) == number, "the desktop to be asked")
        pid, flags = inhibitors[-1]
        assert (is_alive(pid), flags) == (True, 4)  # no suspend; the screen may still lock
        return pid

    start_held(user)
    first = holder(1)
    user("config", "set", "keep_awake", "false")
    wait_for(lambda: not is_alive(first), "the lock to be dropped")
    user("config", "set", "keep_awake", "true")
    second = holder(2)
    daemon = psutil.Process(user.json("status")["pid"])
    daemon.kill()
    wait_for(lambda: not is_alive(second), "the lock to go with its daemon")
    user("start")
    third = holder(3)
    assert release(user)["status"] == "completed"
    wait_for(lambda: not is_alive(third), "the lock to go with the last run")


def test_nothing_is_started_for_a_short_run(monkeypatch):
    now, started = 100.0, []
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "made-up")
    monkeypatch.setattr(power, "awake_seconds", lambda: now)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: started.append(now))
    awake = power.KeepAwake()
    for now, is_running in ((100, True), (101, True), (102, False), (103, True), (104, True), (105, True)):  # noqa: B007
        awake.set(is_running)
    assert started == [105]


def test_on_a_mac_caffeinate_runs_until_the_parent_ends(user):
    write(user.bin / "caffeinate", '#!/bin/sh\necho $$ "$@" > asked; exec "$@"').chmod(0o755)
    as_on_a_mac = f"""
import os, platform, sys
from runbell.base import power
sys.platform, platform.system, os.defpath = "darwin", lambda: "Darwin", {str(user.bin)!r}
power._hold_until_parent_ends()"""
    env = user.env | {"PATH": "/nowhere"}
    with subprocess.Popen(
        [sys.executable, "-c", as_on_a_mac], env=env, cwd=user.project, stdin=subprocess.PIPE
    ):
        pid, *arguments = user.appeared("asked").split()
        assert (is_alive(int(pid)), arguments) == (True, ["cat"])
    assert not is_alive(int(pid))


def test_a_timeout_in_asyncio_outlasts_a_sleep_that_the_usual_clock_counts(monkeypatch):
    """As on Windows."""
    steady, slept = time.monotonic, [0]
    monkeypatch.setattr(clocks, "awake_seconds", steady)
    monkeypatch.setattr(time, "monotonic", lambda: steady() + slept[0])

    async def sleep_through():
        async with asyncio.timeout(600):
            slept[0] += 3600
            await asyncio.sleep(0.01)

    clocks.run_while_awake(sleep_through())
    with pytest.raises(TimeoutError):
        asyncio.run(sleep_through())


def test_a_supervisor_that_starts_across_a_sleep_is_not_given_up_on(clock, monkeypatch):
    awake = 0.0
    monkeypatch.setattr(runner, "awake_seconds", lambda: awake)
    monkeypatch.setattr(runner, "launch_soonest", lambda *_: SimpleNamespace(poll=lambda: None))
    clock.save("a", schedule="daily at 9:00")
    tick(clock.app, clock.runner, at("09:00"), up_since=clock.up_since)
    (run,) = clock.runs()
    assert [clock.runner.poll(run, at(moment)) for moment in ("09:00", "11:00")] == ["running"] * 2
    awake += runner.START_TIMEOUT_SECONDS
    assert clock.runner.poll(run, at("11:01")) == "never_started"
