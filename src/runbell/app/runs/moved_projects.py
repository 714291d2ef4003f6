"""Finding an earlier run's repository again, once it has been moved and its task says where to."""

import os
from pathlib import Path

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.app.tasks import index
from runbell.base.git import Git
from runbell.run.repository import Repository, top_of
from runbell.run.snapshot import state
from runbell.store import history, runs, task_rows
from runbell.store.history import Run


def found_again(app: App, run: Run, now: float) -> Run:
    """It is the same repository if it has the run's commit, or else the one that it began from."""
    origin = run.facts.get("origin", {})
    old = origin.get("repository") or run.facts.get("checkout")
    if not old or Path(old, ".git").exists() or (run.worker and not run.branch):
        return run
    index.refresh(app, now)
    row = task_rows.get(app.db, run.task)
    if not row or not (top := top_of(index.directory_of(app, row).resolve())):
        return run
    git, snapshot = Git(top, os.environ), state.load(folder := attempt_folder(app.home, run))
    commit = snapshot.head.commit if snapshot else run.commit_hash or origin.get("base_commit")
    if not commit or not git.commit_of(commit):
        return run
    if snapshot:
        snapshot.repository = Repository.at(top, os.environ)
        snapshot.save(folder)
    if kept := run.facts.get("worktree"):
        git.maybe("worktree", "repair", kept)
    runs.add_detail(app.db, run, "origin.repository" if origin else "checkout", str(top))
    return history.get(app.db, run.id) or run
