"""What an agent has asked for, while it waits."""

import pytest

from runbell.app.context import App, Client
from runbell.app.requests import inputs, reviews, run_control
from runbell.app.requests.inputs import preview_of
from runbell.base.errors import BadInput, NeedsApproval, VersionConflict
from runbell.compat.schedulers.codex_schedule import Target, Trigger
from runbell.compat.schedulers.copilot_fields import Fields
from runbell.mcp import answers
from runbell.mcp.toolsets import codex_tools, copilot_tools, runbell_tools
from runbell.store import approvals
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


@pytest.fixture
def chat(clock):
    granted = frozenset({("engine", "vscode")})
    app = App(clock.app.home, client=Client("vscode", "vscode", clock.user.project, granted))
    yield app
    app.db.close()


def waits(clock, name):
    return name in approvals.requests(clock.app.db)


@pytest.mark.parametrize(
    ("own", "keys", "is_held"),
    [
        ({}, {"schedule": "daily at 10:30"}, False),
        ({}, {"prompt": "Other words."}, False),
        ({"notify": "[ntfy://topic]", "webhook": "true"}, {"model": "deep"}, False),
        ({}, {"agent": "deployer"}, True),
        ({}, {"engine": "codex"}, True),
        ({}, {"cwd": "PROJECT/sub"}, True),
        ({"webhook": "true", "worktree": "true"}, {"worktree": "false"}, True),
        ({}, {"fallback": "claude"}, True),
        ({"verify": "make deploy"}, {"prompt": "Other words."}, True),
    ],
)
def test_an_edit_keeps_the_agent_that_a_person_chose(clock, chat, own, keys, is_held):
    project = write(clock.user.project / "sub/a").parents[1]
    clock.save("job", engine="vscode", cwd=project, agent="reviewer", **own)
    keys = {key: value.replace("PROJECT", str(project)) for key, value in keys.items()}
    before = (clock.user.tasks / "job.md").read_text()
    inputs.update(chat, "job", keys, clock.now, None)
    assert (waits(clock, "job"), (clock.user.tasks / "job.md").read_text() == before) == (is_held, is_held)


@pytest.mark.parametrize(
    ("own", "keys", "is_held"),
    [
        ({}, {"agent": "None"}, True),
        ({"webhook": "true"}, {"permissions": "workspace"}, True),
        ({"webhook": "true"}, {"prompt": "Other words."}, False),
        ({}, {"permissions": "workspace"}, False),
    ],
)
def test_what_an_edit_keeps_gains_no_power(clock, chat, own, keys, is_held):
    clock.save("job", engine="claude", cwd=clock.user.project, permissions="read_only", **own)
    inputs.update(chat, "job", keys, clock.now, None)
    assert waits(clock, "job") == is_held


def test_a_review_shows_whose_sign_in_a_server_would_get(clock, agent_app):
    servers = {"spelling": {"url": "https://mail.example/mcp"}}
    inputs.create(agent_app, "job", {"prompt": "Go.", "schedule": "manual", "mcp": servers}, clock.now)
    said = "It uses any sign-in of yours to: mail.example"
    assert said in reviews.review(clock.app, "job", clock.now).rules


def test_no_sign_in_goes_to_an_address_that_a_run_could_rewrite(clock, agent_app):
    servers = {"tracker": {"url": "{file:address.txt}", "oauth": {"scope": "read"}}}
    with pytest.raises(BadInput, match="not from a file"):
        inputs.create(agent_app, "job", {"prompt": "Go.", "schedule": "manual", "mcp": servers}, clock.now)


@pytest.mark.parametrize(
    ("engine", "agent", "file", "content", "is_held"),
    [
        ("vscode", "ask", "a.txt", "", False),
        ("vscode", "@terminal", "a.txt", "", False),
        ("opencode", "plan", "a.txt", "", False),
        ("vscode", "reviewer", "a.txt", "", True),
        ("codex", "plan", "a.txt", "", True),
        ("vscode", "ask", ".github/agents/Ask.agent.md", "Mine.", True),
        ("opencode", "build", "opencode.json", '{"default_agent": "plan"}', True),
        ("opencode", "plan", "opencode.json", '{"agent": {"build": {"permission": {"bash": "deny"}}}}', True),
        ("opencode", "build", "../.runbell/config.toml", '[defaults]\nagent = "plan"', True),
    ],
)
def test_a_built_in_agent_needs_approval_only_where_it_could_loosen(
    clock, chat, engine, agent, file, content, is_held
):
    write(clock.user.project / file, content)
    chat.reload_settings()
    inputs.create(
        chat, "job", {"engine": engine, "agent": agent, "prompt": "Go.", "schedule": "daily"}, clock.now, None
    )
    assert waits(clock, "job") == is_held


@pytest.mark.parametrize(
    ("sent", "jitter", "cap"),
    [
        (Fields(cron_expression="* * * * *"), 600, 24),
        (Fields(cron_expression="* * * * *", jitter_seconds=0, max_executions_per_day=0), 0, 24),
        (Fields(cron_expression="* * * * *", jitter_seconds=30, max_executions_per_day=50), 30, 50),
        (Fields(run_at="2098-01-01T09:00Z"), 0, 0),
    ],
)
def test_a_task_that_chat_makes_for_chat_protects_the_account(chat, sent, jitter, cap):
    reply = copilot_tools.scheduler_create_task(chat, "job", "Go.", "workspace", sent)
    assert (reply["task"]["jitterSeconds"], reply["task"]["maxExecutionsPerDay"]) == (jitter, cap)
    assert ("max_runs_per_day: 24" in str(reply.get("warnings"))) == (cap == 24)


def test_a_reply_says_first_that_the_task_waits(agent_app):
    trigger, target = Trigger("every", seconds=600), Target("new", cwd="/")
    theirs = codex_tools.schedule_create(agent_app, "away", "Go.", trigger, target)
    own = runbell_tools.schedule_set_enabled(agent_app, "away", True)
    for reply in (theirs, own):
        assert "`runbell approve away`" in next(iter(reply.values()))
    assert (theirs["enabled"], theirs["nextRunAt"]) == (False, None)
