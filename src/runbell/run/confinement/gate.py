"""Which hosts a confined run may reach, and connecting to them from outside."""

import socket
import threading
from collections.abc import Callable, Iterable

from runbell.engines.shared.hosts import UNNEEDED
from runbell.task.hosts import Host, parse_host

CONNECT_SECONDS = 30
# A scan of many hosts must not fill the run's record.
MOST_REPORTED = 100


class Refused(Exception):
    def __init__(self, host: Host) -> None:
        super().__init__(
            f"This run may not reach {host}. The task's owner can add it to `permissions.allow_hosts`."
        )


def resolve(host: Host) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)]


class Gate:
    def __init__(
        self,
        patterns: Iterable[str],
        on_refused: Callable[[str], None],
        resolver: Callable[[Host], list[str]] = resolve,
    ) -> None:
        self.allowed: list[Host] = []
        self._unneeded: list[Host] = []
        for pattern in patterns:
            if host := parse_host(pattern.removeprefix(UNNEEDED)):
                (self._unneeded if pattern.startswith(UNNEEDED) else self.allowed).append(host)
        self._on_refused, self._resolver = on_refused, resolver
        self._reported: set[Host] = set()
        self._reporting = threading.Lock()

    def check_name(self, host: Host) -> None:
        """Before any look-up, since a name alone can carry data out."""
        if not any(pattern.covers(host) for pattern in self.allowed):
            raise self._refusal(host)
        self._check_address(host, host)

    def addresses(self, host: Host) -> list[str]:
        self.check_name(host)
        found = self._resolver(host)
        for address in found:
            self._check_address(host, Host(address, host.port))
        return found

    def connect(self, host: Host) -> socket.socket:
        """To an address that was checked: a second look-up could give another."""
        failure = OSError(f"{host.name} has no address")
        for address in self.addresses(host):
            try:
                return socket.create_connection((address, host.port), CONNECT_SECONDS)
            except OSError as error:
                failure = error
        raise failure

    def _check_address(self, host: Host, address: Host) -> None:
        if address.is_link_local:
            raise self._refusal(address)
        with_ports = (pattern for pattern in self.allowed if pattern.port)
        if address.is_loopback and not any(each.covers(host) or each.covers(address) for each in with_ports):
            raise self._refusal(host)

    def _refusal(self, host: Host) -> Refused:
        with self._reporting:
            is_news = host not in self._reported and not any(each.covers(host) for each in self._unneeded)
            if is_news and len(self._reported) < MOST_REPORTED:
                self._reported.add(host)
                self._on_refused(str(host))
        return Refused(host)
