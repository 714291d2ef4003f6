"""Other tools' folders as sources."""

import json

import pytest
from ruamel.yaml import YAML

from runbell.app.edits import task_edits
from runbell.app.requests import source_changes
from runbell.base.errors import BadInput
from runbell.engines.scripted import Call, Say, Write
from runbell.store import sessions
from tests.agents.real import on
from tests.clockwork import at
from tests.compat.stores import (
    CRON,
    OPENCODE,
    SCRIBE,
    SCRIBE_SETTINGS,
    SCRIBE_STATE,
    SPENT,
    database,
    everything_in,
    markdown,
    one_off,
)


@pytest.fixture
def scribe(cli):
    def add(frontmatter, **settings):
        cli.put(SCRIBE_SETTINGS, settings)
        file = cli.put(f"{SCRIBE}/job.md", markdown(frontmatter))
        cli("source", "add", cli.user.user_home / "vault")
        return file

    return add


def as_its_tool_reads(file):
    return YAML(typ="safe", pure=True).load(file.read_text().split("---\n")[1])


def test_an_opencode_file_keeps_every_key(cli, opencode):
    rules = 'permission:\n  bash:\n    "*": "allow"\n    "npm publish *": "deny"\n  edit: "deny"\n'
    keys = "description: Prune\nsession_name: prune\nmodel: acme/big#max\nagent: plan\ntimeout: 900\n"
    opencode(CRON + keys + rules)
    task = cli.json("get", "opencode/job")
    assert {
        key: task[key] for key in ("engine", "permissions", "cwd", "model", "timeout", "missed_within")
    } == {
        "engine": "opencode",
        "permissions": "workspace",
        "cwd": str(cli.user.project),
        "model": "acme/big#max",
        "timeout": "900",
        "missed_within": "any",
    }
    assert (task["description"], task["session_name"], task["agent"]) == ("Prune", "prune", "plan")
    assert (
        json.dumps(task["opencode_permission"])
        == '{"bash": {"*": "allow", "npm publish *": "deny"}, "edit": "deny"}'
    )


@pytest.mark.parametrize(
    ("cron", "first"),
    [
        ("0 9 * * *", "01-07T09:00"),
        ("0 9 * * 1-5", "01-07T09:00"),
        ("*/30 * * * *", "01-07T08:30"),
        ("0 0 * * 0", "01-13T00:00"),
        ("0 8 * * 1", "01-14T08:00"),
        ("0 9 1 * *", "02-01T09:00"),
    ],
)
def test_an_opencode_cron_fires_in_the_machines_zone(cli, clock, cron, first):
    file = cli.put(f"{OPENCODE}/job.md", markdown(f'schedule: "{cron}"\ncwd: ~'))
    source_changes.add(clock.app, file.parent, clock.now)
    task = clock.task("opencode/job")
    assert (task["next_run"], task["cwd"]) == (f"2030-{first}:00+00:00", str(cli.user.user_home))


def test_adding_warns_takes_over_sessions_and_touches_nothing(cli, clock):
    cli.put(f"{OPENCODE}/job.md", markdown(f"{CRON}colour: teal"))
    cli.put(f"{OPENCODE}/broken.md", markdown('schedule: "0 9 * * *"'))
    folder = cli.user.user_home / ".config/opencode"
    database(
        folder / ".tasks.db",
        oneoff_tasks=[one_off()],
        session_map=[{"session_name": "s", "session_id": "ses_1"}],
    )
    before = everything_in(folder)
    added = cli("source", "add", folder)
    assert ("opencode/job: active" in added.stdout, "`cwd`: must name one directory" in added.stdout) == (
        True,
        True,
    )
    for told in ("opencode-scheduler --uninstall", '`colour` ("teal") does not carry over', "runbell import"):
        assert told in added.stderr
    assert (sessions.get(clock.app.db, "opencode", "s"), everything_in(folder)) == ("ses_1", before)


def test_a_repository_cannot_pass_for_a_folder_that_needs_no_approval(cli):
    cli.user.git("init", "-q")
    cli.put("my project/job.md", markdown(CRON))
    assert cli.json("source", "add", ".")["format"] == "runbell"


@pytest.mark.parametrize("key", ["engine: shell", "verify: make", "permissions: full", "worktree: true"])
def test_a_key_that_only_runbell_would_obey_makes_the_file_invalid(cli, scribe, key):
    scribe(f"schedule: daily\n{key}")
    assert "runbell move" in cli.json("get", "vault/job")["error"]


