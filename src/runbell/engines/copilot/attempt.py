"""Reading Copilot CLI's events."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from runbell.base.vocabulary import Reason, Status
from runbell.engines.copilot.login import OWN_TOKEN, account_of
from runbell.engines.copilot.plugin import GATE
from runbell.engines.events import Event, Message, Session, Spent, Step, Usage, Verdict
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Command, Request
from runbell.engines.shared import verdicts
from runbell.engines.shared.json_attempt import JsonAttempt, as_record
from runbell.engines.shared.limits import limited

_TITLE = "Copilot CLI"
_LOGIN = ("copilot login", OWN_TOKEN)


class CopilotAttempt(JsonAttempt):
    def __init__(self, command: Command, request: Request, guard: Guard, state: Path) -> None:
        super().__init__(command, request, guard)
        self.account = account_of(request, request.task.env)
        self._state = state
        self._calls: dict[str, dict[str, Any]] = {}
        self._has_replied = False
        self._used_before = Usage()

    def before_start(self) -> None:
        """Its usage file counts the whole session, so what earlier runs used is looked up."""
        if (log := self._state / "events.jsonl").is_file():
            with log.open(encoding="utf-8", errors="replace") as lines:
                for line in (line for line in lines if '"session.shutdown"' in line):
                    if (record := as_record(line)) and record["type"] == "session.shutdown":
                        self._used_before = _usage(record["data"])

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        data = record.get("data") or {}
        is_main = not record.get("agentId") and not data.get("parentToolCallId")
        match record.get("type"):
            case "session.mcp_servers_loaded":
                self._check_servers({server["name"]: server for server in data["servers"]})
            case "user.message" if is_main:
                self.require_guard(_TITLE)
                yield Session(self._state.name)
            case "assistant.message" if is_main:
                self._has_replied = True
                yield Session(model=data.get("model"))
                if data["content"].strip():
                    self.output = data["content"]
                    yield Message(data["content"])
                if data.get("toolRequests"):
                    self.count_turn()
                yield Step()
            case "tool.execution_start":
                self._calls[data["toolCallId"]] = data
                yield self.call_began(data["toolName"], data.get("arguments"))
            case "tool.execution_complete" if call := self._calls.pop(data["toolCallId"], None):
                error = data.get("error") or {}
                yield from self.call_ended(
                    call["toolName"],
                    call.get("arguments"),
                    error.get("message") or (data.get("result") or {}).get("content", ""),
                    ok=data["success"] and not (data.get("shellExecution") or {}).get("exitCode"),
                    refused_by_agent=error.get("code") == "denied",
                )
            case "model.call_failure" if is_main and data.get("statusCode") == 429:
                tries, detail = data.get("retryAttempt", 0) + 1, str(data.get("errorMessage"))[:300]
                self.watch_limit(_TITLE, detail, tries=tries, wait=None, has_worked=self._has_replied)
            case "session.error" if is_main:
                self.failure = self.failure or self._verdict_of(data)
            case "result":
                self.answered = not record["exitCode"]

    def closing_events(self) -> Iterable[Event]:
        file = self.request.scratch / "usage.json"
        if (told := as_record(file.read_text("utf-8")) if file.exists() else None) and self._has_replied:
            yield Spent(_usage(told) - self._used_before)

    def verdict(self, exit_code: int | None) -> Verdict:
        if self.answered and not exit_code and not self.hopeless and (self.output or not self.failure):
            return Verdict(Status.COMPLETED)
        if self.failure:
            return self.failure
        said = self.complaints
        if re.search("No session|session.* not found", said, re.I):
            return verdicts.lost_session(_TITLE)
        if cause := re.search("error sending request.*", said):  # for the account, or for its models
            return verdicts.unreachable(_TITLE, cause[0])
        if re.search("No authentication information|Authentication failed|not be validated", said, re.I):
            return verdicts.bad_login(_TITLE, said.partition("\n")[0], *_LOGIN)
        if re.search("No such agent", said):
            return Verdict(Status.BLOCKED, Reason.AGENT, f"{_TITLE} reported: {said}")
        if re.search(r"(?i)model .* (is not available|does not support)", said):
            return verdicts.refused_model(_TITLE, said)
        return self.crash(_TITLE, exit_code)

    def _check_servers(self, states: dict[str, dict[str, Any]]) -> None:
        for name in self.request.servers:
            state = states.get(
                name, {"status": "Copilot did not load it; a project's own needs a trusted folder"}
            )
            if state["status"] != "connected":
                self.give_up(verdicts.dead_server(_TITLE, name, state.get("error") or state["status"]))
                return
        (self.request.scratch / GATE).touch()

    def _verdict_of(self, error: dict[str, Any]) -> Verdict:
        message, status = error["message"], error.get("statusCode")
        if error.get("errorType") == "authentication" or status in (401, 403):
            return verdicts.bad_login(_TITLE, message, *_LOGIN)
        if error.get("errorType") in ("rate_limit", "quota") or status in (402, 429):
            return limited(f"{_TITLE} is at a usage limit: {message}")
        if "No response was returned" in message:
            return verdicts.EMPTY
        if status == 404 and not self._has_replied:
            return verdicts.refused_model(_TITLE, message)
        if not status and re.search("(?i)could not connect|connection|error sending request|dns", message):
            return verdicts.unreachable(_TITLE, message)
        return Verdict(Status.FAILED, Reason.ERROR, f"{_TITLE} reported: {message}")


def _usage(report: dict[str, Any]) -> Usage:
    total = Usage()
    for tokens in (model["usage"] for model in report.get("modelMetrics", {}).values()):
        cached = tokens["cacheReadTokens"]
        total += Usage(tokens["inputTokens"] - cached, tokens["outputTokens"], cached)
    return total
