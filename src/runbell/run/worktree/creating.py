"""Making a run's worktree, without touching the person's checkout, index or stash."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from runbell.base.git import NETWORK_SECONDS, Git, ToolFailed
from runbell.base.home import Home
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Blocked, Halt, Site
from runbell.run.folder import RunFolder
from runbell.run.pull_request import obstacle, unshared_base
from runbell.run.spec import RunSpec
from runbell.run.worktree.base import Base, choose_base
from runbell.run.worktree.finishing import discard_kept
from runbell.run.worktree.inspecting import Inspector
from runbell.run.worktree.project_tools import share_keys, trusted_filters
from runbell.run.worktree.relocating import relocate_copies
from runbell.run.worktree.resuming import resume
from runbell.run.worktree.siblings import name_in_the_way, siblings_of
from runbell.run.worktree.state import Checkout, branch_names, commit_subject
from runbell.run.worktree.steps import begin_step
from runbell.task.parts import Worktree

Note = Callable[[str], None]


def find_repository(plan: Worktree, cwd: Path, env: Mapping[str, str]) -> Git:
    """Raises `Blocked` for what would keep any run from working."""
    try:
        git = Git(Path(Git(cwd, env)("rev-parse", "--show-toplevel")).resolve(), env)
    except ToolFailed as error:
        fix = "Use `git init`, correct `cwd`, or remove `worktree`."
        raise Blocked(
            Reason.WORKTREE, f"`worktree` needs a git repository at {cwd}, and {error} {fix}"
        ) from None
    if plan.pr and (fault := obstacle(git.maybe("remote"), env)):
        raise Blocked(Reason.WORKTREE, f"`worktree.pr`: {fault}")
    return git


def create(
    spec: RunSpec, plan: Worktree, site: Site, folder: RunFolder, note: Note, should_stop: Callable[[], bool]
) -> Checkout:
    git = find_repository(plan, site.cwd, site.env).with_identity()
    try:
        common_dir = (git.cwd / git("rev-parse", "--git-common-dir")).resolve()
        with taking_turns(Home(spec.home), common_dir, should_stop):
            if (earlier := spec.earlier_work) and earlier.marker:
                discard_kept(RunFolder(folder.path.parent.parent / earlier.marker), git.env)
            checkout = _plan(spec, plan, git, common_dir, site.cwd, note)
            checkout.save(folder)
            checkout.save_spare(folder)
            git("worktree", "add", "--no-checkout", "-B", checkout.branch, checkout.path, checkout.start)
        own = git.at(Path(checkout.path))
        checkout.git_dir = own("rev-parse", "--absolute-git-dir")
        checkout.save(folder)
        share_keys(git, Path(checkout.git_dir))
        filters = trusted_filters(git) if spec.task.rules.is_enclosed else []
        own(*filters, "reset", "--hard", "--quiet", "--no-recurse-submodules")
        checkout.submodules = list(_fill_submodules(own, git.cwd, note))
        checkout.copied = list(_copy(plan, site.cwd, checkout, note))
        relocate_copies(checkout)
        Inspector(checkout, git.env).write_off(checkout.copied)
    except (ToolFailed, OSError) as error:
        raise Blocked(Reason.WORKTREE, f"The worktree could not be made: {error}") from None
    if not checkout.cwd.is_dir():
        if own("ls-tree", "HEAD"):
            fix = "Commit and push it, or correct `cwd` or `worktree.base`."
            raise Blocked(Reason.WORKTREE, f"`{checkout.base}` has no folder {checkout.subdirectory}. {fix}")
        checkout.cwd.mkdir(parents=True)
    return checkout


@contextmanager
def taking_turns(home: Home, common_dir: Path, should_stop: Callable[[], bool]) -> Iterator[None]:
    """Two fetches, or two `git worktree add`, trip over each other's files."""
    path = home.worktrees / f"{short_hash(common_dir)}.lock"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked:
        if should_stop():
            raise Halt(Verdict(Status.CANCELLED))
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        lock.release()


