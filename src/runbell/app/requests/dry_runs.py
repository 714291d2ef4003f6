"""What a run would be, without starting it."""

import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runbell.app.agents.installed import daemon_environment
from runbell.app.context import App
from runbell.app.requests.run_control import runnable_row
from runbell.app.scheduler.specs import build_spec
from runbell.app.tasks.checks import check_isolation
from runbell.app.views.rules import rules_in_effect
from runbell.base.errors import BadInput
from runbell.engines.registry import get_engine
from runbell.run.inputs.request import build_request, find_site, run_environment, working_directory
from runbell.run.inputs.secrets import Secrets
from runbell.run.place import Place
from runbell.store.history import Input


def dry_run(app: App, name: str, now: float, given: Input | None = None) -> dict[str, Any]:
    """Raises `Blocked` where the run would be. The environment is left out, since it holds secrets."""
    row = runnable_row(app, name, now)
    if row.task.worker:
        raise BadInput(f"Only its worker can tell how `{row.name}` would run. `runbell get` shows the task.")
    spec = build_spec(app, row, run_id=0, marker="dry-run", scheduled_at=now)
    if given:
        spec = replace(spec, input=given.text, input_from=given.origin, event=given.event)
    with tempfile.TemporaryDirectory() as scratch:
        site = find_site(spec, working_directory(spec), run_environment(spec, daemon_environment(app)))
        request, briefing = build_request(spec, Place.plain(spec, site), Path(scratch), Secrets())
        check_isolation(spec.task, site.cwd, site.env)
        is_queued = spec.task.deliver == "queue"
        argv = [] if is_queued else get_engine(spec.engine).prepare(request).command.argv
    return {
        "task": row.name,
        "engine": spec.engine,
        "cwd": str(request.cwd),
        "command": argv,
        "notes": briefing.notes
        + (["The run takes place in a new worktree of that directory."] if spec.task.worktree else []),
        "session_id": spec.session_id,
        "rules": rules_in_effect(replace(spec.task, engine=spec.engine)),
        "prompt": request.prompt,
    }
