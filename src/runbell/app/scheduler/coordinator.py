"""The bridge's work: know which workers are there, and follow every run that is on one."""

import asyncio
import logging
import os
import threading
import time
from contextlib import suppress

from temporalio.client import Client

from runbell.app.agents.placements import FAULT_KEY, needs_bridge
from runbell.app.context import App
from runbell.app.runs import lost_runs
from runbell.app.runs.runner import attempt_folder, marker_of
from runbell.base.clock import awake_seconds, run_while_awake
from runbell.base.doorbell import Doorbell, ring
from runbell.base.errors import BadInput
from runbell.base.vocabulary import Setback, Status
from runbell.cluster import wire
from runbell.cluster.connection import FAULTS, connect, told
from runbell.cluster.identity import bridge_bell
from runbell.cluster.link import CALL_TIMEOUT_SECONDS, NoAnswer, WorkerLink, roster
from runbell.cluster.mirror import Mirror
from runbell.run.folder import DamagedFile
from runbell.run.spec import Result
from runbell.store import workers
from runbell.store.database import get_meta, set_meta
from runbell.store.history import Run

_ROSTER_SECONDS = 1
_GREET_SECONDS = 10
# No word comes when another home's run frees a slot.
_GREET_SHARED_SECONDS = 2
_AFTER_A_FAULT_SECONDS = 5

log = logging.getLogger(__name__)


def coordinate(app: App) -> None:
    """Starts afresh whenever the settings change, until there is no cluster."""
    bell = Doorbell(bridge_bell(app.home))
    while needs_bridge(app):
        run_while_awake(_Coordinator(app).run(bell))


