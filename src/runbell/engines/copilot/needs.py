"""What Copilot CLI must have when it is confined."""

from runbell.engines.needs import Needs, text_of, variables_in, within
from runbell.engines.protocol import Site

_SETTINGS = (
    "settings.json mcp-config.json lsp-config.json copilot-instructions.md agents hooks installed-plugins "
    "instructions providers.json"
)
# Not all that is in a session's folder: an extension there would be run when the session is opened.
_SESSION = ("{id}/events.jsonl", "{id}/workspace.yaml", "{id}/plan.md", "{id}/checkpoints/*.md")


def needs(site: Site) -> Needs:
    own, cache = site.folder("COPILOT_HOME", ".copilot"), site.folder("XDG_CACHE_HOME", ".cache")
    # It signs in with the first of these that is set, and needs none with a provider of one's own.
    signs_in = ("COPILOT_PROVIDER_BASE_URL", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
    login = next((name for name in signs_in if site.env.get(name)), signs_in[0])
    return Needs(
        variables=[
            r"COPILOT_\w+|GH_HOST",
            login,
            *variables_in(text_of(within(own, "mcp-config.json providers.json"))),
        ],
        folders=[own],
        settings=within(own, _SETTINGS),
        copies={file: file.read_bytes() for file in own.glob("config.json")},
        sessions={own / "session-state": _SESSION},
        unpacked={folder: folder.relative_to(cache).as_posix() for folder in cache.glob("copilot/pkg/*-*/*")},
    )
