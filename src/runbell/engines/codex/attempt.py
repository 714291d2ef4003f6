"""One turn of a Codex thread, read from the app server's notifications."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.codex.app_server import AppServer, user_input
from runbell.engines.codex.thread import KEY_VARIABLE, open_thread
from runbell.engines.events import Denial, Denied, Event, Message, Session, Spent, Step, Usage, Verdict
from runbell.engines.guard.policy import Guard, is_refusal
from runbell.engines.protocol import Command, Request
from runbell.engines.shared import verdicts
from runbell.engines.shared.asking import START_UP_SECONDS, Peer
from runbell.engines.shared.json_attempt import JsonAttempt
from runbell.engines.shared.limits import limited

# Only its log tells of a command that its own rules, or the lack of a terminal, refused.
_REFUSED_BY_CODEX = re.compile(r"router: .*?(?:Rejected\(..`(.+)` rejected: |(TTY execution) is disabled)")
# Values of `codexErrorInfo`.
_ACCOUNT_LIMITS = (
    "usageLimitExceeded",
    "rateLimitExceeded",
    "apiKeySpendLimitExceeded",
    "projectSpendLimitExceeded",
    "organizationSpendLimitExceeded",
)
_NO_CAPACITY = ("serverOverloaded", "flexUnavailable", "policyCapacityUnavailable")


class CodexAttempt(JsonAttempt):
    def __init__(self, command: Command, request: Request, guard: Guard) -> None:
        super().__init__(command, request, guard)
        self._thread_id = ""
        self._turn_ids: set[str] = set()
        self._totals: dict[str, int] = {}
        self._has_replied = False
        self._is_counted = False
        self._refused: list[Denied] = []

    def after_start(self, child: subprocess.Popen[bytes]) -> Iterable[Event]:
        peer = Peer(child, "codex app-server")
        with peer.deadline(START_UP_SECONDS):
            self._server = AppServer(peer)
            opened = open_thread(self._server, self.request, self.guard)
        self._thread_id, self.account = opened["thread"]["id"], opened["account"]
        return [Session(self._thread_id, opened["model"])]

    def send_prompt(self, stdin: IO[bytes]) -> None:
        """The server ends with its input, so that stays open until the turn is over."""
        self._server.ask("turn/start", threadId=self._thread_id, input=user_input(self.request))

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        params = record.get("params") or {}
        is_main = params.get("threadId") == self._thread_id
        match record.get("method"):
            case None if "error" in record:
                self.give_up(
                    Verdict(
                        Status.FAILED, Reason.ERROR, f"Codex refused the prompt: {record['error']['message']}"
                    )
                )
            case str() if "id" in record:
                refusal = {"code": -32601, "message": "Nobody is there to answer."}
                self._server.peer.send({"id": record["id"], "error": refusal})
            case "item/started" if params["item"]["type"] == "userMessage":
                self.require_guard("Codex")
            case "turn/started":
                self._turn_ids.add(params["turn"]["id"])
            case "hook/started" if is_main and params["run"]["eventName"] == "preToolUse":
                self._has_replied = True
                if not self._is_counted:
                    self._is_counted = True
                    self.count_turn()
            case "hook/completed" if params["run"]["eventName"] == "preToolUse":
                # It tells why a hook of the user's refused, but not what.
                why = " ".join(entry["text"] for entry in params["run"]["entries"])
                if params["run"]["status"] == "blocked" and not is_refusal(why):
                    yield Denied(Denial("hook", why[:2000]))
            case "thread/tokenUsage/updated":
                yield from self._usage(params, is_main)
            case "model/rerouted" if is_main:
                yield Session(model=params["toModel"])
            case "item/started" if params["item"]["type"] == "commandExecution":
                yield self.call_began("Bash", {"command": _as_asked(params["item"]["command"])})
            case "item/completed":
                yield from self._item(params["item"], is_main)
            case "error" if is_main and params["willRetry"]:
                self._watch_retries(params["error"])
            case "turn/completed" if is_main:
                self.answered = True
                if params["turn"]["status"] != "completed":
                    error = params["turn"].get("error") or {"message": params["turn"]["status"]}
                    self.failure = self.failure or self._verdict_of(error)
                else:  # a hook that fails keeps the prompt from the model
                    self.require_guard("Codex")
                self._server.peer.hang_up()

    def read_text(self, line: str) -> None:
        if retry := re.search(r"retries=(\d+) .*delay=([\d.]+)(m?)s .*http_status_code=429", line):
            wait = float(retry[2]) / (1000 if retry[3] else 1)
            self.watch_limit(
                "Codex", "HTTP 429", tries=int(retry[1]), wait=wait, has_worked=self._has_replied
            )
        elif refused := _REFUSED_BY_CODEX.search(line):
            command = refused[1] or refused[2]
            with suppress(ValueError):
                for _ in range(2):  # it is quoted within a quoted message
                    command = json.loads(f'"{command}"')
            self._refused.append(Denied(Denial("Bash", _as_asked(command)[:2000])))

    def closing_events(self) -> Iterable[Event]:
        return self._refused

    def verdict(self, exit_code: int | None) -> Verdict:
        return self.failure or (
            Verdict(Status.COMPLETED) if self.answered else self.crash("Codex", exit_code)
        )

    def _usage(self, params: dict[str, Any], is_main: bool) -> Iterable[Event]:
        """Totals are the whole thread's. They are told again on a resume, and with rate limits."""
        thread, total = params["threadId"], params["tokenUsage"]["total"]["totalTokens"]
        is_news, self._totals[thread] = self._totals.get(thread) != total, total
        last = params["tokenUsage"]["last"]
        # A request that was too long for the model is told as one of no tokens.
        if is_news and params.get("turnId") in self._turn_ids and last["inputTokens"] + last["outputTokens"]:
            cached = last["cachedInputTokens"]
            usage = Usage(last["inputTokens"] - cached, last["outputTokens"], cached)
            if is_main:
                self._has_replied, self._is_counted = True, False
            yield Step(usage) if is_main else Spent(usage)

    def _item(self, item: dict[str, Any], is_main: bool) -> Iterable[Event]:
        ok = item.get("status", "completed") == "completed"
        match item["type"]:
            case "agentMessage" if is_main and item["text"].strip():
                self.output = item["text"]
                yield Message(item["text"])
            case "commandExecution":
                command, output = {"command": _as_asked(item["command"])}, item["aggregatedOutput"] or ""
                is_refused = item["status"] == "declined"
                yield from self.call_ended("Bash", command, output, ok=ok, refused_by_agent=is_refused)
            case "fileChange":
                paths = " ".join(change["path"] for change in item["changes"])
                yield from self.call_ended("apply_patch", paths, "", ok=ok)
            case "mcpToolCall":
                output = json.dumps(item.get("error") or (item.get("result") or {}).get("content"))
                yield from self.call_ended(
                    f"mcp__{item['server']}__{item['tool']}", item["arguments"], output, ok=ok
                )
            case "webSearch" | "imageView":
                name = "web_search" if item["type"] == "webSearch" else "view_image"
                yield from self.call_ended(name, item, "", ok=True)

    def _watch_retries(self, error: dict[str, Any]) -> None:
        retry = re.search(r"(\d+)/\d+", error["message"])
        verdict = self._verdict_of(error)
        is_futile = verdict.retry and retry and int(retry[1]) > 1 and not self._has_replied
        if verdict.status == Status.BLOCKED or is_futile:
            self.give_up(verdict)

    def _verdict_of(self, error: dict[str, Any]) -> Verdict:
        detail, kind = error.get("additionalDetails") or error["message"], error.get("codexErrorInfo")
        status = next(iter(kind.values())).get("httpStatusCode") if isinstance(kind, dict) else None
        if status in (401, 403) or kind == "unauthorized" or "Missing environment variable" in detail:
            return verdicts.bad_login("Codex", detail, "codex login", KEY_VARIABLE)
        if kind in (*_ACCOUNT_LIMITS, *_NO_CAPACITY) or status in (402, 429):
            return limited(f"Codex is at a usage limit: {detail}", is_own=kind in _NO_CAPACITY)
        if kind == "contextWindowExceeded":
            return Verdict(Status.FAILED, Reason.ERROR, f"Codex reported: {detail}", Setback.SESSION_FULL)
        names_model = re.search(r"(?i)model.*(not (exist|found|supported))|model_not_found", detail)
        if not self._has_replied and (kind == "modelNotFound" or names_model):
            return verdicts.refused_model("Codex", detail)
        if not self._has_replied and not status and re.search("(?i)error sending request|connection", detail):
            return verdicts.unreachable("Codex", detail)
        return Verdict(Status.FAILED, Reason.ERROR, f"Codex reported: {detail}")


def _as_asked(command: str) -> str:
    """Without the shell that Codex puts around a command."""
    with suppress(ValueError):
        if len(words := shlex.split(command)) == 3 and words[1] in ("-c", "-lc"):
            return words[2]
    return command
