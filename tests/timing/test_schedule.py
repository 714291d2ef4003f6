import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from runbell.base.errors import BadInput
from runbell.timing.schedule import parse_schedule

TOKYO = ZoneInfo("Asia/Tokyo")
TUESDAY = datetime.fromisoformat("2027-01-05T10:07:30+09:00")
NINE = "BYHOUR=9;BYMINUTE=0"


def times(text, zone, after, count, anchor=None):
    schedule, anchor, found = parse_schedule(text), anchor or after, []
    while len(found) < count and (after := schedule.next_after(after, zone=zone, anchor=anchor)):
        assert after.tzinfo is UTC
        found.append(after.astimezone(zone))
    return found


# Spellings, their summary, and their next times after TUESDAY.
FORMS = [
    (["every 90m", "interval:90m", "every 1.5 hours", "@every 1h30m"], "Every 90 minutes", "01-05 11:37:30"),
    (["hourly", "every hour", "interval: 1h"], "Every hour", "01-05 11:07:30, 01-05 12:07:30"),
    (["every 2 hours"], "Every 2 hours", "01-05 12:07:30"),
    (["every 1s", "every second"], "Every second", "01-05 10:07:31"),
    (["daily", "every day"], "Every 24 hours", "01-06 10:07:30"),
    (["weekly", "every week"], "Every 7 days", "01-12 10:07:30"),
    (
        ["daily at 9:00", "every day at 9", "daily@09:00", "daily 9am", "at 9am daily", "0 9 * * *"],
        "Daily at 09:00",
        "01-06 09:00, 01-07 09:00",
    ),
    (["@daily", "daily at midnight", "daily at 12am"], "Daily at 00:00", "01-06 00:00"),
    (
        ["daily at 9:00, 17:00", "daily at 5 p.m. and 9am"],
        "Daily at 09:00 and 17:00",
        "01-05 17:00, 01-06 09:00",
    ),
    (
        [
            *["weekdays at 9am", "mon-fri at 9:00", "every weekday at 9", "monday to friday at 9"],
            *["0 9 * * 1-5", " 0\t9  * * mon-fri\r\n", f"RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;{NINE}"],
        ],
        "Weekdays at 09:00",
        "01-06 09:00, 01-07 09:00, 01-08 09:00, 01-11 09:00",
    ),
    (["weekends at 10am", "sat-sun at 10", "0 10 * * 6,7"], "Weekends at 10:00", "01-09 10:00, 01-10 10:00"),
    (["monday at 9", "every monday at 9", "weekly on mon at 9"], "Mondays at 09:00", "01-11 09:00"),
    (["0 0 * * 0", "0 0 * * 7", "@weekly"], "Sundays at 00:00", "01-10 00:00"),
    (
        ["mon,thu at 16:30", "weekly@16:30:mon,thu", "mondays and thurs at 4:30pm"],
        "Mondays and Thursdays at 16:30",
        "01-07 16:30, 01-11 16:30",
    ),
    (["hourly at :15", "every hour at 15", "15 * * * *"], "Hourly at :15", "01-05 10:15, 01-05 11:15"),
    (["*/5 * * * *"], "Every 5 minutes on the clock", "01-05 10:10"),
    (["*/45 * * * *"], "Hourly at :00 and :45", "01-05 10:45, 01-05 11:00"),
    (["monthly on 1 at 9:00", "every month on the 1st at 9"], "Monthly on the 1st at 09:00", "02-01 09:00"),
    (["monthly on 1,15 at 9:00"], "Monthly on the 1st and 15th at 09:00", "01-15 09:00, 02-01 09:00"),
    (["monthly on 31 at 9:00"], "Monthly on the 31st at 09:00", "01-31 09:00, 03-31 09:00"),
    (
        ["monthly on last at 9:00", "0 9 L * *"],
        "Monthly on the last day at 09:00",
        "01-31 09:00, 02-28 09:00",
    ),
    (["0 9 * * 5L"], "Every month on the last Friday at 09:00", "01-29 09:00"),
    (["0 9 * * mon#2"], "Every month on the 2nd Monday at 09:00", "01-11 09:00, 02-08 09:00"),
    (["0 9 7 * 1"], "Every month on the 7th day at 09:00; Mondays at 09:00", "01-07 09:00, 01-11 09:00"),
    (["at 2027-09-26T21:00", "2027-09-26 21:00"], "Once on 2027-09-26 at 21:00", "09-26 21:00"),
    (["at 2027-09-26T21:00+02:00"], "Once on 2027-09-26 at 21:00 UTC+02:00", "09-27 04:00"),
    (["FREQ=MINUTELY;INTERVAL=5"], "Every 5 minutes, from when first seen", "01-05 10:12, 01-05 10:17"),
    (
        ["FREQ=HOURLY;INTERVAL=5;BYMINUTE=0"],
        "Every 5 hours at :00, from when first seen",
        "01-05 15:00, 01-05 20:00, 01-06 01:00",
    ),
    (
        [f"FREQ=MONTHLY;BYDAY=-1FR,TH;{NINE}"],
        "Every month on the last Friday and Thursdays at 09:00",
        "01-07 09:00, 01-14 09:00, 01-21 09:00, 01-28 09:00, 01-29 09:00",
    ),
    (
        [
            gap.join(lines)
            for gap in ("\n", " ", "\\n")
            for order in (1, -1)
            for lines in [["DTSTART;TZID=Asia/Shanghai:20260630T190000", "RRULE:FREQ=DAILY"][::order]]
        ],
        "Daily at 19:00, from 2026-06-30 19:00 (Asia/Shanghai)",
        "01-05 20:00, 01-06 20:00",
    ),
    (
        ["FREQ=WEEKLY\nDTSTART:20270110T080000\nRRULE:FREQ=DAILY"],
        "Every week, from when first seen; Daily at 08:00, from 2027-01-10 08:00",
        "01-10 08:00, 01-11 08:00, 01-12 08:00, 01-12 10:07",
    ),
    (
        ["wed at 9\n\n0 9 * * 3,4"],
        "Wednesdays at 09:00; Wednesdays and Thursdays at 09:00",
        "01-06 09:00, 01-07 09:00",
    ),
]


