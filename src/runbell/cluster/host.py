"""A worker's attempts, on its own disk. Each request may come twice, or after a restart."""

import asyncio
import logging
import os
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from runbell import __version__
from runbell.base.clock import awake_seconds
from runbell.base.config import Config, parse_config, read_config_text
from runbell.base.environment import run_variables
from runbell.base.errors import BadInput
from runbell.base.files import discard_tree
from runbell.base.home import Home
from runbell.base.vocabulary import Reason, Setback, Status
from runbell.cluster import commits, wire
from runbell.cluster.admission import admit, is_allowed
from runbell.cluster.identity import Identity, worker_folder
from runbell.cluster.wire import Attempt
from runbell.engines.protocol import Blocked
from runbell.engines.registry import acp_engines, usable_agents
from runbell.run.folder import RunFolder
from runbell.run.launch import Fork, fork_server, launch_soonest
from runbell.run.recovery import recover
from runbell.run.spec import Result

_LOOK_SECONDS = 0.1
# Output is gathered for this long, since every answer costs the server an activity.
_GATHER_SECONDS = 1.0
# Folders are kept for a day at least, so until then one that is absent was never there.
_SURELY_KEPT_SECONDS = 12 * 3600

log = logging.getLogger(__name__)


class Host:
    def __init__(self, home: Home, identity: Identity) -> None:
        self._home = home
        self._identity = identity
        self._runs = worker_folder(home) / "runs"
        self._forks = fork_server()
        self._launching: set[Path] = set()
        # Those with no result yet, and their supervisors if this process started them.
        self._open: dict[Path, subprocess.Popen[bytes] | Fork | None] = {
            spec.parent: None for spec in self._runs.glob("*/*/*/spec.json") if _is_open(spec.parent)
        }

    async def hello(self, _: None) -> wire.Hello:
        agents: tuple[str, ...] = ()
        with suppress(BadInput):  # each run says what is wrong with the file
            config, env = self._config(), run_variables(self._home, os.environ)
            path = env.get("PATH", os.defpath)
            found = (*usable_agents(config, path, env), *acp_engines(config, path))
            agents = tuple(name for name in found if is_allowed(config.worker, name))
        busy = Counter(path.parent.parent.name for path in self._busy())
        return wire.Hello(__version__, self._identity.labels, self._identity.slots, busy, agents)

    async def upload(self, piece: wire.Piece) -> None:
        await asyncio.to_thread(_store, self._folder(piece.attempt), piece)

    async def launch(self, piece: wire.Piece) -> None:
        folder = self._folder(piece.attempt)
        if folder.path in self._open or folder.started.exists():
            return
        has_room = len(self._busy()) < self._identity.slots
        self._launching.add(folder.path)
        try:
            self._open[folder.path] = None
            if await asyncio.to_thread(self._prepare, folder, piece, has_room):
                self._open[folder.path] = launch_soonest(folder, self._forks)
        finally:
            self._launching.remove(folder.path)
            if not folder.path.is_dir():  # nothing began, and recovery could not tell
                del self._open[folder.path]

    async def watch(self, asked: wire.Watch) -> wire.Progress:
        """Answers when there is something new. An attempt that was never launched now never will be."""
        folder = self._adopt(asked.attempt)
        deadline = awake_seconds() + wire.WATCH_SECONDS
        while not (has_ended := folder.result.exists()) and awake_seconds() < deadline:
            waiting = sum(
                wire.size_of(folder.path / name) - asked.sizes.get(name, 0) for name in wire.MIRRORED
            )
            if waiting >= wire.CHUNK_BYTES:
                break
            if waiting > 0:
                deadline = min(deadline, awake_seconds() + _GATHER_SECONDS)
            await asyncio.sleep(_LOOK_SECONDS)
        added, room = {}, wire.CHUNK_BYTES
        for name in wire.MIRRORED:
            added[name] = _read(folder.path / name, asked.sizes.get(name, 0), room)
            room -= len(added[name])
        return wire.Progress(added, is_whole=has_ended and room > 0)

    async def stop(self, attempt: Attempt) -> None:
        self._adopt(attempt).request_cancel()

    async def pack(self, asked: wire.Pack) -> wire.Packed:
        return await asyncio.to_thread(commits.pack, self._folder(asked.attempt), asked)

    async def read_bundle(self, asked: wire.Read) -> bytes:
        return _read(commits.bundle_in(self._folder(asked.attempt)), asked.offset, wire.CHUNK_BYTES)

    async def settle(self) -> None:
        """Give a result to each attempt whose supervisor will not."""
        if self._forks:  # always at hand, since a worker is not told when its next run is due
            self._forks.warm()
            self._forks.tidy()
        for path in list(self._open):
            supervisor = self._open[path]
            if path in self._launching or (supervisor and supervisor.poll() is None):
                continue
            if result := await asyncio.to_thread(_result_of, RunFolder(path), self._home):
                log.info("run %s: %s %s", path.parent.name, result.status, result.reason or "")
                del self._open[path]

    def prune(self, now: float) -> None:
        oldest_kept = now - self._config().keep_logs_days * 86400
        for run in list(self._runs.glob("*/*")):
            attempts = [path for path in run.iterdir() if path.is_dir()] or [run]
            if not any(path in self._open or path.stat().st_mtime > oldest_kept for path in attempts):
                discard_tree(run)

    def _prepare(self, folder: RunFolder, piece: wire.Piece, has_room: bool) -> bool:
        """False when it was turned away."""
        received = _store(folder, piece)
        data = received.read_bytes()
        received.unlink()
        if not has_room:
            _turn_away(folder, wire.unstarted(Setback.NO_WORKER))
            return False
        try:
            order = msgspec.msgpack.decode(data, type=wire.Order)
            spec = admit(order, piece.attempt, self._home, self._config(), self._identity.name)
        except Blocked as refusal:
            _turn_away(folder, _blocked(refusal.verdict.reason, str(refusal)))
            return False
        except (BadInput, msgspec.DecodeError) as error:
            told = f"The worker {self._identity.name} can take no such run: {error}"
            _turn_away(folder, _blocked(Reason.PERMISSIONS, told))
            return False
        folder.write_spec(spec)
        log.info("run %s of %r starts", folder.path.parent.name, spec.name)
        return True

    def _adopt(self, attempt: Attempt) -> RunFolder:
        folder = self._folder(attempt)
        if not folder.path.exists():
            folder.create()
            if time.time() - attempt.sent_at > _SURELY_KEPT_SECONDS:
                told = f"The worker {self._identity.name} no longer has a record of it."
                _turn_away(folder, Result(status=Status.UNKNOWN, error=told, finished_at=time.time()))
        if _is_open(folder.path):
            self._open.setdefault(folder.path, None)
        return folder

    def must_stay_awake(self) -> bool:
        return bool(self._busy()) and self._config().keep_awake

    def _busy(self) -> list[Path]:
        return [path for path in self._open if _is_open(path)]

    def _folder(self, attempt: Attempt) -> RunFolder:
        return RunFolder(self._runs / attempt.owner / attempt.marker)

    def _config(self) -> Config:
        return parse_config(read_config_text(self._home.config), self._home.config)


def _blocked(reason: Reason | None, error: str) -> Result:
    now = time.time()
    return Result(status=Status.BLOCKED, reason=reason, error=error, started_at=now, finished_at=now)


def _turn_away(folder: RunFolder, result: Result) -> None:
    if folder.fence() and not folder.result.exists():
        folder.write_result(result)


def _result_of(folder: RunFolder, home: Home) -> Result | None:
    if result := folder.read_result():
        return result
    marker = f"{folder.path.parent.name}/{folder.path.name}"
    is_unstarted = folder.path.is_dir() and folder.fence()
    result = wire.unstarted(Setback.NEVER_STARTED) if is_unstarted else recover(folder, marker, home)
    if result and not folder.read_result():
        folder.create()
        folder.fence()
        folder.write_result(result)
    return result


def _is_open(path: Path) -> bool:
    return not RunFolder(path).result.exists()


def _store(folder: RunFolder, piece: wire.Piece) -> Path:
    folder.create()
    (path := folder.path / "order").touch()
    with path.open("r+b") as file:
        file.seek(piece.offset)
        file.write(piece.data)
    return path


def _read(path: Path, offset: int, most: int) -> bytes:
    if not path.exists():
        return b""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(most)
