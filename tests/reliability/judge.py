"""Holds Runbell's history against the ledger that the jobs and the writers kept themselves.

Ledger lines:
    start TASK SLOT MARKER
    end TASK SLOT EXIT_CODE ANSWER
    edit TASK VARIABLE NUMBER         (`refused` when `--if-version` turned it down)
    sent NUMBER RUN                   (a webhook was acknowledged)
    took TASK RUN NUMBER              (a follower gets its leader's number, or a word of its error)
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from tests.reliability.sender import FOLLOWER, HOOKED

KINDS = ("duplicate start", "lost slot", "lost edit", "stuck run", "stray process", "wrong result")
KINDS += ("lost event", "doubled event", "event out of order")


@dataclass
class Row:
    """A row of the history. Times are whole seconds."""

    task: str
    first: int
    last: int
    count: int
    status: str
    marker: str
    began: bool
    output: str

    @property
    def run_id(self):
        return self.marker.partition("-")[0]


@dataclass
class Evidence:
    ledger: list[str]
    rows: list[Row]
    events: list[Row]  # the runs of the two tasks with a queue, oldest first
    slots: dict[str, range]  # by task, those that fell due while the test ran
    variables: dict[str, dict[str, str]]  # by task, its file's `env` at the end
    killed: set[str]  # the markers of the attempts whose supervisor was killed
    strays: list[str]

    def entries(self, kind):
        return [words[1:] for words in map(str.split, self.ledger) if words[0] == kind]


def judge(evidence):
    """The broken promises, each as its kind and the particulars."""
    starts, ends = defaultdict(list), {}
    for task, slot, marker in evidence.entries("start"):
        starts[task, _seconds(slot)].append(marker)
    for task, slot, code, answer in evidence.entries("end"):
        ends[task, _seconds(slot)] = ("failed" if int(code) else "completed", answer)
    return [
        *(("duplicate start", f"{slot}: {markers}") for slot, markers in starts.items() if len(markers) > 1),
        *(("lost slot", text) for text in _lost_slots(evidence)),
        *(("lost edit", text) for text in _lost_edits(evidence)),
        *(
            ("stuck run", str(row))
            for row in evidence.rows + evidence.events
            if row.status in ("pending", "running")
        ),
        *(("stray process", stray) for stray in evidence.strays),
        *(("wrong result", text) for text in _wrong_results(evidence, starts, ends)),
        *_event_faults(evidence),
    ]


def _seconds(slot):
    return int(datetime.fromisoformat(slot).timestamp())


def _lost_slots(evidence):
    for task, due in evidence.slots.items():
        mentions = Counter()
        for row in (row for row in evidence.rows if row.task == task):
            covered = range(row.first, row.last + 1, due.step)
            mentions.update(covered)
            if len(covered) != row.count or row.first < due.start or (row.first - due.start) % due.step:
                yield f"{row} does not match the timetable"
        for slot in range(due.start, max([*due, *mentions]) + 1, due.step):
            if mentions[slot] != 1:
                yield f"{task} at {slot} is in {mentions[slot]} rows"


def _lost_edits(evidence):
    accepted = defaultdict(list)
    for task, variable, number in evidence.entries("edit"):
        accepted[task, variable].append(int(number))
    kept = {(task, key): int(value) for task, env in evidence.variables.items() for key, value in env.items()}
    for counter in {*accepted, *kept}:
        if sorted(accepted[counter]) != list(range(1, kept.get(counter, 0) + 1)):
            yield f"{counter} was set to {accepted[counter]} and is {kept.get(counter)}"


def _event_faults(evidence):
    sent = {run_id: number for number, run_id in evidence.entries("sent")}
    hooked, followers = ([row for row in evidence.events if row.task == task] for task in (HOOKED, FOLLOWER))
    for task, rows, owed in ((HOOKED, hooked, len(sent)), (FOLLOWER, followers, len(hooked))):
        if len(rows) != owed:
            yield (
                "lost event" if len(rows) < owed else "doubled event",
                f"{task}: {len(rows)} runs for {owed}",
            )
        order = [int(run_id) for name, run_id, _ in evidence.entries("took") if name == task]
        if order != sorted(order):
            yield "event out of order", f"{task} started {order}"
    if list(sent) != sorted(sent, key=int):
        yield "event out of order", f"the webhooks got the runs {list(sent)}"

    took = defaultdict(list)
    for _, run_id, number in evidence.entries("took"):
        took[run_id].append(number)
    expected = sent | {
        row.run_id: sent.get(leader.run_id)
        for leader, row in zip(hooked, followers, strict=False)
        if leader.status == "completed"
    }
    for row in evidence.events:
        numbers, was_killed = took[row.run_id], row.status == "unknown" and row.marker in evidence.killed
        if len(numbers) > 1:
            yield "doubled event", f"{row} took {numbers}"
        elif numbers and numbers != [expected.get(row.run_id, numbers[0])]:
            yield "lost event", f"{row} took {numbers} in place of {expected[row.run_id]}"
        elif not was_killed and not (numbers and row.status == "completed"):
            yield "lost event", f"{row} took {numbers}"


def _wrong_results(evidence, starts, ends):
    recorded = {(row.task, row.first) for row in evidence.rows if row.began}
    for slot in starts.keys() - recorded:
        yield f"{slot} started, and the history says that it did not"
    for row in evidence.rows:
        slot = row.task, row.first
        if not row.began:
            is_true = row.status not in ("completed", "unknown")
        elif row.status == "unknown":
            is_true = row.marker in evidence.killed and starts.get(slot, [row.marker]) == [row.marker]
        else:
            is_true = row.marker in starts.get(slot, ()) and (row.status, row.output) == ends.get(slot)
        if not is_true:
            yield f"{row}, but the ledger has {starts.get(slot)} and {ends.get(slot)}"
