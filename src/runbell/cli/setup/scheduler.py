"""Commands for the daemon, and the switch that pauses everything."""

import time
from typing import Any

import click

from runbell.base.home import short_path
from runbell.cli.common import current_home, json_option, mention_pause, open_app, wake_daemon
from runbell.cli.output import complain, hint, one_line, print_fields, print_json, relative, say, warn, when


@click.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show whether the daemon is running, and what it has to do."""
    from runbell.app.views import status_views

    app, now = open_app(), time.time()
    status = status_views.status_view(app, now)
    if as_json:
        print_json(status)
        return
    daemon = "not running, so nothing will start. Use `runbell start`."
    if status["running"]:
        daemon = (
            f"running since {when(status['started_at'])} (pid {status['pid']}, version {status['version']})"
        )
    paused = f"everything, until {when(status['paused_until']) or 'resumed'}" if status["paused"] else None
    missed = f", {status['runs_missed']} of them asking in `runbell missed`" if status["runs_missed"] else ""
    print_fields(
        [
            ("Daemon", daemon),
            ("Service", status["service_warning"] or status["service"]),
            ("Web", status["url"] or status["web_error"]),
            ("Webhooks", status["hooks_url"]),
            ("Home", short_path(status["home"])),
            ("Zone", status["timezone"]),
            ("Paused", paused),
            (
                "Limited",
                "\n".join(
                    f"{each['engine']}, until {when(each['until'])}" for each in status["usage_limits"]
                ),
            ),
            (
                "Tasks",
                ", ".join(f"{count} {state}" for state, count in status["tasks_by_state"].items()) or "none",
            ),
            (
                "Approval",
                f"{waiting} waiting in `runbell approve`"
                if (waiting := status["awaiting_approval"])
                else None,
            ),
            ("Runs", f"{status['runs_running']} running, {status['runs_pending']} pending{missed}"),
            ("Questions", f"{status['runs_waiting']} waiting for you" if status["runs_waiting"] else None),
            ("Cluster", status["cluster_error"]),
            ("Workers", "\n".join(_worker_line(each) for each in status["workers"])),
            (
                "Next",
                status["next_run"] and f"{when(status['next_run'])} ({relative(status['next_run'], now)})",
            ),
        ]
    )
    if status["error"]:
        complain(status["error"])
    if status["settings_warning"]:
        warn(status["settings_warning"])


def _worker_line(worker: dict[str, Any]) -> str:
    load = f"{worker['busy']} of {worker['slots']} slots in use"
    state = load if worker["online"] else f"not heard from since {when(worker['seen_at'])}"
    return one_line(f"{worker['name']} ({', '.join(worker['labels'])}): {state}", 200)


@click.command("start")
@json_option
def start_command(as_json: bool) -> None:
    """Start the daemon in the background."""
    from runbell.app import daemon_control
    from runbell.app.edits import authority
    from runbell.app.views import status_views

    app = open_app()
    before = daemon_control.running_daemon(app.home)
    if not before or daemon_control.is_older(before.version):
        authority.permit(app, authority.Action.ADMINISTER)
    daemon = daemon_control.start(app.home)
    if as_json:
        print_json(status_views.status_view(app, time.time()))
    else:
        say(f"The daemon is {'already ' if daemon == before else ''}running (pid {daemon.pid}).")
    mention_pause(app)


@click.command("stop")
@json_option
def stop_command(as_json: bool) -> None:
    """Stop the daemon. Runs in flight go on."""
    from runbell.app import daemon_control
    from runbell.app.views import run_views
    from runbell.store import history

    # Before the database is opened: a damaged one must not keep the daemon from being stopped.
    stopped = daemon_control.stop(current_home())
    if not as_json:
        say(f"Stopped the daemon (pid {stopped.pid})." if stopped else "The daemon was not running.")
    app = open_app()
    run_views.take_in_results(app, time.time())
    going = history.running(app.db)
    if as_json:
        print_json({"stopped": bool(stopped), "runs": [run_views.run_record(app, run) for run in going]})
        return
    for run in going:
        say(
            f"Run {run.id} of {run.task} is still going; its result will be kept. "
            f"`runbell cancel {run.id}` stops it."
        )


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), help="Of the dashboard and the HTTP API; 0 is any.")
def serve_command(port: int | None) -> None:
    """Be the daemon, in the foreground."""
    from runbell.daemon.serve import serve

    serve(current_home(), port)


@click.command("pause")
@click.option("--until", metavar="TIME", help='Resume at this time ("monday 9am"), or after this long (3d).')
@click.option("--cancel-running", is_flag=True, help="Also cancel every run that is going or waiting.")
@json_option
def pause_command(until: str | None, cancel_running: bool, as_json: bool) -> None:
    """Hold every automatic run. Nothing is owed afterwards."""
    from runbell.app.requests import pause_switch, run_control
    from runbell.app.runs import progress, runner
    from runbell.app.tasks import pauses
    from runbell.app.views import run_views, status_views
    from runbell.base import clock, doorbell

    app, now = open_app(), time.time()
    end = pauses.end_of_pause(until, app.settings.zone, now) if until else None
    pause_switch.pause_all(app, now, end)
    doorbell.ring(app.home.doorbell)
    run_views.take_in_results(app, now)
    going = pause_switch.still_going(app)
    if cancel_running:
        going = [run for run in going if run_control.cancel(app, run.id, now)]
        going = [progress.wait_for_end(app, run) for run in going]
    else:
        going = [run for run in going if not runner.is_only_prepared(app.home, run, time.time())]
    if as_json:
        print_json(status_views.status_view(app, now))
        return
    say(f"Everything is paused until {when(clock.iso(end, app.settings.zone)) or 'you `runbell resume`'}.")
    for run in going:
        say(f"Run {run.id} of {run.task} is {run.status}.")
    if going and not cancel_running:
        hint("Add --cancel-running to stop those too.")


@click.command("resume")
@json_option
def resume_command(as_json: bool) -> None:
    """End the pause. Tasks go on from their next slot."""
    from runbell.app.requests import pause_switch
    from runbell.app.views import status_views

    app = open_app()
    was_paused = pause_switch.resume_all(app, time.time())
    wake_daemon(app)
    if as_json:
        print_json(status_views.status_view(app, time.time()))
    else:
        say("Resumed." if was_paused else "Runbell was not paused. For one task, use `runbell reset NAME`.")
