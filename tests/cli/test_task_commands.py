import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.user import PROGRAM

pytestmark = pytest.mark.slow

SHELL = ("--engine", "shell", "--prompt", "echo hi")


@pytest.fixture
def runbell(offline_user):
    return offline_user


def test_create_writes_the_file_and_says_what_will_happen(runbell):
    done = runbell("create", "a", "--cron", "0 9 * * 1-5", "--timezone", "Asia/Tokyo", *SHELL)
    assert (runbell.tasks / "a.md").read_text() == (
        '---\nschedule: "0 9 * * 1-5"\nengine: shell\ntimezone: Asia/Tokyo\ncwd: ~/my project\n---\necho hi\n'
    )
    assert done.stdout.count(" 09:00 (in ") == 3
    assert all(word in done.stdout for word in ("~/my project", "shell", "full", "Asia/Tokyo"))
    assert "daemon is not running" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert runbell.home.stat().st_mode & 0o777 == 0o700
    (task,) = runbell.json("list")
    assert task["next_run"].endswith("T09:00:00+09:00")
    assert task["next_run"] == runbell.json("next", "a")[0]
    expected = {
        "state": "active",
        "enabled": True,
        "cwd": str(runbell.project),
        "version": 1,
        "last_run": None,
    }
    assert expected.items() <= task.items()
    assert {"prompt": "echo hi", "timeout": "1h"}.items() <= runbell.json("get", "a").items()


def test_at_takes_plain_words_and_prints_what_it_understood(runbell):
    before = datetime.now(UTC)
    done = runbell("create", "a", "--at", "tomorrow 8am", *SHELL)
    days = {(moment + timedelta(days=1)).date() for moment in (before, datetime.now(UTC))}
    assert any(f"{day} 08:00:00 (UTC)" in done.stderr for day in days)
    assert runbell.json("get", "a")["schedule"] in {f"at {day}T08:00:00+00:00" for day in days}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", "--at", "2020-01-01T09:00", *SHELL), "in the past"),
        (("a", "--every", "5m", "--in", "1h", *SHELL), "both set the schedule"),
        (("a", *SHELL), "Say when"),
        (("a", "--every", "5m", "--prompt-file", "nothing.md"), "cannot be read"),
        (("a", "--every", "5m", "--permissions", "read_only", *SHELL), "cannot be enforced"),
        (("a", "--every", "5m", "--model", "m", *SHELL), "cannot honour it"),
        (("a", "--every", "5m", "--set", "timout=5m", *SHELL), "Did you mean `timeout`"),
        (("../a", "--every", "5m", *SHELL), "cannot be used"),
    ],
)
def test_a_refused_create_leaves_nothing(runbell, arguments, message):
    assert message in runbell("create", *arguments, expect=2).stderr
    assert not list(runbell.user_home.rglob("*.md"))


def test_a_failed_edit_leaves_the_file(runbell):
    path = runbell.save("a")
    original = path.read_bytes()
    assert "`schedule`" in runbell("update", "a", "--cron", "61 * * * *", expect=2).stderr
    assert "Did you mean `timeout`" in runbell("update", "a", "--unset", "timout", expect=2).stderr
    assert "version 1, not 7" in runbell("disable", "a", "--if-version", 7, expect=1).stderr
    assert "1 MB" in runbell("update", "a", "--prompt-file", "-", stdin="x" * 2**21, expect=2).stderr
    assert "exists" in runbell("create", "a", "--every", "1h", *SHELL, expect=2).stderr
    assert path.read_bytes() == original
    assert list(runbell.tasks.iterdir()) == [path]


def test_update_can_mend_an_invalid_file(runbell):
    runbell.save("a", timout="5m")
    assert "a.md:4: `timout`" in runbell("list").stderr
    assert "a.md:4: `timout`" in runbell("check", expect=1).stdout
    task = runbell.json("update", "a", "--unset", "timout", "--set", "timeout=5m")
    assert (task["state"], task["timeout"], task["version"]) == ("active", "5m", 2)
    assert runbell.json("check", runbell.tasks / "a.md")[0]["ok"]


def test_check_fails_for_a_restriction_that_cannot_hold(runbell):
    runbell.save("a", permissions="read_only")
    assert "a.md:4: `permissions`" in runbell("check", "a", expect=1).stdout


