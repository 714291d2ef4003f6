"""A run's effort is taken out of Chat's settings again, and all that a person changed meanwhile stays."""

import json
import subprocess

import pytest

from tests.editors.workbench import EXTENSION
from tests.support import missing_program

pytestmark = pytest.mark.slow

_SET_CHANGE_AND_UNDO = """
import { undone, withEffort } from "./src/chat/modelSettings";
const model = { vendor: "copilot", id: "deep" };
const [before, old, changed] = JSON.parse(process.argv[2]);
const after = withEffort(before, model, "high");
const current = old ? after.replace(old, changed) : changed;
process.stdout.write(JSON.stringify(undone(current, { before, after, model })));
"""
LOW = '[{"name": "C", "vendor": "copilot", "settings": {"deep": {"reasoningEffort": "low"}}}]'
OTHER = '{"name":"O","vendor":"other"}'
NUDGE = '{"name":"Runbell, for a moment","vendor":"copilot"}'
SIZED = '[{"vendor":"copilot","settings":{"deep":{"size":1}}}]'


@pytest.fixture(scope="module")
def script():
    if not (esbuild := EXTENSION / "node_modules/.bin/esbuild").exists():
        missing_program("esbuild", "scripts/build-extension")
    command = [esbuild, "--bundle", "--platform=node", "--main-fields=module,main"]
    return subprocess.check_output(command, cwd=EXTENSION, input=_SET_CHANGE_AND_UNDO.encode())


@pytest.mark.parametrize(
    ("before", "old", "changed", "expected"),
    [
        (f"\ufeff// a\r\n{LOW}", '"C"', '"D"', "\ufeff// a\r\n" + LOW.replace('"C"', '"D"')),
        (f"// a\n{LOW}", "// a", "// b", f"// b\n{LOW}"),
        (LOW, "high", "max", LOW.replace("low", "max")),
        (LOW, None, "[]", "[]"),
        (f"[{OTHER}]", '"O"', '"P"', f"[{OTHER}]".replace('"O"', '"P"')),
        ("[]", "]", f",{OTHER}]", f"[{OTHER}]"),
        (SIZED, "1", "2", SIZED.replace("1", "2")),
        (SIZED.replace("deep", "auto"), "1", "2", SIZED.replace("deep", "auto").replace("1", "2")),
        # The window died while Chat was being made to read the file.
        (f"// a\n{LOW}", None, f"{LOW[:-1].replace('low', 'high')},{NUDGE}]", f"// a\n{LOW}"),
        (LOW, "]", f",{NUDGE},{OTHER}]", f"{LOW[:-1]},{OTHER}]"),
    ],
)
def test_only_the_runs_effort_is_undone(script, before, old, changed, expected):
    printed = subprocess.check_output(["node", "-", json.dumps([before, old, changed])], input=script)
    assert json.loads(printed) == expected