@pytest.mark.parametrize(("spellings", "summary", "expected"), FORMS, ids=[form[1] for form in FORMS])
def test_each_form_in_any_letter_case(spellings, summary, expected):
    wanted = [datetime.fromisoformat(f"2027-{time}+09:00") for time in expected.split(", ")]
    for text in [*spellings, *map(str.upper, spellings), *map(str.lower, spellings)]:
        assert parse_schedule(text).summary == summary, text
        assert times(text, TOKYO, TUESDAY, len(wanted)) == wanted, text


@pytest.mark.parametrize(
    ("text", "manual", "one_time", "at_once"),
    [
        ("Manual", True, False, False),
        ("once", False, True, True),
        ("at 2030-01-01 9:00\nat 2031-01-01 9:00", False, True, False),
        ("once\ndaily", False, False, True),
    ],
)
def test_kinds(text, manual, one_time, at_once):
    schedule = parse_schedule(text)
    assert (schedule.is_manual, schedule.is_one_time, schedule.starts_at_once) == (manual, one_time, at_once)


def test_once_is_at_the_anchor_and_an_interval_is_one_step_later():
    just_before = datetime.fromisoformat("2027-01-05T10:07:29.999+09:00")
    assert times("once", TOKYO, just_before, 2, TUESDAY) == [TUESDAY]
    assert times("every 30s", TOKYO, just_before, 1, TUESDAY) == [TUESDAY.replace(minute=8, second=0)]
    assert times("manual", TOKYO, just_before, 1) == []


NEW_YORK, LORD_HOWE = "America/New_York", "Australia/Lord_Howe"
AT_0230 = ["30 2 * * *", "daily at 2:30", "FREQ=DAILY;BYHOUR=2;BYMINUTE=30"]
AT_0130 = ["30 1 * * *", "daily at 1:30", "FREQ=DAILY;BYHOUR=1;BYMINUTE=30"]
HALF_HOURLY = ["*/30 * * * *", "hourly at :00, :30", "FREQ=HOURLY;BYMINUTE=0,30"]


@pytest.mark.parametrize(
    ("spellings", "zone", "after", "expected"),
    [
        (AT_0230, NEW_YORK, "2026-03-08T00:00-05:00", "08 03:00-0400, 09 02:30-0400"),
        (AT_0130, NEW_YORK, "2026-11-01T00:00-04:00", "01 01:30-0400, 02 01:30-0500"),
        (AT_0130, NEW_YORK, "2026-11-01T01:10-05:00", "02 01:30-0500"),
        (["daily at 2:00, 2:30, 3:00"], NEW_YORK, "2026-03-08T00:00-05:00", "08 03:00-0400, 09 02:00-0400"),
        (HALF_HOURLY, NEW_YORK, "2026-03-08T01:10-05:00", "08 01:30-0500, 08 03:00-0400"),
        (HALF_HOURLY, NEW_YORK, "2026-11-01T01:10-04:00", "01 01:30-0400, 01 01:00-0500, 01 01:30-0500"),
        (["daily"], NEW_YORK, "2026-03-07T09:00-05:00", "08 10:00-0400"),
        (["* * * * *"], "Europe/London", "2025-10-26T00:59Z", "26 01:00+0000"),
        (["0 1 30 3 *"], "Europe/Lisbon", "2024-11-15T00:00Z", "30 02:00+0100"),
        (["0 0 * * 0"], "America/Santiago", "2022-09-05T00:00Z", "11 01:00-0300, 18 00:00-0300"),
        (
            ["daily at 2:15", "15 2 * * *"],
            LORD_HOWE,
            "2027-10-03T00:00+10:30",
            "03 02:30+1100, 04 02:15+1100",
        ),
        (HALF_HOURLY, LORD_HOWE, "2027-04-04T01:10+11:00", "04 01:30+1100, 04 01:30+1030, 04 02:00+1030"),
        (["0 * * * *"], LORD_HOWE, "2027-10-03T01:10+10:30", "03 03:00+1100"),
        (["daily at 9"], "Pacific/Apia", "2011-12-29T10:00-10:00", "31 00:00+1400, 31 09:00+1400"),
    ],
)
def test_clock_changes(spellings, zone, after, expected):
    for text in spellings:
        found = times(text, ZoneInfo(zone), datetime.fromisoformat(after), expected.count(",") + 1)
        assert ", ".join(f"{time:%d %H:%M%z}" for time in found) == expected, text


