"""Where Gemini CLI reaches its model and renews its login."""

from runbell.engines.gemini.overlay import own_folder
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import (
    dotenv_settings,
    hosts_of,
    json_settings,
    setting,
    unneeded,
    vertex_urls,
)
from runbell.task.model import Task

_OWN = [f"https://{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www")]
_ADDRESSES = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT")
_UNNEEDED = unneeded("play.googleapis.com")


def hosts(site: Site, task: Task) -> list[str]:
    own = own_folder(site)
    env = (dotenv_settings(own / ".env") or dotenv_settings(own.parent / ".env")) | site.env
    settings = json_settings(own / "settings.json")
    urls = [*_OWN, *map(env.get, _ADDRESSES)]
    login = setting(settings, "security", "auth", "selectedType")
    if login == "vertex-ai" or env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        urls += vertex_urls(env.get("GOOGLE_CLOUD_LOCATION"))
    return [*hosts_of(*urls), *_UNNEEDED]
