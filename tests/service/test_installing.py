"""`service install` and `service uninstall`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.service.scenes import copy_of_runbell, install, release, start_held, units
from tests.service.systemd import read_unit
from tests.support import is_alive
from tests.user import PROGRAM

pytestmark = pytest.mark.slow

NOTICE = "Nothing will start tasks after a reboot"


def managed_pid(user, name="runbell"):
    return int((user.user_home / f"{name}.service.pid").read_text())


def test_the_service_takes_over_from_a_daemon_and_leaves_its_run_going(systemd_user, analyze):
    user = systemd_user
    script, earlier = start_held(user), user.json("status")["pid"]
    installed = install(user)
    assert read_unit(analyze, installed["file"], user.user_home).complaints == ""
    assert (Path(installed["file"]).parent / "default.target.wants/runbell.service").exists()
    assert earlier != installed["pid"] == managed_pid(user) == user.json("status")["pid"]

    assert "Removed the service" in user("service", "uninstall").stdout
    assert (units(user), user.json("status")["running"], is_alive(script)) == ([], False, True)
    assert release(user)["output"] == "the answer\n"
    assert "No service is installed" in user("service", "uninstall").stdout


def test_runs_get_the_path_of_the_shell_that_installed_it(systemd_user):
    user = systemd_user
    tools = user.user_home / "my $tools 100%"
    tools.mkdir()
    (tools / "greet").symlink_to(shutil.which("echo"))
    install(user)
    user.save("a", "command -v greet")
    assert user.json("run", "a", "--wait", expect=1)["status"] == "failed"
    install(user, PATH=f"{tools}:{user.bin}")
    # Started again from a shell without it, and so through the service.
    user("stop")
    assert user.json("run", "a", "--wait")["output"] == f"{tools}/greet\n"
    assert user.json("status")["pid"] == managed_pid(user)


def test_keys_are_named_and_saved_only_on_request_and_never_in_the_unit(systemd_user):
    user, secret = systemd_user, "made-up 'key' $A \\n"
    user.save("a", 'printf %s "$ACME_API_KEY"')
    said = user("service", "install", "--force", ACME_API_KEY=secret, DATABASE_URL="made-up").stderr
    assert "The service will lack DATABASE_URL." in said
    assert "Runs will not get ACME_API_KEY" in said
    assert "loginctl enable-linger" in said
    assert user.json("run", "a", "--wait")["output"] == ""

    assert install(user, "--save-keys", ACME_API_KEY=secret)["saved_keys"] == ["ACME_API_KEY"]
    assert user.json("run", "a", "--wait")["output"] == secret
    assert (user.home / "env").stat().st_mode & 0o777 == 0o600
    assert "made-up" not in said + units(user)[0].read_text() + (user.home / "service.json").read_text()


@pytest.mark.parametrize(("answer", "saved"), [("y", True), ("", False)])
def test_a_terminal_is_asked_about_keys(systemd_user, answer, saved):
    keyboard, terminal = os.openpty()
    with open(keyboard, "w") as keys, open(terminal) as stdin:
        print(answer, file=keys, flush=True)
        command = [PROGRAM, "service", "install", "--force"]
        env = systemd_user.env | {"ACME_API_KEY": "made-up"}
        done = subprocess.run(command, env=env, stdin=stdin, capture_output=True, text=True, check=True)
    assert "Only this shell has ACME_API_KEY" in done.stderr
    assert ("ACME_API_KEY" in systemd_user("env", "list").stdout) == saved


def test_a_copy_in_a_cache_is_refused_and_if_forced_its_loss_is_told(systemd_user):
    user, cache = systemd_user, systemd_user.user_home / ".cache"
    cached = copy_of_runbell(cache / "uv")
    assert f"{cache}, which may be cleaned" in user("service", "install", expect=1, **cached).stderr
    assert units(user) == []

    install(user, **cached)
    user("stop")
    shutil.rmtree(cache)
    assert user.json("status")["service"] == "broken"
    created = user("create", "a", "--every", "1h", "--engine", "shell", "--prompt", "true")
    assert f"{cache}/uv/runbell is gone" in created.stderr
    assert user.json("status")["running"] is True


@pytest.mark.parametrize("has_systemctl", [True, False])
def test_an_unreachable_manager_changes_nothing(user, analyze, has_systemctl):
    if has_systemctl:  # The real one: without XDG_RUNTIME_DIR it has no manager to talk to.
        (user.bin / "systemctl").symlink_to(shutil.which("systemctl"))
    pid = user.json("start")["pid"]
    said = user("service", "install", "--force", "--save-keys", expect=1, ACME_API_KEY="made-up").stderr
    assert "systemd cannot be reached, so nothing was changed" in said
    assert "runbell serve" in said
    status = user.json("status")
    assert (status["pid"], status["service"], units(user)) == (pid, "none", [])
    assert not (user.home / "env").exists()


@pytest.mark.parametrize("verb", ["enable", "start"])
def test_an_install_that_fails_halfway_is_undone(systemd_user, verb):
    user = systemd_user
    user("start")
    (user.user_home / f"refuse-{verb}").touch()
    said = user("service", "install", "--force", expect=1).stderr
    assert "The service was not installed" in said
    assert "refused by the test" in said
    status = user.json("status")
    assert (status["running"], status["service"], units(user)) == (True, "none", [])


@pytest.mark.parametrize("verb", ["enable", "start"])
def test_a_reinstall_that_fails_keeps_the_earlier_service(systemd_user, verb):
    user = systemd_user
    file = Path(install(user)["file"])
    before = units(user), file.read_text()
    (user.user_home / f"refuse-{verb}").touch()
    said = user("service", "install", "--force", expect=1, PATH=f"/new:{user.bin}").stderr
    assert "The earlier one was kept" in said
    assert (units(user), file.read_text()) == before
    assert user.json("status")["running"] is True


def test_status_create_and_list_tell_of_the_reboot_until_a_service_is_installed(systemd_user):
    user = systemd_user

    def notices(name):
        created = user("create", name, "--every", "1h", "--engine", "shell", "--prompt", "true")
        return [NOTICE in said for said in (created.stderr, user("list").stderr, user("status").stdout)]

    assert notices("a") == [True] * 3
    install(user)
    assert notices("b") == [False] * 3
    user("service", "uninstall")
    assert notices("c") == [True] * 3


def test_each_home_has_a_service_of_its_own_which_can_be_removed_without_the_home(systemd_user):
    user, other = systemd_user, {"RUNBELL_HOME": str(systemd_user.user_home / "it's 100% $other")}
    first, second = install(user), install(user, **other)
    assert user.json("status", **other)["pid"] == managed_pid(user, second["name"]) != first["pid"]
    user("stop", **other)
    shutil.rmtree(other["RUNBELL_HOME"])
    user("service", "uninstall", **other)
    assert {unit.name for unit in units(user)} == {"runbell.service"}
    assert user.json("status")["pid"] == first["pid"]


def test_a_moved_config_folder_leaves_one_service(systemd_user):
    user, moved = systemd_user, systemd_user.user_home / "settings"
    install(user)
    file = Path(install(user, XDG_CONFIG_HOME=str(moved))["file"])
    assert file.is_relative_to(moved)
    assert {unit.resolve() for unit in units(user)} == {file}
    user("service", "uninstall")
    assert (units(user), file.exists()) == ([], False)


def test_a_value_that_no_service_file_can_hold_is_named(systemd_user):
    said = systemd_user("service", "install", "--force", expect=2, CODEX_HOME="/a\nb").stderr
    assert "CODEX_HOME holds a control character" in said
    assert units(systemd_user) == []


def test_a_run_may_not_install_or_uninstall(systemd_user):
    systemd_user.save("a", f'"{PROGRAM}" service install --force 2>&1; "{PROGRAM}" uninstall 2>&1')
    run = systemd_user.json("run", "a", "--wait", expect=1)
    assert run["output"].count("Only a person may set up, start or stop Runbell") == 2
    assert units(systemd_user) == []
