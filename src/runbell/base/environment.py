"""The environment that a run gets, and the home's private `env` file."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.base.home import Home

if TYPE_CHECKING:
    from dotenv.parser import Binding

MAX_ENV_FILE_BYTES = 1024**2
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DOUBLE_QUOTED = re.compile(r'(?s)[^=]*=[ \t]*"((?:\\.|[^"\\])*)"')

# Names one attempt in all its processes, so that they can be found after their supervisor has died.
RUN_MARKER = "RUNBELL_RUN_KEY"

# What agents, uv and virtualenvs set for their own children. Inherited, these make an agent think that
# it is nested, sandboxed or in somebody else's session.
_SET_BY_A_PARENT = (
    r"AGENT|AI_AGENT|CLAUDECODE|CLAUDE_PID|CLAUDE_PROJECT_DIR|CLAUDE_AGENT_SDK_VERSION"
    r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION|SESSION_\w+)"
    r"|CODEX_(CI|SANDBOX\w*|THREAD_ID|SESSION_ID|MANAGED_\w+)"
    r"|COPILOT_(CLI|CLI_BINARY_VERSION|AGENT_SESSION_ID|LOADER_PID|RUN_APP)"
    r"|GEMINI_CLI|GEMINI_CLI_(NO_RELAUNCH|IDE_\w+)|OPENCODE|OPENCODE_(PID|CLIENT|RUN_ID|PROCESS_ROLE)"
    r"|VIRTUAL_ENV|VIRTUAL_ENV_PROMPT|UV|UV_RUN_RECURSION_DEPTH|PWD|OLDPWD"
)


def inherited(environ: Mapping[str, str]) -> dict[str, str]:
    """`environ`, less what an agent or virtualenv that happened to start Runbell had set for itself."""
    kept = {name: value for name, value in environ.items() if not re.fullmatch(_SET_BY_A_PARENT, name)}
    if virtualenv := environ.get("VIRTUAL_ENV"):
        folders = kept.get("PATH", "").split(os.pathsep)
        kept["PATH"] = os.pathsep.join(each for each in folders if Path(each).parent != Path(virtualenv))
    return kept


def run_variables(
    home: Home, environ: Mapping[str, str], own: Mapping[str, str] = {}, *, skip_broken_file: bool = False
) -> dict[str, str]:
    """A run's environment: its daemon's, then the home's `env` file, then the task's own variables."""
    env = inherited(environ)
    with suppress(BadInput) if skip_broken_file else nullcontext():
        env |= read_env_file(home.env)
    return {**env, **own, "RUNBELL_HOME": str(home.root)}


def read_env_file(path: Path) -> dict[str, str]:
    """Nothing is expanded: a `$` in a key must survive."""
    return {name: binding.value or "" for name, binding in _bindings(path).items()}


def env_file_warnings(path: Path) -> list[str]:
    """Between double quotes, `\\n` is meant as a line break in a PEM key, but not in a path."""
    return [
        f"{path}: {name} is in double quotes, so a \\n, \\t or \\\\ in it is read as one character. "
        f"Use single quotes for a path, or save the exact value with `runbell env set {name}`."
        for name, binding in _bindings(path).items()
        if (quoted := _DOUBLE_QUOTED.match(binding.original.string))
        and quoted[1].replace('\\"', '"') != binding.value
    ]


def _bindings(path: Path) -> dict[str, "Binding"]:
    if not os.path.lexists(path):
        return {}
    from dotenv.parser import parse_stream

    text = read_text(path, limit=MAX_ENV_FILE_BYTES).removeprefix("\ufeff")
    bindings = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error or (binding.key and binding.value is None) or "\0" in binding.original.string:
            # The parser counts from the blank lines before a binding. The line itself may hold a secret.
            written = binding.original.string
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise BadInput(f"{path}:{line}: not a NAME=value line. Correct or remove it.")
        if binding.key:
            bindings[binding.key] = binding
    return bindings


def check_variable_name(name: str) -> None:
    if not VARIABLE_NAME.fullmatch(name):
        raise BadInput(f"{name!r} is not a variable name. Use letters, digits and `_`, as in API_KEY.")


def save_variable(path: Path, name: str, value: str) -> None:
    from dotenv import set_key

    check_variable_name(name)
    path.touch(mode=0o600)
    path.chmod(0o600)
    set_key(path, name, value, follow_symlinks=True)


def remove_variable(path: Path, name: str) -> None:
    from dotenv import unset_key

    if name not in read_env_file(path):
        raise BadInput(f"{name} is not in {path}. `runbell env list` shows what is.")
    unset_key(path, name, follow_symlinks=True)
