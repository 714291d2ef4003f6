"""What a run leaves in the repository that it works in: changed files, moved branches and pushes."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.base.files import discard_tree
from runbell.base.git import listed
from runbell.base.vocabulary import Status
from runbell.engines.registry import get_engine
from runbell.run.branches import Branches
from runbell.run.folder import RunFolder, decoding
from runbell.run.place import Place
from runbell.run.pushes import pushes_from
from runbell.run.repository import Repository, top_of
from runbell.run.snapshot import state
from runbell.run.snapshot.taking import take_after, take_before
from runbell.run.spec import Result, RunSpec

_MOST_BRANCHES_TOLD = 10
_NO_BRANCHES = "The repository's branches could not be looked at: "


def watch_repository(
    spec: RunSpec, place: Place, folder: RunFolder, begin: Callable[[], None], note: Callable[[str], None]
) -> None:
    """Just before the run may change anything. A fault here never stops it."""
    checkout, env = place.checkout, place.site.env
    top = Path(checkout.path) if checkout else top_of(place.origin)
    if not top or not (checkout or _may_write(spec)) or (spec.cwd_is_private and not spec.task.repo):
        return
    begin()  # or what changes while it waits for its slot would count as its own
    try:
        repository = Repository.at(top, env)
        head = repository.head(env)
        state.write_json(_branches_file(folder), Branches.now(repository, head.ref, env))
        is_a_home = top in (Path(spec.home), place.site.user_home.resolve())  # of dotfiles, among all else
        if not (checkout or spec.task.worker or is_a_home):
            take_before(folder, repository, head, env, Path(spec.home))
    except (RunbellError, OSError) as error:
        discard_tree(state.folder_of(folder))
        note(_readable(f"{_NO_BRANCHES if checkout else state.NO_SNAPSHOT}{error}"))


def with_traces(folder: RunFolder, env: Mapping[str, str], result: Result) -> Result:
    """Once every process of the run has ended, and before Runbell itself commits or pushes."""
    told = _with_snapshot(folder, env, _with_branches(folder, env, result))
    return replace(told, notes=list(map(_readable, told.notes)))


def _may_write(spec: RunSpec) -> bool:
    task, rules = spec.task, spec.task.rules
    is_allowed_more = rules.allow_commands or "allow" in rules.tools.values() or task.verify or task.mcp
    return task.deliver == "run" and bool(
        rules.may_edit or is_allowed_more or not get_engine(spec.engine).is_agent
    )


def _with_branches(folder: RunFolder, env: Mapping[str, str], result: Result) -> Result:
    if not (file := _branches_file(folder)).exists():
        return result
    try:
        with decoding(file):
            branches = msgspec.convert(json.loads(file.read_bytes()), Branches)
        scratch = folder.read_scratch()
        news = branches.news(env, pushes_from(branches.repository.top, scratch) if scratch else ())
        file.unlink()
    except (RunbellError, OSError) as error:
        return replace(result, notes=[*result.notes, f"{_NO_BRANCHES}{error}"])
    notes, more = list(news.values())[:_MOST_BRANCHES_TOLD], list(news)[_MOST_BRANCHES_TOLD:]
    notes += [f"More branches changed: {listed(more)}."] if more else []
    details = replace(result.details, other_branches=tuple(map(_readable, news)))
    return replace(result, notes=[*result.notes, *notes], details=details)


def _with_snapshot(folder: RunFolder, env: Mapping[str, str], result: Result) -> Result:
    try:
        snapshot = state.load(folder)
    except (RunbellError, OSError) as error:
        return replace(result, notes=[*result.notes, f"{state.NO_SNAPSHOT}{error}"])
    if not snapshot:
        return result
    try:
        if not snapshot.change:  # else this is a recovery, and the supervisor had come that far
            take_after(folder, snapshot, env)
    except (RunbellError, OSError) as error:
        snapshot.change, snapshot.notes = None, [f"{state.NO_SNAPSHOT}{error}"]
    else:
        checkout, changes = _readable(snapshot.repository.top), _readable(snapshot.summary) or None
        result = replace(result, details=replace(result.details, checkout=checkout, changes=changes))
    if not snapshot.change:
        discard_tree(state.folder_of(folder))
    elif result.status == Status.UNKNOWN:
        snapshot.notes.append("Its changes were recorded only when it was found dead, and may include yours.")
    return replace(result, notes=[*result.notes, *snapshot.notes])


def _branches_file(folder: RunFolder) -> Path:
    return folder.path / "branches.json"


def _readable(text: str) -> str:
    return text.encode(errors="replace").decode()
