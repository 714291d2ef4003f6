"""Choosing the commit that a worktree starts from."""

import re
from collections.abc import Callable
from typing import NamedTuple

from runbell.base.errors import did_you_mean
from runbell.base.git import NETWORK_SECONDS, Git, ToolFailed
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked

_DEFAULTS = "refs/runbell/default/"
_QUIET_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


class Base(NamedTuple):
    remote: str | None
    name: str
    commit: str


def choose_base(git: Git, asked: str | None, note: Callable[[str], None], *, to_push: bool = False) -> Base:
    """With `to_push`, work on it goes back to the same remote, so that must be where the person pushes."""
    remote, name = _remote_and_branch(git, asked, to_push=to_push)
    if remote:
        try:
            if fetched := fetch_branch(git, remote, name):
                return fetched
            if name and git("ls-remote", remote, f"refs/tags/{name}", seconds=NETWORK_SECONDS):
                own = f"refs/runbell/tags/{name}"  # the person's own tags stay as they are
                git(*_QUIET_FETCH, remote, f"+refs/tags/{name}:{own}", seconds=NETWORK_SECONDS)
                return Base(remote, name, git("rev-parse", f"{own}^{{commit}}"))
            if name and _local_branch(git, name):
                note(f"{remote} has no branch `{name}`, so the local one was used.")
        except ToolFailed as error:
            note(f"The run began from the last known state of {remote}, since {error}")
            known = name or _known_default(git, remote)
            for ref in (f"refs/remotes/{remote}/{known}", f"refs/runbell/tags/{known}") if known else ():
                if commit := git.commit_of(ref):
                    return Base(remote, str(known), commit)
    if asked and name:
        # As it was written too, since `origin/main~2` is not `main~2`.
        if commit := _local_branch(git, name) or git.commit_of(asked) or git.commit_of(name):
            return Base(remote, name, commit)
        refs = git("for-each-ref", "--format=%(refname:short)").split()
        hint = did_you_mean(name, (ref.removeprefix(f"{remote}/") for ref in refs))
        raise Blocked(
            Reason.WORKTREE,
            f"{git.cwd} has no branch, tag or commit `{name}`.{hint} Correct `worktree.base`.",
        )
    current = git.maybe("symbolic-ref", "--short", "HEAD") or "HEAD"
    for each in (*_usual_names(git), current):
        if commit := git.commit_of(each if each == "HEAD" else f"refs/heads/{each}"):
            return Base(remote, each, commit)
    # A worktree needs a commit, and this repository has none yet.
    return Base(remote, current, git("commit-tree", git("mktree"), "-m", "Start with an empty repository"))


def _local_branch(git: Git, name: str) -> str | None:
    return git.maybe("show-ref", "--verify", "--hash", f"refs/heads/{name}")


def _remote_and_branch(git: Git, asked: str | None, *, to_push: bool) -> tuple[str | None, str | None]:
    remotes = git("remote").split()
    prefix, _, rest = (asked or "").partition("/")
    if rest and prefix in remotes:
        return prefix, None if rest == "HEAD" else rest
    pulled_from = git.maybe("config", f"branch.{git.maybe('branch', '--show-current')}.remote")
    own = _remote_of(git, asked, remotes) if asked else None
    pushed_to = git.maybe("config", f"branch.{asked}.pushRemote") or git.maybe("config", "remote.pushDefault")
    likeliest = (None if to_push and pushed_to not in (None, own) else own, "origin", pulled_from, *remotes)
    return next((each for each in likeliest if each in remotes), None), asked


def _remote_of(git: Git, branch: str, remotes: list[str]) -> str | None:
    """The one that it tracks, or else that `git switch` would take it from."""
    if _local_branch(git, branch):
        # A branch that was made from `upstream/main` tracks that, but is not that.
        is_namesake = git.maybe("config", f"branch.{branch}.merge") == f"refs/heads/{branch}"
        return git.maybe("config", f"branch.{branch}.remote") if is_namesake else None
    having = [each for each in remotes if git.commit_of(f"refs/remotes/{each}/{branch}")]
    likeliest = (git.maybe("config", "checkout.defaultRemote"), "origin", *having)
    return next((each for each in likeliest if each in having), None)


def fetch_branch(git: Git, remote: str, name: str | None) -> Base | None:
    """None when the remote has no such branch."""
    wanted = f"refs/heads/{name}" if name else "HEAD"
    if not (listing := git("ls-remote", "--symref", remote, wanted, seconds=NETWORK_SECONDS)):
        # Its HEAD may name a branch that nobody ever pushed.
        usual = (fetch_branch(git, remote, each) for each in (() if name else _usual_names(git)))
        return next(filter(None, usual), None)
    default = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", listing, re.M)
    name = name or (default[1] if default else _known_default(git, remote))
    tracking = f"refs/remotes/{remote}/{name}"
    git(*_QUIET_FETCH, remote, f"+refs/heads/{name}:{tracking}", seconds=NETWORK_SECONDS)
    if wanted == "HEAD" and _known_default(git, remote) != name:
        _remember_default(git, remote, str(name))
    return Base(remote, str(name), git("rev-parse", tracking))


def _known_default(git: Git, remote: str) -> str | None:
    prefix = f"refs/remotes/{remote}/"
    if remembered := _default_refs(git, remote):
        return remembered[0].removeprefix(f"{_DEFAULTS}{remote}/")
    if target := git.maybe("symbolic-ref", f"{prefix}HEAD"):
        return target.removeprefix(prefix)
    return next((name for name in _usual_names(git) if git.commit_of(prefix + name)), None)


def _remember_default(git: Git, remote: str, name: str) -> None:
    """For when it is out of reach, since git's own record is missing or stale."""
    for ref in _default_refs(git, remote):
        git("update-ref", "-d", ref)
    git("update-ref", f"{_DEFAULTS}{remote}/{name}", f"refs/remotes/{remote}/{name}")


def _default_refs(git: Git, remote: str) -> list[str]:
    return git("for-each-ref", "--format=%(refname)", f"{_DEFAULTS}{remote}/").split()


def _usual_names(git: Git) -> list[str]:
    return list(dict.fromkeys(filter(None, (git.maybe("config", "init.defaultBranch"), "main", "master"))))
