"""Codex's login. It renews a token when it starts, with no lock against another Codex doing the same."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runbell.base.errors import BadInput
from runbell.engines.codex.app_server import AppServer, Rejected
from runbell.engines.protocol import Site
from runbell.engines.shared.asking import started
from runbell.engines.shared.hosts import setting, toml_settings
from runbell.engines.shared.logins import is_due, read_login, turn_to_renew


def login_is_due(site: Site) -> bool:
    """Also where that cannot be told."""
    home = site.folder("CODEX_HOME", ".codex")
    with suppress(BadInput):
        if setting(toml_settings(home / "config.toml"), "cli_auth_credentials_store") in ("keyring", "auto"):
            return True
    if not (token := setting(read_login(home / "auth.json"), "tokens", "access_token")):
        return False
    with suppress(ValueError, LookupError, TypeError):
        return is_due(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    return True


@contextmanager
def signed_in_server(site: Site) -> Iterator[AppServer]:
    """One that has renewed the login, if that was due."""
    file = site.folder("CODEX_HOME", ".codex") / "auth.json"
    with turn_to_renew(site, file, lambda: login_is_due(site)), started(site, "app-server") as peer:
        server = AppServer(peer)
        if login_is_due(site):
            with suppress(Rejected):
                server.call("account/read")  # answers once the renewal is over
        yield server
