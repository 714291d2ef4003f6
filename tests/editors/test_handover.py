"""Which window gets a run, and what a run does without one. Here the test is the window, through the API."""

import os
import subprocess

import pytest

from runbell.engines.scripted import Say
from tests.support import outcome, wait_for, write

ONE, TWO, THREE = "1" * 16, "2" * 16, "3" * 16


def register(api, window, folder, **facts):
    facts = {"pid": os.getpid(), "is_trusted": True, "folders": [str(folder)]} | facts
    assert api.put(f"/editors/{window}", json=facts).status_code == 200


def asks(api, window):
    return api.post(f"/editors/{window}/asks").json()


def next_ask(api, window, kind):
    return wait_for(lambda: [ask for ask in asks(api, window) if ask["question"]["kind"] == kind], kind)[0]


def reply(api, window, ask, **answer):
    assert api.put(f"/editors/{window}/asks/{ask['id']}", json={"reply": answer}).json() == {"wanted": True}


def take_prompt(api, window):
    reply(api, window, next_ask(api, window, "look"), kind="seen")
    return next_ask(api, window, "prompt")


def reaches(api, name, *expected):
    wait_for(lambda: outcome(api.get(f"/runs/{name}").json()) == expected, f"{name} to be {expected}")


@pytest.mark.slow
def test_one_window_on_the_folder_takes_a_run_and_the_next_waits(api, user):
    (link := user.user_home / "link").symlink_to(user.project)
    register(api, ONE, user.user_home, focused_at=3)
    register(api, TWO, link, focused_at=2)
    register(api, THREE, user.project, focused_at=1)
    user.save("here", "Here", engine="vscode", cwd=user.project)
    user.save("anywhere", "Anywhere", engine="vscode")
    api.post("/tasks/here/run")
    first = take_prompt(api, TWO)
    api.post("/tasks/anywhere/run")

    reaches(api, "anywhere", "pending", "busy")
    assert (first["question"]["text"], asks(api, ONE), asks(api, THREE)) == ("Here", [], [])
    scopes = {task["name"]: task["scope"] for task in api.get(f"/editors/{TWO}").json()["tasks"]}
    assert scopes == {"here": "workspace", "anywhere": "global"}

    reply(api, TWO, first, kind="outcome", status="completed", answer="")
    reaches(api, "here", "failed", "empty")
    assert take_prompt(api, ONE)["question"]["text"] == "Anywhere"


@pytest.mark.slow
def test_a_window_that_dies_costs_a_run_only_once_it_has_the_prompt(api, user):
    user.save("job", "Go", engine="vscode", schedule="weekdays at 9:00")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        register(api, ONE, user.project, pid=editor.pid)
        assert "09:00" in (summary := api.get(f"/editors/{ONE}?language=ja").json()["tasks"][0]["summary"])
        assert "平日" in summary
        api.post("/tasks/job/run")
        reply(api, ONE, next_ask(api, ONE, "look"), kind="seen")
        wait_for(lambda: list((user.home / "editors" / ONE).glob("*.asked")), "the prompt to be offered")
    reaches(api, "job", "pending", "editor")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        register(api, TWO, user.project, pid=editor.pid)
        take_prompt(api, TWO)
    reaches(api, "job", "unknown", None)
    assert "sees no process" in api.put(f"/editors/{TWO}", json={"pid": editor.pid}).json()["error"]


@pytest.mark.parametrize(
    ("missed", "later"),
    [
        ("run", "09:00 pending: editor"),
        ("ask", "09:00 pending: missed"),
        ("skip", "09:00 skipped: missed"),
        ("skip_if_stopped", "09:00 skipped: missed"),
    ],
)
def test_without_a_window_the_missed_policy_decides(clock, missed, later):
    clock.save("job", engine="vscode", schedule="daily at 9:00", missed=missed)
    clock.tick("09:00")
    assert clock.story() == ["09:00 pending: editor"]

    clock.tick("09:03")
    assert clock.story() == [later]


def test_only_the_newest_slot_waits_for_a_window(clock):
    clock.save("job", engine="vscode", schedule="hourly at :30")
    for time in ("08:30", "09:30", "10:30"):
        clock.tick(time)

    assert clock.story() == ["08:30 skipped: missed x2", "10:30 pending: editor"]


@pytest.mark.agents
@pytest.mark.parametrize("agent", ["copilot"], indirect=True)
def test_without_a_window_the_fallback_answers(agent):
    run = agent.run(Say("From the command line."), engine="vscode", fallback="[{engine: copilot}]")

    assert (run["output"], run["engine"]) == ("From the command line.", "copilot"), run["error"]
    assert run["requested"]["engine"] == "vscode"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"permissions": "read_only"}, "permissions"), ({"idle_timeout": "1m"}, "engine")],
)
def test_a_restriction_that_chat_cannot_hold_blocks_the_run(clock, keys, reason):
    clock.save("job", engine="vscode", schedule="daily at 9:00", **keys)
    clock.run_through("09:00")

    assert clock.story() == [f"09:00 blocked: {reason}"]
    assert f"`{next(iter(keys))}`" in clock.runs()[0].error


@pytest.mark.slow
@pytest.mark.parametrize(
    "saved", [b"---\nmodel: a\n---\nDo it\n", b"\xef\xbb\xbf---\r\nmodel: a\r\n---\r\nDo it\r\n"]
)
def test_a_task_s_prompt_is_found_in_its_prompt_file(api, user, saved):
    file = write(user.project / ".github/prompts/job.prompt.md", saved)
    user.save("job", "", engine="vscode", cwd=user.project, prompt_file=file.name)

    assert api.get("/tasks/job/prompt").json() == {"prompt": "Do it", "path": str(file)}
    file.unlink()
    assert "was not found" in api.get("/tasks/job/prompt").json()["error"]


@pytest.mark.slow
def test_a_prompt_file_s_ask_mode_reaches_chat(api, user):
    register(api, ONE, user.project)
    write(user.project / "job.prompt.md", "---\nagent: ask\n---\nOnly look.")
    user.save("job", "", engine="vscode", cwd=user.project, prompt_file="job.prompt.md")
    api.post("/tasks/job/run")
    reply(api, ONE, first := next_ask(api, ONE, "look"), kind="seen")
    (second,) = wait_for(lambda: [ask for ask in asks(api, ONE) if ask["id"] != first["id"]], "a second look")
    reply(api, ONE, second, kind="seen")

    assert next_ask(api, ONE, "prompt")["question"]["agent"] == "ask"
