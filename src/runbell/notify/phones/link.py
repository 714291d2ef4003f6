"""The one chat or topic that a person has linked. It is in no setting or task, so none can redirect it."""

from contextlib import suppress
from typing import Literal

import msgspec

from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.notify.addresses import filled


class Link(msgspec.Struct, frozen=True):
    service: Literal["ntfy", "Telegram"]
    address: str  # as the person gave it
    server: str
    secret: str  # ntfy's Authorization header, if any; the bot's token
    chat: str  # the topic; the chat's id
    bot: str = ""  # its user name
    greeting: str = ""  # the id of Runbell's first message, before which nothing counts


def read_link(home: Home) -> Link | None:
    try:
        return msgspec.json.decode(home.phone.read_bytes(), type=Link)
    except FileNotFoundError:
        return None
    except ValueError:
        raise RunbellError(f"{home.phone} is damaged. Use `runbell notify unlink`, and link again.") from None


def is_linked(home: Home, written: str) -> bool:
    with suppress(RunbellError):
        link = read_link(home)
        return link is not None and link.address == filled(written, read_env_file(home.env))
    return False
