"""Other schedulers' agent tools, through the SDK's own client."""

import json

import pytest

from runbell.task.engines import ENGINE_NAMES
from tests.compat.stores import OPENCODE, SESSION, database, markdown, one_off
from tests.mcp.client import connected
from tests.support import wait_for

pytestmark = pytest.mark.slow

LATER = "2098-09-26T21:00:00+09:00"


def test_the_tools_of_codex_cli_schedule(cli):
    existing = {"type": "existing", "sessionId": SESSION}
    sent = {
        "name": "watch",
        "prompt": "Any news?",
        "trigger": {"type": "every", "seconds": 600},
        "target": existing,
    }
    with connected(cli.user, command=("codex-schedule", "mcp")) as tools:
        listed = tools.listed()
        assert {name: sorted(tool.input_schema["properties"]) for name, tool in listed.items()} == {
            "schedule_create": ["enabled", "name", "prompt", "target", "trigger"],
            "schedule_list": [],
            "schedule_get": ["id"],
            "schedule_update": ["expectedVersion", "id", "patch"],
            "schedule_delete": ["id"],
            "schedule_runs": ["limit", "scheduleId"],
            "scheduler_status": [],
        }
        assert "sessionId" in listed["schedule_create"].input_schema["properties"]["target"]["properties"]
        made = tools("schedule_create", **sent)
        assert ({key: made[key] for key in sent}, made["state"]) == (sent, "active")
        new = {"type": "new", "cwd": str(cli.user.project), "model": "m"}
        for trigger in (
            {"type": "at", "at": LATER},
            {"type": "cron", "expression": "0 9 * * *", "timezone": "Asia/Shanghai"},
        ):
            changed = tools("schedule_update", id="watch", patch={"trigger": trigger, "target": new})
            assert (changed["trigger"], changed["target"]) == (trigger, new)
        assert "nothing was changed" in tools.refusal(
            "schedule_update", id="watch", patch={"enabled": False}, expectedVersion=1
        )
        assert "needs `seconds`" in tools.refusal("schedule_create", **sent | {"trigger": {"type": "every"}})
        away = tools("schedule_create", **sent | {"name": "away", "target": {"type": "new", "cwd": "/"}})
        assert (away["state"], away["nextRunAt"], "runbell approve" in away["message"]) == (
            "needs_approval",
            None,
            True,
        )
        assert [each["id"] for each in json.loads(tools("schedule_list"))] == ["away", "watch"]
        assert (tools("schedule_get", id="watch")["version"], tools("schedule_runs", scheduleId="watch")) == (
            3,
            "[]",
        )
        assert tools("schedule_delete", id="watch")["deleted"] == "watch"
        cli("config", "set", "mcp.write_tools", "false")
        assert "may only read" in tools.refusal("schedule_create", **sent)
    assert list(cli.user.tasks.iterdir()) == []


