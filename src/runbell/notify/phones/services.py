"""From an address to a link, and from a link to its service."""

import re
from base64 import b64encode

from runbell.base.errors import BadInput
from runbell.notify.phones.link import Link
from runbell.notify.phones.ntfy import Ntfy
from runbell.notify.phones.protocol import Phone
from runbell.notify.phones.telegram import Telegram

_TELEGRAM = re.compile(
    r"(?:tgram://)?(?:bot)?(?P<token>\d+:[\w-]+)(?:/(?P<chat>[^/?]+))?/?"
    r"(?:\?(?:(?:.*&)?server=(?P<server>https?://[^&\s]+))?.*)?"
)


def phone_of(link: Link) -> Phone:
    return Ntfy(link) if link.service == "ntfy" else Telegram(link)


def parse_link(address: str) -> Link:
    """Addresses are written as in `notify`. Telegram's may leave out the chat."""
    if found := _TELEGRAM.fullmatch(address):
        if found["chat"] and not found["chat"].isdecimal():
            raise BadInput("Only one person's own chat can be linked, not a group. Leave the chat out.")
        server = (found["server"] or "https://api.telegram.org").rstrip("/")
        return Link("Telegram", address, server, found["token"], found["chat"] or "")
    from runbell.notify.sending import apprise_service  # slow to load

    ntfy = apprise_service(address)
    if getattr(ntfy, "protocol", None) != "ntfy" or len(ntfy.topics) != 1:
        raise BadInput("Give one ntfy topic or a Telegram bot: ntfys://HOST/TOPIC or tgram://BOT_TOKEN.")
    port = f":{ntfy.port}" if ntfy.port else ""
    server = f"http{'s' * ntfy.secure}://{ntfy.host}{port}" if ntfy.host else ntfy.cloud_notify_url
    basic = ntfy.request_auth and f"Basic {b64encode(':'.join(ntfy.request_auth).encode()).decode()}"
    return Link(
        "ntfy", address, server, f"Bearer {ntfy.token}" if ntfy.token else basic or "", ntfy.topics[0]
    )
