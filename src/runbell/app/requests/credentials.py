"""Secrets that only a person gets: sign-in links, and a webhook's secret."""

import secrets

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.tasks import index
from runbell.app.tasks.webhooks import secret_of, url_of
from runbell.base.errors import BadInput
from runbell.store import sign_ins, task_rows
from runbell.store.database import transaction

LINK_SECONDS = 10 * 60
SESSION_SECONDS = 30 * 86400


def reveal(app: App, name: str, now: float, *, rotate: bool = False) -> dict[str, str | None]:
    authority.permit(app, Action.SEE_SECRET)
    name = index.find_row(app, name, now).name
    with transaction(app.db):
        if not (row := task_rows.get(app.db, name)) or not row.parsed.has_webhook:
            raise BadInput(
                f"`{name}` has no webhook. Give it one with `runbell update {name} --set webhook=true`."
            )
        if rotate and getattr(row.task.webhook, "secret", None):
            raise BadInput("The task states its own `webhook.secret`. Change that.")
        if rotate or not row.progress.webhook_secret:
            row.progress.webhook_secret = secrets.token_urlsafe(32)
            task_rows.save(app.db, row)
    return {"task": name, "url": url_of(app, name), "secret": secret_of(app, row)}


def sign_in_code(app: App, now: float, *, is_embedded: bool = False) -> str:
    """An embedded session may be shown in a frame, as an editor does."""
    authority.permit(app, Action.SEE_SECRET)
    return sign_ins.issue(
        app.db, "link to frame" if is_embedded else "link to tab", now=now, seconds=LINK_SECONDS
    )


def sign_everyone_out(app: App) -> None:
    authority.permit(app, Action.ADMINISTER)
    sign_ins.revoke_all(app.db)


def exchange(app: App, code: str, now: float) -> str | None:
    kind = sign_ins.kind_of(app.db, code, now=now) or ""
    if not kind.startswith("link to ") or not sign_ins.use_up(app.db, code):
        return None
    return sign_ins.issue(app.db, kind.removeprefix("link to "), now=now, seconds=SESSION_SECONDS)


def session_kind(app: App, secret: str, now: float) -> str | None:
    """`tab` or `frame`."""
    kind = sign_ins.kind_of(app.db, secret, now=now)
    return kind if kind in ("tab", "frame") else None
