"""Showing a person what waits for them, and acting on exactly what they were shown."""

import difflib
import time
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority, drafts, task_edits
from runbell.app.edits.authority import Action
from runbell.app.tasks import checks, index
from runbell.app.tasks.pins import Shown, digest_of, pin_of, shown_of
from runbell.app.tasks.reindex import reindex
from runbell.app.tasks.sources import Source, source_named, source_of
from runbell.app.views.rules import agents_rules, powers_of
from runbell.base import doorbell
from runbell.base.errors import BadInput, NotFound, VersionConflict
from runbell.base.vocabulary import State
from runbell.store import approvals, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.directories import as_list, globs_in, labelled
from runbell.task.edit import EMPTY_FILE, Changes
from runbell.task.file import parse_task, read_task_text
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name


class Review(NamedTuple):
    name: str
    kind: Literal["repository", "request"]
    why: str
    shown: Shown
    before: Shown | None
    rules: list[str]  # the most powerful first
    request: approvals.Request | None = None  # as it was shown

    @property
    def digest(self) -> str:
        """Of the rules too, which the defaults have a part in."""
        return digest_of("\n".join([self.shown.stored, *self.rules]))

    @property
    def text(self) -> str:
        return _laid_out(self.shown)

    @property
    def diff(self) -> str | None:
        if not self.before:
            return None
        old, new = _laid_out(self.before).split("\n"), self.text.split("\n")
        return "\n".join(difflib.unified_diff(old, new, "before", "now", lineterm="", n=len(old)))


def waiting(app: App, now: float) -> dict[str, str]:
    """By name, why."""
    index.refresh(app, now)
    unapproved = {row.base_name: _why(app, row) for row in task_rows.in_state(app.db, State.NEEDS_APPROVAL)}
    return {name: _asked(request) for name, request in approvals.requests(app.db).items()} | unapproved


def review(app: App, name: str, now: float) -> Review:
    name, request = TaskName.of(normal_name(name)).base, drafts.new_request(app, name, now)
    if request:
        return _of_request(app, request, source_named(app, TaskName.of(name).source), None, now)
    row = index.find_rows(app, name, now)[0]
    if row.parsed.error or not (own := source_of(app, row.file)):
        raise BadInput(f"It cannot be approved until it is valid: {row.parsed.error}")
    path = app.home.tasks / row.file
    text = read_task_text(path)
    overrides = app.settings.overrides_of(name)
    task = parse_task(text, path, app.settings.defaults, dialect=own.dialect, overrides=overrides)
    current = shown_of(app, text, task, own)[0]
    if row.parsed.needs_approval:
        rules = _rules(app, task, own)
        return Review(name, "repository", _why(app, row), current, pin_of(app, row.file), rules)
    if not (request := approvals.requests(app.db).get(name)):
        raise NotFound(f"Nothing of `{name}` waits for approval.")
    return _of_request(app, request, own, current, now)


def _of_request(
    app: App, asked: approvals.Request, source: Source, before: Shown | None, now: float
) -> Review:
    request = _timely(app, asked, now)
    old_text = before.text if before else EMPTY_FILE
    text, task = drafts.draft(app, source, old_text, dict(request.changes), request.prompt)
    shown = shown_of(app, text, task, source)[0]
    rules = _rules(app, task, source)
    return Review(request.name, "request", _asked(request), shown, before, rules, request)


def approve(app: App, name: str, digest: str, now: float) -> list[TaskRow]:
    """`digest` is that of the review which the person saw."""
    authority.permit(app, Action.APPROVE)
    seen = review(app, name, now)
    if seen.digest != digest:
        raise VersionConflict(
            f"`{seen.name}` changed while you were reading, so it was not approved. Look again."
        )
    if not (request := seen.request):
        file = index.find_rows(app, seen.name, now)[0].file
        approvals.pin(app.db, file, seen.shown.stored)
        reindex(app, [file], now)
    elif seen.before:
        task_edits.update(app, seen.name, dict(request.changes), request.prompt, now)
        approvals.drop_request(app.db, seen.name)
    else:
        task_edits.create(app, seen.name, dict(request.changes), request.prompt or "", now)
    doorbell.ring(app.home.doorbell)
    return index.find_rows(app, seen.name, now)


