"""Putting a worktree's changes on its branch, and saying what is odd about them."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from runbell.base.git import Git, Stopped, ToolFailed, listed
from runbell.run.worktree import titles
from runbell.run.worktree.inspecting import Inspector
from runbell.run.worktree.state import Checkout, Outcome


def commit_work(checkout: Checkout, git: Git, why_stop: Callable[[], str | None] | None = None) -> Outcome:
    """`why_stop` can end the reading of its files, which a filter may make as slow as it likes."""
    outcome, ref = Outcome(), f"refs/heads/{checkout.branch}"
    try:
        # A git that was killed leaves these.
        for lock in (*Path(checkout.git_dir or "").glob("*.lock"), Path(checkout.common_dir, f"{ref}.lock")):
            lock.unlink(missing_ok=True)
        if _was_deleted(checkout, git):
            outcome.trouble = "its worktree was deleted while it ran."
        else:
            _commit_files(checkout, outcome, git, why_stop)
    except (ToolFailed, Stopped, OSError) as error:
        outcome.trouble = str(error)
    tip = git.commit_of(ref)
    if tip and not git.is_ancestor(tip, checkout.base_commit):
        outcome.commit, outcome.caution = tip, _caution(checkout, git, tip)
        outcome.changes = (git.maybe("diff", "--shortstat", checkout.base_commit, tip) or "").strip() or None
    outcome.is_kept = os.path.isdir(checkout.path) and (checkout.keep or bool(outcome.trouble))
    return outcome


def _was_deleted(checkout: Checkout, git: Git) -> bool:
    """Even if the run has since made the folder again, where a commit would delete every file."""
    names = [".git", *git("ls-tree", "--name-only", "-z", checkout.start).split("\0")[:-1]]
    return not any(os.path.lexists(Path(checkout.path, name)) for name in names)


def _commit_files(
    checkout: Checkout, outcome: Outcome, git: Git, why_stop: Callable[[], str | None] | None
) -> None:
    own, inspector = replace(checkout.git(git.env), why_stop=why_stop), Inspector(checkout, git.env, why_stop)
    inspector.settle_command()
    if swept := "".join(f":(literal){path}\0" for path in inspector.wrongly_staged()):
        own("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=swept)
    changed = inspector.unstaged()
    nested = {path for path in changed if path.endswith("/")}.union(inspector.submodules_with_work())
    copies = set(changed).intersection(checkout.copied)
    paths = [path for path in changed if path not in nested and path not in copies]
    paths += filter(None, [checkout.answer_file])
    own(
        "update-index",
        "--add",
        "--remove",
        "--replace",
        "-z",
        "--stdin",
        stdin="".join(f"{p}\0" for p in paths),
    )
    _advance_branch(checkout, outcome, git, own("write-tree"))
    if nested:
        outcome.trouble = f"a commit cannot hold work inside another repository: {listed(sorted(nested))}."
    elif copies:
        outcome.trouble = f"what `copy` brought is never committed, and {listed(sorted(copies))} changed."


def _advance_branch(checkout: Checkout, outcome: Outcome, git: Git, tree: str) -> None:
    own, ref = checkout.git(git.env), f"refs/heads/{checkout.branch}"
    head, tip = own.commit_of("HEAD"), git.commit_of(ref) or checkout.start
    is_changed = not head or tree != git("rev-parse", f"{head}^{{tree}}")
    if head and head != tip and not is_changed and _was_only_visited(checkout, git, head, tip):
        outcome.notes.append(
            f"The agent left its branch for commit {head[:12]}, which is no part of this run."
        )
        return
    keeps_tip = not head or git.is_ancestor(tip, head) or git.is_ancestor(tip, checkout.base_commit)
    parents = [head or tip] if keeps_tip else [head, tip]
    if is_changed or len(parents) > 1:
        message = message_for(checkout, git, head or tip, tree)
        head = git("commit-tree", tree, *(f"-p{parent}" for parent in parents), "-m", message)
    git("update-ref", "--no-deref", ref, str(head))  # the run may have made it stand for another branch
    own("symbolic-ref", "HEAD", ref)


def message_for(checkout: Checkout, git: Git, before: str, after: str) -> str:
    """The answer tells of the whole run, so it is no title for what is left after the agent's own commits."""
    title = checkout.title if before == checkout.start else None
    return f"{title or titles.of_files(git, before, after)}\n\n{checkout.message}"


def _was_only_visited(checkout: Checkout, git: Git, head: str, tip: str) -> bool:
    return not _count_beyond(git, head, [tip, checkout.base_commit, *checkout.local_tips])


def _count_beyond(git: Git, commit: str, known: list[str]) -> int:
    """Commits that lead to `commit`, and are neither known nor on a remote."""
    excluded = "".join(f"^{each}\n" for each in known)
    return int(git("rev-list", "--count", "--stdin", commit, "--not", "--remotes", stdin=excluded))


def _caution(checkout: Checkout, git: Git, tip: str) -> str | None:
    base = checkout.base_commit
    if not git.is_ancestor(base, tip):
        return "The agent rewrote or left the history that it began from, so its diff may undo earlier work."
    try:
        touched = git("log", "-m", "--format=", "--name-only", "--no-renames", "-z", f"{base}..{tip}")
        own = [base, checkout.start]
        earlier = _count_beyond(git, tip, own) - _count_beyond(git, tip, [*own, *checkout.local_tips])
    except ToolFailed as error:
        return f"Its commits could not be looked at: {error}"
    if copies := sorted(set(touched.split("\0")).intersection(checkout.copied)):
        return f"The agent committed {listed(copies)}, which `copy` brought and which may hold secrets."
    if checkout.remote and earlier:
        return "The agent brought in commits from a local branch, which were never pushed."
    return checkout.earlier_caution if git.is_ancestor(checkout.start, tip) else None
