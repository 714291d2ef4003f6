"""What an agent's error means. The protocol has a code only for a missing login, so the text must tell."""

import re

from msgspec.structs import replace

from runbell.base.vocabulary import Reason, Status
from runbell.engines.acp.known import Profile
from runbell.engines.acp.messages import AUTH_REQUIRED, Fault
from runbell.engines.events import Verdict
from runbell.engines.shared import verdicts
from runbell.engines.shared.limits import is_limit, limited

_ERROR_AS_ANSWER = re.compile(r"(?i)\s*((\w+ )?error:|ran into this error).*")
_LOGIN = re.compile(
    r"(?i)\b401\b|unauthori[sz]ed|authenticat|not (logged|signed) in"
    r"|(invalid|incorrect|missing|no) (\w+ )?api.?key"
)
_MODEL = re.compile(r"(?i)model.*(not (exist|found|supported))|model_not_found|(unknown|invalid) model")
_NO_CONNECTION = re.compile(
    r"(?i)connection (error|refused)|connecterror|fetch failed|ECONNREFUSED|ENOTFOUND"
)
_STOPS = {
    "max_tokens": "its answer reached the model's limit of tokens",
    "max_turn_requests": "it reached its own limit of turns",
    "refusal": "its model refused to go on",
    "cancelled": "it cancelled the turn itself",
}


def verdict_of(profile: Profile, method: str, fault: Fault) -> Verdict:
    title, detail = profile.title, str(fault)
    if fault.code == 429 or _names_a_limit(detail):
        return limited(f"{title} is at a usage limit: {detail}")
    if fault.code in (AUTH_REQUIRED, 401) or _LOGIN.search(detail):
        return verdicts.bad_login(title, detail, profile.login)
    if method == "initialize":
        return no_protocol(title, f"it refused the greeting ({detail})")
    if method in ("session/load", "session/resume"):
        lost = verdicts.lost_session(title)
        return replace(lost, error=f"{lost.error} It said: {detail}")
    if method in ("session/set_model", "session/set_config_option") or _MODEL.search(detail):
        return verdicts.refused_model(title, detail)
    if _NO_CONNECTION.search(detail):
        return verdicts.unreachable(title, detail)
    if method != "session/prompt":
        return Verdict(Status.BLOCKED, Reason.ENGINE, f"{title} could not start a session: {detail}")
    if "empty response" in detail:
        return verdicts.EMPTY
    return Verdict(Status.FAILED, Reason.ERROR, f"{title} reported: {detail}")


def is_error(answer: str, *, has_worked: bool) -> bool:
    """Some agents end their turn in good order, with their provider's error for an answer.

    After work it may as well be a report on that work, so then only a usage limit counts.
    """
    first_line = _ERROR_AS_ANSWER.match(answer)
    return bool(first_line and (not has_worked or _names_a_limit(first_line[0])))


def _names_a_limit(text: str) -> bool:
    return bool(re.search(r"\b429\b", text)) or is_limit(text)


def stopped(title: str, stop_reason: str) -> Verdict:
    reason = Reason.TURNS if stop_reason == "max_turn_requests" else Reason.ERROR
    return Verdict(
        Status.FAILED, reason, f"{title} stopped early: {_STOPS.get(stop_reason, stop_reason[:200])}."
    )


def no_protocol(title: str, sign: str, printed: str = "") -> Verdict:
    fault = f"{title} does not speak the Agent Client Protocol: {sign}."
    fix = "Check its version, and the program and arguments in the engine's `acp` setting."
    return Verdict(
        Status.BLOCKED, Reason.ENGINE, f"{fault} {fix}" + (printed and f" It printed: {printed[-500:]}")
    )


def broken(title: str, sign: str) -> Verdict:
    error = f"{title} broke the Agent Client Protocol: {sign}. `runbell logs --raw` has what it printed."
    return Verdict(Status.FAILED, Reason.ERROR, error)


def stalled(title: str, method: str) -> Verdict:
    error = f"{title} gave no answer to `{method}`. Start it in a terminal, to see what it waits for."
    return Verdict(Status.BLOCKED, Reason.ENGINE, error)


def ended_at_once(profile: Profile, ending: str, printed: str) -> Verdict:
    if _LOGIN.search(printed) and "usage:" not in printed.lower():
        return verdicts.bad_login(profile.title, printed[-500:], profile.login)
    return no_protocol(profile.title, f"it {ending} before it had answered", printed)