def test_the_tools_of_opencode_scheduled_tasks(cli, clock):
    file = cli.put(f"{OPENCODE}/prune.md", markdown('schedule: "0 3 * * *"\ncwd: ~'))
    clock.save("tried", "exit 3", schedule="once")
    clock.run_through("08:00")
    cli.user.env["TZ"] = "Europe/Oslo"
    sent = {
        "prompt": "Run the suite.",
        "description": "Test run",
        "cwd": ".",
        "scheduled_at": "2098-01-02T08:00",
    }
    old = database(cli.user.user_home / ".config/opencode/.tasks.db", oneoff_tasks=[one_off()])
    with connected(cli.user, "--tools", "opencode") as tools:
        assert list(tools.listed()) == [
            "schedule_task",
            "list_tasks",
            "cancel_task",
            "task_history",
            "get_task_instructions",
        ]
        assert "not read yet" in tools("get_task_instructions")
        cli("source", "add", file.parent)
        assert ("`session_name`" in (guide := tools("get_task_instructions")), "not read yet" in guide) == (
            True,
            False,
        )
        made = tools("schedule_task", **sent, session_name="s", permission='{"edit": "deny"}')
        assert ("ID: test-run" in made, "2098-01-02T07:00:00.000Z" in made, "not running" in made) == (
            True,
            True,
            True,
        )
        keys = cli.keys("test-run", "engine", "cwd", "session_name", "opencode_permission", "state")
        assert keys == ("opencode", str(cli.user.project), "s", {"edit": "deny"}, "active")
        assert "runbell approve" in tools(
            "schedule_task", **sent, permission='{"external_directory": {"/tmp/*": "allow"}}'
        )
        assert "in the past" in tools.refusal("schedule_task", **sent | {"scheduled_at": "2020-01-02T08:00"})
        assert "not valid JSON" in tools.refusal("schedule_task", **sent, permission="allow all")
        failed = tools("list_tasks", status="failed", type="oneoff")
        assert ("tried" in failed, "test-run" in failed, "prune" in failed) == (True, False, False)
        for name in ("test-run", "test-run-2", "prune"):
            tools("cancel_task", id=name)
        assert (
            "One-off tasks: 0 pending" in tools("list_tasks", status="pending"),
            "enabled: false" in file.read_text(),
        ) == (True, True)
        assert "only a pending" in tools.refusal("cancel_task", id="tried")
        assert "error: The script exited with code 3." in tools("task_history", task_name="tried", limit=1)
        assert "has not run" in tools("task_history", task_name="prune")
    assert [f"does not run: 1. `runbell import {old}`" in note for note in tools.notes] == [True]


def test_the_tools_of_copilot_scheduler(cli, clock):
    """With one server, which is slow to start."""
    clock.save("spent", schedule="at 2030-01-07T08:01Z", cwd=cli.user.project)
    clock.run_through("08:01")
    with connected(cli.user, "--tools", "copilot", "--client", "builtin") as tools:
        assert len(tools.listed()) == 6
        creates_and_changes(tools, cli.user)
        refuses(tools, cli.user)
        cli.user("start")
        runs(tools, cli.user)


def creates_and_changes(tools, user):
    def update(**updates):
        return tools("scheduler_update_task", id="daily-look", updates=updates)["task"]

    (user.project / "notes.txt").touch()
    prompt = "Sum up this repository. " * 9
    sent = {"name": "Daily look", "prompt": prompt, "scope": "workspace", "cronExpression": "0 9 * * 1-5"}
    controls = {"autoMode": True, "jitterSeconds": 60, "maxExecutionsPerDay": 2, "allowedTimeStart": "08:00"}
    controls |= {"chatSession": "continue", "attachments": [{"source": "local", "path": "notes.txt"}]}
    task = tools("scheduler_create_task", **sent, **controls)["task"]
    assert ({key: task[key] for key in controls}, task["promptLength"], "prompt" in task) == (
        controls,
        215,
        False,
    )
    assert tools("scheduler_query", kind="get", id="daily-look")["task"]["prompt"] == prompt.strip()
    assert "preview" in tools.refusal(
        "scheduler_update_task", id="daily-look", updates={"prompt": task["promptPreview"]}
    )
    task = update(cronExpression="30 10 * * *", allowedTimeEnd="18:00")
    assert (task["nextRun"][10:16], task["allowedTimeStart"], task["allowedTimeEnd"]) == (
        "T10:30",
        "08:00",
        "18:00",
    )
    user.home.joinpath("env").write_text("RUNBELL_BUILTIN_MODEL=ollama/qwen3\n")
    (model, *_) = tools("scheduler_query", kind="list_models")["models"]
    assert (model["id"], "high" in model["supportedReasoningEfforts"]) == ("ollama/qwen3", True)
    assert update(model=model["id"], modelReasoningEffort="high")["modelReasoningEffort"] == "high"
    (user.project / "critic.agent.md").write_text("Be hard to please.")
    assert tools("scheduler_query", kind="list_agents")["agents"] == [{"id": "critic"}]
    cleared = update(model="", allowedTimeStart="", allowedTimeEnd="", scope="global", attachments=[])
    assert not cleared.keys() & {"model", "modelReasoningEffort", "allowedTimeEnd", "workspacePath"}
    assert update(runAt=LATER, afterRun="delete")["runAt"] == "2098-09-26T12:00:00.000Z"
    back = update(runAt="", cronExpression="0 9 * * *\n30 17 * * *")
    assert (back["cronExpression"], "runAt" in back) == ("0 9 * * *\n30 17 * * *", False)
    assert [each["id"] for each in tools("scheduler_query", kind="list", scope="global")["tasks"]] == [
        "daily-look"
    ]
    assert tools("scheduler_set_task_enabled", id="daily-look", enabled=False)["task"]["enabled"] is False
    assert tools("scheduler_query", kind="list", enabledOnly=True)["tasks"] == []
    tools("scheduler_delete_task", id="daily-look")
    coming = tools(
        "scheduler_query", kind="preview_cron", cronExpression="0 9 * * *", timezone="Asia/Tokyo", count=2
    )
    assert [each[10:] for each in coming["runs"]] == ["T00:00:00.000Z"] * 2


