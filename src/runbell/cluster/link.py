"""A coordinator's calls to one worker. Each is a standalone activity, which Temporal tries only once."""

import asyncio
import logging
import os
from datetime import timedelta
from typing import TypeVar

import msgspec
from temporalio import exceptions
from temporalio.client import ActivityFailureError, Client
from temporalio.common import RetryPolicy

from runbell.base.clock import awake_seconds
from runbell.cluster import wire
from runbell.cluster.connection import FAULTS

T = TypeVar("T")

CALL_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class NoAnswer(Exception):
    """The worker may have acted on the call."""


class NotDelivered(NoAnswer):
    """No worker ever took the call."""


class WorkerFailed(NoAnswer):
    """The call raised an error there, such as a full disk."""


async def roster(client: Client) -> set[str]:
    """An entry is a worker's id, a space, and a word that changes when it connects again."""
    query = f"TaskQueue = '{wire.ROSTER_QUEUE}' AND ExecutionStatus = 'Running'"
    async with asyncio.timeout(CALL_TIMEOUT_SECONDS):
        return {each.activity_id async for each in client.list_activities(query)}


class WorkerLink:
    def __init__(self, worker_id: str) -> None:
        self.worker_id = worker_id
        self.client: Client | None = None
        self.heard_at = awake_seconds()  # silence from before this process counts for nothing
        self.is_up = asyncio.Event()
        self._repeatable: set[asyncio.Timeout] = set()

    async def call(
        self, name: str, request: object, answer_type: type[T], *, seconds: float = CALL_TIMEOUT_SECONDS
    ) -> T:
        return await self._call(name, request, answer_type, seconds, seconds, set())

    async def insist(self, name: str, request: object, answer_type: type[T], *, takes: float = 0) -> T:
        """For a call that is safe to repeat: as often as it takes, whenever the worker is up."""
        last_fault = None
        while True:
            await self.is_up.wait()
            try:
                longest = takes + CALL_TIMEOUT_SECONDS
                return await self._call(
                    name, request, answer_type, CALL_TIMEOUT_SECONDS, longest, self._repeatable
                )
            except NoAnswer as error:
                if isinstance(error, WorkerFailed) and last_fault != (last_fault := str(error)):
                    log.error("the worker %r fails at `%s`: %s", wire.name_of(self.worker_id), name, error)
                await asyncio.sleep(_RETRY_SECONDS)

    def repeat_calls(self) -> None:
        """Those that a worker held when it died would otherwise wait out their time."""
        for deadline in self._repeatable:
            if not deadline.expired():
                deadline.reschedule(0)

    async def _call(
        self,
        name: str,
        request: object,
        answer_type: type[T],
        to_start: float,
        to_answer: float,
        deadlines: set[asyncio.Timeout],
    ) -> T:
        if not self.client:
            raise NotDelivered
        began = awake_seconds()
        deadline = asyncio.timeout(to_start + to_answer + _RETRY_SECONDS)
        try:
            async with deadline:
                deadlines.add(deadline)
                data = await self.client.execute_activity(
                    name,
                    msgspec.msgpack.encode(request),
                    id=f"{name}-{os.urandom(12).hex()}",
                    task_queue=wire.queue_of(self.worker_id),
                    result_type=bytes,
                    schedule_to_start_timeout=timedelta(seconds=to_start),
                    start_to_close_timeout=timedelta(seconds=to_answer),
                    retry_policy=RetryPolicy(maximum_attempts=1),
                )
            answer = msgspec.msgpack.decode(data, type=answer_type)
        except ActivityFailureError as error:
            if isinstance(error.cause, exceptions.ApplicationError):
                raise WorkerFailed(error.cause.message) from error
            kind = error.cause.type if isinstance(error.cause, exceptions.TimeoutError) else None
            if kind != exceptions.TimeoutType.SCHEDULE_TO_START:
                raise NoAnswer from error
            if self.heard_at < began:
                self.is_up.clear()
            raise NotDelivered from error
        except (*FAULTS, msgspec.DecodeError) as error:
            raise NoAnswer from error
        except asyncio.CancelledError as error:
            # The SDK raises this too when the server drops a call.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise NoAnswer from error
        finally:
            deadlines.discard(deadline)
        self.heard_at = awake_seconds()
        return answer
