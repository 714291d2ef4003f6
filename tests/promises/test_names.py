"""Programs, daemons and services of commit f3a2b2a find what they call."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.promises.names import PACKAGE, SNAPSHOT, members, parameters

ENTRY_POINTS = (
    "__main__.py",
    "agent/__main__.py",
    "app/bridge.py",
    "app/courier.py",
    "engines/guard/ask.py",
    "engines/guard/hook.py",
    "engines/mcp_launcher.py",
    "engines/vscode/__main__.py",
    "run/__main__.py",
    "run/forking.py",
    "web/__main__.py",
)
MISSING = object()


def signature(written):
    return inspect.signature(eval(f"lambda {written.replace('=', '=None')}: None"))


def accepts_same_calls(old, new):
    """Tries the fewest and the most arguments, passing each number of them by position."""
    each_old = old.parameters.values()
    variadic = {each.kind for each in each_old if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    if not variadic <= {each.kind for each in new.parameters.values()}:
        return False
    named = [each for each in each_old if each.kind not in variadic]
    required = [each for each in named if each.default is each.empty]
    for given in (required, named):
        for count in range(len(given) + 1):
            by_position, by_name = given[:count], given[count:]
            call = [each.name for each in by_position], {each.name: each.name for each in by_name}
            if can_bind(old, *call) and not can_bind(new, *call):
                return False
    # Two that have changed places still bind.
    positions = zip(each_old, new.parameters.values(), strict=False)
    return all(
        was.name == now.name
        for was, now in positions
        if was.kind == now.kind == inspect.Parameter.POSITIONAL_OR_KEYWORD
    )


def can_bind(function, by_position, by_name):
    try:
        function.bind(*by_position, **by_name)
    except TypeError:
        return False
    return True


def faults_of(owner, place, word, fields=()):
    name, is_callable, written = word.removesuffix(")").partition("(")
    value = getattr(owner, name, MISSING)
    if value is MISSING and (is_callable or name not in fields):
        yield f"{place}.{name} is gone"
    elif is_callable:
        now = parameters(value)
        if now is None or not accepts_same_calls(signature(written), now):
            yield f"{place}.{word} now takes {now}"


def faults(snapshot):
    for place, *lines in map(str.splitlines, re.split(r"\n(?=\S)", snapshot)):
        try:
            module = import_module(place)
        except ImportError as error:
            yield f"{place} does not import: {error}"
            continue
        for word, *inside in map(str.split, lines):
            yield from faults_of(module, place, word)
            name = word.partition("(")[0]
            if inside and (cls := getattr(module, name, None)):
                fields = members(cls) if inspect.isclass(cls) else ()
                for member in inside:
                    yield from faults_of(cls, f"{place}.{name}", member, fields)


def promised():
    return SNAPSHOT.read_text()


def in_another_process(code):
    command = [sys.executable, "-c", f"from tests.promises.test_names import *\n{code}"]
    return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).strip().splitlines()


def test_every_name_imports_from_its_old_place_and_accepts_the_same_calls():
    # In a process apart: the adapters give old fields to new classes, which no other test may lean on.
    if found := in_another_process("print(*faults(promised()), sep='\\n')"):
        pytest.fail("\n".join(["Add these to src/runbell/moved.py:", *found]), pytrace=False)


def test_every_name_at_fault_is_listed():
    snapshot = "runbell.never\n x\nrunbell.base.home\n NEVER\n Home(a,b,c) database never"
    found = in_another_process(f"print(*faults({snapshot!r}), sep='\\n')")
    assert [" ".join(fault.split()[:2]) for fault in found] == [
        "runbell.never does",
        "runbell.base.home.NEVER is",
        "runbell.base.home.Home(a,b,c) now",
        "runbell.base.home.Home.never is",
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_accepted"),
    [
        ("a,b=", "a,b=,c=,*,d=", True),
        ("a,*,b", "a,b=", True),
        ("a,/", "b", True),
        ("a", "b", False),
        ("a", "a,b", False),
        ("a", "a,/", False),
        ("a,b", "b,a", False),
        ("a,b", "a,*,b", False),
        ("a,b=", "a,b", False),
        ("a,b=", "a", False),
        ("a,b=", "a,c=,b=", False),
        ("*a", "a=", False),
        ("a,**b", "a", False),
    ],
)
def test_only_a_change_that_breaks_a_call_is_a_fault(old, new, is_accepted):
    assert accepts_same_calls(signature(old), signature(new)) == is_accepted


def test_what_a_running_daemon_or_an_installed_service_starts_is_still_a_file():
    assert [name for name in ENTRY_POINTS if not (PACKAGE / name).is_file()] == []
