"""A Mac's branches, against simulated answers of its system. None of this has run on a Mac."""

import ctypes
import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from runbell.app.requests import run_control
from runbell.app.service.launchd import Launchd
from runbell.app.service.record import save_record
from runbell.app.setup import daemon_service
from runbell.app.setup.doctor import examine
from runbell.base.files import write_atomically
from runbell.base.macos import real_path
from runbell.engines.protocol import Blocked
from runbell.run.inputs.request import working_directory
from tests.clockwork import at
from tests.support import is_alive

POWER = "pmset -g systemstate"
AWAKE = "Current System Capabilities are: CPU Graphics Audio Network \nCurrent Power State: 4\n"
DARK = "Current System Capabilities are: CPU Network \nCurrent Power State: 4\n"


def test_a_dark_wake_counts_as_sleep(clock, mac):
    clock.save("late", schedule="daily at 9:00")
    clock.save("strict", schedule="daily at 9:00", missed="skip")
    mac[POWER] = DARK
    clock.run_through("09:00", "09:00:20", "09:01")
    assert clock.story() == ["09:00 pending"] * 2
    mac[POWER] = AWAKE
    clock.run_through("10:00")
    assert (clock.story("late"), clock.story("strict")) == (["09:00 completed"], ["09:00 skipped: missed"])


def test_a_person_can_start_a_run_in_a_dark_wake(clock, mac):
    clock.save("a")
    mac[POWER] = DARK
    run_control.run_now(clock.app, "a", clock.now)
    clock.run_through("08:00")
    assert clock.story() == ["08:00 completed"]


def test_a_dark_wake_that_goes_on_for_minutes_holds_nothing_back(clock, mac):
    clock.save("a", schedule="daily at 9:00")
    mac[POWER] = DARK
    for clock.now in range(int(at("09:00")), int(at("09:05")), 20):
        clock.tick()
    assert clock.story() == ["09:00 pending"]
    clock.run_through("09:05")
    assert clock.story() == ["09:00 completed"]


def test_a_mac_that_does_not_say_is_taken_to_be_awake(clock, mac):
    clock.save("a", schedule="daily at 9:00")
    clock.run_through("09:00")
    assert clock.story() == ["09:00 completed"]


def test_hosts_goes_by_the_name_that_no_network_changes(clock, mac, monkeypatch):
    mac["scutil --get LocalHostName"] = "Zoes-MacBook\n"
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="dhcp-17.cafe.example"))
    clock.app.reload_settings()
    hosts = {"own": "zoes-macbook", "local": "Zoes-MacBook.local", "given": "dhcp-17", "other": "nas"}
    for name, host in hosts.items():
        clock.save(name, hosts=f"[{host}]", schedule="daily at 9:00")
    assert [clock.task(name)["state"] for name in hosts] == ["active"] * 3 + ["other_host"]


@pytest.fixture
def any_case(mac, monkeypatch):
    """A disk that takes any letter case, and a C library that gives the stored one."""

    def realpath(path, buffer):
        stored = Path("/")
        for part in Path(os.fsdecode(path)).parts[1:]:
            names = [each for each in os.listdir(stored) if each.lower() == part.lower()]
            if not names:
                return None
            stored /= min(names, key=str.islower)
        buffer.value = os.fsencode(stored)
        return 1

    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(realpath=realpath))


def test_tasks_that_spell_one_folder_in_two_cases_take_turns(clock, any_case):
    for name in ("Site", "site"):
        (clock.user.project / name).mkdir(exist_ok=True)
        clock.save(
            f"in-{name.istitle()}", cwd=clock.user.project / name, engine="claude", schedule="0 9 * * *"
        )
    clock.tick("09:00")
    assert sorted(clock.story()) == ["09:00 pending: busy", "09:00 running"]


def test_a_run_starts_in_its_folder_as_the_disk_spells_it(user, any_case):
    for name in ("Site", "site"):
        (user.project / name).mkdir(exist_ok=True)
    spec = SimpleNamespace(cwd=str(user.project / "site"), cwd_is_private=False)
    assert working_directory(spec) == user.project / "Site"


def test_the_real_c_library_is_called_rightly(mac, tmp_path):
    (tmp_path / "日本語").mkdir()
    (tmp_path / "link").symlink_to("日本語")
    assert real_path(tmp_path / "link/not/yet") == tmp_path.resolve() / "日本語/not/yet"


def test_folders_that_the_privacy_rules_guard_are_named(clock, mac, monkeypatch):
    (folder := clock.user.user_home / "Documents" / "notes").mkdir(parents=True)
    clock.save("a", cwd=folder, schedule="daily at 9:00")
    clock.save("b", cwd=clock.user.project, schedule="daily at 9:00")
    save_record(clock.app.home, daemon_service.describe(clock.app.home, Launchd()))
    (note,) = (each for each in examine(clock.app.home, clock.now) if "macOS keeps" in each.message)
    assert note.message.startswith("macOS keeps ~/Documents/notes from a service")
    assert os.path.realpath(sys.executable) in note.fix

    def refuse(path):
        raise PermissionError(errno.EPERM, "Operation not permitted", path)

    with monkeypatch.context() as patch, pytest.raises(Blocked, match="Full Disk Access"):  # noqa: PT012
        patch.setattr(os, "scandir", refuse)
        working_directory(SimpleNamespace(cwd=str(folder), cwd_is_private=False))


@pytest.mark.parametrize(("is_offered", "calls"), [(True, ["full"] * 2), (False, ["full", "plain"] * 2)])
def test_a_file_and_its_folder_are_synced_past_the_drives_cache(tmp_path, monkeypatch, is_offered, calls):
    made = []

    def control(_, command):
        made.append("full" if command == 51 else command)
        if not is_offered:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: made.append("plain"))
    write_atomically(tmp_path / "a", b"text")
    assert made == calls


def test_the_database_is_synced_past_the_drives_cache(clock):
    assert clock.app.db.execute("PRAGMA fullfsync").fetchone()[0] == 1


@pytest.mark.parametrize("environ", ["return {}", "raise SystemError"])
def test_what_a_run_left_in_the_background_is_ended_although_its_variables_cannot_be_read(user, environ):
    supervisor = f"""
import subprocess, sys, psutil
from runbell.base.processes import end_own_tree
def environ(_): {environ}
subprocess.run(["sh", "-c", "sleep 600 >/dev/null & echo $!"], process_group=0)
sys.platform, psutil.Process.environ = "darwin", environ
end_own_tree(("RUN", "1"))"""
    left = subprocess.check_output([sys.executable, "-c", supervisor], env=user.env, start_new_session=True)
    assert not is_alive(int(left))
