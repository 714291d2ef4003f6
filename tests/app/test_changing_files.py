"""Timers and history while task files are edited, broken, moved and removed."""

import os

import pytest

from runbell.app.edits import task_edits
from runbell.app.runs import retention
from runbell.app.views import task_views
from runbell.base.errors import BadInput, VersionConflict
from tests.clockwork import at
from tests.user import task_text

pytestmark = pytest.mark.slow


def test_after_a_schedule_edit_the_old_slot_does_not_fire(clock):
    clock.now = at("2030-01-11T12:00")
    clock.save("a", schedule="0 7 * * *")
    clock.save("a", schedule="0 7 * * 1-5")
    clock.run_through("2030-01-12T07:00")
    assert clock.story() == []


def test_editing_anything_else_leaves_the_next_slot(clock):
    clock.save("a", schedule="every 90m")
    clock.tick("08:45")
    clock.save("a", "echo other", schedule="Every  90m", timeout="5m", timezone="Asia/Tokyo")
    assert clock.task("a")["next_run"] == "2030-01-07T18:30:00+09:00"


def test_slots_owed_when_a_task_is_switched_off_are_recorded_and_not_run_later(clock):
    clock.save("a", schedule="@hourly")
    task_edits.set_enabled(clock.app, "a", False, at("10:30"))
    task_edits.set_enabled(clock.app, "a", True, at("12:30"))
    clock.run_through("12:30", "13:00")
    assert clock.story() == ["09:00 skipped: withdrawn x2", "13:00 completed"]


@pytest.mark.parametrize("change", [{("enabled",): False}, {("schedule",): "@daily"}])
def test_a_pending_run_is_withdrawn_when_its_task_changes(clock, change):
    clock.save("a", schedule="0 9 * * *", jitter="30d")
    clock.tick("09:00")
    task_edits.update(clock.app, "a", change, None, clock.now)
    assert clock.story() == ["09:00 skipped: withdrawn"]


def test_a_pending_run_gets_the_prompt_as_it_is_at_its_turn(clock, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 0.5)
    clock.save("a", "exit 1", schedule="0 9 * * *", jitter="2m")
    clock.tick("09:00")
    clock.save("a", "exit 0", schedule="0 9 * * *", jitter="2m")
    clock.run_through("09:01")
    assert clock.story() == ["09:00 completed"]


@pytest.mark.parametrize("caught", ["", "---\nsched", None])
def test_a_file_caught_mid_save_keeps_its_timer(clock, caught):
    path = clock.save("a", schedule="every 1h")
    whole = path.read_text()
    path.unlink() if caught is None else path.write_text(caught)
    clock.run_through("09:00")
    (path.parent / ".draft").write_text(whole)
    os.replace(path.parent / ".draft", path)
    clock.run_through("09:00:01", "10:00")
    assert clock.story() == ["09:00 completed", "10:00 completed"]


@pytest.mark.parametrize("meanwhile", [None, "---\nsched"])
def test_a_waiting_run_with_no_later_slot_outlasts_its_file_being_away(clock, meanwhile):
    clock.configure("max_concurrent = 1")
    clock.save_held("busy", schedule="once")
    clock.tick("08:00")
    whole = (path := clock.save("a", schedule="once")).read_text()
    clock.tick("08:00:01")
    path.unlink() if meanwhile is None else path.write_text(meanwhile)
    clock.release("busy")
    clock.run_through("08:00:02", "08:00:18", "11:00")
    assert clock.story("a") == ["08:00 pending: paused"]
    path.write_text(whole)
    clock.run_through("11:01")
    assert clock.story("a") == ["08:00 completed"]


def test_the_copies_that_sync_tools_make_do_not_run(clock):
    endings = [" 2", " (1)", "(1)", "[Conflict]", " [conflicted]", " (Case Conflict)", ".Conflict"]
    endings += [" (Conflicted copy Pixel 203001070800)", " (SFConflict me 2030-01-07-08-00-00)"]
    endings += ["_conflict-20300107-080000", "_nas_Jan-07-080000-2030_Conflict"]
    endings += ["-DESKTOP-4K2J9QX", "-Ann's MacBook Pro"]
    clock.save("step 2", schedule="once")  # it was there first
    for name in ("step", "a", "a 2030", "a-2", "alone 2", *(f"a{ending}" for ending in endings)):
        clock.user.save(name, schedule="once")
    task_edits.create(clock.app, "a 3", {("schedule",): "once", ("engine",): "shell"}, "true", clock.now)
    errors = {task["name"]: task["error"] for task in task_views.task_list(clock.app, clock.now)}
    assert {name for name in errors if "conflict's copy of a.md" in (errors[name] or "")} == {
        f"a{ending}" for ending in endings
    }
    assert sum(not error for error in errors.values()) == 7
    (clock.user.tasks / "a.md").unlink()
    assert clock.task("a 2")["state"] == "invalid"


