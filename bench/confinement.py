"""What `permissions: confined` adds to a run."""

import json
import subprocess
from collections.abc import Iterator

from bench.stage import Stage, percentile, stage, until
from runbell.run.confinement.availability import why_unavailable

_ROUNDS = 11
_PRESETS = ("full", "confined")


def confinement() -> Iterator[str]:
    with stage() as scene:
        if why := why_unavailable(scene.env):
            yield why
            return
        project = scene.folder / "project"
        for number in range(1000):
            (folder := project / f"folder-{number // 20}").mkdir(parents=True, exist_ok=True)
            (folder / f"file-{number}").write_text(f"{number}\n")
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost"]
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *words], cwd=project, env=scene.env, check=True)
        for preset in _PRESETS:
            scene.save(preset, "true", schedule="manual", cwd=project, permissions=preset)
        with scene.daemon():
            until((scene.home / "daemon.json").exists)
            rounds = [[_took(scene, preset) for preset in _PRESETS] for _ in range(_ROUNDS + 1)]
    plain, confined = (1000 * percentile(times, 50) for times in zip(*rounds[1:], strict=True))
    yield (
        f"A script in a repository of 1,000 files, from start to result: {plain:.0f} ms, "
        f"and {confined:.0f} ms confined ({confined - plain:+.0f} ms)"
    )


def _took(scene: Stage, name: str) -> float:
    """The result is waited for as a file, so that no command competes with the run."""
    earlier = set((runs := scene.home / "runs").glob("*/1/result.json"))
    scene.run("run", name)
    until(lambda: set(runs.glob("*/1/result.json")) - earlier)
    (file,) = set(runs.glob("*/1/result.json")) - earlier
    result = json.loads(file.read_bytes())
    assert result["status"] == "completed", result["error"]
    return float(result["finished_at"] - result["started_at"])
