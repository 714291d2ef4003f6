"""Whatever the schedule and whatever the clock does, each slot is settled exactly once.

The slots owed are found by walking the timetable one at a time, with no clock and no cursor.
"""

import json
import random
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from runbell.base.clock import from_epoch
from runbell.store import history
from runbell.timing.decide import GRACE, Pending, Policy, Situation, admit, decide
from runbell.timing.durations import parse_duration
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable
from runbell.timing.window import parse_window
from tests.reliability.lives import random_beginning, random_leap, random_task

pytestmark = pytest.mark.slow

INSTANT = timedelta(milliseconds=1)


def timetable_for(keys, anchor):
    schedule, window = parse_schedule("\n".join(keys["schedule"])), keys["window"]
    zone = ZoneInfo(keys["timezone"])
    return Timetable(schedule, zone, anchor, window and parse_window(window), None, keys["start_now"])


def policy_for(keys, timetable):
    within = None if keys["missed_within"] == "any" else parse_duration(keys["missed_within"])
    jitter = parse_duration(keys["jitter"] or 0)
    return Policy(timetable.zone, keys["missed"], within, keys["overlap"], jitter, timetable.window)


def first_cursor(timetable):
    return timetable.anchor - INSTANT if timetable.start_now else timetable.anchor


def slots_owed(timetable, latest):
    slots, slot = [], first_cursor(timetable)
    while (slot := timetable.next_after(slot)) and slot <= latest:
        slots.append(slot)
    return slots


def assert_each_settled_once(owed, stretches):
    """A stretch is its first slot, its last, and how many it claims to hold."""
    settled = []
    for first, last, count in stretches:
        inside = [slot for slot in owed if first <= slot <= last]
        assert (inside[:1], inside[-1:], len(inside)) == ([first], [last], count)
        settled += inside
    assert sorted(settled) == owed


def live_through(seed):
    """Checks one life, and returns how many times each thing became of a slot."""
    dice = random.Random(seed)
    zone, now = random_beginning(dice)
    keys = random_task(dice, zone)
    timetable = timetable_for(keys, now)
    policy, cursor, latest, up_since = policy_for(keys, timetable), first_cursor(timetable), now, now
    pending, stretches, fates = None, [], Counter()
    for _ in range(40):
        leap, restarted = random_leap(dice, ((timetable.next_after(cursor) or now) - now).total_seconds())
        now += leap
        latest, up_since, running = max(latest, now), now if restarted else up_since, dice.random() < 0.2
        decision = decide(
            timetable, policy, cursor, now=now, running=running, waiting=bool(pending), draw=dice.random()
        )
        if decision:
            assert cursor < decision.slot <= now
            cursor = decision.slot
            stretches.append((cursor, cursor, 1))
            if missed := decision.missed:
                stretches.append((missed.first, missed.last, missed.count))
                fates["slept through"] += 1
            if decision.not_before:
                assert not pending
                assert cursor <= decision.not_before <= cursor + policy.jitter
                pending = Pending(decision.not_before, None, forced=False)
        if pending:
            admission = admit(pending, policy, Situation(now, up_since, running, dice.random() < 0.8))
            fates[admission.action, admission.reason] += 1
            if admission.action == "start":
                assert not running
                assert timedelta() <= now - pending.due <= max(GRACE, policy.missed_within or timedelta.max)
                assert not policy.window or policy.window.contains(now, policy.zone)
            pending = Pending(pending.due, admission.reason, False) if admission.action == "wait" else None
    # The clock never showed more than `latest`, and the daemon looked when it did.
    assert_each_settled_once(slots_owed(timetable, latest), stretches)
    return fates


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_the_decisions_settle_each_slot_once(first_seed):
    fates = Counter()
    for seed in range(first_seed, first_seed + 100):
        try:
            fates += live_through(seed)
        except AssertionError as error:
            error.add_note(f"Seed {seed}")
            raise
    assert set(fates) == {
        *("slept through", ("start", None), ("skip", "missed"), ("skip", "window")),
        *(("wait", reason) for reason in ("jitter", "missed", "overlap", "busy")),
    }


@pytest.mark.parametrize("seed", range(4))
def test_the_history_settles_each_slot_once_and_agrees_with_the_jobs(clock, monkeypatch, seed):
    dice, project = random.Random(seed), clock.user.project
    monkeypatch.setattr(random, "random", dice.random)  # the jitter
    zone, began = random_beginning(dice)
    clock.restart(began.isoformat())
    clock.configure("max_concurrent = 2")
    # A job lasts until its own gate opens, so that when it ends is the seed's choice too.
    job = 'echo $RUNBELL_DATETIME >> $RUNBELL_TASK; until [ -e "${RUNBELL_RUN_KEY%/*}" ]; do sleep 0.02; done'
    tasks = {name: random_task(dice, zone) for name in "abc"}
    for name, keys in tasks.items():
        written = {key: json.dumps(value) for key, value in keys.items() if value}
        clock.save(name, job, cwd=project, max_runs_per_day=dice.choice([None, 3]), **written)

    def end_runs(chance):
        for run in sorted(history.running(clock.app.db), key=lambda run: run.task):
            if dice.random() < chance:
                (project / run.folder_name).touch()
                clock.settle(run.task)

    latest = began
    for _ in range(60):
        wake_at = clock.tick()
        latest = max(latest, from_epoch(clock.now))
        end_runs(chance=0.6)
        leap, restarted = random_leap(dice, (wake_at or clock.now) - clock.now)
        # In whole microseconds, or a hair before a slot would be rounded up to it in `latest` alone.
        clock.now = (from_epoch(clock.now) + leap).timestamp()
        if restarted:
            clock.app.db.close()
            clock.restart(from_epoch(clock.now).isoformat())
    end_runs(chance=1)

    assert "completed" in {run.status for run in clock.runs()}
    for name, keys in tasks.items():
        runs = clock.runs(name)
        stretches = [
            (from_epoch(run.scheduled_at), from_epoch(run.last_scheduled_at or run.scheduled_at), run.count)
            for run in runs
        ]
        assert_each_settled_once(slots_owed(timetable_for(keys, began), latest), stretches)
        ledger = (project / name).read_text().split() if (project / name).exists() else []
        assert [datetime.fromisoformat(slot).timestamp() for slot in ledger] == [
            run.scheduled_at for run in runs if run.status == "completed"
        ]
