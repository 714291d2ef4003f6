"""A worker's own clone of a task's `repo`, from which its worktrees are made."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from runbell.base.files import remove_tree
from runbell.base.git import Git, ToolFailed
from runbell.base.home import Home, expand_path
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.spec import RunSpec
from runbell.run.worktree.base import choose_base
from runbell.run.worktree.creating import short_hash, taking_turns

_CLONE_SECONDS = 3600


def folder_name(url: str) -> Path:
    last = re.split(r"[/:\\]", url.rstrip("/"))[-1].removesuffix(".git")
    return Path(short_hash(url), re.sub(r"[^\w.-]", "-", last).strip(".")[:100] or "repository")


def clone_folder(home: Home, url: str) -> Path:
    return home.work_folders / ".clones" / folder_name(url)


def update_clone(spec: RunSpec, env: Mapping[str, str], should_stop: Callable[[], bool]) -> None:
    """Its files follow the run's base, since conditions, prompt files and attachments are read there."""
    home, url, plan = Home(spec.home), spec.task.repo or "", spec.task.worktree_plan
    git = Git(clone_folder(home, url).resolve(), env)
    try:
        with taking_turns(home, git.cwd / ".git", should_stop):
            if not git.cwd.exists():
                _clone(git, url)
            # What there is to say of the base is said when the worktree is made.
            base = choose_base(git.with_identity(), plan.base if plan else None, lambda _: None)
            git("checkout", "--quiet", "--force", "--detach", base.commit)
    except ToolFailed as error:
        fix = "Correct `repo`, or give the worker access to it."
        raise Blocked(Reason.WORKTREE, f"The worker could not get the repository: {error} {fix}") from None
    _refuse_links_out(spec, git.cwd)


def _refuse_links_out(spec: RunSpec, top: Path) -> None:
    """The worker judged these folders before it had the repository's latest files."""
    for folder in (Path(spec.cwd, expand_path(each)) for each in (".", *spec.task.rules.allow_dirs)):
        is_inside = Path(os.path.abspath(folder)).is_relative_to(top)
        if is_inside and not (real := folder.resolve()).is_relative_to(top):
            raise Blocked(Reason.CWD, f"{folder.name} is a link out of the repository. Name {real} itself.")


def _clone(git: Git, url: str) -> None:
    """Under another name at first, so that one which is cut short is never taken for a clone."""
    partial = git.cwd.with_name(".partial")
    if partial.exists():
        remove_tree(partial)
    partial.mkdir(mode=0o700, parents=True)
    git.at(partial)(
        "clone", "--quiet", "--no-checkout", "--origin=origin", "--", url, ".", seconds=_CLONE_SECONDS
    )
    partial.rename(git.cwd)
