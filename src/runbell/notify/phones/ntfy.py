"""ntfy. A button publishes its token to the notice's own topic, and a typed reply starts with a code."""

import re
import secrets
from collections.abc import Iterator, Mapping

import httpx2
import msgspec

from runbell.base.errors import BadInput, RunbellError
from runbell.notify.fitting import NTFY_MESSAGE_BYTES, cleaned, fitted
from runbell.notify.network import TIMEOUT_SECONDS, reaching
from runbell.notify.phones.link import Link
from runbell.notify.phones.protocol import BUTTON_TOKEN, Answer, Heard, Sent

_REQUEST_BYTES = 8000
_SILENCE_SECONDS = 60  # the server sends a sign of life every 45
_CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_TYPED = re.compile(rf"([{_CODE_LETTERS}]{{6}})[\s:,.]+(.+)", re.DOTALL | re.IGNORECASE)
_REFUSED = (401, 403)


class _Event(msgspec.Struct):
    id: str
    time: float
    event: str
    title: str = ""
    message: str = ""


class Ntfy:
    bytes_in_view = 400  # the buttons are on the notification, which shows only the start of a message
    is_shared = True

    def __init__(self, link: Link) -> None:
        self._link = link
        self._url = f"{link.server}/{link.chat}"
        self._login = {"Authorization": link.secret} if link.secret else {}
        self._since = link.greeting  # once the server has forgotten that message, it sends all that it has

    def is_private(self) -> bool:
        return not self._may_read({})

    def greet(self, title: str, body: str) -> str:
        """Proves that the topic can be read, and that a button could write to it."""
        if not self._may_read(self._login):
            raise BadInput(
                "ntfy refused to show that topic. Give a login that may read and write it: "
                "ntfys://USER:PASSWORD@HOST/TOPIC or ntfys://TOKEN@HOST/TOPIC."
            )
        reply = self._publish(
            {"topic": self._link.chat, "title": title, "message": body}, self._buttons_login()
        )
        if reply.status_code in _REFUSED:
            raise BadInput(
                "Buttons could not write to that topic. Let your login write to it, and keep others from "
                "reading it, since each button holds that login."
            )
        return _event(_checked(reply).content).id

    def send(self, title: str, body: str, buttons: Mapping[str, str] = {}, takes_reply: bool = False) -> Sent:
        title, body = cleaned(title, body)
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(6))
        ending = f"\n\nTo reply, send this topic a message that starts with {code}" if takes_reply else ""
        # At the lowest priority, so that a press does not ring the phone.
        press = {"action": "http", "url": self._url, "clear": True}
        press["headers"] = {"Priority": "min"} | (self._buttons_login() if buttons else {})
        actions = [press | {"label": label, "body": token} for label, token in buttons.items()]

        def message(text: str) -> dict[str, object]:
            return {"topic": self._link.chat, "title": title, "message": text + ending, "actions": actions}

        def fits(text: str) -> bool:
            is_short = len((text + ending).encode()) <= NTFY_MESSAGE_BYTES
            return is_short and len(msgspec.json.encode(message(text))) <= _REQUEST_BYTES

        reply = _checked(self._publish(message(fitted(body, fits)), self._login))
        return Sent(_event(reply.content).id, code)

    def listen(self) -> Iterator[Heard]:
        url = f"{self._url}/json?since={self._since}"
        with (
            reaching("ntfy"),
            httpx2.stream("GET", url, headers=self._login, timeout=_SILENCE_SECONDS) as reply,
        ):
            for event in map(_event, _lines(_checked(reply))):
                if event.event == "message":
                    yield Heard(list(_answers_in(event)))
                    self._since = event.id
                else:  # what the server has kept comes after `open`, and before any `keepalive`
                    yield Heard([], event.time if event.event == "keepalive" else 0)

    def _buttons_login(self) -> dict[str, str]:
        """Whoever can read a notice can read its buttons' headers."""
        return self._login if self._login and self.is_private() else {}

    def _may_read(self, login: dict[str, str]) -> bool:
        with reaching("ntfy"):
            reply = httpx2.get(f"{self._url}/json?poll=1&since=none", headers=login, timeout=TIMEOUT_SECONDS)
        return reply.status_code not in _REFUSED and _checked(reply).is_success

    def _publish(self, message: dict[str, object], login: dict[str, str]) -> httpx2.Response:
        with reaching("ntfy"):
            content = msgspec.json.encode(message)
            return httpx2.post(self._link.server, content=content, headers=login, timeout=TIMEOUT_SECONDS)


def _answers_in(event: _Event) -> Iterator[Answer]:
    text = "" if event.title.startswith("Runbell") else event.message.strip()  # a notice is no answer
    if BUTTON_TOKEN.fullmatch(text):
        yield Answer(event.id, event.time, text)
    elif typed := _TYPED.fullmatch(text):
        yield Answer(event.id, event.time, typed[1].lower(), typed[2])


def _lines(reply: httpx2.Response) -> Iterator[bytes]:
    """Not `iter_lines`, which also breaks at characters that JSON leaves as they are."""
    rest = b""
    for chunk in reply.iter_bytes():
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole


def _event(line: bytes) -> _Event:
    try:
        return msgspec.json.decode(line, type=_Event)
    except msgspec.DecodeError:
        raise RunbellError("The server did not answer as ntfy does. Check its address.") from None


def _checked(reply: httpx2.Response) -> httpx2.Response:
    if not reply.is_success:
        fix = " Check the login, and link again." if reply.status_code in _REFUSED else ""
        raise RunbellError(f"ntfy answered HTTP {reply.status_code}.{fix}")
    return reply
