"""The events of a run that its page shows."""

from collections.abc import Iterable

from runbell.engines.events import Began, Denied, Event, Session, Spent, Step, Tool


def steps_of(events: Iterable[Event]) -> list[Event]:
    """A call's beginning is shown only until it has ended or been refused."""
    steps: list[Event] = []
    under_way: list[Began] = []
    for event in events:
        if isinstance(event, Began):
            under_way.append(event)
        elif not isinstance(event, Session | Step | Spent):
            steps.append(event)
            if under_way and isinstance(event, Tool | Denied):
                target = event.target if isinstance(event, Tool) else event.denial.target
                # An agent may spell a call's end otherwise than its beginning.
                under_way.remove(next((each for each in under_way if each.target == target), under_way[0]))
    return steps + under_way
