import shutil
import subprocess
from pathlib import Path

import pytest

from runbell.base.errors import RunbellError
from runbell.base.programs import _behind_shim
from runbell.engines.registry import get_engine
from runbell.run.inputs.request import find_site
from runbell.run.spec import RunSpec
from runbell.task.directories import check_directories
from runbell.task.model import Task
from tests.support import missing_program, write
from tests.windows.wine import PYTHON


def write_shim(target, name):
    """With the code by which npm does on Windows."""
    if not (npm := shutil.which("npm")):
        missing_program("npm", "apt install npm")
    script = "require('module').createRequire(process.argv[1])('cmd-shim')(...process.argv.slice(2))"
    subprocess.run(["node", "-e", script, Path(npm).resolve(), target, name], check=True)


def test_without_bash_a_task_with_a_check_stops_before_its_work(tmp_path, monkeypatch):
    task = Task(schedule="manual", verify="make test")
    program = write(tmp_path / "claude.exe")
    place = {"program": str(program), "cwd": str(tmp_path), "home": str(tmp_path)}
    spec = RunSpec(run_id=1, marker="1", name="a", task=task, engine="claude", scheduled_at=0, **place)
    get_engine("claude")  # loaded as on Linux, for the tests that follow
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(RunbellError, match="need bash"):
        find_site(spec, tmp_path, {"PATH": str(tmp_path)})


def test_a_relative_directory_is_not_told_to_start_with_a_slash(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(RunbellError, match="or a drive"):
        check_directories("project")


def test_a_shim_that_gives_node_options_is_seen_through(tmp_path):
    script = write(tmp_path / "agent.js", "#!/usr/bin/env -S node --no-warnings=DEP0040\n")
    write_shim(script, tmp_path / "agent")
    assert _behind_shim(tmp_path / "agent.cmd") == ["node", "--no-warnings=DEP0040", str(script)]


@pytest.mark.slow
def test_programs_files_and_logs(windows):
    package, shims = windows.project / "package", windows.project / "npm"
    script = "#!/usr/bin/env python\nimport json, sys; print(json.dumps(sys.argv[1:]))"
    write_shim(write(package / "script.py", script), shims / "script")
    write_shim(write(package / "program.exe", "MZ"), shims / "program")
    windows.start(PYTHON, "-X", "utf8", Path(__file__).with_name("on_windows.py"))
