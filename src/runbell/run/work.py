"""What an attempt does, step by step. Whatever it has learnt stays readable when a step raises."""

import os
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.base.environment import RUN_MARKER
from runbell.base.errors import RunbellError
from runbell.base.processes import end_own_tree
from runbell.engines.events import Message, Verdict
from runbell.engines.protocol import Attempt, Request, Stream
from runbell.engines.registry import get_engine
from runbell.run.folder import RunFolder
from runbell.run.output import write_output
from runbell.run.process import EngineProcess
from runbell.run.prompt import placeholder_values
from runbell.run.recorder import Recorder
from runbell.run.request import build_request, find_site, run_environment, working_directory
from runbell.run.spec import Details, RunSpec
from runbell.run.watchdog import Watchdog
from runbell.timing.durations import parse_duration


class Work:
    def __init__(self, spec: RunSpec, folder: RunFolder, recorder: Recorder, watchdog: Watchdog) -> None:
        self.prompt: str | None = None
        self.details = Details()
        self._spec = spec
        self._folder = folder
        self._recorder = recorder
        self._watchdog = watchdog
        self._attempt: Attempt | None = None

    @property
    def output(self) -> str:
        return self._attempt.output if self._attempt else ""

    def do(self) -> Verdict:
        spec = self._spec
        site = find_site(spec, working_directory(spec), run_environment(spec, os.environ))
        request, briefing = build_request(spec, site, self._folder.make_scratch(), self._recorder.secrets)
        self.prompt = request.prompt
        self.details = Details(
            cwd=str(site.cwd), prompt_source=briefing.source, attachments=spec.task.attachments
        )
        for note in briefing.notes:
            self._recorder.note(note)
        if self._watchdog.should_stop():
            return Verdict("cancelled")
        if spec.task.deliver == "queue":
            self.details = replace(self.details, message_id=spec.message_id)
            return get_engine(spec.engine).deliver(request, self._recorder.event)
        began = datetime.now(ZoneInfo(spec.zone))
        verdict = self._run_engine(request)
        return (
            self._save_answer(request, began)
            if spec.task.output and verdict.status == "completed"
            else verdict
        )

    def end_tree(self) -> None:
        if survivors := end_own_tree((RUN_MARKER, self._spec.marker)):
            self._recorder.note(f"These processes could not be ended: {', '.join(map(str, survivors))}.")

    def _save_answer(self, request: Request, began: datetime) -> Verdict:
        date = placeholder_values(self._spec, request.cwd)["date"]
        try:
            path = write_output(request, date, began, self._recorder.secrets.hide(Message(self.output)).text)
        except (RunbellError, OSError) as error:
            return Verdict(
                "failed", "error", f"The answer is kept here, but `output` could not be written: {error}"
            )
        self.details = replace(self.details, output_path=str(path))
        return Verdict("completed")

    def _run_engine(self, request: Request) -> Verdict:
        engine = get_engine(self._spec.engine)
        attempt = self._attempt = engine.prepare(request)
        attempt.before_start()
        if self._watchdog.should_stop():
            return Verdict("cancelled")
        process = EngineProcess(attempt, request, self._watchdog)
        self._recorder.events(process.begin())
        idle_timeout = parse_duration(request.task.idle_timeout) if engine.is_agent else None
        self._read(attempt, process.until_exit(idle_timeout))
        self.end_tree()
        self._read(attempt, process.remainder())
        self._recorder.events(attempt.closing_events())
        verdict = attempt.verdict(process.exit_code)
        if not engine.is_agent:
            return verdict
        return self._recorder.tally.second_opinion(
            verdict, attempt.output, may_ask=request.task.rules.questions
        )

    def _read(self, attempt: Attempt, pieces: Iterable[tuple[Stream, bytes]]) -> None:
        for stream, data in pieces:
            self._recorder.raw(stream, data)
            self._recorder.events(attempt.feed(stream, data))
