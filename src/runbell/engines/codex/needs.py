"""What Codex must have when it is confined."""

import re

from runbell.engines.needs import Needs, within
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import setting, tables, toml_settings

_SETTINGS = "config.toml hooks.json .env AGENTS.md AGENTS.override.md agents hooks prompts rules"
_VARIABLES = r"CODEX_(HOME|API_KEY|CA_CERTIFICATE|OSS_\w+)|OPENAI_(BASE_URL|ORGANIZATION|PROJECT)|RUST_LOG"


def needs(site: Site) -> Needs:
    own = site.folder("CODEX_HOME", ".codex")
    config = toml_settings(own / "config.toml")
    config |= tables(config, "profiles", setting(config, "profile"))
    provider = tables(config, "model_providers", setting(config, "model_provider"))
    servers = (tables(config, "mcp_servers", name) for name in tables(config, "mcp_servers"))
    named = []
    for table in (provider, *servers):
        named += [table.get("env_key"), table.get("bearer_token_env_var"), *table.get("env_vars", ())]
        named += tables(table, "env_http_headers").values()
    return Needs(
        variables=[_VARIABLES, *(re.escape(name) for name in named if isinstance(name, str))],
        folders=[own],
        settings=within(own, _SETTINGS),
        logins={own / "auth.json": ("id_token", "access_token", "refresh_token", "last_refresh")},
        sessions={own / "sessions": ("*/*/*/rollout-*-{id}.jsonl",)},
    )
