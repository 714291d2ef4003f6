"""Running an attempt's processes, one after another: its engine, and its `setup` and `verify` commands."""

import dataclasses
import tempfile
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runbell.base.environment import RUN_MARKER
from runbell.base.processes import end_own_tree
from runbell.base.programs import find_shell, through_shell
from runbell.base.vocabulary import Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Attempt, Command, Halt, Request, Site, Stream
from runbell.engines.registry import get_engine
from runbell.engines.shared.limits import recognised
from runbell.engines.shell import Script
from runbell.run.execution.process import EngineProcess
from runbell.run.execution.start import Start, Underway
from runbell.run.execution.watchdog import Watchdog
from runbell.run.folder import make_private_folder
from runbell.run.inputs.prompt import as_variables, placeholder_values
from runbell.run.recording.meter import Meter
from runbell.run.recording.recorder import Recorder
from runbell.run.spec import RunSpec
from runbell.timing.durations import parse_duration

if TYPE_CHECKING:
    from runbell.run.confinement.engine_files import Sessions

_KEPT_OF_A_COMMAND = 20_000


class Ran(NamedTuple):
    exit_code: int | None
    output: str
    complaints: str = ""  # standard error, where that was kept apart

    def told(self, what: str) -> str:
        last_lines = "\n".join((self.output + self.complaints).strip().splitlines()[-10:])[-1500:]
        return f"{what} exited with code {self.exit_code}.\n{last_lines}".strip()


class Driver:
    def __init__(
        self, spec: RunSpec, recorder: Recorder, watchdog: Watchdog, start: Start | None = None
    ) -> None:
        self.spec = spec
        self.meter = Meter(spec, recorder.tally, recorder.folder)
        self.sessions: Sessions | None = None  # set where the run is confined
        self._recorder = recorder
        self._watchdog = watchdog
        self._start = start or Underway()
        self._attempts: list[Attempt] = []

    @property
    def output(self) -> str:
        """The answer, followed by those to any failed check."""
        return "\n\n---\n\n".join(attempt.output for attempt in self._attempts if attempt.output)

    @property
    def account(self) -> str | None:
        return self._attempts[0].account if self._attempts else None

    def run_engine(self, request: Request) -> Verdict:
        engine = get_engine(self.spec.engine)
        # Where the name may be an alias, or the agent may know a price, the run itself will tell.
        is_told_late = not engine.tells_usage_live and "-" in (request.task.model or "")
        if is_told_late and (objection := self.meter.objection(request.task.model)):
            raise Halt(objection)
        request = dataclasses.replace(
            request,
            scratch=Path(tempfile.mkdtemp(dir=request.scratch)),
            private=make_private_folder(request.scratch) if engine.is_agent else None,
        )
        self._start.claim()
        self._bring_session(request)
        self._attempts.append(attempt := engine.prepare(request))
        attempt.before_start()
        self._bring_session(request)  # that may have added to it
        self._start.begin()
        idle_timeout = parse_duration(request.task.idle_timeout) if engine.is_agent else None
        verdict = attempt.verdict(self._to_its_end(attempt, request, idle_timeout))
        if self.sessions and (session_id := self._recorder.tally.session_id):
            self.sessions.carry_out(session_id)
        if not engine.is_agent:
            return verdict
        return self._recorder.tally.second_opinion(
            recognised(verdict), attempt.output, may_ask=request.task.rules.questions
        )

    def run_command(self, command: str, request: Site) -> Ran:
        ran = self.run_condition(f"exec 2>&1\n{command}", request)
        return Ran(ran.exit_code, ran.output[-_KEPT_OF_A_COMMAND:])

    def run_condition(self, command: str, site: Site) -> Ran:
        argv, variables = through_shell(find_shell(site.env.get("PATH")), command)
        script = Script(Command(argv, variables | as_variables(placeholder_values(self.spec, site.cwd))))
        exit_code = self._to_its_end(script, site, None)
        self._stop_if_told()
        return Ran(exit_code, *map(self._recorder.secrets.hide_text, (script.output, script.complaints)))

    def end_tree(self) -> None:
        if survivors := end_own_tree((RUN_MARKER, self.spec.marker)):
            self._recorder.note(f"These processes could not be ended: {', '.join(map(str, survivors))}.")

    def _bring_session(self, request: Request) -> None:
        if self.sessions and request.session_id:
            self.sessions.carry_in(request.session_id)

    def _to_its_end(self, attempt: Attempt, request: Site, idle_timeout: timedelta | None) -> int | None:
        self._stop_if_told()
        process = EngineProcess(attempt, request, self._watchdog)
        self._recorder.events(process.begin())
        self._mind_budget(attempt)
        self._read(attempt, process.until_exit(idle_timeout))
        self.end_tree()
        self._read(attempt, process.remainder())
        self._recorder.events(attempt.closing_events())
        return process.exit_code

    def _stop_if_told(self) -> None:
        if self._watchdog.should_stop():
            raise Halt(Verdict(Status.CANCELLED))

    def _read(self, attempt: Attempt, pieces: Iterable[tuple[Stream, bytes]]) -> None:
        for stream, data in pieces:
            self._recorder.raw(stream, data)
            self._recorder.events(attempt.feed(stream, data))
            self._mind_budget(attempt)

    def _mind_budget(self, attempt: Attempt) -> None:
        if verdict := self.meter.overspent():
            attempt.refuse_tools()
            self._watchdog.stop(verdict)
