"""Where Codex reaches its model and renews its login."""

from pathlib import Path
from typing import Any

from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import (
    bedrock_urls,
    dotenv_settings,
    hosts_of,
    setting,
    tables,
    toml_settings,
    unneeded,
)
from runbell.task.model import Task

_OWN = ("https://api.openai.com", "https://chatgpt.com", "https://auth.openai.com")
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_UNNEEDED = unneeded("chatgpt.com", "*.chatgpt.com")


def hosts(site: Site, task: Task) -> list[str]:
    home = site.folder("CODEX_HOME", ".codex")
    env = site.env | dotenv_settings(home / ".env")
    config: dict[str, Any] = {}
    providers: dict[str, Any] = {}
    for file in (
        Path("/etc/codex/config.toml"),
        home / "config.toml",
        Path("/etc/codex/managed_config.toml"),
    ):
        config |= (layer := toml_settings(file))
        providers |= tables(layer, "model_providers")
    config |= tables(config, "profiles", setting(config, "profile"))
    name = setting(config, "model_provider") or "openai"
    urls = [setting(providers, name, "base_url")]
    if name == "openai" or tables(providers, name).get("requires_openai_auth"):
        urls += [*_OWN, setting(config, "openai_base_url"), setting(config, "chatgpt_base_url")]
        urls += [env.get("OPENAI_BASE_URL", ""), env.get("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "")]
    elif name in _LOCAL_PORTS:
        port = site.env.get("CODEX_OSS_PORT") or _LOCAL_PORTS[name]
        urls.append(site.env.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}")
    elif name.startswith("amazon-bedrock"):
        urls += bedrock_urls(env, setting(providers, name, "aws", "region"))
    elif not urls[0]:
        urls.append(_OWN[0])
    return [*hosts_of(*urls), *_UNNEEDED]
