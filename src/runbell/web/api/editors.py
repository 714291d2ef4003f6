"""Routes for the VS Code extension. Each window names itself."""

import time
from typing import Annotated, Literal

from msgspec import Meta

from runbell.app.agents import editors
from runbell.app.context import App, View
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.runs import progress
from runbell.app.views import editor_views, run_views
from runbell.base.macos import real_path
from runbell.base.vocabulary import TROUBLE
from runbell.engines.vscode.mailbox import Ask, Mailbox, Outcome, Seen
from runbell.engines.vscode.windows import Window, Windows
from runbell.store import history
from runbell.web.api.shapes import api_routes
from runbell.web.pages.language import language_named
from runbell.web.pages.summaries import summary_of

route = api_routes()
Id = Annotated[str, Meta(pattern="^[0-9a-f]+$", min_length=16, max_length=16)]
Text = Annotated[str, Meta(pattern="^[^\\x00]*$", max_length=4096)]


@route("PUT /editors/{window}")
def register_editor(
    app: App,
    window: Id,
    pid: Annotated[int, Meta(ge=1, le=2**31 - 1)],
    version: Text = "",
    is_trusted: bool = False,
    focused_at: Annotated[float, Meta(ge=0, le=2**53)] = 0,
    folders: tuple[Text, ...] = (),
    models: tuple[Text, ...] = (),
    agents: tuple[Text, ...] = (),
) -> View:
    """A window's heartbeat, with what it has open and what its Chat offers."""
    authority.permit(app, Action.ACT_AS_EDITOR)
    known = Window(
        id=window,
        process=editors.process_of(pid),
        heard_at=time.time(),
        focused_at=focused_at,
        version=version,
        is_trusted=is_trusted,
        folders=tuple(str(real_path(each)) for each in folders),
        models=models,
        agents=agents,
    )
    editors.register(app, known)
    return {"id": window}


@route("DELETE /editors/{window}")
def remove_editor(app: App, window: Id) -> View:
    """The window is closing."""
    authority.permit(app, Action.ACT_AS_EDITOR)
    Windows(app.home).drop(window)
    return {"id": window}


@route("GET /editors/{window}")
def get_editor_view(app: App, window: Id, language: Literal["en", "ja"] = "en") -> View:
    """All that the window shows: `tasks` with their `scope`, and `missed` and `failed` runs to look at.
    While `chat_in_use`, it should fetch its asks."""
    now, words = time.time(), language_named(language)
    listed = editor_views.tasks_seen_from(app, editors.find(app, window), now)
    for task in (task for task in listed if task["summary"] and not task["error"] and language != "en"):
        lines = task["schedule"] if isinstance(task["schedule"], list) else [task["schedule"]]
        task["summary"] = summary_of("\n".join(lines), words)
    failed = [run for run in history.unread(app.db, 100) if run.status in TROUBLE]
    return {
        "tasks": listed,
        "missed": [run_views.run_record(app, run) for run in progress.asking(app)],
        "failed": [run_views.run_record(app, run) for run in failed],
        "chat_in_use": editors.is_chat_in_use(app),
    }


@route("POST /editors/{window}/asks")
def take_editor_asks(app: App, window: Id) -> list[Ask]:
    """What runs want of the window. An ask is listed for as long as its run waits for the reply."""
    authority.permit(app, Action.ACT_AS_EDITOR)
    return Mailbox(Windows(app.home), editors.find(app, window).id).take()


@route("PUT /editors/{window}/asks/{ask}")
def reply_to_editor_ask(app: App, window: Id, ask: Id, reply: Seen | Outcome) -> View:
    """`wanted` is false when the run has ended meanwhile."""
    authority.permit(app, Action.ACT_AS_EDITOR)
    return {"wanted": Mailbox(Windows(app.home), window).reply(ask, reply)}
