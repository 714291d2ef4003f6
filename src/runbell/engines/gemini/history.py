"""Getting a prompt to Gemini CLI as it was written.

From standard input it runs a leading `/`, and inlines whatever file resembles the word after an `@`; images
cannot go that way at all. Such a prompt is put into the session's history instead.
"""

import json
import uuid
from datetime import UTC, datetime
from pathlib import Path

from runbell.engines.gemini.overlay import own_folder
from runbell.engines.protocol import Halt, Request
from runbell.engines.shared.verdicts import lost_session

# A message that starts with one of these is taken for a command, and left out of a resumed history.
_COMMAND_MARKS = ("/", "?", "<")


class Handover:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._new_session = request.scratch / "session.jsonl"
        self._text = (
            f"Request:\n{request.prompt}"
            if request.prompt.lstrip().startswith(_COMMAND_MARKS)
            else request.prompt
        )
        self._is_plain = "@" not in request.prompt and not request.images
        self.stdin = self._text if self._is_plain else "Carry out the request above."
        if request.session_id:
            self.flag = f"--resume={request.session_id}"
        else:
            self.flag = (
                f"--session-id={uuid.uuid4()}" if self._is_plain else f"--session-file={self._new_session}"
            )

    def write(self) -> None:
        if self._is_plain:
            return
        request = self._request
        images = [
            {"inlineData": {"mimeType": each.media_type, "data": each.base64}} for each in request.images
        ]
        path = self._session_file() if request.session_id else self._new_session
        with path.open("a", encoding="utf-8") as file:
            file.write(history_lines([{"text": self._text}, *images], is_new=not request.session_id))

    def _session_file(self) -> Path:
        request = self._request
        for marker in own_folder(request).glob("tmp/*/.project_root"):
            if marker.read_text("utf-8").strip() == str(request.cwd):
                files = marker.parent.glob(f"chats/session-*-{(request.session_id or '')[:8]}.jsonl")
                ours = [file for file in files if _session_of(file) == request.session_id]
                if ours:
                    return max(ours, key=lambda file: file.stat().st_size)
        raise Halt(lost_session("Gemini CLI"))


def history_lines(content: list[object], *, is_new: bool) -> str:
    """A message of the user's, as a session's file holds it."""
    now = datetime.now(UTC).isoformat()
    header = {"sessionId": "new", "projectHash": "new", "startTime": now, "lastUpdated": now}
    message = {"id": str(uuid.uuid4()), "timestamp": now, "type": "user", "content": content}
    return "".join(json.dumps(line) + "\n" for line in ([header, message] if is_new else [message]))


def _session_of(file: Path) -> str | None:
    with file.open("rb") as lines:
        session_id: str | None = json.loads(lines.readline() or b"{}").get("sessionId")
    return session_id