def test_a_broken_file_is_invalid_while_the_others_run(clock):
    clock.save("good", schedule="@hourly")
    clock.save("bad", schedule="@hourly", timout="5m")
    (clock.user.tasks / "README.md").write_text("# My tasks\n")
    (clock.user.tasks / "good.md~").write_text(task_text("true", schedule="@hourly"))
    (clock.user.tasks / "good.sync-conflict-20300101-1.md").write_text(task_text("true", schedule="@hourly"))
    (clock.user.tasks / "dangling.md").symlink_to("nowhere")
    (clock.user.tasks / os.fsdecode(b"caf\xe9.md")).write_text(task_text("true"))
    os.mkfifo(clock.user.tasks / "pipe.md")
    clock.run_through("09:00")
    errors = {task["name"]: task["error"] for task in task_views.task_list(clock.app, clock.now)}
    assert errors.pop("good") is None
    assert "bad.md:4: `timout`" in errors.pop("bad")
    assert "link to nowhere" in errors.pop("dangling")
    assert "not a regular file" in errors.pop("pipe")
    assert sorted("Rename" in error or "rename" in error for error in errors.values()) == [True, True]
    assert [run.task for run in clock.runs()] == ["good"]


def test_a_broken_config_holds_the_tasks_and_keeps_their_timers(clock):
    clock.save("a", schedule="@hourly")
    clock.configure("[defaults]\npermisions = 'read_only'")
    clock.run_through("09:00")
    assert "Did you mean `permissions`" in clock.task("a")["error"]
    clock.configure("")
    clock.run_through("09:01")
    assert clock.story() == ["09:00 completed"]


def test_each_directory_of_a_list_has_its_own_state(clock, tmp_path):
    (tmp_path / "api").mkdir()
    (tmp_path / "web").mkdir()
    clock.save(
        "a",
        '[ "$RUNBELL_WORKSPACE" = api ]',
        schedule="@hourly",
        pause_after=1,
        cwd=f"[{tmp_path}/api, {tmp_path}/web]",
    )
    clock.run_through("09:00")
    assert (clock.task("a@api")["state"], clock.task("a@web")["state"]) == ("active", "paused")
    with pytest.raises(BadInput, match="shares its file"):
        task_edits.delete(clock.app, "a@web", clock.now)
    task_edits.move(clock.app, "a", "b", clock.now)
    assert clock.story("b@web") == ["09:00 failed: error"]


def test_moving_keeps_history_timer_and_the_private_folder(clock):
    clock.save("a", "echo x >> count; [ $(wc -l < count) = 2 ]", schedule="every 1h")
    clock.run_through("09:00")
    task_edits.move(clock.app, "a", "報告 b", at("09:30"))
    clock.run_through("10:00")
    assert clock.story("報告 b") == ["09:00 failed: error", "10:00 completed"]


def test_edits_write_through_a_link_and_keep_its_mode(clock, tmp_path):
    target = tmp_path / "real file.md"
    target.write_text(task_text("true"))
    target.chmod(0o640)
    (clock.user.tasks / "a.md").symlink_to(target)
    task_edits.set_enabled(clock.app, "a", False, clock.now)
    assert (clock.user.tasks / "a.md").is_symlink()
    assert ("enabled: false" in target.read_text(), target.stat().st_mode & 0o777) == (True, 0o640)
    task_edits.delete(clock.app, "a", clock.now)
    assert target.exists()


def test_the_version_counts_edits_by_hand_too(clock):
    path = clock.save("a")
    os.utime(path)
    assert clock.task("a")["version"] == 1
    path.write_text(task_text("echo by hand"))
    with pytest.raises(VersionConflict):
        task_edits.update(clock.app, "a", {}, "echo lost", clock.now, if_version=1)
    assert task_edits.update(clock.app, "a", {}, "echo won", clock.now, if_version=2)[0].parsed.version == 3


def test_history_and_logs_are_pruned(clock):
    clock.configure("keep_runs = 2\nkeep_logs_days = 1")
    clock.save("a", schedule="@hourly")
    clock.run_through("09:00", "10:00", "11:00")
    assert clock.story() == ["10:00 completed", "11:00 completed"]
    older, newer = (clock.app.home.runs / run.folder_name for run in clock.runs())
    assert set(clock.app.home.runs.iterdir()) == {older, newer}
    os.utime(older, (clock.now - 90_000,) * 2)
    os.utime(newer, (clock.now - 80_000,) * 2)
    retention.prune_logs(clock.app, clock.now)
    assert list(clock.app.home.runs.iterdir()) == [newer]


@pytest.mark.parametrize("leaves", ["deleted", "renamed"])
def test_a_task_that_takes_anothers_name_does_not_take_its_version(clock, leaves):
    app, now, keys = clock.app, clock.now, {("schedule",): "manual", ("engine",): "shell"}
    (first,) = task_edits.create(app, "a", keys, "echo first", now)
    task_edits.delete(app, "a", now) if leaves == "deleted" else task_edits.move(app, "a", "b", now)
    (second,) = task_edits.create(app, "a", keys, "echo second", now)

    with pytest.raises(VersionConflict):
        task_edits.delete(app, "a", now, if_version=first.parsed.version)
    assert task_edits.delete(app, "a", now, if_version=second.parsed.version)
