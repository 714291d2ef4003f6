"""A task's webhook: where it is, and its secret."""

import os
import secrets
from urllib.parse import quote

from runbell.app import daemon_control, guards, index
from runbell.app.context import App
from runbell.base.environment import read_env_file
from runbell.base.errors import BadInput
from runbell.notify.addresses import filled
from runbell.store import tasks
from runbell.store.database import transaction
from runbell.store.tasks import TaskRow


def secret_of(app: App, row: TaskRow) -> str | None:
    if stated := getattr(row.task.webhook, "secret", None):
        return filled(stated, dict(os.environ) | read_env_file(app.home.env))
    return row.webhook_secret


def url_of(app: App, name: str) -> str | None:
    daemon = daemon_control.running_daemon(app.home)
    return f"{daemon.hooks_url}/hooks/{quote(name, safe='/@')}" if daemon and daemon.hooks_url else None


def reveal(app: App, name: str, now: float, *, rotate: bool = False) -> dict[str, str | None]:
    guards.require_person(app, "see a webhook's secret")
    name = index.find_row(app, name, now).name
    with transaction(app.db):
        if not (row := tasks.get(app.db, name)) or not row.has_webhook:
            raise BadInput(
                f"`{name}` has no webhook. Give it one with `runbell update {name} --set webhook=true`."
            )
        if rotate and getattr(row.task.webhook, "secret", None):
            raise BadInput("The task states its own `webhook.secret`. Change that.")
        if rotate or not row.webhook_secret:
            row.webhook_secret = secrets.token_urlsafe(32)
            tasks.save(app.db, row)
    return {"task": name, "url": url_of(app, name), "secret": secret_of(app, row)}
