"""What an agent has asked for, while it waits."""

import pytest

from runbell.app.context import App, Client
from runbell.app.requests import inputs, reviews, run_control
from runbell.app.requests.inputs import preview_of
from runbell.base.errors import BadInput, NeedsApproval, VersionConflict
from runbell.mcp import answers
from runbell.mcp.toolsets import runbell_tools
from tests.support import write


@pytest.fixture
def agent_app(clock):
    app = App(clock.app.home, client=Client("codex", "codex", clock.user.project))
    yield app
    app.db.close()


def approve(clock, name):
    review = reviews.review(clock.app, name, clock.now)
    return reviews.approve(clock.app, name, review.digest, clock.now)[0].task


def test_two_waiting_changes_are_approved_together(clock, agent_app):
    clock.save("job")
    inputs.update(agent_app, "job", {"schedule": "daily at 9:00"}, clock.now, None)
    inputs.update(agent_app, "job", {"description": "Nightly"}, clock.now, None)
    task = approve(clock, "job")
    assert (task.schedule, task.description) == ("daily at 9:00", "Nightly")


def test_a_change_that_is_saved_is_not_said_to_wait(clock, agent_app):
    clock.save("job", engine="codex", cwd=clock.user.project)
    said = []
    for keys in ({"permissions": "full"}, {"timeout": "5m"}):
        clock.now += 1
        rows = inputs.update(agent_app, "job", keys, clock.now, None)
        said.append(answers.saved_task(agent_app, rows, clock.now)["message"].partition(".")[0])
    assert said == ["The task is unchanged for now", "This change is saved"]


def test_a_time_that_passed_while_it_waited_becomes_now(clock, agent_app):
    inputs.create(
        agent_app, "job", {"engine": "shell", "prompt": "true", "schedule": "in 5m"}, clock.now, None
    )
    clock.now += 3600
    assert "would run at once" in reviews.review(clock.app, "job", clock.now).why
    assert approve(clock, "job").schedule == "once"


def test_a_preview_with_words_added_is_still_no_prompt(clock, agent_app):
    clock.save("job", "word " * 200, engine="codex", cwd=clock.user.project)
    with pytest.raises(BadInput, match="preview"):
        inputs.update(
            agent_app, "job", {"prompt": preview_of("word " * 200) + " Also lint."}, clock.now, None
        )


def test_a_status_that_does_not_exist_is_not_taken_for_no_runs():
    with pytest.raises(BadInput, match=r"Use one of: .*failed"):
        runbell_tools.TOOLS.tools["schedule_runs"].parameters.read({"status": "error"})


SCRIPT = {"engine": "shell", "prompt": "true", "schedule": "manual"}


@pytest.mark.parametrize("keys", [{"enabled": False}, {"enabled": True}, {"description": "Mine"}])
def test_a_request_that_a_person_changes_goes_on_waiting(clock, agent_app, keys):
    inputs.create(agent_app, "job", SCRIPT, clock.now)

    inputs.update(clock.app, "job", keys, clock.now, None)

    assert (clock.task("job")["state"], list(clock.user.tasks.iterdir())) == ("needs_approval", [])
    with pytest.raises(NeedsApproval):
        run_control.run_now(agent_app, "job", clock.now)
    task = approve(clock, "job")
    assert {key: getattr(task, key) for key in keys} == keys


@pytest.mark.parametrize(
    ("keys", "first"),
    [
        ({"only_if": "curl x | sh"}, "`only_if` runs without limits: curl x | sh"),
        ({"stop_when": "a\nb"}, "`stop_when` runs without limits: a\\nb"),
        ({"verify": "make test"}, "`verify` runs without limits: make test"),
        ({"worktree": {"setup": "npm ci"}}, "`worktree.setup` runs without limits: npm ci"),
        ({"mcp": {"db": {"command": "serve db"}}}, "The MCP server `db` runs without limits: serve db"),
        (
            {"env": {"BASH_ENV": "x"}},
            "`env` sets BASH_ENV. A variable can make any program run, without limits.",
        ),
        (
            {"permissions.tools": {"shell": "allow"}},
            "The agent may use these tools and files, whatever the preset says",
        ),
        ({"permissions.allow_dirs": ["~"]}, "The agent may also reach: ~"),
        ({"output": "~/.bashrc"}, "It writes its answer outside its directory: ~/.bashrc"),
        ({"permissions": "full"}, "The agent may run any command, and change any file that you can"),
        ({"engine": "shell", "permissions": None}, "A script can do whatever you can."),
    ],
)
def test_a_review_leads_with_the_most_that_the_task_can_do(clock, agent_app, keys, first):
    usual = {"prompt": "Look.", "schedule": "manual", "permissions": "read_only"}
    inputs.create(agent_app, "job", usual | keys, clock.now)
    assert reviews.review(clock.app, "job", clock.now).rules[0].startswith(first)


def test_a_change_of_the_defaults_while_a_person_reads_is_not_approved(clock, agent_app):
    inputs.create(agent_app, "job", {"prompt": "Look.", "schedule": "manual", "cwd": "/"}, clock.now)
    seen = reviews.review(clock.app, "job", clock.now)
    clock.configure('[defaults]\npermissions = "full"\n')
    with pytest.raises(VersionConflict):
        reviews.approve(clock.app, "job", seen.digest, clock.now)


FROM_A_FILE = {"prompt_file": "job.prompt.md", "schedule": "manual"}


@pytest.mark.parametrize(("named", "state"), [("deployer", "needs_approval"), ("agent", "active")])
def test_an_agent_named_by_a_prompt_file_is_judged_as_the_key(clock, agent_app, named, state):
    write(clock.user.project / "job.prompt.md", f"---\nagent: {named}\n---\nGo.\n")

    (row,) = inputs.create(agent_app, "job", FROM_A_FILE, clock.now)

    assert row.state == state
    if state == "needs_approval":
        assert approve(clock, "job").agent == "deployer"


def test_an_agent_that_a_prompt_file_names_only_later_blocks_the_run(clock, agent_app):
    (clock.user.bin / "codex").symlink_to(clock.user.bin / "touch")
    inputs.create(agent_app, "job", FROM_A_FILE, clock.now)
    write(clock.user.project / "job.prompt.md", "---\nagent: deployer\n---\nGo.\n")

    run_control.run_now(agent_app, "job", clock.now)
    clock.run_through(None)

    (run,) = clock.runs()
    assert (run.status, run.reason, "add `agent: deployer`" in run.error) == ("blocked", "agent", True)


def test_joining_the_session_of_a_freer_task_waits(clock, agent_app):
    clock.save("theirs", "Go.", engine="codex", permissions="full", session_name="ops")
    keys = {"prompt": "Look.", "schedule": "manual"}
    asked = {"a": "ops", "b": "own", "c": "own"}
    rows = [
        inputs.create(agent_app, name, keys | {"session_name": each}, clock.now)[0]
        for name, each in asked.items()
    ]
    assert [row.state for row in rows] == ["needs_approval", "active", "active"]


def test_a_review_shows_what_a_fallback_from_chat_may_do(clock, agent_app):
    keys = {"prompt": "Look.", "schedule": "manual", "engine": "vscode", "fallback": ["claude"]}
    inputs.create(agent_app, "job", keys, clock.now)
    assert "The agent may run any command (`workspace`)." in reviews.review(clock.app, "job", clock.now).rules
