"""Which tasks are due in each of the coming hours."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from runbell.app.context import App
from runbell.app.tasks import cursors
from runbell.base.clock import from_epoch
from runbell.base.vocabulary import State
from runbell.store import task_rows
from runbell.timing.prospect import INSTANT, DailyLimit, Prospect
from runbell.timing.timetable import Timetable

HOUR = 3600


class Outlook(NamedTuple):
    name: str
    slots: tuple[float, ...]  # the first of each hour
    timetable: Timetable
    runs_left: int | None
    daily: tuple[DailyLimit, ...] = ()

    def slots_before(self, end: float, most: int) -> list[float]:
        """All of them, where `slots` has one an hour."""
        every = Prospect(self.timetable, from_epoch(self.slots[0]) - INSTANT, self.runs_left, self.daily)
        return list(islice(_before(end, every.slots()), most))


def outlook(app: App, now: float, start: float, hours: int) -> list[Outlook]:
    """Soonest first. `start` is the beginning of an hour, not after `now`."""
    end, found = start + hours * HOUR, []
    for row in task_rows.in_state(app.db, State.ACTIVE):
        if (row.next_slot or end) >= end or not (coming := cursors.prospect(app, row, now)):
            continue
        # Tasks with the same slots are worked out once, so leave out what differs and has no effect.
        coming = replace(coming, after=max(coming.after, from_epoch(row.next_slot or now) - INSTANT))
        timetable = coming.timetable
        if not timetable.start_now and all(hasattr(form, "month_days") for form in timetable.schedule.forms):
            coming = replace(coming, timetable=replace(timetable, anchor=from_epoch(0)))
        if slots := _first_of_each_hour(coming, start, end):
            found.append(Outlook(row.name, slots, timetable, coming.runs_left, coming.daily))
    return sorted(found, key=lambda each: each.slots[0])


@lru_cache(maxsize=4096)
def _first_of_each_hour(coming: Prospect, start: float, end: float) -> tuple[float, ...]:
    return tuple(_before(end, coming.slots(hours_from=from_epoch(start))))


def _before(end: float, slots: Iterator[datetime]) -> Iterator[float]:
    return takewhile(lambda slot: slot < end, (slot.timestamp() for slot in slots))
