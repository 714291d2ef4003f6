"""One attempt on a worker, seen from its coordinator: launched once, watched, and stopped if asked."""

import asyncio
import os
import time
from pathlib import Path
from types import NoneType

import msgspec
from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.base.git import Git
from runbell.base.macos import real_path
from runbell.base.vocabulary import Setback, Status
from runbell.cluster import commits, wire
from runbell.cluster.link import NoAnswer, NotDelivered, WorkerLink
from runbell.library.folders import project_folders
from runbell.run.folder import RunFolder, Started
from runbell.run.spec import Result

_LOOK_FOR_CANCEL_SECONDS = 0.2
_PACK_SECONDS = 900
# One that was not sent by then, as when its daemon died, goes back to be judged: it may no longer be wanted.
_LAUNCH_WITHIN_SECONDS = 60


class Mirror:
    """Fills the attempt's ordinary folder, so that all else treats it as a run on this machine."""

    def __init__(self, link: WorkerLink, folder: RunFolder, owner: str) -> None:
        self._link = link
        self._folder = folder
        self._spec = folder.read_spec()
        self._attempt = wire.Attempt(owner, self._spec.marker, folder.spec.stat().st_mtime)

    async def follow(self) -> Result:
        """After a crash it goes on from what is in the folder, and never launches again."""
        is_first = await asyncio.to_thread(self._folder.claim_start, Started(os.getpid(), time.time()))
        if self._folder.started.is_dir() or (is_first and not await self._launch()):
            return wire.unstarted(Setback.NO_WORKER)
        stopper = asyncio.create_task(self._stop_when_asked())
        try:
            result = await self._watch()
        finally:
            stopper.cancel()
        name, details = wire.name_of(self._link.worker_id), result.details
        # A path on the worker must not be taken for one here, where `forget` would remove it.
        kept = [f"Its worktree is kept on {name}, in {details.worktree}."] if details.worktree else []
        details = replace(details, worker=name, worktree=None)
        result = replace(result, notes=[*result.notes, *kept], details=details)
        return await self._with_commits(result) if result.commit else replace(result, branch=None)

    async def _launch(self) -> bool:
        """False when it certainly did not start. If that is in doubt, the watch finds out."""
        if time.time() - self._attempt.sent_at > _LAUNCH_WITHIN_SECONDS:
            return False
        cwd = real_path(self._spec.cwd)
        subdirectory = cwd.relative_to(project_folders(cwd)[-1]) if self._spec.task.cwd else Path()
        # The worker has settings of its own, and a URL may hold a password.
        spec = replace(self._spec, program=None, url=None, prompt_dirs=())
        data = msgspec.msgpack.encode(wire.Order(spec, subdirectory.as_posix()))
        *first, last = (
            wire.Piece(self._attempt, offset, data[offset : offset + wire.CHUNK_BYTES])
            for offset in range(0, len(data), wire.CHUNK_BYTES)
        )
        try:
            for piece in first:
                await self._link.call("upload", piece, NoneType)
            await self._link.call("launch", last, NoneType)
        except NoAnswer as fault:
            return not isinstance(fault, NotDelivered)
        return True

    async def _stop_when_asked(self) -> None:
        while not self._folder.cancel.exists():
            await asyncio.sleep(_LOOK_FOR_CANCEL_SECONDS)
        await self._link.insist("stop", self._attempt, NoneType)

    async def _watch(self) -> Result:
        copies = {name: self._folder.path / name for name in wire.MIRRORED}
        received = copies["result.json"] = self._folder.path / "result.part"
        received.unlink(missing_ok=True)
        while True:
            asked = wire.Watch(self._attempt, {name: wire.size_of(copy) for name, copy in copies.items()})
            progress = await self._link.insist("watch", asked, wire.Progress, takes=wire.WATCH_SECONDS)
            for name, copy in copies.items():
                if added := progress.added.get(name):
                    with copy.open("ab") as file:
                        file.write(added)
            if progress.is_whole:
                result = _decoded(received.read_bytes())
                received.unlink()
                return result

    async def _with_commits(self, result: Result) -> Result:
        bundle = commits.bundle_in(self._folder)
        try:
            git = await asyncio.to_thread(commits.own_checkout, self._spec)
            if not git or not await self._download(git, bundle, must_be_related=True):
                git = await asyncio.to_thread(commits.holding_repository, self._spec, result)
                await self._download(git, bundle, must_be_related=False)
            return await asyncio.to_thread(commits.receive, git, bundle, self._spec, result)
        except RunbellError as error:
            return commits.left_behind(result, str(error))
        finally:
            bundle.unlink(missing_ok=True)

    async def _download(self, git: Git, bundle: Path, *, must_be_related: bool) -> bool:
        asked = wire.Pack(self._attempt, await asyncio.to_thread(commits.recent, git), must_be_related)
        packed = await self._link.insist("pack", asked, wire.Packed, takes=_PACK_SECONDS)
        if packed.error:
            raise RunbellError(packed.error)
        with bundle.open("wb") as file:
            while file.tell() < packed.size:
                piece = await self._link.insist("read_bundle", wire.Read(self._attempt, file.tell()), bytes)
                if not file.write(piece):
                    raise RunbellError("the worker's bundle was cut short.")
        return packed.is_related


def _decoded(result: bytes) -> Result:
    try:
        return msgspec.json.decode(result, type=Result)
    except msgspec.DecodeError as error:
        told = (
            f"It has ended, but its worker's result cannot be read ({error}). See its logs, and upgrade "
            "Runbell here if the worker is newer."
        )
        return Result(status=Status.UNKNOWN, error=told, finished_at=time.time())