def reject(app: App, name: str, now: float | None = None) -> None:
    """What `review` shows. A request is dropped; a repository's task asks again once it changes."""
    authority.permit(app, Action.APPROVE)
    name, now = TaskName.of(normal_name(name)).base, now or time.time()
    index.refresh(app, now)
    is_waiting = any(row.state == State.NEEDS_APPROVAL for row in task_rows.named(app.db, name))
    if not is_waiting and approvals.drop_request(app.db, name):
        return
    digest = digest_of(review(app, name, now).shown.stored)
    with transaction(app.db):
        for row in task_rows.named(app.db, name):
            row.progress.rejected, row.progress.told = digest, None
            task_rows.save(app.db, row)


def _timely(app: App, request: approvals.Request, now: float) -> approvals.Request:
    """A time that has passed while it waited becomes `once`, which the person sees."""
    timing: Changes = {key: value for key, value in request.changes if key in (("schedule",), ("timezone",))}
    if not timing.get(("schedule",)):
        return request
    task = drafts.draft(app, source_named(app, ""), EMPTY_FILE, timing, "Only its timing counts.")[1]
    try:
        checks.check_timely(app, task, now)
    except BadInput:
        changes = list((dict(request.changes) | {("schedule",): "once"}).items())
        reasons = [*request.reasons, "its time has passed, so it would run at once"]
        return replace(request, changes=changes, reasons=reasons)
    return request


def _asked(request: approvals.Request) -> str:
    what = "a new task" if request.is_new else "a change"
    return f"{request.client} asked for {what} that agents may not make alone: {'; '.join(request.reasons)}."


def _why(app: App, row: TaskRow) -> str:
    if row.progress.rejected:
        return "You turned it down, and it has not changed since."
    if pin := pin_of(app, row.file):
        if (
            row.progress.anchor is None
            and row.name != row.base_name
            and digest_of(pin.text) == row.parsed.digest
        ):
            return f"Its `cwd` now matches {row.parsed.cwd}, where you have not approved it."
        return "Its file or its prompt file was changed outside Runbell."
    return "It came with a repository, and nobody here has seen it yet."


def _rules(app: App, task: Task, source: Source) -> list[str]:
    folders = ", ".join(as_list(task.cwd) or ["a private one"])
    if globs_in(task.cwd):
        later = "any that comes to match" + (" inside the repository" if source.needs_approval else "")
        folders += f": {later}, and now {', '.join(labelled(task.cwd).values()) or 'none'}"
    lines = [*powers_of(drafts.as_it_would_run(app, task)), f"Directory: {folders}", *agents_rules(task)]
    # One line each, so that a command cannot pass for a line of the card.
    return ["".join(_visible(line)).replace("\n", "\\n") for line in lines]


def _laid_out(shown: Shown) -> str:
    parts = [
        shown.text,
        *(f"===== prompt_file: {path} =====\n{text}" for path, text in shown.prompt_files.items()),
        *(["\n".join(["===== outside the repository =====", *shown.outside])] if shown.outside else ()),
    ]
    text = "\n\n".join(part.removeprefix("\ufeff").replace("\r\n", "\n").rstrip() for part in parts)
    return "".join(_visible(text))


def _visible(text: str) -> Iterator[str]:
    """A model reads characters that a screen does not show."""
    for character in text:
        is_tag_or_selector = "\U000e0000" <= character <= "\U000e0fff"
        is_hidden = unicodedata.category(character) in ("Cc", "Cf") or is_tag_or_selector
        yield ascii(character)[1:-1] if is_hidden and character not in "\n\t" else character
