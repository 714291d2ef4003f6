"""Each finding of `doctor`, and that its fix is one."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from runbell.app.setup.doctor import engines, examine, files
from tests.service.scenes import install
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow


def trouble(user, **env):
    """The errors, which decide the exit code."""
    done = user.json("doctor", expect=None, **env)
    assert all(finding["fix"] for finding in done if finding["level"] != "ok")
    return [finding for finding in done if finding["level"] == "error"]


def follow(user, finding):
    """Type the last command that the fix names."""
    user(*shlex.split(re.findall(r"`runbell ([^`]+)`", finding["fix"])[-1]))


def found(clock, topic):
    """In this process, at the test's time."""
    return [finding for finding in examine(clock.app.home, clock.now) if finding.topic == topic]


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_a_new_home_has_nothing_wrong(offline_user):
    said = offline_user("doctor").stdout
    assert "Nothing is wrong" in said
    assert "-> Use `runbell service install`" in said
    assert f"engine shell: {offline_user.bin}/bash (GNU bash" in said


def test_tasks_without_a_daemon(user):
    user.save("a", schedule="@yearly")
    assert "1 to fix" in user("doctor", expect=1).stdout
    [finding] = trouble(user)
    follow(user, finding)
    assert trouble(user) == []


def test_a_pause_without_an_end(offline_user):
    offline_user("pause")
    [finding] = trouble(offline_user)
    follow(offline_user, finding)
    offline_user("pause", "--until", "1d")
    assert trouble(offline_user) == []


def test_tasks_that_will_not_run(clock):
    clock.save("invalid", schedule="sometimes")
    clock.save("it fails", "false", schedule="@hourly", pause_after=1)
    clock.save("blocked", schedule="@hourly", cwd=clock.user.project, worktree="true")
    clock.save("moved", cwd="~/gone")
    clock.save("asks", schedule="30 8 * * *", missed="ask")
    clock.save("overdue", schedule="1 9 * * *")
    clock.run_through("09:00")
    clock.now += 600
    told = {finding.subject: f"{finding.message} {finding.fix}" for finding in found(clock, "task")}
    expected = {
        "invalid": r"Invalid: .*sometimes.*`runbell edit invalid`",
        "it fails": r"Paused after 1 failed run\. .*`runbell reset 'it fails'`",
        "blocked": r"blocked \(worktree\).*git init.*`runbell run blocked --wait`",
        "moved": r"gone, is missing.*`runbell update moved --cwd DIR`",
        "asks": r"missed at Mon 2030-01-07 08:30 .*`runbell missed`",
        "overdue": r"Overdue since Mon 2030-01-07 09:01\. Use `runbell start`",
    }
    assert told.keys() == expected.keys()
    assert [told[name] for name, pattern in expected.items() if not re.search(pattern, told[name])] == []


def test_a_clock_that_was_set_back(clock):
    clock.save("a", schedule="@hourly")
    clock.run_through("2031-01-01T09:00", "10:00")
    [finding] = found(clock, "task")
    assert "nothing runs until Wed 2031-01-01 10:00" in finding.message
    assert "`runbell reset a`" in finding.fix


def test_an_engine_is_looked_for_on_the_daemons_path_and_not_the_shells(user):
    theirs = program(user.user_home / "tools", "opencode", "echo 1.2.3")
    path = f"{theirs.parent}:{user.bin}"
    user.save("a", engine="opencode")
    user("start")
    [finding] = trouble(user, PATH=path)
    assert f"not found on the PATH searched: {user.bin}. Needed by a." in finding["message"]
    user("stop")
    user("start", PATH=path)
    assert f"engine opencode: {theirs} (1.2.3)" in user("doctor").stdout


@pytest.mark.parametrize(
    ("script", "message"),
    [("echo 'node: not found' >&2; exit 127", "code 127: node: not found"), ("sleep 600", "gave no answer")],
)
def test_an_agent_that_cannot_tell_its_version(clock, monkeypatch, script, message):
    if "sleep" in script:
        monkeypatch.setattr(engines, "VERSION_TIMEOUT_SECONDS", 1)
    program(clock.user.bin, "opencode", f'echo $$ > "$HOME/pid"; {script}')
    clock.save("a", engine="opencode")
    [finding] = [each for each in found(clock, "engine") if each.level == "error"]
    assert message in finding.message
    assert "npm install" in finding.fix
    assert not is_alive(int((clock.user.user_home / "pid").read_text()))


