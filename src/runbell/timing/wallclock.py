"""From what a wall clock shows (naive datetimes) to real instants (UTC), across clock changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

SECOND = timedelta(seconds=1)
DAY = timedelta(days=1)
SEARCH_DAYS = 36_525
FIRST_YEAR, LAST_YEAR = 1970, 9000

# The wanted times of one day, as rising seconds since its midnight.
TimesOn = Callable[[date], Sequence[int]]


def wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, microsecond=0, fold=0)


def second_of_day(wall: datetime) -> int:
    return wall.hour * 3600 + wall.minute * 60 + wall.second


def on_day(day: date, second: int) -> datetime:
    return datetime.combine(day, time()) + timedelta(seconds=second)


def instant_of(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clock first shows this time or, if it is skipped, jumps past it."""
    first, second = _readings(wall, zone)
    return first if first <= second else _change_between(second, first, zone)


def start_of_repeat(moment: datetime, zone: ZoneInfo) -> datetime | None:
    """When the clock goes back, if it will then show this moment's time again."""
    first, second = _readings(wall_time(moment, zone), zone)
    return _change_between(first, second, zone) if first <= moment < second else None


def end_of_steady_day(moment: datetime, zone: ZoneInfo) -> datetime:
    """The next midnight or clock change, whichever comes first."""
    midnight = moment + DAY - second_of_day(wall_time(moment, zone)) * SECOND
    if midnight.astimezone(zone).utcoffset() == moment.astimezone(zone).utcoffset():
        return midnight
    return _change_between(moment, midnight, zone)


def next_wall_time(times_on: TimesOn, after: datetime) -> datetime | None:
    """The first wanted wall time later than `after`, within a hundred years."""
    today = after.date()
    times = times_on(today)
    if (index := bisect_right(times, second_of_day(after))) < len(times):
        return on_day(today, times[index])
    end = min(today.toordinal() + SEARCH_DAYS, date(LAST_YEAR, 12, 31).toordinal())
    for day in map(date.fromordinal, range(today.toordinal() + 1, end + 1)):
        if times := times_on(day):
            return on_day(day, times[0])
    return None


def next_appointment(times_on: TimesOn, after: datetime, zone: ZoneInfo) -> datetime | None:
    """Each wanted time counts once: a skipped one when the clock jumps, a repeated one the first time."""
    wall: datetime | None = wall_time(after, zone)
    while wall and (wall := next_wall_time(times_on, wall)):
        if (instant := instant_of(wall, zone)) > after:
            return instant
    return None


def next_showing(times_on: TimesOn, after: datetime, zone: ZoneInfo) -> datetime | None:
    """Whenever the clock shows a wanted time: never for a skipped one, twice for a repeated one."""
    found = _showing_from(times_on, wall_time(after, zone), after, zone)
    repeat = start_of_repeat(after, zone)
    if repeat and (found is None or found >= repeat):
        return _showing_from(times_on, wall_time(repeat, zone) - SECOND, repeat - SECOND, zone)
    return found


def _showing_from(times_on: TimesOn, start: datetime, after: datetime, zone: ZoneInfo) -> datetime | None:
    wall = start
    # Some patterns, such as 02:00-02:59 on the day of the change, are skipped every year.
    while (found := next_wall_time(times_on, wall)) and (found - start).days <= SEARCH_DAYS:
        first, second = _readings(found, zone)
        if first > second:
            wall = wall_time(_change_between(second, first, zone), zone) - SECOND
        elif second > after:
            return first if first > after else second
        else:
            wall = found
    return None


def _readings(wall: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """The instants by the offsets before and after a change: rising if repeated, falling if skipped."""
    return (
        wall.replace(tzinfo=zone, fold=0).astimezone(UTC),
        wall.replace(tzinfo=zone, fold=1).astimezone(UTC),
    )


def _change_between(before: datetime, after: datetime, zone: ZoneInfo) -> datetime:
    new_offset = after.astimezone(zone).utcoffset()

    def has_changed(seconds: int) -> bool:
        return (before + seconds * SECOND).astimezone(zone).utcoffset() == new_offset

    return before + SECOND * bisect_left(range((after - before) // SECOND + 1), True, key=has_changed)
