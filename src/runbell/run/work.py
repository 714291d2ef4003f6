"""What an attempt does, step by step. Whatever it has learnt stays readable when a step raises."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.base.errors import RunbellError
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Blocked, Halt, Request, Site
from runbell.engines.registry import get_engine
from runbell.engines.shared.verdicts import lost_session
from runbell.run.details import Details, Verification
from runbell.run.execution.conditions import (
    CHANGED,
    commits_since,
    judge_only_if,
    judge_stop_when,
    revision_of,
)
from runbell.run.execution.driver import Driver
from runbell.run.execution.renewal import renew_login, renewing
from runbell.run.execution.start import Start, Underway
from runbell.run.execution.watchdog import Watchdog
from runbell.run.folder import RunFolder
from runbell.run.inputs.prompt import placeholder_values, says_nothing
from runbell.run.inputs.request import (
    build_request,
    find_site,
    for_outside,
    run_environment,
    working_directory,
)
from runbell.run.oauth.relaying import relayed
from runbell.run.place import Place
from runbell.run.recording.output import write_output
from runbell.run.recording.recorder import Recorder
from runbell.run.spec import RunSpec
from runbell.run.traces import watch_repository
from runbell.task.engines import EDITORS, speaks_acp
from runbell.task.parts import Verify
from runbell.timing.schedule import parse_schedule

_FROM_THE_RECORD = "The session could not be continued, so a new one began from the earlier turns' record."
_FIX_IT = """Your work was checked with this command, which exited with code {exit_code}:

<command>
{command}
</command>

<output>
{output}
</output>

