"""Changing `config.toml`, keeping its comments. A change that would break it is refused."""

import json
import re
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from runbell.app import restrictions
from runbell.base.config import Config, parse_config, read_config_text
from runbell.base.errors import BadInput
from runbell.base.files import write_atomically
from runbell.base.home import Home
from runbell.engines.registry import check_engine_name, check_engine_settings, engine_names
from runbell.task.overrides import checked_overrides
from runbell.task.validate import checked_defaults


def change_config(home: Home, key: tuple[str, ...], value: Any) -> None:
    """None removes the setting."""
    document = _changed(home, before := read_config_text(home.config), key, value)
    text = tomlkit.dumps(document)
    if value is not None:
        # Among dotted keys, a new table's heading would take in the keys that follow it.
        if tomlkit.parse(text).unwrap() != document.unwrap():
            text = tomlkit.dumps(_changed(home, before, key, value, is_inline=True))
        check_config(parse_config(text, home.config))
    # This change is the person's own. An earlier loosening may not be, and stays noticed.
    is_accepted = not restrictions.accept_unless_looser(home, before)
    write_atomically(home.config, text.encode())
    if is_accepted:
        with suppress(BadInput):  # another setting is still wrong
            restrictions.accept(home, text)


def _changed(
    home: Home, text: str, key: tuple[str, ...], value: Any, *, is_inline: bool = False
) -> tomlkit.TOMLDocument:
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise BadInput(f"{home.config}: not valid TOML: {error}. Correct it by hand.") from None
    table: MutableMapping[str, Any] = document
    for name in key[:-1]:
        table = table.setdefault(name, tomlkit.inline_table() if is_inline else tomlkit.table())
        if not isinstance(table, MutableMapping):
            raise BadInput(f"`{name}` holds a value, not a table. Set it as a whole.")
    if is_inline and isinstance(value, dict):
        (inline := tomlkit.inline_table()).update(value)
        table[key[-1]] = inline
    elif value is not None:
        table[key[-1]] = value if key[0] in ("defaults", "engines", "overrides") else _typed(value)
    elif table.pop(key[-1], None) is None:
        raise BadInput(f"`{'.'.join(key)}` is not set in {home.config}.")
    return document


def _typed(value: Any) -> Any:
    """A number or a switch from a command line, so that it is written as one."""
    is_plain = isinstance(value, str) and re.fullmatch(r"true|false|(0|[1-9][0-9]*)(\.[0-9]+)?", value)
    return json.loads(value) if is_plain else value


def check_config(config: Config) -> None:
    if engine := checked_defaults(config.defaults).get("engine"):
        check_engine_name(config, engine, f"`defaults.engine`: {engine!r}")
    for name, overrides in config.overrides.items():
        checked_overrides(name, overrides, engine_names(config))
    check_engine_settings(config)
