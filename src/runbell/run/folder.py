"""An attempt's folder: the only channel between a supervisor and the rest of Runbell."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from runbell.base.errors import RunbellError
from runbell.base.files import discard_tree, remove_tree, sync_file, sync_folder, write_atomically
from runbell.run.spec import Result, RunSpec

_SCRATCH_PREFIX = "runbell-run-"


class DamagedFile(RunbellError, msgspec.DecodeError):
    pass


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Whatever is wrong with what the file holds, the error names it."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise DamagedFile(f"{path} is damaged ({error}).") from None


class Started(msgspec.Struct):
    pid: int
    at: float


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.spec = path / "spec.json"
        self.lock = path / "lock"
        self.started = path / "started"
        self.cancel = path / "cancel"
        self.out_of_budget = path / "out-of-budget"
        self.result = path / "result.json"
        self.events = path / "events.jsonl"
        self.stdout = path / "stdout.log"
        self.stderr = path / "stderr.log"
        self.supervisor_log = path / "supervisor.log"
        self.worktree = path / "worktree.json"
        self.finisher = path / "finisher"
        self._uncommitted = path / "uncommitted.json"
        self.exposed = path / "exposed.json"
        self._scratch_note = path / "scratch"

    def create(self) -> None:
        """Synced, since `started` must not vanish with its folder in a power cut."""
        self.path.mkdir(parents=True, exist_ok=True)
        sync_folder(self.path.parent)
        sync_folder(self.path.parent.parent)

    def write_spec(self, spec: RunSpec) -> None:
        self.create()
        write_atomically(self.spec, msgspec.json.encode(spec))

    def read_spec(self) -> RunSpec:
        with decoding(self.spec):
            return msgspec.json.decode(self.spec.read_bytes(), type=RunSpec)

    def claim_start(self, started: Started) -> bool:
        """True for exactly one caller, ever, and never after `fence`."""
        try:
            with self.started.open("xb") as file:
                file.write(msgspec.json.encode(started))
                file.flush()
                sync_file(file.fileno())
        except FileExistsError:
            return False
        sync_folder(self.path)
        return True

    def fence(self) -> bool:
        """Make sure that this attempt never starts. False means that it already has.

        The fence is a directory where `started` would be: one atomic step that a crash cannot split.
        """
        try:
            self.started.mkdir()
        except FileExistsError:
            return self.started.is_dir()
        return True

    def read_started(self) -> Started | None:
        try:
            return msgspec.json.decode(self.started.read_bytes(), type=Started)
        except (OSError, ValueError):
            return None

    def make_scratch(self) -> Path:
        """Elsewhere, since it may hold secrets and an agent in a sandbox must reach it."""
        scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX)).resolve()
        self._scratch_note.write_bytes(os.fsencode(scratch))
        return scratch

    def read_scratch(self) -> Path | None:
        try:
            scratch = Path(os.fsdecode(self._scratch_note.read_bytes()))
        except OSError:
            return None
        return scratch if scratch.name.startswith(_SCRATCH_PREFIX) else None

    def remove_scratch(self) -> None:
        with suppress(OSError, ValueError):  # a damaged note may hold a NUL
            if scratch := self.read_scratch():
                discard_tree(scratch)
                with suppress(OSError):
                    remove_tree(_private_beside(scratch))
            self._scratch_note.unlink()

    def request_cancel(self) -> None:
        if self.path.is_dir():
            self.cancel.touch()

    def write_result(self, result: Result) -> None:
        write_atomically(self.result, msgspec.json.encode(result))

    def read_result(self) -> Result | None:
        """A damaged result is no result: the attempt is then recovered like one that left none."""
        return _read_result(self.result)

    def write_uncommitted(self, result: Result) -> None:
        """The result as it is before the worktree is committed, which may take long."""
        write_atomically(self._uncommitted, msgspec.json.encode(result))

    def read_uncommitted(self) -> Result | None:
        return _read_result(self._uncommitted)


def _read_result(file: Path) -> Result | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Result)
    except (OSError, ValueError):
        return None


def make_private_folder(scratch: Path) -> Path:
    """One that the run cannot reach, and that goes with its scratch folder."""
    _private_beside(scratch).mkdir(mode=0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=_private_beside(scratch)))


def _private_beside(scratch: Path) -> Path:
    return scratch.with_name(f"{scratch.name}-private")
