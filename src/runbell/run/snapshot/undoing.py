"""Taking back a change to a checkout: all of it or none. That is a change too, to be taken back in turn."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from runbell.base.errors import RunbellError
from runbell.base.git import Git, listed
from runbell.run.folder import RunFolder
from runbell.run.repository import Head
from runbell.run.snapshot.merging import in_the_way, taken_back
from runbell.run.snapshot.state import BEYOND_UNDO, Change, Side, Snapshot, folder_of
from runbell.run.snapshot.store import Store, blobs_of, borrowing, entries, pack, set_entries
from runbell.run.snapshot.taking import preserved

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class HalfDone(RunbellError):
    """It failed, and so did putting back what it had changed."""


def reverse(folder: RunFolder, snapshot: Snapshot, env: Mapping[str, str]) -> list[str]:
    """Undoes the run, or else its undo. Returns remarks."""
    if not (change := snapshot.undone_by or snapshot.redone_by or snapshot.change):
        raise RunbellError("its snapshot was never finished.")
    store, theirs = Store(folder_of(folder), snapshot, env), snapshot.repository.git(env)
    _check_at_rest(store, theirs)
    head = snapshot.repository.head(env)
    _check_for_links(store, head, change.before.head)
    step = _planned(store, change, head, _head_to_be(theirs, change, head))
    if (step.before.files, step.before.staged, head) == (
        step.after.files,
        step.after.staged,
        step.after.head,
    ):
        if not snapshot.begun:
            raise RunbellError("the checkout is as it was before already.")
        _record(folder, snapshot, snapshot.begun)
        return []
    step.left_at = step.after.head.commit if step.after.head.ref == head.ref else head.ref and head.commit
    preserved(store, step)
    remarks = _remarks(theirs, change, step)
    remarks += [note for note in snapshot.notes if note.startswith(BEYOND_UNDO) and not snapshot.undone_by]
    snapshot.begun = step
    snapshot.save(folder)
    with _all_or_nothing() as rollback:
        _carry_out(store, theirs, step, rollback)
        _record(folder, snapshot, step)
    with suppress(OSError):  # it is done, and must not be told as a failure
        store.tidy()
    return remarks


def _record(folder: RunFolder, snapshot: Snapshot, step: Change) -> None:
    snapshot.undone_by, snapshot.redone_by = (None, step) if snapshot.undone_by else (step, None)
    snapshot.begun = None
    snapshot.save(folder)


@contextmanager
def _all_or_nothing() -> Iterator[ExitStack]:
    rollback = ExitStack()
    try:
        yield rollback
    except BaseException as cause:
        try:
            rollback.close()
        except (RunbellError, OSError) as error:
            raise HalfDone(
                f"It stopped part of the way: {cause} Not all could be put back: {error} "
                "Look at `git status`, remove the cause and try again."
            ) from None
        raise


def _check_for_links(store: Store, *heads: Head) -> None:
    """Git writes through them, and a run may have laid them."""
    git_dir, common_dir = Path(store.repository.git_dir), Path(store.repository.common_dir)
    written = [store.top, git_dir / "index", git_dir / "logs/HEAD", common_dir / "objects/pack"]
    written += [common_dir / folder / head.ref for head in heads if head.ref for folder in ("", "logs")]
    for path in written:
        if os.path.realpath(path) != str(path):
            raise RunbellError(f"{path} is a link or behind one, which may lead anywhere.")


def _check_at_rest(store: Store, theirs: Git) -> None:
    git_dir = Path(store.repository.git_dir)
    if not store.top.is_dir() or not theirs.maybe("rev-parse", "--git-dir"):
        raise RunbellError(
            f"{store.top} is no longer a git checkout. `runbell diff` has what the run changed."
        )
    if (git_dir / "index.lock").exists():
        raise RunbellError(f"git is at work in {store.top}. If it is not, remove {git_dir / 'index.lock'}.")
    for name, operation in _UNDER_WAY.items():
        if (git_dir / name).exists():
            raise RunbellError(f"a {operation} is under way in {store.top}. Use `git {operation} --abort`.")


def _head_to_be(theirs: Git, change: Change, now: Head) -> Head:
    old, new = change.before.head, change.after.head
    if old in (new, now):
        return now
    if now.ref != new.ref:
        raise RunbellError(f"the checkout was left on {new}, and is now on {now}. Switch back first.")
    if old.ref == new.ref:
        return old if now == new else now
    if now != new or (old.ref and theirs.commit_of(old.ref) != change.left_at):
        moved = new if now != new else old
        raise RunbellError(f"it went from {old} to {new}, and {moved} has moved since. Use git to go back.")
    return old


def _planned(store: Store, change: Change, head: Head, head_to_be: Head) -> Change:
    before, after, now, wanted = change.before, change.after, Side(head), Side(head_to_be)
    paths = before.files.keys() | after.files.keys()
    found = store.record(files := store.with_empty_index("index"), paths)
    now.permissions = {path: bits for path, bits in found.items() if not os.path.islink(store.top / path)}
    now.files = entries(files, paths)
    wanted.files, conflicts = taken_back(store, paths, before.files, after.files, now.files)
    stricter = {path: bits & before.permissions.get(path, bits) for path, bits in now.permissions.items()}
    wanted.permissions = before.permissions | stricter
    paths = before.staged.keys() | after.staged.keys()
    if head_to_be.commit != before.head.commit:  # the index stays in step with the commits that stay
        nothing = store.tree_of({})
        trees = (before.head.commit or nothing, head_to_be.commit or nothing)
        paths -= set(store.git("diff-tree", "-r", "--name-only", "-z", *trees).split("\0"))
    now.staged = entries(store.copy_index("index.staged"), paths)
    wanted.staged, staged_conflicts = taken_back(store, paths, before.staged, after.staged, now.staged)
    if conflicts := sorted({*conflicts, *staged_conflicts, *in_the_way(store, now.files, wanted.files)}):
        raise RunbellError(
            f"that conflicts with what has changed since in {listed(conflicts)}. "
            "Take back or move aside the later change, and try again."
        )
    return Change(now, wanted, None)


def _carry_out(store: Store, theirs: Git, step: Change, rollback: ExitStack) -> None:
    now, wanted = step.before, step.after
    lender, common_dir = borrowing(theirs, store.path), Path(store.repository.common_dir)
    if wanted.head != now.head:
        if wanted.head.commit:
            known = [f"^{tip}" for tip in theirs("rev-parse", "--branches", "--remotes").split()]
            pack(lender, common_dir, [wanted.head.commit, *known])
        _move_head(theirs, now.head, wanted.head, rollback)
    if wanted.staged != now.staged:
        pack(lender, common_dir, blobs_of(wanted.staged) - blobs_of(now.staged))
        # Through the store, since git runs filters when it writes an index.
        index = replace(store.git, index=Path(store.repository.git_dir, "index"))
        set_entries(index, now.staged, wanted.staged)
        rollback.callback(set_entries, index, wanted.staged, now.staged)
    # Git refuses a file that was saved a moment ago, and putting back would overwrite it.
    store.git("read-tree", "--dry-run", "-m", "-u", now.tree, wanted.tree)
    rollback.callback(_put_back, store, step)
    store.git("read-tree", "-m", "-u", now.tree, wanted.tree)
    if stuck := sorted(store.look_at(now.files.keys() - wanted.files.keys())):  # git only warns of these
        raise RunbellError(f"{listed(stuck)} could not be removed. Check the folder's permissions.")
    _set_permissions(store, wanted)


def _put_back(store: Store, step: Change) -> None:
    store.record(store.git, step.before.files.keys() | step.after.files.keys())
    store.git("read-tree", "--reset", "-u", step.before.tree)
    _set_permissions(store, step.before)


def _set_permissions(store: Store, side: Side) -> None:
    """Git writes files that everyone may read. Of what it has written, only whether they may be run stays."""
    for path, status in store.look_at(side.files.keys() & side.permissions.keys()).items():
        if not os.path.islink(file := store.top / path):
            allowed = side.permissions[path]
            if (allowed ^ status.st_mode) & 0o100:
                allowed = allowed | (allowed & 0o444) >> 2 if status.st_mode & 0o100 else allowed & ~0o111
            if allowed != status.st_mode & 0o7777:
                file.chmod(allowed)


def _move_head(theirs: Git, now: Head, wanted: Head, rollback: ExitStack) -> None:
    def point(ref: str, commit: str | None) -> None:
        target = (ref, commit) if commit else ("-d", ref)
        theirs("update-ref", "--no-deref", "-m", "runbell undo", *target)

    def switch(head: Head) -> None:
        if head.ref:
            theirs("symbolic-ref", "-m", "runbell undo", "HEAD", head.ref)
        else:
            point("HEAD", head.commit)

    if wanted.ref and (tip := theirs.commit_of(wanted.ref)) != wanted.commit:
        point(wanted.ref, wanted.commit)
        rollback.callback(point, wanted.ref, tip)
    if not wanted.ref or wanted.ref != now.ref:
        switch(wanted)
        rollback.callback(switch, now)


def _remarks(theirs: Git, change: Change, step: Change) -> list[str]:
    now, wanted = step.before.head, step.after.head
    if now == wanted:
        if (old := change.before.head) in (change.after.head, now):
            return []
        remarks = [
            "Its commits stay, since others followed them. Its changes are taken back as uncommitted edits."
        ]
        if old.commit and now.commit and not theirs.is_ancestor(old.commit, now.commit):
            remarks.append(f"Earlier commits are still off {now}, which was at {old.commit[:12]} before.")
        return remarks
    if now.ref != wanted.ref:
        return [f"The checkout is on {wanted} again." + (f" The branch {now} stays." if now.ref else "")]
    remarks = [f"HEAD is at {wanted.commit[:12]} again." if wanted.commit else f"{now} has no commits again."]
    if now.commit and not (wanted.commit and theirs.is_ancestor(now.commit, wanted.commit)):
        holders = theirs(
            "for-each-ref", "--format=%(refname:short)", "--contains", now.commit, "refs/remotes"
        )
        remarks += (
            [f"No push is taken back: {listed(holders.split())} still has the commits."] if holders else []
        )
    return remarks