@pytest.mark.parametrize(
    ("name", "content", "topic", "cause"),
    [
        ("config.toml", "max_concurrent = ", "config", "config.toml"),
        ("config.toml", "[defaults]\ntimeout = 'soon'", "config", "timeout"),
        ("env", "A=1\nmade-up secret", "env", "env:2"),
        ("runbell.db", "not a database" * 999, "database", "is damaged"),
    ],
    ids=["toml", "defaults", "env", "database"],
)
def test_a_broken_file_is_named_and_the_other_checks_go_on(offline_user, name, content, topic, cause):
    offline_user.home.chmod(0o700)
    (offline_user.home / name).touch(0o600)
    (offline_user.home / name).write_text(content)
    said = offline_user("doctor", expect=1).stdout
    assert re.search(rf"error +{topic}: .*{cause}.*\n +-> ", said)
    assert "disk:" in said
    assert "made-up" not in said
    assert (offline_user.home / name).read_text() == content


def test_damage_that_only_an_integrity_check_finds(offline_user):
    offline_user.save("a")
    offline_user("list")
    with (offline_user.home / "runbell.db").open("r+b") as file:
        file.seek(36)  # the header's count of free pages
        file.write((7).to_bytes(4, "big"))
    offline_user("list")
    [finding] = trouble(offline_user)
    assert "is damaged" in finding["message"]
    assert "backup" in finding["fix"]


def test_files_open_to_other_users(offline_user):
    offline_user("env", "set", "A", "1")
    offline_user("list")
    offline_user.home.chmod(0o755)
    (offline_user.home / "env").chmod(0o644)
    findings = trouble(offline_user)
    assert {finding["topic"] for finding in findings} == {"home", "env"}
    for finding in findings:
        subprocess.run(shlex.split(finding["fix"]), check=True)
    assert trouble(offline_user) == []


def test_little_room_on_the_disk(clock, monkeypatch):
    monkeypatch.setattr(files, "LEAST_FREE_BYTES", shutil.disk_usage(clock.user.home).total + 1)
    [finding] = found(clock, "disk")
    assert finding.level == "error"
    assert "runbell forget" in finding.fix


def test_a_daemon_that_is_held_up(user):
    user("start")
    runs = user.home / "runs"
    runs.rmdir()
    runs.touch()
    user.save("a", schedule="once")
    [finding] = wait_for(lambda: trouble(user), "the daemon to be held up")
    assert f"Scheduling is held up: [Errno 20] Not a directory: '{runs}" in finding["message"]
    runs.unlink()
    assert user.finished("a")["status"] == "completed"
    wait_for(lambda: not trouble(user), "the finding to go")


def test_a_service_that_will_not_start(systemd_user):
    user = systemd_user
    file = Path(install(user)["file"])
    for harmed, message in [
        (file.parent / "default.target.wants" / file.name, "will not start it at login"),
        (file, "is gone"),
    ]:
        assert trouble(user) == []
        harmed.unlink()
        [finding] = trouble(user)
        assert message in finding["message"]
        assert finding["fix"] == "Use `runbell service install`."
        install(user)
    (user.user_home / "refuse-show").touch()
    [finding] = trouble(user)
    assert "systemd cannot be reached" in finding["message"]


def test_a_daemon_outside_its_service_and_keys_that_the_service_lacks(systemd_user):
    user = systemd_user
    install(user)
    user("stop")
    (user.user_home / "refuse-start").touch()
    user("start")
    said = user("doctor", ACME_API_KEY="made-up").stdout
    assert "started outside it" in said
    assert "Only this shell has ACME_API_KEY" in said
    (user.user_home / "refuse-start").unlink()
    user("stop")
    user("start")
    assert "started outside it" not in user("doctor").stdout
