"""Taking a server out of OpenCode's settings, for which it has no command. Every other byte stays."""

import re
from contextlib import suppress

from runbell.base.config import MAX_CONFIG_BYTES
from runbell.base.errors import RunbellError
from runbell.base.files import read_text, write_atomically
from runbell.engines.protocol import Site

_STRING = r'"(?:[^"\\]|\\.)*"'


def remove_server(site: Site, name: str) -> None:
    for file in (site.folder("XDG_CONFIG_HOME", ".config") / "opencode").glob("opencode.json*"):
        text = read_text(file, limit=MAX_CONFIG_BYTES) if file.suffix in (".json", ".jsonc") else ""
        if f'"{name}"' in text:
            if (changed := _without(text, name)) is None:
                raise RunbellError(f"`mcp.{name}` could not be taken out of {file}. Remove it by hand.")
            write_atomically(file, changed.encode())


def _without(text: str, name: str) -> str | None:
    import json5  # which no run needs

    entry = rf'"{name}"\s*:\s*\{{(?:{_STRING}|[^{{}}"])*\}}'
    with suppress(ValueError):
        wanted = json5.loads(text)
        if wanted.get("mcp", {}).pop(name, None) is None:
            return text
        for pattern in (rf"{entry}\s*,", rf",\s*{entry}", entry):
            for found in re.finditer(pattern, text):
                if json5.loads(changed := text[: found.start()] + text[found.end() :]) == wanted:
                    return changed
    return None
