"""Commands for what goes out and what comes in: `notify` and `webhook`."""

import sys
import time

import click

from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput
from runbell.cli.common import json_option, limit_option, name_argument, open_app, wake_daemon
from runbell.cli.output import hint, print_fields, print_json, print_table, say, warn, when

_LISTENER_TIMEOUT_SECONDS = 5


@click.group("notify")
def notify_command() -> None:
    """Try notifications, see what was delivered, and link a phone to answer them."""


@notify_command.command("test")
@click.argument("target", metavar="[NAME|URL]", required=False)
@json_option
def notify_test(target: str | None, as_json: bool) -> None:
    """Send a message to a URL, to a task's addresses, or to the default ones."""
    from runbell.app.runs import announcements, outbox
    from runbell.app.tasks import index
    from runbell.notify.addresses import DESKTOP, service_of

    app = open_app()
    if target and (target == DESKTOP or ":" in target):
        addresses: tuple[str, ...] = (target,)
    else:
        addresses = announcements.recipients(
            app, index.find_rows(app, target, time.time())[0] if target else None
        ).to
    if not addresses:
        raise BadInput(
            "There is nobody to tell. Try `runbell config set defaults.notify desktop`, or give a URL."
        )
    errors = [
        outbox.deliver(app.home, each, "Runbell: a test", "Notifications work.", "test") for each in addresses
    ]
    tried = [
        {"service": service_of(each), "error": error} for each, error in zip(addresses, errors, strict=True)
    ]
    if as_json:
        print_json(tried)
    else:
        say("\n".join(f"{each['service']}: {each['error'] or 'sent'}" for each in tried))
    if any(errors):
        raise click.exceptions.Exit(1)


@notify_command.command("log")
@limit_option
@json_option
def notify_log(limit: int, as_json: bool) -> None:
    """Show recent notifications, and whether they arrived."""
    from runbell.app.views import run_views
    from runbell.store import notices

    app = open_app()
    shown = [run_views.notice_view(app, notice) for notice in notices.recent(app.db, limit)]
    if as_json:
        print_json(shown)
    elif shown:
        columns = ("task", "kind", "service", "state", "attempts", "error")
        rows = [(when(each["created_at"]), *(each[name] for name in columns)) for each in shown]
        print_table(("WHEN", *map(str.upper, columns)), rows, states=(4,))
    else:
        say("Nothing has been sent.")


@notify_command.command("link")
@click.argument("address", metavar="[URL]", required=False)
def notify_link(address: str | None) -> None:
    """Get every notice on your phone, with buttons to answer it.

    URL is ntfys://HOST/TOPIC or tgram://BOT_TOKEN. Without one it is asked for, hidden.
    """
    from runbell.app.requests import phone_links
    from runbell.app.runs.phone_notices import linked_phone
    from runbell.notify.addresses import has_variables

    app = open_app()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("Linking takes a person: use a terminal.")
    address = address or click.prompt("ntfys://HOST/TOPIC or tgram://BOT_TOKEN (hidden)", hide_input=True)
    link = phone_links.link(app, address, lambda url: say(f"Open this in Telegram, and press Start: {url}"))
    say(f"Linked. Every notice now also goes to {link.service}, where you can answer it.")
    if not linked_phone(app.home).is_private():
        warn(
            "Anyone who knows this topic's name can press its buttons and reply to your agents. "
            "So keep the name secret. Allowing a command takes a topic with access control."
        )
    if has_variables(address):
        warn("Runs get the variables in that URL. The link needs them no more: `runbell env unset NAME`.")
    wake_daemon(app)


@notify_command.command("unlink")
def notify_unlink() -> None:
    """Stop telling and hearing the linked phone."""
    from runbell.app.requests import phone_links

    say("Unlinked. Its buttons no longer work." if phone_links.unlink(open_app()) else "No phone is linked.")


@click.command("webhook")
@name_argument
@click.option("--rotate", is_flag=True, help="Replace the secret.")
@json_option
def webhook_command(name: str, rotate: bool, as_json: bool) -> None:
    """Show the URL and the secret of a task's webhook."""
    from runbell.app import daemon_control
    from runbell.app.requests import credentials
    from runbell.app.tasks import checks, index, webhooks

    app = open_app()
    hook = credentials.reveal(app, name, time.time(), rotate=rotate)
    wake_daemon(app)
    deadline = awake_seconds() + _LISTENER_TIMEOUT_SECONDS
    while (
        (daemon := daemon_control.running_daemon(app.home))
        and not daemon.hooks_url
        and awake_seconds() < deadline
    ):
        time.sleep(0.05)
    hook["url"] = webhooks.url_of(app, str(hook["task"]))
    if as_json:
        print_json(hook)
        return
    print_fields([("URL", hook["url"] or (daemon and daemon.web_error)), ("Secret", hook["secret"])])
    hint("POST to it with `Authorization: Bearer SECRET`, or give both to GitHub as a webhook.")
    if index.find_row(app, str(hook["task"]), time.time()).task.overlap != "queue":
        hint(checks.MAY_DROP_EVENTS)
