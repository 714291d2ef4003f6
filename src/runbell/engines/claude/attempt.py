"""Reading Claude Code's stream of JSON."""

import re
import subprocess
import time
from collections.abc import Iterable
from typing import Any

from runbell.base.vocabulary import Reason, Status
from runbell.engines.claude.control import control, initialize
from runbell.engines.claude.login import KEY_VARIABLE, TOKEN_VARIABLE, account_of, has_login, is_in_keychain
from runbell.engines.claude.shut import NO_WORKTREE
from runbell.engines.events import Event, Message, Note, Session, Spent, Step, Usage, Verdict
from runbell.engines.guard import hook
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Blocked, Command, Halt, Request
from runbell.engines.shared import verdicts
from runbell.engines.shared.asking import START_UP_SECONDS, NoAnswer, Peer
from runbell.engines.shared.hosts import setting, tables
from runbell.engines.shared.json_attempt import JsonAttempt
from runbell.engines.shared.limits import OVERLOADED, limited

_TITLE = "Claude Code"
_SIGN_IN = "claude auth login"
_OUT_OF_EXTRA_USAGE = re.compile("(?i)out of (extra usage|usage credits)")  # a 400 of no kind
# Refusals that it does not mark as such.
_REFUSAL = re.compile(
    r"<tool_use_error>.* is (disabled for this session|not among the tools available here)"
    rf"|Agent type .* denied by permission rule|WorktreeCreate hook failed: .*{NO_WORKTREE}"
)


