"""Where OpenCode reaches the provider of the task's model, and renews its login there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any

from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import (
    bedrock_urls,
    hosts_of,
    json_settings,
    parse_json,
    setting,
    tables,
    unneeded,
    vertex_urls,
)
from runbell.task.model import Task

# OpenCode's list of providers gives no address for those that have an SDK of their own.
_ADDRESSES = {
    "anthropic": "api.anthropic.com",
    "openai": "api.openai.com",
    "google": "generativelanguage.googleapis.com",
    "xai": "api.x.ai",
    "mistral": "api.mistral.ai",
    "groq": "api.groq.com",
    "cerebras": "api.cerebras.ai",
    "cohere": "api.cohere.com",
    "deepinfra": "api.deepinfra.com",
    "perplexity": "api.perplexity.ai",
    "togetherai": "api.together.xyz",
    "vercel": "ai-gateway.vercel.sh",
    "venice": "api.venice.ai",
    "azure": "${AZURE_RESOURCE_NAME}.openai.azure.com",
    "opencode": "opencode.ai",
}
_LOGINS = {"openai": ("https://auth.openai.com", "https://chatgpt.com")}
_ADDRESS_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}
_UNNEEDED = unneeded("models.opencode.ai", "models.dev")


def hosts(site: Site, task: Task) -> list[str]:
    config = reduce(_merged, _layers(site))
    logins = json_settings(site.folder("XDG_DATA_HOME", ".local/share") / "opencode/auth.json")

    @cache
    def listed() -> dict[str, Any]:  # several megabytes, so only where the settings do not tell
        saved = site.env.get("OPENCODE_MODELS_PATH")
        return json_settings(Path(saved or site.folder("XDG_CACHE_HOME", ".cache") / "opencode/models.json"))

    models = [_filled(model, site) for model in _models(site, task, config)]
    providers = [model.partition("/")[0] for model in models if model]
    if not models[0]:  # it takes the first provider that it can use
        with_keys = [name for name, each in listed().items() if any(map(site.env.get, each.get("env", ())))]
        with_keys += [name for name in _ADDRESSES if site.env.get(f"{name.upper()}_API_KEY")]
        providers += [*tables(config, "provider"), *logins, *with_keys] or ["opencode"]
    urls: list[str] = []
    for name in dict.fromkeys(providers):
        own = tables(config, "provider", name)
        stated = (
            setting(own, "options", "baseURL") or setting(own, "options", "endpoint") or setting(own, "api")
        )
        urls += (
            [stated]
            if stated
            else _usual_urls(name, site, own, tables(logins, name)) or [setting(listed(), name, "api")]
        )
        urls += [setting(model, "provider", "api") for model in tables(own, "models").values()]
        if setting(logins, name, "type") == "oauth":
            urls += _LOGINS.get(name, ())
    return [*hosts_of(*(_filled(url, site) for url in urls)), *_UNNEEDED]


def named_provider(site: Site, task: Task) -> str:
    """Empty where neither the task nor the user's settings name one."""
    return _filled(_models(site, task, reduce(_merged, _layers(site)))[0], site).partition("/")[0]


def _models(site: Site, task: Task, config: dict[str, Any]) -> list[str]:
    """The run's own, which may be empty, and then those of titles and subagents."""
    agents = tables(config, "agent")
    agent = task.agent or setting(config, "default_agent") or "build"
    own = task.model or setting(agents, agent, "model") or setting(config, "model")
    if not own:
        state = json_settings(site.folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json")
        own = setting(next(iter(state.get("recent") or ()), None), "providerID")
    subagents = (setting(each, "model") for each in agents.values() if setting(each, "mode") != "primary")
    return [own, setting(config, "small_model"), *subagents]


def _usual_urls(name: str, site: Site, own: dict[str, Any], login: dict[str, Any]) -> list[str]:
    env = site.env
    if name == "amazon-bedrock":
        return bedrock_urls(env, setting(own, "options", "region"))
    if name.startswith("google-vertex"):
        locations = map(env.get, ("GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION"))
        return vertex_urls(
            setting(own, "options", "location") or next(filter(None, locations), "us-central1")
        )
    if name.startswith("github-copilot"):
        enterprise = setting(login, "enterpriseUrl").split("://")[-1]
        return [f"https://copilot-api.{enterprise}" if enterprise else "https://api.githubcopilot.com"]
    if name in _ADDRESSES:
        return [env.get(_ADDRESS_VARIABLES.get(name, "")) or f"https://{_ADDRESSES[name]}"]
    return []


def _layers(site: Site) -> Iterator[dict[str, Any]]:
    """The last one wins."""
    own, names = site.folder("XDG_CONFIG_HOME", ".config") / "opencode", ("opencode.json", "opencode.jsonc")
    files = [own / name for name in ("config.json", *names)]
    files += map(Path, filter(None, [site.env.get("OPENCODE_CONFIG")]))
    for folder in (site.user_home / ".opencode", site.folder("OPENCODE_CONFIG_DIR", ".opencode")):
        files += [folder / name for name in names]
    yield from map(json_settings, files)
    with suppress(ValueError):  # `prepare` says what is wrong with it
        yield tables(parse_json(site.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    yield from (json_settings(Path("/etc/opencode", name)) for name in names)


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    return below | {
        key: _merged(tables(below, key), value) if isinstance(value, dict) else value
        for key, value in above.items()
    }


def _filled(text: str, site: Site) -> str:
    return re.sub(r"(?:\{env:|\$\{)(\w+)\}", lambda name: site.env.get(name[1], ""), text)
