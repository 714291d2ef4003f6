"""Commands for `config.toml`, the `env` file and shell completion."""

import re
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

import click

from runbell.base import doorbell
from runbell.base.errors import BadInput, did_you_mean
from runbell.base.home import Home
from runbell.cli.common import current_home, json_option, open_app
from runbell.cli.output import hint, print_json, say, warn


def _created_home() -> Home:
    home = current_home()
    home.create()
    return home


def _settings(home: Home) -> dict[str, Any]:
    import msgspec

    from runbell.app.configuring import check_config
    from runbell.base.config import parse_config, read_config_text

    config = parse_config(read_config_text(home.config), home.config)
    check_config(config)
    return dict(msgspec.to_builtins(config))


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _key_path(key: str) -> tuple[str, ...]:
    from runbell.task.names import normal_name

    if not (found := re.fullmatch(r"overrides\.(.+?)(?:\.(notify\.\w+|\w+))?", key)):
        return tuple(key.split("."))
    # A task's name may hold dots.
    return "overrides", normal_name(found[1]), *(found[2].split(".") if found[2] else ())


@click.group("config", invoke_without_command=True)
@json_option
@click.pass_context
def config_command(ctx: click.Context, as_json: bool) -> None:
    """Show or change the settings in config.toml."""
    import json

    if ctx.invoked_subcommand:
        return
    home = current_home()
    if as_json:
        print_json(_settings(home))
        return
    for key, value in _flattened(_settings(home)):
        say(f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}")
    hint(f"From {home.config}. Change one with `runbell config set KEY VALUE`.")


@config_command.command("get")
@click.argument("key")
@json_option
def config_get(key: str, as_json: bool) -> None:
    """Print one setting, such as max_concurrent."""
    settings = dict(_flattened(_settings(current_home())))
    if key not in settings:
        raise BadInput(f"`{key}` is not set.{did_you_mean(key, settings)}")
    if as_json:
        print_json(settings[key])
    else:
        say(settings[key])


@config_command.command("set")
@click.argument("key")
@click.argument("value")
def config_set(key: str, value: str) -> None:
    """Change one, such as defaults.timeout or overrides.TASK.engine."""
    from runbell.app.configuring import change_config
    from runbell.app.tasks import checks
    from runbell.task.edit import parse_assignment

    home = _created_home()
    change_config(home, path := _key_path(key), parse_assignment(f"{key}={value}")[1])
    doorbell.ring(home.doorbell)
    say(f"Set {key}")
    if path[0] == "overrides" and path[1:]:
        for remark in checks.remarks_on_overrides(open_app(), path[1], time.time()):
            warn(remark)


@config_command.command("unset")
@click.argument("key")
def config_unset(key: str) -> None:
    """Remove one, so that its default applies."""
    from runbell.app.configuring import change_config

    home = _created_home()
    change_config(home, _key_path(key), None)
    doorbell.ring(home.doorbell)
    say(f"Unset {key}")


@click.group("env")
def env_command() -> None:
    """Keep variables, such as API keys, that every run gets."""


@env_command.command("set")
@click.argument("name")
@click.argument("value", required=False)
def env_set(name: str, value: str | None) -> None:
    """Save a variable. Without VALUE it is asked for, hidden, or read from standard input."""
    from runbell.base.environment import check_variable_name, save_variable

    if value is None and "=" in name:
        name, value = name.split("=", 1)
    check_variable_name(name)
    if value is None and sys.stdin.isatty():
        value = click.prompt(f"Value of {name} (hidden)", hide_input=True, err=True)
    elif value is None and not (value := sys.stdin.read().rstrip("\r\n")):
        raise BadInput(f"No value for {name} came on standard input. Pipe it in, or use a terminal.")
    home = _created_home()
    save_variable(home.env, name, value)
    say(f"Saved {name} in {home.env}. Runs get it from their next start.")


@env_command.command("list")
@json_option
def env_list(as_json: bool) -> None:
    """Name the saved variables. Their values are never shown."""
    from runbell.base.environment import env_file_warnings, read_env_file

    names = list(read_env_file(file := current_home().env))
    for warning in env_file_warnings(file):
        warn(warning)
    if as_json:
        print_json(names)
    elif names:
        say("\n".join(names))
    else:
        hint("None is saved. Add one with `runbell env set NAME`.")


@env_command.command("unset")
@click.argument("name")
def env_unset(name: str) -> None:
    """Remove a saved variable."""
    from runbell.base.environment import remove_variable

    remove_variable(_created_home().env, name)
    say(f"Removed {name}")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands and task names.

    \b
    bash, zsh:  eval "$(runbell completion bash)"   in ~/.bashrc or ~/.zshrc
    fish:       runbell completion fish | source    in config.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "runbell", "_RUNBELL_COMPLETE", f"{shell}_source")