class ClaudeAttempt(JsonAttempt):
    PROOF = hook.PROOF  # offered by 0.1.0, and `moved.py` cannot add to a class

    def __init__(self, command: Command, request: Request, guard: Guard) -> None:
        super().__init__(command, request, guard)
        self._resets_at: float | None = None
        self._is_on_plan = False
        self._is_past_plan = False
        self._api_error: dict[str, Any] = {}
        self._calls: dict[str, dict[str, Any]] = {}
        self._refused: set[str] = set()
        self._replies: set[str] = set()
        self._last_counted: str | None = None
        self._unsettled = Usage()  # told reply by reply, and told again in the result

    def after_start(self, child: subprocess.Popen[bytes]) -> Iterable[Event]:
        peer, task = Peer(child, "claude"), self.request.task
        with peer.deadline(START_UP_SECONDS):
            try:
                catalog = initialize(peer, self.request, self._watch_start_up)
            except NoAnswer as silence:
                if task.agent and "--agent" in str(silence):
                    raise Blocked(Reason.AGENT, str(silence)) from None
                raise
            # It only warns of an effort that it does not have.
            if refusal := catalog.refusal(_TITLE, task.model, task.effort, task.agent):
                raise Halt(refusal)
            if not self.guard.has_answered:
                fix = (
                    "Unset CLAUDE_CODE_SIMPLE and CLAUDE_CODE_SAFE_MODE, allow hooks, or use another engine."
                )
                raise Blocked(
                    Reason.PERMISSIONS, f"Claude Code runs no hooks here, so no rule would hold. {fix}"
                )
            self._await_servers(peer)
        return ()

    def _watch_start_up(self, record: dict[str, Any]) -> None:
        if account := tables(record, "response", "response", "account"):
            self.account, self._is_on_plan = account_of(account), "subscriptionType" in account
        if record.get("type") == "result":
            raise Halt(self._failure_of(record))

    def _await_servers(self, peer: Peer) -> None:
        waiting = list(self.request.servers)
        while waiting:
            states = {server["name"]: server for server in control(peer, "mcp_status")["mcpServers"]}
            if not (state := states.get(waiting[0] + hook.SWITCHED_ON) or states.get(waiting[0])):
                raise Halt(verdicts.unknown_server(_TITLE, waiting[0], list(states)))
            if state["status"] == "connected":
                waiting.pop(0)
            elif state["status"] == "pending":
                time.sleep(0.1)
            else:
                raise Halt(verdicts.dead_server(_TITLE, waiting[0], state.get("error") or state["status"]))

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        match record.get("type"), record.get("subtype"):
            case "system", "init":
                yield Session(record["session_id"])
            case "system", "permission_denied":
                self._refused.add(record["tool_use_id"])
            case "rate_limit_event", _:
                yield from self._watch_plan(record["rate_limit_info"])
            case "system", "api_retry" if (status := record.get("error_status")) in (429, OVERLOADED):
                self.watch_limit(
                    _TITLE,
                    f"HTTP {status}, {record.get('error')}",
                    tries=record["attempt"],
                    wait=record["retry_delay_ms"] / 1000,
                    has_worked=bool(self._replies),
                    is_own=status == OVERLOADED or self._is_on_plan,  # it never retries a plan's own limit
                )
            case "system", "api_retry" if record["attempt"] > 1:  # the first may only renew a token
                if record.get("error_status") in (401, 403):
                    self.give_up(self._bad_login(f"HTTP {record['error_status']}"))
                elif not record.get("error_status") and not self._replies and record["attempt"] > 2:
                    self.give_up(verdicts.unreachable(_TITLE, "the connection failed three times."))
            case "assistant", _ if record["message"].get("model") != "<synthetic>":
                yield from self._reply(record["message"], is_main=not record.get("parent_tool_use_id"))
            case "assistant", _ if record.get("error") == "authentication_failed":
                self.failure = self.failure or self._bad_login(_text(record["message"]["content"]))
            case "assistant", _ if record.get("error"):
                self._api_error = record
            case "user", _ if isinstance(blocks := record["message"]["content"], list):
                marks = record.get("tool_result_meta") or ()
                self._refused.update(mark["id"] for mark in marks if mark.get("refused_by"))
                for block in (block for block in blocks if block["type"] == "tool_result"):
                    yield from self._tool(block)
            case "result", _:
                self.answered = True
                yield from self._settle_usage(record)
                if record.get("is_error") or record.get("subtype") != "success":
                    self.failure = self.failure or self._failure_of(record)
                else:
                    self.output = record.get("result") or ""

    def verdict(self, exit_code: int | None) -> Verdict:
        if self.failure:
            return self.failure
        return Verdict(Status.COMPLETED) if self.answered and not exit_code else self.crash(_TITLE, exit_code)

    def _watch_plan(self, state: dict[str, Any]) -> Iterable[Event]:
        if state.get("status") == "rejected":
            self._resets_at = state.get("resetsAt")
        if state.get("isUsingOverage") and not self._is_past_plan:
            self._is_past_plan = True
            yield Note("The plan's limit was reached, so Claude Code used the account's paid usage credits.")

    def _bad_login(self, detail: str) -> Verdict:
        if self.account == KEY_VARIABLE or not has_login(self.request):
            return verdicts.bad_login(_TITLE, detail, _SIGN_IN, KEY_VARIABLE)
        if self.request.task.rules.is_confined and is_in_keychain(self.request):
            fix = f"Run `claude setup-token`, and save its token with `runbell env set {TOKEN_VARIABLE}`."
            error = f"A confined run cannot reach {_TITLE}'s login in the keychain. {fix}"
            return Verdict(Status.BLOCKED, Reason.AUTH, error)
        return verdicts.bad_login(_TITLE, detail, _SIGN_IN, None)  # saving a key would change nothing

    def _reply(self, message: dict[str, Any], *, is_main: bool) -> Iterable[Event]:
        """Each block of a reply comes as a message of its own, under the same id."""
        self.answered = False
        if message["id"] not in self._replies:
            self._replies.add(message["id"])
            usage = _usage(message["usage"])
            self._unsettled += usage
            yield from (Session(model=message["model"]), Step(usage)) if is_main else (Spent(usage),)
        for block in message["content"]:
            if block["type"] == "text" and is_main and block["text"].strip():
                self.output = block["text"]
                yield Message(block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = block
                yield self.call_began(block["name"], block["input"])
                if is_main and self._last_counted != message["id"]:
                    self._last_counted = message["id"]
                    self.count_turn()

    def _tool(self, result: dict[str, Any]) -> Iterable[Event]:
        if call := self._calls.pop(result["tool_use_id"], None):
            output = _text(result.get("content") or "")
            ok = not result.get("is_error")
            is_refused = call["id"] in self._refused or (not ok and bool(_REFUSAL.match(output)))
            yield from self.call_ended(
                call["name"], call["input"], output, ok=ok, refused_by_agent=is_refused
            )

    def _settle_usage(self, result: dict[str, Any]) -> Iterable[Event]:
        """`total_cost_usd` is the whole session's, and `usage` leaves subagents out."""
        total = _usage(result.get("usage") or {})
        if by_model := result.get("model_usage_since_last_result"):
            total = sum(map(_priced_usage, by_model.values()), Usage())
        told, self._unsettled = self._unsettled, Usage()
        if total != Usage():
            yield Spent(total - told)

    def _failure_of(self, result: dict[str, Any]) -> Verdict:
        detail = result.get("result") or " ".join(result.get("errors") or ()) or str(result.get("subtype"))
        if "No conversation found" in detail or "--resume requires" in detail:
            return verdicts.lost_session(_TITLE)
        status, kind = result.get("api_error_status"), result.get("api_error")
        reported = Verdict(Status.FAILED, Reason.ERROR, f"{_TITLE} reported: {detail}")
        if status in (401, 403):
            return self._bad_login(detail)
        if kind == "long_context_credits_required" or (status == 429 and "long context" in detail):
            return reported if self._replies else verdicts.refused_model(_TITLE, detail)  # no wait helps
        if status == 404:
            return verdicts.refused_model(_TITLE, detail)
        if kind == "connection_failed" and not self._replies:
            return verdicts.unreachable(_TITLE, detail)
        if kind == "usage_limit_reached":
            is_own = setting(self._api_error, "api_error_params", "limit_kind") == "model"
        elif (
            status == 402
            or self._api_error.get("error") == "billing_error"
            or _OUT_OF_EXTRA_USAGE.search(detail)
        ):
            is_own = False
        elif status in (429, OVERLOADED):
            is_own = status == OVERLOADED or self._is_on_plan
        else:
            return reported
        return limited(f"{_TITLE} is at a usage limit: {detail}", self._resets_at, is_own=is_own)


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _usage(tokens: dict[str, Any]) -> Usage:
    fresh = (tokens.get("input_tokens") or 0) + (tokens.get("cache_creation_input_tokens") or 0)
    return Usage(fresh, tokens.get("output_tokens") or 0, tokens.get("cache_read_input_tokens") or 0)


def _priced_usage(model: dict[str, Any]) -> Usage:
    fresh = model["inputTokens"] + model["cacheCreationInputTokens"]
    # It prices a model that it does not know as if it were its default one.
    cost = None if model.get("costBasis") == "unknown" else model["costUSD"]
    return Usage(fresh, model["outputTokens"], model["cacheReadInputTokens"], cost)
