"""An agent's own files, variables and hosts. The protocol tells none of them, so they go by its name."""

import re
from pathlib import Path

from runbell.engines.acp.known import Profile
from runbell.engines.needs import Needs, text_of, within
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import hosts_of
from runbell.task.model import Task
from runbell.task.servers import named_servers

# By the start of their variables' names.
_PROVIDERS = {
    "ANTHROPIC": "api.anthropic.com",
    "DASHSCOPE": "dashscope.aliyuncs.com dashscope-intl.aliyuncs.com",
    "DEEPSEEK": "api.deepseek.com",
    "GEMINI": "generativelanguage.googleapis.com",
    "MISTRAL": "api.mistral.ai",
    "MOONSHOT": "api.moonshot.ai api.moonshot.cn",
    "OPENAI": "api.openai.com",
    "OPENROUTER": "openrouter.ai",
}
_SETTINGS = re.compile(r"\.env|.*\.(jsonc?|toml|ya?ml|md)")
_SCRIPT = re.compile(r".*\.(py|[cm]?js|ts|sh)")
_LOGIN = re.compile(r"(?i).*(auth|cred).*\.json")
_RENEWED = ("access_token", "refresh_token", "id_token", "expiry_date", "expires_at")
_INSTRUCTIONS = "agents commands prompts skills"
_LARGEST_SETTINGS = 1024**2
# Not every URL there: that of an MCP server would be a way to change things from under `read_only`.
_MODEL_URL = re.compile(r"(?i)(?:base.?url|api.?base|_host)\W+(https?://[^\s\"',]+)")
_KEY_VARIABLE = re.compile(r"(?:envKey|api_key_env\w*)\W+(\w+)")


def own_folders(name: str, profile: Profile, site: Site) -> list[Path]:
    if profile.folder:
        return [site.folder(*profile.folder)]
    usual = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state"}
    return [site.user_home / f".{name}", *(site.folder(*each) / name for each in usual.items())]


def settings_in(folders: list[Path]) -> list[Path]:
    files = (file for folder in folders for glob in ("*", "credentials/*") for file in folder.glob(glob))
    named = (file for file in files if _SETTINGS.fullmatch(file.name) and file.is_file())
    return [file for file in named if file.stat().st_size <= _LARGEST_SETTINGS]


def is_login(file: Path) -> bool:
    return bool(_LOGIN.fullmatch(file.name)) or (file.parent.name, file.suffix) == ("credentials", ".json")


def needs(name: str, profile: Profile, site: Site, task: Task) -> Needs:
    files = settings_in(folders := own_folders(name, profile, site))
    served = (word for server in named_servers(task.mcp).values() if server for word in server.argv)
    named = map(Path, (*(site.arguments or ()), *filter(_SCRIPT.fullmatch, served)))
    scripts = [path for path in named if path.is_absolute() and path.is_file()]
    kept = [folders[0] / below for below in profile.kept] if profile.folder else folders
    fixed = within(folders[0], " ".join((_INSTRUCTIONS, *profile.settings))) if profile.folder else []
    return Needs(
        variables=_variables(name, profile, files),
        folders=[*folders, *kept] if profile.folder else (),
        kept=kept,
        settings=scripts + fixed,
        copies={file: file.read_bytes() for file in files if not is_login(file) and file not in fixed},
        logins=dict.fromkeys(filter(is_login, files), _RENEWED),
        sessions={folders[0] / below: globs for below, globs in profile.sessions.items()},
    )


def hosts(name: str, profile: Profile, site: Site) -> list[str]:
    files = settings_in(own_folders(name, profile, site))
    wanted = re.compile("|".join(_variables(name, profile, files)))
    given = "".join(f"{key}={value}\n" for key, value in site.env.items() if wanted.fullmatch(key))
    text = given + text_of(file for file in files if file.suffix != ".md")
    keyed = (
        host for each in _providers(profile) if f"{each}_API_KEY" in text for host in _PROVIDERS[each].split()
    )
    return [*profile.hosts, *keyed, *hosts_of(site.url, *_MODEL_URL.findall(text))]


def _providers(profile: Profile) -> tuple[str, ...]:
    return profile.providers or tuple(_PROVIDERS)


def _variables(name: str, profile: Profile, files: list[Path]) -> list[str]:
    own = name.upper().replace("-", "_")
    keys = f"({'|'.join(_providers(profile))})_(API_KEY|BASE_URL|HOST|MODEL)"
    return [rf"{own}_\w+", keys, *_KEY_VARIABLE.findall(text_of(files))]
