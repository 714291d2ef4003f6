"""The worker's life: answer on a task queue of its own, and stay on the roster."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, get_type_hints

import msgspec
from temporalio import activity
from temporalio.client import Client
from temporalio.common import ActivityIDConflictPolicy
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from runbell import __version__
from runbell.base.clock import run_while_awake
from runbell.base.config import ClusterConfig
from runbell.base.errors import BadInput
from runbell.base.home import Home
from runbell.base.power import KeepAwake
from runbell.cluster import wire
from runbell.cluster.connection import FAULTS, connect, told
from runbell.cluster.host import Host
from runbell.cluster.identity import Identity, worker_id

_SETTLE_SECONDS = 0.25
_PRUNE_SECONDS = 3600
_RECONNECT_SECONDS = 2
_ENLIST_SECONDS = 20
_ENLISTED_FOR = timedelta(minutes=10)
# Twice a stock server's partitions of a queue: with none polling one of them, its tasks are slow to arrive.
_POLLERS = 8

log = logging.getLogger(__name__)


def work(home: Home, config: ClusterConfig, identity: Identity) -> None:
    """Until it is told to stop. The caller holds the worker's lock."""
    with suppress(asyncio.CancelledError):
        run_while_awake(_until_signalled(_Worker(home, config, identity)))
    log.info("stopped; runs in flight go on")


async def _until_signalled(worker: "_Worker") -> None:
    working, loop = asyncio.create_task(worker.run()), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(working.cancel))
    await working


class _Worker:
    def __init__(self, home: Home, config: ClusterConfig, identity: Identity) -> None:
        self._home = home
        self._config = config
        self._identity = identity
        self._id = worker_id(home, identity.name)
        self._host = Host(home, identity)
        self._last_said = ""

    async def run(self) -> None:
        housekeeping = asyncio.create_task(self._keep_house())
        try:
            while True:
                try:
                    await self._serve(await connect(self._home, self._config))
                except FAULTS as fault:
                    self._say(f"{told(fault, self._config)} Trying again.")
                await asyncio.sleep(_RECONNECT_SECONDS)
        finally:
            housekeeping.cancel()

    async def _serve(self, client: Client) -> None:
        host, (name, labels, slots) = self._host, self._identity
        # New each time, which tells coordinators that their calls in flight will get no answer.
        entry = f"{self._id} {os.urandom(4).hex()}"
        await self._enlist(client, entry)
        requests = (host.hello, host.upload, host.launch, host.watch, host.stop, host.pack, host.read_bundle)
        async with Worker(
            client,
            task_queue=wire.queue_of(self._id),
            activities=[_as_activity(each) for each in requests],
            max_concurrent_activities=4 * slots + 100,  # a watch holds one, and may have been abandoned
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(_POLLERS),
        ):
            while True:
                self._say(
                    f"Runbell {__version__} worker {name} is ready at {self._config.address} "
                    f"(labels: {', '.join(labels)}; slots: {slots})"
                )
                await asyncio.sleep(_ENLIST_SECONDS)
                await self._enlist(client, entry)

    async def _enlist(self, client: Client, entry: str) -> None:
        await client.start_activity(
            "enlist",
            id=entry,
            task_queue=wire.ROSTER_QUEUE,
            schedule_to_close_timeout=_ENLISTED_FOR,
            id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
        )

    async def _keep_house(self) -> None:
        pruned_at, awake = 0.0, KeepAwake()
        while True:
            try:
                await self._host.settle()
                awake.set(self._host.must_stay_awake())
                if abs(time.time() - pruned_at) > _PRUNE_SECONDS:
                    pruned_at = time.time()
                    await asyncio.to_thread(self._host.prune, pruned_at)
            except (OSError, BadInput) as error:
                self._say(f"Runs cannot be tidied up: {error}")
            await asyncio.sleep(_SETTLE_SECONDS)

    def _say(self, text: str) -> None:
        if text != self._last_said:
            log.info("%s", text)
            self._last_said = text


def _as_activity(answer: Callable[[Any], Awaitable[Any]]) -> Callable[[bytes], Awaitable[bytes]]:
    request_type = next(iter(get_type_hints(answer).values()))

    @activity.defn(name=answer.__name__)
    async def run(data: bytes) -> bytes:
        # Temporal cancels an activity when the server is away, and a launch must not be left half done.
        answered = await asyncio.shield(answer(msgspec.msgpack.decode(data, type=request_type)))
        return msgspec.msgpack.encode(answered)

    return run
