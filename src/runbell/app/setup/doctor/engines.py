"""Each engine's program and version, as a run would find them."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runbell.app import daemon_control
from runbell.app.agents import drift
from runbell.app.agents.installed import installed_acp_engines
from runbell.app.context import App
from runbell.app.service.record import installed_service
from runbell.app.setup.doctor.finding import Finding
from runbell.base.config import Config, parse_config, read_config_text
from runbell.base.environment import inherited, run_variables
from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import Home
from runbell.base.processes import end_tree_of
from runbell.base.programs import startable
from runbell.engines.protocol import Blocked, Halt, Site
from runbell.engines.registry import acp_engines, find_program, get_engine, usable_agents
from runbell.store import history
from runbell.task.engines import AGENT_NAMES, EDITORS, ENGINE_NAMES, speaks_acp
from runbell.task.model import Task

VERSION_TIMEOUT_SECONDS = 20.0


def check(home: Home, in_use: dict[str, Task]) -> list[Finding]:
    config, env = Config(), run_environment(home)
    with suppress(BadInput):  # reported with the config file
        config = parse_config(read_config_text(home.config), home.config)
    # A task may bring a PATH of its own, and with it another copy of the program.
    names = (*ENGINE_NAMES, *acp_engines(config, env["PATH"]))
    users: dict[tuple[str, str], list[str]] = {(name, env["PATH"]): [] for name in names}
    for task_name, task in in_use.items():
        path = task.env.get("PATH", env["PATH"])
        engine = task.engine or next(usable_agents(config, path, env), AGENT_NAMES[0])
        users.setdefault((engine, path), []).append(task_name)
    with ThreadPoolExecutor(len(ENGINE_NAMES)) as pool:
        checks = [
            pool.submit(_check_engine, name, config, env | {"PATH": path}, task_names)
            for (name, path), task_names in users.items()
        ]
    return [each.result() for each in checks]


def check_setting(app: App) -> Iterator[Finding]:
    """What finding the program does not show."""
    for name in (*AGENT_NAMES, *installed_acp_engines(app)):
        if run := history.signed_out(app.db, name):
            yield replace(Finding.from_error("engine", f"In run {run.id}: {run.error}", name), level="note")
    # A service's keys are reported with the service.
    for text in (*drift.of_agents(app), *(() if installed_service(app.home) else drift.of_keys(app))):
        yield replace(Finding.from_error("daemon", text), level="note")


def run_environment(home: Home) -> dict[str, str]:
    """With no daemon up, that of the one which `runbell start` would give."""
    service, daemon = installed_service(home), daemon_control.running_daemon(home)
    environ = inherited(os.environ) | (service.env if service else {})
    environ |= {"PATH": daemon.search_path} if daemon else {}
    return {"PATH": os.defpath} | run_variables(home, environ, skip_broken_file=True)


def _check_engine(name: str, config: Config, env: dict[str, str], users: list[str]) -> Finding:
    engine, configured = get_engine(name), config.program(name)
    try:
        program = find_program(engine, configured, env["PATH"])
        if engine.needs_only_key:  # which one depends on the task
            if not engine.is_set_up(env) and not users:
                return Finding(
                    "note", "engine", "No API key, and no task uses it.", f"`{engine.install}`", name
                )
            return Finding("ok", "engine", "It comes with Runbell.", subject=name)
        if name in EDITORS:
            if engine.is_set_up(env):
                return Finding("ok", "engine", "A window is connected.", subject=name)
            return Finding("note", "engine", "No window is connected.", f"`{engine.install}`", name)
    except Blocked as error:
        found = Finding.from_error("engine", error, name)
        if not users and not configured:
            return Finding("note", "engine", "Not found, and no task uses it.", found.fix, name)
        message = found.message
        fix = f"{found.fix} If your shell finds it, `runbell service install` gives the daemon its PATH."
    else:
        try:
            site = Site(program=program, arguments=config.arguments(name), cwd=Path(program.anchor), env=env)
            version = engine.version(site) if speaks_acp(name) else _version(program, env)
            return Finding("ok", "engine", f"{program} ({version or 'no version given'})", subject=name)
        except Halt as error:
            message, fix = str(error), f"Correct `engines.{name}.acp`, or install it again."
        except RunbellError as error:
            if not engine.is_agent:  # a plain `sh` has no --version
                return Finding("ok", "engine", str(program), subject=name)
            message = f"`{program} --version` {error}"
            fix = (
                f"Install it again (`{engine.install}`), and check that what it needs is on the daemon's "
                "PATH."
            )
    if users:
        more = f" and {len(users) - 5} more" if len(users) > 5 else ""
        message += f" Needed by {', '.join(users[:5])}{more}."
    return Finding("error" if users or configured else "note", "engine", message, fix, name)


def _version(program: Path, env: dict[str, str]) -> str:
    try:
        child = subprocess.Popen(
            startable([program, "--version"], env),
            env=env,
            cwd=program.anchor,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise RunbellError(f"cannot be run: {error.strerror}.") from None
    with child:
        try:
            output, complaints = child.communicate(timeout=VERSION_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            end_tree_of(child)
            raise RunbellError(f"gave no answer in {VERSION_TIMEOUT_SECONDS:g} s.") from None
    first_line = (output.strip() or complaints.strip()).partition("\n")[0][:200]
    if child.returncode:
        raise RunbellError(f"exited with code {child.returncode}: {first_line.rstrip('.') or 'no output'}.")
    return first_line
