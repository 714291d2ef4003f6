"""A task's timing keys, in the terms of `timing`."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from runbell.task.model import Duration, Task
from runbell.timing.decide import Policy
from runbell.timing.durations import parse_duration
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable, parse_until
from runbell.timing.window import parse_window


def timetable_of(task: Task, zone: str, anchor: datetime, until: datetime | None) -> Timetable:
    window = parse_window(task.window) if task.window else None
    return Timetable(
        parse_schedule(task.schedule_text), ZoneInfo(zone), anchor, window, until, task.start_now
    )


def until_of(task: Task, zone: str, counted_from: datetime) -> datetime | None:
    return None if task.until is None else parse_until(task.until, ZoneInfo(zone), counted_from)


def policy_of(task: Task, zone: str) -> Policy:
    return Policy(
        zone=ZoneInfo(zone),
        missed=task.missed,
        missed_within=parse_missed_within(task.missed_within),
        overlap=task.overlap,
        jitter=parse_duration(task.jitter) if task.jitter else timedelta(),
        window=parse_window(task.window) if task.window else None,
        max_runs_per_day=task.max_runs_per_day,
    )


def parse_missed_within(value: Duration) -> timedelta | None:
    return None if str(value).strip().lower() == "any" else parse_duration(value)
