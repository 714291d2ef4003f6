"""Which tasks are due in each of the coming hours."""

from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from runbell.app.context import App
from runbell.base.clock import from_epoch
from runbell.base.vocabulary import State
from runbell.store import global_pause, task_rows
from runbell.task.timing import timetable_of
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable

HOUR = 3600
_INSTANT = timedelta(microseconds=1)


class Outlook(NamedTuple):
    name: str
    slots: tuple[float, ...]  # at most the first of each hour
    timetable: Timetable
    runs_left: int | None

    def slots_before(self, end: float, most: int) -> list[float]:
        """All of them, where `slots` has one an hour."""
        slots = [self.slots[0]]
        while len(slots) < min(most, self.runs_left or most):
            if not (slot := self.timetable.next_after(from_epoch(slots[-1]))) or slot.timestamp() >= end:
                break
            slots.append(slot.timestamp())
        return slots


def outlook(app: App, now: float, start: float, hours: int) -> list[Outlook]:
    """Soonest first. `start` is the beginning of an hour, not after `now`."""
    pause, end = global_pause.current(app.db, now), start + hours * HOUR
    if pause and pause.until is None:
        return []
    earliest, found = (pause and pause.until) or 0, []
    for row in task_rows.in_state(app.db, State.ACTIVE):
        progress = row.progress
        if progress.next_at is None or progress.next_at >= end:
            continue
        task = row.task
        # Schedules that go by the calendar need no anchor, so all tasks that have one share a timetable.
        is_by_calendar = all(hasattr(form, "month_days") for form in parse_schedule(task.schedule_text).forms)
        anchor = from_epoch(0 if is_by_calendar else progress.anchor or now)
        until = from_epoch(progress.until_at) if progress.until_at else None
        timetable = timetable_of(task, row.parsed.zone, anchor, until)
        after_first = start + ((progress.next_at - start) // HOUR + 1) * HOUR
        later = (slot for slot in _first_of_each_hour(timetable, start, end) if slot >= after_first)
        slots = [slot for slot in (max(progress.next_at, now), *later) if slot >= earliest]
        if slots:
            found.append(Outlook(row.name, tuple(slots[: row.runs_left]), timetable, row.runs_left))
    return sorted(found, key=lambda each: each.slots[0])


@lru_cache(maxsize=4096)
def _first_of_each_hour(timetable: Timetable, start: float, end: float) -> tuple[float, ...]:
    slots, hour = [], start
    while (slot := timetable.next_after(from_epoch(hour) - _INSTANT)) and slot.timestamp() < end:
        slots.append(slot.timestamp())
        hour = start + ((slot.timestamp() - start) // HOUR + 1) * HOUR
    return tuple(slots)
