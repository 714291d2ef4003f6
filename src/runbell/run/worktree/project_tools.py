"""Tools that know a project by the place of its checkout: git's filters, git-crypt and mise."""

import os
import shlex
import shutil
import tomllib
from pathlib import Path

from runbell.base.git import Git
from runbell.engines.protocol import Site
from runbell.run.worktree.state import Checkout

_TRUSTED = "MISE_TRUSTED_CONFIG_PATHS"


def share_keys(source: Git, git_dir: Path) -> None:
    """git-crypt looks for them in each worktree's own git directory."""
    for folder in source("rev-parse", "--absolute-git-dir", "--git-common-dir").split("\n"):
        if (keys := source.cwd / folder / "git-crypt" / "keys").is_dir():
            shutil.copytree(keys, git_dir / "git-crypt" / "keys")
            return


def trusted_filters(source: Git) -> list[str]:
    """Git's options to run each filter in the person's checkout, and so with their copy of its script.

    A worktree is filled outside the enclosure, perhaps with what an earlier run wrote inside.
    """
    listing = source.maybe("config", "-z", "--get-regexp", r"^filter\..*\.(smudge|clean|process)$") or ""
    options = []
    for key, _, command in (entry.partition("\n") for entry in listing.split("\0")):
        if command and not key.startswith(("filter.lfs.", "filter.git-crypt")):  # these name only themselves
            folder = str(source.cwd) if key.endswith(".process") else str(source.cwd).replace("%", "%%")
            options += ["-c", f"{key}=cd {shlex.quote(folder)} || exit; {command}"]
    return options


def readable_diffs(git: Git) -> list[str]:
    """Git's options. It decrypts a file before `git-crypt diff` gets it, and 0.7 then prints nothing."""
    keys = git.maybe("config", "--name-only", "--get-regexp", r"^diff\.git-crypt.*\.textconv$") or ""
    return [word for key in keys.split() for word in ("-c", f"{key}=cat")]


def mise_trust(site: Site, checkout: Checkout) -> dict[str, str]:
    """The variable by which mise trusts in the worktree what the person has trusted in the checkout.

    `mise trust` would last, and so let what a confined run writes be run outside.
    """
    top, wholly = Path(checkout.repository), _trusted_with_subfolders(site)
    state = Path(site.env.get("MISE_STATE_DIR") or site.folder("XDG_STATE_HOME", ".local/state") / "mise")
    # In its paranoid mode these lead to files, whose trust holds only for their present text.
    links = (each for each in state.glob("trusted-configs/*") if each.is_symlink() and each.is_dir())
    trusted = [each.resolve() for each in (*links, *wholly)]
    if any(top.is_relative_to(each.resolve()) for each in wholly):
        trusted.append(top)
    moved = [checkout.path / each.relative_to(top) for each in trusted if each.is_relative_to(top)]
    return {_TRUSTED: os.pathsep.join(map(str, (*wholly, *moved)))} if moved else {}


def _trusted_with_subfolders(site: Site) -> list[Path]:
    """The setting `trusted_config_paths`, for which the variable stands in."""
    config = Path(site.env.get("MISE_CONFIG_DIR") or site.folder("XDG_CONFIG_HOME", ".config") / "mise")
    try:
        settings = tomllib.loads((config / "config.toml").read_text("utf-8")).get("settings", {})
    except (OSError, ValueError):
        settings = {}
    given = site.env.get(_TRUSTED)
    folders = given.split(os.pathsep) if given else settings.get("trusted_config_paths", [])
    return [Path(each).expanduser() for each in folders if each]
