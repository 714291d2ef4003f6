"""Reading Gemini CLI's events."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Event, Message, Note, Session, Spent, Step, Usage, Verdict
from runbell.engines.gemini import login
from runbell.engines.gemini.history import Handover
from runbell.engines.gemini.overlay import own_folder
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Command, Halt, Request
from runbell.engines.shared import verdicts
from runbell.engines.shared.asking import output_of
from runbell.engines.shared.json_attempt import JsonAttempt
from runbell.engines.shared.limits import is_limit, limited, stated_reset

_TITLE = "Gemini CLI"
_NOT_SIGNED_IN, _BAD_INPUT = 41, 42
_HTTP_EXITS = {401 % 256, 403 % 256}
_BARRED_PATH = re.compile("not in workspace|is ignored by configured ignore patterns")


class GeminiAttempt(JsonAttempt):
    def __init__(self, command: Command, request: Request, guard: Guard, handover: Handover) -> None:
        super().__init__(command, request, guard)
        self.account = login.account_of(request)
        self._handover = handover
        self._calls: dict[str, dict[str, Any]] = {}
        self._text = ""
        self._has_replied = False

    def before_start(self) -> None:
        self._check_servers()
        self._handover.write()

    def _check_servers(self) -> None:
        """A run says only that some server had trouble, and goes on."""
        if not self.request.servers:
            return
        env = self.command.env
        listing = output_of(self.request, "mcp", "list", env=env, with_stderr=True)
        states = dict(re.findall(r"^\S ([\w-]+)(?: \(from .*?\))?: .* - (\w+)$", listing, re.M))
        for name in self.request.servers:
            if name not in states:
                raise Halt(verdicts.unknown_server(_TITLE, name, list(states)))
            if states[name] != "Connected":
                raise Halt(verdicts.dead_server(_TITLE, name, states[name].lower()))

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        match record.get("type"):
            case "init":
                self.require_guard(_TITLE)
                yield Session(record["session_id"])
            case "message" if record["role"] == "assistant":
                self._has_replied = True
                self._text += record["content"]
                self.output = self._text
            case "tool_use":
                self._has_replied = True
                yield from self._end_of_text()
                if not self._calls:  # every call of a reply is told before any result
                    self.count_turn()
                    yield Step()
                self._calls[record["tool_id"]] = record
                yield self.call_began(record["tool_name"], record["parameters"])
            case "tool_result" if call := self._calls.pop(record["tool_id"], None):
                error = record.get("error") or {}
                output = error.get("message") or record.get("output") or ""
                is_refused = self._is_refused(call["tool_name"], error)
                ok = record["status"] == "success" and "Command exited with code" not in output
                yield from self.call_ended(
                    call["tool_name"], call["parameters"], output, ok=ok, refused_by_agent=is_refused
                )
            case "error" if "Loop detected" in record["message"]:
                # It then reports success.
                self.failure = Verdict(
                    Status.FAILED, Reason.ERROR, "Gemini CLI stopped the model, which was in a loop."
                )
            case "error":
                yield Note(record["message"])
            case "result":
                self.answered, self.output = True, self._text
                yield from self._end_of_text()
                yield from self._usage(record.get("stats") or {})
                if record["status"] != "success":
                    self.failure = self.failure or self._verdict_of(record.get("error") or {})

    def _is_refused(self, tool: str, error: dict[str, Any]) -> bool:
        if error.get("type") == "tool_not_registered":  # a setting hides it, or the model made it up
            return tool in self.guard.policy["toolbox"]
        return error.get("type") == "policy_violation" or bool(_BARRED_PATH.search(error.get("message", "")))

    def read_text(self, line: str) -> None:
        retry = re.match(r"Attempt (\d+) failed", line)
        if retry and int(retry[1]) > 1 and "fetch failed" in line and not self._has_replied:
            self.give_up(verdicts.unreachable(_TITLE, "the connection failed twice."))
        elif retry and ("status 429" in line or is_limit(line)):
            now = datetime.now().astimezone()
            wait = (stated_reset(line, now) or now.timestamp()) - now.timestamp()
            self.watch_limit(_TITLE, line[:300], tries=int(retry[1]), wait=wait, has_worked=self._has_replied)

    def verdict(self, exit_code: int | None) -> Verdict:
        if exit_code == _NOT_SIGNED_IN and (cause := login.why_unreachable(self.request)):
            return verdicts.unreachable(_TITLE, cause)
        if not self.hopeless and exit_code in (_NOT_SIGNED_IN, *_HTTP_EXITS):
            detail = self.failure.error if self.failure else self.complaints.rpartition("\n")[2]
            # It names the settings in its stand-in home, which is about to go.
            told = re.sub(r"\S*/home/\.gemini(?=/)", lambda _: str(own_folder(self.request)), str(detail))
            return self._bad_login(told)
        if not self.hopeless and exit_code == 429 % 256:
            # Only standard error has the provider's own words.
            said = self.failure.error if self.failure else f"{_TITLE} is at a usage limit."
            return limited(str(said), stated_reset(self.complaints, datetime.now().astimezone()))
        if self.failure:
            return self.failure
        if exit_code == _BAD_INPUT and "Error resuming session" in self.complaints:
            return verdicts.lost_session(_TITLE)
        return Verdict(Status.COMPLETED) if self.answered and not exit_code else self.crash(_TITLE, exit_code)

    def _bad_login(self, detail: str) -> Verdict:
        if login.uses_google_login(self.request):  # its own words advise a key, which would not be used
            return verdicts.bad_login(_TITLE, "its Google login is missing or was refused", "gemini", None)
        return verdicts.bad_login(_TITLE, detail, "gemini", login.KEY_VARIABLE)

    def _end_of_text(self) -> Iterable[Event]:
        if self._text.strip():
            yield Message(self._text)
        self._text = ""

    def _usage(self, stats: dict[str, Any]) -> Iterable[Event]:
        if not stats.get("total_tokens"):
            return
        # Its own count of output leaves the model's thoughts out.
        output = stats["total_tokens"] - stats["input_tokens"]
        yield Spent(Usage(stats["input_tokens"] - stats["cached"], output, stats["cached"]))
        if models := stats.get("models"):
            # Its router and its subagents use models too.
            main = max(models, key=lambda name: models[name]["total_tokens"])
            yield Session(model=main)
            asked = self.request.task.model or ""
            if asked.startswith("gemini-") and not any(
                name.startswith(asked) and models[name]["total_tokens"] for name in models
            ):
                yield Note(f"Gemini CLI answered with {main}, not with {asked}.")

    def _verdict_of(self, error: dict[str, Any]) -> Verdict:
        message = error.get("message", "")
        if not message or error.get("type") == "INVALID_STREAM":
            return verdicts.EMPTY
        if "API key not valid" in message or "API_KEY_INVALID" in message:
            return self._bad_login(message)
        if not self._has_replied and ("ModelNotFoundError" in self.complaints or "NOT_FOUND" in message):
            return verdicts.refused_model(_TITLE, message)
        if not self._has_replied and "fetch failed" in message:
            return verdicts.unreachable(_TITLE, message)
        return Verdict(Status.FAILED, Reason.ERROR, f"{_TITLE} reported: {message}")
