"""Where all that happens in an attempt goes: into its logs and its tally, with secrets hidden."""

from collections.abc import Iterable

from runbell.engines.events import Event, Note
from runbell.engines.protocol import Stream
from runbell.run.folder import RunFolder
from runbell.run.inputs.secrets import Secrets
from runbell.run.recording.logs import RunLogs
from runbell.run.recording.tally import Tally


class Recorder:
    def __init__(self, folder: RunFolder) -> None:
        self.tally = Tally()
        self.secrets = Secrets()
        self.folder = folder
        self._logs: RunLogs | None = None

    def open(self) -> None:
        self._logs = RunLogs(self.folder)

    def close(self) -> None:
        logs, self._logs = self._logs, None
        if logs:
            logs.close()

    def raw(self, stream: Stream, data: bytes) -> None:
        if self._logs:
            self._logs.write_raw(stream, self.secrets.hide_bytes(stream, data))

    def event(self, event: Event) -> None:
        event = self.secrets.hide(event)
        self.tally.add(event)
        if self._logs:
            self._logs.write_event(event)

    def events(self, events: Iterable[Event]) -> None:
        for event in events:
            self.event(event)

    def note(self, text: str) -> None:
        self.event(Note(text))
