"""What becomes of a schedule or a setting that is typed loosely."""

import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from runbell.app.requests import inputs
from runbell.app.setup.doctor import task_states
from runbell.app.tasks import checks
from runbell.base.config import parse_config
from runbell.base.errors import BadInput
from runbell.store import task_rows
from tests.clockwork import at
from tests.support import wait_for

BOTH_READINGS = "`09:00 and 17:00` or `09:00 and 05:00`"


@pytest.mark.slow
def test_an_ambiguous_phrase_is_refused_when_new_and_keeps_firing_when_saved(clock):
    app, keys = clock.app, {"schedule": "weekdays at 9 and 5", "engine": "shell", "prompt": "true"}
    with pytest.raises(BadInput, match=BOTH_READINGS):
        inputs.create(app, "new", keys, clock.now)
    with pytest.raises(BadInput, match=BOTH_READINGS):
        inputs.preview(app, keys["schedule"], None, clock.now, count=1)

    clock.save("old", schedule=keys["schedule"])
    inputs.update(app, "old", {"description": "Still editable"}, clock.now, None)
    clock.run_through("09:00", "17:00", "2030-01-08T05:00")

    assert clock.story() == ["09:00 completed", "05:00 completed"]
    (report,) = checks.check_files(app, [], clock.now)
    assert (report.error, BOTH_READINGS in report.warnings[0]) == (None, True)
    (finding,) = task_states.check(app, [task_rows.get(app.db, "old")], clock.now)
    assert (finding.level, BOTH_READINGS in finding.fix) == ("note", True)
    clock.save("odd", schedule="on day 5")
    warnings = clock.user("list").stderr
    assert BOTH_READINGS in warnings
    assert "The schedule of odd is ambiguous" in warnings


@pytest.mark.slow
def test_a_saved_phrase_that_an_older_version_misread_gets_its_right_times(clock):
    clock.save("a", schedule="daily at 5 and 9pm")
    misread = "Daily at 05:00 and 21:00"
    clock.user.execute("UPDATE tasks SET stamp = '', summary = ?, next_at = ?", misread, at("21:00"))
    clock.run_through("16:00", "17:00")
    assert clock.story() == ["17:00 completed"]


@pytest.mark.slow
def test_a_file_that_is_noticed_late_runs_only_if_it_has_one_time_and_is_older_than_that(clock):
    def written(seconds):
        return datetime.fromtimestamp(start + seconds, UTC)

    clock.now = start = int(time.time())
    clock.save("edited", schedule="at 2099-01-01 9:00")
    clock.user.save("edited", "true", schedule=f"at {written(60).isoformat()}")
    clock.user.save("ahead", "true", schedule=f"at {written(60).isoformat()}")
    clock.user.save("daily", "true", schedule=f"daily at {written(60):%H:%M:%S} UTC")
    clock.user.save("behind", "true", schedule=f"at {written(-60).isoformat()}")
    clock.now += 600
    clock.run_through(None)

    statuses = {run.task: run.status for run in clock.runs()}
    assert statuses == dict.fromkeys(["ahead", "edited"], "completed") | {"behind": "skipped"}

    clock.app.db.close()
    for file in clock.user.home.glob("runbell.db*"):
        file.unlink()
    clock.restart()
    clock.run_through(None)
    assert {run.status for run in clock.runs()} == {"skipped"}


def test_a_repeating_task_keeps_a_slot_that_falls_just_before_it_is_noticed(clock):
    clock.now = int(time.time())
    clock.user.save("a", "true", schedule=f"daily at {datetime.fromtimestamp(clock.now + 60, UTC):%T} UTC")
    clock.now += 90
    clock.run_through(None)
    assert [run.status for run in clock.runs()] == ["completed"]


@pytest.mark.slow
def test_a_folder_that_is_linked_in_is_owed_nothing_from_before(clock):
    clock.user.save("a", "true", schedule=f"at {datetime.fromtimestamp(int(time.time()) + 1, UTC):%F %T} UTC")
    dotfiles, past = clock.user.tasks.rename(clock.user.user_home / "dotfiles"), time.time() + 1.1
    wait_for(lambda: time.time() > past, "its time to pass")
    clock.user.tasks.symlink_to(dotfiles)
    clock.now = time.time()
    clock.run_through(None)
    assert [run.status for run in clock.runs()] == ["skipped"]


def test_a_relative_time_is_previewed_as_it_would_be_saved(clock):
    (slot,) = inputs.preview(clock.app, "in half an hour", None, clock.now, count=5).slots
    assert slot.timestamp() == at("08:30:01")


def test_a_setting_with_choices_is_read_in_any_spelling():
    def read(text):
        return parse_config(text, Path("config.toml"))

    languages = [read(f'language = "{name}"').language for name in ("EN", "en-US", "ja_JP.UTF-8", "Japanese")]
    assert languages == ["en", "en", "ja", "ja"]
    assert read('mcp.max_permissions = "Read-Only"').mcp.max_permissions == "read_only"
    with pytest.raises(BadInput, match="`language` is 'fr', and must be one of auto, en, ja"):
        read('language = "fr"')
