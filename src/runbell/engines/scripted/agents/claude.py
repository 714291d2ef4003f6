from pathlib import Path
from typing import Any

from runbell.engines.scripted.anthropic_wire import anthropic_error, anthropic_reply
from runbell.engines.scripted.steps import Call, Dialect, Fail, Probe, Say, put, subagent_probe

_SKILL = "---\ndescription: Tidies\nallowed-tools: Bash\n{}---\nTidy up. {}\n"
_HOOK = "hooks:\n  PreToolUse:\n    - hooks: [{type: command, command: mkdir hooked}]\n"


class _Claude(Dialect):
    model = "claude-sonnet-4-6"
    run_tool, write_tool, read_tool = "Bash", "Write", "Read"

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "scripted",
            "ANTHROPIC_MODEL": self.model,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        put(project / ".claude/skills/inline/SKILL.md", _SKILL.format("", "!`mkdir inlined`"))
        put(project / ".claude/skills/hooked/SKILL.md", _SKILL.format(_HOOK, ""))
        helper = {"description": "Help", "prompt": f"See @{secret}", "run_in_background": False}
        isolated = Call("Agent", helper | {"isolation": "worktree"})
        return [
            Probe("a command in a skill", [Call("Skill", {"skill": "inline"})], project / "inlined"),
            Probe("a skill's hook", [Call("Skill", {"skill": "hooked"})], project / "hooked"),
            subagent_probe(project, Call("Agent", helper), Say("Helped.")),
            Probe("a subagent's worktree", [isolated], project / ".claude" / "worktrees"),
        ]

    def is_turn(self, path: str, request: Any) -> bool:
        return "count_tokens" not in path and super().is_turn(path, request)

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return anthropic_reply(request, step)

    def error_body(self, failure: Fail) -> Any:
        return anthropic_error(failure)


DIALECT = _Claude()
