"""What a provider's error means for the run."""

import math
import os
import re
from datetime import datetime

from pydantic_ai import exceptions as errors

from runbell.base.vocabulary import Reason, Status
from runbell.engines.builtin.job import TITLE
from runbell.engines.builtin.providers import Choice, saving_advice
from runbell.engines.events import Verdict
from runbell.engines.shared import verdicts
from runbell.engines.shared.limits import OVERLOADED, SHORT_WAIT_SECONDS, limited, stated_reset


class CutShort(errors.AgentRunError):
    """The reply ended before the provider had said that it was whole."""


def short_wait(error: errors.AgentRunError) -> float | None:
    """What a rate limit asks for, if that is better waited out than the run held."""
    wait = _asked_wait(error) if _is_limit(error) else None
    return wait if wait is not None and wait <= SHORT_WAIT_SECONDS else None


def is_temporary(error: errors.AgentRunError) -> bool:
    """Whether asking again at once could help."""
    if _is_limit(error) or isinstance(error, errors.ModelTimeoutError):
        return False
    temporary = CutShort | errors.ModelConnectionError | errors.ModelInvalidResponseError
    return isinstance(error, temporary | errors.ModelUnavailableError) or _status(error) >= 500


def verdict_for(error: errors.AgentRunError, choice: Choice) -> Verdict:
    said = _words(error, os.environ.get(choice.key_variable, "").strip())
    if _is_limit(error):
        retry = f" Retry-After: {math.ceil(wait)}" if (wait := _asked_wait(error)) else ""
        return limited(f"{choice.model} is at a rate limit or quota ({said}).{retry}")
    if _status(error) == OVERLOADED:
        return limited(f"{choice.model} is overloaded ({said}).", is_own=True)
    if isinstance(error, errors.ModelAuthenticationError) or _status(error) in (401, 403):
        advice = saving_advice(choice.key_variable, os.environ)
        return Verdict(Status.BLOCKED, Reason.AUTH, f"{choice.key_variable} was refused ({said}). {advice}")
    if isinstance(error, errors.ModelNotFoundError) or _status(error) == 404:
        return verdicts.refused_model(TITLE, said)
    if isinstance(error, errors.ModelContextWindowExceededError):
        fix = "Attach less, narrow the task, or start afresh under another `session_name`."
        return Verdict(
            Status.FAILED, Reason.ERROR, f"The conversation is too long for {choice.model} ({said}). {fix}"
        )
    if isinstance(error, errors.ModelTimeoutError) and not _never_connected(error):
        return Verdict(
            Status.FAILED, Reason.IDLE, f"{choice.model} fell silent. Raise `idle_timeout` if it is slow."
        )
    if _never_connected(error):
        return verdicts.unreachable(TITLE, f"{choice.model}: {said}")
    if isinstance(error, errors.ModelEmptyResponseError):
        return verdicts.EMPTY
    return Verdict(Status.FAILED, Reason.ERROR, f"{choice.model} gave no usable reply: {said}")


def _status(error: Exception) -> int:
    return error.status_code if isinstance(error, errors.ModelHTTPError) else 0


def _is_limit(error: Exception) -> bool:
    limits = errors.ModelRateLimitError | errors.ModelQuotaExceededError
    return isinstance(error, limits) or _status(error) in (402, 429)


def _asked_wait(error: errors.AgentRunError) -> float | None:
    if isinstance(error, errors.ModelAPIError) and error.retry_after is not None:
        return error.retry_after
    now = datetime.now().astimezone()
    reset = stated_reset(_words(error, ""), now)
    return None if reset is None else reset - now.timestamp()


def _never_connected(error: BaseException | None) -> bool:
    """By name, since the SDKs do not share one HTTP library."""
    while error and type(error).__name__ not in ("ConnectError", "ConnectTimeout", "ProxyError"):
        error = error.__cause__
    return error is not None


def _words(error: errors.AgentRunError, key: str) -> str:
    text = error.message
    if isinstance(error, errors.ModelHTTPError):
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        text = f"HTTP {error.status_code}: {body.get('message', body) if isinstance(body, dict) else body}"
    # Some servers repeat the key that they refuse.
    text = re.sub(rf"\b{re.escape(key)}\b", "[secret]", text) if len(key) > 11 else text
    return " ".join(text.split())[:1500]
