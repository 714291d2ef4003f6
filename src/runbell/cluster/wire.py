"""What a coordinator and a worker say to each other, as MessagePack. Fields may be added, never renamed."""

import time
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.run.spec import Result, RunSpec

# Temporal warns of a payload over 512 KB, and refuses one over 2 MB.
CHUNK_BYTES = 480_000
WATCH_SECONDS = 20
# Nobody polls it: a worker parks an activity there, and coordinators list those.
ROSTER_QUEUE = "runbell-roster"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
# All are only ever appended to, so a copy's size says where to go on.
MIRRORED = ("events.jsonl", "stdout.log", "stderr.log", "supervisor.log", "result.json")

Offset = Annotated[int, Meta(ge=0)]
Commit = Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")]


def queue_of(worker_id: str) -> str:
    return f"runbell-worker/{worker_id}"


def name_of(worker_id: str) -> str:
    return worker_id.rpartition("~")[0]


def unstarted(retry: Setback) -> Result:
    error = "The run could not be started on its worker. See what `runbell worker` logs there."
    return Result(
        status=Status.FAILED, reason=Reason.ERROR, error=error, retry=retry, finished_at=time.time()
    )


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


class Hello(msgspec.Struct, frozen=True):
    version: str
    labels: tuple[str, ...]
    slots: int
    busy: dict[str, int]  # by owner
    agents: tuple[str, ...]  # the first choice first


class Attempt(msgspec.Struct, frozen=True):
    """`owner` and `marker` name folders on the worker."""

    owner: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    marker: Annotated[str, Meta(pattern=r"^[0-9]+-[0-9a-f]{8}/[0-9]+\Z")]
    sent_at: float


class Order(msgspec.Struct, frozen=True):
    spec: RunSpec
    subdirectory: str = ""  # of `repo`


class Piece(msgspec.Struct, frozen=True):
    """Of an encoded `Order`. The last one launches it."""

    attempt: Attempt
    offset: Offset
    data: bytes


class Watch(msgspec.Struct, frozen=True):
    attempt: Attempt
    sizes: dict[str, Offset]


class Progress(msgspec.Struct, frozen=True):
    added: dict[str, bytes]
    is_whole: bool


class Pack(msgspec.Struct, frozen=True):
    attempt: Attempt
    known: list[Commit]  # by the repository that is to receive the commits
    must_be_related: bool


class Packed(msgspec.Struct, frozen=True):
    size: int = 0  # 0 when the receiver lacks nothing
    is_related: bool = True
    error: str | None = None


class Read(msgspec.Struct, frozen=True):
    attempt: Attempt
    offset: Offset
