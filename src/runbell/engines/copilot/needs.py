"""What Copilot CLI must have when it is confined."""

from runbell.engines.copilot.login import OWN_TOKEN, login_variable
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
    return Needs(
        variables=[
            r"COPILOT_\w+|GH_HOST",
            login_variable(site, ()) or OWN_TOKEN,
            *variables_in(text_of(within(own, "mcp-config.json providers.json"))),
        ],
        folders=[own],
        settings=within(own, _SETTINGS),
        copies={file: file.read_bytes() for file in own.glob("config.json")},
        sessions={own / "session-state": _SESSION},
        unpacked={folder: folder.relative_to(cache).as_posix() for folder in cache.glob("copilot/pkg/*-*/*")},
    )
