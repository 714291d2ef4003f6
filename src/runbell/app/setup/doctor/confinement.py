"""Whether runs can be confined here."""

from collections.abc import Iterator

from msgspec.structs import replace

from runbell.app.setup.doctor.engines import run_environment
from runbell.app.setup.doctor.finding import Finding
from runbell.base.home import Home
from runbell.engines.registry import get_engine
from runbell.run.confinement.availability import why_unavailable
from runbell.task.engines import OWN_SHELL
from runbell.task.model import Task


def check(home: Home, in_use: dict[str, Task]) -> Iterator[Finding]:
    """It is an error only where a task asks for it."""
    if not (why := why_unavailable(run_environment(home))):
        yield Finding("ok", "confinement", "`permissions: confined` can be used here.")
        return
    is_needed = any(get_engine(task.engine or OWN_SHELL).confines(task.rules) for task in in_use.values())
    yield replace(Finding.from_error("confinement", why), level="error" if is_needed else "note")
