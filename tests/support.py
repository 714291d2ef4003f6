"""Helpers shared by all tests."""

import os
import shutil
import time

import psutil
import pytest


def missing_program(name, install_line):
    message = f"{name} is missing. Install it with: {install_line}"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def wait_for(condition, what, seconds=60):
    """The first truthy value of `condition`."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(pause := min(pause * 1.5, 0.25))  # a condition may start a process, on a busy machine
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def outcome(run):
    return run["status"], run["reason"]


def write(path, data="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def not_as_root():
    """What goes before a command, so that it has no privileges."""
    if os.geteuid():
        return []
    if not (unshare := shutil.which("unshare")):
        missing_program("unshare", "apt install util-linux")
    return [unshare, "--user", "--map-user=1000", "--map-group=1000"]
