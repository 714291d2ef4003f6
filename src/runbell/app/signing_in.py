"""Single-use links, and the browser sessions for which they are exchanged."""

from runbell.app import guards
from runbell.app.context import App
from runbell.store import passes

LINK_SECONDS = 10 * 60
SESSION_SECONDS = 30 * 86400


def sign_in_code(app: App, now: float, *, is_embedded: bool = False) -> str:
    """An embedded session may be shown in a frame, as an editor does."""
    guards.require_person(app, "open the dashboard")
    return passes.issue(
        app.db, "link to frame" if is_embedded else "link to tab", now=now, seconds=LINK_SECONDS
    )


def exchange(app: App, code: str, now: float) -> str | None:
    kind = passes.kind_of(app.db, code, now=now) or ""
    if not kind.startswith("link to ") or not passes.use_up(app.db, code):
        return None
    return passes.issue(app.db, kind.removeprefix("link to "), now=now, seconds=SESSION_SECONDS)


def session_kind(app: App, secret: str, now: float) -> str | None:
    """`tab` or `frame`."""
    kind = passes.kind_of(app.db, secret, now=now)
    return kind if kind in ("tab", "frame") else None
