import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import missing_program, write
from tests.windows.wine import PYTHON

pytestmark = pytest.mark.slow


def write_shim(target, name):
    """With the code by which npm does on Windows."""
    if not (npm := shutil.which("npm")):
        missing_program("npm", "apt install npm")
    script = "require('module').createRequire(process.argv[1])('cmd-shim')(...process.argv.slice(2))"
    subprocess.run(["node", "-e", script, Path(npm).resolve(), target, name], check=True)


def test_programs_files_and_logs(windows):
    package, shims = windows.project / "package", windows.project / "npm"
    script = "#!/usr/bin/env python\nimport json, sys; print(json.dumps(sys.argv[1:]))"
    write_shim(write(package / "script.py", script), shims / "script")
    write_shim(write(package / "program.exe", "MZ"), shims / "program")
    windows.start(PYTHON, "-X", "utf8", Path(__file__).with_name("on_windows.py"))
