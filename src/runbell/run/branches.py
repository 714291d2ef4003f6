"""Pushes, and changes to branches other than a run's own. Git keeps no record of who made them."""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path

import msgspec

from runbell.base.files import stamp
from runbell.base.git import Git
from runbell.run.pushes import Push
from runbell.run.repository import Repository

_LOCAL, _REMOTE, _PUSHED_BY_RUNBELL = "refs/heads/", "refs/remotes/", "refs/runbell/pushed/"
_OF_A_RUN = re.compile(r"schedule/[^/]+/(step/)?run-\d+(-\d+)?")
_CONTINUED = re.compile(r"(schedule/[^/]+/)(latest|next)")


class Branches(msgspec.Struct):
    """As they were when the run began."""

    repository: Repository
    own: str | None
    tips: dict[str, str]
    last_fetch: str

    @classmethod
    def now(cls, repository: Repository, own: str | None, env: Mapping[str, str]) -> "Branches":
        shape = "--format=%(refname) %(objectname) %(symref)"
        listing = repository.git(env)("for-each-ref", shape, _LOCAL, _REMOTE, _PUSHED_BY_RUNBELL)
        rows = (line.split(" ") for line in listing.split("\n") if line)
        tips = {ref: commit for ref, commit, target in rows if not target}
        return cls(repository, own, tips, stamp(Path(repository.git_dir, "FETCH_HEAD")))

    def news(self, env: Mapping[str, str], pushes: Iterable[Push] = ()) -> dict[str, str]:
        """A sentence for each branch, by its short name. Pushes come first."""
        git, later = self.repository.git(env), self.now(self.repository, self.own, env)
        moved = sorted({ref for ref, _ in self.tips.items() ^ later.tips.items()} - {self.own or ""})
        told: dict[str, str | None] = {}
        for ref in (ref for ref in moved if ref.startswith(_REMOTE)):
            name = ref.removeprefix(_REMOTE)
            if not self._is_anothers(name.partition("/")[2], later.tips.get(ref), later):
                told[name] = self._push(git, name, later)
        tracking = [name for name, what in told.items() if what]
        for push in pushes:
            if not push.is_among(tracking):
                name = next((each for each in push.targets if each not in tracking), str(push))
                told[name] = f"it pushed with `{push}`"
        for ref in (ref for ref in moved if ref.startswith(_LOCAL)):
            continued = _CONTINUED.fullmatch(name := ref.removeprefix(_LOCAL))
            is_another_tasks = continued and not (self.own or "").startswith(_LOCAL + continued[1])
            if not (_OF_A_RUN.fullmatch(name) or is_another_tasks):
                told[name] = _change(git, name, self.tips.get(ref), later.tips.get(ref))
        return {name: f"While it ran, {what}." for name, what in told.items() if what}

    def _is_anothers(self, branch: str, tip: str | None, later: "Branches") -> bool:
        is_pull_request = bool(tip) and later.tips.get(_PUSHED_BY_RUNBELL + branch) == tip
        return is_pull_request or (bool(_OF_A_RUN.fullmatch(branch)) and _LOCAL + branch != self.own)

    def _push(self, git: Git, name: str, later: "Branches") -> str | None:
        old = self.tips.get(_REMOTE + name)
        if _REMOTE + name not in later.tips:  # its reflog went with it, and a fetch may have pruned it
            has_fetched = later.last_fetch != self.last_fetch
            return None if has_fetched else f"{name} was deleted (it was at {str(old)[:12]})"
        since = takewhile(lambda entry: entry[0] != old, _reflog(git, _REMOTE + name))
        if not (pushed := next((commit for commit, why in since if why == "update by push"), None)):
            return None
        forced = f" by force, in place of {old[:12]}" if old and not git.is_ancestor(old, pushed) else ""
        return f"{pushed[:12]} was pushed to {name}{forced}"


def committed_to(name: str) -> str:
    return f"something was committed to {name} "


def _change(git: Git, name: str, old: str | None, new: str | None) -> str:
    if not new:
        return f"the branch {name} was deleted (it was at {str(old)[:12]})"
    place = f"from {old[:12]} to {new[:12]}" if old else f"a new branch, at {new[:12]}"
    if any(why.startswith("commit") for _, why in _reflog(git, _LOCAL + name)[:1]):
        return f"{committed_to(name)}({place})"
    return f"the branch {name} was moved {place}" if old else f"the branch {name} was made, at {new[:12]}"


def _reflog(git: Git, ref: str) -> list[tuple[str, str]]:
    """Newest first: the commit, and why the ref went there."""
    log = git.maybe("log", "--walk-reflogs", "--no-show-signature", "-100", "--format=%H %gs", ref, "--")
    return [line.partition(" ")[::2] for line in (log or "").split("\n") if line]
