"""From a fresh clone, with empty caches and no uv, to an agent's first answer."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from bench.stage import NO_CODEX, codex_programs, percentile, stage
from runbell.engines.scripted import Say, ScriptedModel

_ROOT = Path(__file__).parents[1]
_ANSWER = "It is a scheduler."


def quickstart() -> Iterator[str]:
    if not (programs := codex_programs()):
        yield NO_CODEX
        return
    rounds = [_once(programs) for _ in range(3)]
    answer, run, end = (percentile(each, 50) for each in zip(*rounds, strict=True))
    yield (
        f"Quickstart: the answer after {answer:.1f} s, of which Codex's run took {run:.1f} s; "
        f"everything installed after {end:.1f} s"
    )


def _once(programs: dict[str, Path]) -> tuple[float, float, float]:
    with stage() as scene, ScriptedModel("codex") as model:
        shutil.rmtree(scene.home)
        subprocess.run(["git", "clone", "-q", _ROOT, clone := scene.folder / "clone"], check=True)
        scene.put_on_path(programs | {"python3": Path(sys.base_prefix, "bin/python3")})
        to_reach_the_index = {
            k: v for k, v in os.environ.items() if k.startswith("SSL_CERT_") or "INDEX" in k
        }
        env = scene.env | to_reach_the_index | model.environment(scene.folder)
        del env["RUNBELL_NO_AUTOSTART"]
        model.play([Say(_ANSWER)])
        began = time.monotonic()
        with subprocess.Popen(
            ["scripts/quickstart"],
            cwd=clone,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as script:
            assert script.stdout
            (answered,) = [time.monotonic() - began for line in script.stdout if _ANSWER in line]
        ended = time.monotonic() - began
        (run,) = json.loads(scene.run("runs", "--json"))
        took = datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(run["started_at"])
        return answered, took.total_seconds(), ended