def test_a_pattern_that_is_skipped_every_year_has_no_next_time():
    assert times("* 2 * 3 sun#2", ZoneInfo(NEW_YORK), TUESDAY, 1) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("16:30", "`daily at 16:30`.*`--at 16:30`"),
        ("at 9am", "once, or every day"),
        ("at tomorrow", "drift.*--at"),
        ("tomorrow at 8am", "drift"),
        ("in 2 hours", "drift"),
        ("at 03/04/2030 9:00", "day first"),
        ("03/04/2030 9:00", "day first"),
        ("03/04/2030", "day first"),
        ("at 2030-02-30", "does not exist"),
        ("every 0s", "at least 1 second"),
        ("every 1.5s", "whole seconds"),
        ("every -5m", "negative"),
        ("every month", "needs a day and a time"),
        ("90m", "`every 90m`"),
        ("every monday", "no time of day"),
        ("monthly", "needs a day and a time"),
        ("weekly at 9", "needs a weekday"),
        ("every 2 hours at 9", "mixes an interval"),
        ("daily at 25:00", "not a time of day"),
        ("daily at 13pm", "not a time of day"),
        ("hourly at :60", "not a minute"),
        ("monthly on 32 at 9", "not a day of the month"),
        ("wekdays at 9", "Did you mean `weekdays`"),
        ("\x1b[2J", r"`\\x1b\[2J` is not a schedule"),
        ("manual\ndaily", "no times at all"),
        ("daily\n" * 101, "over the limit"),
        ("0 9 * *", "only 4"),
        ("0 0 9 * * *", "6 fields.*seconds"),
        ("0 0 9 ? * MON 2030", "7 fields.*year"),
        ("0 9 * * * backup.sh", "command or prompt"),
        ("0 9 ? * 1", "Quartz"),
        ("61 * * * *", "bad minute"),
        ("0 24 * * *", "bad hour"),
        ("0 9 L/2 * *", "bad day-of-month"),
        ("0 9 * * fri-mon", "bad day-of-week"),
        ("0 9 * * 1#2/2", "bad day-of-week"),
        ("0 9 31 4,6 *", "never fires"),
        ("0 9 */31 * fri#2", "never fires"),
        ("@weeky", "Did you mean `@weekly`"),
        ("@reboot", "start_now"),
        ("RRULE:BYHOUR=9", "no valid FREQ"),
        ("FREQ=DAILY;BYHOURS=9", "Did you mean `BYHOUR`"),
        ("FREQ=DAILY;BYHOUR=9;BYHOUR=10", "twice"),
        ("FREQ=DAILY;BYHOUR=24", "0 to 23"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL cannot"),
        ("FREQ=DAILY;WKST=XX", "WKST cannot"),
        ("FREQ=MONTHLY;BYDAY=6MO", "BYDAY cannot"),
        ("FREQ=WEEKLY;BYDAY=2MO", "within a month or year"),
        ("FREQ=DAILY;UNTIL=2030-01-01", "UNTIL is not a date"),
        ("FREQ=DAILY;UNTIL=00010101", "out of range"),
        ("FREQ=DAILY;DTSTART=20300101", "line above"),
        ("FREQ=DAILY\nEXDATE:20300101", "not supported"),
        ("FREQ=SECONDLY;BYSETPOS=2", "never fires"),
        ("FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30", "never fires"),
        ("FREQ=HOURLY;INTERVAL=2;BYHOUR=9", "may never fire"),
        ("FREQ=YEARLY;BYMONTH=2", "may never fire"),
        ("DTSTART:20300101T080000\nFREQ=HOURLY;INTERVAL=2;BYHOUR=9", "never fires"),
        ("DTSTART:20300101\nFREQ=DAILY;UNTIL=20290101", "never fires"),
        ("DTSTART:20300101T080000\ndaily", "no rule next to it"),
        ("DTSTART;TZID=Asia/Tokio:20300101T080000\nFREQ=DAILY", "Did you mean `Asia/Tokyo`"),
        ("DTSTART;TZID=Asia/Tokyo:20300101T080000Z\nFREQ=DAILY", "both a TZID"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_schedule(text)


def test_everyday_schedules_import_no_heavy_library():
    script = """
import sys
from runbell.timing import schedule, timetable
print(schedule.parse_schedule("0 9 * * 1-5\\nevery 2h").summary)
print(sorted({"dateutil", "dateparser", "cron_descriptor"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "Weekdays at 09:00; Every 2 hours\n[]\n"
