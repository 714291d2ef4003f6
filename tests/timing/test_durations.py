from datetime import timedelta

import pytest

from runbell.base.errors import BadInput
from runbell.timing.durations import brief_duration, describe_duration, parse_duration


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (0, 0),
        (90, 90),
        (0.5, 0.5),
        (" 90 ", 90),
        ("250ms", 0.25),
        ("90m", 5400),
        ("1h30m", 5400),
        ("1H 30M", 5400),
        ("1.5h", 5400),
        ("1 hour, and 30 minutes", 5400),
        ("2\u00a0hours", 7200),
        ("7d", 604_800),
        ("2w", 1_209_600),
    ],
)
def test_reads_durations(value, seconds):
    assert parse_duration(value) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-1, "negative"),
        ("-5m", "negative"),
        (float("inf"), "100 years"),
        (10**400, "100 years"),
        ("99999999999999w", "100 years"),
        ("2 months", "ambiguous"),
        ("1y", "ambiguous"),
        ("1:30", "hours and minutes, or minutes and seconds"),
        *[(value, "not a length") for value in (float("nan"), True, "", "nan", "inf", "1h30", "1,5h", "5x")],
    ],
)
def test_refuses_durations(value, cause):
    with pytest.raises(BadInput, match=cause):
        parse_duration(value)


@pytest.mark.parametrize(
    ("seconds", "exact", "brief"),
    [
        (0, "0 seconds", "0s"),
        (2.75, "2.75 seconds", "3s"),
        (59.6, "59.6 seconds", "1m"),
        (721, "12 minutes 1 second", "12m"),
        (3599, "59 minutes 59 seconds", "1h"),
        (5400, "1 hour 30 minutes", "1h 30m"),
        (86_399, "23 hours 59 minutes 59 seconds", "1d"),
        (129_600, "1 day 12 hours", "1d 12h"),
        (262_800, "3 days 1 hour", "3d"),
    ],
)
def test_puts_durations_into_words(seconds, exact, brief):
    span = timedelta(seconds=seconds)
    assert (describe_duration(span), brief_duration(span)) == (exact, brief)
    assert parse_duration(exact) == span
