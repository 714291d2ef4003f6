"""A run's changes in git: showing them, proposing them, and removing their branch."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.runs import snapshots
from runbell.app.runs.moved_projects import found_again
from runbell.app.runs.runner import attempt_folder
from runbell.base.errors import RunbellError
from runbell.base.git import Git, ToolFailed
from runbell.base.home import Home
from runbell.cluster import commits
from runbell.run.details import Details, Origin
from runbell.run.folder import DamagedFile
from runbell.run.worktree.finishing import discard_kept
from runbell.run.worktree.project_tools import readable_diffs
from runbell.run.worktree.siblings import why_doubted
from runbell.run.worktree.steps import left_out_ref
from runbell.store import conversations, history, task_rows
from runbell.store.database import to_json
from runbell.store.history import Run


class Changes(NamedTuple):
    git: Git
    origin: Origin
    commit: str


def details_of(run: Run) -> Details:
    if run.finished_at is None:
        raise RunbellError(f"Run {run.id} has not ended. Follow it with `runbell logs -f {run.id}`.")
    return msgspec.json.decode(run.details, type=Details)


def changes_of(run: Run) -> Changes:
    details = details_of(run)
    if details.checkout and details.changes:
        raise RunbellError(
            f"Run {run.id} had no worktree: it made its changes in {details.checkout} itself. "
            f"`runbell undo {run.id}` takes them back, or back in once it is undone."
        )
    if not details.origin:
        raise RunbellError(
            f"Run {run.id} had no worktree, so it has no commits of its own. Set `worktree: true`."
        )
    if not run.commit_hash:
        kept = f" Its worktree is kept in {details.worktree}." if details.worktree else ""
        raise RunbellError(f"Run {run.id} committed no changes.{kept}")
    if run.worker and not run.branch:  # its commits stayed on the worker
        raise RunbellError(details.caution)
    git = Git(Path(details.origin.repository), os.environ)
    if not git.cwd.exists():
        raise RunbellError(f"{git.cwd} is gone. If you moved it, give `{run.task}` its new place as `cwd`.")
    if not git.commit_of(run.commit_hash):
        raise RunbellError(f"Commit {run.commit_hash[:12]} of run {run.id} is no longer in {git.cwd}.")
    return Changes(git, details.origin, run.commit_hash)


def sound_changes_of(run: Run) -> Changes:
    """Those that may be applied or pushed."""
    changes = changes_of(run)
    if caution := details_of(run).caution:
        place = run.branch or changes.commit[:12]
        raise RunbellError(
            f"{caution} See `runbell diff {run.id}`, and take what you want from {place} with git."
        )
    return changes


def in_a_checkout(run: Run, changes: Changes) -> Changes:
    """Commits from a worker that found no checkout here go to the one that the command is run in."""
    if not run.worker or changes.git.cwd.parent.parent.name != commits.HOLDING_FOLDER:
        return changes
    top = Git(Path.cwd(), os.environ).maybe("rev-parse", "--show-toplevel")
    if not top or not commits.present(changes.git, commits.recent(git := changes.git.at(Path(top)))):
        raise RunbellError(
            f"Run {run.id} has no checkout on this machine. Use `runbell apply {run.id}` inside one, "
            "and make that the task's `cwd` for later runs."
        )
    git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(changes.git.cwd), str(run.branch))
    origin = replace(changes.origin, repository=top, remote=commits.remote_in(git, None))
    return Changes(git, origin, changes.commit)


def diff(run: Run, *options: str, home: Home | None = None, largest_file: int | None = None) -> str:
    """Git does not read a file of more than `largest_file` bytes, and calls it binary."""
    if (details := details_of(run)).origin:
        git, origin, after = changes_of(run)
        before = details.step.start if details.step else origin.base_commit
    else:
        git, before, after = snapshots.trees_of(home or Home(), run)
    plain = ("--no-color", "--no-ext-diff", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
    as_stored = ["--no-textconv"] if "--binary" in options else []  # or it would be no patch
    limit = ["-c", f"core.bigFileThreshold={largest_file}"] if largest_file else []
    return git(
        *limit,
        "-c",
        "core.quotePath=false",
        *readable_diffs(git),
        "diff",
        *plain,
        *as_stored,
        *options,
        before,
        after,
    )


def turns_with_changes(app: App, run: Run) -> list[Run]:
    """Those that together hold all that its conversation changed. On a branch, the latest alone does."""
    if "step" in run.facts:  # other steps may lie between its turns
        return [_as_it_stands(app, run)]
    turns = conversations.standing(app.db, run)
    ended = [found_again(app, turn, time.time()) for turn in turns if turn.finished_at is not None]
    if any(turn.branch or turn.commit_hash for turn in ended):  # the latest may have dropped their commits
        return [_as_it_stands(app, next((turn for turn in ended[::-1] if "origin" in turn.facts), run))]
    in_place = [turn for turn in ended if "changes" in turn.facts and not turn.facts.get("undone")]
    return in_place or [run]


def _as_it_stands(app: App, run: Run) -> Run:
    """With what has been committed to its branch since it ended, such as a person's correction."""
    if run.finished_at is None or not (origin := (details := details_of(run)).origin):
        return run
    git, branch = (
        Git(Path(origin.repository), os.environ),
        details.step.own_branch if details.step else run.branch,
    )
    tip, own = branch and git.commit_of(f"refs/heads/{branch}"), run.commit_hash or origin.base_commit
    if not tip or tip == own or (details.step and not (run.commit_hash and git.is_ancestor(own, tip))):
        return run
    doubt, base = why_doubted(git, str(branch), own, tip), origin.base_commit
    if doubt and not git.is_ancestor(own, tip):  # no other run may take its work away
        return run
    # A merge or a rebase may have brought in more of the base, which is no change of the run's.
    if (shared := git.maybe("merge-base", tip, known_base(git, origin))) and shared != tip:
        is_newer = git.is_ancestor(base, shared) and not (run.commit_hash and git.is_ancestor(own, shared))
        base = shared if is_newer or not git.is_ancestor(base, tip) else base
    details = replace(
        details,
        origin=replace(origin, base_commit=base),
        changes=git("diff", "--shortstat", details.step.start if details.step else base, tip).strip() or None,
        caution=details.caution or doubt or _doubt_while_running(app, run),
    )
    return replace(run, commit_hash=None if git.is_ancestor(tip, base) else tip, details=to_json(details))


