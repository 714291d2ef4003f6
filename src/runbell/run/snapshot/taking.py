"""Recording a checkout before a run and after it. Nothing in the repository is written."""

import filecmp
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runbell.base.git import Git, ToolFailed, listed
from runbell.run.folder import RunFolder
from runbell.run.repository import Head, Repository
from runbell.run.snapshot.originals import originals
from runbell.run.snapshot.state import BEYOND_UNDO, Change, Entries, Side, Snapshot, folder_of
from runbell.run.snapshot.store import SUBMODULE, Store, blobs_of, check_size, entries, parsed, update_index

_WHICH_FILES_COUNT = r"^core\.(excludesfile|filemode|ignorecase|symlinks|precomposeunicode)$"
_STATUS = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all")
_NOT_REWRITTEN = (":(exclude,attr:!filter !ident !working-tree-encoding)", ":(exclude,attr:filter=lfs)")
_STATUS_SECONDS = 120


def take_before(
    folder: RunFolder, repository: Repository, head: Head, env: Mapping[str, str], home: Path
) -> None:
    """Only what git has no exact copy of is copied."""
    theirs = repository.git(env)
    settings = (theirs.maybe("config", "-z", "--get-regexp", _WHICH_FILES_COUNT) or "").split("\0")[:-1]
    pairs = (setting.partition("\n") for setting in settings)
    snapshot = Snapshot(repository, {key: value if is_set else "true" for key, is_set, value in pairs}, head)
    store = Store(folder_of(folder), snapshot, env)
    store.create()
    store.copy_index("index")
    index = store.copy_index("index.before")
    with ThreadPoolExecutor() as pool:
        hidden = pool.submit(_hidden_from_status, index)
        rewritten = pool.submit(theirs, "ls-files", "-z", "--", *_NOT_REWRITTEN)
        status = _status(store, head.commit)
    snapshot.left_alone = [path for state, path in status if state == "!!" or path.endswith("/")]
    if home.is_relative_to(store.top):
        snapshot.left_alone.append(f"{home.relative_to(store.top).as_posix()}/")
    doubtful = store.look_at([*hidden.result(), *filter(None, rewritten.result().split("\0"))])
    if hidden.result():  # this also spells out a sparse index, which `record` could not read
        store.git("update-index", "--force-write-index")
    update_index(store.git, "--force-remove", paths=doubtful)
    paths = _outside(snapshot.left_alone, [*doubtful, *(path for state, path in status if state[1] != " ")])
    snapshot.left_alone += (unreadable := _unreadable(store, paths))
    snapshot.copied = store.record(store.git, paths.difference(unreadable))
    _keep_staged(store, entries(index, [path for state, path in status if state[0] not in " ?!D"]))
    snapshot.save(folder)


def take_after(folder: RunFolder, snapshot: Snapshot, env: Mapping[str, str]) -> None:
    """Fills in its `change`, if there was one. Every process of the run must have ended."""
    store, theirs = Store(folder_of(folder), snapshot, env), snapshot.repository.git(env)
    before, after = Side(snapshot.head), Side(snapshot.repository.head(env))
    index = replace(store.git, index=store.path / "index.before")
    with ThreadPoolExecutor() as pool:
        staged = pool.submit(_staged_changes, store, index)
        status = _status(store, snapshot.head.commit and store.git.commit_of(snapshot.head.commit))
    before.staged, after.staged = staged.result()
    seen = (path for state, path in status if state[1] not in " !")
    paths = _outside(snapshot.left_alone, [*seen, *(after.staged.keys() - before.staged.keys())])
    if unseen := sorted({path for path in paths if path.endswith("/")}.union(_unreadable(store, paths))):
        snapshot.notes.append(
            f"{BEYOND_UNDO}leaves out other repositories and unreadable files: {listed(unseen)}."
        )
    _compare_files(store, snapshot, index, paths.difference(unseen), before, after)
    if before == after:
        return
    left_at = theirs.commit_of(before.head.ref) if before.head.ref else None
    earlier_packs = list(store.path.glob("objects/pack/*"))
    before.permissions = {path: snapshot.copied[path] for path in before.files if path in snapshot.copied}
    snapshot.change = preserved(store, Change(before, after, left_at))
    snapshot.summary = _summary(store, snapshot.change)
    if gone := [path for path in snapshot.left_alone if not os.path.lexists(store.top / path)]:
        snapshot.notes.append(f"{BEYOND_UNDO}cannot bring back what was ignored or left out: {listed(gone)}.")
    if before.head.ref != after.head.ref:
        snapshot.notes.append(f"It began on {before.head}, and left the checkout on {after.head}.")
    snapshot.save(folder)
    store.tidy(earlier_packs)


