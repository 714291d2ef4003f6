"""Signing in to a task's remote MCP servers, and out again."""

import asyncio
from collections.abc import Iterator

from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

from runbell.app.agents.installed import environment
from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.requests.run_control import runnable_rows
from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import expand_path
from runbell.engines.protocol import Blocked
from runbell.run.inputs.secrets import Secrets
from runbell.run.oauth.sign_in import REDIRECT_URI, SignIn
from runbell.task.servers import for_sign_in


def authorize(app: App, name: str, now: float, *, remove: bool = False) -> Iterator[str | RunbellError]:
    """Says what became of each server, as soon as that is known."""
    authority.permit(app, Action.ADMINISTER)
    for server, sign_in in _sign_ins(app, name, now).items():
        try:
            asyncio.run(sign_in.remove() if remove else sign_in.make())
            yield f"Signed {'out of' if remove else 'in to'} {server}."
        except PreRegistrationRequiredError as error:
            yield RunbellError(
                f"`{server}` takes only applications that it knows. Register one at {error.issuer} with the "
                f"redirect URI {REDIRECT_URI}, and give the server `oauth: {{client_id: ID}}` in the task."
            )
        except OAuthError as error:
            is_open = error.reason == "metadata_not_found"
            yield f"{server} offers no sign-in." if is_open else RunbellError(f"`{server}`: {error}")


def _sign_ins(app: App, name: str, now: float) -> dict[str, SignIn]:
    row = runnable_rows(app, name, now)[0]
    if row.task.worker:
        raise BadInput(
            f"`{name}` runs on a worker, which gets no sign-in of yours. Give its server `headers`."
        )
    env = environment(app, row.task.env)
    try:
        servers = Secrets().fill_servers(row.task, env, expand_path(row.parsed.cwd or "~"))
    except Blocked as blocked:
        raise BadInput(str(blocked)) from None
    found = {
        key: SignIn(app.home, servers[key] or each, env) for key, each in for_sign_in(row.task.mcp).items()
    }
    if not found:
        raise BadInput(
            f"`{name}` has no MCP server with a `url` that is not from a file, and no Authorization header."
        )
    return found
