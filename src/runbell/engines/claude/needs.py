"""What Claude Code must have when it is confined."""

import json

from runbell.engines.claude.login import KEY_VARIABLE, unchosen_keys
from runbell.engines.needs import Needs, variables_in, within
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import json_settings, tables

_SETTINGS = "settings.json settings.local.json CLAUDE.md agents commands hooks output-styles plugins rules"
_VARIABLES = (
    r"ANTHROPIC_(AUTH_TOKEN|BETAS|CUSTOM_HEADERS|\w*(BASE_URL|MODEL)|(FOUNDRY|VERTEX)_\w+)",
    r"CLAUDE_CODE_\w+|CLAUDE_CONFIG_DIR|CLOUD_ML_REGION|DISABLE_[A-Z_]+|(BASH|MAX|MCP)_\w*(TIMEOUT|TOKENS|LENGTH)\w*",
)
_BEDROCK = "AWS_(REGION|DEFAULT_REGION|BEARER_TOKEN_BEDROCK)"


def needs(site: Site) -> Needs:
    own, state_file = (
        site.folder("CLAUDE_CONFIG_DIR", ".claude"),
        site.folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json",
    )
    state, here = json_settings(state_file), {folder.as_posix() for folder in (site.cwd, *site.cwd.parents)}
    # It holds other projects' prompts, and the secrets of their servers.
    state["projects"] = {path: each for path, each in tables(state, "projects").items() if path in here}
    stated = tables(json_settings(own / "settings.json"), "env")
    uses_bedrock = "CLAUDE_CODE_USE_BEDROCK" in {*site.env, *stated}
    return Needs(
        variables=[
            *_VARIABLES,
            *([] if unchosen_keys(site) else [KEY_VARIABLE]),
            *variables_in(json.dumps(state.get("mcpServers"))),
            *([_BEDROCK] if uses_bedrock else []),
        ],
        folders=[own],
        settings=within(own, _SETTINGS),
        copies={state_file: json.dumps(state).encode()},
        logins={own / ".credentials.json": ("accessToken", "refreshToken", "expiresAt")},
        sessions={own / "projects": ("*/{id}.jsonl", "*/{id}/subagents/*.jsonl", "*/{id}/tool-results/*")},
        env={"ENABLE_CLAUDEAI_MCP_SERVERS": "false"},  # the provider runs these, with its own network
    )
