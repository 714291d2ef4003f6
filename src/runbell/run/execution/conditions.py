"""`stop_when` and `only_if`: what is asked before any token is spent."""

from pathlib import Path

from runbell.base.git import Git
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Blocked, Halt
from runbell.run.execution.driver import Ran

CHANGED = "changed"
_NOT_RUN = (126, 127)  # what a shell exits with when it could not start the command


def judge_stop_when(ran: Ran) -> None:
    if ran.exit_code == 0:
        raise Halt(Verdict(Status.SKIPPED, Reason.STOP_WHEN))
    if ran.exit_code in _NOT_RUN or (ran.exit_code or 0) < 0:
        raise Halt(Verdict(Status.FAILED, Reason.ERROR, ran.told("`stop_when`")))


def judge_only_if(ran: Ran) -> None:
    if ran.exit_code == 1:
        raise Halt(Verdict(Status.SKIPPED, Reason.ONLY_IF))
    if ran.exit_code != 0:
        raise Halt(Verdict(Status.FAILED, Reason.ERROR, ran.told("`only_if`")))


def revision_of(cwd: Path, env: dict[str, str]) -> str:
    if not (commit := Git(cwd, env).commit_of("HEAD")):
        raise Blocked(
            Reason.CWD, f"`only_if: changed` needs a git repository with a commit, and {cwd} is none."
        )
    return commit


def commits_since(last: str | None, revision: str, cwd: Path, env: dict[str, str]) -> str:
    """Skips the run if there are none."""
    if last == revision:
        raise Halt(Verdict(Status.SKIPPED, Reason.ONLY_IF))
    git = Git(cwd, env)
    span = [f"{last}..{revision}", "-200"] if last and git.commit_of(last) else [revision, "-20"]
    return git("log", "--no-show-signature", "--format=%h %s", *span, "--").encode(errors="replace").decode()
