"""`runbell import`."""

import json
import shlex
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from runbell.app.requests import imported_jobs
from runbell.base.environment import RUN_MARKER
from runbell.store import sessions
from tests.clockwork import at
from tests.compat.stores import (
    COPILOT,
    COPILOT_SETTINGS,
    OPENCODE,
    SCRIBE,
    SCRIBE_SETTINGS,
    SCRIBE_STATE,
    SESSION,
    SPENT,
    automation,
    claw_job,
    codex_schedule,
    copilot_task,
    database,
    everything_in,
    hermes_job,
    manager_job,
    markdown,
    one_off,
)

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "data" / "other-tools"
CLAW, HERMES = ".openclaw/cron/jobs.json", ".hermes/cron/jobs.json"
DESKTOP = ".config/Claude/claude-code-sessions/a/b/scheduled-tasks.json"


def imported(cli, path, *flags):
    return {job["name"]: job for job in cli.json("import", path, *flags)}


def told(job, *words):
    return all(any(word in note for note in job["notes"]) for word in words)


def manager(cli, *jobs):
    repos = [
        {"id": 1, "local_path": "shop", "source_path": str(cli.user.project)},
        {"id": 2, "local_path": "blog"},
    ]
    return database(cli.user.user_home / "opencode-manager/data/opencode.db", repos=repos, schedule_jobs=jobs)


@pytest.fixture
def everything(cli):
    """One job of each tool, in its usual place."""
    home = cli.user.user_home
    cli.put(COPILOT, [copilot_task()])
    cli.put(f"{OPENCODE}/prune.md", markdown('schedule: "0 3 * * *"\ncwd: ~'))
    database(home / ".config/opencode/.tasks.db", oneoff_tasks=[one_off()])
    cli.put(SCRIBE_SETTINGS, {})
    cli.put(f"{SCRIBE}/journal.md", markdown("schedule: daily"))
    cli.put(".config/obsidian/obsidian.json", {"vaults": {"a": {"path": str(home / "vault")}}})
    stored = [{"document": codex_schedule()}]
    database(home / ".local/share/codex-cli-schedule/schedules.sqlite", schedules=stored, daemon_lease=[])
    manager(cli, manager_job())
    cli.put(".codex/automations/tidy/automation.toml", automation())
    cli.put(".claude.json", {"projects": {str(home / "app"): {}}})
    cli.put(
        "app/.claude/scheduled_tasks.json",
        {"tasks": [{"id": "7", "cron": "1 2 * * *", "prompt": "Go.", "recurring": True}]},
    )
    skill = cli.put(".claude/scheduled-tasks/news/SKILL.md", markdown("name: news"))
    cli.put(
        DESKTOP, {"scheduledTasks": [{"id": "news", "cronExpression": "0 8 * * *", "filePath": str(skill)}]}
    )
    cli.put(CLAW, {"version": 1, "jobs": [claw_job()]})
    cli.put(HERMES, {"jobs": [hermes_job()]})
    return sorted(
        [
            "Sweep",
            "prune",
            "check-the-backup",
            "journal",
            "nudge",
            "Audit",
            "Tidy",
            "claude-7",
            "news",
            "Brief",
            "Digest",
        ]
    )


def test_one_command_finds_every_tool_and_a_second_adds_nothing(cli, everything):
    before = everything_in(cli.user.user_home)
    preview = cli.json("import", "--dry-run")
    assert (all(job["next_runs"] for job in preview), cli.json("list")) == (True, [])
    first = cli("import")
    assert (first.stderr.count("until you switch it off"), "Imported 11, skipped 0." in first.stdout) == (
        10,
        True,
    )
    listed = cli.json("list")
    assert [(task["name"], task["state"]) for task in listed] == [(name, "active") for name in everything]
    assert sorted(job["name"] for job in preview) == everything
    cli("move", "Sweep", "swept")
    cli("delete", "Tidy")
    assert {job["result"] for job in cli.json("import")} == {"skipped"}
    assert [job["name"] for job in cli.json("import", "--again") if job["result"] == "imported"] == ["Tidy"]
    assert (len(cli.json("list")), everything_in(cli.user.user_home)) == (11, before)


