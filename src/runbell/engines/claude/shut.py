"""Claude Code's ways to start a program that no hook sees, and the settings that shut them."""

import re
from collections.abc import Iterator
from typing import Any

from runbell.engines.protocol import Request
from runbell.library.folders import project_folders

NO_WORKTREE = "This task may not make a worktree."
_FRONTMATTER = re.compile(r"\W*?---(.*?)^---", re.S | re.M)
# Not read as YAML, since Claude Code accepts much that is none.
_STARTS_PROGRAMS = re.compile(r"""^["']?(hooks|mcpServers)["']? *:""", re.M)
_NAME = re.compile(r"""^name: *["']?([\w.:-]+)""", re.M)


def shutting_settings(request: Request, hooks: dict[str, Any]) -> dict[str, Any]:
    """`hooks` with them. They outrank the user's and the project's, and lists of denies add up."""
    denied = ["Agent(isolation:remote)"]
    if not request.task.rules.may_run_any_command:
        denied += _with_programs_of_their_own(request)
        # This hook stands in for `git worktree add`, whether a call or an agent's file asks for it.
        refuse = {"type": "command", "command": f"echo {NO_WORKTREE} >&2; exit 2"}
        hooks = hooks | {"WorktreeCreate": [{"hooks": [refuse]}]}
    return {"hooks": hooks, "disableSkillShellExecution": True, "permissions": {"deny": denied}}


def _with_programs_of_their_own(request: Request) -> Iterator[str]:
    """Skills and subagents that bring hooks or servers, which the model would start by choosing one."""
    projects = (folder / ".claude" for folder in (*project_folders(request.cwd), *request.allow_dirs))
    for folder in (request.folder("CLAUDE_CONFIG_DIR", ".claude"), *projects):
        for pattern in ("skills/*/SKILL.md", "commands/**/*.md", "agents/**/*.md"):
            for file in (file for file in folder.glob(pattern) if file.is_file()):
                head = _FRONTMATTER.match(file.read_text("utf-8", errors="replace"))
                if head and _STARTS_PROGRAMS.search(head[1]):
                    kind, *path = file.relative_to(folder).with_suffix("").parts
                    names = {":".join(path).removesuffix(":SKILL"), *_NAME.findall(head[1])}
                    yield from (f"{'Agent' if kind == 'agents' else 'Skill'}({name})" for name in names)
