"""The user's own proxy, through which a confined run's traffic goes on."""

import base64
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from runbell.base.errors import BadInput
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.engines.shared.proxies import authorities_file, proxy_for
from runbell.run.confinement.gate import CONNECT_SECONDS
from runbell.task.hosts import Host

_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Upstream(NamedTuple):
    host: Host
    scheme: str
    user: str
    password: str
    authorities: str | None  # a file of certificates

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        login = base64.b64encode(f"{self.user}:{self.password}".encode())
        return [(b"Proxy-Authorization", b"Basic " + login)] if self.user else []

    def connect(self, target: Host) -> socket.socket:
        """To an HTTP proxy itself, or through a SOCKS proxy to the `target`."""
        if self.is_socks:
            import socks

            return socks.create_connection(
                (target.name, target.port or 0),
                CONNECT_SECONDS,
                proxy_type=socks.SOCKS5,
                proxy_addr=self.host.name,
                proxy_port=self.host.port,
                proxy_username=self.user,
                proxy_password=self.password,
            )
        connection = socket.create_connection(self.host, CONNECT_SECONDS)
        if self.scheme == "http":
            return connection
        import ssl

        context = ssl.create_default_context(cafile=self.authorities)
        return context.wrap_socket(connection, server_hostname=self.host.name)


def upstream_for(host: Host, scheme: str, env: Mapping[str, str]) -> Upstream | None:
    """None where the host is reached directly."""
    try:
        if not (url := proxy_for(host, scheme, env)):
            return None
    except BadInput as error:
        raise Blocked(Reason.PERMISSIONS, str(error)) from None
    parts = urlsplit(url)
    proxy = Host(parts.hostname or "", parts.port or _USUAL_PORTS[parts.scheme])
    login = unquote(parts.username or ""), unquote(parts.password or "")
    return Upstream(proxy, parts.scheme, *login, authorities_file(env))
