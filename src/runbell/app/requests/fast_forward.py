"""Moving a person's checkout to a later commit: all of its files, or none."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from runbell.base.errors import RunbellError
from runbell.base.files import remove_tree
from runbell.base.git import Git, ToolFailed, listed

_OPTIONS = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
_WAY_BACK = "`git stash --include-untracked` sets that aside, with any edits of yours. Then apply again."


class HalfApplied(RunbellError):
    pass


@contextmanager
def scratch_folder(git: Git) -> Iterator[Path]:
    """For one `apply` at a time. What a killed one left there is removed by the next."""
    scratch = Path(git("rev-parse", "--absolute-git-dir"), "runbell-apply")
    with FileLock(scratch.with_suffix(".mutex")):
        if os.path.lexists(scratch):
            _refuse_if_cut_short(git, scratch)
            remove_tree(scratch)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            if not (scratch / "moving").exists():
                with suppress(OSError):  # which must not pass for a failure to apply
                    remove_tree(scratch)


def fast_forward(git: Git, head: str | None, tip: str, scratch: Path, *, hooks: bool) -> None:
    """Git itself stops halfway when the disk fills or it is interrupted."""
    changed = _changed(git, head, tip)
    stamps = {path: _stamp(git.cwd / path) for path in changed}
    index, saved_index = scratch.with_name("index"), scratch / "index"
    with suppress(FileNotFoundError):
        shutil.copy2(index, saved_index)
    (scratch / "moving.new").write_text(f"{head or ''} {tip}")
    moving = (scratch / "moving.new").rename(scratch / "moving")
    try:
        git("merge", *_OPTIONS, tip, hooks=hooks)
    except (ToolFailed, KeyboardInterrupt) as error:
        if git.commit_of("HEAD") == head:  # else only the `post-merge` hook was cut short
            touched = {path: how for path, how in changed.items() if _stamp(git.cwd / path) != stamps[path]}
            if touched:
                _put_back(git, touched, index, saved_index)
            moving.unlink()
            raise RunbellError(str(error) or "it was interrupted.") from None
    moving.unlink()


def _put_back(git: Git, touched: dict[str, str], index: Path, saved_index: Path) -> None:
    """The new files go first, which makes room for the old."""
    try:
        for file in (git.cwd / path for path, how in touched.items() if how != "D"):
            if file.is_symlink() or file.is_file():
                file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)
        saved_index.replace(index) if saved_index.exists() else index.unlink(missing_ok=True)
        old = "".join(f"{path}\0" for path, how in touched.items() if how != "A")
        git("checkout-index", "--force", "-z", "--stdin", stdin=old)
    except (ToolFailed, OSError) as error:
        told = f"It stopped halfway, and {listed(list(touched))} could not be put back: {error}"
        raise HalfApplied(f"{told} Once that is fixed, {_WAY_BACK}") from None


def _refuse_if_cut_short(git: Git, scratch: Path) -> None:
    """Not put back unasked, since the person may have edited those files since."""
    if not (moving := scratch / "moving").exists():
        return
    head, _, tip = moving.read_text().partition(" ")
    if head != (git.commit_of("HEAD") or "") or not (commit := git.commit_of(tip)):
        return
    status = git(
        "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules"
    )
    if halfway := sorted({entry[3:] for entry in status.split("\0")} & _changed(git, head, commit).keys()):
        raise HalfApplied(f"An earlier `apply` stopped halfway through {listed(halfway)}. {_WAY_BACK}")


def _changed(git: Git, head: str | None, tip: str) -> dict[str, str]:
    """By path, git's letter: `A` for added, `D` for deleted."""
    listing = git("diff-tree", "-r", "-z", "--name-status", "--no-renames", head or git("mktree"), tip)
    fields = listing.split("\0")[:-1]
    return dict(zip(fields[1::2], fields[::2], strict=True))


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns
