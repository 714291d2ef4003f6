"""The tasks that one file makes for its directories, and their runs, folded into one row."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from runbell.base.vocabulary import State
from runbell.task.names import TaskName

T = TypeVar("T")
View = dict[str, Any]


def by_file(items: Iterable[T], name_of: Callable[[T], str]) -> list[list[T]]:
    """In the order of each group's first."""
    groups: dict[object, list[T]] = {}
    for number, item in enumerate(items):
        base, _, directory = name_of(item).partition("@")
        groups.setdefault(base if directory else number, []).append(item)
    return list(groups.values())


def tally(words: Iterable[str | None]) -> list[tuple[str, int]]:
    """The commonest first."""
    return Counter(filter(None, words)).most_common()


def in_words(counts: list[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in counts)


def folded(tasks: list[View]) -> View:
    """One task as it is. Several as one, with their `directories`, `states` and last `outcomes`."""
    if len(tasks) == 1:
        return tasks[0]
    states = tally(task["state"] for task in tasks)
    soonest = min(tasks, key=lambda task: (not task["next_run"], task["next_run"]))
    latest = max(tasks, key=lambda task: task["last_run_id"] or 0)
    unseeing = next((task for task in tasks if task["watch_error"]), soonest)
    return (
        soonest
        | {key: value for key, value in unseeing.items() if key.startswith("watch_")}
        | {key: value for key, value in latest.items() if key.startswith("last_")}
        | {
            "name": TaskName.of(soonest["name"]).base,
            "state": State.NEEDS_APPROVAL if State.NEEDS_APPROVAL in dict(states) else states[0][0],
            # These are each directory's own.
            **dict.fromkeys(("cwd", "goal", "memory_path")),
            "directories": [task.get("cwd") for task in tasks],
            "queued": sum(task["queued"] for task in tasks),
            "states": states,
            "outcomes": tally(task["last_status"] for task in tasks),
        }
    )


def is_of(name: str, asked: str) -> bool:
    """A file's name takes in the tasks of its directories."""
    return asked in (name, TaskName.of(name).base)


def one_row_each(tasks: Iterable[View]) -> list[View]:
    return [folded(group) for group in by_file(tasks, lambda task: task["name"])]