def _plan(spec: RunSpec, plan: Worktree, git: Git, common_dir: Path, cwd: Path, note: Note) -> Checkout:
    if (earlier := spec.earlier_work) and not plan.continues:
        base = Base(earlier.origin.remote, earlier.origin.base, earlier.origin.base_commit)
    else:
        base = choose_base(git, plan.base, note, to_push=bool(plan.pr))
    if plan.pr and (fault := unshared_base(git, base.remote, base.name, base.commit)):
        raise Blocked(Reason.WORKTREE, f"`worktree.pr`: {fault}")
    names = branch_names(spec.name, spec.run_id, is_step=plan.continues)
    branch = next(name for name in names if not git.commit_of(f"refs/heads/{name}"))
    if fault := name_in_the_way(git, branch):
        raise Blocked(Reason.WORKTREE, f"The worktree could not be made, since {fault}")
    root = Home(spec.home).worktrees.resolve()
    path = kept_path = root / f"run-{spec.run_id}-{short_hash(spec.marker)}" / git.cwd.name
    if spec.task.session_name:
        path = root / f"session-{short_hash(common_dir, spec.engine, spec.task.session_name)}" / git.cwd.name
    if earlier and earlier.folder:
        path = root / earlier.folder / git.cwd.name
        kept_path = path if earlier.folder.startswith("run-") else kept_path
    if path.exists():
        aside = path.parent.rename(root / f"left-{os.urandom(4).hex()}") / path.name
        git.maybe("worktree", "repair", str(aside))
        note(f"An earlier run had left its worktree behind. It is now at {aside}.")
    checkout = Checkout(
        repository=str(git.cwd),
        common_dir=str(common_dir),
        subdirectory=str(cwd.relative_to(git.cwd)),
        path=str(path),
        kept_path=str(kept_path),
        branch=branch,
        remote=base.remote,
        base=base.name,
        base_commit=base.commit,
        local_tips=sorted(set(git("rev-parse", "--branches").split())),
        keep=plan.keep,
        message=commit_subject(spec.name, spec.run_id),
    )
    if plan.continues:
        begin_step(checkout, spec, git, note)
    elif earlier:
        resume(checkout, earlier, git, note)
    if spec.task.rules.is_enclosed:
        checkout.siblings = siblings_of(git, checkout.branch)
    return checkout


def _fill_submodules(git: Git, source: Path, note: Note) -> Iterator[str]:
    """From the person's own copies: `git submodule update` needs the network, and writes to their config."""
    for entry in git("ls-files", "--stage", "-z").split("\0"):
        if not entry.startswith("160000 "):
            continue
        commit, path = entry.split()[1], entry.partition("\t")[2]
        if not (source / path / ".git").exists():
            note(f"The submodule {path} is empty, as it is in {source}.")
            continue
        git("clone", "--quiet", "--no-checkout", "--origin=origin", "--", str(source / path), path)
        inner = git.at(git.cwd / path)
        if url := git.at(source / path).maybe("remote", "get-url", "origin"):
            inner("remote", "set-url", "origin", "--", url)
        if not inner.commit_of(commit):
            inner("fetch", "--quiet", "origin", commit, seconds=NETWORK_SECONDS)
        inner("checkout", "--quiet", "--detach", commit)
        # Whatever no remote ref leads to is then the agent's work.
        inner("update-ref", "refs/remotes/runbell/start", commit)
        yield path
        yield from (f"{path}/{deeper}" for deeper in _fill_submodules(inner, source / path, note))


def _copy(plan: Worktree, source: Path, checkout: Checkout, note: Note) -> Iterator[str]:
    """Never over what the base has. A folder's links stay links; a file that is named is copied itself."""
    for pattern in plan.copy:
        if not (matches := sorted(source.glob(pattern.replace("\\", "/").rstrip("/")))):
            note(f"`worktree.copy`: nothing in {source} matches {pattern}.")
        for match in matches:
            for file in _files_under(match) if match.is_dir() else [match]:
                relative = file.relative_to(checkout.repository)
                target = checkout.path / relative
                is_inside = target.parent.resolve().is_relative_to(checkout.path)
                if is_inside and not os.path.lexists(target) and (file.is_file() or file.is_symlink()):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, target, follow_symlinks=file == match and file.exists())
                    yield relative.as_posix()


def _files_under(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(parent, name) for name in (*folders, *files) if name != ".git")


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:8]
