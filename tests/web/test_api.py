import json
import socket
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx2
import psutil
import pytest

from runbell.store import notices
from runbell.store.database import open_database, transaction
from runbell.web.dashboard import ROUTES
from tests.support import is_alive, wait_for, write
from tests.user import task_text

pytestmark = pytest.mark.slow
JOB = {"name": "job", "engine": "shell", "schedule": "daily at 9:00", "prompt": "echo hi"}


def cause(reply):
    return reply.status_code, reply.json()["cause"]


def test_a_task_is_made_changed_run_and_removed(api, user):
    assert api.post("/tasks", json=JOB).status_code == 201
    assert cause(api.post("/tasks", json=JOB)) == (409, "exists")
    assert api.patch("/tasks/job", json={"timeout": "5m", "if_version": 1}).json()["version"] == 2
    assert cause(api.patch("/tasks/job", json={"timeout": None, "if_version": 1})) == (
        409,
        "version_conflict",
    )
    assert api.patch("/tasks/job", json={"window": "soon"}).json()["key"] == "window"

    run = api.post("/tasks/job/run").json()["id"]
    wait_for(lambda: api.get(f"/runs/{run}").json()["output"] == "hi\n", "the answer")

    assert api.get(f"/runs/{run}/log").text == "hi\n"
    assert [event["type"] for event in api.get(f"/runs/{run}/events").json()] == ["output"]
    assert api.post("/inbox/read").json() == {"read": [run]}
    assert api.post("/tasks/job/copy").json()["name"] == "job-copy"
    assert api.delete("/tasks/job/runs").json()["forgotten"] == [run]
    assert api.delete("/tasks/job").json() == {"deleted": ["job"]}
    assert cause(api.get("/tasks/job")) == (404, "not_found")
    odd = user.save("red\x1b[31m")
    metrics = api.get(f"{api.root}/metrics").text
    odd.unlink()
    assert ("\x1b" in metrics, r'{task="red\\x1b[31m.md"}' in metrics) == (False, True)
    assert 'runbell_runs_total{outcome="good"} 1.0\n' in metrics
    assert 'runbell_tasks{state="disabled"} 1.0\n' in metrics


def test_lists_come_in_pages_and_changes_in_the_stream(api, user):
    for name in "abc":
        user.save(name)
    with api.stream("GET", "/events") as stream:
        lines = stream.iter_lines()
        assert "event: hello" in lines
        for name in "abc":
            api.post(f"/tasks/{name}/run")
            told = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
            assert any((each.get("task"), each.get("status")) == (name, "completed") for each in told)

    for route, field, expected in (("/tasks", "name", "abc"), ("/runs", "task", "cba")):
        first = api.get(route, params={"limit": 2})
        rest = api.get(api.root + first.links["next"]["url"])
        assert "".join(each[field] for each in first.json() + rest.json()) == expected
        assert (first.headers["x-total-count"], "link" in rest.headers) == ("3", False)


def test_only_the_token_from_this_host_gets_in(api, user):
    assert stat.S_IMODE((user.home / "token").stat().st_mode) == 0o600
    with httpx2.Client(base_url=api.root, trust_env=False) as stranger:
        for route in ROUTES:
            reply = stranger.request(route.method, route.path, headers={"Authorization": "Bearer wrong"})
            assert reply.status_code == 401 or route.access == "open", route.path
        assert stranger.get("/healthz").json() == {"status": "ok"}
    assert {route.path for route in ROUTES if route.access == "open"} <= {
        "/healthz",
        "/sign-in",
        "/static/{file}",
    }
    assert cause(api.get("/status", headers={"Host": "example.com"})) == (403, "host")
    assert cause(api.post("/pause", headers={"Origin": "http://localhost:1"})) == (403, "origin")
    assert cause(api.post("/tasks", content=b" " * (2 * 1024**2 + 1))) == (413, "too_large")
    assert cause(api.post("/tasks", content=b"[1")) == (400, "bad_input")


def test_the_token_cannot_approve(api, user):
    write(user.project / ".runbell/tasks/job.md", task_text("true"))
    api.post("/sources", json={"path": str(user.project), "name": "repo"})

    assert [each["name"] for each in api.get("/approvals").json()] == ["repo/job"]
    assert cause(api.post("/tasks/repo%2Fjob/run")) == (403, "needs_approval")
    assert api.post(f"{api.root}/approvals/repo%2Fjob", json={"digest": ""}).status_code == 401


def test_a_taken_port_never_stops_scheduling(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        user("config", "set", "web.port", port)
        user.save("job", schedule="once")
        assert "Cannot listen" in user.json("start")["web_error"]
        assert user.finished("job")["status"] == "completed"

        user.execute("INSERT OR REPLACE INTO meta VALUES ('dashboard_port', ?)", port)
        user("config", "unset", "web.port")
        url = wait_for(lambda: user.json("status")["url"], "a free port")
        assert url.startswith("http://127.0.0.1:")
        assert not url.endswith(f":{port}")


def test_the_server_starts_on_demand_and_ends_with_the_daemon(api, user):
    daemon = psutil.Process(user.json("status")["pid"])
    assert not daemon.children()
    api.get("/status")
    (server,) = daemon.children()

    daemon.kill()

    wait_for(lambda: not is_alive(server.pid), "the server to leave")


def test_schemathesis_finds_no_fault_and_no_open_route(api, user, tmp_path):
    user.save("job")
    write(tmp_path / "openapi.json", api.get("/openapi.json").text)
    checks = "not_a_server_error,ignored_auth,response_schema_conformance,status_code_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", api.root]
    command += ["--checks", checks, "--seed", "7", "--max-examples", "8", "--phases", "fuzzing"]
    command += ["-H", f"Authorization: {api.headers['authorization']}", "--suppress-health-check", "all"]
    # The stream never ends, and the other two start programs or read folders of this machine.
    command += ["--exclude-path-regex", "^/api/v1/(events|engines|sources)$"]

    done = subprocess.run(command, cwd=tmp_path, env=user.env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr


def test_the_inbox_and_the_notifications_come_in_pages(api, user):
    with closing(open_database(user.home / "runbell.db")) as db, transaction(db):
        texts = dict.fromkeys(("kind", "title", "body", "address", "service"), "desktop")
        for name in "abcde":
            db.execute(
                "INSERT INTO runs (key, task, status, trigger, scheduled_at, finished_at, unread)"
                " VALUES ('', ?, 'completed', 'schedule', 1, 1, 1)",
                (name,),
            )
            notices.add(db, name, None, now=time.time(), **texts)
        db.execute("UPDATE notices SET state = 'sent'")
    for path in ("/inbox", "/notifications"):
        replies = [api.get(path, params={"limit": 2})]
        while onward := replies[-1].links.get("next"):
            replies.append(api.get(replies[-1].url.join(onward["url"])))
        assert ["".join(each["task"] for each in reply.json()) for reply in replies] == ["ed", "cb", "a"]
        assert {reply.headers["X-Total-Count"] for reply in replies} == {"5"}
