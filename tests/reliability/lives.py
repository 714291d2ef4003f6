"""Random tasks, and random things that happen to a machine's clock."""

from datetime import UTC, datetime, timedelta

# Days on which clocks change, some at midnight or by half an hour; else a year's end and a leap day.
ZONES = {
    "America/New_York": ["2030-03-10", "2030-11-03"],
    "Europe/London": ["2030-03-31", "2030-10-27"],
    "America/Santiago": ["2030-04-07", "2030-09-08"],
    "Australia/Lord_Howe": ["2030-04-07", "2030-10-06"],
    "Asia/Kathmandu": ["2030-12-31"],
    "UTC": ["2032-02-29"],
}
HOUR = 3600


def random_form(dice, hour):
    minute = dice.choice([0, 30, dice.randrange(60)])
    return dice.choice(
        [
            f"*/{dice.choice([20, 30, 45])} * * * *",
            f"{minute} {hour} * * *",
            f"{minute} 0-3 * * *",
            f"{minute} */{dice.randint(1, 5)} * * *",
            f"every {dice.randint(20, 400)}m",
            f"daily at {hour}:{minute:02}",
            f"sun,mon,thu at {hour}:{minute:02}",
            f"hourly at :{minute:02}",
            f"RRULE:FREQ=DAILY;BYHOUR={hour},{(hour + 11) % 24};BYMINUTE={minute}",
        ]
    )


def random_task(dice, zone):
    """Its timing keys."""
    window = dice.choice([None, None, "22:00-06:00", "01:30-14:00"])
    # A form that never meets the window is searched for years each time, which would make these tests slow.
    hours = [2, 3, 5] if window else [0, 1, 2, 3, dice.randrange(24)]
    return {
        "schedule": [random_form(dice, dice.choice(hours)) for _ in range(dice.choice([1, 1, 2]))],
        "timezone": zone,
        "missed": dice.choice(["run", "skip", "ask", "skip_if_stopped"]),
        "missed_within": dice.choice(["any", "30m", "7d"]),
        "overlap": dice.choice(["skip", "wait"]),
        "jitter": dice.choice([None, None, "1m", "2h"]),
        "window": window,
        "start_now": dice.random() < 0.2,
    }


def random_beginning(dice):
    """A zone, and a whole second shortly before its clocks change."""
    zone = dice.choice(list(ZONES))
    day = datetime.fromisoformat(dice.choice(ZONES[zone])).replace(tzinfo=UTC)
    return zone, day - timedelta(seconds=dice.randrange(30 * HOUR))


def random_leap(dice, until_next_slot):
    """Seconds until the daemon next looks, and whether it was stopped meanwhile."""
    leaps = {
        "on time": until_next_slot,
        "a little late": until_next_slot + dice.uniform(0, 240),
        "woken early": until_next_slot - 0.001,
        "at once": dice.uniform(0, 5),
        "asleep": dice.uniform(0, dice.choice([2, 6, 50]) * HOUR),
        "set back": -dice.uniform(0, dice.choice([0.01, 1, 12]) * HOUR),
    }
    [leap] = dice.choices(list(leaps.values()), weights=[6, 2, 1, 2, 2, 1])
    return timedelta(seconds=leap), dice.random() < 0.15
