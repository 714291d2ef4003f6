"""Committing a worktree's changes and removing it. Cut short at any point, it can be done again."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runbell.base.files import remove_tree
from runbell.base.git import Git, ToolFailed, listed
from runbell.run.folder import RunFolder
from runbell.run.spec import Origin, Result
from runbell.run.worktree.state import Checkout, Outcome, load


def finish_worktree(folder: RunFolder, env: Mapping[str, str], result: Result) -> Result:
    """`result`, with what became of the attempt's worktree. Every process of the run must have ended."""
    if not (checkout := load(folder)):
        return result
    git = Git(Path(checkout.repository), env).with_identity()
    if not (outcome := checkout.outcome):
        outcome = checkout.outcome = _commit(checkout, git) if checkout.is_prepared else Outcome()
        if result.retry or result.status == "blocked":  # an untouched one is not worth keeping
            outcome.is_kept &= bool(outcome.commit or outcome.trouble)
    if not outcome.is_tidied:
        try:
            checkout.save(folder)
            _tidy(checkout, outcome, git)
            outcome.is_tidied = True
            checkout.save(folder)
        except (ToolFailed, OSError) as error:
            outcome.notes.append(f"The worktree could not be tidied away: {error}")
    return _reported(checkout, outcome, result)


def _commit(checkout: Checkout, git: Git) -> Outcome:
    outcome, ref = Outcome(), f"refs/heads/{checkout.branch}"
    try:
        # A git that was killed leaves these.
        for lock in (*Path(checkout.git_dir or "").glob("*.lock"), Path(checkout.common_dir, f"{ref}.lock")):
            lock.unlink(missing_ok=True)
        if os.path.isdir(checkout.path):
            _commit_files(checkout, outcome, git)
    except (ToolFailed, OSError) as error:
        outcome.trouble = str(error)
    tip = git.commit_of(ref)
    if tip and not git.is_ancestor(tip, checkout.base_commit):
        outcome.commit = tip
        outcome.changes = (git.maybe("diff", "--shortstat", checkout.base_commit, tip) or "").strip() or None
    outcome.is_kept = os.path.isdir(checkout.path) and (checkout.keep or bool(outcome.trouble))
    return outcome


def _commit_files(checkout: Checkout, outcome: Outcome, git: Git) -> None:
    own, ref = checkout.git(git.env), f"refs/heads/{checkout.branch}"
    changed = checkout.changed_paths(git.env)
    apart = {path for path in changed if path.endswith("/")}
    apart |= {path for path in checkout.submodules if _has_own_work(checkout, own, path)}
    paths = "".join(f"{path}\0" for path in changed if path not in apart)
    own("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
    tree, head, tip = own("write-tree"), own.commit_of("HEAD"), git.commit_of(ref) or checkout.base_commit
    is_changed = not head or tree != git("rev-parse", f"{head}^{{tree}}")
    if not head or git.is_ancestor(tip, head):
        parents = [head or tip]
    elif is_changed or not git("for-each-ref", "--count=1", f"--contains={head}"):
        parents = [head] if git.is_ancestor(tip, checkout.base_commit) else [head, tip]
    else:
        outcome.notes.append(
            f"The agent left its branch for commit {head[:12]}, which is no part of this run."
        )
        parents = []
    if parents:
        if is_changed or len(parents) > 1:
            head = git("commit-tree", tree, *(f"-p{parent}" for parent in parents), "-m", checkout.message)
        git("update-ref", ref, str(head))
        own("symbolic-ref", "HEAD", ref)
    if apart:
        outcome.trouble = f"a commit cannot hold work inside another repository: {listed(sorted(apart))}."


def _has_own_work(checkout: Checkout, own: Git, submodule: str) -> bool:
    if not Path(checkout.path, submodule, ".git").exists():
        return False
    unshared = own.at(own.cwd)("-C", submodule, "rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    return bool(unshared or checkout.changes_in(submodule, own.env))


def _tidy(checkout: Checkout, outcome: Outcome, git: Git) -> None:
    path = Path(checkout.path)
    if outcome.is_kept:
        if checkout.path != checkout.kept_path:
            with suppress(FileNotFoundError):
                path.parent.rename(Path(checkout.kept_path).parent)
            git("worktree", "repair", checkout.kept_path)
        return
    # Not by `git worktree remove`, which stops at submodules, nor by `prune`, which also drops the
    # person's own worktrees on a drive that is away.
    for entry in Path(checkout.common_dir).glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            if (entry.parent / os.fsdecode(entry.read_bytes().strip())).resolve() == path / ".git":
                remove_tree(entry.parent.rename(Path(checkout.common_dir, f"runbell-{os.urandom(4).hex()}")))
    if path.parent.exists():
        remove_tree(path.parent)
    if not outcome.commit:
        git("update-ref", "-d", f"refs/heads/{checkout.branch}")


def _reported(checkout: Checkout, outcome: Outcome, result: Result) -> Result:
    kept = next(filter(os.path.isdir, (checkout.kept_path, checkout.path)), None) if outcome.is_kept else None
    notes = [*result.notes, *outcome.notes]
    if outcome.trouble:
        told = f"Not all work could be committed, since {outcome.trouble} It is kept in {kept}."
        if result.status == "completed":
            result = replace(result, status="failed", reason="error", error=told)
        else:
            notes.append(told)
    origin = Origin(
        checkout.repository, checkout.subdirectory, checkout.remote, checkout.base, checkout.base_commit
    )
    has_branch = bool(outcome.commit or kept)
    return replace(
        result,
        notes=notes,
        branch=checkout.branch if has_branch else None,
        commit=outcome.commit,
        details=replace(result.details, origin=origin, worktree=kept, changes=outcome.changes),
    )
