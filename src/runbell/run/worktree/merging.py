"""Merging commits without a worktree, and finding what a squash or a cherry-pick has already taken."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from runbell.base.git import Git, ToolFailed

_MOST_OURS, _MOST_THEIRS = 50, 20


class Merge(NamedTuple):
    commit: str
    conflicts: tuple[str, ...] = ()  # the commit then holds git's markers


def join(git: Git, ours: str, theirs: str, message: str) -> Merge:
    """A commit that has both. It is on no branch."""
    if git.is_ancestor(theirs, ours):
        return Merge(ours)
    if git.is_ancestor(ours, theirs):
        return Merge(theirs)
    # Git does not know that a squash holds our commits, and would find them in conflict with later ones.
    taken = newest_taken(git, ours, theirs)
    as_if_merged = _commit(git, f"{theirs}^{{tree}}", [theirs, taken], message) if taken else theirs
    ((tree, conflicts),) = _merge_trees(git, [(ours, as_if_merged)])
    return Merge(_commit(git, tree, [ours, theirs], message), conflicts)


def is_taken(git: Git, ours: str, theirs: str) -> bool:
    return git.is_ancestor(ours, theirs) or newest_taken(git, ours, theirs) == ours


def newest_taken(git: Git, ours: str, theirs: str) -> str | None:
    """Of our own commits, the newest that would have added nothing to one of theirs."""
    own = git("rev-list", "--topo-order", f"--max-count={_MOST_OURS}", f"{theirs}..{ours}").split()
    files = git("log", "--format=", "--name-only", "--no-renames", "-z", f"{theirs}..{ours}").split("\0")
    paths = "".join(f":(literal){path}\n" for path in set(files) if path and "\n" not in path)
    alike = git("rev-list", "--stdin", "--topo-order", stdin=f"{ours}..{theirs}\n--\n{paths}").split()
    # The oldest, since what came after a squash may have changed its lines again.
    if not own or not (others := list(dict.fromkeys([*alike[:1], *alike[-_MOST_THEIRS:]]))):
        return None
    trees = git("rev-parse", *(f"{each}^{{tree}}" for each in others)).split()
    for commit in own:
        merged = _merge_trees(git, [(other, commit) for other in others])
        if any(result == (tree, ()) for result, tree in zip(merged, trees, strict=True)):
            return commit
    return None


def with_markers(git: Git, commit: str, paths: Sequence[str]) -> list[str]:
    """Those that hold a conflict from `join`, whose markers name commits."""
    marker = "^(<{7,}|>{7,}) [0-9a-f]{40}"
    found = git.maybe(
        "grep", "-lzE", "--no-color", marker, commit, "--", *(f":(literal){path}" for path in paths)
    )
    return [entry.partition(":")[2] for entry in (found or "").split("\0") if entry]


def _commit(git: Git, tree: str, parents: list[str], message: str) -> str:
    return git("commit-tree", tree, *(f"-p{parent}" for parent in parents), "-m", message)


def _merge_trees(git: Git, pairs: list[tuple[str, str]]) -> list[tuple[str, tuple[str, ...]]]:
    options = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
    try:
        printed = git("merge-tree", *options, stdin="".join(f"{one} {other}\n" for one, other in pairs))
    except ToolFailed as error:
        raise ToolFailed(f"{error} `worktree.continue` needs git 2.39 or later.") from None
    fields, merged = iter(printed.split("\0")), []
    for _ in pairs:
        is_clean, tree, *paths = takewhile(bool, fields)
        # A conflict over a renamed folder names no file.
        merged.append((tree, () if is_clean == "1" else tuple(paths) or (".",)))
    return merged
