"""Skills: folders with a SKILL.md, wherever any of the agents keeps them."""

from collections.abc import Mapping
from pathlib import Path

from runbell.library.folders import project_folders, user_folder
from runbell.library.vaults import state_folder

_IN_A_PROJECT = (".agents", ".claude", ".github", ".opencode", ".codex", ".gemini")


def skill_folders(cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """The project's come first."""
    parents = [folder / name for folder in project_folders(cwd) for name in _IN_A_PROJECT]
    parents += [
        user_folder(env) / ".agents",
        user_folder(env, "CLAUDE_CONFIG_DIR", ".claude"),
        user_folder(env, "CODEX_HOME", ".codex"),
        user_folder(env, "COPILOT_HOME", ".copilot"),
        user_folder(env, "GEMINI_CLI_HOME") / ".gemini",
        user_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode",
    ]
    candidates = [parent / name for parent in parents for name in ("skills", "skill")]
    return [folder for folder in (*candidates, state_folder(cwd) / "Skills") if folder.is_dir()]


def find_skills(cwd: Path, env: Mapping[str, str]) -> dict[str, Path]:
    """By name, each one's SKILL.md."""
    skills: dict[str, Path] = {}
    for folder in skill_folders(cwd, env):
        for file in sorted(folder.glob("*/SKILL.md")):
            skills.setdefault(file.parent.name, file)
    return skills
