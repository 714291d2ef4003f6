"""What a run has put into a project that a program outside would later obey."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from runbell.base.git import listed
from runbell.run.folder import RunFolder, decoding

AGENT_SETTINGS = (
    *(".claude", ".codex", ".gemini", ".opencode", ".mcp.json", "opencode.json", "opencode.jsonc"),
    *(".github/copilot", ".github/hooks", ".github/mcp.json", ".qwen", ".vibe"),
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


class Exposed(msgspec.Struct):
    """Where a run can write. It is saved first, so that it is looked at even if the supervisor dies."""

    since: int  # a file's time, in nanoseconds
    cwd: str
    folders: list[str]
    git_folders: list[str]
    obeyed: list[str]  # what git's config names, and the settings of an agent that speaks ACP


def clear_up_after(folder: RunFolder) -> list[str]:
    """Removes the links that it laid among git's files. Returns notes on what else it has left."""
    if not folder.exposed.exists():
        return []
    with decoding(folder.exposed):
        exposed = msgspec.json.decode(folder.exposed.read_bytes(), type=Exposed)
    remove_new_links(exposed.git_folders, exposed.since)
    notes = _warning_about(exposed)
    folder.exposed.unlink()
    return notes


def _warning_about(exposed: Exposed) -> list[str]:
    cwd, since = Path(exposed.cwd), exposed.since
    found = {path for folder in exposed.folders for path in _changed_in(folder, since)}
    found |= {path for named in exposed.obeyed for path in _changed_files(Path(named), since)}
    names = sorted(os.path.relpath(path, cwd) if path.is_relative_to(cwd) else str(path) for path in found)
    if not names:
        return []
    return [
        f"These changed during the run, and can make git, an agent or an editor run a command outside it: "
        f"{listed(names)}. Look at them before you work there."
    ]


def remove_new_links(folders: Iterable[Path | str], since: int) -> None:
    """Git makes none among its own files, and would write through one, as when it adds to a reflog."""
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    remove_new_links([entry.path], since)
                elif entry.is_symlink() and entry.stat(follow_symlinks=False).st_ctime_ns > since:
                    os.unlink(entry)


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
