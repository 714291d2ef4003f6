"""Reaching the Temporal server that `[cluster]` names."""

import asyncio
import os
import re
from collections.abc import Mapping

from temporalio.client import Client
from temporalio.service import HttpConnectProxyConfig, RPCError, RPCStatusCode, TLSConfig

from runbell.base.config import ClusterConfig
from runbell.base.environment import read_env_file
from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.base.home import Home, expand_path
from runbell.engines.protocol import Blocked
from runbell.run.confinement.upstream import upstream_for
from runbell.task.hosts import parse_host

_MAX_PEM_BYTES = 1024**2
_CONNECT_SECONDS = 20
_FIXES = {
    RPCStatusCode.NOT_FOUND: "Create the namespace, or correct `cluster.namespace`.",
    RPCStatusCode.UNAUTHENTICATED: "Check the API key or the certificate.",
    RPCStatusCode.PERMISSION_DENIED: "Check the API key or the certificate.",
    RPCStatusCode.UNIMPLEMENTED: "It needs server 1.31 or later, with standalone activities switched on.",
}
# The SDK reports a failed connection as a RuntimeError.
FAULTS = (RPCError, RuntimeError, TimeoutError)


async def connect(home: Home, config: ClusterConfig) -> Client:
    """Raises `BadInput` for settings that cannot work, and one of `FAULTS` when the server is not there."""
    if not config.address:
        raise BadInput("`cluster.address` is not set, so workers cannot be reached. Set it again.")
    env = dict(os.environ) | read_env_file(home.env)
    api_key, proxy = _api_key(config, env), _proxy(config.address, env)
    tls = _tls(home, config, has_key=bool(api_key))
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await Client.connect(
                config.address,
                namespace=config.namespace,
                api_key=api_key,
                tls=tls,
                http_connect_proxy_config=proxy,
            )
    except ValueError as error:
        raise BadInput(f"{home.config}: [cluster] cannot be used: {error}. Correct it.") from None


def _proxy(address: str, env: Mapping[str, str]) -> HttpConnectProxyConfig | None:
    """As for the `temporal` command, only HTTPS_PROXY counts. The SDK can use no kind but http://."""
    host, variables = parse_host(address), {name: env[name] for name in env if name.lower() != "all_proxy"}
    try:
        proxy = upstream_for(host, "https", variables) if host else None
    except Blocked as error:
        raise BadInput(str(error)) from None
    if not proxy or proxy.scheme != "http":
        return None
    return HttpConnectProxyConfig(str(proxy.host), (proxy.user, proxy.password) if proxy.user else None)


def _api_key(config: ClusterConfig, env: Mapping[str, str]) -> str | None:
    name = config.api_key_env
    if not env.get(name) and name != ClusterConfig().api_key_env:
        raise BadInput("`cluster.api_key_env` names a variable that is not set. Use `runbell env set NAME`.")
    return env.get(name) or None


def told(fault: Exception, config: ClusterConfig) -> str:
    fix = "Check that it is running, and the `[cluster]` settings."
    if isinstance(fault, RPCError):
        fix = _FIXES.get(fault.status, fix)
    # The last quoted text in the SDK's nested errors is the cause.
    cause = (re.findall(r'"([^"]+)"', str(fault)) or [str(fault)])[-1] or "no answer"
    return f"Temporal at {config.address} cannot be used: {cause.rstrip('.')}. {fix}"


def _tls(home: Home, config: ClusterConfig, *, has_key: bool) -> TLSConfig | bool:
    def pem(name: str) -> bytes | None:
        if not (written := getattr(config, name)):
            return None
        path = home.root / expand_path(written)
        try:
            text = read_text(path, limit=_MAX_PEM_BYTES).removeprefix("\ufeff")
        except BadInput as error:
            raise BadInput(f"`cluster.{name}` needs a PEM file: {error}") from None
        if "-----BEGIN " not in text:
            raise BadInput(f"`cluster.{name}`: {path} is not a PEM file. Convert it, or correct the path.")
        return text.encode()

    if bool(config.tls_cert) != bool(config.tls_key):
        raise BadInput("`cluster.tls_cert` and `cluster.tls_key` go together. Set the other one too.")
    is_implied = has_key or config.tls_ca or config.tls_cert or config.tls_server_name
    if not (is_implied if config.tls is None else config.tls):
        return False
    return TLSConfig(pem("tls_ca"), config.tls_server_name, pem("tls_cert"), pem("tls_key"))
