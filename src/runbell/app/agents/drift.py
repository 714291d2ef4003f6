"""What this shell has and runs lack, since the daemon keeps the environment that it was started with."""

import os
from collections.abc import Iterator
from contextlib import suppress

from runbell.app import daemon_control
from runbell.app.agents import installed
from runbell.app.context import App
from runbell.app.service.environment import keys_only_in_shell
from runbell.app.service.record import installed_service
from runbell.base.environment import inherited, read_env_file
from runbell.base.errors import BadInput


def of_agents(app: App) -> Iterator[str]:
    found = set(installed.installed_agents(app))
    shells = installed.installed_agents(app, inherited(os.environ).get("PATH", os.defpath))
    if not (missing := [name for name in shells if name not in found]):
        return
    fix = "Use `runbell stop`, then `runbell start`"
    if installed_service(app.home):
        fix = "Repeat `runbell service install`"
    with suppress(BadInput):
        if read_env_file(app.home.env).get("PATH"):
            fix = f"Correct PATH in {app.home.env}"
    yield f"This shell finds {', '.join(missing)}, but runs get another PATH. {fix}."


def of_keys(app: App) -> Iterator[str]:
    if not (daemon := daemon_control.running_daemon(app.home)) or daemon.key_names is None:
        return
    with suppress(BadInput):
        if keys := [
            name for name in keys_only_in_shell(app.home, os.environ) if name not in daemon.key_names
        ]:
            fix = f"If they need that: `runbell env set {keys[0]}`."
            yield f"Only this shell has {', '.join(keys)}; runs do not. {fix}"
