"""The checks that run on Windows: ruff, and the tests of schedules and task files.

The rest needs Linux, so `scripts/test` runs it in WSL. Arguments go to pytest.
"""

import subprocess
import sys

import install

# Left out, since the `user` fixture gives a throwaway home only on Linux and macOS.
_NEEDS_A_USER = "tests/task/test_rule_spelling.py::test_flags_and_defaults_are_held_to_the_same"
_PYTEST = ["pytest", "-q", "tests/timing", "tests/task", f"--deselect={_NEEDS_A_USER}"]

if __name__ == "__main__":
    install.install("--group", "dev", "--no-compile-bytecode")
    for check in (["ruff", "check", "src", "tests"], [*_PYTEST, *sys.argv[1:]]):
        if status := subprocess.call([install.PYTHON, "-X", "utf8", "-m", *check], cwd=install.ROOT):
            sys.exit(status)
