"""Gemini Scribe's tool policy, as the built-in agent's `permissions`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from runbell.base.errors import did_you_mean
from runbell.compat.foreign import MOVE_IT
from runbell.compat.schedulers.scribe_servers import PREFIX
from runbell.task.problem import Problem

_LISTING = ("list_files", "find_files_by_name")
_READS = ("read_file", *_LISTING, "find_files_by_content", "activate_skill")
_WRITES = ("write_file", "append_content", "update_frontmatter", "create_folder")
TOOLS = (*_READS, *_WRITES, "delete_file", "move_file", "fetch_url", "google_search")
_ALLOWED = {"read_only": _READS, "edit": (*_READS, *_WRITES), "workspace": TOOLS}
# A tool that would ask is not offered to an unattended run.
_PRESETS = {
    "cautious": "read_only",
    "custom": "read_only",
    "read_only": "read_only",
    "edit_mode": "edit",
    "yolo": "workspace",
}
_YES, _NO = ("allow", "approve"), ("deny", "ask", "ask_user")
LACKING = (
    "The built-in agent lacks the plugin's bundled skills, and these of its tools: get_workspace_state, "
    "vault_semantic_search, read_memory, update_memory, recall_sessions, create_skill, edit_skill, "
    "generate_image, google_maps and deep_research."
)
_NO_SHELL = {"run_shell_command": "deny"}


class Policy(NamedTuple):
    preset: str | None
    overrides: dict[str, str]

    @property
    def lacking(self) -> list[str]:
        return [tool for tool in self.overrides if tool not in TOOLS and not tool.startswith(PREFIX)]

    @property
    def allowed(self) -> dict[str, bool]:
        return {tool: word in _YES for tool, word in self.overrides.items()}

    @property
    def lacking_allowed(self) -> list[str]:
        return [tool for tool in self.lacking if self.overrides[tool] in _YES]


def read_policy(stored: Any, preset_key: str = "preset", overrides_key: str = "overrides") -> Policy:
    """A misspelt preset is refused: to inherit in its place could allow everything."""
    if not isinstance(stored := stored or {}, dict) or not isinstance(stored.get(overrides_key) or {}, dict):
        raise Problem(f"must hold `{preset_key}`, a mapping of `{overrides_key}`, or both.", ("toolPolicy",))
    preset = str(stored.get(preset_key) or "").strip().lower()
    if preset and preset not in _PRESETS:
        hint = did_you_mean(preset, _PRESETS) or " Use read_only, cautious, edit_mode or yolo."
        raise Problem(f"{preset!r} is no preset.{hint}", ("toolPolicy", preset_key))
    overrides = stored.get(overrides_key) or {}
    return Policy(preset or None, {tool: str(word).strip().lower() for tool, word in overrides.items()})


def task_policy(own: dict[str, Any]) -> Policy:
    policy = read_policy(own.get("toolPolicy"))
    for key in (key for key in own.get("toolPolicy") or () if key not in ("preset", "overrides")):
        raise Problem("unknown key. The keys are preset and overrides.", ("toolPolicy", key))
    return policy if any(policy) else Policy(_legacy_preset(own.get("enabledTools")), {})


def _legacy_preset(listed: Any) -> str | None:
    words = map(str, listed) if isinstance(listed, list) else str(listed).split(",")
    kinds = {word.strip().lower().replace("read_write", "vault_ops") for word in words}
    if kinds & {"external_mcp", "system"} or kinds >= {"read_only", "vault_ops", "destructive"}:
        return None
    presets = {"destructive": "yolo", "vault_ops": "edit_mode", "read_only": "read_only"}
    return next((preset for kind, preset in presets.items() if kind in kinds), None)


def permissions(task: Policy, vault: Policy) -> dict[str, Any]:
    preset = _PRESETS[(task.preset != "custom" and task.preset) or vault.preset or "cautious"]
    tools = dict(_NO_SHELL)
    for tool, word in (vault.overrides | task.overrides).items():
        if tool in TOOLS and (word in _YES) != (tool in _ALLOWED[preset]):
            tools[tool] = "allow" if word in _YES else "deny"
    if any(tool in tools for tool in _LISTING):
        tools["recent_files"] = "deny"  # it would give the same names
    return {"preset": preset, "tools": tools}


def notes(policy: Policy) -> Iterator[str]:
    for tool in policy.lacking:
        yield f"The override for `{tool}` does nothing: the built-in agent has no such tool."
    for tool, word in policy.overrides.items():
        if tool in TOOLS and word not in (*_YES, *_NO):
            yield f"The override for `{tool}` is neither allow, deny nor ask, so the tool is denied."


def as_tool_policy(typed: str | dict[str, Any]) -> dict[str, Any]:
    rules: dict[str, Any] = {"preset": typed} if isinstance(typed, str) else typed
    preset = {ours: theirs for theirs, ours in _PRESETS.items()}.get(rules.get("preset", "workspace"))
    overrides = {tool: word for tool, word in rules.get("tools", {}).items() if _NO_SHELL.get(tool) != word}
    others = [key for key, value in rules.items() if value and key not in ("preset", "tools")]
    if not preset or others or overrides.keys() - set(TOOLS):
        held = "read_only, edit or workspace, with `tools` that it has"
        raise Problem(f"a file of Gemini Scribe holds only {held}. {MOVE_IT}", ("permissions",))
    return {"preset": preset} | ({"overrides": overrides} if overrides else {})