def test_a_damaged_store_stops_no_other(cli):
    cli.put(COPILOT, '[{"id": ')
    cli.put(HERMES, {"jobs": [hermes_job()]})
    assert "scheduledTasks.json is damaged" in cli("import", expect=1).stderr
    assert [task["name"] for task in cli.json("list")] == ["Digest"]


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        (COPILOT, "", "is damaged: it is empty"),
        (COPILOT, "[" * 100_000, "is damaged"),
        (COPILOT, [{"title": "Buy milk"}], "not a file of Copilot Scheduler"),
        (CLAW, {"version": 2, "jobs": []}, "unknown version 2"),
        (CLAW, {"jobs": {"build": {}}}, "not a file of OpenClaw"),
        ("a/automation.toml", automation(version=3), "unknown version 3"),
        ("a/automation.toml", "prompt = ", "not valid TOML"),
        ("data/opencode.db", "not a database", "is damaged: it is not an SQLite database"),
        ("data/opencode.db", "SQLite format 3\0" + "x" * 200, "is damaged"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(cli, path, content, message):
    file = cli.put(path, content)
    error = cli.error("import", file)
    assert (str(file) in error, message in error) == (True, True), error


@pytest.mark.parametrize(
    ("name", "tables", "message"),
    [
        ("opencode.db", {"session": [], "message": []}, "not a file of OpenCode Manager"),
        (".tasks.db", {"oneoff_tasks": [], "schema_version": [{"version": 9}]}, "unknown version 9"),
        ("openclaw.sqlite", {"cron_jobs": []}, "openclaw automations get"),
    ],
)
def test_a_database_of_another_kind_is_named(cli, name, tables, message):
    assert message in cli.error("import", database(cli.user.project / name, **tables))


def test_nothing_to_import_is_said(cli):
    assert "No other scheduler was found" in cli("import").stdout
    assert "no jobs to import" in cli("import", cli.put("a/scheduled_tasks.json", {"tasks": []})).stdout
    assert "does not exist" in cli.error("import", "nowhere")
    assert "holds no other scheduler's jobs" in cli.error("import", ".")


def test_hermes_jobs_in_openclaws_place_are_read_as_what_they_are(cli):
    (job,) = cli.json("import", cli.put(CLAW, {"jobs": [hermes_job()]}))
    assert (job["tool"], told(job, "is a file of Hermes")) == ("hermes", True)


def test_one_bad_job_stops_no_other_and_names_never_clash(cli):
    cli.user.save("sweep")
    bad = [copilot_task("a", cronExpression="61 * * * *"), 7, copilot_task("b", jitterSeconds="soon")]
    bad += [copilot_task("c", prompt="\ud800"), copilot_task("d", attachments=[{"path": ".env"}])]
    jobs = cli.json(
        "import", cli.put(COPILOT, [*bad, copilot_task(), copilot_task(), copilot_task("../../x: y\n")])
    )
    assert [job["name"] for job in jobs if job["result"] == "imported"] == ["Sweep-2", "Sweep-3", "x-y"]
    causes = ("minute", "not an object", "jitterSeconds", "prompt", "secrets")
    assert [told(job, cause) for job, cause in zip(jobs, causes, strict=False)] == [True] * 5
    assert cli.keys("x-y", "description") == ("../../x: y\n",)


def test_a_title_keeps_its_words_in_any_script(cli):
    titles = ["Cafe\u0301 du jour", "दैनिक सार", "☀️ Morning brief"]
    jobs = imported(cli, cli.put(HERMES, {"jobs": list(map(hermes_job, titles))}))
    assert list(jobs) == ["café-du-jour", "दैनिक-सार", "morning-brief"]


def test_a_default_zone_moves_no_imported_time(cli):
    cli("config", "set", "defaults.timezone", "Asia/Tokyo")
    assert (
        imported(cli, cli.put(HERMES, {"jobs": [hermes_job()]}))["Digest"]["next_runs"][0][10:]
        == "T04:10:00+00:00"
    )


def test_a_lost_database_does_not_double_the_tasks(cli, clock):
    cli("import", file := cli.put(COPILOT, [copilot_task()]))
    clock.app.db.execute("DELETE FROM meta WHERE key LIKE 'imported:%'")
    assert imported(cli, file)["Sweep"]["result"] == "skipped"


def test_copilot_tasks_come_with_their_settings(cli):
    settings = {
        "timezone": "Asia/Tokyo",
        "jitterSeconds": 120,
        "chatSession": "continue",
        "missedRunPolicy": "skip",
    }
    lines = "".join(f'  "copilotScheduler.{key}": {json.dumps(value)},\n' for key, value in settings.items())
    cli.put(COPILOT_SETTINGS, f"\ufeff{{\n  // mine\n{lines}}}")
    place = {"scope": "workspace", "workspacePath": str(cli.user.project)}
    prompt = {"promptSource": "local", "promptPath": f"{cli.user.project}/.github/prompts/a.md"}
    choices = {"agent": "@workspace", "model": "gpt-5", "modelReasoningEffort": "high", "autoMode": True}
    limits = {"jitterSeconds": None, "maxExecutionsPerDay": 2, "allowedTimeStart": "06:30"}
    extra = {"attachments": [{"source": "local", "path": "AGENTS.md"}], "modelConfiguration": {"size": 2}}
    tasks = [
        copilot_task("Morning look", **place, **prompt, **choices, **limits, **extra),
        copilot_task("often", cronExpression="0,40 0-22/2 * * *\n20 1-23/2 * * *", chatSession="new"),
        copilot_task("once", runAt="2098-09-26T21:00:00+09:00", afterRun="delete"),
        copilot_task(
            "early", runAt="2098-09-26T12:00:00.000Z", enabled=False, lastRun="2026-03-02T00:00:00Z"
        ),
        copilot_task("past", runAt="2026-03-02T00:00:00Z"),
    ]
    jobs = imported(cli, cli.put(COPILOT, tasks))
    expected = {
        "description": "Morning look",
        "engine": "vscode",
        "timezone": "Asia/Tokyo",
        "cwd": str(cli.user.project),
        "agent": "@workspace",
        "model": "gpt-5",
        "effort": "high",
        "auto_mode": True,
        "session_name": "morning-look",
        "jitter": "2m",
        "window": "06:30-24:00",
        "max_runs_per_day": 2,
        "missed": "skip_if_stopped",
        "manual_run": "from_now",
        "prompt_file": ".github/prompts/a.md",
        "prompt_fallback": "snapshot",
        "attachments": ["AGENTS.md"],
    }
    assert cli.keys("morning-look", *expected) == tuple(expected.values())
    assert "permissions" not in (cli.user.tasks / "morning-look.md").read_text()
    assert told(jobs["morning-look"], "`modelConfiguration`", "max_runs_per_day 24")
    assert cli.keys("often", "max_runs_per_day", "session_name", "jitter") == (24, None, None)
    first, second, _ = map(datetime.fromisoformat, jobs["often"]["next_runs"])
    assert (second - first).total_seconds() == 40 * 60
    assert cli.keys("once", "next_run", "when_done") == ("2098-09-26T21:00:00+09:00", "delete")
    assert [jobs[name]["result"] for name in ("early", "past")] == ["skipped", "imported"]


def test_copilot_switched_off_stays_off_and_unreadable_settings_are_not_guessed(cli):
    file = cli.put(COPILOT, [copilot_task(jitterSeconds=None)])
    cli.put(COPILOT_SETTINGS, '{"copilotScheduler.timezone": ')
    assert "settings.json is damaged" in cli.error("import", file)
    cli.put(COPILOT_SETTINGS, {"copilotScheduler.enabled": False})
    cli("import", file)
    assert cli.keys("Sweep", "state", "jitter", "missed_within") == ("disabled", "10m", "any")


def test_a_workspaces_settings_outrank_the_users_for_its_own_tasks(cli):
    own = {"copilotScheduler.enabled": False, "copilotScheduler.timezone": "Asia/Tokyo"}
    cli.put("my project/.vscode/settings.json", own)
    place = {"workspacePath": str(cli.user.project)}
    tasks = [copilot_task("here", scope="workspace", **place), copilot_task("anywhere", **place)]
    cli("import", cli.put(COPILOT, tasks).parents[3])
    assert cli.keys("here", "state", "timezone") == ("disabled", "Asia/Tokyo")
    assert cli.keys("anywhere", "state", "timezone") == ("active", "UTC")


def test_a_prompt_or_a_cron_that_means_something_else_here_is_a_note(cli):
    prompt = "Start each note with {{title}} and {{ Date }}."
    stepped = {"kind": "cron", "expr": "0 3 */2 * 1"}
    cli.put(HERMES, {"jobs": [hermes_job(prompt=prompt, schedule=stepped), hermes_job("plain")]})
    cli.put(f"{OPENCODE}/job.md", markdown('schedule: "0 3 */2 * 1"\ncwd: ~', prompt))
    found = [(told(job, "fills in {{ Date }} before"), told(job, "both day")) for job in cli.json("import")]
    assert found == [(True, True), (True, True), (False, False)]


def test_what_is_no_other_schedulers_job_is_left_alone(cli):
    cli.put(f"{SCRIBE}/journal.md", markdown("schedule: daily"))
    cli.put("vault/Cooking/SKILL.md", markdown("name: knives"))
    assert list(imported(cli, cli.put("vault/jobs.json", ["Baker"]).parent)) == ["journal"]
    assert "twice" in cli.error("import", cli.user.tasks)


@pytest.mark.parametrize("folder", ["/gone/away", "D:\\code\\shop"])
def test_a_directory_that_is_not_here_is_a_note(cli, folder):
    (job,) = cli.json("import", cli.put("list.json", [codex_schedule(target={"type": "new", "cwd": folder})]))
    assert (job["result"], told(job, "exists here")) == ("imported", True)


def test_opencodes_one_offs_and_sessions_are_read_even_from_its_log(cli, clock):
    rows = [one_off(permission={"edit": "deny"}, session_name="s"), one_off("done", status="completed")]
    rows += [one_off("overdue", scheduled_at="2026-03-02T00:00:00.000Z")]
    file = database(
        cli.user.project / ".tasks.db", oneoff_tasks=rows, session_map=[{"session_name": 0, "session_id": 0}]
    )
    with closing(sqlite3.connect(file)) as live:
        live.execute("INSERT INTO session_map VALUES ('s', 'ses_9')")
        live.commit()
        assert [job["result"] for job in cli.json("import", file)] == ["imported", "skipped", "imported"]
    assert cli.keys("check-the-backup", "next_run", "opencode_permission", "session_name") == (
        "2098-02-03T04:05:00+00:00",
        {"edit": "deny"},
        "s",
    )
    assert sessions.get(clock.app.db, "opencode", "s") == "ses_9"
    cli("reset", "check-the-backup", "--session")
    cli("import", file)
    assert sessions.get(clock.app.db, "opencode", "s") is None


def test_a_folder_is_never_both_copied_and_read_in_place(cli):
    folder = cli.put(f"{OPENCODE}/prune.md", markdown('schedule: "0 3 * * *"\ncwd: ~')).parent
    cli("import", folder)
    assert "would run twice" in cli.error("source", "add", folder)
    cli("delete", "prune")
    cli("source", "add", folder)
    assert told(imported(cli, folder, "--again")["opencode/prune"], "read in place")


def test_importing_starts_nothing_and_keeps_each_beat(cli, clock):
    for name, schedule in {
        "spent": "once",
        "late": "daily\nrunIfMissed: true",
        "held": "daily",
        "new": "daily",
    }.items():
        cli.put(f"{SCRIBE}/{name}.md", markdown(f"schedule: {schedule}"))
    late = {"nextRunAt": "2030-01-06T06:30:00.000Z"}
    cli.put(
        SCRIBE_STATE,
        {"spent": {"nextRunAt": SPENT}, "late": late, "held": late | {"pausedDueToErrors": True}},
    )
    every = {"kind": "every", "everyMs": 5_400_000, "anchorMs": at("2029-12-31T00:10") * 1000}
    cli.put(CLAW, {"version": 1, "jobs": [claw_job(schedule=every)]})
    listed = cli.put("list.json", [codex_schedule(nextRunAt="2030-01-07T08:03:00.000Z")])
    for path in (cli.user.user_home / "vault", cli.user.user_home / ".openclaw", listed):
        imported_jobs.import_from(clock.app, path, clock.now)
    clock.tick("08:00:30")
    assert {
        task["name"]: task["next_run"] for task in map(clock.task, ("late", "held", "new", "Brief", "nudge"))
    } == {
        "late": "2030-01-08T06:30:00+00:00",
        "held": None,
        "new": "2030-01-08T08:00:00+00:00",
        "Brief": "2030-01-07T09:10:00+00:00",
        "nudge": "2030-01-07T08:03:00+00:00",
    }
    assert (clock.runs(), (cli.user.tasks / "spent.md").exists()) == ([], False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_codex_list_is_read_as_any_shell_saves_it_and_its_ids_still_work(cli, encoding):
    cron = {"type": "cron", "expression": "0 30 9 * * ?"}
    (file := cli.user.project / "list.json").write_text(
        json.dumps([codex_schedule(trigger=cron)]), encoding=encoding
    )
    cli("import", file)
    keys = cli.keys("nudge", "schedule", "timezone", "engine", "deliver", "session_id")
    assert keys == ("30 9 * * *", "UTC", "codex", "queue", SESSION)
    assert json.loads(cli("codex-schedule", "get", "uuid-nudge").stdout)["id"] == "nudge"


def test_a_managers_job_keeps_its_isolation_rules_and_fallback(cli):
    (cli.user.user_home / "opencode-manager/workspace/repos").mkdir(parents=True)
    denied = [
        "git push --force*",
        "dd *",
        "mkfs*",
        "shutdown*",
        "reboot*",
        "halt*",
        "kill -9 *",
        "killall *",
        "rm *",
    ]
    local = {"type": "local", "command": ["lint-mcp"], "environment": {"K": "{env:K}"}, "cwd": "/x"}
    full = {
        "model": "acme/big",
        "agent_slug": "plan",
        "branch": "next",
        "timezone": "Europe/Oslo",
        "workspace_mode": "kept-worktree",
        "skill_metadata": {"skillSlugs": ["review"], "notes": "Be brief."},
        "permission_config": {
            "allowExternalDirectory": True,
            "allowQuestions": True,
            "bashDenyPatterns": denied,
        },
        "sandbox_config": {"enabled": True, "resources": {"cpus": 2}},
        "mcp_servers": [{"name": "tracker"}, {"name": "lint", "config": local}],
    }
    rows = [
        manager_job(**full),
        manager_job("plain", repo_id=2, schedule_mode="interval", interval_minutes=40),
    ]
    rows += [manager_job("helper", repo_id=0, enabled=0), manager_job("torn", permission_config="{")]
    rows += [manager_job("once", schedule_mode="once", run_at="2098-07-01T09:00", timezone="Europe/Oslo")]
    jobs = imported(cli, manager(cli, *rows))
    task = cli.json("get", "Audit")
    assert (task["worktree"]["base"], task["worktree"]["keep"], task["fallback"][0]["model"]) == (
        "next",
        True,
        "default",
    )
    rules = [task["permissions"][key] for key in ("preset", "deny_commands", "questions", "sandbox")]
    assert rules == ["full", ["!sudo", "rm *"], True, True]
    assert task["mcp"] == [
        "tracker",
        {"name": "lint", "command": ["lint-mcp"], "environment": {"K": "{env:K}"}},
    ]
    assert cli.keys("Audit", "model", "agent", "skills", "context", "missed") == (
        "acme/big",
        "plan",
        ["review"],
        "Be brief.",
        "skip",
    )
    assert told(jobs["Audit"], "sandbox_config.resources", "config.cwd", "container")
    blog = str(cli.user.user_home / "opencode-manager/workspace/repos/blog")
    assert cli.keys("plain", "schedule", "cwd", "worktree", "permissions") == (
        "every 40m",
        blog,
        True,
        "workspace",
    )
    assert cli.keys("helper", "worktree", "state", "timezone") == (False, "disabled", "UTC")
    assert cli.keys("once", "next_run") == ("2098-07-01T09:00:00+02:00",)
    assert (jobs["torn"]["result"], told(jobs["torn"], "permission_config")) == ("skipped", True)


@pytest.mark.parametrize(
    ("config", "preset"),
    [
        ("", "edit"),
        ('sandbox_mode = "read-only"', "read_only"),
        ('sandbox_mode = "danger-full-access"', "full"),
    ],
)
def test_an_automation_gets_no_more_than_its_sandbox_gave(cli, config, preset):
    cli.put(".codex/config.toml", config)
    rule = "DTSTART;TZID=Asia/Seoul:20980105T070000\nRRULE:FREQ=DAILY;INTERVAL=2"
    keys = automation(
        rrule=rule, cwds=["/a/one", "/a/two"], execution_environment="worktree", reasoning_effort="low"
    )
    cli("import", cli.put(".codex/automations/tidy/automation.toml", keys).parents[2])
    assert cli.keys("Tidy@two", "permissions", "worktree", "effort", "next_run") == (
        preset,
        True,
        "low",
        "2098-01-04T22:00:00+00:00",
    )


def test_a_project_tightens_an_automations_sandbox_and_never_loosens_it(cli):
    for name, users, projects in (
        ("a", "danger-full-access", "read-only"),
        ("b", "read-only", "danger-full-access"),
    ):
        cli.put(".codex/config.toml", f'sandbox_mode = "{users}"')
        cli.put("app/.codex/config.toml", f'sandbox_mode = "{projects}"')
        cli("import", cli.put(f"{name}/automation.toml", automation(id=name, name=name, cwds=["~/app"])))
        assert cli.keys(name, "permissions") == ("read_only",)


@pytest.mark.parametrize(
    ("keys", "worktree"),
    [
        ({"cwds": ["~/my project"]}, True),
        ({"cwds": ["~/my project"], "execution_environment": "local"}, False),
        ({"cwds": ["~"]}, False),
    ],
)
def test_an_automation_keeps_out_of_a_checkout_unless_it_was_local(cli, keys, worktree):
    cli.user.git("init", "-q")
    cli("import", cli.put("a/automation.toml", automation(**keys)))
    assert cli.keys("Tidy", "worktree") == (worktree,)


@pytest.mark.parametrize(
    ("made", "runs"), [("2026-03-01T10:00", []), ("2098-03-01T07:00", ["2098-03-02T07:15:00+09:00"])]
)
def test_an_automation_that_counts_its_runs_does_not_have_them_again(cli, monkeypatch, made, runs):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    keys = automation(rrule="FREQ=DAILY;COUNT=1;BYHOUR=7;BYMINUTE=15", created_at=at(made) * 1000)
    (job,) = cli.json("import", cli.put("a/automation.toml", keys))
    assert (job["next_runs"], told(job, "has passed")) == (runs, not runs)


def test_a_heartbeat_queues_into_its_thread(cli):
    cli(
        "import",
        cli.put("a/automation.toml", automation(kind="heartbeat", target_thread_id=SESSION, status="PAUSED")),
    )
    assert cli.keys("Tidy", "deliver", "session_id", "state") == ("queue", SESSION, "disabled")


def test_a_one_shot_of_claude_codes_does_not_become_yearly(cli):
    shot = {"cron": "5 8 1 6 *", "prompt": "Go."}
    tasks = [shot | {"id": "old", "createdAt": at("2026-05-01T00:00") * 1000}]
    tasks += [shot | {"id": "new", "createdAt": at("2098-05-01T00:00") * 1000}]
    jobs = imported(cli, cli.put("app/.claude/scheduled_tasks.json", {"tasks": tasks}).parents[1])
    assert (cli.keys("claude-old", "schedule", "missed"), jobs["claude-new"]["next_runs"]) == (
        ("at 2026-06-01T08:05:00+00:00", "ask"),
        ["2098-06-01T08:05:00+00:00"],
    )
    assert cli.keys("claude-new", "cwd", "permissions") == (str(cli.user.user_home / "app"), "read_only")


def test_a_desktop_task_gets_its_schedule_from_the_list_or_none(cli):
    known = cli.put(".claude/scheduled-tasks/known/SKILL.md", markdown("name: known"))
    cli.put(
        ".claude/scheduled-tasks/loose/SKILL.md", markdown("description: Daily at 9", "One.\n\n---\n\nTwo.")
    )
    entry = {
        "id": "known",
        "cronExpression": "0 8 * * *",
        "filePath": str(known),
        "permissionMode": "acceptEdits",
    }
    cli.put(DESKTOP, {"scheduledTasks": [entry | {"approvedPermissions": [{"toolName": "Bash"}]}]})
    jobs = imported(cli, known.parents[1])
    assert cli.keys("known", "schedule", "permissions") == ("0 8 * * *", "edit")
    assert cli.keys("loose", "schedule", "permissions", "prompt") == (
        "manual",
        "read_only",
        "One.\n\n---\n\nTwo.",
    )
    assert (told(jobs["known"], "approvedPermissions"), told(jobs["loose"], "No schedule")) == (True, True)


@pytest.mark.parametrize(("kind", "preset"), [("claude-code", "full"), ("local-agent-mode", "edit")])
def test_a_task_that_was_free_only_in_its_virtual_machine_is_not_free_here(cli, kind, preset):
    skill = cli.put("Claude/Scheduled/news/SKILL.md", markdown("name: news"))
    entry = {"id": "news", "cronExpression": "0 8 * * *", "filePath": str(skill)}
    listed = {"scheduledTasks": [entry | {"permissionMode": "bypassPermissions"}]}
    cli("import", cli.put(DESKTOP.replace("claude-code", kind), listed).parents[3])
    assert cli.keys("news", "permissions") == (preset,)


def test_openclaw_and_hermes_report_what_stays_behind_and_never_run_as_a_script(cli):
    cli("config", "set", "defaults.engine", "shell")
    payload = {"kind": "agentTurn", "message": "Hi.", "model": "a/b/c", "timeoutSeconds": 90}
    rich = claw_job(
        payload=payload,
        delivery={"mode": "announce", "channel": "irc"},
        state={"nextRunAtMs": at("08:00") * 1000},
    )
    jobs = imported(
        cli, cli.put(CLAW, {"version": 1, "jobs": [rich, claw_job("exit", schedule={"kind": "on-exit"})]})
    )
    assert told(jobs["Brief"], "a/b/c", "irc", "only read", "another zone")
    assert (cli.keys("Brief", "timeout", "permissions", "engine"), jobs["exit"]["result"]) == (
        ("90s", "read_only", "builtin"),
        "skipped",
    )
    rows = [
        hermes_job(repeat={"times": 5, "completed": 3}, skill="news"),
        hermes_job("gated", script="gate.py"),
    ]
    rows += [hermes_job("over", repeat={"times": 2, "completed": 2}), hermes_job("held", state="paused")]
    jobs = imported(cli, cli.put(HERMES, {"jobs": rows}))
    assert (cli.keys("Digest", "max_runs", "skills"), jobs["over"]["result"]) == ((2, ["news"]), "skipped")
    assert cli.keys("gated", "state") == cli.keys("held", "state") == ("disabled",)


@pytest.mark.parametrize(
    ("schedule", "meant"),
    [
        ({"kind": "cron", "cron": "0 5 * * *"}, "0 5 * * *"),
        ({"cron": "0 5 * * *", "tz": "Asia/Tokyo"}, "0 5 * * *"),
        ({"everyMs": 600_000}, "every 10m"),
        ({"at": "2098-01-02T03:04:00Z"}, "at 2098-01-02T03:04:00+00:00"),
    ],
)
def test_openclaws_older_schedules_are_read(cli, schedule, meant):
    cli("import", cli.put(CLAW, {"jobs": [claw_job(schedule=schedule)]}))
    assert cli.keys("Brief", "schedule") == (meant,)


def test_an_overdue_one_time_job_waits_for_the_persons_answer(cli, clock):
    rows = [one_off("late", scheduled_at="2026-03-02 00:00:00")]
    imported_jobs.import_from(
        clock.app, database(cli.user.project / ".tasks.db", oneoff_tasks=rows), clock.now
    )
    off = claw_job("off", enabled=False, schedule={"kind": "at", "at": "2026-03-02T00:00:00Z"})
    assert imported(cli, cli.put(CLAW, {"jobs": [off]}))["off"]["result"] == "skipped"
    clock.run_through("08:05")
    assert [(run["task"], run["status"], run["reason"]) for run in cli.json("runs")] == [
        ("late", "pending", "missed")
    ]
    assert "late" in cli("missed").stdout


def test_each_of_copilots_settings_is_carried_over_or_named(cli):
    carried = {"lmTools.enableWriteTools": False, "language": "ja", "timezone": "Asia/Tokyo"}
    named = {"maxConcurrentAutomaticRuns": 2, "notificationMode": "silentStatus", "globalAgentsPath": "/a"}
    named |= {"jitterSeconds": 30, "notYetInvented": True}
    cli.put(COPILOT_SETTINGS, {f"copilotScheduler.{key}": value for key, value in (carried | named).items()})
    file = cli.put(COPILOT, [copilot_task()])
    assert "`mcp.write_tools` would be false" in cli("import", file, "--dry-run").stdout
    assert not (cli.user.home / "config.toml").exists()

    said = cli("import", file).stdout
    assert [key for key in (*named, '`runbell.notifications` to "statusBar"') if key not in said] == []
    config = cli.json("config")
    assert (config["mcp"], config["language"]) == ({"write_tools": False}, "ja")
    cli.user.save("new", schedule="daily at 9:00")
    assert cli.keys("new", "timezone") == ("Asia/Tokyo",)

    cli("config", "set", "mcp.write_tools", "true")
    cli("import", file)
    assert cli.json("config")["mcp"] == {}


def test_copilots_settings_count_without_any_task(cli):
    settings = {"copilotScheduler.lmTools.enableWriteTools": False, "copilotScheduler.logLevel": "debug"}
    cli.put(COPILOT_SETTINGS, settings)
    assert "`runbell.logLevel`" in cli("import", cli.put(COPILOT, [])).stdout
    assert cli.json("config")["mcp"] == {"write_tools": False}


def test_copilots_zone_moves_no_task_and_one_workspaces_restriction_holds(cli):
    cli.user.save("mine", schedule="daily at 9:00")
    cli.put(COPILOT_SETTINGS, {"copilotScheduler.timezone": "Asia/Tokyo"})
    cli.put("my project/.vscode/settings.json", {"copilotScheduler.lmTools.enableWriteTools": False})
    task = copilot_task(scope="workspace", workspacePath=str(cli.user.project))
    assert "would move the times of tasks such as `mine`" in cli("import", cli.put(COPILOT, [task])).stdout
    assert (cli.keys("mine", "timezone"), cli.json("config")["mcp"]) == (("UTC",), {"write_tools": False})


def test_a_server_that_cannot_be_carried_switches_its_job_off(cli):
    def job(name, **config):
        return manager_job(name, mcp_servers=[{"name": "my db", "config": config}])

    rows = [job("secret", command=["db-mcp", "--url={env:DB_URL}"]), job("odd", url="ws://a.example")]
    rows += [job("signed", url="https://a.example/mcp", oauth={"clientId": "app", "scope": "read"})]
    jobs = imported(cli, manager(cli, *rows))
    assert cli.keys("signed", "mcp")[0][0]["oauth"] == {"client_id": "app", "scope": "read"}
    assert told(jobs["signed"], "runbell authorize")
    assert cli.keys("secret", "state", "mcp") == (
        "disabled",
        [{"name": "my_db", "command": ["db-mcp", "--url=<DB_URL>"]}],
    )
    assert told(jobs["secret"], "replace <DB_URL>")
    assert (cli.keys("odd", "state", "mcp"), told(jobs["odd"], "http://")) == (("disabled", []), True)


@pytest.mark.parametrize("is_imported_first", [False, True])
def test_one_mapping_moves_every_job_out_of_the_container(cli, is_imported_first):
    server = {"name": "fs", "config": {"command": ["fs-mcp", "/workspace/repos/blog", "/workspace/repos2"]}}
    file = manager(cli, manager_job("a", repo_id=2, mcp_servers=[server]), manager_job("b", repo_id=0))
    repos = cli.put("repos/blog/README.md", "").parent.parent
    if is_imported_first:
        assert told(imported(cli, file)["a"], "--map")
    assert "not a folder" in cli.error("import", file, "--map", "/workspace/repos=~/none")
    assert "THERE=HERE" in cli.error("import", file, "--map", "/workspace/repos")
    cli("import", file, "--map", "/workspace/repos/=~/repos", "--map", "/workspace/repos/assistant=.")
    assert (cli.keys("a", "cwd"), cli.keys("b", "cwd")) == ((str(repos / "blog"),), (str(cli.user.project),))
    assert cli.keys("a", "mcp")[0][0]["command"] == ["fs-mcp", str(repos / "blog"), "/workspace/repos2"]


def test_the_old_commands_say_what_is_left_to_import(cli, everything):
    for command in (("codex-schedule", "status"), ("opencode-scheduler", "--list")):
        advice = cli(*command).stderr.split("`runbell ")[1].partition("`")[0]
        assert "Imported 1," in cli(*shlex.split(advice)).stdout
        assert "old scheduler" not in cli(*command).stderr


def test_a_run_may_not_import(cli, monkeypatch):
    monkeypatch.setenv(RUN_MARKER, "1-x/1")
    assert "Only a person" in cli("import", cli.put(COPILOT, [copilot_task()]), expect=1).stderr


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples of other tools' files are not here")
@pytest.mark.parametrize(
    ("sample", "firsts"),
    [
        ("opencode/1", ["07T09:00"]),
        ("opencode/4", ["07T21:16"]),
        ("opencode/6", ["07T09:00"]),
        ("codex/1", ["07T09:00"]),
        ("codex/2", ["07T13:00"]),
        ("codex/4", ["07T19:00 off"]),
        ("codex/6", ["07T23:00 off"]),
        ("codex/7", ["07T15:45"]),
        ("claude-json/1", ["07T22:00", "07T09:05", "07T08:15"]),
        ("claude-json/4", [""]),
        ("claude-json/5", []),
        ("claude-skill/1", [""]),
        ("claude-skill/3", ["07T09:30"]),
        ("openclaw/1", ["07T06:00 off", "07T08:01 off", "07T10:00"]),
        ("openclaw/2", ["07T22:00", "07T18:00"]),
        ("openclaw/4", [""]),
        ("lookalike/1", ["07T11:08"]),
        ("gemini-scribe/1", ["08T08:00"]),
    ],
)
def test_a_sample_of_users_files_means_what_it_did(clock, sample, firsts):
    report = imported_jobs.import_from(clock.app, SAMPLES / sample, clock.now)
    found = [
        "".join(job.next_runs[:1])[8:16] + " off" * (not job.enabled)
        if job.result == "imported"
        else job.result
        for _, outcomes in report.stores
        for job in outcomes
    ]
    assert (found, report.errors) == (firsts, [])
