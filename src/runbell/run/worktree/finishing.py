"""Ending a worktree: committed, removed or kept, and reported. If cut short, it can be done again."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runbell.base.clock import awake_seconds
from runbell.base.files import remove_tree
from runbell.base.git import Git, ToolFailed, listed
from runbell.base.vocabulary import Reason, Status
from runbell.run.details import Origin
from runbell.run.folder import RunFolder
from runbell.run.spec import Result
from runbell.run.worktree import titles
from runbell.run.worktree.committing import commit_work
from runbell.run.worktree.inspecting import Inspector
from runbell.run.worktree.siblings import doubt_those_moved
from runbell.run.worktree.state import Checkout, Outcome, load, read, spare_file
from runbell.run.worktree.steps import end_step
from runbell.task.engines import SCRIPTS
from runbell.timing.durations import describe_duration, parse_duration

_LEAST_TO_COMMIT = timedelta(minutes=1)
_SECONDS_AFTER_CANCEL = 10


def finish_worktree(folder: RunFolder, env: Mapping[str, str], result: Result) -> Result:
    """`result`, with what became of the attempt's worktree. Every process of the run must have ended."""
    if not (checkout := load(folder)):
        return result
    git = Git(Path(checkout.repository), env).with_identity()
    if not (outcome := checkout.outcome):
        outcome = checkout.outcome = (
            _commit(folder, checkout, git, result) if checkout.is_prepared else Outcome()
        )
        if checkout.siblings is not None:
            with suppress(ToolFailed):
                doubt_those_moved(git, checkout.branch, checkout.siblings)
        if checkout.continued and checkout.is_prepared:
            checkout.has_passed &= not folder.cancel.exists()
            try:
                outcome.step = end_step(checkout, outcome, git)
            except (ToolFailed, OSError) as error:
                outcome.trouble, outcome.is_kept = str(error), os.path.isdir(checkout.path)
        if result.retry or result.status == Status.BLOCKED:  # an untouched one is not worth keeping
            outcome.is_kept &= outcome.commit not in (None, checkout.start) or bool(outcome.trouble)
    if not outcome.is_tidied:
        try:
            checkout.save(folder)
            _tidy(checkout, outcome, git)
            outcome.is_tidied = True
            checkout.save(folder)
            spare_file(Path(checkout.path).parent.parent, folder).unlink(missing_ok=True)
        except (ToolFailed, OSError) as error:
            outcome.notes.append(f"The worktree could not be tidied away: {error}")
    # The watchdog has stopped looking, and a completed run would go on to be pushed.
    if result.status == Status.COMPLETED and folder.cancel.exists():
        result = replace(result, status=Status.CANCELLED, details=replace(result.details, goal_met=False))
    return _reported(checkout, outcome, result)


def with_lost_worktree(folder: RunFolder, worktrees: Path, result: Result) -> Result:
    """`result`, with the place of a worktree whose attempt's folder was deleted. It is left as it is."""
    if not (checkout := read(spare_file(worktrees, folder))) or not os.path.isdir(checkout.path):
        return result
    note = f"Its work is kept in {checkout.path}. What you commit there counts as the run's."
    checkout.is_prepared = True  # the spare is from before that
    return _reported(checkout, Outcome(is_kept=True, notes=[note]), result)


def _commit(folder: RunFolder, checkout: Checkout, git: Git, result: Result) -> Outcome:
    limit = _LEAST_TO_COMMIT
    with suppress(OSError, msgspec.DecodeError):  # a power cut may have emptied it
        spec = folder.read_spec()
        limit = max(limit, parse_duration(spec.task.timeout))
        if result.status == Status.COMPLETED and spec.engine not in SCRIPTS:
            checkout.title = titles.of_answer(result.output)
    return commit_work(checkout, git, _time_limit(folder, limit))


