"""Tasks as JSON."""

import os
from collections.abc import Callable, Iterable
from operator import attrgetter, itemgetter

import msgspec

from runbell.app.context import App, View
from runbell.app.tasks import index
from runbell.base.clock import iso
from runbell.base.home import expand_path
from runbell.base.vocabulary import State
from runbell.store import approvals, briefs, global_pause, history, task_rows, watches
from runbell.store.briefs import Brief
from runbell.store.task_rows import TaskRow
from runbell.store.watches import Look
from runbell.task.engines import EDITORS, SCRIPTS
from runbell.task.names import TaskName

_TIMES = ("next_run", "last_run", "watch_looked_at", "watch_failed_at")


def catch_up(app: App, now: float) -> None:
    """Take in edits, results and the end of a pause, which a stopped daemon has not."""
    index.refresh(app, now)
    if history.running(app.db):
        from runbell.app.views.run_views import take_in_results

        take_in_results(app, now)
    if global_pause.get(app.db):
        from runbell.app.tasks.pauses import lift_if_over

        lift_if_over(app, now)


def task_list(app: App, now: float) -> list[View]:
    listing = Listing(app, now)
    return listing.whole(listing.outlines)


def brief_list(app: App, now: float) -> list[View]:
    """What a table shows of `task_list`, with times in seconds."""
    catch_up(app, now)
    tasks = briefs.listing(app.db)
    tasks += map(briefs.of_row, _only_requested(app, (task.name for task in tasks), now))
    return _brief_views(app, sorted(tasks, key=attrgetter("name")), now)


class Listing:
    """For showing some of many tasks. All are `outlines`, which is enough for `matching`."""

    def __init__(self, app: App, now: float) -> None:
        self._app, self._now = app, now
        self._rows = {row.name: row for row in _current_rows(app, now)}
        self.outlines = _outlines(app, list(self._rows.values()), now)

    def whole(self, outlines: list[View]) -> list[View]:
        return _filled_in(self._app, [self._rows[each["name"]] for each in outlines], outlines, self._now)

    def search(self, words: str, *, state: str | None, engine: str | None, project: str | None) -> list[View]:
        """In what a list shows of a task, which a private folder's path is not, and in its prompt."""
        prompts = task_rows.prompts(self._app.db) if words else {}

        def more_text(task: View) -> str:
            folder = self._rows[task["name"]].parsed.cwd
            return prompts.get(task["name"], "") + (f" {folder} {task['cwd']}" if folder else "")

        return matching(
            self.outlines, words, state=state, engine=engine, project=project, more_text=more_text
        )


def _current_rows(app: App, now: float) -> list[TaskRow]:
    catch_up(app, now)
    rows = task_rows.listing(app.db)
    if requested := _only_requested(app, (row.name for row in rows), now):
        return sorted([*rows, *requested], key=attrgetter("name"))
    return rows


def _only_requested(app: App, names: Iterable[str], now: float) -> list[TaskRow]:
    """The tasks that an agent has asked for, other than these."""
    requests = approvals.requests(app.db)
    asked_for = requests.keys() - {TaskName.of(name).base for name in names} if requests else set()
    return [row for name in asked_for for row in _requested(app, name, now)]


def matching(
    listed: list[View],
    words: str,
    *,
    state: str | None,
    engine: str | None,
    project: str | None,
    more_text: Callable[[View], str] = itemgetter("cwd"),
) -> list[View]:
    """`project` is a task's directory."""
    wanted = {
        name: value for name, value in {"state": state, "engine": engine, "cwd": project}.items() if value
    }

    def has_words(task: View) -> bool:
        parts = (task["name"], task["description"], task["summary"], task["engine"], more_text(task))
        text = " ".join(filter(None, parts)).casefold()
        return all(word in text for word in words.casefold().split())

    return [
        task
        for task in listed
        if all(task[name] == value for name, value in wanted.items()) and (not words or has_words(task))
    ]


def rows_to_show(app: App, name: str, now: float) -> list[TaskRow]:
    """As `index.find_rows`, with a task that an agent has only asked for."""
    catch_up(app, now)
    return _requested(app, name, now) or index.find_rows(app, name, now)


def _requested(app: App, name: str, now: float) -> list[TaskRow]:
    if name not in approvals.requests(app.db):
        return []
    from runbell.app.edits.drafts import new_request, requested_row

    return [requested_row(app, request, now)] if (request := new_request(app, name, now)) else []


def task_view(app: App, row: TaskRow, now: float) -> View:
    """With the prompt, every key, the rules in effect and the next three times."""
    from runbell.app.runs.goals import goal_of
    from runbell.app.tasks.cursors import upcoming
    from runbell.app.views.override_views import overridden
    from runbell.app.views.rules import rules_in_effect

    (view,) = _filled_in(app, [row], _outlines(app, [row], now), now)
    view["next_runs"] = [iso(slot, row.parsed.zone) for slot in upcoming(app, row, now, 3)]
    view["overridden"] = overridden(app, row.name)
    if row.parsed.error:
        return view | {"prompt": None}
    view["goal"] = msgspec.to_builtins(goal_of(app, row))
    view["ends_at"] = iso(row.progress.until_at, row.parsed.zone)
    view["spent"] = {"usd": round(row.progress.spent_usd, 8), "tokens": row.progress.spent_tokens}
    if row.parsed.has_webhook:
        from runbell.app.tasks.webhooks import url_of

        view["webhook_url"] = url_of(app, row.name)
    if row.task.memory:
        view["memory_path"] = str(app.home.memory_of(row.name))
    keys: View = msgspec.to_builtins(row.task)
    keys["permissions"] = keys["permissions"] or (
        "full" if row.task.engine in SCRIPTS + EDITORS else "workspace"
    )
    return (
        view
        | {key: value for key, value in keys.items() if key not in view}
        | {"rules": rules_in_effect(msgspec.structs.replace(row.task, engine=view["engine"]))}
    )


