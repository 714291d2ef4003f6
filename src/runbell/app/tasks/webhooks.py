"""A task's webhook: where it is, and its secret."""

import os
from urllib.parse import quote

from runbell.app import daemon_control
from runbell.app.context import App
from runbell.base.environment import read_env_file
from runbell.notify.addresses import filled
from runbell.store.task_rows import TaskRow


def secret_of(app: App, row: TaskRow) -> str | None:
    if stated := getattr(row.task.webhook, "secret", None):
        return filled(stated, dict(os.environ) | read_env_file(app.home.env))
    return row.progress.webhook_secret


def url_of(app: App, name: str) -> str | None:
    daemon = daemon_control.running_daemon(app.home)
    return f"{daemon.hooks_url}/hooks/{quote(name, safe='/@')}" if daemon and daemon.hooks_url else None
