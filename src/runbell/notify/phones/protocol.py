"""What Runbell needs of a service."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

# What a button sends: the name of its choice, and a secret.
BUTTON_TOKEN = re.compile(r"[a-z_]+-[0-9a-f]{32}")


class Answer(NamedTuple):
    id: str  # the service's, by which one that is delivered again is known
    sent_at: float
    token: str  # a button's, or that of the notice which it replies to; empty for neither
    text: str = ""


class Heard(NamedTuple):
    answers: list[Answer]
    up_to: float = 0  # all that was sent before this time has now been heard


class Sent(NamedTuple):
    id: str
    reply_token: str  # what a typed reply to it will come with


class Phone(Protocol):
    bytes_in_view: int  # how much of a message is seen beside its buttons
    is_shared: bool  # other programs may write there too, so what is not understood gets no word

    def is_private(self) -> bool:
        """Whether strangers are kept from reading, and so from pressing buttons. Asks the service."""

    def send(self, title: str, body: str, buttons: Mapping[str, str] = {}, takes_reply: bool = False) -> Sent:
        """`buttons` has a token for each label."""

    def listen(self) -> Iterator[Heard]:
        """Until the connection fails. The service may forget an answer once the next one is asked for."""
