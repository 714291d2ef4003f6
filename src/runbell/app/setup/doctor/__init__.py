"""Everything that can keep tasks from running, each with its fix."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from runbell.app.context import App
from runbell.app.setup.doctor import cluster, confinement, daemon, engines, files, phone, privacy, task_states
from runbell.app.setup.doctor.finding import Finding
from runbell.app.views import task_views
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.vocabulary import State
from runbell.store import history, task_rows
from runbell.store.database import damaged, explain, integrity_faults, verify
from runbell.task.model import Task


def examine(home: Home, now: float) -> list[Finding]:
    """Only the tasks need the database: the rest is reported whatever state that is in."""
    stored: list[Finding] = []
    in_use: dict[str, Task] = {}
    has_work = False
    try:
        app = App(home)
        with closing(app.db):
            if faults := integrity_faults(app.db):
                raise damaged(home.database, faults[0])
            verify(app.db, home.database)
            task_views.catch_up(app, now)
            rows = [row for name in task_rows.names(app.db) if (row := task_rows.get(app.db, name))]
            live = (row for row in rows if row.state in (State.ACTIVE, State.PAUSED))
            in_use = {row.name: row.task for row in live if not row.task.worker}
            has_work = bool(task_rows.earliest_slot(app.db) or history.pending(app.db))
            stored = [Finding("ok", "database", "Passed SQLite's integrity check.")]
            stored += engines.check_setting(app)
            stored += task_states.check(app, rows, now)
            stored += cluster.check(app, rows, now)
            stored += privacy.check(app, rows)
            stored += _guarded("phone", partial(phone.check, app))
    except (RunbellError, sqlite3.Error, OSError) as error:
        cause = explain(error, home.database) if isinstance(error, sqlite3.Error) else error
        stored = [Finding.from_error("database", cause)]
    return [
        *_guarded("daemon", partial(daemon.check_daemon, home, has_work=has_work)),
        *_guarded("service", partial(daemon.check_service, home)),
        *_guarded("worker", partial(cluster.check_worker_service, home)),
        *_guarded("engine", partial(engines.check, home, in_use)),
        *_guarded("confinement", partial(confinement.check, home, in_use)),
        *_guarded("config", partial(files.check_config_file, home)),
        *_guarded("env", partial(files.check_env_file, home)),
        *_guarded("home", partial(files.check_modes, home)),
        *_guarded("disk", partial(files.check_disk, home)),
        *stored,
    ]


def _guarded(topic: str, check: Callable[[], Iterable[Finding]]) -> list[Finding]:
    try:
        return list(check())
    except (RunbellError, OSError) as error:
        return [Finding.from_error(topic, error)]
