"""Reading `opencode run --format json`, with the lines that `plugin.js` adds to it."""

import re
import time
from collections.abc import Iterable
from typing import Any

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import (
    Denial,
    Denied,
    Event,
    Message,
    Session,
    Spent,
    Step,
    Tool,
    Usage,
    Verdict,
    excerpt,
)
from runbell.engines.guard.policy import Guard, is_refusal
from runbell.engines.opencode.login import account_of
from runbell.engines.opencode.own_rules import line_allowing
from runbell.engines.protocol import Command, Request
from runbell.engines.shared.json_attempt import JsonAttempt
from runbell.engines.shared.limits import OVERLOADED, is_limit, limited
from runbell.engines.shared.verdicts import (
    bad_login,
    dead_server,
    lost_session,
    unknown_choice,
    unknown_server,
    unreachable,
)

_REFUSED_BY_OPENCODE = re.compile(
    r"The user has specified a rule|The user rejected permission|unavailable tool"
)
_NO_CONNECTION = re.compile(r"Cannot connect to API|Unable to connect|ECONNREFUSED|ENOTFOUND|EAI_AGAIN")
_LOGIN = "opencode auth login"


class OpenCodeAttempt(JsonAttempt):
    ready = False

    def __init__(self, command: Command, request: Request, guard: Guard) -> None:
        super().__init__(command, request, guard)
        self._worktree = ""
        self._is_priced = False
        self._has_replied = False
        self._texts: list[str] = []
        self._last_reason: str | None = None
        self._last_call_refused = False

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        if self.hopeless and not self._has_replied:
            return  # what it does while it is being ended, such as compacting, is no work on the task
        part = record.get("part") or {}
        match record.get("type"):
            case "runbell.ready":
                self.ready, self._worktree = True, record["worktree"]
            case "runbell.model":
                self._is_priced = record["priced"]
                self.account = account_of(self.request, record["model"].partition("/")[0])
                yield Session(model=record["model"], is_priced=self._is_priced)
            case "runbell.session":
                yield Session(session_id=record["sessionID"])
            case "runbell.unknown":
                self.give_up(unknown_choice("OpenCode", record["what"], record["asked"], record["valid"]))
            case "runbell.elsewhere":
                error = f"The session belongs to {record['directory']}, and OpenCode continues it only there."
                self.give_up(Verdict(Status.BLOCKED, Reason.CWD, error, retry=Setback.SESSION_LOST))
            case "runbell.no_server":
                self.give_up(unknown_server("OpenCode", record["name"], record["valid"]))
            case "runbell.dead_server":
                self.give_up(dead_server("OpenCode", record["name"], record["cause"]))
            case "runbell.turn":
                self.count_turn()
            case "runbell.began":
                yield self.call_began(record["tool"], record["args"])
            case "runbell.retry":
                # Once work has begun, a blip is better left to OpenCode's own retries.
                if (
                    not self._has_replied
                    and record["attempt"] > 1
                    and _NO_CONNECTION.search(record["message"])
                ):
                    self.give_up(unreachable("OpenCode", record["message"]))
                elif not _NO_CONNECTION.search(message := record["message"]):
                    # It does not tell the status. Only a limit makes a provider ask for a long wait.
                    wait = record["next"] / 1000 - time.time()
                    if is_limit(message) or wait > 60:
                        tries = record["attempt"]
                        self.watch_limit(
                            "OpenCode", message, tries=tries, wait=wait, has_worked=self._has_replied
                        )
            case "runbell.subagent_step":
                yield Spent(self._usage(part))
            case "step_start":
                self._has_replied, self.answered, self._texts = True, False, []
            case "text" if part["text"].strip():
                self._texts.append(part["text"])
                self.output = "\n\n".join(self._texts)
                yield Message(part["text"])
            case "tool_use":
                yield from self._tool(part["tool"], part["state"])
            case "step_finish":
                self._last_reason = part["reason"]
                if part["reason"] == "stop":
                    self.answered, self.output = True, "\n\n".join(self._texts)
                yield Step(self._usage(part))
            case "error" if record["error"].get("name") == "ContextOverflowError" and not self._has_replied:
                # It would compact and try again without end.
                self.give_up(_verdict_of(record["error"]))
            case "error":
                self.failure = self.failure or _verdict_of(record["error"])

    def verdict(self, exit_code: int | None) -> Verdict:
        if self.failure:
            return self.failure
        if "Session not found" in self.complaints:
            return lost_session("OpenCode")
        if not self.ready:
            return Verdict(
                Status.BLOCKED,
                Reason.ENGINE,
                f"OpenCode did not get as far as the prompt. {self.complaints}".strip(),
            )
        if self._last_reason == "stop" and not exit_code:
            return Verdict(Status.COMPLETED)
        if self._last_call_refused and not exit_code:
            return Verdict(Status.FAILED, Reason.DENIED, "OpenCode stopped when a tool call was refused.")
        ending = (
            f"exited with code {exit_code}"
            if exit_code
            else f"stopped early ({self._last_reason or 'no reply'})"
        )
        return Verdict(Status.FAILED, Reason.ERROR, f"OpenCode {ending}. {self.complaints}".strip())

    def _tool(self, name: str, state: dict[str, Any]) -> Iterable[Event]:
        arguments, error = state.get("input") or {}, state.get("error", "")
        if name == "invalid":  # a call to a tool that a rule has hidden, or with malformed arguments
            name, error, arguments = arguments.get("tool", name), arguments.get("error", "invalid"), None
        target = self.guard.target_of(name, arguments)
        yield from self.guard.refusals()
        self._last_call_refused = is_refusal(error) or bool(_REFUSED_BY_OPENCODE.search(error))
        if not self._last_call_refused:
            is_ok = not error and not (state.get("metadata") or {}).get("exit")
            yield Tool(name, target, is_ok, excerpt(error or state.get("output", "")))
        elif not is_refusal(error):
            yield Denied(Denial(name, target, line_allowing(self.request, name, arguments, self._worktree)))

    def _usage(self, part: dict[str, Any]) -> Usage:
        tokens = part["tokens"]
        return Usage(
            tokens["input"] + tokens["cache"]["write"],
            tokens["output"] + tokens["reasoning"],
            tokens["cache"]["read"],
            # OpenCode reports 0 for a model whose price it does not know.
            part["cost"] if part["cost"] or self._is_priced else None,
        )


def _verdict_of(error: dict[str, Any]) -> Verdict:
    data = error.get("data") or {}
    message = str(data.get("message") or error.get("name"))
    if data.get("statusCode") in (401, 403) or error.get("name") == "ProviderAuthError":
        return bad_login("OpenCode", message, _LOGIN)
    if re.search(r"(?i)token refresh failed\W+40[013]", message):  # which has no status of its own
        return bad_login("OpenCode", message, _LOGIN, None)
    if data.get("statusCode") in (402, 429, OVERLOADED):
        return limited(f"OpenCode is at a usage limit: {message}", is_own=data["statusCode"] == OVERLOADED)
    if _NO_CONNECTION.search(message):
        return unreachable("OpenCode", message)
    retry = Setback.SESSION_FULL if error.get("name") == "ContextOverflowError" else None
    return Verdict(Status.FAILED, Reason.ERROR, f"OpenCode reported: {message}", retry)
