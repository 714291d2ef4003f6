"""Opening a pull request for a run that has ended."""

import os

from runbell.app.context import App
from runbell.app.runs.changes import details_of, in_a_checkout, sound_changes_of
from runbell.base.environment import read_env_file
from runbell.run import pull_request
from runbell.run.worktree.base import choose_base
from runbell.store import history, runs
from runbell.store.history import Run


def propose(app: App, run: Run, *, is_draft: bool) -> tuple[str, list[str]]:
    """Push the run's branch and open a pull request. Returns its URL, and any remarks."""
    git, origin, commit = in_a_checkout(run, sound_changes_of(run))
    if run.worker and origin.remote:  # the worker may have begun from a commit newer than any known here
        choose_base(git, f"{origin.remote}/{origin.base}", lambda _: None)
    answer = history.texts(app.db, run.id).output or ""
    title, body = pull_request.describe(run.task, run.id, answer, details_of(run).verify)
    proposal = pull_request.Proposal(origin, commit, str(run.branch), title, body, is_draft)
    url, remarks = pull_request.publish(proposal, read_env_file(app.home.env) | dict(os.environ))
    runs.add_detail(app.db, run, "pull_request", url)
    return url, remarks
