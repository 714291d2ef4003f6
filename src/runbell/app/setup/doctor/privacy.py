"""Folders that macOS keeps from a service."""

from collections.abc import Iterator

from runbell.app.context import App
from runbell.app.service.record import installed_service
from runbell.app.setup.doctor.finding import Finding
from runbell.app.tasks.index import directory_of
from runbell.app.tasks.sources import added_sources
from runbell.base.home import short_path
from runbell.base.macos import is_privacy_guarded, privacy_fix
from runbell.base.vocabulary import State
from runbell.store.task_rows import TaskRow


def check(app: App, rows: list[TaskRow]) -> Iterator[Finding]:
    """Only a note: whether leave has been given cannot be seen from a terminal."""
    if not (service := installed_service(app.home)):
        return
    folders = {directory_of(app, row) for row in rows if row.state == State.ACTIVE and not row.task.worker}
    folders |= {app.home.root, *(source.folder for source in added_sources(app))}
    if guarded := sorted(short_path(each) for each in folders if is_privacy_guarded(each)):
        message = f"macOS keeps {', '.join(guarded)} from a service, unless you have allowed it."
        yield Finding("note", "service", message, privacy_fix(service.program))
