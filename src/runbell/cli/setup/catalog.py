"""Commands that list what a task can choose from."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runbell.base.errors import RunbellError
from runbell.base.home import short_path
from runbell.cli.common import json_option, mention_drift, open_app
from runbell.cli.output import hint, print_json, print_table, say, warn
from runbell.cli.waiting import waiting

if TYPE_CHECKING:
    from runbell.app.context import App

View = dict[str, Any]

_engine_argument = click.argument("engine", required=False)
_engine_option = click.option("--engine", "named", help="The same as ENGINE [every one that is installed].")
_cwd_option = click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The project [this directory].",
)


@click.command("engines")
@json_option
def engines_command(as_json: bool) -> None:
    """Show the engines, and which of them are installed."""
    from runbell.app.agents.catalog import engine_list

    with waiting("Asking each agent for its version"):
        engines = engine_list(app := open_app())
    if as_json:
        print_json(engines)
        return
    rows = [
        (
            each["name"],
            "ok" if each["available"] else "error" if each["path"] else "not set up",
            each["version"],
            short_path(each["path"]) if each["path"] else each["install"],
        )
        for each in engines
    ]
    print_table(("ENGINE", "STATE", "VERSION", "PROGRAM, OR HOW TO GET IT"), rows, states=(1,))
    for each in (each for each in engines if (each["path"] or each["restrictions"]) and each["error"]):
        warn(each["error"])
    if unguarded := [each for each in engines if each["restrictions"]]:
        held, names = unguarded[0]["restrictions"], ", ".join(each["name"] for each in unguarded)
        say(f"\nOver ACP ({names}), an agent does not ask before all that it does:")
        say(f"  The operating system enforces: {', '.join(held['enforced'])}")
        say(f"  Best effort: {'; '.join(held['best_effort'])}")
        say(f"  A task is refused with: {', '.join(held['refused'])}")
    mention_drift(app)


@click.command("models")
@_engine_argument
@_engine_option
@_cwd_option
@json_option
def models_command(engine: str | None, named: str | None, cwd: Path, as_json: bool) -> None:
    """Show an engine's models, with their efforts."""
    from runbell.app.agents.catalog import model_list

    models = _of_each_engine(model_list, engine or named, cwd)
    rows = [(each["engine"], each["id"], ", ".join(each["efforts"])) for each in models]
    _print(models, ("ENGINE", "MODEL", "EFFORTS"), rows, "models", as_json)


@click.command("agents")
@_engine_argument
@_engine_option
@_cwd_option
@json_option
def agents_command(engine: str | None, named: str | None, cwd: Path, as_json: bool) -> None:
    """Show the custom agents that a task can name."""
    from runbell.app.agents.catalog import agent_list

    agents = _of_each_engine(agent_list, engine or named, cwd)
    rows = [
        (each["engine"], each["id"], each["path"] and short_path(each["path"]), each["description"])
        for each in agents
    ]
    _print(agents, ("ENGINE", "AGENT", "FILE", "ABOUT"), rows, "agents", as_json)


@click.command("skills")
@_cwd_option
@json_option
def skills_command(cwd: Path, as_json: bool) -> None:
    """Show the skills that a task can name, on any engine."""
    from runbell.app.agents.library import skill_list

    skills = skill_list(open_app(), cwd)
    rows = [(each["id"], short_path(each["path"]), each["description"]) for each in skills]
    _print(skills, ("SKILL", "FILE", "ABOUT"), rows, "skills", as_json)


@click.command("templates")
@_cwd_option
@json_option
def templates_command(cwd: Path, as_json: bool) -> None:
    """Show ready-made tasks and your own prompt files."""
    from runbell.app.agents.library import template_list

    templates = template_list(open_app(), cwd)
    rows = [
        (each["name"], each["keys"].get("schedule") or f"({each['source']} prompt)", each["description"])
        for each in templates
    ]
    _print(templates, ("TEMPLATE", "SCHEDULE", "ABOUT"), rows, "templates", as_json)
    if not as_json:
        hint("Use one with `runbell create NAME --template TEMPLATE`.")


def _of_each_engine(
    lister: "Callable[[App, str, Path], list[View]]", engine: str | None, cwd: Path
) -> list[View]:
    from runbell.app.agents.installed import installed_acp_engines, installed_agents

    app = open_app()

    def ask(name: str) -> list[View]:
        with waiting(f"Asking {name}"):
            return lister(app, name, cwd)

    if engine:
        return ask(engine)
    if not (installed := installed_agents(app) + installed_acp_engines(app)):
        hint("No agent was found. `runbell engines` says how to get one.")
    listed = []
    for name in installed:
        try:
            listed += ask(name)
        except RunbellError as error:
            warn(error)
    return listed


def _print(listed: list[View], headings: tuple[str, ...], rows: list[Any], what: str, as_json: bool) -> None:
    if as_json:
        print_json(listed)
    elif rows:
        print_table(headings, rows)
    else:
        say(f"No {what} were found.")
