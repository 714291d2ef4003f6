"""`engine: shell`: the body is a script, and exit 0 is success."""

import codecs
import signal
import sys
from collections.abc import Iterable

from runbell.base.programs import INSTALL_BASH
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Event, Output, Verdict
from runbell.engines.needs import Needs
from runbell.engines.protocol import Attempt, Command, Engine, Request, Site, Stream
from runbell.task.model import Task

KEPT_CHARACTERS: dict[Stream, int] = {"stdout": 1_000_000, "stderr": 2_000}


class Shell(Engine):
    name = "shell"
    title = "a shell"
    programs = ("bash", "sh")
    install = INSTALL_BASH
    is_agent = False
    keys = frozenset({"memory"})

    def needs(self, site: Site, task: Task) -> Needs:
        return Needs()

    def version(self, site: Site) -> str | None:
        return None  # a plain `sh` cannot tell

    def prepare(self, request: Request) -> Attempt:
        script = request.scratch / "script"
        script.write_text(request.prompt + "\n", encoding="utf-8", newline="")
        interpreter = [str(request.program)]
        if request.prompt.startswith("#!"):
            # Read as the kernel would, which refuses to when the home is mounted noexec.
            interpreter = request.prompt[2:].partition("\n")[0].strip().split(maxsplit=1) or interpreter
        if sys.platform == "win32" and interpreter[0].startswith("/"):
            # No such folder exists there, so the name is looked for on the PATH.
            name, *arguments = interpreter[0].rpartition("/")[2], *interpreter[1:]
            interpreter = arguments if name == "env" and arguments else [name, *arguments]
        return Script(Command([*interpreter, str(script)]))


class Script(Attempt):
    def __init__(self, command: Command) -> None:
        self.command = command
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in KEPT_CHARACTERS}
        self._tails = dict.fromkeys(KEPT_CHARACTERS, "")
        self._printed = 0

    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        if text := self._decoders[stream].decode(data, final=not data):
            self._tails[stream] = (self._tails[stream] + text)[-KEPT_CHARACTERS[stream] :]
            if stream == "stdout":
                self._printed += len(text)
                self.output = self._tails[stream]
            yield Output(text, stream)

    @property
    def complaints(self) -> str:
        return self._tails["stderr"]

    def closing_events(self) -> Iterable[Event]:
        if dropped := self._printed - len(self.output):
            self.output = f"[{dropped:,} earlier characters left out]\n{self.output}"
        return ()

    def verdict(self, exit_code: int | None) -> Verdict:
        if exit_code == 0:
            return Verdict(Status.COMPLETED)
        ending = f"exited with code {exit_code}"
        if exit_code and exit_code < 0:
            ending = f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
        return Verdict(Status.FAILED, Reason.ERROR, f"The script {ending}.\n{self.complaints}".strip())
