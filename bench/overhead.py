"""A real Codex doing one job, started by hand and by Runbell; and the guard alone."""

import json
import subprocess
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from bench.stage import NO_CODEX, Stage, codex_programs, median_ms, percentile, stage, until
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Request
from runbell.engines.scripted import Run, Say, ScriptedModel
from runbell.engines.scripted.steps import Step
from runbell.task.model import Task
from runbell.task.permissions import Permissions

_COMMANDS = [Run("git log --oneline"), Run("ls"), Run("git status")]
# Seconds for each reply, and commands. The first two tell the fixed cost from that of a call.
_JOBS = ((0, 0), (0, 3), (2, 3))
_ROUNDS = 5


class _SlowModel(ScriptedModel):
    delay = 0.0

    def take_step(self, request: Any) -> Step:
        time.sleep(self.delay)
        return super().take_step(request)


def codex() -> Iterator[str]:
    if not (programs := codex_programs()):
        yield NO_CODEX
        return
    with stage() as scene, _SlowModel("codex") as model:
        scene.put_on_path(programs)
        scene.env |= model.environment(scene.folder)
        subprocess.run(["git", "init", "-q", project := scene.folder / "project"], env=scene.env, check=True)
        with scene.daemon():
            for model.delay, commands in _JOBS:
                steps = [*_COMMANDS[:commands], Say("Done.")]
                took: dict[Any, list[float]] = {_by_hand: [], _scheduled: []}
                for _ in range(_ROUNDS):
                    for way, times in took.items():
                        model.play(steps)
                        times.append(way(scene, project))
                        assert len(model.turns) == len(steps)
                alone, ours = (percentile(times, 50) for times in took.values())
                yield (
                    f"Codex, {commands} commands, {model.delay:g} s for each reply: {alone:.2f} s alone, "
                    f"{ours:.2f} s from Runbell ({1000 * (ours - alone):+.0f} ms, {ours / alone - 1:+.1%})"
                )


def guard() -> Iterator[str]:
    """The hook as an agent starts it, on a line that the guard must parse and follow to its files."""
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "git log --oneline | head; cat *.md"}})
    with stage() as scene:
        (private := scene.folder / "private").mkdir()
        request = Request(
            name="job",
            task=Task(schedule="manual", permissions=Permissions("read_only")),
            prompt="",
            cwd=scene.home,
            program=Path("agent"),
            env=scene.env,
            scratch=scene.folder,
            private=private,
        )
        hook = ["bash", "-c", Guard(request, {"Bash": ("command", ["command"])}).shell_line]
        took = median_ms(partial(subprocess.run, hook, input=call, text=True, env=scene.env, check=True), 101)
        yield f"The guard: {took:.1f} ms a tool call, with the shell that starts it"


def _by_hand(scene: Stage, project: Path) -> float:
    # As a run has it: no sandbox of its own, and no login shell.
    command = [
        "codex",
        "exec",
        "--sandbox",
        "danger-full-access",
        "-c",
        "allow_login_shell=false",
        "Do the job.",
    ]
    began = time.time()
    subprocess.run(
        command, env=scene.env, cwd=project, check=True, capture_output=True, stdin=subprocess.DEVNULL
    )
    return time.time() - began


def _scheduled(scene: Stage, project: Path) -> float:
    """From the slot until the result is written."""
    slot = int(time.time()) + 4
    moment, name = datetime.fromtimestamp(slot, UTC).isoformat(), f"job-{slot}"
    earlier = set((runs := scene.home / "runs").glob("*/1/result.json"))
    scene.save(name, "Do the job.", engine="codex", cwd=project, schedule=f"at {moment}")
    until(lambda: set(runs.glob("*/1/result.json")) - earlier)
    run = json.loads(scene.run("show", name, "--json"))
    assert run["status"] == "completed", run["error"]
    return datetime.fromisoformat(run["finished_at"]).timestamp() - slot