Fix the cause, without weakening the check, and say what you changed. It will then be run again."""


class Work:
    def __init__(
        self,
        spec: RunSpec,
        folder: RunFolder,
        recorder: Recorder,
        watchdog: Watchdog,
        start: Start | None = None,
    ) -> None:
        self.prompt: str | None = None
        self.input: str | None = None
        self.memory_file: Path | None = None
        self.details = Details(requested=spec.requested)
        self.env = for_outside(spec, os.environ)
        self.driver = Driver(spec, recorder, watchdog, start)
        self._spec = spec
        self._folder = folder
        self._recorder = recorder
        self._watchdog = watchdog
        self._start = start or Underway()

    def do(self) -> Verdict:
        task, scratch = self._spec.task, self._folder.make_scratch()
        if _may_run_programs_first(self._spec):
            self._start.begin()
        place = self._make_place(scratch)
        try:
            renew_login(self._spec, place.site, self._watchdog, self._start.begin)
            with (
                relayed(self._spec, place, self._recorder.secrets) as self._spec,
                self._enclosed(place, scratch) as inside,
                self._for_agent(inside, place, scratch) as agents,
            ):
                return self._do_in(agents, inside, place, scratch)
        finally:
            self.details = replace(self.details, account=self.driver.account)
            # An agent's own commits are no reason to run it again.
            if task.only_if == CHANGED and task.rules.may_edit and not place.checkout:
                with suppress(Halt):
                    self.details = replace(self.details, revision=revision_of(place.origin, self.env))

    def _do_in(self, agents: Place, place: Place, outside: Place, scratch: Path) -> Verdict:
        if place.checkout and place.checkout.continued:
            self._spec = replace(self._spec, conflicts=tuple(place.checkout.conflicts))
            self._set_up(place, place.site)
        spec, task = self._spec, self._spec.task
        request, briefing = build_request(spec, agents, scratch, self._recorder.secrets)
        self.prompt, self.memory_file = request.prompt, request.memory_file
        self.details = replace(
            self.details, cwd=str(request.cwd), prompt_source=briefing.source, attachments=task.attachments
        )
        if spec.reply and spec.session_id and spec.reply.cwd not in (None, str(request.cwd)):
            return lost_session(get_engine(spec.engine).title)  # some would go on in the old directory
        if spec.reply and not spec.session_id:
            self._recorder.note(_FROM_THE_RECORD)
        for note in briefing.notes:
            self._recorder.note(note)
        if self._watchdog.should_stop():
            return Verdict(Status.CANCELLED)
        if task.deliver == "queue":
            self.details = replace(self.details, message_id=spec.message_id)
            return get_engine(spec.engine).deliver(request, self._recorder.event)
        began = datetime.now(ZoneInfo(spec.zone))
        watch_repository(spec, outside, self._folder, self._start.begin, self._recorder.note)
        for_commands = request if agents is place else place.site
        self._set_up(place, for_commands)
        verdict = self._run_agent(request, outside.site)
        if task.verify_plan and verdict.status == Status.COMPLETED:
            verdict = self._verify(task.verify_plan, place, request, for_commands)
        if task.output and verdict.status == Status.COMPLETED:
            verdict = self._save_answer(place, request, began)
        if verdict.status == Status.COMPLETED:
            self._end_step(place)
        return verdict

    def _run_agent(self, request: Request, outside: Site) -> Verdict:
        if note := get_engine(self._spec.engine).note_on_unused_keys(outside, request.task):
            self._recorder.note(note)
        with renewing(self._spec, outside, self._watchdog):
            return self.driver.run_engine(request)

    def _make_place(self, scratch: Path) -> Place:
        if self._spec.task.repo:
            from runbell.run.worktree.cloning import update_clone

            update_clone(self._spec, run_environment(self._spec, os.environ), self._watchdog.should_stop)
        spec, cwd = self._spec, working_directory(self._spec)
        self.env = run_environment(spec, os.environ, input_file=scratch / "input")
        self._take_input(spec.input, spec.input_from)
        place = Place.plain(spec, find_site(spec, cwd, self.env))
        if any(self._conditions()) and not spec.task.continues_branch:
            # They may run scripts that an earlier run of the agent has changed.
            with self._enclosed(place, scratch) as inside:
                self._check_conditions(inside.site)
        if plan := spec.task.worktree_plan:
            from runbell.run.worktree.creating import create

            stops = self._watchdog.should_stop
            place = place.in_worktree(
                create(spec, plan, place.site, self._folder, self._recorder.note, stops)
            )
        if spec.task.only_if == CHANGED:
            self._check_changed(place)
        return place

    @contextmanager
    def _enclosed(self, place: Place, scratch: Path) -> Iterator[Place]:
        """Confined or in the sandbox, where the task asks for that."""
        spec = self._spec
        with ExitStack() as stack:
            if spec.task.rules.is_confined:
                place = stack.enter_context(self._confined(place, scratch))
            elif spec.task.rules.sandbox:
                from runbell.run.confinement.copies import kept_in_step

                place = place.in_sandbox(spec, scratch)
                stack.enter_context(kept_in_step(place.copies))
                stack.callback(self.driver.end_tree)
            yield place.with_trust()

    def _for_agent(self, inside: Place, outside: Place, scratch: Path) -> AbstractContextManager[Place]:
        """`read_only` confines an agent that has no guard. As on any engine, it leaves `verify` alone."""
        rules = self._spec.task.rules
        is_apart = not rules.is_confined and get_engine(self._spec.engine).confines(rules)
        return self._confined(outside, scratch) if is_apart else nullcontext(inside)

    @contextmanager
    def _confined(self, place: Place, scratch: Path) -> Iterator[Place]:
        from runbell.run.confinement.enclosure import confined, state_folder

        with confined(self._spec, place, scratch, self._recorder, self._folder) as inside:
            self.driver.sessions = inside.sessions
            self.details = replace(self.details, own_state=str(state_folder(self._spec)))
            try:
                yield inside
            finally:
                self.driver.end_tree()

    def _conditions(self) -> tuple[str | None, str | None]:
        task, checks = self._spec.task, self._spec.checks
        return (
            task.stop_when if "stop_when" in checks else None,
            task.only_if if "only_if" in checks and task.only_if != CHANGED else None,
        )

    def _check_conditions(self, site: Site) -> None:
        stop_when, only_if = self._conditions()
        if stop_when:
            judge_stop_when(self.driver.run_condition(stop_when, site))
        if only_if:
            judge_only_if(ran := self.driver.run_condition(only_if, site))
            printed, origin = ran.output.rstrip("\n"), "the task's `only_if` command"
            if printed and self._spec.input:  # what started the run must not be lost to it
                printed, origin = (
                    f"{self._spec.input}\n\n{printed}",
                    f"{self._spec.input_from}, then {origin}",
                )
            self._passed(printed, origin)
        self._recorder.tally.worked = False

    def _check_changed(self, place: Place) -> None:
        """In a worktree it is the base that must have moved, which has just been fetched."""
        revision = (
            place.checkout.base_commit if place.checkout else revision_of(place.site.cwd, place.site.env)
        )
        self.details = replace(self.details, revision=revision)
        if "only_if" in self._spec.checks:
            commits = commits_since(self._spec.last_revision, revision, place.site.cwd, place.site.env)
            self._passed("" if self._spec.input else commits, "the repository's log")

    def _passed(self, text: str, origin: str) -> None:
        if text:
            self._take_input(text, origin)
        self.input = self._spec.input

    def _take_input(self, text: str, origin: str) -> None:
        (file := Path(self.env["RUNBELL_INPUT_FILE"])).unlink(
            missing_ok=True
        )  # `only_if` may have left a link
        file.write_bytes(text.encode())
        self._spec = self.driver.spec = replace(self._spec, input=text, input_from=origin)

    def _set_up(self, place: Place, site: Site) -> None:
        if not place.checkout or place.checkout.is_prepared or not (plan := self._spec.task.worktree_plan):
            return
        if plan.setup:
            with self._not_counting(place):
                ran = self.driver.run_command(plan.setup, place.for_commands(site))
            if ran.exit_code != 0:
                raise Blocked(Reason.WORKTREE, ran.told("`worktree.setup`"))
        if (
            plan.continues and not place.checkout.conflicts
        ):  # a continued branch has its conditions judged here
            with self._not_counting(place):
                self._check_conditions(place.for_commands(site))
        self._recorder.tally.worked = False  # all that it did goes with the worktree
        place.checkout.is_prepared = True
        place.checkout.save(self._folder)

    def _verify(self, plan: Verify, place: Place, request: Request, site: Site) -> Verdict:
        for tries in count(1):
            with self._not_counting(place):
                ran = self.driver.run_command(plan.command, place.for_commands(site))
            self.details = replace(
                self.details,
                verify=Verification(plan.command, ran.exit_code == 0, ran.exit_code, ran.output, tries),
            )
            if ran.exit_code == 0:
                return Verdict(Status.COMPLETED)
            if tries > plan.retries or not (session_id := self._recorder.tally.session_id):
                break
            self._recorder.note(f"`verify` failed, and went back to the agent ({tries} of {plan.retries}).")
            prompt = _FIX_IT.format(command=plan.command, **ran._asdict())
            again = dataclasses.replace(
                request, prompt=prompt, images=(), session_id=session_id, allowed_commands=()
            )
            try:
                verdict = self.driver.run_engine(again)
            except Halt as halt:
                verdict = halt.verdict
            if verdict.reason == Reason.QUESTION:
                return verdict
            if verdict.status != Status.COMPLETED:
                self._recorder.note(f"The agent could not fix it: {verdict.error or verdict.status}")
                break
        return Verdict(Status.FAILED, Reason.VERIFY, ran.told("`verify`"))

    def _end_step(self, place: Place) -> None:
        task = self._spec.task
        if place.checkout and task.continues_branch:
            place.checkout.has_passed = True
            place.checkout.save(self._folder)
        # The last step that is allowed may meet the goal, and no later one would find that out.
        if task.stop_when and parse_schedule(task.schedule_text).is_continuous:
            with self._not_counting(place):
                ran = self.driver.run_condition(task.stop_when, place.for_commands(place.site))
            self.details = replace(self.details, goal_met=ran.exit_code == 0)

    def _not_counting(self, place: Place) -> AbstractContextManager[None]:
        if not place.checkout:
            return nullcontext()
        from runbell.run.worktree.inspecting import Inspector

        return Inspector(place.checkout, self.env).not_counting(self._folder)

    def _save_answer(self, place: Place, request: Request, began: datetime) -> Verdict:
        date = placeholder_values(self._spec, request.cwd)["date"]
        answer = self._recorder.secrets.hide_text(self.driver.output)
        if (plan := request.task.output_plan) and plan.append and says_nothing(answer):
            return Verdict(Status.COMPLETED)
        try:
            path = write_output(
                place.for_output(self._spec, request), date, began, answer, place.is_taken_elsewhere
            )
        except (RunbellError, OSError) as error:
            return Verdict(
                Status.FAILED,
                Reason.ERROR,
                f"The answer is kept here, but `output` could not be written: {error}",
            )
        if place.checkout and path.is_relative_to(place.checkout.path):
            place.checkout.answer_file = path.relative_to(place.checkout.path).as_posix()
            place.checkout.save(self._folder)
        self.details = replace(self.details, output_path=str(path))
        return Verdict(Status.COMPLETED)


def _may_run_programs_first(spec: RunSpec) -> bool:
    """A custom agent, which a prompt file may name, and a fallback's model come from the engine's catalog."""
    task = spec.task
    places = task.worktree or task.repo or task.rules.is_enclosed or task.deliver == "queue"
    places = places or spec.engine in EDITORS or speaks_acp(spec.engine)
    return bool(places or task.only_if or task.stop_when or task.agent or task.prompt_file or spec.requested)
