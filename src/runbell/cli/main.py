"""The command group: finds a command's module when it is asked for, and turns errors into messages."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from runbell import __version__
from runbell.base.errors import did_you_mean
from runbell.cli.output import clean, complain

# By heading of `--help`: each command, and the module in which it is a function named `COMMAND_command`.
SECTIONS = {
    "Start here": {
        "quickstart": "setup.quickstart",
        "create": "tasks.edits",
        "list": "tasks.table",
        "run": "runs.control",
        "show": "runs.history",
        "reply": "runs.control",
        "diff": "runs.review",
        "apply": "runs.review",
        "why": "tasks.details",
        "ui": "setup.dashboard",
    },
    "Tasks": {
        "get": "tasks.details",
        "update": "tasks.edits",
        "edit": "tasks.edits",
        "enable": "tasks.actions",
        "disable": "tasks.actions",
        "reset": "tasks.actions",
        "copy": "tasks.actions",
        "move": "tasks.actions",
        "delete": "tasks.actions",
        "check": "tasks.details",
        "next": "tasks.details",
        "approve": "tasks.sources",
        "source": "tasks.sources",
        "webhook": "tasks.notifications",
    },
    "Runs": {
        "inbox": "runs.review",
        "runs": "runs.history",
        "logs": "runs.history",
        "open": "runs.session",
        "undo": "runs.review",
        "cancel": "runs.control",
        "missed": "runs.control",
        "forget": "runs.history",
        "usage": "runs.usage",
    },
    "Agents": dict.fromkeys(("engines", "models", "agents", "skills", "templates"), "setup.catalog")
    | dict.fromkeys(("connect", "mcp", "authorize"), "setup.connections"),
    "Scheduler": {
        "status": "setup.scheduler",
        "pause": "setup.scheduler",
        "resume": "setup.scheduler",
        "start": "setup.scheduler",
        "stop": "setup.scheduler",
        "serve": "setup.scheduler",
        "service": "setup.service",
        "worker": "setup.worker",
        "doctor": "setup.doctor",
    },
    "Coming from another scheduler": {
        "import": "migration.imports",
        "codex-schedule": "migration.codex_schedule",
        "opencode-scheduler": "migration.opencode_scheduler",
    },
    "Set-up": {
        "notify": "tasks.notifications",
        "config": "setup.settings",
        "env": "setup.settings",
        "backup": "setup.backups",
        "restore": "setup.backups",
        "completion": "setup.settings",
        "uninstall": "setup.service",
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


@contextmanager
def _adding_fix() -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        from runbell.cli.mistakes import fix_for

        if not (fix := fix_for(error)):
            raise
        raise click.UsageError(clean(f"{error.message.rstrip('.')}.\n{fix}"), error.ctx) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            from runbell.cli.mistakes import MEANT

            meant = MEANT.get(cmd_name)
            hint = f" Did you mean `{meant}`?" if meant else did_you_mean(cmd_name, _MODULES)
            ctx.fail(f"No such command {cmd_name!r}.{hint}")
        module = importlib.import_module(f"runbell.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for name in _MODULES if "-" not in name)
        for heading, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(66)) for name, each in commands.items()]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _adding_fix():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _adding_fix():
                return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("RUNBELL_DEBUG"):
                raise
            from runbell.app.faults import explained_error
            from runbell.base.home import Home

            explained = explained_error(error, Home(ctx.obj))
            complain(str(explained))
            ctx.exit(explained.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--home", type=click.Path(), help="Where tasks and history live [RUNBELL_HOME or ~/.runbell].")
@click.version_option(__version__, message="runbell %(version)s")
@click.pass_context
def runbell(ctx: click.Context, home: str | None) -> None:
    """Run prompts on a timetable through the coding agent you already use."""
    ctx.obj = home


def main() -> None:
    if sys.platform == "win32":
        # A pipe would get the code page, which lacks most characters, and line ends that spoil a patch.
        for stream in filter(None, (sys.stdin, sys.stdout, sys.stderr)):
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
    for argument in sys.argv[1:]:
        if argument != argument.encode(errors="replace").decode():
            complain(f"The argument {argument[:40]!a} is not valid UTF-8. Check the terminal's encoding.")
            sys.exit(2)
    if sys.argv[1:2] in (["list"], ["runs"]):
        gc.disable()  # collecting garbage would be a tenth of these short commands' time
    try:
        runbell(prog_name="runbell", windows_expand_args=False)  # or a prompt's `$KEY` is filled in
    finally:
        gc.freeze()  # or Python looks through everything once more, to exit
