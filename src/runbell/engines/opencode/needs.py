"""What OpenCode must have when it is confined."""

import re
from contextlib import suppress
from pathlib import Path

from runbell.engines.needs import Needs, text_of, variables_in
from runbell.engines.protocol import Site
from runbell.engines.shared.hosts import json_settings, tables
from runbell.library.folders import project_folders
from runbell.task.model import Task

_VARIABLES = r"OPENCODE_(?!SERVER_|DB$)\w+|BUN_JSC_\w+"
_MODEL = re.compile(r'"(?:small_)?model"\s*:\s*"([\w.-]+)/')
# Where no model is named, it picks one of a provider whose key it finds.
USUAL_PROVIDERS = ("anthropic", "openai", "google", "openrouter")
KEYS = {"google": ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]}


def needs(site: Site, task: Task) -> Needs:
    _write_ignore_files(site)
    config = site.folder("XDG_CONFIG_HOME", ".config") / "opencode"
    data = site.folder("XDG_DATA_HOME", ".local/share") / "opencode"
    state = site.folder("XDG_STATE_HOME", ".local/state") / "opencode"
    cache = site.folder("XDG_CACHE_HOME", ".cache") / "opencode"
    named = [
        Path(site.env[name]) for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if site.env.get(name)
    ]
    # Not the project's settings: a run could name any variable there.
    text = text_of([*config.glob("*.json*"), *named]) + site.env.get("OPENCODE_CONFIG_CONTENT", "")
    recent = re.findall(r'"providerID": *"([\w.-]+)"', text_of([state / "model.json"]))[:1]
    chosen = [task.model.partition("/")[0]] if task.model else recent
    providers = [*chosen, *_MODEL.findall(text)] or USUAL_PROVIDERS
    catalog = json_settings(cache / "models.json") if set(providers) - set(USUAL_PROVIDERS) else {}
    keys = [key for name in providers for key in KEYS.get(name) or tables(catalog, name).get("env", ())]
    keys += [
        f"{name.upper().replace('-', '_')}_{end}" for name in providers for end in ("API_KEY", "BASE_URL")
    ]
    installed = (*cache.glob("models.json"), *cache.glob("bin/*"), *cache.glob("packages/*"))
    return Needs(
        variables=[_VARIABLES, *variables_in(text), *map(re.escape, keys)],
        folders=[config, data, state],
        settings=[*config.glob("*"), *named],
        copies={file: file.read_bytes() for file in state.glob("model.json")},
        logins={data / "auth.json": ("access", "refresh", "expires")},
        unpacked={path: path.relative_to(cache.parent).as_posix() for path in installed},
    )


def _write_ignore_files(site: Site) -> None:
    """It does not start without writing this into a project's `.opencode`, which is read-only inside."""
    for folder in (project / ".opencode" for project in project_folders(site.cwd)):
        if not folder.is_symlink():
            with suppress(OSError), (folder / ".gitignore").open("x", encoding="utf-8") as file:
                file.write("node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n")
