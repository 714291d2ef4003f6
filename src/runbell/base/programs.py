"""Finding a program, and starting it with its arguments intact. All the trouble is on Windows."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from runbell.base.errors import RunbellError

INSTALL_BASH = "winget install Git.Git" if sys.platform == "win32" else "apt install bash"

_SUFFIXES = (".exe", ".com", ".cmd", ".bat")
_BATCH_FILES = (".cmd", ".bat")
# The line with which a shim of npm, pnpm or Yarn passes on to a program, or to a script for Node.
_PASSES_ON = (
    r'(?m)(?:^|& )[ @]*(?P<node>(?:"%_prog%"|node) +(?P<options>(?:-[\w=.-]+ +)*))?'
    r'"%~?dp0%?\\(?P<target>[^"%]+)" +%\*\s*$'
)
_MEANS_SOMETHING_TO_CMD = r'[&|<>^%!"\r\n]'


def find_on_path(name: str | Path, search_path: str | None = None) -> str | None:
    """As `shutil.which`, which on Windows would prefer a file in the current folder."""
    if sys.platform != "win32":
        return shutil.which(name, path=search_path)
    name, search_path = str(name), os.environ.get("PATH", "") if search_path is None else search_path
    folders = [Path(each.strip('"')) for each in search_path.split(os.pathsep)]
    folders = [folder for folder in folders if folder.is_absolute()]
    if name in ("bash", "sh"):
        folders = list(_folders_with_bash(folders, find_on_path("git", search_path)))
    places = [name] if os.path.dirname(name) else [str(folder / name) for folder in folders]
    suffixes = [""] if name.lower().endswith(_SUFFIXES) else _SUFFIXES
    return next(filter(os.path.isfile, (place + suffix for place in places for suffix in suffixes)), None)


def _folders_with_bash(on_path: list[Path], git: str | None) -> Iterator[Path]:
    """Git puts its bash on no PATH, and the one that Windows puts there starts Linux."""
    system = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"))
    yield from (each for each in on_path if not each.is_relative_to(system) and each.name != "WindowsApps")
    installed = {"PROGRAMFILES": "Git", "LOCALAPPDATA": "Programs/Git"}
    tops = [Path(os.environ[name], folder) for name, folder in installed.items() if name in os.environ]
    for top in [Path(git).parent.parent, *tops] if git else tops:
        yield from (top / "bin", top / "usr" / "bin")


def find_shell(search_path: str | None) -> str:
    """For the commands that a task states, such as `verify`."""
    if not (shell := find_on_path("bash", search_path)) and sys.platform == "win32":
        raise RunbellError(f"This task's commands need bash, and none was found. Install it: {INSTALL_BASH}")
    return shell or "/bin/sh"


def through_shell(shell: str, command: str) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables with which `shell` runs `command`."""
    if sys.platform == "win32":
        # Its bash splits a command line by rules of its own, which lose backslashes and quotes.
        return [shell, "-c", 'eval "$RUNBELL_COMMAND"'], {"RUNBELL_COMMAND": command}
    return [shell, "-c", command], {}


def startable(argv: Sequence[str | Path], env: Mapping[str, str]) -> list[str]:
    """What to give `Popen`. Raises `OSError`, as that does.

    Windows would search the parent's PATH and folder, and hand a batch file's arguments to `cmd` as code.
    """
    name, *arguments = map(str, argv)
    if sys.platform != "win32":
        return [name, *arguments]
    if not (program := find_on_path(name, env.get("PATH"))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    if not program.lower().endswith(_BATCH_FILES):
        return [program, *arguments]
    if target := _behind_shim(Path(program)):
        return startable([*target, *arguments], env)
    if mark := re.search(_MEANS_SOMETHING_TO_CMD, " ".join([program, *arguments])):
        why = f"Windows would read {mark[0]!r} as code in a batch file's command. Name what it starts"
        raise OSError(errno.EINVAL, why, program)
    return [program, *arguments]


def _behind_shim(shim: Path) -> list[str | Path] | None:
    text = shim.read_text(encoding="utf-8", errors="replace")
    if not (line := re.search(_PASSES_ON, text)):
        return None
    target = os.path.normpath(shim.parent / line["target"])
    if not line["node"]:
        return [target]
    interpreter = named[1] if (named := re.search(r'SET "_prog=([^"%]+)"', text)) else "node"
    return [find_on_path(shim.parent / interpreter) or interpreter, *line["options"].split(), target]
