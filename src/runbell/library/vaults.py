"""Where Gemini Scribe keeps its files in an Obsidian vault."""

from pathlib import Path

import msgspec

SETTINGS = Path(".obsidian", "plugins", "gemini-scribe", "data.json")
USUAL_STATE_FOLDER = "gemini-scribe"


class _Settings(msgspec.Struct, rename="camel"):
    history_folder: str | None = None


def state_folder(vault: Path) -> Path:
    """Always inside the vault, whatever a run has written into the settings."""
    try:
        text = (vault / SETTINGS).read_text(encoding="utf-8-sig") if (vault / SETTINGS).is_file() else "{}"
        chosen = Path((msgspec.json.decode(text, type=_Settings).history_folder or "").strip("/"))
    except (OSError, ValueError, msgspec.MsgspecError):  # the vault's tasks say that the file is damaged
        chosen = Path()
    return vault / (
        chosen if chosen.parts and not chosen.anchor and ".." not in chosen.parts else USUAL_STATE_FOLDER
    )
