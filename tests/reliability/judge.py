"""Holds Runbell's history against the ledger that the jobs and the writers kept themselves.

Ledger lines:
    start TASK SLOT MARKER
    end TASK SLOT EXIT_CODE ANSWER
    edit TASK VARIABLE NUMBER         (`refused` when `--if-version` turned it down)
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

KINDS = ("duplicate start", "lost slot", "lost edit", "stuck run", "stray process", "wrong result")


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


@dataclass
class Evidence:
    ledger: list[str]
    rows: list[Row]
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
        *(("stuck run", str(row)) for row in evidence.rows if row.status in ("pending", "running")),
        *(("stray process", stray) for stray in evidence.strays),
        *(("wrong result", text) for text in _wrong_results(evidence, starts, ends)),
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
