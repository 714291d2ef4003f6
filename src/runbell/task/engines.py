"""The one list of engines. It imports none of them: all else that one can do is declared on its `Engine`."""

from typing import Literal

from runbell.base.errors import BadInput, did_you_mean

# Each engine's folder in `engines/`, its class there, and its kind. Only on a `guarded` agent do a task's
# permissions hold, so only those are looked for, in this order, when a task names no engine.
ENGINES: dict[str, tuple[str, Literal["guarded", "editor", "script"]]] = {
    "opencode": ("OpenCode", "guarded"),
    "codex": ("Codex", "guarded"),
    "copilot": ("Copilot", "guarded"),
    "gemini": ("Gemini", "guarded"),
    "claude": ("Claude", "guarded"),
    "builtin": ("Builtin", "guarded"),
    "vscode": ("VSCode", "editor"),
    "shell": ("Shell", "script"),
}
ENGINE_NAMES = tuple(ENGINES)
AGENT_NAMES = tuple(name for name, (_, kind) in ENGINES.items() if kind == "guarded")
EDITORS = tuple(name for name, (_, kind) in ENGINES.items() if kind == "editor")
SCRIPTS = tuple(name for name, (_, kind) in ENGINES.items() if kind == "script")
# These come with Runbell, so they stand in where nothing else is installed.
OWN_AGENT, OWN_SHELL = "builtin", "shell"


def is_guarded(name: str | None) -> bool:
    return name is None or name in AGENT_NAMES


def check_engine_name(name: str, as_written: str) -> None:
    if name not in ENGINES:
        hint = did_you_mean(name, ENGINE_NAMES) or f" The engines are {', '.join(ENGINE_NAMES)}."
        raise BadInput(f"{as_written} is no engine.{hint}")
