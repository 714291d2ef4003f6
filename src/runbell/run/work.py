"""What an attempt does, step by step. Whatever it has learnt stays readable when a step raises."""

import dataclasses
import os
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.engines.events import Verdict
from runbell.engines.protocol import Blocked, Halt, Request
from runbell.engines.registry import get_engine
from runbell.run.driver import Driver
from runbell.run.folder import RunFolder
from runbell.run.output import write_output
from runbell.run.place import Place
from runbell.run.prompt import placeholder_values
from runbell.run.recorder import Recorder
from runbell.run.request import build_request, find_site, run_environment, working_directory
from runbell.run.spec import Details, RunSpec, Verification
from runbell.run.watchdog import Watchdog
from runbell.task.parts import Verify

_FIX_IT = """Your work was checked with this command, which exited with code {exit_code}:

<command>
{command}
</command>

<output>
{output}
</output>

Fix the cause, without weakening the check, and say what you changed. It will then be run again."""


class Work:
    def __init__(self, spec: RunSpec, folder: RunFolder, recorder: Recorder, watchdog: Watchdog) -> None:
        self.prompt: str | None = None
        self.details = Details()
        self.env = dict(os.environ)
        self.driver = Driver(spec, recorder, watchdog)
        self._spec = spec
        self._folder = folder
        self._recorder = recorder
        self._watchdog = watchdog

    def do(self) -> Verdict:
        spec, task, scratch = self._spec, self._spec.task, self._folder.make_scratch()
        place = self._make_place(scratch)
        request, briefing = build_request(spec, place, scratch, self._recorder.secrets)
        self.prompt = request.prompt
        self.details = Details(
            cwd=str(request.cwd), prompt_source=briefing.source, attachments=task.attachments
        )
        for note in briefing.notes:
            self._recorder.note(note)
        if self._watchdog.should_stop():
            return Verdict("cancelled")
        if task.deliver == "queue":
            self.details = replace(self.details, message_id=spec.message_id)
            return get_engine(spec.engine).deliver(request, self._recorder.event)
        began = datetime.now(ZoneInfo(spec.zone))
        self._set_up(place, request)
        verdict = self.driver.run_engine(request)
        if task.verify_plan and verdict.status == "completed":
            verdict = self._verify(task.verify_plan, place, request)
        return (
            self._save_answer(place, request, began)
            if task.output and verdict.status == "completed"
            else verdict
        )

    def _make_place(self, scratch: Path) -> Place:
        spec, cwd = self._spec, working_directory(self._spec)
        self.env = run_environment(spec, os.environ)
        place = Place.plain(spec, find_site(spec, cwd, self.env))
        if plan := spec.task.worktree_plan:
            from runbell.run.worktree.creating import create

            stops = self._watchdog.should_stop
            place = place.in_worktree(
                create(spec, plan, place.site, self._folder, self._recorder.note, stops)
            )
        return place.in_sandbox(spec, scratch) if spec.task.rules.sandbox else place

    def _set_up(self, place: Place, request: Request) -> None:
        if not place.checkout or not (plan := request.task.worktree_plan):
            return
        if plan.setup:
            with self._not_counting(place):
                ran = self.driver.run_command(plan.setup, request)
            if ran.exit_code != 0:
                raise Blocked("worktree", ran.told("`worktree.setup`"))
        self._recorder.tally.worked = False  # all that it did goes with the worktree
        place.checkout.is_prepared = True
        place.checkout.save(self._folder)

    def _verify(self, plan: Verify, place: Place, request: Request) -> Verdict:
        for tries in count(1):
            with self._not_counting(place):
                ran = self.driver.run_command(plan.command, request)
            self.details = replace(
                self.details, verify=Verification(plan.command, ran.exit_code == 0, *ran, tries)
            )
            if ran.exit_code == 0:
                return Verdict("completed")
            if tries > plan.retries or not (session_id := self._recorder.tally.session_id):
                break
            self._recorder.note(f"`verify` failed, and went back to the agent ({tries} of {plan.retries}).")
            prompt = _FIX_IT.format(command=plan.command, **ran._asdict())
            again = dataclasses.replace(request, prompt=prompt, images=(), session_id=session_id)
            try:
                verdict = self.driver.run_engine(again)
            except Halt as halt:
                verdict = halt.verdict
            if verdict.status != "completed":
                self._recorder.note(f"The agent could not fix it: {verdict.error or verdict.status}")
                break
        return Verdict("failed", "verify", ran.told("`verify`"))

    def _not_counting(self, place: Place) -> AbstractContextManager[None]:
        if not place.checkout:
            return nullcontext()
        from runbell.run.worktree.inspecting import Inspector

        return Inspector(place.checkout, self.env).not_counting(self._folder)

    def _save_answer(self, place: Place, request: Request, began: datetime) -> Verdict:
        date = placeholder_values(self._spec, request.cwd)["date"]
        answer = self._recorder.secrets.hide_text(self.driver.output)
        try:
            path = write_output(request, date, began, answer, place.is_taken_elsewhere)
        except (RunbellError, OSError) as error:
            return Verdict(
                "failed", "error", f"The answer is kept here, but `output` could not be written: {error}"
            )
        if place.checkout and path.is_relative_to(place.checkout.path):
            place.checkout.answer_file = path.relative_to(place.checkout.path).as_posix()
            place.checkout.save(self._folder)
        self.details = replace(self.details, output_path=str(path))
        return Verdict("completed")
