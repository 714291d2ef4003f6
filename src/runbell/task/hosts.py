"""The entries of `permissions.allow_hosts`, and the hosts that they match."""

import ipaddress
import json
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from runbell.task.problem import Problem

PACKAGES = "packages"
FIRST_UNPRIVILEGED_PORT = 1024

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_ENTRY = r"(?P<name>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::(?P<port>[0-9]{1,5}))?"
_LONGEST_ENTRY = 260
_SCHEME_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_PACKAGE_WORDS = ("package", "pip", "pypi", "uv", "npm", "cargo", "crates", "go")


class Host(NamedTuple):
    name: str  # in lower case; an IPv6 address has no brackets
    port: int | None = None  # None is any

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def address(self) -> Address | None:
        """Where the name is one."""
        try:
            address = ipaddress.ip_address(self.name)
        except ValueError:
            return None
        return getattr(address, "ipv4_mapped", None) or address

    @property
    def is_loopback(self) -> bool:
        if address := self.address:
            return address.is_loopback or address.is_unspecified
        return self.name == "localhost"

    @property
    def is_link_local(self) -> bool:
        """A cloud machine's credentials are served at such an address."""
        return bool(self.address and self.address.is_link_local)

    def covers(self, other: "Host") -> bool:
        if self.port not in (None, other.port):
            return False
        if self.name.startswith("*."):
            return other.name.endswith(self.name[1:])
        return self.name == other.name or (self.is_loopback and other.is_loopback)


def parse_host(text: str) -> Host | None:
    """Of `host`, `*.host` or `host:port`."""
    found = re.fullmatch(_ENTRY, text, re.ASCII | re.IGNORECASE) if len(text) <= _LONGEST_ENTRY else None
    if not found:
        return None
    host = Host(found["name"].strip("[]").lower(), int(found["port"]) if found["port"] else None)
    if host.port is not None and not 0 < host.port < 2**16:
        return None
    if host.address:
        return host._replace(name=str(host.address))
    # Resolvers read `127.1` and `0x7f000001` as addresses.
    looks_like_address = text.startswith("[") or re.fullmatch(r"\d+|0x.*", host.name.rpartition(".")[2])
    return None if looks_like_address else host


def host_of_url(url: str) -> Host | None:
    """With the port that it would be reached at."""
    try:
        parts = urlsplit(url.strip())
        usual_port = _SCHEME_PORTS[parts.scheme.rpartition("+")[2]]  # cargo writes `sparse+https`
        port = parts.port or usual_port
        name = (parts.hostname or "").encode("idna").decode()
    except (ValueError, KeyError):
        return None
    return None if "*" in name else parse_host(str(Host(name, port)))


def why_never_allowed(host: Host) -> str | None:
    if host.is_link_local:
        return "a link-local address is always refused. Remove it."
    if host.is_loopback and not host.port:
        return f'this machine is opened one port at a time. Add the port, as in "{host}:8080".'
    if host.is_loopback and host.port and host.port < FIRST_UNPRIVILEGED_PORT:
        return f"only root can pass on a port below {FIRST_UNPRIVILEGED_PORT}. Serve it on a higher one."
    return None


def check_hosts(entries: Sequence[str]) -> None:
    for entry in entries:
        host = parse_host(entry)
        if host and _respelled(entry) == [entry]:
            why = why_never_allowed(host)
        elif entry.strip() == "*":
            why = "name each host. For an open network, use `permissions: {sandbox: true}`."
        else:
            why = f"an entry is `host`, `*.host`, `host:port` or `{PACKAGES}`."
            meant = list(dict.fromkeys(each for written in entries for each in _respelled(written)))
            if _respelled(entry) and all(map(parse_host, meant)):
                why += f" Write `allow_hosts: {json.dumps(meant)}`."
        if why:
            raise Problem(f"{json.dumps(entry)} would match nothing: {why}", ("permissions", "allow_hosts"))


def _respelled(entry: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", entry)
    plain = "".join(each for each in plain if unicodedata.category(each) != "Cf")
    plain = re.sub("[\u2010-\u2015\u2212]", "-", plain)
    words = re.split("[\\s,;|'\"`<>\u2018-\u201f\u3001]+", plain)
    return [_respelled_word(word) for word in words if word.strip("-\u2022")]


def _respelled_word(word: str) -> str:
    if word.lower().strip("[]") in (PACKAGES, *_PACKAGE_WORDS):
        return PACKAGES
    if Host(word).address:
        return str(Host(word))
    if not re.match(r"\[[0-9a-fA-F:.]+\]", word):
        word = word.strip("[]")
    if (host := host_of_url(word)) and host.is_loopback:
        return str(host)
    if re.fullmatch(r"[\d.]+/\d+", word):  # a range is not its first address
        return word
    word = re.split("[/?#]", word.split("://")[-1])[0].rpartition("@")[2].removesuffix(":*").rstrip(":")
    word = re.sub(r"^(\*+\.?|\.)(?=\w)", "*.", word)
    try:
        name, colon, port = word.partition(":")
        return name.encode("idna").decode() + colon + port
    except UnicodeError:
        return word
