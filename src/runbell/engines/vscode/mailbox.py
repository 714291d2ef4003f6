"""Asking a window for something, through files in its folder, so that a run outlives the daemon.

`ID.asked` becomes `ID.taken` when the window fetches it, and the answer is `ID.reply`. Taking is a rename and
giving up is an unlink of the same file, so whoever gives up knows that the window never saw it.
"""

import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from runbell.base.clock import awake_seconds
from runbell.base.files import write_atomically
from runbell.engines.vscode.windows import Process, Windows

TAKE_SECONDS = 60
_POLL_SECONDS = 0.1


class Look(msgspec.Struct, frozen=True, tag="look", tag_field="kind"):
    """What does the editor show, and has it unsaved changes to this file?"""

    path: str | None = None


class Prompt(msgspec.Struct, frozen=True, kw_only=True, tag="prompt", tag_field="kind"):
    task: str
    text: str
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    files: tuple[str, ...] = ()
    keeps_session: bool = False
    session_id: str | None = None


class Ask(msgspec.Struct, frozen=True):
    id: str
    asker: Process
    question: Look | Prompt


class Seen(msgspec.Struct, frozen=True, tag="seen", tag_field="kind"):
    workspace: str = ""
    filepath: str = ""
    unsaved: str | None = None
    is_too_large: bool = False  # the unsaved text


class Outcome(msgspec.Struct, frozen=True, tag="outcome", tag_field="kind"):
    status: Literal["completed", "delivered", "failed", "blocked", "cancelled", "unknown", "session_lost"]
    reason: Literal["error", "engine", "auth", "model", "agent", "attachment", "prompt"] | None = None
    message: str | None = None
    answer: str = ""
    tools: tuple[str, ...] = ()
    may_have_worked: bool = False
    model: str | None = None
    session_id: str | None = None


class Silence(msgspec.Struct, frozen=True, tag="silence", tag_field="kind"):
    was_taken: bool


class Mailbox:
    def __init__(self, windows: Windows, window_id: str) -> None:
        self._windows, self._id, self._folder = windows, window_id, windows.folder(window_id)

    def ask(
        self, question: Look | Prompt, while_waiting: Callable[[], object] = lambda: None
    ) -> Seen | Outcome | Silence:
        """Only a prompt that was taken is waited for without end."""
        ask = Ask(secrets.token_hex(8), Process.of(os.getpid()), question)
        asked, taken, reply = (self._folder / f"{ask.id}.{state}" for state in ("asked", "taken", "reply"))
        write_atomically(asked, msgspec.json.encode(ask))
        deadline = awake_seconds() + TAKE_SECONDS
        try:
            while True:
                is_open = self._windows.get(self._id)  # first: it may reply and then close
                if reply.exists():
                    answer: Seen | Outcome = msgspec.json.decode(reply.read_bytes(), type=Seen | Outcome)
                    return answer
                if not is_open or awake_seconds() > deadline:
                    was_taken = isinstance(question, Prompt) and not self._withdraw(ask.id)
                    if not (was_taken and is_open):
                        self._windows.drop(self._id)  # until its next heartbeat
                        return Silence(was_taken)
                while_waiting()
                time.sleep(_POLL_SECONDS)
        finally:
            for file in (asked, taken, reply):
                file.unlink(missing_ok=True)

    def take(self) -> list[Ask]:
        """All that someone still waits for, taken before or not: the last answer may have been lost."""
        for file in self._folder.glob("*.asked"):
            with suppress(FileNotFoundError):
                file.rename(file.with_suffix(".taken"))
        wanted = []
        for file in self._folder.glob("*.taken"):
            with suppress(FileNotFoundError):
                if (ask := msgspec.json.decode(file.read_bytes(), type=Ask)).asker.is_alive:
                    wanted.append(ask)
                else:
                    file.unlink()
        return wanted

    def reply(self, ask_id: str, answer: Seen | Outcome) -> bool:
        """False when nobody waits for it."""
        if is_wanted := (self._folder / f"{ask_id}.taken").exists():
            write_atomically(self._folder / f"{ask_id}.reply", msgspec.json.encode(answer))
        return is_wanted

    def _withdraw(self, ask_id: str) -> bool:
        try:
            (self._folder / f"{ask_id}.asked").unlink()
        except FileNotFoundError:
            return False
        return True