def _doubt_while_running(app: App, run: Run) -> str | None:
    """Why the newer commits may not be a person's."""
    going, task = history.running_of(app.db, run.task), task_rows.task_of(app.db, run.task)
    if going and (going.conversation == (run.conversation or run.id) or (task and task.rules.is_enclosed)):
        return f"Its branch has newer commits, and they may be those of run {going.id}, which has not ended."
    return None


def known_base(git: Git, origin: Origin) -> str:
    """Where it stands now, without a fetch."""
    ref = f"refs/remotes/{origin.remote}/{origin.base}" if origin.remote else f"refs/heads/{origin.base}"
    return git.commit_of(ref) or origin.base_commit


def whole_diff(app: App, run: Run, *options: str) -> str:
    """Of all turns. In a checkout one follows another, which leaves out what a person did in between."""
    changed = (turn for turn in turns_with_changes(app, run) if not is_unchanged(turn))
    return "\n".join(diff(turn, *options, home=app.home) for turn in changed)


def whole_diff_view(app: App, run: Run, *options: str) -> dict[str, Any]:
    last, text = turns_with_changes(app, run)[-1], whole_diff(app, run, *options)
    facts = {"id": last.id, "branch": last.branch, "commit": last.commit_hash}
    return facts | {"diff": text.encode(errors="replace").decode()}


def is_unchanged(run: Run) -> bool:
    details = details_of(run)
    return not run.commit_hash if details.origin else bool(details.checkout) and not details.changes


def remove_branch(app: App, run: Run) -> Iterator[str]:
    """With any worktree that it kept. What a person has gone on working in stays, and is told."""
    details = details_of(found_again(app, run, time.time()))
    if not details.origin or not os.path.isdir(details.origin.repository):
        return
    git, step, branch = Git(Path(details.origin.repository), os.environ), details.step, run.branch
    if step:  # the continued branch is not its own, and stays
        git.maybe("update-ref", "-d", left_out_ref(branch := step.own_branch))
    if not branch or not (tip := git.commit_of(f"refs/heads/{branch}")):
        return
    if tip != (run.commit_hash or (step.start if step else details.origin.base_commit)):
        yield f"Kept {branch}, which has had commits since the run."
        return
    try:
        if details.worktree:
            with suppress(DamagedFile):
                discard_kept(attempt_folder(app.home, run), os.environ)
            if details.own_state and os.path.isdir(details.worktree):
                raise ToolFailed("It is a confined run's, so delete the folder before you use git on it.")
            # Git decides once the logs are pruned. One that was deleted may or may not be known to it still.
            remove = git if os.path.isdir(details.worktree) else git.maybe
            remove("worktree", "remove", details.worktree)
            with suppress(OSError):
                Path(details.worktree).parent.rmdir()
        git("branch", "--delete", "--force", branch)
    except ToolFailed as error:
        place = f" and {details.worktree}" if details.worktree else ""
        yield f"Kept {branch}{place}, for you to remove with git. {error}"
