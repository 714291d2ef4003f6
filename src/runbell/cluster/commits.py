"""Bringing a run's commits from its worker as a git bundle, which needs no login to the repository."""

import os
import re
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.base.git import Git, ToolFailed
from runbell.base.home import Home
from runbell.base.vocabulary import Reason, Status
from runbell.cluster import wire
from runbell.run.folder import RunFolder
from runbell.run.spec import Result, RunSpec
from runbell.run.worktree.cloning import folder_name
from runbell.run.worktree.siblings import name_in_the_way
from runbell.run.worktree.state import branch_names

MAX_BUNDLE_BYTES = 200 * 1000**2
HOLDING_FOLDER = ".returned"
_MOST_KNOWN = 1000


def bundle_in(folder: RunFolder) -> Path:
    return folder.path / "commits.bundle"


def recent(git: Git) -> list[str]:
    return git("rev-list", "--all", f"--max-count={_MOST_KNOWN}").split()


def present(git: Git, commits: list[str]) -> list[str]:
    listing = git("cat-file", "--batch-check", stdin="".join(f"{commit}\n" for commit in commits))
    return re.findall(r"(?m)^(\w+) commit ", listing)


def pack(folder: RunFolder, asked: wire.Pack) -> wire.Packed:
    """On the worker: all that leads to the run's commit and that the receiver lacks."""
    # A request that was given up on may still be at work, and must not replace the bundle of its repeat.
    with FileLock(folder.path / "commits.lock"):
        return _pack(folder, asked)


def _pack(folder: RunFolder, asked: wire.Pack) -> wire.Packed:
    result = folder.read_result()
    if not result or not result.commit or not result.details.origin:
        return wire.Packed(error="the worker has no record of them.")
    git, key = Git(Path(result.details.origin.repository), os.environ), os.urandom(8).hex()
    # Under a name of its own, since git refuses one for which a killed git has left a lock.
    ref, partial = f"refs/runbell/{key}", folder.path / f"{key}.bundle"
    try:
        shared = present(git, asked.known)
        if asked.must_be_related and not shared:
            return wire.Packed(is_related=False)
        if result.commit in shared:
            return wire.Packed()
        git("update-ref", ref, result.commit)
        try:
            wanted = "".join(f"{line}\n" for line in (ref, *(f"^{commit}" for commit in shared)))
            git("bundle", "create", "--quiet", str(partial), "--stdin", stdin=wanted)
        finally:
            git("update-ref", "-d", ref)
    except ToolFailed as error:
        return wire.Packed(error=str(error))
    if (size := wire.size_of(partial)) > MAX_BUNDLE_BYTES:
        partial.unlink()
        return wire.Packed(error="they come to over 200 MB with the history that is missing here.")
    partial.replace(bundle_in(folder))
    return wire.Packed(size)


def own_checkout(spec: RunSpec) -> Git | None:
    """The repository around the task's `cwd` on this machine."""
    top = spec.task.cwd and Git(Path(spec.cwd), os.environ).maybe("rev-parse", "--show-toplevel")
    return Git(Path(top), os.environ) if top else None


def holding_repository(spec: RunSpec, result: Result) -> Git:
    """For commits that have no checkout here."""
    source = spec.task.repo or f"{result.details.worker}:{spec.task.cwd}"
    folder = Home(spec.home).work_folders / HOLDING_FOLDER / folder_name(source)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    git = Git(folder, os.environ)
    if not (folder / "HEAD").exists():
        width = "sha256" if len(result.commit or "") == 64 else "sha1"
        git("init", "--quiet", "--bare", f"--object-format={width}")
    return git


def receive(git: Git, bundle: Path, spec: RunSpec, result: Result) -> Result:
    """Adds one branch, and touches nothing else. Returns the result as it reads on this machine."""
    if wire.size_of(bundle):
        git("bundle", "unbundle", str(bundle))
    origin = result.details.origin
    base = origin and git.commit_of(origin.base_commit)
    if not origin or not base or not (commit := git.commit_of(result.commit or "")):
        raise RunbellError("the worker's bundle lacks them.")
    names = branch_names(spec.name, spec.run_id)
    branch = next(name for name in names if git.commit_of(f"refs/heads/{name}") in (None, commit))
    if (earlier := spec.earlier_work) and earlier.branch and _can_advance(git, earlier.branch, commit):
        branch = earlier.branch
    if fault := name_in_the_way(git, branch):
        raise RunbellError(fault)
    git("update-ref", f"refs/heads/{branch}", commit)
    origin = replace(origin, repository=str(git.cwd), remote=remote_in(git, origin.remote), base_commit=base)
    return replace(result, branch=branch, commit=commit, details=replace(result.details, origin=origin))


def _can_advance(git: Git, branch: str, commit: str) -> bool:
    tip = git.commit_of(ref := f"refs/heads/{branch}")
    return not tip or (
        git.is_ancestor(tip, commit) and not git("for-each-ref", "--format=%(worktreepath)", ref)
    )


def remote_in(git: Git, workers: str | None) -> str | None:
    remotes = git("remote").split()
    return next((name for name in (workers, "origin", *remotes) if name in remotes), None)


def left_behind(result: Result, cause: str) -> Result:
    details = result.details
    place = f"{details.origin.repository} on {details.worker}" if details.origin else details.worker
    told = f"Its commits could not be brought here, since {cause} They are on {result.branch} in {place}."
    result = replace(result, branch=None, details=replace(details, caution=told))
    if result.status == Status.COMPLETED:
        return replace(result, status=Status.FAILED, reason=Reason.ERROR, error=told)
    return replace(result, notes=[*result.notes, told])