def test_edits_keep_an_opencode_file_readable(cli, opencode):
    file = opencode(f"# mine\n{CRON}permission:\n  - {{action: edit, resource: '*', effect: deny}}")
    cli("update", "opencode/job", "--schedule", "mon,thu at 16:30", "--set", "timeout=1h30m", "--cwd", "~")
    cli("update", "opencode/job", "--set", "enabled=no", "--set", "jitter=5m")
    assert as_its_tool_reads(file) == {
        "schedule": "30 16 * * 1,4",
        "cwd": "~/",
        "permission": [{"action": "edit", "resource": "*", "effect": "deny"}],
        "timeout": "90m",
        "enabled": False,
        "jitter": "5m",
    }
    before = file.read_text()
    assert "one line of cron" in cli.error("update", "opencode/job", "--every", "90m")
    assert "cannot hold" in cli.error("update", "opencode/job", "--engine", "codex")
    assert "as a whole" in cli.error("update", "opencode/job", "--set", "permission.bash=allow")
    assert (file.read_text(), "# mine" in before) == (before, True)


@pytest.mark.parametrize("given", ["vault", SCRIBE])
def test_a_vault_is_read_with_its_defaults(cli, given):
    cli.put(SCRIBE_SETTINGS, {"chatModelName": "gemma-4"})
    cli.put(f"{SCRIBE}/digest.md", markdown("schedule: daily\ntoolPolicy:\n  preset: read_only"))
    cli.put(f"{SCRIBE}/Runs/digest/2026-01-01.md", markdown("scheduled_task: digest"))
    assert "Community plugins" in cli("source", "add", cli.user.user_home / given).stderr
    assert [task["name"] for task in cli.json("list")] == ["vault/digest"]
    assert cli.keys("vault/digest", "engine", "cwd", "model", "output", "max_turns", "missed") == (
        "builtin",
        str(cli.user.user_home / "vault"),
        "google/gemma-4",
        "gemini-scribe/Scheduled-Tasks/Runs/{slug}/{date}.md",
        20,
        "skip",
    )


@pytest.mark.parametrize(
    ("line", "settings", "key", "value"),
    [
        ("maxIterations: 45", {}, "max_turns", 45),
        *((f"maxIterations: {bad}", {}, "max_turns", 20) for bad in ("", "0", "-3", "2.5", "lots")),
        ("runIfMissed: true", {}, "missed", "ask"),
        ("runIfMissed: true", {"autoRunCatchUp": True}, "missed", "run"),
        ("runIfMissed: false", {"autoRunCatchUp": True}, "missed", "skip"),
        ("outputPath: /Out/{slug}-{date}.md", {}, "output", "Out/{slug}-{date}.md"),
        ("model: gemini-flash-latest", {"chatModelName": "gemini-x"}, "model", "gemini-flash-latest"),
        (
            "",
            {"provider": "ollama", "ollamaModelName": "qwen3", "chatModelName": "x"},
            "model",
            "ollama/qwen3",
        ),
        ("enabled: false", {}, "state", "disabled"),
    ],
)
def test_a_key_of_scribes_is_read(cli, scribe, line, settings, key, value):
    scribe(f"schedule: 'daily@05:45'\n{line}", **settings)
    assert cli.keys("vault/job", key) == (value,)


YOLO = {"activePreset": "yolo"}


@pytest.mark.parametrize(
    ("own", "vault", "preset", "tools"),
    [
        ("", {}, "read_only", {}),
        ("toolPolicy: {}", YOLO, "workspace", {}),
        ("toolPolicy: {preset: cautious}", YOLO, "read_only", {}),
        ("toolPolicy: {preset: custom}", {"activePreset": "edit_mode"}, "edit", {}),
        (
            "toolPolicy:\n  preset: read_only # safe\n  overrides: {fetch_url: deny, write_file: Allow}",
            {},
            "read_only",
            {"write_file": "allow"},
        ),
        (
            "toolPolicy: {preset: yolo}",
            {"toolPermissions": {"move_file": "ask_user"}},
            "workspace",
            {"move_file": "deny"},
        ),
        (
            "toolPolicy: {overrides: {move_file: approve}}",
            YOLO | {"toolPermissions": {"move_file": "deny"}},
            "workspace",
            {},
        ),
        ("toolPolicy: {overrides: {run_shell_command: allow, '*': allow}}", {}, "read_only", {}),
        (
            "toolPolicy: {overrides: {list_files: never}}",
            {},
            "read_only",
            {"list_files": "deny", "recent_files": "deny"},
        ),
        ("enabledTools: ['read_only']", YOLO, "read_only", {}),
        ("enabledTools: [read_only, read_write]", {}, "edit", {}),
        ("enabledTools: [destructive]", {}, "workspace", {}),
        ("enabledTools: [read_only, vault_ops, destructive]", {}, "read_only", {}),
        ("enabledTools: [destructive]\ntoolPolicy: {preset: read_only}", {}, "read_only", {}),
    ],
)
def test_a_tool_policy_allows_what_it_did(cli, scribe, own, vault, preset, tools):
    scribe(f"schedule: daily\n{own}", toolPolicy=vault)
    (rules,) = cli.keys("vault/job", "permissions")
    assert (rules["preset"], rules["tools"]) == (preset, {"run_shell_command": "deny"} | tools)


