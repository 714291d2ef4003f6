"""Which account Copilot CLI uses. It prefers the tokens that are meant for `gh` to its own login."""

import os
import shlex
import shutil
from collections.abc import Container

from runbell.engines.protocol import Request, Site
from runbell.engines.shared.hosts import setting
from runbell.engines.shared.logins import read_login, set_aside
from runbell.task.hosts import host_of_url

OWN_PROVIDER, OWN_TOKEN = "COPILOT_PROVIDER_BASE_URL", "COPILOT_GITHUB_TOKEN"
_TOKENS_OF_GH = ("GH_TOKEN", "GITHUB_TOKEN")
# When its login is refused, it asks `gh` for another and goes on with that. Only its commands have a session.
_STAND_IN = '#!/bin/sh\n[ "$1 $2" != "auth token" ] || [ -n "$COPILOT_AGENT_SESSION_ID" ] || exit 1\n'


def login_variable(site: Site, own: Container[str]) -> str | None:
    """The one that it signs in with; None for its own login. `own` are the task's variables."""
    names = [OWN_PROVIDER, OWN_TOKEN, *(name for name in _TOKENS_OF_GH if name in own or not _user(site))]
    return next((name for name in names if site.env.get(name)), None)


def unchosen_tokens(site: Site, own: Container[str]) -> list[str]:
    chosen = login_variable(site, own)
    if chosen in (OWN_PROVIDER, OWN_TOKEN, _TOKENS_OF_GH[0]):
        return []
    return [name for name in _TOKENS_OF_GH if site.env.get(name) and name != chosen]


def without_other_accounts(request: Request) -> dict[str, str]:
    """`gh` gets its tokens back from a stand-in. `--bash-env` cannot be used: it is saved for good."""
    hidden = dict.fromkeys(unchosen_tokens(request, request.task.env), "")
    path = request.env.get("PATH", os.defpath)
    uses_own_login = _user(request) and not login_variable(request, request.task.env)
    if not (hidden or uses_own_login) or not (gh := shutil.which("gh", path=path)):
        return hidden
    (folder := request.scratch / "bin").mkdir()
    env, undoing = set_aside(request.env, hidden | {"PATH": f"{folder}{os.pathsep}{path}"})
    (folder / "gh").write_text(f'{_STAND_IN}{undoing}exec {shlex.quote(gh)} "$@"\n', encoding="utf-8")
    (folder / "gh").chmod(0o700)
    return env


def account_of(site: Site, own: Container[str]) -> str:
    if (variable := login_variable(site, own)) == OWN_PROVIDER:
        return str(host_of_url(site.env[OWN_PROVIDER]) or OWN_PROVIDER)
    return variable or (f"{user} (GitHub)" if (user := _user(site)) else "gh")


def _user(site: Site) -> str:
    config = read_login(site.folder("COPILOT_HOME", ".copilot") / "config.json")
    return setting(config, "lastLoggedInUser", "login") or setting(config, "last_logged_in_user", "login")
