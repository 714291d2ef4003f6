from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from runbell.base.errors import BadInput
from runbell.timing.moments import parse_moment, understand_moment

CHICAGO = ZoneInfo("America/Chicago")
# Saturday 12:10 in Chicago, whose clocks go forward that night.
NOW = datetime.fromisoformat("2026-03-07T18:10:00.5Z")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-05-06T10:00", "2026-05-06T15:00Z"),
        ("2026/5/6 10am", "2026-05-06T15:00Z"),
        *[
            (text, "2026-05-26T15:00Z")
            for text in (
                *["26 May 2026 10am", "May 26th, 2026 at 10:00", "Tue, 26-May-2026 10:00"],
                *["26/5/2026 10:00", "5/26/2026 10:00", "2026.05.26 10:00", "2026年5月26日 10:00"],
            )
        ],
        ("2026-05-06", "2026-05-06T05:00Z"),
        ("2026-05-06t10:00:07.9z", "2026-05-06T10:00:07Z"),
        ("2030-09-26T21:00+09:00", "2030-09-26T12:00Z"),
        ("2030-09-26 21:00 -0330", "2030-09-27T00:30Z"),
        ("2026-03-08 02:30", "2026-03-08T08:00Z"),
        ("2026-11-01 01:30", "2026-11-01T06:30Z"),
    ],
)
def test_reads_absolute_times(text, expected):
    for moment in (parse_moment(text, CHICAGO), understand_moment(text, CHICAGO, NOW)):
        assert (moment, moment.tzinfo) == (datetime.fromisoformat(expected), UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2030", "day first"),
        ("3.4.2030 9:00", "day first"),
        ("2030-02-30", "does not exist"),
        ("2030-01-01T10:00+30:00", "does not exist"),
        ("2030-01-01 25:00", "not a time of day"),
        ("9999-12-31", "out of range"),
        ("31 Sep 2030", "does not exist"),
        ("Fri 26 Sep 2030", "is a Thursday"),
        ("tomorrow", "not a date and time"),
    ],
)
def test_refuses_what_is_not_an_absolute_time(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_moment(text, CHICAGO)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "2026-03-07T12:10-06:00"),
        ("16:30", "2026-03-07T16:30-06:00"),
        ("12:10", "2026-03-08T12:10-05:00"),
        ("Tomorrow 8AM", "2026-03-08T08:00-05:00"),
        ("tomorrow at 8", "2026-03-08T08:00-05:00"),
        ("8am tomorrow", "2026-03-08T08:00-05:00"),
        ("tomorrow 2:30am", "2026-03-08T03:00-05:00"),
        ("tomorrow evening at 7", "2026-03-08T19:00-05:00"),
        ("tonight at 9", "2026-03-07T21:00-06:00"),
        ("next friday 5pm", "2026-03-13T17:00-05:00"),
        ("saturday 5pm", "2026-03-07T17:00-06:00"),
        ("next saturday 5pm", "2026-03-14T17:00-05:00"),
        ("sat at 9", "2026-03-14T09:00-05:00"),
        ("march 7 5pm", "2026-03-07T17:00-06:00"),
        ("march 7 9am", "2027-03-07T09:00-06:00"),
        ("in 2 hours", "2026-03-07T14:10-06:00"),
        ("in half an hour", "2026-03-07T12:40-06:00"),
        ("in an hour and a half", "2026-03-07T13:40-06:00"),
        ("two and a half hours from now", "2026-03-07T14:40-06:00"),
        ("in a quarter of an hour", "2026-03-07T12:25-06:00"),
        ("tomorrow 8am Europe/Paris", "2026-03-08T08:00+01:00"),
        ("26 May 2026 at 9 in the evening", "2026-05-26T21:00-05:00"),
        ("in 24 hours", "2026-03-08T13:10-05:00"),
        ("24 hours from now", "2026-03-08T13:10-05:00"),
        ("in 2 days at 9am", "2026-03-09T09:00-05:00"),
        ("in 2 months", "2026-05-07T12:10-05:00"),
    ],
)
def test_understands_phrases(text, expected):
    moment = understand_moment(text, CHICAGO, NOW)
    assert (moment, moment.tzinfo) == (datetime.fromisoformat(expected), UTC)


def test_tomorrow_is_the_zones_and_not_the_machines():
    moment = understand_moment("tomorrow 8am", ZoneInfo("Pacific/Auckland"), NOW)
    assert moment == datetime.fromisoformat("2026-03-09T08:00+13:00")


def test_an_hour_from_inside_a_repeated_hour_is_sixty_minutes():
    second_pass = datetime.fromisoformat("2026-11-01T01:20-06:00")
    assert understand_moment("in an hour", CHICAGO, second_pass).isoformat() == "2026-11-01T08:20:00+00:00"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3/4 9am", "day first"),
        ("tomorrow 8am PST", "names a time zone"),
        ("in half a year", "not a time that"),
        ("tonight at 1am", "either of two days"),
        *[
            (text, "not a time that")
            for text in ("", "8", "in 5", "banana", "march", "tomorrow 0830", "feb 30 9am", "in 99999 years")
        ],
    ],
)
def test_refuses_unclear_phrases(text, cause):
    with pytest.raises(BadInput, match=cause):
        understand_moment(text, CHICAGO, NOW)
