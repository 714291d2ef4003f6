"""What is known of a worktree. It is kept in the attempt's folder, so that recovery can finish the work."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from runbell.base.files import write_atomically
from runbell.base.git import Git
from runbell.run.details import Step
from runbell.run.folder import RunFolder, decoding

_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\/]+|\.{2,}|@\{|^\.|\.$|\.(?=lock$)")


class Outcome(msgspec.Struct):
    commit: str | None = None
    changes: str | None = None  # as `git diff --shortstat` words them
    is_kept: bool = False
    trouble: str | None = None  # why some work could not be committed
    caution: str | None = None  # why the commit must not be applied or pushed as it is
    notes: list[str] = []
    is_tidied: bool = False
    # Of a continued branch.
    step: Step | None = None
    branch: str | None = None  # the one that took the commit
    unsettled: list[str] = []  # the files that still hold a conflict


class Checkout(msgspec.Struct, kw_only=True):
    repository: str  # the top of the person's own checkout
    common_dir: str
    subdirectory: str
    path: str
    kept_path: str  # differs from `path` where the session's next run needs that
    branch: str
    remote: str | None
    base: str
    base_commit: str
    keep: bool
    message: str  # what its commit says below the title
    title: str | None = None  # from the answer
    start_commit: str | None = None  # where it goes on from earlier work
    earlier_caution: str | None = None
    continued: str | None = None  # the task of whose branch it is a step
    step_start: str | None = None
    conflicts: list[str] = []  # for the agent to settle
    has_passed: bool = False  # its checks, which recovery could not know
    git_dir: str | None = None
    local_tips: list[str] = []  # of the person's branches, when it was made
    siblings: dict[str, str] | None = (
        None  # if it is enclosed: the tips of the other branches that it can move
    )
    submodules: list[str] = []  # those that Runbell filled
    copied: list[str] = []  # these may hold secrets
    answer_file: str | None = None  # `output`, which is committed even where git would ignore it
    # What `copy`, `setup` and `verify` left, by path. Each is no change for as long as its stamp stays.
    by_products: dict[str, str] = {}
    changed_before_command: list[str] | None = None  # set while one of those commands runs
    wrapper: list[str] = []
    is_prepared: bool = False  # until then, nothing in it is anyone's work
    outcome: Outcome | None = None

    @property
    def cwd(self) -> Path:
        return Path(self.path, self.subdirectory)

    @property
    def start(self) -> str:
        return self.start_commit or self.base_commit

    def git(self, env: Mapping[str, str]) -> Git:
        """Inside the run's sandbox, since git obeys settings that the agent may have planted."""
        return Git(Path(self.path), env, Path(self.git_dir or ""), self.wrapper)

    def save(self, folder: RunFolder) -> None:
        self._write(folder.worktree)

    def save_spare(self, folder: RunFolder) -> None:
        self._write(spare_file(Path(self.path).parent.parent, folder))

    def _write(self, file: Path) -> None:
        # Through `json`, which can spell a file name that is not UTF-8.
        write_atomically(file, json.dumps(self, default=msgspec.structs.asdict).encode())


def load(folder: RunFolder) -> Checkout | None:
    return read(folder.worktree)


def spare_file(worktrees: Path, folder: RunFolder) -> Path:
    """Beside the worktrees, so that the work can be found if the attempt's folder is deleted."""
    return worktrees / f"{folder.path.parent.name}.json"


def read(file: Path) -> Checkout | None:
    with suppress(FileNotFoundError), decoding(file):
        stored = json.loads(file.read_bytes())
        if outcome := stored["outcome"]:
            outcome = Outcome(**outcome | {"step": outcome.get("step") and Step(**outcome["step"])})
        return Checkout(**stored | {"outcome": outcome})
    return None


def branch_folder(task: str) -> str:
    return f"schedule/{_NOT_IN_A_REF.sub('-', task)}"


def branch_names(task: str, run_id: int, *, is_step: bool = False) -> Iterator[str]:
    """Ids start again with a new database, and an earlier run's branch is never reused."""
    # A confined run can move the branches beside its own, and the continued one must not be among them.
    first = f"{branch_folder(task)}/{'step/' if is_step else ''}run-{run_id}"
    return (f"{first}-{number}" if number > 1 else first for number in count(1))


def commit_subject(task: str, run_id: int) -> str:
    return f"{task}: changes of run {run_id}"
