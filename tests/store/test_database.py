import sqlite3
from contextlib import closing

import pytest

from runbell.app.context import App
from runbell.base.home import Home
from runbell.store import database, history
from runbell.store.migrations import MIGRATIONS

pytestmark = pytest.mark.slow


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (cut_in_half, "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(b"not a database" * 999), "is damaged"),
        (from_the_future, "newer Runbell"),
    ],
    ids=["cut", "emptied", "overwritten", "newer"],
)
def test_a_damaged_or_newer_database_is_refused_and_left_alone(user, harm, message):
    user.save("a", "touch ran", schedule="once", cwd=user.project)
    user("list")
    path = user.home / "runbell.db"
    harm(path)
    harmed = path.read_bytes()
    for command in ("list", "serve"):
        assert message in user(command, expect=1).stderr
    assert path.read_bytes() == harmed
    assert not (user.project / "ran").exists()


def test_a_migration_backs_up_first_and_keeps_the_history(clock, monkeypatch):
    clock.save("a", schedule="once")
    clock.run_through("08:00")
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, "ALTER TABLE runs ADD COLUMN extra"])
    upgraded = App(Home(clock.user.home))
    assert upgraded.db.execute("SELECT status, extra FROM runs").fetchall() == [("completed", None)]
    with closing(sqlite3.connect(clock.user.home / f"runbell.db.format-{len(MIGRATIONS)}.bak")) as backup:
        assert backup.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        assert history.latest(backup, "a").status == "completed"


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    path = tmp_path / "runbell.db"
    database.open_database(path).close()
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", [*MIGRATIONS, "DROP TABLE runs; SELECT * FROM nothing"])
        with pytest.raises(sqlite3.OperationalError):
            database.open_database(path, migrate=True)
    assert history.recent(database.open_database(path), None, 1) == []


def test_a_new_database_does_not_take_an_old_runs_result(clock):
    clock.save("a", "true", schedule="once")
    clock.run_through("08:00")
    clock.app.db.close()
    clock.app.home.database.unlink()
    clock.restart()
    clock.save("a", "false", schedule="once")
    clock.run_through("08:00")
    assert clock.story() == ["08:00 failed: error"]
