"""Pushing a run's commit and opening a pull request for it. Nothing else in Runbell pushes."""

import json
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.base.git import NETWORK_SECONDS, Git, ToolFailed
from runbell.base.vocabulary import Reason, Status
from runbell.run.details import Origin, Verification
from runbell.run.spec import Result, RunSpec
from runbell.run.worktree import titles
from runbell.run.worktree.continued import ContinuedBranch
from runbell.run.worktree.siblings import refs_in_the_way
from runbell.run.worktree.state import branch_folder

BETWEEN_ANSWERS = "\n\n--- After a reply ---\n\n"
_OVER_SSH = re.compile(r"(?:ssh://)?(?:[^@/]+@)?([^:/@]+)(?::\d+/|:(?!//)|/)(.+)")
_HOST = re.compile(r"^hostname (\S+)", re.M)
_LONGEST_ANSWER = 60_000  # GitHub takes 65,536 characters


class Proposal(NamedTuple):
    origin: Origin
    commit: str
    head: str  # the branch on the remote
    title: str
    body: str
    is_draft: bool


def obstacle(remote: str | None, env: Mapping[str, str]) -> str | None:
    if not remote:
        return "A pull request needs a remote, and the repository has none. Add one with `git remote add`."
    if not shutil.which("gh", path=env.get("PATH")):
        return "A pull request needs `gh`, which is not on the PATH. Install it, then use `gh auth login`."
    return None


def unshared_base(git: Git, remote: str | None, base: str, commit: str) -> str | None:
    """Pushing what grew from it would publish the person's own commits too."""
    if git.is_ancestor(commit, f"refs/remotes/{remote}/{base}"):
        return None
    return (
        f"The run's base, `{base}`, is not a branch as {remote} has it. Push it, or correct `worktree.base`."
    )


def propose_if_asked(spec: RunSpec, env: Mapping[str, str], result: Result) -> Result:
    """`worktree.pr`. A task's runs all go to one branch of the remote, and so to one pull request."""
    plan, origin = spec.task.worktree_plan, result.details.origin
    if not (
        plan
        and plan.pr
        and origin
        and result.commit
        and result.details.changes
        and result.status == Status.COMPLETED
    ):
        return result
    answers = BETWEEN_ANSWERS.join((*spec.earlier_answers, result.output))
    if spec.earlier_steps and result.details.step:
        answers = f"{answers}\n\n--- Earlier steps ---\n\n{spec.earlier_steps}"
    body = body_for(spec.name, spec.run_id, answers, result.details.verify)
    head = f"{branch_folder(spec.name)}/latest"
    try:
        if result.details.caution:
            raise RunbellError(result.details.caution)
        commit = _whole_branch(spec.name, origin, env) if result.details.step else result.commit
        commit = commit or result.commit
        title = titles.of_commits(Git(Path(origin.repository), env), origin.base_commit, commit)
        url, remarks = publish(Proposal(origin, commit, head, title, body, plan.pr == "draft"), env)
    except RunbellError as error:
        told = f"The changes are on {result.branch}, but in no pull request. {error}"
        return replace(result, status=Status.FAILED, reason=Reason.ERROR, error=told)
    notes = [*result.notes, *remarks]
    return replace(result, notes=notes, details=replace(result.details, pull_request=url))


def _whole_branch(task: str, origin: Origin, env: Mapping[str, str]) -> str | None:
    """With what people have added while the step ran."""
    branch = ContinuedBranch(Git(Path(origin.repository), env).with_identity(), task)
    if (whole := branch.gather(origin.base_commit, origin.remote)) and whole.conflicts:
        raise RunbellError("They conflict with what a person has added, which the next step is to settle.")
    return whole.commit if whole else None


def body_for(task: str, run_id: int, answer: str, verification: Verification | None) -> str:
    """The answer is fenced, so that it mentions nobody and closes no issue."""

    def fenced(text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}text\n{text.strip()}\n{fence}"

    parts = [
        f"Made by run {run_id} of the Runbell task `{task}`. Its answer:",
        fenced(answer[:_LONGEST_ANSWER]),
    ]
    if verification:
        parts += [
            f"This check {'passed' if verification.passed else 'FAILED'}:",
            fenced(verification.command),
        ]
    return "\n\n".join(parts)


def publish(proposal: Proposal, env: Mapping[str, str]) -> tuple[str, list[str]]:
    """Updates the open pull request from `head`, or opens one. Returns its URL, and any remarks."""
    origin = proposal.origin
    git, remote = Git(Path(origin.repository), env), str(origin.remote)
    if fault := obstacle(origin.remote, env) or unshared_base(git, remote, origin.base, origin.base_commit):
        raise RunbellError(fault)
    # Among several remotes, gh would choose `upstream`.
    repo = [f"--repo={_url_for_gh(git, remote)}"] if len(git("remote").split()) > 1 else []
    listing = git.gh(
        "pr", "list", *repo, f"--head={proposal.head}", "--state=open", "--json=url,isCrossRepository"
    )
    url = next(
        (each["url"] for each in json.loads(listing or "[]") if not each.get("isCrossRepository")), None
    )
    remarks = _push(git, remote, proposal, url)
    text = (f"--title={proposal.title}", "--body-file=-")
    if not url:
        branches = (
            f"--head={proposal.head}",
            f"--base={origin.base}",
            *(["--draft"] if proposal.is_draft else []),
        )
        printed = git.gh("pr", "create", *repo, *branches, *text, stdin=proposal.body)
        return printed.rpartition("\n")[2], remarks
    try:
        git.gh("pr", "edit", url, *text, stdin=proposal.body)
    except ToolFailed as error:
        remarks.append(f"The pull request has the new commits but its old description, since {error}")
    return url, remarks


def _url_for_gh(git: Git, remote: str) -> str:
    """gh asks ssh what a host's alias stands for in a remote's URL, but not in that of `--repo`."""
    url = git("remote", "get-url", remote)
    with suppress(ToolFailed):
        if (found := _OVER_SSH.fullmatch(url)) and (host := _HOST.search(git.ssh("-G", "--", found[1]))):
            return f"git@{host[1].replace('ssh.github.com', 'github.com')}:{found[2]}"
    return url


def _push(git: Git, remote: str, proposal: Proposal, open_url: str | None) -> list[str]:
    ref, record = f"refs/heads/{proposal.head}", f"refs/runbell/pushed/{proposal.head}"
    listing = git("ls-remote", remote, ref, *refs_in_the_way(proposal.head), seconds=NETWORK_SECONDS)
    tips = {name: commit for commit, name in map(str.split, listing.splitlines())}
    there = tips.pop(ref, "")
    if name := next(iter(tips), "").removeprefix("refs/heads/"):
        raise RunbellError(
            f"{remote} has a branch `{name}`, so it cannot have {proposal.head}. Rename it there."
        )
    is_anothers = there not in ("", git.commit_of(record)) and not git.is_ancestor(there, proposal.commit)
    if is_anothers and open_url:
        raise RunbellError(f"Someone else has pushed to {open_url}, so it is left alone. Merge or close it.")
    # With the person's hooks, which may scan for secrets or upload large files.
    lease = f"--force-with-lease={ref}:{there}"
    git("push", "--no-follow-tags", lease, remote, f"{proposal.commit}:{ref}", seconds=600, hooks=True)
    git("update-ref", record, proposal.commit)
    return (
        [f"This replaced commit {there} on {proposal.head}, which was in no open pull request."]
        if is_anothers
        else []
    )
