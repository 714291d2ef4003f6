"""A supervisor that prepares ahead of its slot must have no effects until its start is on disk."""

import socket
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import msgspec
import pytest

from runbell.engines.protocol import Halt
from runbell.run.execution.start import NotStarted, Start
from runbell.run.execution.watchdog import Watchdog
from runbell.run.folder import RunFolder
from runbell.run.recording.recorder import Recorder
from runbell.run.spec import RunSpec
from runbell.run.work import Work
from runbell.task.engines import ENGINE_NAMES
from runbell.task.frontmatter import parse_value
from runbell.task.model import Task
from runbell.task.values import key_facts, typed_settings


@pytest.mark.parametrize("engine", ENGINE_NAMES)
def test_no_key_starts_a_program_for_a_run_that_is_called_off(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda self, argv, **_: pytest.fail(f"`{key}` started {argv}")
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := RunFolder(tmp_path / "run")).create()
    reached_the_gate = []

    for key in key_facts().keys() - {"prompt"}:
        keys = typed_settings({key: parse_value(key_facts()[key]["example"])})
        task = msgspec.convert({"schedule": "manual", "prompt": "Go."} | keys, Task)
        places = dict.fromkeys(("cwd", "home"), str(tmp_path)) | {"program": sys.executable}
        named = {"run_id": 1, "marker": "1", "name": "job", "checks": ("stop_when", "only_if")}
        spec = RunSpec(task=task, engine=engine, scheduled_at=0, **places, **named)
        gate, daemon = socket.socketpair()
        daemon.close()
        start = Start(folder, gate, 0, then=lambda: pytest.fail("it started"))
        with gate, suppress(Halt):
            with pytest.raises(NotStarted):
                Work(spec, folder, Recorder(folder), Watchdog(folder, timedelta(hours=1)), start).do()
            reached_the_gate.append(key)
        folder.remove_scratch()

    assert {"timeout", "only_if"} <= set(reached_the_gate)