class _Coordinator:
    def __init__(self, app: App) -> None:
        self._app = app
        self._config = app.settings.config.cluster
        self._owner = get_meta(app.db, "owner") or os.urandom(8).hex()
        set_meta(app.db, "owner", self._owner)
        self._client: Client | None = None
        self._has_tried_to_connect = False
        self._entries: set[str] = set()
        self._links: dict[str, WorkerLink] = {}
        self._greeters: dict[str, asyncio.Task[None]] = {}
        self._followers: dict[str, asyncio.Task[None]] = {}

    async def run(self, bell: Doorbell) -> None:
        rung, loop = asyncio.Event(), asyncio.get_running_loop()

        def listen() -> None:
            with suppress(RuntimeError):  # the loop has closed
                while True:
                    bell.wait(1)
                    loop.call_soon_threadsafe(rung.set)

        threading.Thread(target=listen, daemon=True).start()
        reader = asyncio.create_task(self._keep_reading_roster())
        while not self._is_outdated():
            if reader.done():
                reader.result()
            if self._has_tried_to_connect:
                self._follow_runs()
            await rung.wait()
            rung.clear()

    def _is_outdated(self) -> bool:
        app = self._app
        app.reload_settings()
        # Settings that cannot be read are no reason to let go of the runs.
        if not app.settings.error and app.settings.config.cluster != self._config:
            return True
        return not self._config.address and not needs_bridge(app)

    async def _keep_reading_roster(self) -> None:
        while True:
            await self._read_roster()
            await asyncio.sleep(_ROSTER_SECONDS)

    async def _read_roster(self) -> None:
        fault, last_fault, entries = None, get_meta(self._app.db, FAULT_KEY), self._entries
        try:
            if last_fault or not self._client:  # the API key or the certificate may have been renewed
                self._client = await connect(self._app.home, self._config)
            entries = await roster(self._client)
        except BadInput as error:
            fault = str(error)
        except FAULTS as error:
            fault = told(error, self._config)
        if fault != last_fault:
            log.info("%s", fault or "Temporal answers")
            set_meta(self._app.db, FAULT_KEY, fault)
        self._has_tried_to_connect = True
        arrived, self._entries = entries - self._entries, entries
        for worker_id in {entry.partition(" ")[0] for entry in arrived}:
            self._greet_afresh(worker_id).repeat_calls()
        answering = (each.id for each in workers.listing(self._app.db) if each.answers)
        for worker_id in {*answering, *(entry.partition(" ")[0] for entry in entries)}:
            self._link(worker_id)

    def _link(self, worker_id: str) -> WorkerLink:
        link = self._links.setdefault(worker_id, WorkerLink(worker_id))
        link.client = self._client
        if worker_id not in self._greeters or self._greeters[worker_id].done():
            self._greeters[worker_id] = asyncio.create_task(self._keep_greeting(link))
        return link

    def _greet_afresh(self, worker_id: str) -> WorkerLink:
        if greeter := self._greeters.pop(worker_id, None):
            greeter.cancel()
        return self._link(worker_id)

    async def _keep_greeting(self, link: WorkerLink) -> None:
        """Until it is silent. It begins again for one that is on the roster, or has a run."""
        grace = self._config.lost_after_seconds
        while worker := await self._greet(link):
            await asyncio.sleep(min(_GREET_SHARED_SECONDS if worker.others else _GREET_SECONDS, grace / 2))
        if awake_seconds() - link.heard_at > grace:
            for run, worker_id in workers.awaited(self._app.db):
                if worker_id == link.worker_id and run.status == Status.RUNNING:
                    if not attempt_folder(self._app.home, run).result.exists():
                        lost_runs.give_up(self._app, run, wire.name_of(worker_id), time.time())
                    ring(self._app.home.doorbell)

    async def _greet(self, link: WorkerLink) -> workers.Worker | None:
        name = wire.name_of(link.worker_id)
        seconds = min(CALL_TIMEOUT_SECONDS, self._config.lost_after_seconds)
        try:
            hello = await link.call("hello", None, wire.Hello, seconds=seconds)
        except NoAnswer:
            self._mark_silent(link)
            return None
        others = sum(count for owner, count in hello.busy.items() if owner != self._owner)
        worker = workers.Worker(
            link.worker_id, name, hello.version, hello.labels, hello.agents, hello.slots, others, time.time()
        )
        workers.put(self._app.db, worker)
        if not link.is_up.is_set():
            log.info("the worker %r is online", name)
            link.repeat_calls()
            link.is_up.set()
        ring(self._app.home.doorbell)
        return worker

    def _mark_silent(self, link: WorkerLink) -> None:
        link.is_up.clear()
        if workers.mark_silent(self._app.db, link.worker_id):
            log.info("the worker %r does not answer", wire.name_of(link.worker_id))

    def _follow_runs(self) -> None:
        awaited = {marker_of(run): (run, worker_id) for run, worker_id in workers.awaited(self._app.db)}
        for marker in self._followers.keys() - awaited.keys():
            self._followers.pop(marker).cancel()
        for marker, (run, worker_id) in awaited.items():
            link = self._link(worker_id)
            if marker not in self._followers:
                self._followers[marker] = asyncio.create_task(self._follow(run, link))

    async def _follow(self, run: Run, link: WorkerLink) -> None:
        """A fault, such as a full disk, holds up this run alone, and is logged once."""
        last_fault = None
        while True:
            try:
                return await self._bring_result(run, link)
            except Exception as error:
                if last_fault != (last_fault := str(error)):
                    log.error("run %d is held up: %s", run.id, error, exc_info=not isinstance(error, OSError))
            await asyncio.sleep(_AFTER_A_FAULT_SECONDS)

    async def _bring_result(self, run: Run, link: WorkerLink) -> None:
        app, folder = self._app, attempt_folder(self._app.home, run)
        if not (result := folder.read_result()):
            try:
                result = await Mirror(link, folder, self._owner).follow()
                await self._learn_from(result, run, link)
            except DamagedFile as damage:
                error = f"The run cannot be followed, and may still be going on its worker: {damage}"
                result = Result(
                    status=Status.UNKNOWN, error=error, started_at=run.started_at, finished_at=time.time()
                )
            await asyncio.to_thread(folder.write_result, result)
        lost_runs.correct(app, run, result, time.time())
        ring(app.home.doorbell)

    async def _learn_from(self, result: Result, run: Run, link: WorkerLink) -> None:
        """Before the daemon sees the result, and places the next attempt."""
        if not link.is_up.is_set():
            self._mark_silent(link)
        elif result.retry == Setback.NO_WORKER:
            await self._greet(link)
            self._greet_afresh(link.worker_id)  # and at the pace for a shared worker
        if result.session_id and (run.session_name or run.session_id):
            workers.hold_session(self._app.db, result.session_id, link.worker_id)
