"""From a template and its values to a page."""

import re
import time
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from runbell import __version__
from runbell.app.context import App
from runbell.app.runs import progress
from runbell.base.clock import iso
from runbell.base.home import short_path
from runbell.base.text import COLOUR_CODE, CONTROL
from runbell.store import global_pause, history
from runbell.task.names import TaskName
from runbell.web.pages import markup
from runbell.web.pages.diffs import changed_files
from runbell.web.pages.language import Language, language_named, preferred
from runbell.web.pages.summaries import summary_of
from runbell.web.routing import Routes

TEMPLATES = Path(__file__).with_name("templates")
_CONTROL = re.compile(CONTROL)
_MISLEADING = re.compile(rf"{COLOUR_CODE}|(?!\r){CONTROL}")  # \r stays: to a browser it ends a line


def page_routes() -> Routes:
    return Routes("", "person")


def language_of(app: App, request: Request) -> Language:
    chosen = app.settings.config.language
    return language_named(
        preferred(request.headers.get("accept-language", "")) if chosen == "auto" else chosen
    )


def page(app: App, request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    def here(**changes: Any) -> str:
        query = {name: value for name, value in (dict(request.query_params) | changes).items() if value}
        return f"?{urlencode(query)}"

    if session := request.state.session:
        values |= {
            "missed": progress.asking(app),
            "unread": history.count_unread(app.db, 100),
            "pause": (pause := global_pause.current(app.db, time.time())),
            "pause_ends": pause and iso(pause.until, app.settings.zone),
            "settings_error": app.settings.error or app.settings.warning,
        }
    renderer = _environment(language_of(app, request)).get_template(template)
    return HTMLResponse(renderer.render(values, session=session, here=here, zone=app.settings.zone), status)


def part(app: App, request: Request, macro: str, *arguments: Any) -> str:
    """One of `parts.html`, for a script to put into a page."""
    parts = _environment(language_of(app, request)).get_template("parts.html").module
    return str(getattr(parts, macro)(*arguments))


@cache
def _environment(language: Language) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        extensions=["jinja2.ext.i18n"],
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.install_gettext_translations(language.catalog, newstyle=True)  # type: ignore[attr-defined]
    environment.globals |= {"language": language, "version": __version__}
    environment.filters |= {
        "word": language.word,
        "moment": language.moment,
        "relative": language.relative,
        "cost": lambda usage: language.cost(msgspec.to_builtins(usage)),
        "summary": lambda schedule: summary_of(
            schedule if isinstance(schedule, str) else "\n".join(schedule), language
        ),
        "markdown": markup.markdown,
        "said": language.said,
        "with_code": lambda message: markup.with_code(language.said(message)),
        "as_written": markup.with_code,  # for an agent's own words, which are not translated
        "excerpt": markup.excerpt,
        "fault": lambda task: task["error"].replace(task["path"], Path(task["path"]).name),
        "changed_files": changed_files,
        "short_path": short_path,
        "base_name": lambda name: TaskName.of(name).base,
        "segment": lambda name: quote(name, safe=""),
        "number": "{:,}".format,
    }
    return environment


def _shown(value: Any) -> Any:
    if isinstance(value, str) and _CONTROL.search(value):
        cleaned = _MISLEADING.sub("", value)
        return Markup(cleaned) if isinstance(value, Markup) else cleaned
    return "" if value is None else value
