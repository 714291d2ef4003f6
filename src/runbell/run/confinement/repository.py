"""Enough of a repository to commit. Its hooks and config name commands, which git would run outside."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from runbell.base.git import Git, ToolFailed
from runbell.run.confinement.copies import SharedFile, read_plain
from runbell.run.confinement.view import Mount, View
from runbell.run.worktree.state import Checkout

_DATA = ("objects", "refs", "logs", "lfs", "reftable", "rr-cache")
_STATE = (
    "HEAD index packed-refs shallow ORIG_HEAD FETCH_HEAD MERGE_HEAD MERGE_MSG MERGE_MODE CHERRY_PICK_HEAD "
    "REVERT_HEAD"
)
_FIXED_FOLDERS = ("hooks", "modules", "worktrees")
_FIXED_FILES = ("config", "config.worktree", "commondir", "gitdir")
# Of the person's own settings, those that name no command and hold no secret. Git LFS names only itself.
_HARMLESS = re.compile(
    r"(user|author|committer)\.(name|email)|core\.(autocrlf|eol|excludesfile|attributesfile)"
    r"|init\.defaultbranch|pull\.(rebase|ff)|safe\.directory|filter\.lfs\.\w+"
)


def open_git_folder(view: View, folder: Path) -> list[SharedFile]:
    """A read-only mount is lost when its file is replaced from outside, as `git config` does. And a new file,
    `commondir`, can redirect the config. So the run gets a stand-in, and only git's data is shared."""
    view.protect(folder / "hooks")  # it may be a link into the project
    if sys.platform == "darwin" or not view.private:  # Seatbelt judges paths, and so has neither weakness
        view.open(folder)
        view.protect(*(folder / name for name in (*_FIXED_FOLDERS, *_FIXED_FILES)))
        return []
    inside, state = view.stand_in(folder), _STATE.split()
    (folder / "logs").mkdir(exist_ok=True)
    for name in _FIXED_FOLDERS:
        if not os.path.lexists(folder / name):
            view.hide(folder / name)
    for entry in folder.iterdir():
        if entry.is_symlink():
            (inside / entry.name).symlink_to(os.readlink(entry))
        elif entry.name in _DATA:
            view.add(Mount(entry, entry, is_writable=True))
        elif entry.is_dir() or entry.name in _FIXED_FILES:
            view.add(Mount(entry, entry))
    return [SharedFile(folder / name, inside / name) for name in state]


def protect_repository(view: View, folder: Path, env: Mapping[str, str]) -> list[SharedFile]:
    """For a writable folder that may be the top of one."""
    if not (dot_git := folder / ".git").exists():
        return []
    if hooks := own_hooks(folder, env):
        view.protect(hooks)
    if dot_git.is_dir() and (real := view.follow(dot_git)):
        return open_git_folder(view, real)
    view.protect(dot_git)
    return []


def own_hooks(folder: Path, env: Mapping[str, str]) -> Path | None:
    with suppress(ToolFailed):  # git is missing, or it is no repository
        return Git(folder, env).own_hooks()
    return None


def named_by_git(folder: Path, env: Mapping[str, str]) -> list[Path]:
    """Config files that a repository includes, and its hooks wherever they lead. They need not exist."""
    if not (folder / ".git").exists():
        return []
    asked = (
        "config",
        "--show-origin",
        "--type=path",
        "-z",
        "--get-regexp",
        r"^include.*\.path$|^core\.hookspath$",
    )
    said = (Git(folder, env).maybe(*asked) or "").split("\0")
    named = list(folder.glob(".git/hooks/*"))
    for origin, entry in zip(said[::2], said[1::2], strict=False):
        key, _, value = entry.partition("\n")
        start = folder if key == "core.hookspath" else (folder / origin.removeprefix("file:")).parent
        named += [start / value, *(start / value).glob("*")]
    return [Path(os.path.realpath(path)) for path in named]


