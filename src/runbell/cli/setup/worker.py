"""The command that makes this machine a worker."""

import logging
import os
import re
import socket
import sys

import click

from runbell.base.errors import BadInput
from runbell.base.home import short_path
from runbell.cli.common import current_home
from runbell.cli.output import hint, say, warn


@click.command("worker")
@click.option("--label", "labels", multiple=True, help="Take tasks with this `worker`. Repeatable.")
@click.option("--slots", type=click.IntRange(1, 1000), help="Most runs at once [max_concurrent].")
@click.option("--name", help="What `status` calls it [the machine's name].")
@click.option("--install", is_flag=True, help="Have the system run it, also after a reboot.")
@click.option("--uninstall", is_flag=True, help="Stop and remove that service. Runs in flight go on.")
@click.option("--force", is_flag=True, help="Install even from a cache or temporary folder.")
@click.option("--as-service", is_flag=True, hidden=True)
def worker_command(
    labels: tuple[str, ...],
    slots: int | None,
    name: str | None,
    install: bool,
    uninstall: bool,
    force: bool,
    as_service: bool,
) -> None:
    """Run other machines' tasks here, through Temporal."""
    from runbell.app import restrictions
    from runbell.app.configuring import check_config
    from runbell.app.service.environment import keys_only_in_shell, shortfalls
    from runbell.app.service.systems import system_manager
    from runbell.app.setup import worker_service as service
    from runbell.base.config import parse_config, read_config_text
    from runbell.base.macos import lasting_host_name
    from runbell.cli.setup.service import become_service, remove_worker_service
    from runbell.cluster import require_extra
    from runbell.cluster.admission import check_rules
    from runbell.cluster.identity import Identity, worker_lock
    from runbell.cluster.wire import NAME_PATTERN

    home = current_home()
    if uninstall:
        if not remove_worker_service(home):
            say("No worker is installed.")
        return
    if not labels or not all(label.strip() and label.isprintable() for label in labels):
        raise BadInput("Say which tasks it takes: `--label gpu` takes those with `worker: gpu`.")
    if not re.fullmatch(NAME_PATTERN, name := name or lasting_host_name(socket.gethostname())):
        raise BadInput(f"{name!r} is no name for a worker. Give --name one of letters, digits, `.` and `-`.")
    require_extra()
    home.create()
    if as_service:
        become_service(service.log_of(home), service.installed(home))
    check_config(config := parse_config(text := read_config_text(home.config), home.config))
    if loosened := restrictions.accept_unless_looser(home, text):
        warn(f"{home.config} has become looser than {home.accepted_config.name}: {', '.join(loosened)}.")
    check_rules(config.worker, config)
    if not config.cluster.address:
        raise BadInput(
            "A worker needs a Temporal server. Use `runbell config set cluster.address HOST:7233`."
        )
    identity = Identity(name, tuple(map(str.strip, labels)), slots or config.max_concurrent)
    if not (config.worker.allow_dirs or config.worker.repos):
        hint("It takes no task with a `cwd` or a `repo` until `worker.allow_dirs` or `worker.repos` is set.")
    if install:
        manager = system_manager()
        installed = service.install(home, manager, identity, allow_cache=force)
        say(f"Installed {short_path(installed.file)}. The worker logs to {short_path(service.log_of(home))}.")
        if advice := manager.logout_advice():
            hint(advice)
        for shortfall in shortfalls(home, os.environ):
            hint(shortfall)
        if keys := keys_only_in_shell(home, os.environ):
            warn(f"It will not get {', '.join(keys)}, which only this shell has. Use `runbell env set NAME`.")
        return
    from runbell.cluster.worker import work

    logging.basicConfig(format="%(asctime)s %(message)s", stream=sys.stderr)
    logging.getLogger("runbell").setLevel(logging.INFO)
    with worker_lock(home, timeout=5 if as_service else 0):
        work(home, config.cluster, identity)
