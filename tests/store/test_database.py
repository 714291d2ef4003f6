import itertools
import shutil
import sqlite3
from contextlib import closing

import pytest

from runbell.app.context import App
from runbell.base.home import Home
from runbell.store import database, history
from runbell.store.migrations import MIGRATIONS
from tests.service.scenes import copy_of_runbell
from tests.support import is_alive, wait_for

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


def test_a_daemon_does_not_start_on_a_database_that_is_partly_zeroed(offline_user):
    user = offline_user
    user("list")
    with closing(sqlite3.connect(path := user.home / "runbell.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'run_texts'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    said = user("start", expect=1).stderr
    assert ("is damaged" in said, "runbell restore" in said) == (True, True)


def test_other_tables_under_a_known_number_are_named_and_a_working_daemon_is_left_running(user, tmp_path):
    user.save("a")
    pid = user.json("start", **copy_of_runbell(tmp_path / "older", "0.0.1"))["pid"]
    user.execute("PRAGMA user_version = 2")
    for command in ("list", "start"):
        assert "other tables than its format's number says" in user(command, expect=1).stderr
    assert is_alive(pid)
    user.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    user.execute("ALTER TABLE tasks DROP COLUMN summary")
    for command in ("list", "start"):
        said = user(command, expect=1).stderr
        assert ("other tables" in said, "summary" in said, "free space" in said) == (True, True, False)
    assert is_alive(pid)


def test_what_a_person_added_to_the_database_is_no_fault(clock):
    clock.user.execute("CREATE INDEX mine ON runs (engine)")
    clock.restart()
    clock.save("a", schedule="once")
    clock.run_through("08:00")
    assert clock.story() == ["08:00 completed"]


@pytest.mark.parametrize("is_replaced", [True, False])
def test_the_log_that_a_crash_left_is_played_only_into_its_own_database(clock, tmp_path, is_replaced):
    def add(count):
        with database.transaction(db):
            for _ in range(count):
                database.set_meta(db, f"note {next(numbers):04}", "x" * 200)

    db, crashed = clock.app.db, Home(tmp_path / "crashed")
    numbers = itertools.count()  # in order, so that the log holds only the table's last pages
    add(1)
    database.copy_database(db, backup := tmp_path / "backup.db")
    add(500)
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    add(50)
    crashed.create()
    shutil.copy(f"{clock.app.home.database}-wal", log := crashed.root / "runbell.db-wal")

    def is_newer_once_copied():
        shutil.copy(backup if is_replaced else clock.app.home.database, crashed.database)
        return crashed.database.stat().st_ctime_ns > log.stat().st_mtime_ns

    wait_for(is_newer_once_copied, "the clock of files to move")
    with closing(App(crashed).db) as opened:
        assert database.integrity_faults(opened) == []
        count = database.first_value(opened, "SELECT count(*) FROM meta WHERE key LIKE 'note %'")
    assert (count, (crashed.root / "runbell.db-wal.bak").exists()) == (1 if is_replaced else 551, is_replaced)


def test_a_backup_copied_over_the_database_of_a_killed_daemon_is_what_opens(user, tmp_path):
    def rest():
        wait_for(lambda: not (user.home / "runbell.db-wal").stat().st_size, "the daemon to empty its log")

    user.save("a")
    first = user.json("run", "a", "--wait")["id"]
    rest()
    shutil.copy(path := user.home / "runbell.db", backup := tmp_path / "backup.db")
    user("run", "a", "--wait")
    rest()
    user.end_everything()
    shutil.copy(backup, path)
    assert [run["id"] for run in user.json("runs")] == [first]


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
