"""`permissions.sandbox`: the bubblewrap command that every process of a run is started under."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import runbell
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Engine, Site
from runbell.run.confinement.bubblewrap import OWN_PROCESSES, arguments
from runbell.run.confinement.copies import Copy, SharedFile
from runbell.run.confinement.planted import AGENT_SETTINGS
from runbell.run.confinement.repository import open_worktree, protect_repository
from runbell.run.confinement.view import Mount, View
from runbell.run.worktree.state import Checkout

_TMP = Path("/tmp")
# Read-only where they exist in an engine's state folders.
_INSTRUCTIONS = (
    "AGENTS.md CLAUDE.md GEMINI.md copilot-instructions.md agents commands extensions hooks "
    "installed-plugins plugins policies prompts rules skills"
)
_NOT_COPIED = re.compile(r".*\.((sqlite|db)(-\w+)?|lock)")


class StandIns(NamedTuple):
    private: Path  # where they are made
    copies: list[Copy]  # is filled with what must be kept in step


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
    stand_ins: StandIns | None = None,
) -> tuple[str, ...]:
    """Raises `Blocked` unless a process can be started under it here.

    Without `stand_ins` it outlasts the run's scratch folder, and has none of the engine's state.
    """
    program, view = find_bubblewrap(site.env), View(stand_ins and stand_ins.private)
    top, writable = Path(checkout.path) if checkout else site.cwd, list(writable)
    view.add(Mount(Path("/"), Path("/")))
    view.add(Mount(_TMP, None, is_writable=True))
    view.show(*_from_real_tmp(site, checkout), *readable)
    view.open(top, *writable)
    view.protect(*(folder / name for folder in {top, site.cwd} for name in AGENT_SETTINGS))
    if checkout:
        open_worktree(view, checkout, site.env)
    for folder in writable if checkout else (top, *writable):
        copies = protect_repository(view, folder, site.env)
        if stand_ins:
            stand_ins.copies.extend(copies)
    if stand_ins:
        stand_ins.copies.extend(_open_state(view, engine, site))
    for path in (home.resolve(), (site.user_home / ".ssh").resolve()):
        if path.is_dir() or any(path.is_relative_to(folder) for folder in (top, *writable)):
            view.hide(path)
    start = (program, "--ro-bind", "/", "/", *OWN_PROCESSES)
    command = (*start, *arguments(view), "--setenv", "TMPDIR", "/tmp", "--")
    _try_out(command, site)
    return command


def _open_state(view: View, engine: Engine, site: Site) -> Iterator[Copy]:
    """A read-only mount is lost when its file is replaced from outside. So a folder with settings has a
    stand-in, which shares what else is in it."""
    settings = [_made(file) for file in engine.settings_files(site)]
    for folder in engine.state_folders(site):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        view.protect(*settings, *(folder / name for name in _INSTRUCTIONS.split()))
        if not (fixed := {file.name for file in settings if file.parent == folder}):
            view.open(folder)
            continue
        view.follow(folder)
        inside = view.stand_in(folder.resolve())
        for entry in folder.resolve().iterdir():
            if entry.is_symlink():
                (inside / entry.name).symlink_to(os.readlink(entry))
            elif (is_fixed := entry.name in (*fixed, *_INSTRUCTIONS.split())) or entry.is_dir():
                view.add(Mount(entry, entry, is_writable=not is_fixed))
            elif not _NOT_COPIED.fullmatch(entry.name):
                yield SharedFile(entry, inside / entry.name)


def _made(setting: Path) -> Path:
    """Only a file that exists can be made read-only, so a missing one is created with nothing set."""
    if not os.path.lexists(setting):
        setting.parent.mkdir(parents=True, exist_ok=True)
        setting.write_text("{}\n" if setting.suffix == ".json" else "", encoding="utf-8")
    return setting


def _from_real_tmp(site: Site, checkout: Checkout | None) -> list[Path]:
    """/tmp is private, but programs and projects that live there must stay in sight."""
    needed = [site.user_home, site.program, site.cwd, Path(sys.prefix), Path(runbell.__file__)]
    needed += [
        *map(Path, site.env.get("PATH", "").split(os.pathsep)),
        Path(checkout.common_dir if checkout else ""),
    ]
    inside = (path for each in needed for path in (each, each.resolve()) if _TMP in path.parents)
    return [Path(*path.parts[:3]) for path in inside]


def _try_out(command: tuple[str, ...], site: Site) -> None:
    tried = subprocess.run([*command, "/bin/sh", "-c", ":"], cwd=site.cwd, env=site.env, capture_output=True)
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip().rstrip(".")
        fix = "Allow unprivileged user namespaces on this machine, or remove `permissions.sandbox`."
        raise Blocked(Reason.PERMISSIONS, f"The sandbox cannot be set up: {said}. {fix}")
