"""The hours of the day in which a task may start."""

import re
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import describe_time_of_day, parse_time_of_day
from runbell.timing.wallclock import next_appointment, next_showing, second_of_day, start_of_repeat
from runbell.timing.wording import quoted

_END_OF_DAY = 86_400


@dataclass(frozen=True)
class Window:
    """Seconds since local midnight. The end is excluded; equal ends mean always."""

    start: int
    end: int

    def contains(self, moment: datetime, zone: ZoneInfo) -> bool:
        length = (self.end - self.start) % _END_OF_DAY or _END_OF_DAY
        return (second_of_day(moment.astimezone(zone)) - self.start) % _END_OF_DAY < length

    def closed_until(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        """For a moment outside the window, the next instant at which it may be open."""
        # A clock change can open it too, by jumping over its start or back over its end.
        chances = [
            next_showing(lambda _: (self.start,), moment, zone),
            next_appointment(lambda _: (self.start,), moment, zone),
            start_of_repeat(moment, zone),
        ]
        return min(filter(None, chances), default=None)

    def __str__(self) -> str:
        return f"{describe_time_of_day(self.start)}-{describe_time_of_day(self.end)}"


def parse_window(text: str) -> Window:
    ends = [end.strip() for end in re.split(r"[-–—~]| to ", " ".join(text.lower().split()))]
    if len(ends) != 2 or not all(ends):
        raise BadInput(f"{quoted(text)} is not a window. Write a start and an end, such as `22:00-06:00`.")
    start, end = (_END_OF_DAY if end in ("24", "24:00") else parse_time_of_day(end) for end in ends)
    # "9-5" and "1-5pm" are seldom meant the way a 24-hour clock reads them.
    if re.fullmatch(r"[1-9]|1[0-2]", ends[0]) and (
        re.search(r"p\.?m", ends[1]) or (re.fullmatch("[1-9]", ends[1]) and end < start)
    ):
        raise BadInput(
            f"{quoted(text)} could mean morning or afternoon hours. Write it like `09:00-17:00` or `9am-5pm`."
        )
    return Window(start % _END_OF_DAY, end)
