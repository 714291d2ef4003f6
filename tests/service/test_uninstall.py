"""`runbell uninstall`."""

import pytest

from tests.service.scenes import install, release, start_held, units
from tests.support import is_alive

pytestmark = pytest.mark.slow


def test_without_purge_the_service_goes_and_tasks_history_and_runs_stay(systemd_user):
    user = systemd_user
    install(user)
    start_held(user)
    said = user("uninstall").stdout
    assert (units(user), user.json("status")["running"]) == ([], False)
    assert "Kept ~/.runbell" in said
    assert "To remove the program itself" in said
    assert release(user)["status"] == "completed"
    assert [task["name"] for task in user.json("list")] == ["held"]


def test_purge_ends_runs_removes_all_data_and_lists_the_branches_that_stay(systemd_user):
    user = systemd_user
    install(user, "--save-keys", ACME_API_KEY="made-up")
    user("config", "set", "max_concurrent", "2")
    user.save("private", "pwd; touch note")
    work = user.user_home / user.json("run", "private", "--wait")["output"].strip()
    (work / "read-only" / "inner").mkdir(parents=True)
    (work / "read-only").chmod(0o500)
    (work / "link").symlink_to(user.project)
    user.git("init")
    user.save("edit", "touch made", cwd=user.project, worktree="true")
    user("run", "edit", "--wait")
    script = start_held(user)

    said = user("uninstall", "--purge", "--yes").stdout
    assert "Cancelled 1 run." in said
    assert "schedule/edit/run-2 (task edit, in ~/my project)" in said
    assert (is_alive(script), units(user)) == (False, [])
    assert not user.home.exists()
    assert not (user.user_home / ".local/share/runbell").exists()
    assert (user.project / "starts").exists()


def test_purge_needs_a_yes(offline_user):
    task = offline_user.save("a")
    assert "Add --yes" in offline_user("uninstall", "--purge", expect=2).stderr
    assert task.exists()


def test_purge_keeps_what_runbell_did_not_make(offline_user):
    user = offline_user
    linked = user.save("a").rename(user.project / "a.md")
    user.tasks.rmdir()
    user.tasks.symlink_to(user.project)
    (user.home / "notes.txt").touch()
    (user.home / "editors" / "0123456789abcdef").mkdir(parents=True)
    (user.home / "oauth").mkdir()
    for own in ("oauth/tokens.json", "lookout.lock", "runbell-damaged-1.db"):
        (user.home / own).touch()
    user("list")
    assert "Kept ~/.runbell/notes.txt" in user("uninstall", "--purge", "--yes").stdout
    assert [path.name for path in user.home.iterdir()] == ["notes.txt"]
    assert linked.exists()


def test_purge_refuses_a_folder_that_is_no_home(offline_user):
    user = offline_user
    (user.project / "config.toml").touch()
    assert "Check --home" in user("--home", ".", "uninstall", "--purge", "--yes", expect=2).stderr
    assert [path.name for path in user.project.iterdir()] == ["config.toml"]


def test_purge_ends_a_run_even_if_the_database_is_damaged(user):
    script = start_held(user)
    user("stop")
    (user.home / "runbell.db").write_bytes(b"not a database" * 999)
    assert "cannot be listed" in user("uninstall", "--purge", "--yes").stderr
    assert (is_alive(script), user.home.exists()) == (False, False)


def test_with_nothing_installed_nothing_is_made(offline_user):
    absent = offline_user.user_home / "absent"
    assert "No service is installed" in offline_user("--home", absent, "uninstall", "--purge").stdout
    assert not absent.exists()
