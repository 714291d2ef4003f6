import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable

NEW_YORK = ZoneInfo("America/New_York")
at = datetime.fromisoformat


@pytest.mark.parametrize(
    ("text", "after", "expected"),
    [
        ("FREQ=DAILY;COUNT=2", "2020-01-01T00:00Z", ["2020-01-02T15:02Z", "2020-01-03T15:02Z"]),
        ("FREQ=DAILY;UNTIL=20200103", "2020-01-02T16:00Z", ["2020-01-03T15:02Z"]),
        ("FREQ=DAILY;UNTIL=20200103T150200Z", "2020-01-02T16:00Z", ["2020-01-03T15:02Z"]),
        ("FREQ=DAILY;UNTIL=20200103T100159", "2020-01-02T16:00Z", []),
        ("FREQ=MINUTELY;INTERVAL=5;UNTIL=20260101T001000Z", "2026-01-01T00:03Z", ["2026-01-01T00:07Z"]),
        # 2,192 days of 288 slots, to the same time six years on.
        ("FREQ=MINUTELY;INTERVAL=5;COUNT=631296", "2026-01-01T14:58Z", ["2026-01-01T15:02Z"]),
        ("FREQ=SECONDLY;COUNT=31622401", "2021-01-01T15:02:29Z", ["2021-01-01T15:02:30Z"]),
        (
            "DTSTART:20260307T023000\nFREQ=DAILY;COUNT=3",
            "2026-01-01T00:00Z",
            ["2026-03-07T07:30Z", "2026-03-08T07:00Z", "2026-03-09T06:30Z"],
        ),
        (
            "DTSTART:20261101T000000\nFREQ=HOURLY;COUNT=3",
            "2026-01-01T00:00Z",
            ["2026-11-01T04:00Z", "2026-11-01T05:00Z", "2026-11-01T06:00Z"],
        ),
        (
            "DTSTART:20260701T090000Z\nFREQ=YEARLY;COUNT=1;UNTIL=99991231",
            "2026-01-01T00:00Z",
            ["2026-07-01T09:00Z"],
        ),
    ],
)
def test_count_and_until_end_a_rule(text, after, expected):
    timetable = Timetable(parse_schedule(text), NEW_YORK, anchor=at("2020-01-01T15:02:30Z"))
    assert timetable.upcoming(at(after), 5) == [at(time) for time in expected]


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("rule", ["FREQ=HOURLY;BYMINUTE=10,40", "FREQ=DAILY;BYHOUR=0,1,2,23;BYMINUTE=0,45"])
def test_count_is_the_number_of_real_slots_across_clock_changes(zone, rule):
    anchor = at("2026-09-05T00:00Z")

    def slots(text):
        timetable = Timetable(parse_schedule(text), ZoneInfo(zone), anchor)
        return timetable.between(anchor - timedelta(seconds=1), at("2026-11-05T00:00Z"))

    endless = slots(rule)
    assert slots(f"{rule};COUNT={endless.count}") == endless
    assert slots(f"{rule};COUNT={endless.count - 1}").count == endless.count - 1


def random_rule(rng):
    def some(values, most=3):
        return ",".join(map(str, rng.sample(list(values), rng.randint(1, most))))

    days = some(["MO", "TU", "WE", "TH", "FR", "SA", "SU"])
    month_days = f"BYMONTHDAY={some([-2, -1, 1, 13, 30, 31])}"
    body = rng.choice(
        [
            f"SECONDLY;BYMINUTE={some(range(60))}",
            f"MINUTELY;BYHOUR={some(range(24))};BYSECOND={some(range(60))}",
            f"HOURLY;BYDAY={days};BYMINUTE={some(range(60))}",
            "HOURLY;BYMINUTE=5,25,45;BYSETPOS=-1,1",
            f"DAILY;BYMONTH={some(range(1, 13))};BYHOUR={some(range(24))}",
            f"DAILY;{month_days}",
            "WEEKLY",
            f"WEEKLY;BYDAY={days};WKST={rng.choice(['MO', 'SU', 'TH'])}",
            "MONTHLY",
            f"MONTHLY;{month_days}",
            f"MONTHLY;BYDAY={some(['1MO', '-1FR', '5SU', '-2WE'])}",
            f"MONTHLY;BYDAY={days};BYHOUR=9,17;BYSETPOS={some([-1, 1, 4, 9])}",
            "YEARLY",
            f"YEARLY;BYWEEKNO={some([1, 20, 52, -1])};BYDAY={days}",
            f"YEARLY;BYYEARDAY={some([1, 60, -1, 200])}",
            f"YEARLY;BYDAY={some(['20MO', '-1FR', '1TH'])}",
            f"YEARLY;BYMONTH={some(range(1, 13))};BYDAY=2TU",
        ]
    )
    count = rng.choice(["", f";COUNT={rng.randint(1, 14)}"])
    return f"RRULE:FREQ={body};INTERVAL={rng.choice([1, 1, 7 if 'BYDAY' not in body else 5])}{count}"


def test_random_rules_agree_with_dateutil_walked_from_the_start():
    rng = random.Random(5545)
    for _ in range(150):
        start = at("2024-01-01T00:00Z") + timedelta(seconds=rng.randrange(10**8))
        text = f"DTSTART:{start:%Y%m%dT%H%M%SZ}\n{random_rule(rng)}"
        expected = [time.astimezone(UTC) for time in islice(rrulestr(text), 12)]
        skip = rng.randrange(len(expected))
        after = expected[skip - 1] if skip else start - timedelta(days=40)
        found = Timetable(parse_schedule(text), NEW_YORK, start).upcoming(after, 12 - skip)
        assert found == expected[skip:], text
