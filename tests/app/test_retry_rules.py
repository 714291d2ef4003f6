"""Whether a run gets another attempt, and what earlier versions had noted of that."""

import json
import shutil
from contextlib import closing

import msgspec
import pytest

from runbell.app.runs.retry_rules import next_try
from runbell.base.vocabulary import Reason, Setback
from runbell.run.spec import Result
from runbell.store import attempts, history, runs
from runbell.store.attempts import Attempt
from runbell.store.database import open_database
from tests.promises.write_home import HOMES


@pytest.fixture
def run(clock):
    runs.add_pending(clock.app.db, "job", trigger="schedule", scheduled_at=0, not_before=0)
    return msgspec.structs.replace(history.get(clock.app.db, 1), attempt=1, engine="codex", session_name="s")


def waits(run, setback, times):
    """After each of that many attempts, the seconds until the next, or None."""
    result = Result(status="failed", retry=setback, finished_at=0)
    earlier = ([Attempt("codex", setback)] * count for count in range(times))
    plans = (next_try(run, result, each, now=0, has_fallback=False) for each in earlier)
    return [plan and plan.not_before for plan in plans]


def test_each_setback_has_its_own_number_of_tries(run):
    assert waits(run, Setback.UNREACHABLE, 4) == [30, 60, 120, None]
    assert waits(run, Setback.NEVER_STARTED, 8) == [0] * 7 + [None]
    assert waits(run, Setback.SESSION_FULL, 2) == [0, None]
    assert waits(run, Setback.LIMITED, 50) == [0] * 50
    assert waits(run, Setback.NO_CONNECTION, 151)[-2:] == [5, None]
    assert waits(run, None, 1) == [None]


def test_what_a_note_says_counts_for_nothing(run):
    noted = json.dumps(["The model could not be reached, and no work was done."] * 3)
    assert waits(msgspec.structs.replace(run, notes=noted), Setback.UNREACHABLE, 1) == [30]


def test_a_person_who_waits_or_has_cancelled_gets_no_further_try(run):
    assert waits(msgspec.structs.replace(run, forced=True), Setback.UNREACHABLE, 1) == [None]
    assert waits(msgspec.structs.replace(run, cancel_requested=True), Setback.LIMITED, 1) == [None]


def test_the_setbacks_of_format_2_become_attempts(offline_user):
    shutil.copy(HOMES / "format-2/home/runbell.db", offline_user.home)
    notes = [
        "An attempt was interrupted before it began.",
        "claude was at a usage limit.",
        "The skill `x` was left out.",
        "The session `s` could not be continued, so it starts afresh.",
        "The model could not be reached, and no work was done.",
        "The session had reached its context limit, so it starts afresh with the last answer.",
    ]
    offline_user.execute("UPDATE runs SET notes = ?, attempt = 6 WHERE id = 4", json.dumps(notes))

    with closing(open_database(offline_user.home / "runbell.db", migrate=True)) as db:
        run = history.get(db, 4)
        found = attempts.of_run(db, run)

    assert run.note_list == notes
    assert found[1] == ("claude", Setback.LIMITED)
    expected = ["never_started", "limited", "session_lost", "unreachable", "session_full"]
    assert [each.setback for each in found] == expected


def test_a_reason_from_a_newer_version_is_kept():
    result = msgspec.json.decode(b'{"status": "failed", "reason": "new", "finished_at": 0}', type=Result)
    assert (isinstance(result.reason, Reason), b'"reason":"new"' in msgspec.json.encode(result)) == (
        True,
        True,
    )