def _outlines(app: App, rows: list[TaskRow], now: float) -> list[View]:
    default_engine = _default_engine(app, (row.parsed.engine for row in rows))
    is_paused = global_pause.current(app.db, now)
    private = f"{app.home.work_folders}{os.sep}" if any(row.parsed.cwd is None for row in rows) else ""
    directories = {cwd: str(expand_path(cwd)) for cwd in {row.parsed.cwd for row in rows} if cwd}
    return [
        {
            "name": row.name,
            "description": row.parsed.description,
            "summary": row.parsed.summary,
            "state": State.PAUSED if is_paused and row.next_slot else row.state,
            "engine": row.parsed.engine or (default_engine if row.parsed.schedule else None),
            "cwd": directories[row.parsed.cwd]
            if row.parsed.cwd
            else row.parsed.schedule and private + row.name,
        }
        for row in rows
    ]


def _default_engine(app: App, stated: Iterable[str | None]) -> str | None:
    if all(stated):
        return None
    from runbell.app.agents.installed import first_agent

    return first_agent(app)


def _brief_views(app: App, tasks: list[Brief], now: float) -> list[View]:
    pause, requests = global_pause.current(app.db, now), approvals.requests(app.db)
    default_engine = _default_engine(app, (task.engine for task in tasks))
    last_runs = history.headline_runs(app.db, [task.name for task in tasks])
    limited = task_rows.with_daily_limit(app.db, list(last_runs))
    if _is_day_used_up(app, now):
        limited = {task.name for task in tasks}
    queue_lengths, no_look, active = history.queue_lengths(app.db), Look(), State.ACTIVE
    views = []
    for task in tasks:
        run = last_runs.get(task.name)
        next_run = slot = task.next_at if task.state == active else None
        if (pause and not pause.until) or (task.continuous and run and run.finished_at is None):
            next_run = None
        elif slot and (pause or (task.name in limited and slot > now)):
            next_run = _first_to_start(app, task.name, now)
        request = requests.get(TaskName.of(task.name).base) if requests else None
        look = watches.last_look(app.db, task.id) if task.watches else no_look
        views.append(
            {
                "name": task.name,
                "summary": task.summary,
                "state": State.PAUSED if pause and slot else task.state,
                "engine": task.engine or (default_engine if task.schedule else None),
                "schedule": task.schedule,
                "timezone": task.zone if task.schedule else None,
                "error": task.error,
                "next_run": next_run,
                "last_run": run and (run.started_at or run.last_scheduled_at or run.scheduled_at),
                "last_run_id": run and run.id,
                "last_status": run and run.status,
                "last_reason": run and run.reason,
                "queued": queue_lengths.get(task.name, 0),
                "watches": task.watches,
                "watch_looked_at": look.at,
                "watch_failed_at": look.failed_at,
                "watch_error": look.error,
                "requested": request and request.reasons,
            }
        )
    return views


def _filled_in(app: App, rows: list[TaskRow], outlines: list[View], now: float) -> list[View]:
    home_tasks, views = str(app.home.tasks), []
    in_brief = _brief_views(app, list(map(briefs.of_row, rows)), now)
    for row, outline, brief in zip(rows, outlines, in_brief, strict=True):
        parsed, lines = row.parsed, (row.parsed.schedule or "").split("\n")
        starts = {"after": parsed.follows, "webhook": parsed.has_webhook, "watch": parsed.watches}
        rest = {
            **{name: iso(brief[name], parsed.zone) for name in _TIMES},
            "schedule": lines if lines[1:] else parsed.schedule,
            "enabled": bool(parsed.enabled),
            "failures": row.progress.failures,
            "version": parsed.version,
            "path": os.path.join(home_tasks, row.file) if row.file else None,
            "triggers": [name for name, is_set in starts.items() if is_set],
            "source": TaskName.of(row.name).source or None,
        }
        views.append(outline | brief | rest)
    return views


def _is_day_used_up(app: App, now: float) -> bool:
    if not (most := app.settings.config.max_runs_per_day):
        return False
    from runbell.app.tasks.cursors import daily_limit

    limit = daily_limit(app, most, app.settings.zone, None, now)
    return limit.used >= limit.runs


def _first_to_start(app: App, name: str, now: float) -> float | None:
    from runbell.app.tasks.cursors import upcoming

    row = task_rows.get(app.db, name)  # a listed row lacks its definition
    return next((slot.timestamp() for slot in (upcoming(app, row, now, 1) if row else ())), None)


def saved_view(app: App, rows: list[TaskRow], now: float) -> View:
    """The first task of a file that was just written, with what its writer should know."""
    from runbell.app.tasks.checks import remarks_on_saved

    return task_view(app, rows[0], now) | {
        "names": [row.name for row in rows],
        "warnings": remarks_on_saved(app, rows, now),
    }
