"""A new release is put in the old one's place under a running daemon and a running run."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress

import httpx2
import pytest

from runbell.store.migrations import MIGRATIONS
from tests.service.scenes import HELD, copy_of_runbell, install, release, start_held
from tests.support import is_alive, wait_for, write
from tests.user import task_text

pytestmark = pytest.mark.slow


def upgrade(folder, *, with_migration):
    shutil.rmtree(folder)
    copy_of_runbell(folder, "99.0.0")
    if with_migration:
        with (folder / "runbell/store/migrations.py").open("a") as file:
            file.write('MIGRATIONS.append("CREATE TABLE added (value)")\n')


@pytest.mark.parametrize("with_migration", [False, True])
@pytest.mark.parametrize("with_service", [False, True])
def test_an_upgrade_loses_neither_the_daemon_nor_the_run(
    systemd_user, tmp_path, with_service, with_migration
):
    user = systemd_user
    user.env |= copy_of_runbell(tmp_path / "site")
    if with_service:
        install(user)
    user.save("later", schedule="every 1h")
    script, old = start_held(user), user.json("status")

    upgrade(tmp_path / "site", with_migration=with_migration)
    # Even a command that only reads has to migrate. Otherwise it takes one that gives the daemon work.
    user(*(["list"] if with_migration else ["enable", "later"]))
    new = user.json("status")
    assert (new["running"], new["version"], new["next_run"]) == (True, "99.0.0", old["next_run"])
    wait_for(lambda: not is_alive(old["pid"]), "the old daemon to leave")
    if with_service:
        assert new["pid"] == int((user.user_home / "runbell.service.pid").read_text())
    assert release(user)["output"] == "the answer\n"
    assert user.appeared("starts") == str(script)
    with closing(sqlite3.connect(user.home / "runbell.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + with_migration,)


def test_a_request_to_the_old_daemon_brings_up_the_new_one(user, tmp_path):
    user.env |= copy_of_runbell(tmp_path / "site")
    url = user.json("start")["url"]
    upgrade(tmp_path / "site", with_migration=True)

    def is_served_by_the_new_one():
        with suppress(httpx2.HTTPError):
            is_healthy = httpx2.get(f"{url}/healthz", trust_env=False, timeout=30).is_success
            return is_healthy and "99.0.0" in (user.home / "daemon.json").read_text()

    assert wait_for(is_served_by_the_new_one, "the new daemon")


def test_until_it_is_replaced_the_old_daemon_goes_on_without_the_new_releases_code(user, tmp_path):
    user.env |= copy_of_runbell(tmp_path / "site")
    old = user.json("start")["pid"]
    upgrade(tmp_path / "site", with_migration=True)
    # Half of one release need not fit half of another.
    for module in (tmp_path / "site").rglob("*.py"):
        with module.open("a") as file:
            file.write('assert "serve" not in __import__("sys").orig_argv\n')
    user.save("agent", engine="opencode", schedule="once", until="2040-01-01")
    for name, schedule in {
        "cron": "0 0 1 1 *",
        "rule": "RRULE:FREQ=YEARLY",
        "words": "daily at 9:00",
    }.items():
        user.save(name, f"echo ran > {name}", schedule=schedule, start_now="true", cwd=user.project)
        user.appeared(name)
    assert is_alive(old)
    assert "held up" not in (user.home / "daemon.log").read_text()


def test_a_run_ends_well_although_the_release_that_started_it_is_gone(user, tmp_path):
    start_held(user, **copy_of_runbell(tmp_path / "site"))
    user("stop")
    shutil.rmtree(tmp_path / "site")
    assert release(user)["output"] == "the answer\n"


def test_so_does_a_run_in_a_worktree(user, tmp_path):
    user.git("init", "-q")
    user.commit("first", {"a": "a"})
    script = f'echo new > a; cd "{user.project}"; {HELD}'
    user.save("held", script, cwd=user.project, worktree="true")
    user("run", "held", **copy_of_runbell(tmp_path / "site"))
    user.appeared("starts")
    user("stop")
    shutil.rmtree(tmp_path / "site")
    run = release(user)
    assert (run["status"], user.git("show", f"{run['branch']}:a")) == ("completed", "new")


def test_a_service_that_starts_an_older_copy_is_passed_over_and_reported(systemd_user, tmp_path):
    user = systemd_user
    install(user, **copy_of_runbell(tmp_path / "site", "0.0.1"))
    assert "Version 0.0.1 is running" in user("doctor", expect=1).stdout
    assert user.json("start")["version"] != "0.0.1"
    assert "It starts an older or broken copy" in user("doctor", expect=1).stdout
    install(user)
    user("doctor")


def test_a_daemon_that_needs_more_code_after_an_upgrade_becomes_the_new_release(user, tmp_path):
    user.env |= copy_of_runbell(tmp_path / "site")
    old = user.json("start")["pid"]
    upgrade(tmp_path / "site", with_migration=False)
    # The code for a repository's prompt files is loaded only when a task has one.
    folder = write(user.project / ".runbell/tasks/b.md", task_text("", prompt_file="b.md")).parent
    write(user.home / "config.toml", f'[sources.team]\npath = "{folder}"\n')
    wait_for(lambda: "99.0.0" in (user.home / "daemon.json").read_text(), "the new release")
    user.save("a", "echo ran > proof", schedule="every 1h", start_now="true", cwd=user.project)
    user.appeared("proof")
    assert json.loads((user.home / "daemon.json").read_text())["pid"] == old
