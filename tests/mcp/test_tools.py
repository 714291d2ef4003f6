import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.mcp.client import connected
from tests.support import is_alive

pytestmark = pytest.mark.slow
JOB = {"name": "job", "prompt": "Run the tests.", "schedule": "daily at 9:00"}


@pytest.fixture
def tools(offline_user):
    with connected(offline_user, "--client", "codex") as client:
        yield client


def test_tools_are_annotated_and_their_schemas_small_and_flat(tools):
    listed = tools.listed()

    reading = {name for name, tool in listed.items() if tool.annotations.read_only_hint}
    assert {name.split("_", 1)[1] for name in reading} == {
        "list",
        "get",
        "runs",
        "preview",
        "catalog",
        "status",
    }
    assert listed["schedule_delete"].annotations.destructive_hint
    assert not listed["schedule_create"].annotations.destructive_hint
    assert {"budget", "worktree", "cwd"} < listed["schedule_create"].input_schema["properties"].keys()
    text = json.dumps([tool.input_schema for tool in listed.values()], separators=(",", ":"))
    assert (len(listed), "$ref" in text, '"null"' in text) == (13, False, False)
    assert len(text) < 13_000


def test_a_task_runs_in_the_clients_project_through_the_client(tools, user):
    made = tools("schedule_create", **JOB | {"schedule": "tomorrow at 8", "timezone": "UTC"})

    assert (made["engine"], made["cwd"]) == ("codex", str(user.project))
    assert made["next_runs"] == [f"{(datetime.now(UTC) + timedelta(1)).date()}T08:00:00+00:00"]
    assert "daemon is not running" in made["warnings"][-1]


def test_changes_are_versioned_and_return_three_times_in_the_tasks_zone(tools):
    tools("schedule_create", **JOB, timeout="5m")

    changed = tools(
        "schedule_update", name="job", timezone="Asia/Tokyo", unset=["timeout"], expected_version=1
    )

    assert [moment[11:] for moment in changed["next_runs"]] == ["09:00:00+09:00"] * 3
    assert "`schedule_get`" in tools.refusal("schedule_update", name="job", prompt="x", expected_version=1)
    assert "timeout" not in tools("schedule_get", name="job")
    assert tools("schedule_set_enabled", name="job", enabled=False)["state"] == "disabled"
    assert tools("schedule_delete", name="job")["deleted"] == ["job"]
    assert tools("schedule_list")["total"] == 0


def test_a_list_has_previews_which_are_refused_as_prompts_and_secrets_stay_hidden(tools, user):
    user.save("job", "word " * 200 + "END", engine="codex", env="{KEY: hunter2}", notify="[ntfy://hunter3]")

    (listed,) = tools("schedule_list")["tasks"]
    whole = tools("schedule_get", name="job")

    assert ("END" in json.dumps(listed), listed["prompt_length"]) == (False, 1003)
    assert "preview" in tools.refusal("schedule_update", name="job", prompt=listed["prompt_preview"])
    assert whole["prompt"].endswith("END")
    assert "hunter" not in json.dumps(whole)
    assert "secret" in tools.refusal("schedule_update", name="job", env=whole["env"])


def test_errors_say_how_to_correct_the_call(tools):
    assert "`timezone`" in tools.refusal("schedule_create", **JOB, timezon="UTC")
    assert "`schedule`" in tools.refusal("schedule_create", name="job", prompt="x")
    assert "`name`" in tools.refusal("schedule_get")
    assert "`schedule_list`" in tools.refusal("schedule_get", name="nothing")
    assert "limit" in tools.refusal("schedule_list", limit=0)
    assert len(tools("schedule_preview", schedule="every 90m")["next_runs"]) == 5
    assert "/" not in json.dumps(tools("scheduler_catalog", kind="templates")).replace("CI/", "")


def test_the_daemon_starts_and_stays_and_a_run_says_whether_it_went_out(user):
    user.save("script", "echo the answer")
    user.save("blocked", cwd="/no/such/folder")
    with connected(user) as tools:
        ran = tools("schedule_run", name="script", wait_seconds=50)
        blocked = tools("schedule_run", name="blocked")
        history = tools("schedule_runs", limit=1)
        pid = tools("scheduler_status")["pid"]

    assert (ran["output"], ran["prompt_sent"], ran["retry_safe"]) == ("the answer\n", True, False)
    assert (blocked["status"], blocked["prompt_sent"], blocked["retry_safe"]) == ("blocked", False, True)
    assert (history["total"], history["count"], history["has_more"]) == (2, 1, True)
    assert is_alive(pid)


def test_without_write_tools_they_stay_visible_and_refuse(tools, user):
    user.save("job")
    (user.home / "config.toml").write_text("[mcp]\nwrite_tools = false\n")

    assert "schedule_create" in tools.listed()
    assert "write_tools" in tools.refusal("schedule_create", **JOB | {"name": "other"})
    for tool in ("schedule_delete", "schedule_run"):
        assert "write_tools" in tools.refusal(tool, name="job")
    assert [task["name"] for task in tools("schedule_list")["tasks"]] == ["job"]


def test_what_is_above_the_ceiling_waits_apart_from_the_tasks(tools, user):
    too_much = [
        {"permissions": "full"},
        {"permissions": {"deny_commands": ["!sudo"]}},
        {"engine": "shell"},
        {"cwd": ".."},
        {"env": {"A": "b"}},
        {"verify": "make"},
        {"only_if": "make"},
        {"worktree": {"setup": "make"}},
        {"notify": "ntfy://elsewhere"},
        {"webhook": True},
        {"may_schedule": True},
    ]
    for number, keys in enumerate(too_much):
        asked = tools("schedule_create", **JOB | keys | {"name": f"job{number}"})
        assert (asked["state"], len(asked["next_runs"])) == ("needs_approval", 3), keys

    assert not list(user.tasks.iterdir())
    assert "runbell approve" in tools.refusal("schedule_run", name="job0")
    assert tools("schedule_create", **JOB, worktree=True, only_if="changed")["state"] == "active"


def test_an_update_above_the_ceiling_applies_only_once_approved(tools, user):
    tools("schedule_create", **JOB)

    assert tools("schedule_update", name="job", permissions="full")["needs_approval"]
    assert user.json("get", "job")["permissions"] == "workspace"
    assert "+permissions: full" in user.approve("job")
    assert user.json("get", "job")["permissions"] == "full"
    # The whole task is now above the ceiling, so its prompt is no longer the agent's to change.
    assert tools("schedule_update", name="job", prompt="Something else.")["needs_approval"]
    user("approve", "job", "--reject")
    assert user.json("get", "job")["prompt"] == JOB["prompt"]
