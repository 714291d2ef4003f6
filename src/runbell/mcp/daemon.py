"""Having a daemon for a client's tasks, which outlives the client."""

import subprocess
from contextlib import closing, suppress

from runbell.app import daemon_control
from runbell.app.context import App
from runbell.app.edits import callers
from runbell.base import doorbell
from runbell.base.home import Home
from runbell.base.processes import own_command


def wake_for_client(app: App) -> str | None:
    """Returns a warning if no daemon is running afterwards."""
    doorbell.ring(app.home.doorbell)
    daemon, cause = daemon_control.running_daemon(app.home), ""
    is_wanted = not daemon or daemon_control.is_older(daemon.version)
    if is_wanted and daemon_control.may_autostart() and not callers.enclosing_run(app):
        # Through a process that exits: an agent ends all that descends from its servers when it quits.
        command = own_command("runbell", "--home", str(app.home.root), "start")
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        cause = done.stderr.decode(errors="replace")
    if daemon_control.running_daemon(app.home):
        return None
    return (
        f"The daemon is not running, so nothing starts until the person uses `runbell start`. {cause}".strip()
    )


def wake_quietly(home: Home) -> None:
    """At start-up, when nobody could be told. The first call reports whatever is wrong."""
    with suppress(Exception):
        app = App(home)
        with closing(app.db):
            wake_for_client(app)
