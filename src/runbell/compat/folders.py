"""The other tools whose folders can be read in place."""

from pathlib import Path

from runbell.base.errors import BadInput
from runbell.compat.foreign import ForeignDialect
from runbell.compat.schedulers import gemini_scribe, opencode_tasks

_DIALECTS = {each.tool.name: each for each in (gemini_scribe.GeminiScribe, opencode_tasks.OpenCodeTasks)}


def dialect_of(kind: str, folder: Path, *, is_trusted: bool = False) -> ForeignDialect:
    if kind not in _DIALECTS:
        known = ", ".join(("runbell", *_DIALECTS))
        raise BadInput(f"The source {folder} has the unknown format `{kind}`. The formats are {known}.")
    return _DIALECTS[kind](folder, is_trusted=is_trusted)


def recognise(path: Path) -> tuple[ForeignDialect, str] | None:
    """As `import` reads it, and with a name for it as a source."""
    if folder := gemini_scribe.find_folder(path):
        scribe = gemini_scribe.GeminiScribe(folder, is_trusted=True)
        return scribe, scribe.vault.name
    if folder := opencode_tasks.find_folder(path):
        return opencode_tasks.OpenCodeTasks(folder), "opencode"
    return None
