"""Where Copilot CLI reaches its model and checks its login."""

from pathlib import Path

from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import hosts_of, json_settings, setting, unneeded
from runbell.task.model import Task

_PLANS = ("api", "api.individual", "api.business", "api.enterprise")
_UNNEEDED = unneeded("*.githubcopilot.com")


def hosts(site: Site, task: Task) -> list[str]:
    env, own = site.env, site.folder("COPILOT_HOME", ".copilot")
    saved = json_settings(Path(env.get("COPILOT_PROVIDERS_CONFIG") or own / "providers.json"))
    urls = [env.get("COPILOT_PROVIDER_BASE_URL")]
    urls += [setting(provider, "baseUrl") for provider in saved.get("providers") or ()]
    if env.get("COPILOT_OFFLINE") != "true":
        config = json_settings(own / "config.json")
        github = (
            env.get("COPILOT_GH_HOST") or env.get("GH_HOST") or setting(config, "lastLoggedInUser", "host")
        )
        github = github.split("://")[-1].strip("/") or "github.com"
        urls += [env.get("COPILOT_API_URL"), f"https://api.{github}"]
        if github == "github.com":
            urls += [f"https://{plan}.githubcopilot.com" for plan in _PLANS]
        else:
            urls.append(f"https://copilot-api.{github}")
    return [*hosts_of(*urls), *_UNNEEDED]
