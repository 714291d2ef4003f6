"""Which files a task may have sent to a model, as its `prompt_file` or among its `attachments`."""

import re
from pathlib import PurePath

from runbell.base.errors import BadInput

MAX_ATTACHMENTS = 10
_SECRET_FILE = re.compile(r"\.env.*|.*\.(pem|key|pfx|p12)|id_(rsa|ed25519).*", re.I | re.S)
_SECRET_FOLDERS = {"secrets", ".ssh"}


def may_hold_secrets(path: PurePath) -> bool:
    return any(_SECRET_FILE.fullmatch(part) or part.lower() in _SECRET_FOLDERS for part in path.parts)


def as_path(written: str) -> PurePath:
    """Task folders are shared between systems, so either slash separates."""
    return PurePath(written.replace("\\", "/"))


def check_included(written: str) -> None:
    path = as_path(written)
    if ".." in path.parts:
        raise BadInput(
            f"{written} leads out of its folder with `..`. Move the file, or add to `prompt_dirs`."
        )
    if may_hold_secrets(path):
        raise BadInput(f"{written} is the kind of file that holds secrets, and is never sent to a model.")


def check_attachments(attachments: list[str]) -> None:
    if len(attachments) > MAX_ATTACHMENTS:
        raise BadInput(f"{len(attachments)} files are more than the limit of {MAX_ATTACHMENTS}. Remove some.")
    for written in attachments:
        if re.match(r"[/\\~]|[A-Za-z]:[/\\]", written):
            raise BadInput(f"{written} is absolute. Write it relative to `cwd` or to a prompts folder.")
        check_included(written)
