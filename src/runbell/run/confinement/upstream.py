"""The user's own proxy, through which a confined run's traffic goes on."""

import base64
import ipaddress
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.confinement.gate import CONNECT_SECONDS
from runbell.task.hosts import Host, host_of_url, parse_host


class Upstream(NamedTuple):
    host: Host
    uses_tls: bool
    headers: list[tuple[bytes, bytes]]  # the login
    authorities: str | None  # a file of certificates

    def connect(self) -> socket.socket:
        connection = socket.create_connection(self.host, CONNECT_SECONDS)
        if not self.uses_tls:
            return connection
        import ssl

        context = ssl.create_default_context(cafile=self.authorities)
        return context.wrap_socket(connection, server_hostname=self.host.name)


def upstream_for(host: Host, scheme: str, env: Mapping[str, str]) -> Upstream | None:
    """None where the host is reached directly."""
    variable = _first_set(env, f"{scheme}_proxy", "all_proxy")
    exceptions = env.get(_first_set(env, "no_proxy"), "").replace(",", " ").split()
    if not variable or host.is_loopback or any(_excepts(entry, host) for entry in exceptions):
        return None
    url = env[variable].strip()
    url = url if "://" in url else f"http://{url}"
    if not (proxy := host_of_url(url)):
        fix = "Set it to one such as http://proxy.example.com:3128, or unset it."
        raise Blocked(
            Reason.PERMISSIONS, f"A confined run needs an HTTP proxy, and {variable} is none. {fix}"
        )
    parts, headers = urlsplit(url), []
    if parts.username:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(login)))
    return Upstream(proxy, parts.scheme == "https", headers, env.get("SSL_CERT_FILE") or None)


def _first_set(env: Mapping[str, str], *names: str) -> str:
    return next((each for name in names for each in (name, name.upper()) if env.get(each, "").strip()), "")


def _excepts(entry: str, host: Host) -> bool:
    """As curl reads NO_PROXY: a name covers those below it, and an address may be a range."""
    try:
        return (
            host.address in ipaddress.ip_network(entry, strict=False) if host.address else _names(entry, host)
        )
    except ValueError:
        return _names(entry, host)


def _names(entry: str, host: Host) -> bool:
    if named := parse_host(entry.lstrip("*.")):
        return named.covers(host) or Host(f"*.{named.name}", named.port).covers(host)
    return entry == "*"
