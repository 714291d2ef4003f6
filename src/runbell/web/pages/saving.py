"""Saving the editor's form or the file's text, unless something is wrong or someone else saved first."""

import difflib
import re
import time
from typing import Any

from starlette.requests import Request

from runbell.app.context import App, View
from runbell.app.edits import task_edits, task_files
from runbell.app.requests import inputs, rehearsals
from runbell.app.views import task_views
from runbell.base.errors import BadInput
from runbell.compat.jobs import free_name, task_name
from runbell.store import task_rows
from runbell.store.task_rows import TaskRow
from runbell.task.edit import rewrite
from runbell.task.file import read_task_text
from runbell.task.problem import Problem
from runbell.web.pages.editor import form_of
from runbell.web.pages.form_changes import keys_for
from runbell.web.pages.rendering import language_of, page_routes, part

route = page_routes()


@route("POST /editor/save")
def save(
    app: App,
    request: Request,
    name: str = "",
    changed: dict[str, Any] | None = None,
    opened: str | None = None,
    text: str | None = None,
) -> View:
    """`opened` is the file as the editor was given it, and None for a new task.

    Answers with the saved task's `name` and `warnings`, or `problems` by key, or a `conflict`.
    """
    now, said = time.time(), language_of(app, request).said
    row = None if opened is None else task_files.file_rows(app, name, now)[0]
    current = read_task_text(app.home.tasks / row.file) if row else ""
    if (
        opened is not None
        and opened.splitlines() != current.splitlines()
        and (text or not _is_only_switched(opened, current))
    ):
        lines = difflib.unified_diff(opened.splitlines(), current.splitlines(), lineterm="", n=2)
        return {"conflict": part(app, request, "diff", "\n".join(lines)), "text": current}
    try:
        if row and text is not None:
            return _saved(
                app, task_edits.replace_text(app, name, text, now, if_version=row.parsed.version), now
            )
        shown, written = form_of(app, row, current)
        keys, problems = keys_for(changed or {}, shown, written, app.settings.defaults)
        if not row and not name.strip():
            name = _name_for(app, str(keys.get("prompt") or ""))
        problems += rehearsals.problems(app, name, keys, now, is_new=not row)
        if not problems:
            rows = (
                inputs.update(app, name, keys, now, row.parsed.version)
                if row
                else inputs.create(app, name, keys, now)
            )
            return _saved(app, rows, now)
    except BadInput as error:
        problems = [error if isinstance(error, Problem) else Problem(str(error))]
    return {"problems": {".".join(each.key): said(each.message) for each in problems}}


def _name_for(app: App, prompt: str) -> str:
    first_words = " ".join(re.split(r"[\n。、]", prompt.strip())[0].split()[:4])
    # The space has even one word made plain, without its capitals and its full stop.
    return free_name(task_name(f"{first_words[:40]} "), task_rows.names(app.db))


def _saved(app: App, rows: list[TaskRow], now: float) -> View:
    saved = task_views.saved_view(app, rows, now)
    return {"name": saved["name"], "warnings": saved["warnings"]}


def _is_only_switched(opened: str, current: str) -> bool:
    """The form has no control for `enabled`, so a switch elsewhere is no conflict."""
    try:
        return rewrite(opened, {("enabled",): None}) == rewrite(current, {("enabled",): None})
    except Problem:
        return False
