"""Queueing a prompt into a Codex thread, which stays with the terminal that has it open."""

from collections.abc import Callable

from runbell.base.vocabulary import Status
from runbell.engines.codex.app_server import AppServer, Rejected, user_input
from runbell.engines.events import Event, Session, Verdict
from runbell.engines.protocol import Queued, Request
from runbell.engines.shared.asking import NoAnswer, started
from runbell.engines.shared.queueing import UNREAD, no_connection, uncertain
from runbell.engines.shared.verdicts import lost_session

_TIMEOUT_SECONDS = 60


def deliver(request: Request, record: Callable[[Event], None]) -> Verdict:
    is_sent = False
    try:
        with started(request, "app-server", seconds=_TIMEOUT_SECONDS) as peer:
            server = AppServer(peer)
            if request.last_queued and _is_unread(server, request.last_queued):
                return UNREAD
            thread_id = request.session_id or _new_thread(request, record)
            record(Session(thread_id))
            is_sent = True
            message = {"clientUserMessageId": request.message_id, "input": user_input(request)}
            server.call("thread/queue/add", threadId=thread_id, **message)
    except Rejected as error:
        return lost_session("Codex") if request.session_id and error.is_unknown_thread else error.verdict
    except NoAnswer as error:
        return uncertain("Codex", error) if is_sent else no_connection("Codex", error)
    return Verdict(Status.DELIVERED)


def _is_unread(server: AppServer, queued: Queued) -> bool:
    try:
        waiting = server.call_all("thread/queue/list", threadId=queued.session_id)
    except Rejected as error:
        if error.is_unknown_thread:
            return False
        raise
    return any(each["clientUserMessageId"] == queued.message_id for each in waiting)


def _new_thread(request: Request, record: Callable[[Event], None]) -> str:
    """By a server of its own, which must have exited before a terminal can take the thread."""
    task = request.task
    with started(request, "app-server", seconds=_TIMEOUT_SECONDS) as peer:
        server = AppServer(peer)
        server.check_choices(request, server.config(request.cwd))
        effort = {"model_reasoning_effort": task.effort} if task.effort else {}
        opened = server.call(
            "thread/start", model=task.model, sandbox="read-only", approvalPolicy="on-request", config=effort
        )
        thread_id = str(opened["thread"]["id"])
        record(Session(thread_id, opened["model"]))
        server.inject(
            thread_id, f"[Runbell] This session was opened for the scheduled task `{request.name}`."
        )
        server.call("thread/name/set", threadId=thread_id, name=f"Runbell: {request.name}")
    return thread_id
