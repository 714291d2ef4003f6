"""`ui`."""

import os
import sys
import time

import click

from runbell.base.errors import RunbellError
from runbell.cli.common import json_option, open_app
from runbell.cli.output import hint, print_json, say


@click.command("ui")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--sign-out", is_flag=True, help="Sign every browser out instead.")
@click.option("--embedded", is_flag=True, hidden=True, help="For a frame in an editor.")
@json_option
def ui_command(no_browser: bool, sign_out: bool, embedded: bool, as_json: bool) -> None:
    """Open the dashboard, signed in by a link that works once."""
    import webbrowser
    from urllib.parse import urlsplit

    from runbell.app import daemon_control
    from runbell.app.requests import credentials

    app = open_app()
    if sign_out:
        credentials.sign_everyone_out(app)
        say("Every browser is signed out.")
        return
    code = credentials.sign_in_code(app, time.time(), is_embedded=embedded)
    if not (daemon := daemon_control.wake(app.home)):
        raise RunbellError(daemon_control.MAY_NOT_START)
    if not daemon.url:
        raise RunbellError(
            daemon.web_error or "The daemon has no dashboard. `runbell stop` it, and try again."
        )
    public = None if embedded else app.settings.config.web.public_url
    url = f"{(public or daemon.url).rstrip('/')}/sign-in?code={code}"
    if as_json:
        print_json({"url": url})
        return
    say(url)
    is_remote = "SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ
    # Without a display, Python would start a text browser, which uses the link up.
    has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
    if no_browser or is_remote or not has_display or not webbrowser.open(url):
        hint(f"Open this link within {credentials.LINK_SECONDS // 60} minutes. It works once.")
    if is_remote and not public:
        port = urlsplit(url).port
        hint(f"From your own machine, first: ssh -N -L {port}:127.0.0.1:{port} {app.settings.host}")
