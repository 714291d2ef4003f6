"""`runbell codex-schedule` and `runbell opencode-scheduler`."""

import json
import socket
import subprocess

import pytest

from tests.agents.real import on, program
from tests.compat.stores import OPENCODE, SESSION, markdown
from tests.service.conftest import analyze, systemd_user  # noqa: F401
from tests.support import wait_for
from tests.user import PROGRAM

POLL = ("create", "--name", "watch", "--session", SESSION, "--every", "5m", "--prompt", "How far along?")


@pytest.fixture
def codex(cli):
    return lambda *arguments: json.loads(cli("codex-schedule", *arguments).stdout)


def test_each_trigger_and_target_comes_back_as_it_was_given(cli, codex):
    existing = {"type": "existing", "sessionId": SESSION}
    once = codex(
        "create",
        "--name",
        "After the release",
        "--session",
        SESSION,
        "--at",
        "2098-04-05T18:00:00+08:00",
        "--prompt",
        "Is it up?",
    )
    assert (once["id"], once["name"], once["nextRunAt"]) == (
        "after-the-release",
        "After the release",
        "2098-04-05T10:00:00.000Z",
    )
    assert (once["trigger"], once["target"]) == ({"type": "at", "at": "2098-04-05T18:00:00+08:00"}, existing)
    assert codex(*POLL)["trigger"] == {"type": "every", "seconds": 300}
    cron = ("--cron", "0 9 * * *", "--timezone", "Asia/Shanghai")
    daily = codex(
        "create",
        "--name",
        "watch",
        "--new",
        "--cwd",
        cli.user.project,
        "--model",
        "m",
        *cron,
        "--prompt",
        "Sum up.",
    )
    assert (daily["id"], daily["name"], daily["nextRunAt"][10:]) == ("watch-2", "watch", "T01:00:00.000Z")
    assert daily["target"] == {"type": "new", "cwd": str(cli.user.project), "model": "m"}
    cli.user.save("other")
    assert [each["id"] for each in codex("list")] == ["after-the-release", "watch", "watch-2"]
    assert codex("get", "watch-2") == daily
    moved = codex("update", "watch-2", "--session", SESSION, "--cron", "0 9 * * *")
    assert (moved["target"], moved["trigger"]["timezone"]) == (existing, "UTC")


def test_a_schedule_is_paused_changed_and_deleted(cli, codex):
    version = codex(*POLL)["version"]
    paused = codex("update", "watch", "--pause", "--version", version)
    assert (paused["enabled"], paused["nextRunAt"]) == (False, None)
    assert (
        "nothing was changed"
        in cli("codex-schedule", "update", "watch", "--enable", "--version", version, expect=1).stderr
    )
    assert codex("update", "watch", "--prompt", "And now?", "--name", "Watch")["enabled"] is False
    again = codex("update", "watch", "--every", "10m", "--enable")
    assert (again["enabled"], again["trigger"]["seconds"], again["prompt"], again["name"]) == (
        True,
        600,
        "And now?",
        "Watch",
    )
    assert (codex("runs", "watch"), codex("delete", "watch"), codex("list")) == (
        [],
        {"deleted": "watch", "inFlight": False},
        [],
    )


def test_json_and_prompt_files_are_read_as_editors_save_them(cli, codex):
    sent = {
        "name": "j",
        "prompt": "A",
        "trigger": {"type": "every", "seconds": 90},
        "target": {"type": "existing", "sessionId": SESSION},
    }
    (cli.user.project / "s.json").write_text(json.dumps(sent), encoding="utf-16")
    (cli.user.project / "p.txt").write_bytes("\ufeffÜber\r\nalles\r\n".encode())
    made = codex("create", "--json", "@s.json", "--prompt-file", "p.txt")
    assert {key: made[key] for key in sent} == sent | {"prompt": "Über\nalles"}
    assert codex("update", "j", "--json", '{"enabled": false}')["enabled"] is False
    whole = json.dumps({"id": "j", "patch": {"enabled": True, "prompt": "B"}, "expectedVersion": 2})
    changed = codex("update", "j", "--json", whole, "--prompt", "C")
    assert (changed["enabled"], changed["prompt"]) == (True, "C")
    assert "nothing was changed" in cli("codex-schedule", "update", "j", "--json", whole, expect=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*POLL, "--cron", "* * * * *"), "only one of --cron and --every"),
        ((*POLL, "--new"), "only one of --new and --session"),
        ((*POLL, "--timezone", "UTC"), "goes with --cron"),
        (POLL[:3] + POLL[5:], "--session or --new"),
        ((*POLL[:5], "--at", "2098-01-01T09:00", *POLL[7:]), "needs an offset"),
        ((*POLL[:5], "--at", "2020-01-01T09:00Z", *POLL[7:]), "in the past"),
        ((*POLL, "--json", "{"), "not valid JSON"),
        ((*POLL, "--json", '{"engine": "shell"}'), "Unknown argument `engine`"),
        (("update", "other", "--pause"), "does not queue into Codex"),
        (("update", "other", "--every", "1.5s"), "whole seconds"),
        (("update", "other", "--json", '{"id": "a", "patch": {}}'), "is not other"),
        (("runs", "nobody"), "no task named"),
    ],
)
def test_a_wrong_command_says_what_to_do(cli, arguments, message):
    cli.user.save("other")
    assert message in cli.error("codex-schedule", *arguments)
    assert [task["name"] for task in cli.json("list")] == ["other"]


