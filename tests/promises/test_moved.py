"""How an old name is found, tried on a small package that is added to Runbell's in a new process."""

import subprocess
import sys
from textwrap import dedent

import pytest

FILES = {
    "__init__.py": "",
    "new/__init__.py": "",
    "new/bell.py": "VOLUME = 1\ndef ring(): return VOLUME",
    "new/rope.py": "def pull(*, times): return times\nclass Rope:\n    def cut(): return 'cut'",
    "kept.py": "def here(): return 'here'",
    "grown/__init__.py": "",
    "grown/part.py": "PART = 'part'",
    "old/__pycache__/bell.cpython-311.pyc": "",
}
TABLE = """
from runbell import moved
moved.MODULES |= {
    "toy.bell": "toy.new.bell",
    "toy.old": "toy.new",
    "toy.old.gong": "toy.new.bell",
    "toy.split": "toy.new.bell toy.new.rope",
    "toy.kept": "toy.new.bell",
    "toy.grown": "toy.grown.part",
    "toy.rope": "toy.new.rope",
}
moved.NAMES |= {"toy.kept.there": "here", "toy.split.toll": "ring", "toy.gone.cut": "toy.new.rope:Rope.cut"}

@moved.adapts("toy.rope")
def pull(times):
    from runbell.toy.new import rope
    return rope.pull(times=times)
"""


@pytest.fixture
def printed(tmp_path):
    for name, text in FILES.items():
        (path := tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(program, table=TABLE):
        start = f"import sys, runbell\nrunbell.__path__.append({str(tmp_path)!r})\n"
        command = [sys.executable, "-W", "error", "-c", start + table + dedent(program)]
        done = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
        return (done.stdout + done.stderr).splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("import runbell.toy.bell; print(runbell.toy.bell.ring())", "1"),
        ("from runbell.toy import bell; print(bell.ring())", "1"),
        ("from runbell.toy.bell import ring; print(ring())", "1"),
        ("import runbell.toy; print(runbell.toy.bell.ring())", "1"),
        ("from runbell.toy.split import ring, toll, pull; print(ring(), toll(), pull(times=2))", "1 1 2"),
        ("from runbell.toy.split import *; print(ring(), toll(), pull(times=2))", "1 1 2"),
        ("from runbell.toy.kept import here, there, ring; print(here(), there(), ring())", "here here 1"),
        ("from runbell.toy.kept import *; print(here(), there(), ring())", "here here 1"),
        ("from runbell.toy.grown import PART; print(PART)", "part"),
        ("from runbell.toy.gone import cut; print(cut())", "cut"),
        ("from runbell.toy.rope import pull, Rope; print(pull(3), Rope.cut())", "3 cut"),
    ],
)
def test_an_old_name_imports_in_every_way(printed, program, expected):
    assert printed(program) == expected


@pytest.mark.parametrize("old", ["bell", "old.bell", "old.gong"])
def test_a_module_that_only_moved_is_the_same_module_under_its_new_name(printed, old):
    program = f"""
        import runbell.toy.{old} as old
        from runbell.toy.new import bell
        old.VOLUME = 11
        print(old is bell, bell.ring(), bell.__name__, bell.__spec__.name)
    """
    assert printed(program) == "True 11 runbell.toy.new.bell runbell.toy.new.bell"


@pytest.mark.parametrize(
    ("program", "error"),
    [
        ("import runbell.toy.never", "ModuleNotFoundError: No module named 'runbell.toy.never'"),
        ("import runbell.toy.old.never", "ModuleNotFoundError: No module named 'runbell.toy.old.never'"),
        ("from runbell.toy.split import never", "ImportError: cannot import name 'never'"),
        ("from runbell.toy import kept; kept.never", "AttributeError: module 'runbell.toy.kept' has no"),
    ],
)
def test_a_name_that_never_was_fails_as_usual(printed, program, error):
    assert printed(program).startswith(error)


@pytest.mark.parametrize(
    ("program", "is_loaded"),
    [
        (
            "from runbell.toy import kept; from runbell.toy.new import bell; hasattr(kept, '__wrapped__')",
            False,
        ),
        ("from runbell.toy import kept; hasattr(kept, 'never')", True),
        ("from importlib.util import find_spec; find_spec('runbell.never')", True),
    ],
)
def test_the_table_is_loaded_only_when_something_is_missing(printed, program, is_loaded):
    assert printed(f"{program}; print('runbell.moved' in sys.modules)", table="") == str(is_loaded)


def test_ordinary_commands_never_load_the_table(offline_user):
    offline_user.save("job")
    for command in (["list"], ["run", "job", "--wait"], ["runs"], ["status"]):
        imports = offline_user(*command, expect=None, PYTHONVERBOSE="1").stderr
        assert "import 'runbell.cli.main'" in imports
        assert "runbell.moved" not in imports