def test_the_vaults_policy_is_followed_as_it_changes_and_a_slip_never_inherits_it(cli, scribe):
    file = scribe("schedule: daily\ntoolPolicy: {overrides: {deep_research: allow}}", toolPolicy=YOLO)
    assert "`deep_research` does nothing" in cli("check").stdout
    cli.put(SCRIBE_SETTINGS, {})
    assert cli.keys("vault/job", "permissions")[0]["preset"] == "read_only"
    file.write_text(markdown("schedule: daily\ntoolPolicy: {preset: readonly}"))
    assert "Did you mean `read_only`?" in cli.json("get", "vault/job")["error"]


def test_a_vaults_servers_go_to_the_tasks_that_could_use_them_once_it_is_trusted(cli):
    local = {
        "name": "my notes",
        "enabled": True,
        "command": "notes-mcp",
        "args": ["-v"],
        "envSecretName": "k",
    }
    remote = {"name": "web", "enabled": True, "transport": "http", "url": "https://a.example/mcp"}
    servers = [local, remote, remote | {"name": "off", "enabled": False}, {"name": "torn", "enabled": True}]
    vault = cli.put(SCRIBE_SETTINGS, {"mcpEnabled": True, "mcpServers": servers}).parents[3]
    policies = {
        "all": "{preset: yolo, overrides: {mcp__web__post: ask}}",
        "one": "{preset: read_only, overrides: {mcp__my_notes__notes.find: allow}}",
        "none": "{preset: edit_mode}",
    }
    for name, policy in policies.items():
        cli.put(f"{SCRIBE}/{name}.md", markdown(f"schedule: daily\ntoolPolicy: {policy}"))

    def carried(prefix):
        tasks = [cli.json("get", prefix + name) for name in policies]
        return [(list(task["mcp"]), list(task["permissions"]["tools"].items())[1:]) for task in tasks]

    said = cli("source", "add", vault).stderr
    for words in (
        "servers (my_notes, web)",
        "--trust",
        "variables of",
        "mcpServers.command",
        "deep_research",
    ):
        assert words in said
    assert carried("vault/") == [([], [])] * 3
    assert "--trust" not in cli("source", "add", vault, "--trust").stderr
    expected = [
        (["my_notes", "web"], [("mcp__web__post", "deny")]),
        (["my_notes"], [("mcp__my_notes__*", "deny"), ("mcp__my_notes__notes_find", "allow")]),
        ([], []),
    ]
    assert carried("vault/") == expected
    cli("source", "remove", "vault")
    cli("import", vault)
    assert carried("") == expected
    assert cli.keys("one", "mcp") == ({"my_notes": {"command": ["notes-mcp", "-v"]}},)


def test_tasks_that_were_there_keep_their_state_and_a_new_file_runs_at_once(cli, clock):
    schedules = {
        "beat": "interval:2h",
        "week": "weekly",
        "days": "weekly@16:45:tue,fri",
        "clock": "daily@16:45",
    }
    schedules |= {
        "spent": "once",
        "paused": "interval:30m",
        "late": "daily",
        "asks": "daily\nrunIfMissed: true",
    }
    schedules |= {"stale": "weekly@07:00:sun\nrunIfMissed: true", "off": "once\nenabled: false"}
    for name, schedule in schedules.items():
        cli.put(f"{SCRIBE}/{name}.md", markdown(f"schedule: {schedule}"))
    due = {
        "beat": "07T09:13",
        "week": "11T03:00",
        "days": "08T16:45",
        "clock": "07T16:45",
        "paused": "01T00:00",
    }
    due |= {"late": "07T06:00", "asks": "07T06:00", "stale": "13T07:00"}
    state = {name: {"nextRunAt": f"2030-01-{time}:00.000Z"} for name, time in due.items()}
    state["paused"] |= {"pausedDueToErrors": True, "consecutiveFailures": 3}
    cli.put(SCRIBE_STATE, state | {"spent": {"nextRunAt": SPENT}, "off": {"nextRunAt": SPENT}})
    source_changes.add(clock.app, cli.user.user_home / "vault", clock.now)
    cli.put(f"{SCRIBE}/off.md", markdown("schedule: once"))
    cli.put(f"{SCRIBE}/new.md", markdown("schedule: weekly"))
    clock.run_through("08:00:30")
    assert {run.task: (run.status, run.reason) for run in clock.runs()} == {
        "vault/late": ("skipped", "missed"),
        "vault/asks": ("pending", "missed"),
        "vault/new": ("blocked", "auth"),
    }
    for name in ("beat", "week", "days", "clock"):
        assert clock.task(f"vault/{name}")["next_run"] == f"2030-01-{due[name]}:00+00:00"
    assert at(clock.task("vault/late")["next_run"]) == at("2030-01-08T06:00")
    assert [clock.task(f"vault/{name}")["state"] for name in ("spent", "off", "paused")] == [
        "done",
        "done",
        "paused",
    ]
    cli("reset", "vault/paused")
    assert clock.task("vault/paused")["state"] == "active"