def test_its_home_is_chosen_by_flag_or_variable(cli, codex, monkeypatch, tmp_path):
    monkeypatch.setenv("CODEX_SCHEDULE_HOME", str(tmp_path / "shared"))
    codex(*POLL)
    assert ((tmp_path / "shared/tasks/watch.md").exists(), cli.json("list")) == (True, [])
    assert codex("--home", tmp_path / "own", "list") == codex("list", "--home", tmp_path / "own") == []
    assert codex("status") == {
        "running": False,
        "pid": None,
        "port": None,
        "dataDir": str(tmp_path / "shared"),
    }


@pytest.mark.agents
@on("codex")
def test_the_daemon_queues_into_a_new_session_and_then_into_that_one(agent):
    def codex(*arguments):
        return json.loads(agent.user("codex-schedule", *arguments).stdout)

    def delivered(name):
        def ended():
            return [run for run in codex("runs", name) if run["status"] not in ("dispatching", "skipped")]

        return wait_for(ended, "a delivery", 90)[-1]

    (agent.user.bin / "codex").unlink()
    assert codex("start", "--codex", program("codex"))["running"]
    codex("create", "--name", "first", "--new", "--every", "2s", "--prompt", "One.")
    first = delivered("first")
    codex("delete", "first")
    codex("create", "--name", "second", "--session", first["sessionId"], "--every", "2s", "--prompt", "Two.")
    second = delivered("second")
    assert (first["status"], second["status"], second["sessionId"]) == (
        "queued",
        "queued",
        first["sessionId"],
    )
    assert (codex("stop"), agent.model.turns) == ({"stopped": True}, [])
    assert first in codex("runs")


@pytest.mark.slow
def test_serve_listens_on_the_port(cli, codex):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [PROGRAM, "codex-schedule", "serve", "--port", str(port)], env=cli.user.env
    ) as daemon:
        try:
            assert wait_for(lambda: codex("status")["port"], "the daemon") == port
        finally:
            daemon.terminate()


def test_status_and_list_show_the_folder_without_starting_to_run_it(cli):
    cli.put(f"{OPENCODE}/prune.md", markdown('schedule: "0 3 * * *"\ncwd: ~'))
    cli.put(f"{OPENCODE}/report.md", markdown('schedule: "0 8 * * 1"\ncwd: ~\nenabled: false'))
    shown = cli("opencode-scheduler", "--list").stdout
    assert ("not run until you use --install: 2" in shown, cli.json("list")) == (True, [])
    assert "Started" not in cli("opencode-scheduler", "--run-once").stdout
    cli.user.save("soon", schedule="at 2098-01-02T03:04Z", description="Migrate")
    lines = [
        " ".join(line.split()) for line in cli("opencode-scheduler", "--status").stdout.splitlines() if line
    ]
    assert lines.pop(2).endswith("T03:00:00.000Z")
    assert lines == [
        "Scheduler: not installed, not running",
        "Recurring tasks: 2 (1 enabled, 1 disabled)",
        "opencode/report disabled",
        "One-off tasks: 1 pending",
        'soon "Migrate" scheduled: 2098-01-02T03:04:00.000Z pending',
    ]
    assert "one flag" in cli.error("opencode-scheduler", "--list", "--status")


def test_run_once_starts_what_is_due_once(cli, clock):
    cli.user.save("due", "echo x >> ran", schedule="once", cwd=cli.user.project)
    assert "Started run 1 of due" in cli("opencode-scheduler", "--run-once").stdout
    assert (cli.user.appeared("ran"), cli("opencode-scheduler", "--run-once").stdout) == ("x", "")


@pytest.mark.slow
def test_install_reads_the_folder_and_installs_the_service(systemd_user):  # noqa: F811
    systemd_user("opencode-scheduler", "--install", "--force")
    assert systemd_user("opencode-scheduler", "--status").stdout.startswith("Scheduler: installed, running")
    assert [source["format"] for source in systemd_user.json("source", "list")] == [
        "opencode-scheduled-tasks"
    ]
    assert "Removed the service" in systemd_user("opencode-scheduler", "--uninstall").stdout


def test_the_skills_example_is_a_valid_task(cli):
    cli("opencode-scheduler", "--install-skill")
    skill = (cli.user.user_home / ".config/opencode/skills/scheduled-tasks/SKILL.md").read_text()
    cli("source", "add", cli.put(f"{OPENCODE}/a.md", skill.split("```")[1].removeprefix("markdown\n")).parent)
    assert cli.keys("opencode/a", "state", "opencode_permission") == ("active", {"edit": "deny"})