def refuses(tools, user):
    sent = {"name": "n", "prompt": "Go.", "scope": "global", "runAt": LATER}
    wrong = {
        "needs an offset": {"runAt": LATER[:-6]},
        "not both": {"cronExpression": "0 9 * * *"},
        "or `runAt`": {"runAt": ""},
        "cannot attach": {"attachments": [{"source": "local", "path": "a.md"}]},
        "leads out": {"attachments": [{"source": "global", "path": "../a.md"}]},
        "needs a `promptPath`": {"promptSource": "local"},
        "is not `provider/model`": {"model": "nonesuch"},
        "Unknown argument": {"permissions": "full"},
    }
    for message, change in wrong.items():
        assert message in tools.refusal("scheduler_create_task", **sent | change)
    user.save("away", cwd="/")
    assert tools("scheduler_run_task", id="spent")["reason"] == "oneTimeCompleted"
    assert tools("scheduler_run_task", id="away")["reason"] == "workspaceMismatch"
    assert "new `runAt`" in tools.refusal("scheduler_set_task_enabled", id="spent", enabled=True)
    assert sorted(file.stem for file in user.tasks.iterdir()) == ["away", "spent"]
    assert tools("scheduler_query", kind="history")["total"] == 1


def runs(tools, user):
    facts = ("ok", "executionSemantics", "retrySafe", "enabledStateChanged", "taskDeleted")
    user.save("off", schedule="daily", enabled="false")
    run = tools("scheduler_run_task", id="off")
    assert ([run[key] for key in facts], run["task"]["enabled"]) == (
        [True, "prompt_dispatched", False, False, False],
        False,
    )
    user.save("reminder", schedule=f"at {LATER}", when_done="delete", description="Reminder")
    run = tools("scheduler_run_task", id="reminder")
    assert (run["enabledStateChanged"], run["taskDeleted"]) == (True, True)
    wait_for(lambda: not (user.tasks / "reminder.md").exists(), "the task to go")
    history = tools("scheduler_query", kind="history", limit=1)
    assert (history["total"], history["count"], history["hasMore"], "statusSemantics" in history) == (
        3,
        1,
        True,
        True,
    )
    entry = [history["entries"][0][key] for key in ("status", "taskName", "runAt")]
    assert entry == ["success", "Reminder", "2098-09-26T12:00:00.000Z"]


@pytest.mark.skipif("vscode" not in ENGINE_NAMES, reason="there is no engine for VS Code")
def test_copilot_schedulers_tools_send_to_vs_code_unless_the_client_is_another_agent(cli):
    with connected(cli.user, "--tools", "copilot") as tools:
        tools("scheduler_create_task", name="n", prompt="Go.", scope="workspace", runAt=LATER)
    assert cli.keys("n", "engine", "state") == ("vscode", "active")
