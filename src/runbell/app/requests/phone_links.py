"""Linking the one chat or topic from which a person answers notices."""

import secrets
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.base import doorbell
from runbell.base.environment import read_env_file
from runbell.base.errors import BadInput, RunbellError
from runbell.base.files import write_atomically
from runbell.notify.addresses import PHONE, filled
from runbell.notify.network import use_network_of
from runbell.notify.phones.link import Link
from runbell.notify.phones.ntfy import Ntfy
from runbell.notify.phones.services import parse_link
from runbell.notify.phones.telegram import Telegram
from runbell.store import notices, offers
from runbell.store.database import transaction

_START_MINUTES = 5
_GREETING = ("Runbell: linked", "Notices now come here, with buttons to answer them.")


def link(app: App, address: str, show_url: Callable[[str], None]) -> Link:
    """Variables are filled in now, so that changing one later redirects nothing."""
    authority.permit(app, Action.ADMINISTER)
    if app.home.phone.exists():
        raise BadInput("A phone is linked already. Use `runbell notify unlink` first.")
    variables = read_env_file(app.home.env)
    use_network_of(variables)
    new = parse_link(filled(address, variables))
    if new.service == "ntfy":
        greeting = Ntfy(new).greet(*_GREETING)
    else:
        new = replace(new, bot=Telegram(new).bot_name())
        new = replace(new, chat=new.chat or _chat_of_the_person(Telegram(new), show_url))
        greeting = Telegram(new).send(*_GREETING).id
    offers.drop_all(app.db)
    write_atomically(app.home.phone, msgspec.json.encode(new := replace(new, greeting=greeting)))
    return new


def unlink(app: App) -> bool:
    """False when none was linked."""
    authority.permit(app, Action.ADMINISTER)
    was_linked = app.home.phone.exists()
    app.home.phone.unlink(missing_ok=True)
    with transaction(app.db):
        offers.drop_all(app.db)
        notices.give_up(app.db, PHONE, "The phone was unlinked.")
    doorbell.ring(app.home.doorbell)
    return was_linked


def _chat_of_the_person(bot: Telegram, show_url: Callable[[str], None]) -> str:
    """Anyone can write to a bot, but only the person sees this token."""
    token = secrets.token_hex(8)
    show_url(bot.start_url(token))
    if not (chat := bot.chat_that_starts(token, time.time() + _START_MINUTES * 60)):
        raise RunbellError(f"Nobody followed the link in {_START_MINUTES} minutes. Try again.")
    return chat
