"""What becomes of a slot: `decide` when it falls due, then `admit` for as long as its run is pending."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from runbell.base.vocabulary import Reason
from runbell.timing.timetable import Span, Timetable
from runbell.timing.window import Window

GRACE = timedelta(minutes=2)
# Reasons of a pending run that has not yet been cleared to start, and so can still be missed.
UNJUDGED = (None, Reason.JITTER, Reason.MISSED, Reason.EDITOR)
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Policy:
    zone: ZoneInfo
    missed: Literal["run", "skip", "ask", "skip_if_stopped"] = "run"
    missed_within: timedelta | None = timedelta(days=7)
    overlap: Literal["skip", "wait", "queue"] = "skip"
    jitter: timedelta = timedelta()
    window: Window | None = None
    max_runs_per_day: int = 0


@dataclass(frozen=True)
class Decision:
    """The cursor moves to `slot`; the due slots before it are `missed`."""

    missed: Span | None
    slot: datetime
    not_before: datetime | None  # None: the slot is skipped, as it overlaps


def decide(
    timetable: Timetable,
    policy: Policy,
    cursor: datetime,
    *,
    now: datetime,
    running: bool,
    waiting: bool,
    draw: float,
) -> Decision | None:
    """Settle the slots after `cursor` that are due. `draw` is a random number from 0 up to 1.

    A cursor ahead of the clock yields nothing, so setting the clock back repeats no slot.
    """
    due = timetable.between(cursor, now) if now > cursor else None
    if not due or not due.last:
        return None
    # Only the newest may run: a laptop waking up must not pay for one prompt ten times.
    missed = timetable.between(cursor, due.last - _INSTANT) if due.count > 1 else None
    overlaps = waiting or (running and policy.overlap == "skip")
    return Decision(missed, due.last, None if overlaps else due.last + policy.jitter * draw)


@dataclass(frozen=True)
class Pending:
    due: datetime  # the slot, plus its jitter
    reason: Reason | None  # why it waited last time
    forced: bool  # a person asked for it
    queued: bool = False  # it waits where another would be skipped


@dataclass(frozen=True)
class Situation:
    now: datetime
    up_since: datetime  # when the daemon started
    task_is_running: bool = False
    has_room: bool = True
    runs_today: int = 0
    overall_limit_reached: bool = False
    budget_is_spent: bool = False
    waits_for: Reason | None = None  # what it cannot start without, as its reason


@dataclass(frozen=True)
class Admission:
    action: Literal["start", "wait", "skip"]
    reason: Reason | None = None


def admit(run: Pending, policy: Policy, situation: Situation) -> Admission:
    if not run.forced:
        if situation.now < run.due:
            return Admission("wait", run.reason or Reason.JITTER)
        if not run.queued and (verdict := _if_missed(run, policy, situation)):
            return verdict
        if limit := _limit_met(policy, situation):
            return Admission("wait" if run.queued else "skip", limit)
    if situation.waits_for:
        return Admission("wait", situation.waits_for)
    if situation.task_is_running:
        return Admission("wait", Reason.OVERLAP)
    return Admission("start") if situation.has_room else Admission("wait", Reason.BUSY)


def _limit_met(policy: Policy, situation: Situation) -> Reason | None:
    if policy.window and not policy.window.contains(situation.now, policy.zone):
        return Reason.WINDOW
    if situation.overall_limit_reached or 0 < policy.max_runs_per_day <= situation.runs_today:
        return Reason.DAILY_LIMIT
    return Reason.BUDGET if situation.budget_is_spent else None


def _if_missed(run: Pending, policy: Policy, situation: Situation) -> Admission | None:
    lateness = situation.now - run.due
    if lateness <= GRACE:
        return None
    if policy.missed_within is not None and lateness > policy.missed_within:
        return Admission("skip", Reason.MISSED)
    if run.reason not in UNJUDGED:
        return None  # found in time, and waiting its turn since
    was_stopped = run.due < situation.up_since or run.reason == Reason.EDITOR
    if policy.missed == "skip" or (policy.missed == "skip_if_stopped" and was_stopped):
        return Admission("skip", Reason.MISSED)
    return Admission("wait", Reason.MISSED) if policy.missed == "ask" else None


def start_of_day(moment: datetime, zone: ZoneInfo) -> datetime:
    return datetime.combine(moment.astimezone(zone).date(), time(), zone)
