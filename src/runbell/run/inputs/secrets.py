"""Filling `{env:NAME}` and `{file:path}` into MCP servers, and keeping the values out of a run's records."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.base.home import expand_path
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.task.model import Task
from runbell.task.servers import SECRET_REFERENCE, OAuth, Server, named_servers

S = TypeVar("S", bound=msgspec.Struct)

HIDDEN = "[secret]"
# A shorter value is a setting such as `1` or `info`, and hiding it would garble everything.
_SHORTEST = 6
_MAX_FILE_BYTES = 1024**2
_TEXT_FIELDS = {"text", "target", "output", "error", "prompt", "notes", "denial", "denials", "allow_with"}
_TEXT_FIELDS |= {"memory", "after", "command"}


class Secrets:
    def __init__(self) -> None:
        self._spellings: list[str] = []
        self._held: dict[str, bytes] = {}

    def fill_servers(self, task: Task, env: Mapping[str, str], cwd: Path) -> dict[str, Server | None]:
        return {
            name: server and self._filled(name, server, env, cwd)
            for name, server in named_servers(task.mcp).items()
        }

    def add(self, value: str) -> None:
        if len(value) >= _SHORTEST:
            escaped = (json.dumps(value, ensure_ascii=each)[1:-1] for each in (True, False))
            self._spellings = sorted({*self._spellings, value, *escaped}, key=len, reverse=True)

    def hide(self, record: S) -> S:
        if not self._spellings:
            return record
        fields = {name: getattr(record, name) for name in record.__struct_fields__ if name in _TEXT_FIELDS}
        return msgspec.structs.replace(
            record, **{name: self._hidden(value) for name, value in fields.items()}
        )

    def hide_text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        return text

    def hide_bytes(self, stream: str, data: bytes) -> bytes:
        """The end of a piece may be the start of a secret, so it waits for the next. Empty `data` ends it."""
        if not self._spellings:
            return data
        text = self._held.pop(stream, b"") + data
        for spelling in self._spellings:
            text = text.replace(spelling.encode(), HIDDEN.encode())
        if data and not text.endswith(b"\n"):
            longest = len(self._spellings[0].encode())
            text, self._held[stream] = text[:-longest], text[-longest:]
        return text

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._hidden, value))
        if isinstance(value, msgspec.Struct):
            return self.hide(value)
        return self.hide_text(value) if isinstance(value, str) else value

    def _filled(self, name: str, server: Server, env: Mapping[str, str], cwd: Path) -> Server:
        def value_of(reference: re.Match[str]) -> str:
            kind, source = reference[1], reference[2].strip()
            try:
                if kind == "env" and not env.get(source):
                    raise BadInput(f"{source} is not set. Save it with `runbell env set {source}`.")
                value = env[source] if kind == "env" else _read(cwd / expand_path(source))
            except BadInput as error:
                raise Blocked(Reason.MCP, f"The MCP server `{name}` needs {reference[0]}: {error}") from None
            self.add(value)
            return value

        def filled(texts: dict[str, str]) -> dict[str, str]:
            return {key: SECRET_REFERENCE.sub(value_of, text) for key, text in texts.items()}

        return msgspec.structs.replace(
            server,
            url=server.url and SECRET_REFERENCE.sub(value_of, server.url),
            env=filled(server.environment | server.env),
            headers=filled(server.headers),
            oauth=server.oauth and OAuth(**filled(msgspec.to_builtins(server.oauth))),
        )


def _read(path: Path) -> str:
    return read_text(path, limit=_MAX_FILE_BYTES).removeprefix("\ufeff").strip()
