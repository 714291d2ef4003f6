"""Taking secrets out of what a backup holds. A key that can name a variable names one in their place."""

import os
import re
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from runbell.notify.addresses import DESKTOP
from runbell.run.inputs.secrets import HIDDEN
from runbell.task.edit import Changes, rewrite
from runbell.task.frontmatter import canonical, parse_document
from runbell.task.problem import KeyPath
from runbell.task.servers import SECRET_REFERENCE

_SECRET_NAME = re.compile(
    r"(?i)secret|passw|(key|token|credentials?|cookie|authorization|(?<![a-z])(auth|pass|pat))[_\d]*$"
)
_URL_PASSWORD = re.compile(r"(://[^/:@\s]*):([^/@\s{]+)@")
# A shorter one may be an ordinary word, and hiding it wherever it stands would garble the rest.
_SHORTEST_HIDDEN_EVERYWHERE = 12


class Remover:
    def __init__(self) -> None:
        self.left_out: list[str] = []  # for the person, once there is something to say
        self._variables: dict[str, str] = {}  # by secret

    @property
    def replacements(self) -> dict[str, str]:
        """For every secret that has been met and can be told from other text, longest first."""
        found = sorted(self._variables, key=len, reverse=True)
        return {secret: HIDDEN for secret in found if len(secret) >= _SHORTEST_HIDDEN_EVERYWHERE}

    def meet_variables(self, variables: Mapping[str, str]) -> None:
        self._variables |= {value: name for name, value in variables.items() if _is_secret(name, value)}

    def from_task_file(self, text: str, where: str) -> str:
        settings = parse_document(text).settings
        cleaned = self.from_keys(settings, where)
        changed: Changes = {
            (canonical(key),): cleaned.get(key) for key in settings if cleaned.get(key) != settings[key]
        }
        return rewrite(text, changed)

    def from_config(self, text: str, where: str | None) -> str:
        config: Any = tomlkit.parse(text)
        stated: Any = config.unwrap()
        places: list[KeyPath] = [("defaults",), ("engines",)]
        if isinstance(stated.get("overrides"), dict):
            places += [("overrides", task) for task in stated["overrides"]]
        for place in places:
            if isinstance(table := reduce(dict.get, place, stated), dict):
                _change(config, place, table, self.from_keys(table, where))
        return tomlkit.dumps(config)

    def from_keys(self, keys: Mapping[str, Any], where: str | None = None) -> dict[str, Any]:
        """`where` is None for a copy of what is told of elsewhere."""
        return {key: self.from_value(value, (canonical(key),), where) for key, value in keys.items()}

    def from_text(self, data: bytes, where: str) -> bytes:
        cleaned = data
        for secret, replacement in self.replacements.items():
            cleaned = cleaned.replace(secret.encode(), replacement.encode())
        if cleaned != data:
            self._tell(where, f"{HIDDEN} stands where a secret stood in its text.")
        return cleaned

    def from_value(self, value: Any, path: KeyPath, where: str | None = None) -> Any:
        """None for what is to be left out."""
        if isinstance(value, Mapping):
            inner = {key: self.from_value(each, (*path, key), where) for key, each in value.items()}
            return {key: each for key, each in inner.items() if each is not None or value[key] is None}
        if isinstance(value, list):
            return [self.from_value(each, path, where) for each in value]
        if not isinstance(value, str) or not value or SECRET_REFERENCE.search(value):
            return value
        key, name = ".".join(path), path[-1]
        is_address = path[0] == "notify" and canonical(name) != "on" and value != DESKTOP
        is_servers = path[0] == "mcp" and _is_secret(name, value)
        if is_address or is_servers or (path[0], canonical(name)) == ("webhook", "secret"):
            # Not counted: a home that was itself restored has such names already.
            variable = self._variables.setdefault(value, f"{path[0].upper()}_{os.urandom(2).hex().upper()}")
            self._tell(where, f"`{key}` needs `runbell env set {variable}`.")
            return f"{{env:{variable}}}"
        if path[0] == "env" and path[1:] and _is_secret(name, value):
            self._variables.setdefault(value, name)
            self._tell(where, f"`{key}` is left out. Write it again, or use `runbell env set {name}`.")
            return None
        if path[0] != "prompt" and (found := _URL_PASSWORD.search(value)):
            self._variables.setdefault(found[2], "PASSWORD")
            self._tell(where, f"`{key}` lacks the password of its URL.")
            return _URL_PASSWORD.sub(r"\1@", value)
        return value

    def _tell(self, where: str | None, what: str) -> None:
        if where:
            self.left_out.append(f"{where}: {what}")


def _change(config: Any, place: KeyPath, stated: dict[str, Any], cleaned: dict[str, Any]) -> None:
    """Value by value: tomlkit gives a replaced table of dotted keys a heading, which takes in later keys."""
    for key, value in stated.items():
        if isinstance(value, dict):
            _change(config, (*place, key), value, cleaned[key])
        elif key not in cleaned:
            del reduce(getitem, place, config)[key]
        elif cleaned[key] != value:
            reduce(getitem, place, config)[key] = cleaned[key]


def _is_secret(name: str, value: str) -> bool:
    """Not the path of a key's file."""
    return bool(_SECRET_NAME.search(name)) and not re.match(r"~?/[\w.-]+/", value)
