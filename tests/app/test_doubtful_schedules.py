"""What becomes of a schedule or a setting that is typed loosely."""

from pathlib import Path

import pytest

from runbell.app.requests import inputs
from runbell.app.tasks import checks
from runbell.base.config import parse_config
from runbell.base.errors import BadInput
from tests.clockwork import at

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
    assert BOTH_READINGS in clock.user("list").stderr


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
