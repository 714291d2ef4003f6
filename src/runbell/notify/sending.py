"""Sending one message to one address. A failure is a `RunbellError` that holds nothing of the address."""

import html
import logging
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import apprise
import httpx2

from runbell.base.errors import BadInput, RunbellError
from runbell.base.text import CONTROL
from runbell.notify.addresses import DESKTOP, service_of

_SECONDS = 15
_DESKTOP_LENGTH = 500
_CUT = "… [cut]"
_TYPES = {"failure": "failure", "pause": "failure", "block": "failure", "approval": "warning"}
# These carry text as it is. Chat services find mentions and disguised links in it.
_VERBATIM = re.compile(r"(json|form|xml|mailto|ntfy|tgram)s?")
_MARKUP = re.compile(r"<(?=[!@#]|\w+:)|(?<!\w)@(?=\w)|\](?=\()")
_CONTROL = re.compile(CONTROL)

logging.getLogger("apprise").propagate = False  # its lines hold addresses


def check(address: str) -> None:
    if address != DESKTOP and not _service(address) and not _is_web(address):
        raise BadInput(
            f"{service_of(address)} is not understood. Use `desktop`, a webhook's https:// URL, or one of "
            "apprise's, such as ntfys://host/topic or mailtos://user:password@host."
        )


def send(address: str, title: str, body: str, kind: str, env: Mapping[str, str]) -> None:
    check(address)
    title, body = " ".join(_CONTROL.sub(" ", title).split()), _CONTROL.sub("", body) or title
    if address == DESKTOP:
        _show_on_desktop(title, _fitted(body, _DESKTOP_LENGTH), env)
    elif service := _service(address):
        _through_apprise(service, title, body, kind)
    else:
        _call("POST", address, {"title": title, "message": body, "type": kind})


def ping(address: str) -> None:
    if not _is_web(address):
        raise BadInput("`ping` takes an http:// or https:// URL.")
    _call("GET", address)


def _service(address: str) -> Any:
    return apprise.Apprise.instantiate(
        address, asset=apprise.AppriseAsset(app_id="Runbell", app_desc="Runbell")
    )


def _is_web(address: str) -> bool:
    return bool(re.fullmatch(r"https?://\S+", address))


def _through_apprise(service: Any, title: str, body: str, kind: str) -> None:
    scheme = service.url(privacy=True).partition(":")[0]
    if not _VERBATIM.fullmatch(scheme):
        title, body = (_MARKUP.sub("\\g<0>\u200b", text) for text in (title, body))
    room = service.body_maxlen - len(title) - 32
    while len(html.escape(body) if scheme == "tgram" else body) > max(room, 40):
        body = _fitted(body, min(max(room, 40), len(body) * 9 // 10))
    told = apprise.Apprise(service).notify(
        body, title, _TYPES.get(kind, "success"), "text", timeout=4 * _SECONDS
    )
    if not told:
        status = re.search(r"error=(\d{3})\b", " ".join(str(entry.message) for entry in told.logs()))
        raise RunbellError(
            f"{scheme} answered HTTP {status[1]}." if status else f"{scheme} did not take the message."
        )


def _fitted(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(_CUT)] + _CUT


def _call(method: str, url: str, payload: object = None) -> None:
    try:
        reply = httpx2.request(method, url, json=payload, timeout=_SECONDS, follow_redirects=method == "GET")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise RunbellError(f"The server could not be reached ({type(error).__name__}).") from None
    if not reply.is_success:
        raise RunbellError(f"The server answered HTTP {reply.status_code}.")


def _show_on_desktop(title: str, body: str, env: Mapping[str, str]) -> None:
    if sys.platform == "win32":
        if not (service := _service("windows://")):
            raise _needs("pywin32")
        _through_apprise(service, title, body, "")
        return
    # notify-send reads escapes in the body, and the desktop then reads markup.
    escaped = html.escape(body, False).replace("\\", "\\\\")
    command = ["notify-send", "--app-name=Runbell", "--", title, escaped]
    if sys.platform == "darwin":
        script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
        command = ["osascript", "-e", script, "--", title, body]
    try:
        subprocess.run(command, env=env, check=True, timeout=_SECONDS, capture_output=True)
    except FileNotFoundError:
        raise _needs(command[0]) from None
    except subprocess.SubprocessError:
        raise RunbellError(f"{command[0]} found no desktop. Is someone logged in?") from None


def _needs(program: str) -> RunbellError:
    return RunbellError(f"Desktop notifications need {program}. Install it.")
