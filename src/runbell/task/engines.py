"""The one list of Runbell's own engines. It imports none of them: each declares what it can do."""

from typing import Literal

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
# An engine's own agents that have no more power than its usual one, so choosing one needs no approval.
BUILT_IN_AGENTS = {
    "opencode": ("build", "plan"),
    "vscode": ("agent", "ask", "edit", "plan", "@workspace", "@terminal", "@vscode"),
}
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"


def is_guarded(name: str | None) -> bool:
    return name is None or name in AGENT_NAMES


def is_built_in(engine: str | None, agent: str | None) -> bool:
    return (agent or "").lower() in BUILT_IN_AGENTS.get(engine or "", ())


def speaks_acp(name: str | None) -> bool:
    """Any other name is that of an agent which is driven over the Agent Client Protocol."""
    return name is not None and name not in ENGINES
