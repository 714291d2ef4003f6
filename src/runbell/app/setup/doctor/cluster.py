"""The Temporal server and the workers, as the daemon last saw them."""

import shlex
from collections.abc import Iterator

from runbell.app import daemon_control
from runbell.app.agents import placements
from runbell.app.agents.installed import engine_of
from runbell.app.context import App
from runbell.app.service.systems import system_manager
from runbell.app.setup import worker_service as worker_service
from runbell.app.setup.doctor.finding import Finding
from runbell.base.home import Home
from runbell.base.vocabulary import State
from runbell.store import history, workers
from runbell.store.task_rows import TaskRow


def check_worker_service(home: Home) -> Iterator[Finding]:
    if service := worker_service.installed(home):
        again = f"`runbell worker {shlex.join(service.worker)} --install`"
        if gone := service.missing_file():
            yield Finding("error", "worker", f"Its service cannot start: {gone} is gone.", f"Use {again}.")
        elif not system_manager().is_running(service):
            fix = f"See {worker_service.log_of(home)}, then use {again}."
            yield Finding("error", "worker", "Its service is not running.", fix)
        else:
            yield Finding(
                "ok", "worker", f"Its service is running, and logs to {worker_service.log_of(home)}."
            )


def check(app: App, rows: list[TaskRow], now: float) -> Iterator[Finding]:
    if app.settings.config.cluster.address and not daemon_control.running_daemon(app.home):
        return  # nobody is asking the workers
    if fault := placements.cluster_fault(app):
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
        is_in_use = row.state == State.ACTIVE or history.pending_of(app.db, row.name)
        if is_in_use and not row.parsed.error and row.task.worker:
            placement = placements.place(app, row.task, engine_of(app, row.task), now)
            if placement.fix:
                yield Finding("error", "task", f"Its runs wait {placement.waits}.", placement.fix, row.name)