def _time_limit(folder: RunFolder, limit: timedelta) -> Callable[[], str | None]:
    """A cancelled run's changes are committed too, so a cancel only shortens it."""
    began = uncancelled_at = awake_seconds()

    def why_stop() -> str | None:
        nonlocal uncancelled_at
        now = awake_seconds()
        uncancelled_at = uncancelled_at if folder.cancel.exists() else now
        if now - uncancelled_at > _SECONDS_AFTER_CANCEL:
            return "the run was cancelled, and the commit was slow."
        is_late = now - began > limit.total_seconds()
        return f"it took over {describe_duration(limit)}, as with a slow git filter." if is_late else None

    return why_stop


def discard_kept(folder: RunFolder, env: Mapping[str, str]) -> None:
    """Remove the attempt's kept worktree, if all work in it is committed."""
    if (checkout := load(folder)) and os.path.isdir(checkout.kept_path):
        # Still enclosed: git would obey the settings of a repository that the run has put into it.
        checkout.wrapper = [word.replace(checkout.path, checkout.kept_path) for word in checkout.wrapper]
        checkout.path = checkout.kept_path
        inspector = Inspector(checkout, env)
        is_on_its_branch = checkout.git(env).maybe("branch", "--show-current") == checkout.branch
        if is_on_its_branch and not inspector.changes() and not inspector.submodules_with_work():
            _remove(checkout)


def _tidy(checkout: Checkout, outcome: Outcome, git: Git) -> None:
    path = Path(checkout.path)
    if outcome.is_kept:
        if checkout.path != checkout.kept_path:
            with suppress(FileNotFoundError):
                path.parent.rename(Path(checkout.kept_path).parent)
            git("worktree", "repair", checkout.kept_path)
        return
    _remove(checkout)
    is_empty = not outcome.commit and (checkout.continued or checkout.start == checkout.base_commit)
    if is_empty or outcome.step:
        git("update-ref", "--no-deref", "-d", f"refs/heads/{checkout.branch}")


def _remove(checkout: Checkout) -> None:
    path = Path(checkout.path)
    # Not by `git worktree remove`, which stops at submodules, nor by `prune`, which also drops the
    # person's own worktrees on a drive that is away.
    for entry in Path(checkout.common_dir).glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            if (entry.parent / os.fsdecode(entry.read_bytes().strip())).resolve() == path / ".git":
                remove_tree(entry.parent.rename(Path(checkout.common_dir, f"runbell-{os.urandom(4).hex()}")))
    if path.parent.exists():
        remove_tree(path.parent)


def _reported(checkout: Checkout, outcome: Outcome, result: Result) -> Result:
    kept = next(filter(os.path.isdir, (checkout.kept_path, checkout.path)), None) if outcome.is_kept else None
    notes = [*result.notes, *outcome.notes, *filter(None, [outcome.caution])]
    if told := _fault(outcome, kept):
        if result.status == Status.COMPLETED:
            result = replace(result, status=Status.FAILED, reason=Reason.ERROR, error=told)
        elif result.status == Status.CANCELLED and not result.error:
            result = replace(result, error=told)
        else:
            notes.append(told)
    origin = Origin(
        checkout.repository, checkout.subdirectory, checkout.remote, checkout.base, checkout.base_commit
    )
    has_own_branch = kept or (outcome.commit and not outcome.step)
    return replace(
        result,
        notes=notes,
        branch=outcome.branch or (checkout.branch if has_own_branch else None),
        commit=outcome.commit,
        details=replace(
            result.details,
            cwd=result.details.cwd or str(checkout.cwd),
            origin=origin,
            worktree=kept,
            changes=outcome.changes,
            caution=outcome.caution,
            step=outcome.step,
            may_meet_hooks=checkout.siblings is None and not checkout.wrapper,
            went_unheard=not checkout.is_prepared,
            goal_met=result.details.goal_met and not (told or outcome.caution),
        ),
    )


def _fault(outcome: Outcome, kept: str | None) -> str | None:
    if outcome.trouble:
        place = f" It is kept in {kept}." if kept else ""
        return f"Not all work could be committed, since {outcome.trouble}{place}"
    return f"The conflict in {listed(outcome.unsettled)} was not settled." if outcome.unsettled else None
