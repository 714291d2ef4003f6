"""The user's own proxy, read from the usual variables as curl reads them."""

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from runbell.base.errors import BadInput
from runbell.task.hosts import Host, host_of_url, parse_host

_PROXY_VARIABLE = re.compile(r"(https?|all)_proxy", re.IGNORECASE)
_AUTHORITIES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def proxy_for(host: Host, scheme: str, env: Mapping[str, str]) -> str | None:
    """Its URL, or None where the host is reached directly."""
    variable = _first_set(env, f"{scheme}_proxy", "all_proxy")
    exceptions = env.get(_first_set(env, "no_proxy"), "").replace(",", " ").split()
    if not variable or host.is_loopback or any(_excepts(entry, host) for entry in exceptions):
        return None
    return _url_in(env, variable)


def client_options(url: str, env: Mapping[str, str]) -> dict[str, Any]:
    """For an httpx client that goes by `env`, and not by this process's own variables."""
    import ssl

    import httpx2

    host, is_secure = host_of_url(url), url.lower().startswith("https:")
    proxy = proxy_for(host, "https" if is_secure else "http", env) if host else None
    file, folder = authorities_file(env), env.get("SSL_CERT_DIR") or None
    verify = ssl.create_default_context(cafile=file, capath=folder) if file or folder else True
    if proxy and proxy.startswith("https:") and isinstance(verify, ssl.SSLContext):
        return {"proxy": httpx2.Proxy(proxy, ssl_context=verify), "verify": verify, "trust_env": False}
    return {"proxy": proxy, "verify": verify, "trust_env": False}


def respelled_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """The proxy variables, as libraries that read them for themselves can take them."""
    return {name: _url_in(env, name) for name in env if _PROXY_VARIABLE.fullmatch(name) and env[name].strip()}


def authorities_file(env: Mapping[str, str]) -> str | None:
    """Of the certificates to trust. Each library knows another of its names."""
    return next(filter(None, map(env.get, _AUTHORITIES)), None)


def _url_in(env: Mapping[str, str], variable: str) -> str:
    scheme, _, address = env[variable].strip().rpartition("://")
    # GNOME writes `socks://`.
    scheme = {"": "http", "socks": "socks5h"}.get(scheme.lower(), scheme.lower())
    with suppress(ValueError):
        parts = urlsplit(url := f"{scheme}://{address}")
        if scheme in ("http", "https", "socks5", "socks5h") and parts.hostname and parts.port != 0:
            return url
    raise BadInput(
        f"{variable} names no proxy that Runbell can use. Set it to an http://, https:// or socks5:// "
        "address, such as http://proxy.example.com:3128, or unset it."
    )


def _first_set(env: Mapping[str, str], *names: str) -> str:
    return next((each for name in names for each in (name, name.upper()) if env.get(each, "").strip()), "")


def _excepts(entry: str, host: Host) -> bool:
    """In NO_PROXY a name covers those below it, and an address may be a range."""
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
