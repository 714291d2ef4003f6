"""Cases from other cron libraries. They are not part of this repository, so they are optional."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from runbell.base.errors import BadInput
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable
from runbell.timing.zones import find_zone

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.mark.skipif(not (DATA / "cron_cases.json").exists(), reason="the outside cron cases are not here")
def test_outside_cron_cases():
    for case in json.loads((DATA / "cron_cases.json").read_bytes()):
        after, schedule = datetime.fromisoformat(case["after"]), parse_schedule(case["expr"])
        found = Timetable(schedule, find_zone(case["tz"]), after).upcoming(after, len(case["next"]))
        assert found == [datetime.fromisoformat(time) for time in case["next"]], case
        assert schedule.summary
    for case in json.loads((DATA / "cron_invalid.json").read_bytes()):
        with pytest.raises(BadInput):
            parse_schedule(case["expr"])
