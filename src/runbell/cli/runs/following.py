"""What a command shows of the runs that it has started: a line, or with --wait all up to their end."""

import shlex
from typing import TYPE_CHECKING

import click

from runbell.base.errors import RunbellError
from runbell.base.vocabulary import GOOD, Reason, Status
from runbell.cli.common import (
    mark_seen,
    mention_drift,
    wake_daemon,
)
from runbell.cli.display import print_run, watch_run
from runbell.cli.output import hint, print_json, say

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.store.history import Run


def require_daemon(app: "App") -> None:
    from runbell.app import daemon_control

    if not daemon_control.may_autostart() and not daemon_control.running_daemon(app.home):
        raise RunbellError(daemon_control.MAY_NOT_START)


def follow_run(app: "App", run: "Run", wait: bool, as_json: bool) -> None:
    from runbell.app import daemon_control
    from runbell.app.views import run_views

    if not wait:
        wake_daemon(app)
        if as_json:
            print_json(run_views.run_record(app, run))
        else:
            say(f"Run {run.id} of {run.task} is on its way.")
        hint(f"Follow it with `runbell logs -f {run.id}`.")
        return
    daemon_control.wake(app.home)
    try:
        run = watch_run(app, run, err=True)
    except KeyboardInterrupt:
        hint(f"\nRun {run.id} goes on. `runbell cancel {run.id}` stops it.")
        raise click.exceptions.Exit(130) from None
    view = run_views.run_record(app, run, with_texts=True)
    if as_json:
        print_json(view)
    else:
        print_run(view, just_watched=True)
        mark_seen(app, run)
    if run.status == Status.BLOCKED and run.reason in (Reason.ENGINE, Reason.AUTH) and not run.worker:
        mention_drift(app)
    if run.status not in GOOD:
        raise click.exceptions.Exit(1)


def follow_round(app: "App", name: str, started: "list[Run]", wait: bool, as_json: bool) -> None:
    from runbell.app.views import run_views

    wake_daemon(app)
    typed = shlex.quote(name)
    if not wait:
        if as_json:
            print_json([run_views.run_record(app, run) for run in started])
        else:
            say(f"{len(started):,} runs of {name} are on their way.")
        hint(f"Follow them with `runbell list {typed}`.")
        return
    views = []
    try:
        for run in started:
            ended = watch_run(app, run, err=True)
            views.append(run_views.run_record(app, ended, with_texts=True))
            if not as_json:
                print_run(views[-1], just_watched=True)
                say()
                mark_seen(app, ended)
    except KeyboardInterrupt:
        hint(f"\nThe round goes on. `runbell cancel {typed}` stops it.")
        raise click.exceptions.Exit(130) from None
    if as_json:
        print_json(views)
    if any(view.status not in GOOD for view in views):
        raise click.exceptions.Exit(1)
