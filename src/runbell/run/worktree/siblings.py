"""The branches around a run's own: those in the way of its name, and those that it can move."""

from pathlib import PurePosixPath

from runbell.base.git import Git


def refs_in_the_way(branch: str) -> list[str]:
    """Git cannot have both `a` and `a/b`."""
    return [f"refs/heads/{folder}" for folder in PurePosixPath(branch).parents[:-1]]


def name_in_the_way(git: Git, branch: str) -> str | None:
    if not (name := next(filter(git.commit_of, refs_in_the_way(branch)), "").removeprefix("refs/heads/")):
        return None
    fault = f"{git.cwd} has a branch `{name}`, beside which git cannot make {branch}."
    return f"{fault} Rename it: `git branch --move {name} {name}-work`."


def siblings_of(git: Git, branch: str) -> dict[str, str]:
    """Their tips, by name. A sandbox opens the folder that a run's branch is in, and so these too."""
    folder = f"refs/heads/{PurePosixPath(branch).parent}/"
    listing = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", folder)
    return {name: tip for name, tip in map(str.split, listing.splitlines()) if name != branch}


def doubt_those_moved(git: Git, branch: str, before: dict[str, str]) -> None:
    """So that what an enclosed run put on an earlier run's branch does not pass for a person's correction."""
    for name, tip in siblings_of(git, branch).items() - before.items():
        git("update-ref", "--no-deref", _doubted_ref(name), tip)


def why_doubted(git: Git, branch: str, own: str, tip: str) -> str | None:
    """For a branch that a run left at `own`, and that is now at `tip`."""
    moved_to = _doubted_ref(branch)
    was_the_runs_own = git.is_ancestor(moved_to, own) and git.is_ancestor(own, tip)
    if git.is_ancestor(moved_to, tip) and not was_the_runs_own:
        return "Its branch was moved while a later run was at work in a sandbox, which may have done that."
    return None


def _doubted_ref(branch: str) -> str:
    return f"refs/runbell/doubted/{branch}"