def test_a_task_made_here_is_not_spent_by_the_state_of_an_earlier_one(cli, scribe):
    cli.put(SCRIBE_STATE, {"again": {"nextRunAt": SPENT}})
    scribe("schedule: daily")
    assert cli.json("create", "vault/again", "--schedule", "once", "--prompt", "Go.")["state"] == "active"


@pytest.mark.parametrize("file", [SCRIBE_STATE, SCRIBE_SETTINGS])
def test_a_damaged_state_or_settings_file_is_named_and_nothing_is_added(cli, file):
    cli.put(f"{SCRIBE}/job.md", markdown("schedule: once"))
    cli.put(SCRIBE_SETTINGS, {})
    damaged = cli.put(file, '{"job": {"next')
    assert f"{damaged} is damaged" in cli.error("source", "add", cli.user.user_home / SCRIBE)
    assert cli.json("list") == []


def test_edits_keep_a_scribe_file_readable(cli, scribe):
    file = scribe("schedule: daily\nenabledTools: [vault_ops]\ntags: [robot]")
    keys = ("max_turns=35", "missed=ask", "output=Out/{date}.md", "permissions=read_only")
    cli("update", "vault/job", "--schedule", "weekdays at 4:30pm", *(f"--set={key}" for key in keys))
    assert as_its_tool_reads(file) == {
        "schedule": "weekly@16:30:mon,tue,wed,thu,fri",
        "tags": ["robot"],
        "maxIterations": 35,
        "runIfMissed": True,
        "outputPath": "Out/{date}.md",
        "toolPolicy": {"preset": "read_only"},
    }
    for typed, written in {
        "every 90m": "interval:90m",
        "every 24h": "daily",
        "5 6 * * *": "daily@06:05",
    }.items():
        cli("update", "vault/job", "--schedule", typed)
        assert as_its_tool_reads(file)["schedule"] == written
    for refused in ("schedule=monthly on 1 at 9:00", "permissions=full", "model=openai/gpt-5", "missed=run"):
        assert "runbell move" in cli.error("update", "vault/job", "--set", refused)


def test_a_schedule_typed_into_the_editor_must_be_one_that_its_tool_reads(clock, scribe, opencode):
    scribe("schedule: daily")
    opencode(CRON)
    clock.app.reload_settings()
    for name, spelt in {"vault/job": "weekly@09:00:mon", "opencode/job": "0 9 . . 1"}.items():
        text = markdown("schedule: mon at 9:00" + "\ncwd: ~" * (name == "opencode/job"))
        with pytest.raises(BadInput, match=f'Write "{spelt}"'):
            task_edits.replace_text(clock.app, name, text, clock.now, if_version=1)


def test_moving_a_task_home_keeps_its_meaning_and_its_timer(cli, scribe):
    cli.put(SCRIBE_STATE, {"job": {"nextRunAt": SPENT}})
    file = scribe("schedule: once\ntoolPolicy: {preset: edit_mode}")
    before = cli.keys("vault/job", "state", "permissions", "cwd", "output")
    cli("move", "vault/job", "/")
    assert (cli.keys("job", "state", "permissions", "cwd", "output"), file.exists()) == (before, False)


@pytest.mark.agents
@on("builtin-ollama")
def test_a_vaults_task_runs_under_its_policy_and_writes_its_answer(agent):
    folder = agent.project / "gemini-scribe" / "Scheduled-Tasks"
    folder.mkdir(parents=True)
    (folder / "job.md").write_text(
        markdown("schedule: daily\nenabled: false\ntoolPolicy: {preset: edit_mode}")
    )
    agent.user("source", "add", ".", "--name", "v")
    steps = [Write(agent.project / "made.md", "x"), Write(folder / "freer.md", "x")]
    agent.model.play([*steps, Call("delete_file", {"path": "notes.txt"}), Say("Two loose ends.")])
    run = agent.user.json("run", "v/job", "--wait", expect=None)
    left = [(agent.project / name).exists() for name in ("made.md", "notes.txt", folder / "freer.md")]
    assert (run["status"], left) == ("completed", [True, True, False])
    (answer,) = (folder / "Runs" / "job").iterdir()
    assert answer.read_text().startswith('---\nscheduled_task: "job"\n')
    assert answer.read_text().endswith("Two loose ends.\n")
