import shlex

import pytest

from runbell.engines.scripted.steps import Run, Say
from tests.agents.real import on
from tests.support import outcome, write
from tests.user import PROGRAM, task_text

pytestmark = pytest.mark.slow
RUNBELL = shlex.quote(str(PROGRAM))


@pytest.fixture
def clone(user):
    user.git("init", "-q")
    write(user.project / "script.md", "echo first")
    write(user.project / ".runbell/tasks/job.md", task_text("", prompt_file="script.md", schedule="once"))
    user("source", "add", ".", "--name", "repo")
    return user


def test_a_cloned_task_runs_only_after_it_was_shown_with_its_prompt_file(clone):
    assert clone.json("get", "repo/job")["state"] == "needs_approval"
    assert "approve" in clone("run", "repo/job", expect=1).stderr
    assert "terminal" in clone("approve", "repo/job", stdin="y\n", expect=2).stderr
    assert clone.json("runs") == []

    assert "echo first" in clone.approve("repo/job")

    run = clone.finished("repo/job")
    assert (run["output"], run["cwd"]) == ("first\n", str(clone.project))


def test_a_pulled_change_waits_again_and_is_shown_as_a_diff_with_nothing_hidden(clone):
    clone.approve("repo/job")
    clone.finished("repo/job")
    write(clone.project / "script.md", "echo second\u202e")

    assert clone.json("get", "repo/job")["state"] == "needs_approval"
    shown = clone.approve("repo/job")
    assert ("-echo first" in shown, "+echo second\\u202e" in shown) == (True, True)
    assert len(clone.json("runs")) == 1


def test_editing_or_moving_an_unseen_task_does_not_approve_it(clone):
    clone("update", "repo/job", "--description", "mine")
    clone("copy", "repo/job", "repo/twin")
    clone("move", "repo/job", "--to", "home", expect=1)

    assert {task["state"] for task in clone.json("list")} == {"needs_approval"}


def test_a_task_made_here_needs_no_approval_and_moves_with_its_history(user):
    user.git("init", "-q")
    made = user.json(
        "create", "job", "--project", "--engine", "shell", "--schedule", "manual", "--prompt", "pwd"
    )
    user("run", made["name"], "--wait")

    assert "cwd" not in (user.project / ".runbell/tasks/job.md").read_text()
    moved = user.json("move", made["name"], "--to", "home")
    assert (moved["name"], moved["cwd"], moved["last_status"]) == ("job", str(user.project), "completed")


def test_a_run_may_end_its_own_task_and_nothing_else(user):
    user.save("other")
    attempts = (
        "create x --schedule daily --prompt x --engine shell",
        "run other",
        "delete other",
        "enable job",
    )
    script = "".join(
        f"env -u RUNBELL_RUN_KEY {RUNBELL} {each}; echo $?\n" for each in (*attempts, "disable job")
    )
    user.save("job", script)

    run = user.json("run", "job", "--wait")

    assert run["output"].split() == ["1", "1", "1", "1", "Disabled", "job", "0"]


def test_a_run_that_may_schedule_does_so_ten_times(user):
    create = f"{RUNBELL} create t$n --schedule manual --prompt true --engine shell"
    user.save("job", f"for n in 1 2 3 4 5 6 7 8 9 10 11; do {create} || exit; done", may_schedule="true")

    run = user.json("run", "job", "--wait", expect=1)

    assert (outcome(run), "10 times" in run["error"]) == (("failed", "error"), True)
    assert len(user.json("list")) == 11


@pytest.mark.agents
@on("builtin-ollama")
def test_a_run_schedules_no_more_than_it_may_do_itself(agent):
    create = f"{RUNBELL} create %s --schedule manual --prompt x %s"
    steps = [Run(create % each) for each in (("a", "--permissions full"), ("b", "--engine shell"), ("c", ""))]

    agent.run(*steps, Say("Done."), may_schedule="true", permissions="{deny_commands: [rm]}")

    assert [task["name"] for task in agent.user.json("list")] == ["c", "job"]
    assert agent.user.json("get", "c")["permissions"]["deny_commands"] == ["rm"]


def test_a_task_that_is_turned_down_stays_quiet_until_it_changes(clone):
    clone("approve", "repo/job", "--reject")

    assert (clone.json("get", "repo/job")["state"], clone.json("approve")) == ("rejected", [])
    assert clone.json("status")["awaiting_approval"] == 0
    assert "turned it down" in clone("why", "repo/job").stdout
    clone("run", "repo/job", expect=1)

    write(clone.project / "script.md", "echo second")
    assert [each["name"] for each in clone.json("approve")] == ["repo/job"]

    clone("approve", "repo/job", "--reject")
    assert clone.approve("repo/job").startswith("A script can do whatever you can.")
    assert clone.finished("repo/job")["output"] == "second\n"


def test_a_run_cannot_forget_apply_or_stop_even_without_its_variable(user):
    user.save("other")
    user("run", "other", "--wait")
    attempts = ("forget other --all", "apply other", "stop", "config set keep_runs 1", "ui --sign-out")
    user.save("job", "".join(f"env -u RUNBELL_RUN_KEY {RUNBELL} {each} 2>&1;" for each in attempts) + "true")

    lines = user.json("run", "job", "--wait")["output"].splitlines()

    assert ["scheduled run" in line for line in lines] == [True] * len(attempts)
    assert len(user.json("runs", "other")) == 1
