"""The Temporal server and the workers, as the daemon last saw them."""

from collections.abc import Iterator

from runbell.app import daemon_control, placing
from runbell.app.context import App
from runbell.app.doctor.finding import Finding
from runbell.app.specs import engine_of
from runbell.store import history, workers
from runbell.store.tasks import TaskRow


def check(app: App, rows: list[TaskRow], now: float) -> Iterator[Finding]:
    if app.settings.config.cluster.address and not daemon_control.running_daemon(app.home):
        return  # nobody is asking the workers
    if fault := placing.cluster_fault(app):
        yield Finding.from_error("cluster", fault)
        return
    for worker in workers.listing(app.db) if app.settings.config.cluster.address else ():
        if worker.is_online(now):
            message = f"{', '.join(worker.labels)}: {worker.busy} of {worker.slots} slots in use."
            yield Finding("ok", "worker", message, subject=worker.name)
        else:
            fix = "Start `runbell worker` on that machine."
            yield Finding(
                "error" if worker.own else "note", "worker", "It does not answer.", fix, worker.name
            )
    for row in rows:
        is_in_use = row.state == "active" or history.pending_of(app.db, row.name)
        if is_in_use and not row.error and row.task.worker:
            placement = placing.place(app, row.task, engine_of(app, row.task), now)
            if placement.fix:
                yield Finding("error", "task", f"Its runs wait {placement.waits}.", placement.fix, row.name)
