"""Secrets that Runbell makes up and keeps in private files."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from runbell.base.files import write_atomically


def secret_in(path: Path) -> str:
    """Made on first use, so deleting the file replaces it."""
    with suppress(FileNotFoundError):
        if kept := path.read_text(encoding="utf-8-sig").strip():
            return kept
        path.unlink()
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    write_atomically(draft, secrets.token_urlsafe(32).encode())
    with suppress(FileExistsError):  # of two at once, both get the first one's
        os.link(draft, path)
    draft.unlink()
    return secret_in(path)
