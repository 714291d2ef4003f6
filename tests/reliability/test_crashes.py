"""One round of the crash test, and proof that its judge sees each kind of fault."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.reliability.judge import Evidence, Row, judge
from tests.reliability.steps import STEPS
from tests.reliability.storm import Storm


@pytest.mark.slow
def test_kills_at_every_step_and_at_random_break_no_promise(user):
    storm = Storm(user, seed=1)
    evidence = storm.run(rounds=1, kills=2 * len(STEPS))
    assert judge(evidence) == []
    assert set(STEPS) <= set(storm.kills())
    assert {"completed", "failed", "skipped", "unknown"} <= {row.status for row in evidence.rows}
    assert evidence.entries("edit")
    assert evidence.entries("sent")


def slot(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.fixture
def sound():
    """A run that completed, one that failed, two skipped slots, and a run whose supervisor was killed."""
    return Evidence(
        ledger=[
            f"start a {slot(10)} 1/1",
            f"end a {slot(10)} 0 first",
            f"start a {slot(20)} 2/1",
            f"end a {slot(20)} 3 second",
            f"start a {slot(50)} 4/1",
            "edit a N 1",
            "refused a N 1",
            "edit a N 2",
            "sent 1 5",
            "sent 2 6",
            "took hooked 5 1",
            "took follower 7 1",
            "took follower 8 The",
        ],
        events=[
            Row("hooked", 1, 1, 1, "completed", "5-a/1", True, "1"),
            Row("hooked", 1, 1, 1, "unknown", "6-a/1", True, ""),
            Row("follower", 2, 2, 1, "completed", "7-a/1", True, "1"),
            Row("follower", 3, 3, 1, "completed", "8-a/1", True, "The"),
        ],
        rows=[
            Row("a", 10, 10, 1, "completed", "1/1", True, "first"),
            Row("a", 20, 20, 1, "failed", "2/1", True, "second"),
            Row("a", 30, 40, 2, "skipped", "3/0", False, ""),
            Row("a", 50, 50, 1, "unknown", "4/1", True, ""),
        ],
        slots={"a": range(10, 51, 10)},
        variables={"a": {"N": "2"}},
        killed={"4/1", "6-a/1"},
        strays=[],
    )


def with_line(line):
    return lambda evidence: evidence.ledger.append(line)


def with_row(number, **changes):
    def harm(evidence):
        evidence.rows[number] = replace(evidence.rows[number], **changes)

    return harm


HARMS = {
    "a job starts twice": ("duplicate start", with_line(f"start a {slot(10)} 1/2")),
    "a row is gone": ("lost slot", lambda evidence: evidence.rows.pop(2)),
    "a slot is in two rows": ("lost slot", with_row(2, first=20, count=3)),
    "a streak is miscounted": ("lost slot", with_row(2, count=3)),
    "the last slot has no row": ("lost slot", lambda evidence: evidence.slots.update(a=range(10, 61, 10))),
    "an edit is not in the file": ("lost edit", with_line("edit a N 3")),
    "an edit overwrote another": ("lost edit", with_line("edit a N 2")),
    "a variable is gone": ("lost edit", lambda evidence: evidence.variables["a"].clear()),
    "a run still waits": ("stuck run", with_row(2, status="pending")),
    "a run never ends": ("stuck run", with_row(2, status="running")),
    "a process lives on": ("stray process", lambda evidence: evidence.strays.append("sleep 900")),
    "a failure shows as a success": ("wrong result", with_row(1, status="completed")),
    "the answer is another's": ("wrong result", with_row(0, output="second")),
    "a living supervisor's result is lost": ("wrong result", with_row(0, status="unknown")),
    "a skipped slot ran": ("wrong result", with_line(f"start a {slot(30)} 3/1")),
    "a success never began": ("wrong result", with_row(2, status="completed")),
    "an acknowledged webhook has no run": ("lost event", with_line("sent 3 9")),
    "a follower was not started": ("lost event", lambda evidence: evidence.events.pop()),
    "an event's run never began": ("lost event", lambda evidence: evidence.killed.remove("6-a/1")),
    "a run got another's event": ("lost event", with_line("took hooked 6 1")),
    "an event is taken twice": ("doubled event", with_line("took follower 8 The")),
    "a webhook has two runs": ("doubled event", lambda evidence: evidence.ledger.remove("sent 2 6")),
    "an event jumps the queue": (
        "event out of order",
        lambda evidence: evidence.ledger.insert(0, "took hooked 6 2"),
    ),
}


def test_the_judge_passes_a_true_history(sound):
    assert judge(sound) == []


@pytest.mark.parametrize(("kind", "harm"), HARMS.values(), ids=HARMS)
def test_the_judge_names_each_fault(sound, kind, harm):
    harm(sound)
    assert {found for found, _ in judge(sound)} == {kind}
