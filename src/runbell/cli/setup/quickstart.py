"""A first run, from nothing."""

import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runbell.base.errors import RunbellError
from runbell.base.home import short_path
from runbell.base.vocabulary import Reason, Status
from runbell.cli.common import current_home, mention_drift, open_app
from runbell.cli.display import answer, print_event, steps_of
from runbell.cli.output import one_line, outcome, say
from runbell.task.engines import AGENT_NAMES, OWN_SHELL, SCRIPTS

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.store.history import Run

# scripts/quickstart.py starts with only what an agent's CLI needs in a new home, and sets this.
finish_installing: Callable[[], None] = lambda: None  # noqa: E731


@click.command("quickstart")
def quickstart_command() -> None:
    """See it work: have your agent summarize this directory."""
    from runbell.app import daemon_control
    from runbell.app.agents import installed
    from runbell.store import global_pause, history, task_rows

    if current_home().root.exists():
        finish_installing()
    app = open_app()
    if global_pause.current(app.db, time.time()):
        raise RunbellError("Everything is paused, so nothing would run. Use `runbell resume` first.")
    was_running = daemon_control.running_daemon(app.home)
    daemon_control.start(app.home)
    try:
        agents = installed.installed_agents(app)
        run = next(filter(None, (_try(app, agent) for agent in agents)), None)
        if not run:
            _explain_no_agent(agents)
            mention_drift(app)
            run = _try(app, OWN_SHELL)
    finally:
        if not was_running and not task_rows.names(app.db):
            daemon_control.stop(app.home)
    if not run:
        raise click.exceptions.Exit(1)
    click.echo(f"\n{answer((history.texts(app.db, run.id).output or '').strip(), run.engine)}\n")
    finish_installing()
    _offer_confined(app)
    _suggest_next_steps(run)


def _try(app: "App", engine: str) -> "Run | None":
    from runbell.app.setup import trial
    from runbell.engines.events import Denied, Note, Tool
    from runbell.engines.registry import get_engine
    from runbell.store.history import Run

    is_agent, title = get_engine(engine).is_agent, get_engine(engine).title
    if get_engine(engine).needs_only_key:
        finish_installing()
    job = f"a read-only summary by {title}" if is_agent else "a plain shell job (`engine: shell`, no agent)"
    say(f"Scheduling {job} in {short_path(Path.cwd())}, a second from now ...")
    with trial.scheduled_trial(app, engine, Path.cwd()) as run:
        for step in steps_of(app, run):
            if isinstance(step, Tool | Denied | Note):
                print_event(step)
            elif isinstance(step, Run):
                run = step
                if run.reason == Reason.NETWORK:
                    break  # a scheduled run would wait for the network; a person should not have to
                if run.status == Status.RUNNING and run.started_at:
                    say(f"Run {run.id} started {run.started_at - run.scheduled_at:.2f} s after its slot.")
                elif run.reason == Reason.BUSY:
                    say("Waiting for other runs to make room ...")
    if run.status == Status.COMPLETED:
        return run
    say(f"{title} could not be used: {one_line(run.error or outcome(run.status, run.reason), 400)}\n")
    return None


def _explain_no_agent(found: list[str]) -> None:
    from runbell.engines.registry import get_engine

    say("No agent is usable yet." if found else "No agent was found on this machine.")
    first = "Mend that, or install another" if found else "Install one"
    say(f"{first} and sign in to it, or save an API key for the built-in one. Then run this again:")
    for engine in (get_engine(name) for name in AGENT_NAMES if name not in found):
        say(f"  {engine.title + ':':<16}{engine.install}")
    say()


def _offer_confined(app: "App") -> None:
    from runbell.app.agents import confining
    from runbell.app.configuring import change_config
    from runbell.store import task_rows

    if "permissions" in app.settings.defaults or not confining.works_here(app):
        return
    say("Under `confined` an agent runs any command, but only in its directory and with the network closed.")
    # Not asked where there are tasks, since a default would change those too.
    if not sys.stdin.isatty() or task_rows.names(app.db):
        say("To make that the default for all tasks: runbell config set defaults.permissions confined")
    elif click.confirm("Make that the default for your tasks?", default=True):
        change_config(app.home, ("defaults", "permissions"), "confined")
    say()


def _suggest_next_steps(run: "Run") -> None:
    program = Path(sys.argv[0])
    if not shutil.which("runbell") and program.name == "runbell":
        alias = f"alias runbell={shlex.quote(str(program.absolute()))}"
        if sys.platform == "win32":
            from runbell.engines.guard.windows_shells import for_powershell

            alias = f"Set-Alias runbell {for_powershell(f'{program.absolute()}.exe')}"
        say(f"To have `runbell` in this shell: {alias}\n")
    what = '--engine shell --prompt "git status -s"'
    if run.engine not in SCRIPTS:
        what = f'--engine {run.engine} --permissions read_only --prompt "Summarize yesterday\'s commits."'
    say("The task has removed itself. Try next:")
    say(f"  runbell show {run.id}")
    say(f'  runbell create standup --schedule "weekdays at 9:00" {what}')
    say("  runbell run standup --wait")
    say("  runbell list")
