"""`permissions.sandbox`: the bubblewrap command that every process of a run is started under."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import runbell
from runbell.base.git import Git
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Engine, Site
from runbell.run.worktree.state import Checkout

_TMP = Path("/tmp")
# Without --new-session: a supervisor has no terminal to protect, and tells idleness by process group.
_START = "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-pid --die-with-parent --cap-drop ALL"
# Read-only where they exist: in an engine's state folders, and in the project.
_INSTRUCTIONS = (
    "AGENTS.md CLAUDE.md GEMINI.md copilot-instructions.md agents commands extensions hooks "
    "installed-plugins plugins policies prompts rules skills"
)
_PROJECT_SETTINGS = (
    ".claude .codex .gemini .opencode .mcp.json opencode.json opencode.jsonc .github/copilot .github/hooks "
    ".github/mcp.json"
)

_Mount = tuple[Path, list[str]]


def find_bubblewrap(env: Mapping[str, str]) -> str:
    fix = "or remove `permissions.sandbox`."
    if sys.platform != "linux":
        raise Blocked(Reason.PERMISSIONS, f"There is a sandbox only on Linux. Run the task there, {fix}")
    if not (program := shutil.which("bwrap", path=env.get("PATH"))):
        install = "Install bubblewrap (`apt install bubblewrap`),"
        raise Blocked(
            Reason.PERMISSIONS, f"The sandbox needs `bwrap`, which is not on the PATH. {install} {fix}"
        )
    return program


def sandbox_command(
    engine: Engine,
    site: Site,
    *,
    writable: Iterable[Path],
    readable: Iterable[Path],
    home: Path,
    checkout: Checkout | None,
) -> tuple[str, ...]:
    """Raises `Blocked` unless a process can be started under it here."""
    program, state = find_bubblewrap(site.env), engine.state_folders(site)
    for folder in state:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    top = Path(checkout.path) if checkout else site.cwd
    open_ = [top, *writable]
    fixed = [*readable, *map(_made, engine.settings_files(site))]
    fixed += [folder / name for folder in state for name in _INSTRUCTIONS.split()]
    fixed += [folder / name for folder in {top, site.cwd} for name in _PROJECT_SETTINGS.split()]
    mounts = [*_from_real_tmp(site, checkout), *_bound("--bind-try", [*open_, *state])]
    mounts += _git_mounts(site, open_, checkout)
    mounts += _bound("--ro-bind-try", fixed)
    hidden = [
        path
        for path in (home.resolve(), (site.user_home / ".ssh").resolve())
        if path.is_dir() or any(path.is_relative_to(folder) for folder in open_)
    ]
    mounts += [(path, ["--tmpfs", str(path)]) for path in hidden]
    # A mount covers those below it, so the shallow ones go first. Of two at one path, the later wins.
    ordered = (word for _, words in sorted(mounts, key=lambda mount: len(mount[0].parts)) for word in words)
    sealed = (word for path in hidden for word in ("--remount-ro", str(path)))
    command = (program, *_START.split(), *ordered, *sealed, "--setenv", "TMPDIR", "/tmp", "--")
    _try_out(command, site)
    return command


def _bound(flag: str, paths: Iterable[Path]) -> list[_Mount]:
    return [(path, [flag, str(path), str(path)]) for path in dict.fromkeys(map(Path.resolve, paths))]


def _made(setting: Path) -> Path:
    """Only a file that exists can be made read-only, so a missing one is created with nothing set."""
    if not os.path.lexists(setting):
        setting.parent.mkdir(parents=True, exist_ok=True)
        setting.write_text("{}\n" if setting.suffix == ".json" else "", encoding="utf-8")
    return setting


def _from_real_tmp(site: Site, checkout: Checkout | None) -> list[_Mount]:
    """/tmp is private, but programs and projects that live there must stay in sight."""
    needed = [site.user_home, site.program, site.cwd, Path(sys.prefix), Path(runbell.__file__)]
    needed += [
        *map(Path, site.env.get("PATH", "").split(os.pathsep)),
        Path(checkout.common_dir if checkout else ""),
    ]
    inside = (path for each in needed for path in (each, each.resolve()) if _TMP in path.parents)
    return _bound("--ro-bind-try", (Path(*path.parts[:3]) for path in inside))


def _git_mounts(site: Site, folders: list[Path], checkout: Checkout | None) -> Iterator[_Mount]:
    """Enough to commit. Hooks and config name commands, which the person's own git would then run."""
    if checkout and checkout.git_dir:
        common, own = Path(checkout.common_dir), Path(checkout.git_dir)
        refs = Path("refs", "heads", checkout.branch).parent
        yield from _bound(
            "--bind-try", [own, *(common / each for each in ("objects", "lfs", refs, "logs" / refs))]
        )
        yield from _bound(
            "--ro-bind-try", [own / "commondir", own / "gitdir", _made(own / "config.worktree")]
        )
        folders = [*folders, *(Path(checkout.path, each) for each in checkout.submodules)]
    for folder in folders:
        if (dot_git := folder / ".git").is_dir():
            (dot_git / "hooks").mkdir(exist_ok=True)
            yield from _bound("--bind-try", [dot_git])  # as a mount point it cannot be swapped for another
            names = ("config", "config.worktree", "hooks", "modules", "worktrees")
            yield from _bound("--ro-bind-try", [dot_git / name for name in names])
        elif dot_git.exists():
            yield from _bound("--ro-bind-try", [dot_git])
        if dot_git.exists() and (hooks := Git(folder, site.env).own_hooks()):
            yield from _bound("--ro-bind-try", [hooks])


def _try_out(command: tuple[str, ...], site: Site) -> None:
    tried = subprocess.run([*command, "/bin/sh", "-c", ":"], cwd=site.cwd, env=site.env, capture_output=True)
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip().rstrip(".")
        fix = "Allow unprivileged user namespaces on this machine, or remove `permissions.sandbox`."
        raise Blocked(Reason.PERMISSIONS, f"The sandbox cannot be set up: {said}. {fix}")
