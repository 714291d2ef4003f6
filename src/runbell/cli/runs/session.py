"""`open`."""

import os
import subprocess
import sys
import time

import click

from runbell.base.home import short_path
from runbell.base.programs import startable
from runbell.cli.common import json_option, open_app, run_argument
from runbell.cli.output import hint, print_json, say


@click.command("open")
@run_argument
@json_option
def open_command(run: str, as_json: bool) -> None:
    """Go on with a run's session, in the agent's own interface.

    Without a terminal, it prints the command instead.
    """
    from runbell.app.requests import follow_ups
    from runbell.app.runs import progress

    app = open_app()
    found = progress.find_run(app, run, time.time(), prefer_started=True)
    command, site, is_new = opening = follow_ups.opening(app, found)
    argv, cwd, env = command.argv, site.cwd, site.env | command.env
    if is_new:
        hint(f"The worktree of run {found.id} is gone, so this is a new session that is given its result.")
    if as_json:
        print_json(opening.view)
    elif not (sys.stdin.isatty() and sys.stdout.isatty()):
        say(opening.line)
    elif sys.platform == "win32":
        raise click.exceptions.Exit(subprocess.call(startable(argv, env), cwd=cwd, env=env))
    else:
        hint(f"Opening the session in {short_path(cwd)} ...")
        app.db.close()
        os.chdir(cwd)
        os.execve(argv[0], argv, env)