def test_edit_saves_only_what_is_valid_and_loses_nothing(runbell):
    path, editor = runbell.save("a"), runbell.bin / "editor"
    editor.write_text('#!/bin/sh\nprintf -- "$NEW" > "$1"\n')
    editor.chmod(0o755)
    env = {"EDITOR": "editor", "TMPDIR": str(runbell.project)}
    refused = runbell("edit", "a", NEW="---\nschedule: soon\n---\nMy long prompt", expect=2, **env)
    (draft,) = runbell.project.rglob("task.md")
    assert str(draft) in refused.stderr
    assert ("My long prompt" in draft.read_text(), "echo hello" in path.read_text()) == (True, True)
    runbell("edit", "a", NEW="---\nschedule: daily\nengine: shell\n---\nnew", **env)
    assert runbell.json("get", "a")["prompt"] == "new"


def test_copy_move_and_delete(runbell):
    runbell.save("a")
    runbell("copy", "a", "b")
    runbell("move", "a", "c")
    assert "exists" in runbell("move", "b", "c", expect=2).stderr
    assert {task["name"]: task["state"] for task in runbell.json("list")} == {"b": "disabled", "c": "active"}
    runbell("delete", "b")
    assert [path.name for path in runbell.tasks.iterdir()] == ["c.md"]
    assert "no task named `b`" in runbell("get", "b", expect=2).stderr


def test_next_previews_a_schedule(runbell):
    asked = ("--timezone", "America/New_York", "--after", "2026-03-07T12:00:00-05:00", "--count", 2)
    assert runbell.json("next", "30 2 * * *", *asked) == [
        "2026-03-08T03:00:00-04:00",
        "2026-03-09T02:30:00-04:00",
    ]
    runbell("next", "-1 * * * *", expect=2)


def test_a_cron_without_a_zone_is_in_the_machines(runbell):
    runbell.save("a", schedule="0 13 * * *")
    (task,) = runbell.json("list", TZ="Asia/Kolkata")
    assert (task["timezone"], task["next_run"][10:]) == ("Asia/Kolkata", "T13:00:00+05:30")
    assert "Asia/Kolkata" in runbell("list", TZ="Asia/Kolkata").stderr


def test_config_keeps_comments_and_refuses_mistakes(runbell):
    config = runbell.home / "config.toml"
    config.write_text("# mine\nmax_concurrent = 2  # small laptop\n")
    runbell("config", "set", "max_concurrent", 3)
    runbell("config", "set", "defaults.timeout", "5m")
    assert "Did you mean `max_concurrent`" in runbell("config", "set", "max_concurent", 1, expect=2).stderr
    assert "`timeout`" in runbell("config", "set", "defaults.timeout", "soon", expect=2).stderr
    assert config.read_text() == '# mine\nmax_concurrent = 3  # small laptop\n\n[defaults]\ntimeout = "5m"\n'
    runbell.save("a")
    assert (runbell.json("config")["max_concurrent"], runbell.json("get", "a")["timeout"]) == (3, "5m")


def test_env_is_private_and_never_shows_a_value(runbell):
    runbell("env", "set", "KEY", stdin="s3cret\n")
    runbell("env", "set", "OTHER=1")
    runbell("env", "unset", "OTHER")
    assert runbell("env", "list").stdout == "KEY\n"
    assert (runbell.home / "env").stat().st_mode & 0o777 == 0o600
    (runbell.home / "env").write_text("A=1\n\nsk-s3cret\n")
    error = runbell("env", "list", expect=2).stderr
    assert ("env:3:" in error, "s3cret" in error) == (True, False)


def test_completion_offers_commands_and_task_names(runbell):
    runbell.save("standup")
    script = f"""
        eval "$('{PROGRAM}' completion bash)"
        COMP_WORDS=(runbell stat) COMP_CWORD=1; _runbell_completion '{PROGRAM}'
        COMP_WORDS=(runbell show sta) COMP_CWORD=2; _runbell_completion '{PROGRAM}'
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], env=runbell.env, capture_output=True, text=True)
    assert done.stdout.split() == ["status", "standup"]


def test_list_loads_no_parser_when_nothing_changed(runbell):
    runbell.save("a", schedule="@daily")
    runbell("list")
    command = [sys.executable, "-X", "importtime", "-m", "runbell", "list"]
    loaded = subprocess.run(command, env=runbell.env, capture_output=True, text=True, check=True).stderr
    assert "runbell.store.task_rows" in loaded
    assert not [name for name in ("ruamel", "cronsim", "psutil", "filelock", "dateutil") if name in loaded]


def test_a_new_preset_tells_of_the_rules_that_it_replaced(offline_user):
    keys = {"engine": "builtin", "permissions": "{preset: edit, deny_commands: [rm]}", "budget": "{usd: 2}"}
    offline_user.save("job", **keys)
    assert 'budget: {"usd":2.0}' in offline_user("get", "job").stdout
    assert "no longer" not in offline_user("update", "job", "--set", "permissions.preset=full").stderr
    assert "no longer has `deny_commands`" in offline_user("update", "job", "--permissions", "edit").stderr
