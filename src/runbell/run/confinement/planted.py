"""What a run has put into a project that a program outside would later obey."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from runbell.base.git import listed

AGENT_SETTINGS = (
    *(".claude", ".codex", ".gemini", ".opencode", ".mcp.json", "opencode.json", "opencode.jsonc"),
    *(".github/copilot", ".github/hooks", ".github/mcp.json"),
)
_OTHER_SETTINGS = (
    *(
        ".agents",
        ".cursor",
        ".github/agents",
        ".github/workflows",
        ".vscode",
        ".envrc",
        "mise.toml",
        ".mise.toml",
    ),
    *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml"),
)
_WATCHED = (*AGENT_SETTINGS, *_OTHER_SETTINGS)
_FIRST_NAMES = {name.partition("/")[0] for name in _WATCHED}
_IN_A_GIT_FOLDER = ("config", "config.worktree", "commondir", "hooks")
# Large, and full of other projects' settings that nothing reads.
_PASSED_OVER = {".git", "node_modules", ".venv", "__pycache__"}


def warning_about(folders: Iterable[Path], cwd: Path, since: int) -> list[str]:
    """`since` is a file's time, in nanoseconds."""
    found = {path for folder in folders for path in _changed_in(str(folder), since)}
    names = sorted(os.path.relpath(path, cwd) if path.is_relative_to(cwd) else str(path) for path in found)
    if not names:
        return []
    return [
        f"These changed during the run, and can make git, an agent or an editor run a command outside it: "
        f"{listed(names)}. Look at them before you work there."
    ]


def _changed_in(top: str, since: int) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        names = {*folders, *files}
        if ".git" in names:
            dot_git = Path(folder, ".git")
            is_folder = dot_git.is_dir() and not dot_git.is_symlink()
            if any(
                _has_changed(part, since)
                for part in ([dot_git / name for name in _IN_A_GIT_FOLDER] if is_folder else [dot_git])
            ):
                yield dot_git
        if "HEAD" in names and ({"objects", "refs"} <= names or "commondir" in names):  # a bare repository
            yield from (
                [Path(folder)]
                if any(_has_changed(Path(folder, name), since) for name in _IN_A_GIT_FOLDER)
                else []
            )
        if names & _FIRST_NAMES:
            yield from (path for name in _WATCHED for path in _changed_files(Path(folder, name), since))
        folders[:] = [name for name in folders if name not in _PASSED_OVER]


def _has_changed(path: Path, since: int) -> bool:
    return any(_changed_files(path, since))


def _changed_files(path: Path, since: int) -> Iterator[Path]:
    """By the time of change, which no program can set."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            for entry in path.iterdir():
                yield from _changed_files(entry, since) if entry.name not in _PASSED_OVER else ()
        elif path.lstat().st_ctime_ns > since:
            yield path
