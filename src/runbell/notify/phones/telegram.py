"""A private chat with a Telegram bot.

A button is a link that sends `/start TOKEN` as a message, which Telegram keeps for a day. It would forget
the press of a callback button within minutes, long before a laptop wakes.
"""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import httpx2

from runbell.base.errors import RunbellError
from runbell.notify.fitting import cleaned, fitted
from runbell.notify.network import TIMEOUT_SECONDS, reaching
from runbell.notify.phones.link import Link
from runbell.notify.phones.protocol import BUTTON_TOKEN, Answer, Heard, Sent

_MESSAGE_UNITS = 4096  # of UTF-16
_POLL_SECONDS = 45
_FIXES = {
    400: "Check the chat's id, or leave it out, and link again.",
    401: "Check the bot's token, and link again.",
    403: "Open the bot's chat, and start or unblock it.",
    409: "Another program or a webhook takes this bot's messages. Give Runbell a bot of its own.",
}

_Message = dict[str, Any]


class Telegram:
    bytes_in_view = 3000
    is_shared = False

    def __init__(self, link: Link) -> None:
        self._link = link

    def is_private(self) -> bool:
        return True

    def bot_name(self) -> str:
        return str(self._call("getMe")["username"])

    def start_url(self, token: str) -> str:
        return f"https://t.me/{self._link.bot}?start={token}"

    def chat_that_starts(self, token: str, deadline: float) -> str | None:
        """Waits for someone to follow `start_url`."""
        for messages, asked_at in self._messages():
            for message in filter(_is_in_person, messages):
                if message.get("text") == f"/start {token}":
                    return str(message["chat"]["id"])
            if asked_at > deadline:
                break
        return None

    def send(self, title: str, body: str, buttons: Mapping[str, str] = {}, takes_reply: bool = False) -> Sent:
        title, body = cleaned(title, body)
        ending = "\n\nTo answer, reply to this message." if takes_reply else ""
        text = title if body == title else f"{title}\n\n{body}"
        text = fitted(text, lambda each: len((each + ending).encode("utf-16-le")) <= 2 * _MESSAGE_UNITS)
        rows = [[{"text": label, "url": self.start_url(token)}] for label, token in buttons.items()]
        sent = self._call(
            "sendMessage",
            chat_id=int(self._link.chat),
            text=text + ending,
            link_preview_options={"is_disabled": True},  # or Telegram would fetch whatever an agent links to
            reply_markup={"inline_keyboard": rows},
        )
        return Sent(str(sent["message_id"]), str(sent["message_id"]))

    def listen(self) -> Iterator[Heard]:
        for messages, asked_at in self._messages():
            answers = [_answer(each) for each in messages if self._is_from_the_person(each)]
            yield Heard(answers, 0 if messages else asked_at)

    def _is_from_the_person(self, message: _Message) -> bool:
        is_new = message["message_id"] > int(self._link.greeting)
        return str(message["chat"]["id"]) == self._link.chat and is_new and _is_in_person(message)

    def _messages(self) -> Iterator[tuple[list[_Message], float]]:
        # An offset discards what is before it, and ids start anywhere after a quiet week. So none is kept.
        seen: dict[str, int] = {}
        while True:
            asked_at = time.time()
            updates = self._call("getUpdates", timeout=_POLL_SECONDS, allowed_updates=["message"], **seen)
            yield [each["message"] for each in updates if "message" in each], asked_at
            seen = {"offset": updates[-1]["update_id"] + 1} if updates else {}

    def _call(self, method: str, **parameters: Any) -> Any:
        url = f"{self._link.server}/bot{self._link.secret}/{method}"
        with reaching("Telegram"):
            reply = httpx2.post(url, json=parameters, timeout=parameters.get("timeout", 0) + TIMEOUT_SECONDS)
        if not reply.is_success:
            fix = _FIXES.get(reply.status_code, "")
            raise RunbellError(f"Telegram answered HTTP {reply.status_code}. {fix}".strip())
        try:
            return reply.json()["result"]
        except (ValueError, KeyError):
            raise RunbellError("The server did not answer as Telegram does. Check its address.") from None


def _is_in_person(message: _Message) -> bool:
    """In a private chat, whose id is the person's own, and not passed on from someone else."""
    return message.get("from", {}).get("id") == message["chat"]["id"] and "forward_origin" not in message


def _answer(message: _Message) -> Answer:
    own_id, text = str(message["message_id"]), message.get("text", "")
    if BUTTON_TOKEN.fullmatch(token := text.removeprefix("/start ")):
        return Answer(own_id, message["date"], token)
    replied_to = message.get("reply_to_message", {}).get("message_id", "") if text else ""
    return Answer(own_id, message["date"], str(replied_to), text)
