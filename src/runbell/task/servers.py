"""The `mcp` key: servers that the agent has configured, by name, and definitions for one task alone."""

import re
import shlex
import sys
from typing import Literal

import msgspec

from runbell.base.errors import BadInput

SECRET_REFERENCE = re.compile(r"\{(env|file):([^{}]+)\}")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


class OAuth(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """For a server that lets no application register itself, or to ask for other scopes than it suggests."""

    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None


class Server(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str | None = None  # only in a list
    type: Literal["local", "stdio", "remote", "http"] | None = None  # `command` or `url` tells as much
    command: str | tuple[str, ...] | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    environment: dict[str, str] = {}  # OpenCode's word for `env`
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: OAuth | None = None

    @property
    def may_sign_in(self) -> bool:
        """A run could rewrite a file that holds the address, and so borrow another server's sign-in."""
        is_fixed = self.url and "{file:" not in self.url
        return bool(is_fixed) and "authorization" not in map(str.lower, self.headers)

    @property
    def argv(self) -> list[str]:
        is_a_line = isinstance(self.command, str) and not self.args
        words = [self.command] if isinstance(self.command, str) else list(self.command or ())
        return _split(words[0]) if is_a_line else [*words, *self.args]


def _split(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape = ""  # backslashes are part of paths
    return list(words)


Servers = tuple[str | Server, ...] | dict[str, Server | bool]


def named_servers(stated: Servers) -> dict[str, Server | None]:
    """None stands for the agent's own server of that name."""
    if isinstance(stated, dict):
        return {name: None if each is True else each for name, each in stated.items() if each}
    return dict((each, None) if isinstance(each, str) else (each.name or "", each) for each in stated)


def for_sign_in(stated: Servers) -> dict[str, Server]:
    return {name: server for name, server in named_servers(stated).items() if server and server.may_sign_in}


def check_servers(written: object) -> None:
    for name, server in named_servers(msgspec.convert(written, Servers)).items():
        if not _NAME.fullmatch(name):
            raise BadInput(f"{name!r} is no name for a server. Use letters, digits, `-` and `_`.")
        if server and (fault := _fault(server)):
            raise BadInput(f"`{name}` {fault}")


def _fault(server: Server) -> str | None:
    try:
        argv = server.argv
    except ValueError:
        return "has an unclosed quote in its `command`."
    if bool(argv) == bool(server.url):
        return "needs either a `command` or a `url`."
    if any(map(SECRET_REFERENCE.search, argv)):
        return "would put a secret on a command line, where anyone can read it. Pass it in its `env`."
    if server.url and not server.url.startswith(("http://", "https://", "{")):
        return "needs a `url` that starts with http:// or https://."
    if server.headers if argv else server.env or server.environment:
        return "mixes two kinds: `env` goes with `command`, and `headers` with `url`."
    if server.oauth and not server.may_sign_in:
        return "has `oauth`, which goes with a `url` that is not from a file, and no Authorization header."
    return None
