"""Claude Code's login, and whether a key may take its place."""

import sys
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput
from runbell.engines.claude.hosts import variables
from runbell.engines.protocol import Request, Site
from runbell.engines.shared.hosts import json_settings, setting, tables
from runbell.engines.shared.logins import POLL_SECONDS, is_due, read_login, set_aside

KEY_VARIABLE, TOKEN_VARIABLE = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
_MAY_GET_THE_LOGIN = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")
_LONGEST_RENEWAL_SECONDS = 25


def login_is_due(site: Site) -> bool:
    """Also in a Mac's keychain, where that cannot be told."""
    if sys.platform == "darwin" and is_in_keychain(site):
        return True
    return is_due(_tokens(site).get("expiresAt"), 1000)


def has_login(site: Site) -> bool:
    """One that has lapsed still counts."""
    return bool(_tokens(site) or site.env.get(TOKEN_VARIABLE) or is_in_keychain(site))


def is_in_keychain(site: Site) -> bool:
    """It then shows only as `oauthAccount`, which a file that cannot be read may hold."""
    if _tokens(site) or site.env.get(TOKEN_VARIABLE):
        return False
    try:
        return bool(json_settings(_state_file(site)).get("oauthAccount"))
    except BadInput:
        return True


def await_renewal(site: Site) -> None:
    """It renews in the background once started, holding this lock, and does not finish that when ended."""
    lock = site.folder("CLAUDE_CONFIG_DIR", ".claude") / ".oauth_refresh.lock"
    deadline = awake_seconds() + _LONGEST_RENEWAL_SECONDS
    with suppress(OSError):  # it is gone
        while time.time() - lock.stat().st_mtime < _LONGEST_RENEWAL_SECONDS and awake_seconds() < deadline:
            time.sleep(POLL_SECONDS)


def unchosen_keys(site: Site, own: Container[str] = ()) -> list[str]:
    """With `-p` a key wins over the login unasked. `own` are the task's variables."""
    if not (key := site.env.get(KEY_VARIABLE, "").strip()) or KEY_VARIABLE in own:
        return []
    approved = tables(read_login(_state_file(site)), "customApiKeyResponses").get("approved") or ()
    return [KEY_VARIABLE] if has_login(site) and key[-20:] not in approved and not _is_elsewhere(site) else []


def without_unchosen_keys(request: Request) -> dict[str, str]:
    if not (keys := unchosen_keys(request, request.task.env)):
        return {}
    script = request.scratch / "keys.sh"  # read before each command
    env, undoing = set_aside(request.env, dict.fromkeys(keys, "") | {"CLAUDE_ENV_FILE": script.as_posix()})
    script.write_text(f'{undoing}[ -z "$CLAUDE_ENV_FILE" ] || . "$CLAUDE_ENV_FILE"\n', "utf-8", newline="\n")
    return env


def account_of(told: dict[str, Any]) -> str | None:
    """From its answer to `initialize`."""
    if (provider := setting(told, "apiProvider")) not in ("", "firstParty"):
        return provider
    if plan := setting(told, "subscriptionType"):
        return f"{told['email']} ({plan})" if told.get("email") else plan
    sources = (setting(told, "apiKeySource"), setting(told, "tokenSource"))
    return next((source for source in sources if source not in ("", "none")), None)


def _is_elsewhere(site: Site) -> bool:
    """Whether it talks to another's server, which must not get the login."""
    env, project = site.env, site.cwd / ".claude"
    with suppress(BadInput):  # the agent's to report
        env = variables(site, project / "settings.json", project / "settings.local.json")
    return urlsplit(env.get("ANTHROPIC_BASE_URL", "")).hostname not in _MAY_GET_THE_LOGIN


def _state_file(site: Site) -> Path:
    return site.folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json"


def _tokens(site: Site) -> dict[str, Any]:
    return tables(
        read_login(site.folder("CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json"), "claudeAiOauth"
    )
