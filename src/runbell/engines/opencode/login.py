"""OpenCode's logins, one for each provider. It renews one at its first request, with no lock."""

from pathlib import Path
from typing import Any

from runbell.engines.opencode.hosts import named_provider
from runbell.engines.opencode.needs import KEYS, USUAL_PROVIDERS
from runbell.engines.protocol import Request, Site
from runbell.engines.shared.hosts import setting, tables
from runbell.engines.shared.logins import is_due, read_login
from runbell.task.model import Task


def login_file(site: Site) -> Path:
    return site.folder("XDG_DATA_HOME", ".local/share") / "opencode" / "auth.json"


def login_is_due(site: Site, task: Task) -> bool:
    due = [name for name in _logins(site) if is_due(tables(_logins(site), name).get("expires"), 1000)]
    return bool(due) and named_provider(site, task) in ("", *due)


def providers_to_keep_to(request: Request) -> list[str]:
    """Where no model is named, it would as soon take a provider whose key it finds."""
    logins = [] if request.session_id else list(_logins(request))
    return logins if logins and not named_provider(request, request.task) else []


def unchosen_keys(site: Site, task: Task) -> list[str]:
    """Those of the usual providers that `providers_to_keep_to` shuts out."""
    logins = _logins(site)
    others = [name for name in USUAL_PROVIDERS if name not in logins] if logins else []
    keys = [key for name in others for key in KEYS.get(name, [_key_variable(name)]) if site.env.get(key)]
    return keys if keys and not task.model and not named_provider(site, task) else []


def account_of(site: Site, provider: str) -> str:
    if kind := setting(_logins(site), provider, "type"):
        return f"{provider} ({'login' if kind == 'oauth' else 'API key'})"
    return variable if site.env.get(variable := _key_variable(provider)) else provider


def _key_variable(provider: str) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def _logins(site: Site) -> dict[str, Any]:
    return read_login(login_file(site))
