"""The supervisor alone: a spec in, a result out."""

import os
import signal

import pytest

from runbell.engines.events import Denial, Denied, Message, Tool, Verdict
from runbell.run.folder import RunFolder
from runbell.run.inputs.prompt import fill
from runbell.run.launch import launch
from runbell.run.recording.logs import EventReader
from runbell.run.recording.tally import Tally
from runbell.run.recovery import recover
from runbell.run.spec import RunSpec
from runbell.task.model import Task
from tests.support import is_alive

pytestmark = pytest.mark.slow

STAY = "sh -c 'echo $$ > NAME; exec sleep 600'"
CHILDREN = {
    "background": f"{STAY} &",
    "deaf": f"(trap '' TERM; exec {STAY}) &",
    "orphan": f"({STAY} &)",
    "session": f"setsid {STAY} &",
    "bare": f"(env -i PATH=$PATH {STAY} &)",
    "hidden": f"(env -i PATH=$PATH setsid {STAY} &)",
}


def spawning(kinds):
    lines = [
        f"{CHILDREN[kind].replace('NAME', kind)}\nuntil [ -s {kind} ]; do sleep 0.02; done" for kind in kinds
    ]
    return "\n".join(lines) + "\n"


@pytest.fixture
def prepare(user):
    def with_script(script, last_output="", **keys):
        folder = RunFolder(user.home / "runs" / "1" / "1")
        spec = RunSpec(
            run_id=1,
            marker=str(folder.path),
            name="a",
            task=Task(schedule="manual", prompt=script, **keys),
            engine="shell",
            cwd=str(user.project),
            scheduled_at=0,
            last_output=last_output,
            home=str(user.home),
        )
        folder.write_spec(spec)
        return folder

    return with_script


def run(user, folder):
    assert launch(folder, user.env).wait() == 0, folder.supervisor_log.read_text()
    return folder.read_result()


def test_launching_many_times_starts_once(user, prepare):
    folder = prepare("echo x >> starts")
    for supervisor in [launch(folder, user.env) for _ in range(3)]:
        supervisor.wait()
    assert run(user, folder).status == "completed"
    assert user.appeared("starts") == "x"
    assert not folder.fence()


def test_a_fenced_attempt_never_starts(user, prepare):
    folder = prepare("touch ran")
    assert folder.fence()
    assert run(user, folder) is None
    assert not (user.project / "ran").exists()


def test_a_cancel_before_the_start_runs_nothing(user, prepare):
    folder = prepare("touch ran")
    folder.request_cancel()
    assert run(user, folder).status == "cancelled"
    assert not (user.project / "ran").exists()


@pytest.mark.parametrize("ending", ["exit", "cancel", "shutdown"])
def test_no_process_is_left_however_it_ends(user, prepare, ending):
    folder = prepare(spawning(CHILDREN) + ("" if ending == "exit" else "echo 1 > ready; sleep 600"))
    supervisor = launch(folder, user.env)
    if ending != "exit":
        user.appeared("ready")
        folder.request_cancel() if ending == "cancel" else supervisor.terminate()
    supervisor.wait()
    assert folder.read_result().status == ("completed" if ending == "exit" else "cancelled")
    assert not [kind for kind in CHILDREN if is_alive(int(user.appeared(kind)))]


def test_a_timeout_keeps_what_was_printed(user, prepare):
    result = run(user, prepare("echo $$; sleep 600", timeout="2s"))
    assert (result.status, result.reason) == ("failed", "timeout")
    assert not is_alive(int(result.output))


def test_recovery_ends_what_a_dead_supervisor_left(user, prepare):
    kinds = [kind for kind in CHILDREN if kind not in ("hidden", "deaf")]
    folder = prepare(spawning(kinds) + "echo 1 > ready; sleep 600")
    supervisor = launch(folder, user.env)
    user.appeared("ready")
    assert recover(folder, str(folder.path)) is None
    os.kill(supervisor.pid, signal.SIGKILL)
    supervisor.wait()
    assert recover(folder, str(folder.path)).status == "unknown"
    assert not [kind for kind in kinds if is_alive(int(user.appeared(kind)))]


def test_a_script_gets_no_stdin_and_its_placeholders_as_variables(user, prepare):
    folder = prepare("#!/bin/sh -e\ncat; echo '{{last_output}}' \"$RUNBELL_LAST_OUTPUT\"", "$(touch ran)")
    assert run(user, folder).output == "{{last_output}} $(touch ran)\n"
    assert not (user.project / "ran").exists()


def test_a_missing_interpreter_is_named(user, prepare):
    result = run(user, prepare("#!/no/such/python\nprint(1)"))
    assert (result.status, result.reason, "/no/such/python" in result.error) == ("blocked", "engine", True)


def test_logs_keep_their_head_and_tail_under_the_cap(user, prepare):
    folder = prepare(r"echo first; head -c 80000000 /dev/zero | tr '\0' x; echo last")
    result = run(user, folder)
    assert sum(log.stat().st_size for log in (folder.events, folder.stdout, folder.stderr)) < 50_000_000
    raw = folder.stdout.read_bytes()
    assert (raw[:6], raw[-5:], b"were left out" in raw) == (b"first\n", b"last\n", True)
    assert list(EventReader(folder).read())[-1].text.endswith("last\n")
    assert "earlier characters left out" in result.output[:60]


def test_placeholders_are_filled_in_one_pass():
    values = {"task": "{{date}}", "date": "2030-01-07"}
    assert fill("{{TASK}} {{ date }} {{other}}", values) == "{{date}} 2030-01-07 {{other}}"


@pytest.mark.parametrize(
    ("events", "output", "reason"),
    [
        ([], " ", "empty"),
        ([Denied(Denial("bash", "rm x"))], "Done!", "denied"),
        ([Denied(Denial("bash", "rm x")), Tool("read", "x")], "Done!", None),
    ],
)
def test_an_agents_own_success_is_not_enough(events, output, reason):
    tally = Tally()
    for event in events:
        tally.add(event)
    assert tally.second_opinion(Verdict("completed"), output).reason == reason


def test_an_attempt_that_did_work_is_never_retried():
    tally, verdict = Tally(), Verdict("failed", "error", retry="unreachable")
    assert tally.result(verdict, finished_at=0).retry == "unreachable"
    tally.add(Message("Working on it."))
    assert tally.result(verdict, finished_at=0).retry is None
