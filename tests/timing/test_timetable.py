import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from runbell.base.errors import BadInput
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Span, Timetable, parse_until
from runbell.timing.window import parse_window

at = datetime.fromisoformat
ANCHOR = at("2027-01-05T10:00Z")
BEFORE = ANCHOR - timedelta(microseconds=1)
MINUTE = timedelta(minutes=1)


def timetable(text, window=None, **options):
    return Timetable(
        parse_schedule(text), ZoneInfo("UTC"), ANCHOR, window and parse_window(window), **options
    )


def test_start_now_adds_a_slot_and_until_is_the_last():
    table = timetable("hourly", start_now=True, until=at("2027-01-05T12:00Z"))
    assert table.upcoming(BEFORE, 9) == [ANCHOR, at("2027-01-05T11:00Z"), at("2027-01-05T12:00Z")]
    assert table.between(BEFORE, at("2030-01-01T00:00Z")) == Span(3, ANCHOR, at("2027-01-05T12:00Z"), True)


def test_a_time_given_twice_is_one_slot():
    assert timetable("once\ndaily at 10", start_now=True).between(BEFORE, ANCHOR) == Span(
        1, ANCHOR, ANCHOR, True
    )


def test_times_outside_the_window_are_not_slots():
    table = timetable("every 1s", "22:00-06:00", start_now=True)
    assert table.next_after(BEFORE) == at("2027-01-05T22:00Z")
    assert table.next_after(at("2027-01-06T05:59:59Z")) == at("2027-01-06T22:00Z")


@pytest.mark.parametrize("text", ["daily at 9", "daily", "* 9 * * *", "0 9 29 2 *"])
def test_a_schedule_that_never_meets_the_window_has_no_slot_and_hides_none(text):
    assert timetable(text, "22:00-06:00").next_after(ANCHOR) is None
    assert timetable(f"{text}\nat 2040-01-01 23:00", "22:00-06:00").next_after(ANCHOR) == at(
        "2040-01-01T23:00Z"
    )


@pytest.mark.parametrize(
    ("text", "window", "count", "first", "last", "exact"),
    [
        ("every 1s", None, 315_619_200, "2027-01-05T10:00:01Z", "2037-01-05T10:00Z", True),
        ("daily at 9", None, 3653, "2027-01-06T09:00Z", "2037-01-05T09:00Z", True),
        ("*/7 * * 3 *", None, 10_000, "2027-03-01T00:00Z", "2036-03-31T23:56Z", False),
        (
            "every 1s\nat 2028-01-01",
            "22:00-06:00",
            10_000,
            "2027-01-05T22:00Z",
            "2037-01-05T05:59:59Z",
            False,
        ),
    ],
)
def test_ten_years_of_downtime(text, window, count, first, last, exact):
    span = timetable(text, window).between(ANCHOR, at("2037-01-05T10:00:00.5Z"))
    assert span == Span(count, at(first), at(last), exact)


@pytest.mark.parametrize("text", ["hourly", "0 * * * *", "manual"])
def test_an_empty_stretch(text):
    assert timetable(text).between(ANCHOR, ANCHOR + MINUTE) == Span(0, None, None, True)
    assert timetable(text).between(ANCHOR + 600 * MINUTE, ANCHOR) == Span(0, None, None, True)


CLOCK_CHANGES = [
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("America/Santiago", "2026-09-06T04:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Antarctica/Troll", "2026-10-25T01:00Z"),
]


def watch_the_clock(ticks, zone, wanted, *, each_once):
    """What a cron daemon that looks at the clock on every tick would start."""
    latest = ticks[0].astimezone(zone).replace(tzinfo=None)
    for tick in ticks[1:]:
        wall = tick.astimezone(zone).replace(tzinfo=None)
        passed = [wall - step * MINUTE for step in range((wall - latest) // MINUTE)] if each_once else [wall]
        if any((time.hour, time.minute) in wanted for time in passed):
            yield tick
        latest = max(latest, wall)


@pytest.mark.parametrize(("zone_name", "change"), CLOCK_CHANGES)
def test_random_timetables_agree_with_watching_the_clock(zone_name, change):
    rng, zone = random.Random(change), ZoneInfo(zone_name)
    ticks = [at(change) + step * 5 * MINUTE for step in range(-100, 300)]
    assert ticks[0].astimezone(zone).utcoffset() != ticks[-1].astimezone(zone).utcoffset()
    night = [23, 0, 1, 2, 3]
    for _ in range(60):
        hours, minutes = rng.sample(night, 2), rng.sample(range(0, 60, 5), 2)
        step = rng.choice([5, 15, 20])
        hour_list = f"{hours[0]},{hours[1]}"
        fixed = {(hour, minute) for hour in hours for minute in minutes}
        starred = {(hour, minute) for hour in hours for minute in range(0, 60, step)}
        text, slots = rng.choice(
            [
                (
                    f"{minutes[0]},{minutes[1]} {hour_list} * * *",
                    watch_the_clock(ticks, zone, fixed, each_once=True),
                ),
                (f"*/{step} {hour_list} * * *", watch_the_clock(ticks, zone, starred, each_once=False)),
                (f"every {step}m", ticks[step // 5 :: step // 5]),
            ]
        )
        ends = [f"{rng.choice(night)}:{rng.choice([0, 20, 45]):02}" for _ in range(2)]
        window = rng.choice([None, parse_window("-".join(ends))])
        after = rng.choice(ticks[60:130]) + rng.choice([0, 1, -1]) * timedelta(microseconds=1)
        expected = [slot for slot in slots if slot > after and (not window or window.contains(slot, zone))]

        table = Timetable(parse_schedule(text), zone, ticks[0], window, until=ticks[-1])

        assert table.upcoming(after, 999) == expected, (text, ends, after)
        first, last = (expected[0], expected[-1]) if expected else (None, None)
        assert table.between(after, ticks[-1]) == Span(len(expected), first, last, True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2027-03-14", "2027-03-14T23:59:59-04:00"),
        ("2027-03-14 09:00", "2027-03-14T09:00-04:00"),
        ("7d", "2027-01-12T10:00Z"),
        (3600, "2027-01-05T11:00Z"),
        (1.5, "2027-01-05T10:00:01Z"),
    ],
)
def test_reads_until(value, expected):
    assert parse_until(value, ZoneInfo("America/New_York"), ANCHOR) == at(expected)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("03/04/2030", "day first"),
        (20301231, "a date or a number of seconds"),
        ("tomorrow", "neither"),
        ("16:30", "neither"),
        ("3 months", "differ in length"),
        (-5, "negative"),
    ],
)
def test_refuses_until(value, cause):
    with pytest.raises(BadInput, match=cause):
        parse_until(value, ZoneInfo("UTC"), ANCHOR)