def open_worktree(view: View, checkout: Checkout, env: Mapping[str, str]) -> list[SharedFile]:
    """One that Runbell made. Only the task's own branches can move."""
    common, own = Path(checkout.common_dir), Path(checkout.git_dir or "")
    refs = Path("refs", "heads", checkout.branch).parent
    copies = _show_common(view, common)
    view.open(own, *(common / each for each in ("objects", "lfs", refs, "logs" / refs)))
    (own / "config.worktree").touch()
    view.protect(*(own / name for name in _FIXED_FILES))
    for folder in (Path(checkout.path), *(Path(checkout.path, each) for each in checkout.submodules)):
        view.protect(folder / ".git")
        if (folder / ".git").exists() and (hooks := own_hooks(folder, env)):
            view.protect(hooks)
    return copies


def _show_common(view: View, common: Path) -> list[SharedFile]:
    """Read-only, but in a stand-in: git locks `packed-refs` to delete any ref, as after a cherry-pick."""
    if sys.platform == "darwin" or not view.private:
        view.show(common)
        return []
    inside = view.stand_in(common)
    view.show(*(entry for entry in common.iterdir() if not entry.name.startswith("packed-refs")))
    return [SharedFile(common / "packed-refs", inside / "packed-refs", is_one_way=True)]


def open_enclosing(view: View, cwd: Path, home: Path, env: Mapping[str, str]) -> list[SharedFile]:
    """Where git's folder is not in `cwd`: that is a part of a repository, a worktree or a submodule."""
    below_home = (folder for folder in (cwd, *cwd.parents) if not home.is_relative_to(folder))
    if not (top := next((folder for folder in below_home if (folder / ".git").exists()), None)):
        return []
    view.show(top)  # or git would take the rest for deleted
    if (top / ".git").is_dir():
        return protect_repository(view, top, env) if top != cwd else []
    named = os.fsdecode(read_plain(top / ".git") or b"").removeprefix("gitdir:").strip()
    own = (top / named).resolve()
    # A run may have written that file, so the folder that it names must name this one in turn.
    if view.is_untrusted(own) or not (own / "HEAD").is_file():
        return []
    if (back := read_plain(own / "gitdir")) and (own / os.fsdecode(back.strip())).resolve() == top / ".git":
        view.show(common := own.parent.parent)
        view.open(*(common / name for name in _DATA))
    elif (own / (Git(own, env).maybe("config", "--file=config", "core.worktree") or "")).resolve() != top:
        return []
    return open_git_folder(view, own)


def shared_folders(view: View, checkout: Checkout | None) -> list[Path]:
    """Those of git's own that the run could write in."""
    real = [mount.target for mount in view.mounts().values() if mount.is_real and mount.is_writable]
    if not checkout:
        return [folder for folder in real if folder.name in _DATA and (folder.parent / "HEAD").exists()]
    return [folder for folder in real if Path(checkout.common_dir) in folder.parents]


def personal_settings(cwd: Path, env: Mapping[str, str]) -> tuple[bytes, list[Path]]:
    """A config file with who the person is there, and the files that it names, such as what git ignores."""
    listed = (Git(cwd, env).maybe("config", "--list", "--show-scope", "-z") or "").split("\0")
    settings = [
        entry.partition("\n")[::2]
        for scope, entry in zip(listed[::2], listed[1::2], strict=False)
        if scope in ("system", "global")
    ]
    home = Path(env.get("HOME") or Path.home())
    usual = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git")
    files = {"core.excludesfile": str(usual / "ignore"), "core.attributesfile": str(usual / "attributes")}
    files |= {key: re.sub("^~(?=/)", lambda _: str(home), value) for key, value in settings if key in files}
    named = [Path(file) for file in files.values() if os.path.isabs(file) and os.path.isfile(file)]
    # Where nobody has said who they are, it can still commit.
    nobody = (
        []
        if {"user.name", "user.email"} <= dict(settings).keys()
        else [("user.name", "Runbell"), ("user.email", "runbell@localhost")]
    )
    # Housekeeping in the background would be ended with the command that began it.
    quiet = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
    return os.fsencode(quiet + "".join(_lines([*nobody, *settings, *files.items()]))), named


def _lines(settings: list[tuple[str, str]]) -> Iterator[str]:
    for key, value in settings:
        if _HARMLESS.fullmatch(key):
            section, _, name = key.rpartition(".")
            quoted = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n")
            yield f'[{section}]\n\t{name} = "{quoted}"\n'
