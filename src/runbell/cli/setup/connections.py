"""Commands for MCP: `connect` and `mcp` let agents manage tasks, and `authorize` lets tasks use servers."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runbell.base.errors import BadInput, RunbellError
from runbell.cli.common import current_home, json_option, name_argument, open_app
from runbell.cli.output import complain, hint, print_json, say

if TYPE_CHECKING:
    from runbell.mcp.confirming import When


@click.command("connect")
@click.argument("engine", required=False)
@click.option("--remove", is_flag=True, help="Take the server and the skill out again.")
@json_option
def connect_command(engine: str | None, remove: bool, as_json: bool) -> None:
    """Let your agents schedule tasks when you ask them to.

    Registers the MCP server and a skill with ENGINE, or with every agent that is installed.
    """
    from runbell.app.agents import installed
    from runbell.app.setup import connect

    app, choices = open_app(), ", ".join(connect.CONNECTABLE)
    if engine and engine not in connect.CONNECTABLE:
        raise BadInput(f"`{engine}` cannot be connected. Choose from {choices}.")
    wanted = [engine] if engine else installed.installed_agents(app)
    engines = [each for each in wanted if each in connect.CONNECTABLE]
    if not engines:
        raise RunbellError(f"None of {choices} was found. `runbell engines` says how to get one.")
    errors: dict[str, str] = {}
    for each in engines:
        try:
            (connect.disconnect if remove else connect.connect)(app, each)
        except RunbellError as error:
            complain(errors.setdefault(each, f"{each}: {error}"))
        else:
            (hint if as_json else say)(f"{'Disconnected' if remove else 'Connected'} {each}")
    if as_json:
        print_json(
            [
                {"engine": each, "connected": not (remove or each in errors), "error": errors.get(each)}
                for each in engines
            ]
        )
    if errors:
        raise click.exceptions.Exit(1)
    if not remove:
        hint('Start the agent again, and try: "Run the tests tomorrow at 8."')


@click.command("authorize")
@name_argument
@click.option("--remove", is_flag=True, help="Sign out again.")
def authorize_command(name: str, remove: bool) -> None:
    """Sign in to a task's remote MCP servers, in your browser."""
    from runbell.app.requests.server_sign_ins import authorize

    app, has_failed = open_app(), False
    for outcome in authorize(app, name, time.time(), remove=remove):
        has_failed |= isinstance(outcome, RunbellError)
        (complain if isinstance(outcome, RunbellError) else say)(str(outcome))
    if has_failed:
        raise click.exceptions.Exit(1)


@click.command("mcp")
@click.option(
    "--tools",
    type=click.Choice(["runbell", "codex", "opencode", "copilot"]),
    default="runbell",
    help="Offer another scheduler's tools instead.",
)
@click.option("--client", metavar="ENGINE", help="The engine of new tasks [told by the client's name].")
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The directory of new tasks [this one].",
)
@click.option(
    "--confirm",
    type=click.Choice(["always", "destructive", "never"]),
    default="never",
    help="Have the client ask the person before these changes.",
)
def mcp_command(tools: str, client: str | None, project: Path, confirm: "When") -> None:
    """Be the MCP server, on standard input and output."""
    from runbell.mcp.server import serve

    serve(current_home(), tools, client, project, confirm)
