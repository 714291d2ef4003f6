"""For finding the hosts that a program is set to use, in the user's own settings.

A project's settings are never read for this: a run can change them, and would so choose the next run's hosts.
"""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.task.hosts import host_of_url

# Before a pattern: the agent asks for it unprompted and works without. It is refused, but not reported.
UNNEEDED = "!"
GOOGLE_LOGIN = (
    "https://oauth2.googleapis.com",
    "https://sts.googleapis.com",
    "https://iamcredentials.googleapis.com",
)

_MAX_FILE_BYTES = 32 * 1024**2


def hosts_of(*urls: str | None) -> list[str]:
    """Each as `host:port`. What is no URL is left out."""
    return list(dict.fromkeys(str(host) for url in urls if url and (host := host_of_url(url))))


def unneeded(*patterns: str) -> list[str]:
    return [UNNEEDED + pattern for pattern in patterns]


def vertex_urls(*locations: str | None) -> list[str]:
    special = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    services = [special.get(location, f"{location}-aiplatform") for location in locations if location]
    return [*(f"https://{service}.googleapis.com" for service in ("aiplatform", *services)), *GOOGLE_LOGIN]


def bedrock_urls(env: Mapping[str, str], region: str | None = None) -> list[str]:
    region = region or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
    urls = [f"https://{service}.{region}.amazonaws.com" for service in ("bedrock", "bedrock-runtime", "sts")]
    return [*urls, f"https://bedrock-mantle.{region}.api.aws"]


def settings_text(path: Path) -> str:
    """Empty where there is no such file."""
    if not os.path.isfile(path):
        return ""
    text = read_text(path, limit=_MAX_FILE_BYTES).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parsed_settings(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        found = parse(text) if (text := settings_text(path)).strip() else {}
    except ValueError as error:
        raise BadInput(f"{path}: {error}. Correct the file.") from None
    return found if isinstance(found, dict) else {}


def toml_settings(path: Path) -> dict[str, Any]:
    return parsed_settings(path, tomllib.loads)


def json_settings(path: Path) -> dict[str, Any]:
    return parsed_settings(path, parse_json)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        import json5  # reads comments, but is slow to load and to run

        return json5.loads(text)


def setting(settings: object, *keys: str) -> str:
    """The text under those keys; empty where there is none."""
    found = _under(settings, keys)
    return found if isinstance(found, str) else ""


def tables(settings: object, *keys: str) -> dict[str, Any]:
    """The table under those keys; empty where there is none."""
    found = _under(settings, keys)
    return found if isinstance(found, dict) else {}


def _under(found: object, keys: tuple[str, ...]) -> object:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def dotenv_settings(path: Path) -> dict[str, str]:
    if not (text := settings_text(path)):
        return {}
    import io

    from dotenv import dotenv_values

    return {name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value}