def preserved(store: Store, change: Change) -> Change:
    """With its own copy of all that it takes to reverse it, whatever `git gc` does."""
    before, after = change.before, change.after
    before.tree, after.tree = store.tree_of(before.files), store.tree_of(after.files)
    store.keep([before.tree, after.tree, *store.sizes(blobs_of(before.staged, after.staged))])
    if before.head.commit and before.head != after.head:
        known = filter(None, (after.head.commit, change.left_at))
        with suppress(ToolFailed):  # the run has pruned them already, which `undo` will say
            store.keep([before.head.commit, *(f"^{commit}" for commit in known)])
    return change


def _compare_files(
    store: Store, snapshot: Snapshot, index: Git, paths: Collection[str], before: Side, after: Side
) -> None:
    old = entries(store.git, paths)
    # In an index of their own, so that the first stays as it is should this have to be done again.
    store.record(later := store.with_empty_index("index.after"), paths)
    new = entries(later, paths)
    uncopied = {path: old.pop(path) for path in old.keys() - snapshot.copied.keys()}
    borrowed = {path: each for path, each in uncopied.items() if each[0].mode != SUBMODULE}
    old |= originals(store, index, borrowed)
    if lost := sorted(borrowed.keys() - old.keys()):
        snapshot.notes.append(f"{BEYOND_UNDO}cannot bring back what git no longer has: {listed(lost)}.")
    changed = {path for path in set(paths).difference(lost) if old.get(path) != new.get(path)}
    before.files, after.files = ({path: side[path] for path in changed & side.keys()} for side in (old, new))


def _keep_staged(store: Store, staged: Entries) -> None:
    """No commit holds them, so the run's `git gc` would take them once it has unstaged them."""
    if staged:
        sizes = store.sizes(blobs_of(staged))
        check_size({path: sizes.get(entry.blob, 0) for path, (entry, *_) in staged.items()})
        store.keep(sizes)


def _staged_changes(store: Store, index: Git) -> tuple[Entries, Entries]:
    with suppress(FileNotFoundError):
        if filecmp.cmp(str(index.index), Path(store.repository.git_dir, "index"), shallow=False):
            return {}, {}
    later = store.copy_index("index.staged")
    old, new = (each("ls-files", "--stage", "-z").split("\0") for each in (index, later))
    paths = parsed(set(old) ^ set(new)).keys()
    return parsed(old, paths), parsed(new, paths)


def _status(store: Store, commit: str | None) -> list[tuple[str, str]]:
    store.set_head(commit)
    listing = store.git("status", *_STATUS, seconds=_STATUS_SECONDS)
    store.set_head(None)
    return [(row[:2], row[3:]) for row in listing.split("\0") if row]


def _hidden_from_status(index: Git) -> list[str]:
    """By `assume-unchanged` or `skip-worktree`."""
    return [row[2:] for row in index("ls-files", "-v", "-z").split("\0")[:-1] if row[0] not in "HM"]


def _outside(left_alone: Iterable[str], paths: Iterable[str]) -> set[str]:
    names = {each.rstrip("/") for each in left_alone}

    def is_left(path: str) -> bool:
        return bool(path) and (path in names or is_left(path.rpartition("/")[0]))

    return {path for path in paths if not is_left(path)}


def _unreadable(store: Store, paths: Iterable[str]) -> list[str]:
    files = (path for path, status in store.look_at(paths).items() if stat.S_ISREG(status.st_mode))
    return [path for path in files if not os.access(store.top / path, os.R_OK)]


def _summary(store: Store, change: Change) -> str:
    before, after = change.before, change.after
    parts = [store.git("diff", "--shortstat", before.tree, after.tree).strip()]
    if before.head.ref != after.head.ref:
        parts.append(f"switched to {after.head}")
    elif before.head != after.head:
        parts.append(f"HEAD moved to {(after.head.commit or 'no commit')[:12]}")
    return "; ".join(filter(None, parts)) or "only what is staged changed"
