"""Conversations on disk, one private file each."""

import re
import time
import uuid
from contextlib import suppress
from pathlib import Path

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from runbell.base.files import write_atomically
from runbell.engines.builtin.job import TITLE
from runbell.engines.protocol import Halt
from runbell.engines.shared.verdicts import lost_session

KEPT_DAYS = 30  # for a session that no task names


class StoredSession:
    def __init__(self, folder: Path, session_id: str | None, *, keep: bool) -> None:
        self.id = session_id or str(uuid.uuid4())
        self._is_new = not session_id
        self._named, self._unnamed = (place / f"{self.id}.json" for place in (folder, folder / "unnamed"))
        self._path = self._named if keep else self._unnamed

    def load(self) -> list[ModelMessage]:
        if self._is_new:
            return []
        for path in (self._named, self._unnamed) if re.fullmatch(r"[\w-]{1,100}", self.id) else ():
            with suppress(FileNotFoundError, ValueError):
                return ModelMessagesTypeAdapter.validate_json(path.read_bytes())
        raise Halt(lost_session(TITLE))

    def save(self, messages: list[ModelMessage]) -> None:
        for folder in (self._named.parent, self._unnamed.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self._path, ModelMessagesTypeAdapter.dump_json(messages))

    def forget_old_ones(self) -> None:
        for path in self._unnamed.parent.glob("*.json"):
            with suppress(OSError):  # another run was quicker
                if time.time() - path.stat().st_mtime > KEPT_DAYS * 86400:
                    path.unlink()
