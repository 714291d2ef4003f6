"""Putting a relay in the place of each server that the person has signed in to."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from runbell.base.home import Home
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.inputs.secrets import Secrets
from runbell.run.place import Place
from runbell.run.spec import RunSpec
from runbell.task.servers import Server, for_sign_in, named_servers


@contextmanager
def relayed(spec: RunSpec, place: Place, secrets: Secrets) -> Iterator[RunSpec]:
    """The spec as the agent is to see it. Raises `Blocked` for a sign-in that is needed and does not hold."""
    home, env, servers = Home(spec.home), place.site.env, named_servers(spec.task.mcp)
    remote = {} if spec.task.worker else for_sign_in(spec.task.mcp)  # a worker's sign-ins are its owner's
    if not any(server.oauth or home.oauth.exists() for server in remote.values()):
        yield spec
        return
    # Here, since the SDK is slow to load.
    import asyncio

    from mcp.client.oauth import OAuthError, OAuthUnavailableError

    from runbell.run.oauth.relay import Relay
    from runbell.run.oauth.sign_in import SignIn

    filled = secrets.fill_servers(spec.task, env, place.origin)
    fix = f"Use `runbell authorize {shlex.quote(spec.name)}`."
    with ExitStack() as relays:
        for name, server in remote.items():
            sign_in = SignIn(home, filled[name] or server, env)
            try:
                is_signed_in = bool(asyncio.run(sign_in.token()))
            except OAuthError as error:
                advice = "It is kept for the next run." if isinstance(error, OAuthUnavailableError) else fix
                fault = (
                    f"The sign-in to the MCP server `{name}` could not be renewed: {str(error).rstrip('.')}."
                )
                raise Blocked(Reason.MCP, f"{fault} {advice}") from None
            if is_signed_in:
                relay = relays.enter_context(Relay(sign_in, secrets.add))
                servers[name] = Server(url=relay.url, headers=server.headers)
                # The user's proxy could not reach the relay.
                direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
                env |= dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if direct.startswith("*,") else direct)
            elif server.oauth:
                raise Blocked(Reason.MCP, f"The MCP server `{name}` needs you to sign in. {fix}")
        yield replace(
            spec, task=replace(spec.task, mcp={name: each or True for name, each in servers.items()})
        )
