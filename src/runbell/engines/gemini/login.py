"""Which account Gemini CLI uses. Its settings decide, and a key counts only where they name none."""

import re

from runbell.engines.gemini.overlay import own_folder
from runbell.engines.protocol import Request
from runbell.engines.shared.hosts import setting
from runbell.engines.shared.logins import read_login

KEY_VARIABLE = "GEMINI_API_KEY"
_GOOGLE, _KEY = "oauth-personal", "gemini-api-key"
_BY_VARIABLE = {"GOOGLE_GENAI_USE_GCA": _GOOGLE, "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}
_DEBUG_LOG = "debug.log"
_NO_CONNECTION = re.compile("Cached credentials are not valid: (request to .* failed.*|fetch failed.*)")


def login_variables(request: Request) -> dict[str, str]:
    """Signed out, it would offer a browser and take the prompt for the answer."""
    return {"NO_BROWSER": "true", "GEMINI_DEBUG_LOG_FILE": str(request.scratch / _DEBUG_LOG)}


def why_unreachable(request: Request) -> str | None:
    """It reports a login that could not be checked as a missing one. Only its log tells them apart."""
    log = request.scratch / _DEBUG_LOG
    found = _NO_CONNECTION.search(log.read_text("utf-8", "replace")) if log.is_file() else None
    return found[1] if found else None


def uses_google_login(request: Request) -> bool:
    return _kind(request) == _GOOGLE


def account_of(request: Request) -> str:
    if (kind := _kind(request)) == _GOOGLE:
        email = setting(read_login(own_folder(request) / "google_accounts.json"), "active")
        return f"{email} (Google)" if email else "Google"
    return KEY_VARIABLE if kind == _KEY else kind


def _kind(request: Request) -> str:
    files = (folder / "settings.json" for folder in (request.cwd / ".gemini", own_folder(request)))
    kinds = [setting(read_login(file), "security", "auth", "selectedType") for file in files]
    kinds += [kind for name, kind in _BY_VARIABLE.items() if request.env.get(name) == "true"]
    return next(filter(None, kinds), _KEY)
