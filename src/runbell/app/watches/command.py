"""Running a watch's command, within bounds, for the lines that it prints."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from runbell.base.clock import awake_seconds
from runbell.base.environment import run_variables
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.processes import end_processes, find_strays
from runbell.base.programs import find_shell, through_shell
from runbell.run.execution.driver import Ran
from runbell.run.inputs.request import without_writable_path
from runbell.task.model import Task
from runbell.task.watch import watch_starts_elsewhere
from runbell.timing.durations import describe_duration, parse_duration

LONGEST_LOOK = timedelta(minutes=2)
MAX_PRINTED_BYTES = 10 * 1024**2
# Variables by which processes are found: those of any look in a home, and those of one look.
_HOME_MARKER, _LOOK_MARKER = "RUNBELL_LOOKING_FOR", "RUNBELL_LOOK_KEY"


def printed_lines(
    command: str, home: Home, task: Task, cwd: Path, is_called_off: Callable[[], bool]
) -> list[str]:
    """Raises `RunbellError` unless the command succeeded."""
    env = without_writable_path(task, cwd, run_variables(home, os.environ, task.env))
    with (
        tempfile.TemporaryDirectory(prefix="runbell-look-", ignore_cleanup_errors=True) as empty,
        # Files, since a pipe stays open for as long as any process that the command left behind.
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as complaints,
    ):
        elsewhere = watch_starts_elsewhere(task)
        if not (elsewhere or cwd.is_dir()):
            raise RunbellError(f"The directory {cwd} does not exist. Create it, or correct `cwd`.")
        env |= {"PWD": empty if elsewhere else str(cwd), _HOME_MARKER: home.fingerprint}
        limit = min(parse_duration(task.timeout), LONGEST_LOOK)
        exit_code = _run(command, limit, env, output, complaints, is_called_off)
        ran = Ran(exit_code, _text_of(output), _text_of(complaints))
    if exit_code:
        is_silent = exit_code == 1 and not (ran.output or ran.complaints)
        advice = (
            "If that only means that it found nothing, end it with `|| true`." if is_silent else elsewhere
        )
        raise RunbellError("\n".join(filter(None, (ran.told("The `watch` command"), advice))))
    return list(filter(None, map(str.strip, ran.output.split("\n"))))


def end_strays(home: Home) -> None:
    """What is left of the looks of a process that was killed."""
    end_processes(lambda: find_strays((_HOME_MARKER, home.fingerprint)))


def _run(
    command: str,
    limit: timedelta,
    env: dict[str, str],
    output: IO[bytes],
    errors: IO[bytes],
    is_called_off: Callable[[], bool],
) -> int:
    marker = os.urandom(8).hex()
    deadline = awake_seconds() + limit.total_seconds()
    argv, variables = through_shell(find_shell(env.get("PATH")), command)
    child = subprocess.Popen(
        argv,
        cwd=env["PWD"],
        env=env | variables | {_LOOK_MARKER: marker},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        start_new_session=True,
    )
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.1)
            if sum(os.fstat(file.fileno()).st_size for file in (output, errors)) > MAX_PRINTED_BYTES:
                child.kill()  # at once, since it may be filling the disk
                most = MAX_PRINTED_BYTES // 1024**2
                raise RunbellError(f"The `watch` command printed more than {most} MB. Have it print less.")
            if child.returncode is not None:
                return child.returncode
            if awake_seconds() > deadline or is_called_off():
                raise RunbellError(
                    f"The `watch` command was stopped after {describe_duration(limit)}. "
                    "It must print what there is and end, without waiting for more."
                )
    finally:
        # Its session is surely its own: the id has had no time to be used again.
        end_processes(lambda: find_strays((_LOOK_MARKER, marker), child.pid, (0, float("inf"))))
        child.poll()


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_PRINTED_BYTES).decode("utf-8-sig", "replace")
