"""A phrase is read rightly or refused with its readings, and every description reads back."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from runbell.base.errors import BadInput
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import parse_until
from tests.timing.test_schedule import NEW_YORK, TOKYO, TUESDAY, times

# Spellings, and their next times after Tuesday 5 January 2027, 10:07 in Tokyo.
READ = {
    "daily at 1, 3 and 5pm": "01-05 13:00, 01-05 15:00, 01-05 17:00, 01-06 13:00",
    "daily at 5 and 9pm|every evening at 5 and 9|daily at 17 and 21": "01-05 17:00, 01-05 21:00, 01-06 17:00",
    "daily at 9 and 5pm|daily at 17:00 and 9:00": "01-05 17:00, 01-06 09:00",
    "three times a day at 11, 12 and 4pm": "01-05 11:00, 01-05 12:00, 01-05 16:00, 01-06 11:00",
    "nightly at 02:00|every night at 2|daily at 2 o'clock": "01-06 02:00, 01-07 02:00",
    "nightly at 11|Every day at 11 in the evening.": "01-05 23:00",
    "twice daily at 6am and 6pm|twice a day at 6 and 6pm": "01-05 18:00, 01-06 06:00",
    "every 9am|every morning at nine|once a day at 9": "01-06 09:00, 01-07 09:00",
    "daily at 0915|daily: 9h15|daily - 9:15a sharp|mornings at quarter past 9": "01-06 09:15, 01-07 09:15",
    "7 days a week at 10 past 9": "01-06 09:10, 01-07 09:10",
    "weeknights at 10|Mon.-Fri. at 10p": "01-05 22:00, 01-06 22:00, 01-07 22:00, 01-08 22:00, 01-11 22:00",
    "weds at 9;sat at 10": "01-06 09:00, 01-09 10:00",
    "top of every hour|every hr on the hour": "01-05 11:00, 01-05 12:00",
    "every other monday|alternate mondays": "01-11 10:07, 01-25 10:07",
    "second tuesday of every month": "01-12 10:07, 02-09 10:07",
    "every midnight|nightly at 12": "01-06 00:00, 01-07 00:00",
    "daily at 9.30am|daily at half past nine": "01-06 09:30",
    "hourly on weekdays|hourly from monday to friday|M-F every hour on the hour": "01-05 11:00, 01-05 12:00",
    "every 2h on weekends|sat and sun every two hours": "01-09 00:00, 01-09 02:00",
    "every 15 minutes from 8am to 10:30am": "01-05 10:15, 01-05 10:30, 01-06 08:00",
    "every 90m between 1 and 5pm on fridays": "01-08 13:00, 01-08 14:30, 01-08 16:00, 01-15 13:00",
    "every 4 hours from 10pm to 6am": "01-05 22:00, 01-06 02:00, 01-06 06:00, 01-06 22:00",
    "every 2 hours at :15": "01-05 10:15, 01-05 12:15",
    "every half hour|half-hourly": "01-05 10:37:30, 01-05 11:07:30",
    "every other monday at 9|alternate mondays at 9": "01-11 09:00, 01-25 09:00",
    "every other day at 9|every 2 days at 9": "01-07 09:00, 01-09 09:00",
    "second tuesday of every month at 10am|monthly on the 2nd tue at 10": "01-12 10:00, 02-09 10:00",
    "1st and 3rd monday of the month at 9": "01-18 09:00, 02-01 09:00, 02-15 09:00",
    "last day of the month at 18:00|6pm at the end of each month": "01-31 18:00, 02-28 18:00",
    "last business day of the month at 9 and 17": "01-29 09:00, 01-29 17:00, 02-26 09:00",
    "every 3 months on the 15th at 9": "01-15 09:00, 04-15 09:00",
    "every dec 25 at 9|yearly on the 25th of december at 9": "12-25 09:00",
    "fridays if it is the 13th at 9": "08-13 09:00",
    "every day at 8 except wed and thu": "01-08 08:00, 01-09 08:00",
    "weekdays at 9 starting 1 Feb 2027": "02-01 09:00, 02-02 09:00",
    "daily at 9 until 6 Jan 2027; at 2027-03-01 8:00": "01-06 09:00, 03-01 08:00",
    "daily at 9 Europe/Paris|daily at 9am, Paris time|0 9 * * * europe/paris|daily at 8 UTC": "01-05 17:00",
    "26 Sep 2027 at 9am in America/New_York|sep 26, 2027 9:00 New York time": "09-26 22:00",
}


@pytest.mark.parametrize("spellings", READ)
def test_phrases_mean_what_they_say(spellings):
    wanted = [datetime.fromisoformat(f"2027-{time}+09:00") for time in READ[spellings].split(", ")]
    for text in spellings.split("|"):
        assert times(text, TOKYO, TUESDAY, len(wanted)) == wanted, text
        assert times(parse_schedule(text).summary, TOKYO, TUESDAY, len(wanted)) == wanted, text
        assert not parse_schedule(text).doubt


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("every 30 min between 9 and 5", "`09:00 to 17:00` or `09:00 to 05:00`"),
        ("every other day at 9 and 5", "`09:00 and 17:00` or `09:00 and 05:00`"),
        ("daily at 9 and 5 UTC", "`09:00 and 17:00` or"),
        ("nightly at 6", "`06:00` or `18:00`"),
        ("every second tuesday at 9", "`every 2 weeks on tuesday` or `second tuesday of the month`"),
        ("biweekly on mon at 9", "`every 2 weeks` or `twice a week`"),
        ("daily at 9 pacific time", "`Canada/Pacific` or `US/Pacific`"),
        ("daily at 9 EST", "does not name one zone"),
        ("daily at 9 Europe/Pariss", "Did you mean `Europe/Paris`"),
        ("friday night at 1", "past midnight"),
        ("weekdays hourly from 10pm to 6am", "past midnight"),
        ("dec 25 at 9", "once, or every year"),
        ("on the 15th at 9", "once, or every month"),
        ("mondays, the 1st at 9", "either of those days, or only a day that is both"),
        ("first monday and friday of the month at 9", "one in the month, or all"),
        ("mon at 9 and tue at 10", "two schedules"),
        ("mon at 9, tue at 10", "two schedules"),
        ("twice daily at 6", "must name 2 times"),
        ("every monday", "no time of day.*`every monday at 9:00`"),
        ("every other monday morning", "no time of day"),
        ("quarterly on the 1st at 9", "`every 3 months` from now, or `in jan, apr, jul and oct`"),
        ("every 2 hours starting at 9am", "both a first and a last time"),
        ("hourly during business hours", "both a first and a last time"),
        ("monthly on monday at 9", "needs a day"),
        ("yearly on the 1st at 9", "needs a month"),
        ("every 5h on weekdays", "does not fit evenly"),
        ("every 1h 30", "mixes an interval"),
        ("weekdays 9am-5pm", "how often"),
        ("every feb 30 at 9", "never fires"),
        ("daily at 9 from monday", "`from monday` is not understood"),
        ("daily at 9 from june", "`from june` is not understood"),
        ("weekdays every 15", "`every 15` is not understood"),
        ("daily at 9 for a while", "`for a while` is not understood"),
    ],
)
def test_refusals_give_the_readings_or_what_is_missing(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_schedule(text)


@pytest.mark.parametrize(
    ("written", "meant", "as_saved"),
    [
        ("9 and 5", "09:00 and 17:00", "05:00 and 09:00"),
        ("9am, 12 and 3:30", "09:00, 12:00 and 15:30", "03:30, 09:00 and 12:00"),
        ("11 and 1am", "23:00 and 01:00", "01:00 and 11:00"),
        ("noon and 3", "12:00 and 15:00", "03:00 and 12:00"),
    ],
)
def test_times_out_of_order_are_doubted_and_keep_their_old_reading(written, meant, as_saved):
    schedule = parse_schedule(f"weekdays at {written}")
    assert f"could mean `{meant}` or" in schedule.doubt
    assert schedule.summary == f"Weekdays at {as_saved}"


@pytest.mark.parametrize(
    "text",
    ["on day 5", "5 day", "daily and sat at 5", "5 on everyday", "every daily@5", "weekly@5:00:mon/day"],
)
def test_what_an_older_version_took_for_daily_is_doubted_and_stays_daily(text):
    schedule = parse_schedule(text)
    assert (schedule.summary, bool(schedule.doubt)) == ("Daily at 05:00", True)


def test_a_pace_on_the_clock_is_kept_when_the_clocks_go_back():
    found = times(
        "hourly on sundays", ZoneInfo(NEW_YORK), datetime.fromisoformat("2026-11-01T00:30-04:00"), 3
    )
    assert [f"{time:%H%z}" for time in found] == ["01-0400", "01-0500", "02-0500"]


def test_until_reads_dates_as_people_write_them():
    for text in ("26 Sep 2030", "September 26, 2030", "Thu 26 sept. 2030", "26/09/2030", "2030/9/26"):
        assert parse_until(text, TOKYO, TUESDAY) == datetime.fromisoformat("2030-09-26T23:59:59+09:00"), text
    assert parse_until("26 Sep 2030 5pm UTC", TOKYO, TUESDAY) == datetime(2030, 9, 26, 17, tzinfo=UTC)
    assert parse_until("two weeks", TOKYO, TUESDAY) == TUESDAY + timedelta(14)
    for text in ("26 Sep", "Sep 2030", "26 Sep 30"):
        with pytest.raises(BadInput, match="a day, a month and a year"):
            parse_until(text, TOKYO, TUESDAY)


def some(draw, values, most=3):
    return ",".join(map(str, draw.sample(list(values), draw.randint(1, most))))


def random_cron(draw):
    def field(low, high, *extras):
        first, last = sorted(draw.sample(range(low, high + 1), 2))
        step, numbers = draw.choice([2, 3, 5, 7, 15]), some(draw, range(low, high + 1), 4)
        return draw.choice(["*", "*", "*", first, numbers, f"{first}-{last}", f"*/{step}", *extras])

    days = field(1, 31, "L", "LW", "15,L", "1,LW"), field(1, 12, "*"), field(0, 7, "5L", "1#2", "2,3#1")
    return " ".join(map(str, (field(0, 59, 0), field(0, 23, "22-23,0-5"), *days)))


def random_rule(draw):
    frequency = draw.choice(["SECONDLY", "MINUTELY", "HOURLY", *["DAILY", "WEEKLY", "MONTHLY", "YEARLY"] * 2])
    parts = {
        "INTERVAL": draw.choice([2, 2, 3, 14, 90]),
        "COUNT": draw.randint(1, 9),
        "UNTIL": draw.choice(["20280301", "20270106T010000Z"]),
        "WKST": draw.choice(["SU", "TU"]),
        "BYDAY": draw.choice([some(draw, ["MO", "TU", "SA", "SU", "2WE", "-1FR", "-2MO"]), "MO,TU,WE,TH,FR"]),
        "BYMONTH": some(draw, range(1, 13), 5),
        "BYMONTHDAY": some(draw, [1, 2, 3, 13, 28, -1, -2]),
        "BYYEARDAY": some(draw, [1, 100, -1]),
        "BYWEEKNO": some(draw, [1, 20, -1]),
        "BYSETPOS": some(draw, [1, 2, -1], 2),
        "BYSECOND": some(draw, [0, 0, 30], 2),
    }
    chosen = draw.sample(list(parts), draw.randint(0, 3))
    clock = {"BYHOUR": some(draw, range(24), 5), "BYMINUTE": some(draw, range(0, 60, 5))}
    rule = {"FREQ": frequency} | {name: parts[name] for name in chosen}
    rule |= {name: value for name, value in clock.items() if draw.random() < 0.6}
    start = draw.choice(
        ["", "", "", "DTSTART:20261130T081520\n", "DTSTART;TZID=Asia/Kolkata:20270203T190000\n"]
    )
    return start + ";".join(f"{name}={value}" for name, value in rule.items())


DAYS = [
    *["", "daily", "weekdays", "every other friday", "fri-mon", "every 3 days", "monthly on 1-3 and last"],
    *["2nd to last tuesday of the month", "first workday of every other month", "every march 1st"],
    *["every day except sunday", "sundays in june and july"],
]
CLOCKS = [
    *["at 9", "at 9:05 and 17:30:15", "at 1, 3 and 5pm", "hourly", "hourly at :10 and :25", "every 90m"],
    *["every 20 minutes from 8am to 6pm", "every 7 minutes 9:00-11:00 and 13:00-14:00", "every 45s"],
    *["every 2 hours from 10pm to 6am", "every 26h", "every 3 hours at :40"],
]
ENDS = [*[""] * 4, "until 1 Mar 2027", "starting 2027-02-03", "from 2027-02-03 8:10", "5 times"]


def random_phrase(draw):
    clauses = [draw.choice(DAYS), draw.choice(CLOCKS), draw.choice(ENDS)]
    return " ".join(clauses) + draw.choice(["", "", " Asia/Kathmandu"])


@pytest.mark.parametrize(("make", "rounds"), [(random_cron, 300), (random_rule, 100), (random_phrase, 150)])
def test_every_description_reads_back_as_the_same_times(make, rounds):
    draw, compared = random.Random(27), 0
    for _ in range(rounds):
        try:
            summary = parse_schedule(text := make(draw)).summary
        except BadInput:
            continue
        anchor = TUESDAY + timedelta(seconds=draw.randrange(86_400 * 30))
        for after in (anchor, anchor + timedelta(hours=draw.randrange(9000))):
            assert times(summary, TOKYO, after, 12, anchor) == times(text, TOKYO, after, 12, anchor), text
        compared += 1
    assert compared > rounds * 0.6


def test_the_order_of_clauses_makes_no_difference():
    draw = random.Random(27)
    for _ in range(100):
        clauses = [draw.choice(DAYS[1:]), draw.choice(CLOCKS[:5]), draw.choice(ENDS)]
        shuffled = ", ".join(draw.sample(clauses, 3))
        assert parse_schedule(shuffled).summary == parse_schedule(" ".join(clauses)).summary, shuffled


def test_jumbled_words_are_read_or_refused_but_never_crash():
    draw, words = (
        random.Random(27),
        " ".join([*DAYS, *CLOCKS, *ENDS, "0 99 0th twice a the if it is"]).split(),
    )
    read = 0
    for _ in range(2000):
        try:
            summary = parse_schedule(text := " ".join(draw.choices(words, k=draw.randint(2, 5)))).summary
        except BadInput:
            continue
        assert times(summary, TOKYO, TUESDAY, 3) == times(text, TOKYO, TUESDAY, 3), text
        read += 1
    assert read > 20
