"""Sending one message to one address. A failure is a `RunbellError` that holds nothing of the address."""

import html
import json
import logging
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import apprise
import httpx2

from runbell.base.errors import BadInput, RunbellError
from runbell.notify.addresses import DESKTOP, service_of
from runbell.notify.fitting import NTFY_MESSAGE_BYTES, cleaned, fitted
from runbell.notify.network import TIMEOUT_SECONDS, reaching

_DESKTOP_LENGTH = 500
_TYPES = {
    "failure": "failure",
    "pause": "failure",
    "block": "failure",
    "approval": "warning",
    "question": "warning",
}
# These carry text as it is. Chat services find mentions and disguised links in it.
_VERBATIM = re.compile(r"(json|form|xml|mailto|ntfy|tgram)s?")
_MARKUP = re.compile(r"<(?=[!@#]|\w+:)|(?<!\w)@(?=\w)|\](?=\()")

logging.getLogger("apprise").propagate = False  # its lines hold addresses


def check(address: str) -> None:
    if address != DESKTOP and not apprise_service(address) and not _is_web(address):
        raise BadInput(
            f"{service_of(address)} is not understood. Use `desktop`, a webhook's https:// URL, or one of "
            "apprise's, such as ntfys://host/topic or mailtos://user:password@host."
        )


def send(address: str, title: str, body: str, kind: str, env: Mapping[str, str]) -> None:
    check(address)
    title, body = cleaned(title, body)
    if address == DESKTOP:
        _show_on_desktop(title, fitted(body, lambda text: len(text) <= _DESKTOP_LENGTH), env)
    elif service := apprise_service(address):
        _through_apprise(service, title, body, kind)
    else:
        _call("POST", address, {"title": title, "message": body, "type": kind})


def ping(address: str) -> None:
    if not _is_web(address):
        raise BadInput("`ping` takes an http:// or https:// URL.")
    _call("GET", address)


def apprise_service(address: str) -> Any:
    return apprise.Apprise.instantiate(
        address, asset=apprise.AppriseAsset(app_id="Runbell", app_desc="Runbell")
    )


def _is_web(address: str) -> bool:
    return bool(re.fullmatch(r"https?://\S+", address))


def _through_apprise(service: Any, title: str, body: str, kind: str) -> None:
    scheme = service.url(privacy=True).partition(":")[0]
    if not _VERBATIM.fullmatch(scheme):
        title, body = (_MARKUP.sub("\\g<0>\u200b", text) for text in (title, body))
    body = fitted(body, lambda text: _fits(service, scheme, title, text))
    told = apprise.Apprise(service).notify(
        body, title, _TYPES.get(kind, "success"), "text", timeout=4 * TIMEOUT_SECONDS
    )
    if not told:
        status = re.search(r"error=(\d{3})\b", " ".join(str(entry.message) for entry in told.logs()))
        raise RunbellError(
            f"{scheme} answered HTTP {status[1]}." if status else f"{scheme} did not take the message."
        )


def _fits(service: Any, scheme: str, title: str, body: str) -> bool:
    if scheme.startswith("ntfy"):
        # Apprise sends JSON in ASCII, and makes an attachment of a long request.
        is_short = len(json.dumps([title, body])) <= service.body_maxlen
        return is_short and len(body.encode()) <= NTFY_MESSAGE_BYTES
    length = len(html.escape(body).encode("utf-16-le")) // 2 if scheme == "tgram" else len(body)
    return length <= max(int(service.body_maxlen) - len(title) - 32, 40)


def _call(method: str, url: str, payload: object = None) -> None:
    with reaching("The server"):
        reply = httpx2.request(
            method, url, json=payload, timeout=TIMEOUT_SECONDS, follow_redirects=method == "GET"
        )
    if not reply.is_success:
        raise RunbellError(f"The server answered HTTP {reply.status_code}.")


def _show_on_desktop(title: str, body: str, env: Mapping[str, str]) -> None:
    if sys.platform == "win32":
        if not (service := apprise_service("windows://")):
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
        subprocess.run(command, env=env, check=True, timeout=TIMEOUT_SECONDS, capture_output=True)
    except FileNotFoundError:
        raise _needs(command[0]) from None
    except subprocess.SubprocessError:
        raise RunbellError(f"{command[0]} found no desktop. Is someone logged in?") from None


def _needs(program: str) -> RunbellError:
    return RunbellError(f"Desktop notifications need {program}. Install it.")
