"""Where Claude Code reaches its model and renews its login."""

from pathlib import Path

from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import bedrock_urls, hosts_of, json_settings, tables, unneeded, vertex_urls
from runbell.task.model import Task

_OWN = ("https://api.anthropic.com", "https://platform.claude.com")
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_UNNEEDED = unneeded("*.datadoghq.com", "browser-intake-us5-datadoghq.com", "downloads.claude.ai")


def variables(site: Site, *project_settings: Path) -> dict[str, str]:
    """Its settings go over the environment."""
    env = dict(site.env)
    own = site.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    for file in (own, *project_settings, *(Path(folder, "managed-settings.json") for folder in _MANAGED)):
        env |= {name: str(value) for name, value in tables(json_settings(file), "env").items()}
    return env


def hosts(site: Site, task: Task) -> list[str]:
    env = variables(site)

    def uses(provider: str) -> bool:
        return env.get(f"CLAUDE_CODE_USE_{provider}", "").lower() in ("1", "true", "yes", "on")

    urls = [*_OWN, env.get("CLAUDE_CODE_CUSTOM_OAUTH_URL")]
    urls += [url for name, url in env.items() if name.startswith("ANTHROPIC_") and name.endswith("_BASE_URL")]
    if uses("BEDROCK") or uses("MANTLE"):
        urls += bedrock_urls(env)
    if uses("ANTHROPIC_AWS"):
        urls.append(f"https://aws-external-anthropic.{env.get('AWS_REGION', 'us-east-1')}.api.aws")
    if uses("VERTEX"):
        by_model = (region for name, region in env.items() if name.startswith("VERTEX_REGION_"))
        urls += vertex_urls(env.get("CLOUD_ML_REGION", "us-east5"), *by_model)
    if uses("FOUNDRY"):
        resource = env.get("ANTHROPIC_FOUNDRY_RESOURCE", "")
        urls += [f"https://{resource}.services.ai.azure.com", "https://login.microsoftonline.com"]
    return [*hosts_of(*urls), *_UNNEEDED]
