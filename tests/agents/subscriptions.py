"""Each CLI's subscription login: its file, and what its provider answers. All tokens are made up."""

# ruff: noqa: RUF012

import base64
import json
import time

from runbell.engines.scripted import Fail
from runbell.engines.scripted.responses_wire import responses_reply
from tests.support import write

EMAIL = "pat@example.com"
DAY = 86400


class Subscription:
    agent: str
    login_file: str
    account: str  # as a run records it
    key_variable, key = "", "sk-a-key-that-is-billed-by-use"
    rotates = True  # its refresh token
    refused_renewal = Fail(400, body={"error": "invalid_grant"})
    account_pages = {}

    def sign_in(self, home, *, is_expired=False):
        expiry = int(time.time()) + (-DAY if is_expired else DAY)
        login = self.login("access-expired" if is_expired else "access-0", expiry)
        write(home / self.login_file, json.dumps(login)).chmod(0o600)

    def tokens(self, number):
        return {"access_token": f"access-{number}", "refresh_token": f"refresh-{number}", "expires_in": DAY}

    def reply(self, dialect, path, request, step):
        return dialect.reply(path, request, step)


class Claude(Subscription):
    agent, login_file, key_variable = "claude", ".claude/.credentials.json", "ANTHROPIC_API_KEY"
    account = f"{EMAIL} (Claude Max)"

    def set_up(self, home):
        return {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

    def login(self, access, expiry):
        tokens = {"accessToken": access, "refreshToken": "refresh-0", "expiresAt": expiry * 1000}
        plan = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        return {"claudeAiOauth": tokens | plan}

    def sign_in(self, home, **state):
        super().sign_in(home, **state)
        account = {"accountUuid": "a", "emailAddress": EMAIL, "organizationUuid": "o"}
        write(home / ".claude.json", json.dumps({"oauthAccount": account}))

    def tokens(self, number):
        return super().tokens(number) | {"scope": "user:inference user:profile"}


def _jwt(signature, expiry):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account", "chatgpt_user_id": "user"}
    claims = {"email": EMAIL, "exp": expiry, "https://api.openai.com/auth": account}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return ".".join([*(part.decode().rstrip("=") for part in parts), signature])


class ChatGPT(Subscription):
    refused_renewal = Fail(401, body={"error": {"code": "refresh_token_reused", "message": "Used already."}})

    def tokens(self, number):
        token = _jwt(f"access-{number}", int(time.time()) + DAY)
        return super().tokens(number) | {"access_token": token, "id_token": token}


class Codex(ChatGPT):
    agent, login_file, key_variable = "codex", ".codex/auth.json", "CODEX_API_KEY"
    account = f"{EMAIL} (ChatGPT plus)"
    _routing = {
        "workspace_backend_origin": "https://chatgpt.com",
        "account_routing_override": "NO_CONSTRAINT",
    }
    account_pages = {"/backend-api/wham/accounts/check": {"accounts": [{"id": "account"} | _routing]}}

    def set_up(self, home):
        off = (
            "analytics.enabled",
            "features.plugins",
            "features.apps",
            "features.enable_request_compression",
        )
        write(home / ".codex/config.toml", 'model = "gpt-5.5"\n' + "".join(f"{key} = false\n" for key in off))
        return {}

    def login(self, access, expiry):
        token = _jwt(access, expiry)
        tokens = {
            "id_token": token,
            "access_token": token,
            "refresh_token": "refresh-0",
            "account_id": "account",
        }
        last_refresh = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry - 2 * DAY))
        return {
            "auth_mode": "chatgpt",
            "OPENAI_API_KEY": None,
            "tokens": tokens,
            "last_refresh": last_refresh,
        }


class OpenCode(ChatGPT):
    agent, login_file, key_variable = "opencode", ".local/share/opencode/auth.json", "OPENAI_API_KEY"
    account = "openai (login)"

    def set_up(self, home):
        off = ("AUTOUPDATE", "LSP_DOWNLOAD", "MODELS_FETCH")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}

    def login(self, access, expiry):
        tokens = {"access": _jwt(access, expiry), "refresh": "refresh-0", "expires": expiry * 1000}
        return {"openai": {"type": "oauth", "accountId": "account"} | tokens}

    def reply(self, dialect, path, request, step):
        return responses_reply(step)


class Copilot(Subscription):
    """Its token does not expire, so it renews none."""

    agent, login_file = "copilot", ".copilot/config.json"
    account = "pat (GitHub)"
    key_variable, key = "GH_TOKEN", "github_pat_saved_for_gh"
    rotates = False
    _model = {
        "id": "gpt-4.1",
        "name": "GPT-4.1",
        "model_picker_enabled": True,
        "policy": {"state": "enabled"},
        "supported_endpoints": ["/chat/completions"],
        "capabilities": {
            "type": "chat",
            "supports": {"tool_calls": True, "streaming": True},
            "limits": {"max_prompt_tokens": 128000, "max_context_window_tokens": 128000},
        },
    }
    account_pages = {
        "/user": {"login": "pat", "id": 1},
        "/copilot_internal/user": {
            "login": "pat",
            "copilot_plan": "individual",
            "chat_enabled": True,
            "endpoints": {"api": "https://api.githubcopilot.com"},
        },
        "/models": {"data": [_model]},
    }

    def set_up(self, home):
        return {"COPILOT_MODEL": self._model["id"]}

    def login(self, access, expiry):
        user = {"host": "https://github.com", "login": "pat"}
        tokens = {"https://github.com:pat": f"gho_{access}"}
        return {"lastLoggedInUser": user, "loggedInUsers": [user], "copilotTokens": tokens}


class Gemini(Subscription):
    agent, login_file, key_variable = "gemini", ".gemini/oauth_creds.json", "GEMINI_API_KEY"
    account = f"{EMAIL} (Google)"
    rotates = False
    account_pages = {
        "/tokeninfo": {"expires_in": DAY, "scope": "email"},
        "/oauth2/v2/userinfo": {"email": EMAIL},
        "/v1internal:loadCodeAssist": {
            "currentTier": {"id": "standard-tier"},
            "cloudaicompanionProject": "p",
        },
        "/v1internal:retrieveUserQuota": {"buckets": []},
        "/v1internal:listExperiments": {"flags": []},
    }

    def set_up(self, home):
        write(home / ".gemini/settings.json", json.dumps({"privacy": {"usageStatisticsEnabled": False}}))
        return {"GEMINI_MODEL": "gemini-2.5-pro"}

    def login(self, access, expiry):
        return {"access_token": access, "refresh_token": "refresh-0", "expiry_date": expiry * 1000}

    def sign_in(self, home, **state):
        super().sign_in(home, **state)
        settings = home / ".gemini/settings.json"
        chosen = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        write(settings, json.dumps(json.loads(settings.read_text()) | chosen))
        write(home / ".gemini/google_accounts.json", json.dumps({"active": EMAIL, "old": []}))

    def tokens(self, number):
        return {"access_token": f"access-{number}", "expires_in": DAY}

    def reply(self, dialect, path, request, step):
        kind, body = dialect.reply(path, request, step)
        if path.startswith("/v1internal:streamGenerateContent"):
            body = b'data: {"response": %s}\n\n' % body.removeprefix(b"data: ").strip()
        return kind, body


SUBSCRIPTIONS = {each.agent: each() for each in (Claude, Codex, OpenCode, Copilot, Gemini)}
