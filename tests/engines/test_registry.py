"""An engine is its folder, one line in `task/engines.py` and a dialect; nothing else knows its name."""

import ast
import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import runbell
from runbell.engines.registry import get_engine
from runbell.task.engines import AGENT_NAMES, EDITORS, ENGINE_NAMES, SCRIPTS, is_guarded
from tests.agents.real import BUILTIN, PROGRAMS

SOURCE = Path(runbell.__file__).parent
# Each of these is about one named tool, or one hook protocol.
ABOUT_ONE_TOOL = re.compile(
    r"compat/|cli/migration/|mcp/toolsets/(codex|copilot|opencode)_|engines/scripted/|engines/guard/hook"
)


def names_tested_in(code):
    """Those that are compared, matched or made the keys of a table."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Compare():
                operands = [node.left, *node.comparators]
            case ast.MatchValue():
                operands = [node.value]
            case ast.Dict() if not any(getattr(key, "value", None) == "command" for key in node.keys):
                # Beside a `command`, `shell` is what runs it, and no engine.
                operands = node.keys
            case _:
                continue
        for operand in operands:
            for each in getattr(operand, "elts", [operand]):
                name = getattr(each, "value", None) or getattr(each, "id", None)
                if name in (*ENGINE_NAMES, "OWN_AGENT", "OWN_SHELL"):
                    yield name


def test_no_source_outside_an_engine_tests_for_its_name():
    found = {
        (path, name)
        for file in SOURCE.rglob("*.py")
        if not ABOUT_ONE_TOOL.match(path := file.relative_to(SOURCE).as_posix())
        for name in names_tested_in(file.read_text())
        if not path.startswith(f"engines/{name}")
    }
    assert found == {("task/engines.py", name) for name in ENGINE_NAMES}
    for page in SOURCE.rglob("*.html"):
        assert not re.search(r"""engine *(==|!=|(not )?in) *[(\[]?["']""", page.read_text()), page


def test_every_guarded_agent_has_a_dialect_and_goes_through_the_conformance_suite():
    assert {name.partition("-")[0] for name in (*PROGRAMS, *BUILTIN)} == set(AGENT_NAMES)
    for name in AGENT_NAMES:
        assert importlib.import_module(f"runbell.engines.scripted.agents.{name}").DIALECT


@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_an_engine_agrees_with_its_line(name):
    assert (get_engine(name).name, get_engine(name).is_agent) == (name, name not in SCRIPTS)


def test_an_unknown_name_is_of_no_kind():
    assert not is_guarded("newcomer")
    assert "newcomer" not in SCRIPTS + EDITORS


NEWCOMER = """
from runbell.engines.protocol import Engine

class Newcomer(Engine):
    name, title, programs, install = "newcomer", "Newcomer", ("newcomer",), "get newcomer"

    def prepare(self, request):
        raise NotImplementedError
"""
QUESTIONS = """
import json, msgspec
from runbell.app.setup.connect import CONNECTABLE
from runbell.engines.registry import objections
from runbell.task.ceiling import Ceiling
from runbell.task.engines import AGENT_NAMES
from runbell.task.model import Task

def task(**keys):
    return msgspec.convert({"schedule": "manual", "engine": "newcomer"} | keys, Task)

print(json.dumps({
    "plain": objections("newcomer", task()),
    "refused": sorted(objections("newcomer", task(model="m", max_turns=3, budget={"usd": 1}))),
    "connectable": "newcomer" in CONNECTABLE,
    "found unasked": "newcomer" in AGENT_NAMES,
    "needs approval": bool(Ceiling("workspace", None, Task(schedule="manual")).excess(task())),
}))
"""


@pytest.mark.parametrize("kind", ["guarded", "editor", "misspelt"])
def test_a_new_engine_is_one_line_and_gets_only_what_it_declares(tmp_path, kind):
    package = shutil.copytree(SOURCE, tmp_path / "runbell")
    (package / "engines/newcomer.py").write_text(NEWCOMER)
    table, last = package / "task/engines.py", '    "shell": ("Shell", "script"),\n'
    table.write_text(table.read_text().replace(last, f'{last}    "newcomer": ("Newcomer", "{kind}"),\n'))

    def python(*arguments):
        env = {"HOME": str(tmp_path), "PATH": str(tmp_path), "RUNBELL_NO_AUTOSTART": "1"}
        return json.loads(subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=env))

    assert python("-c", QUESTIONS) == {
        "plain": {},
        "refused": ["budget", "max_turns", "model"],
        "connectable": False,
        "found unasked": kind == "guarded",
        "needs approval": kind != "guarded",
    }
    assert "get newcomer" in str(python("-m", "runbell", "engines", "--json"))
