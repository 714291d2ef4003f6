"""What newcomers get wrong, and what Runbell then tells them."""

import os

import pexpect
import pytest
from click.testing import CliRunner

from runbell.cli.main import runbell
from tests.support import write
from tests.user import PROGRAM, task_text


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("create a --schedule weekdays at 9:00 --prompt hi", "in quotes if it has a space"),
        ("next 0 9 * * *", 'runbell next "0 9'),
        ("pause standup", "runbell disable standup"),
        ("status standup", "runbell why standup"),
        ("ls", "Did you mean `list`?"),
        ("service status", "`runbell status`"),
        ("create a --worktree", "--set worktree=true"),
        ("list --home x", "runbell --home PATH list"),
        ("--json list", "runbell list --json"),
        ("next once --timezone PST", "is an abbreviation"),
        ("next 'daily at 9:00 PST'", "`America/New_York`"),
        ("next 'every morning'", "`every morning at 9:00`"),
        ("next '“daily at 9:00”'", "curly quotes"),
        ("create a --every 1h --prompt hi --set cron=x", "Did you mean `schedule`?"),
    ],
)
def test_a_usual_mistake_gets_its_fix(clock, line, fix):
    done = CliRunner().invoke(runbell, line)
    assert (done.exit_code, fix in done.stderr) == (2, True), done.stderr


def test_a_task_saved_as_text_is_named_and_a_note_is_left_alone(offline_user):
    user = offline_user
    write(user.tasks / "plain.txt", task_text("true"))
    write(user.tasks / "fenced.md", f"```markdown\n{task_text('true')}```")
    write(user.tasks / "notes.txt", "Ideas, d\xe9j\xe0 vu".encode("latin-1"))
    os.mkfifo(user.tasks / "pipe.txt")
    errors = {task["name"]: task["error"] for task in user.json("list")}
    assert set(errors) == {"fenced", "plain.txt"}
    assert ("must end in `.md`" in errors["plain.txt"], "Remove the ```" in errors["fenced"]) == (True, True)
    user("uninstall", "--purge", "--yes")
    assert (user.tasks / "notes.txt").exists()


def test_saving_warns_of_what_a_run_would_meet(offline_user):
    server = "mcp={tracker: {url: 'https://example.com/{env:TRACKER_KEY}'}}"
    said = offline_user(
        "create", "a", "--every", "1h", "--prompt", "hi", "--timeout", "30", "--set", server
    ).stderr
    for warning in ("No agent was found", "For minutes, write `30m`", "TRACKER_KEY is not set"):
        assert warning in said


@pytest.mark.slow
def test_what_the_shell_gained_after_the_daemon_started_is_named(user):
    user("start")
    write(user.user_home / "bin/claude", "#!/bin/sh\necho 1.0").chmod(0o755)
    later = {"PATH": f"{user.bin}:{user.user_home / 'bin'}", "GEMINI_API_KEY": "made-up"}
    said = user("engines", **later).stderr
    assert "This shell finds claude, but runs get another PATH. Use `runbell stop`" in said
    assert "Only this shell has GEMINI_API_KEY" in said
    user("stop")
    user("start", **later)
    assert user("engines", **later).stderr == ""


@pytest.mark.slow
def test_a_new_task_avoids_an_agent_that_was_signed_out(user):
    user.save("tried")
    user("run", "tried", "--wait")
    user.execute("UPDATE runs SET engine = 'codex', status = 'blocked', reason = 'auth', error = 'No login.'")
    for name in ("codex", "claude"):
        write(user.bin / name, "#!/bin/sh\necho 1.0").chmod(0o755)
    assert user.json("create", "a", "--every", "1h", "--prompt", "hi")["engine"] == "claude"
    assert "The last run on codex was blocked" in user("update", "a", "--engine", "codex").stderr
    assert "In run 1: No login." in user("doctor", expect=None).stdout


@pytest.mark.slow
def test_the_morning_after_a_quiet_night_leads_to_the_work_that_waits(user):
    user.git("init")
    user.commit("first", {"a": "a"})
    user.save(
        "tidy", '[ "$RUNBELL_RUN" != 1 ] || touch made', cwd=user.project, worktree="true", verify="ls x"
    )
    for _ in range(2):
        user("run", "tidy", "--wait", expect=1)
    assert "`runbell diff 1`" in user("diff", "tidy").stderr

    terminal = pexpect.spawn(str(PROGRAM), ["apply", "1"], env=user.env, encoding="utf-8", timeout=60)
    terminal.expect("ended as failed: verify.*Go on")
    assert not (user.project / "made").exists()
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)

    assert user.json("show", 1)["applied"] == user.git("rev-parse", "HEAD")
    assert "diff 1" not in user("diff", "tidy").stderr
    pexpect.run(f"{PROGRAM} show 2", env=user.env)
    assert [run["id"] for run in user.json("inbox")] == [1]
