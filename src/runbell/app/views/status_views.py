"""The daemon and its workers as JSON."""

from runbell import __version__
from runbell.app import daemon_control
from runbell.app.agents import placements
from runbell.app.context import App, View
from runbell.app.service.record import service_state
from runbell.app.views.task_views import catch_up
from runbell.base.clock import iso
from runbell.base.vocabulary import Reason, Status
from runbell.store import approvals, conversations, global_pause, history, limits, task_rows, workers


def status_view(app: App, now: float) -> View:
    catch_up(app, now)
    daemon, pause, zone = daemon_control.running_daemon(app.home), global_pause.get(app.db), app.settings.zone
    states, pending = task_rows.count_by_state(app.db), history.pending(app.db)
    service, service_warning = service_state(app.home)
    return {
        "running": bool(daemon),
        "pid": daemon.pid if daemon else None,
        "url": daemon.url if daemon else None,
        "version": daemon.version if daemon else __version__,
        "started_at": iso(daemon.started_at, zone) if daemon else None,
        "service": service,
        "service_warning": service_warning,
        "home": str(app.home.root),
        "timezone": zone,
        "paused": bool(pause),
        "paused_until": iso(pause.until, zone) if pause else None,
        "next_run": None if pause else iso(task_rows.earliest_slot(app.db), zone),
        "tasks": sum(states.values()),
        "tasks_by_state": states,
        "runs_running": len(history.running(app.db)),
        "runs_pending": history.count(app.db, history.Filter(status=Status.PENDING)),
        "runs_missed": sum(run.reason == Reason.MISSED for run in pending),
        "runs_waiting": conversations.count_waiting(app.db),
        "awaiting_approval": states.get("needs_approval", 0) + len(approvals.requests(app.db)),
        "usage_limits": [
            {"engine": each.engine, "model": each.model or None, "until": iso(int(each.until), zone)}
            for each in limits.current(app.db, now)
            if limits.OWN not in each.engine
        ],
        "workers": worker_views(app, now),
        "cluster_error": placements.cluster_fault(app),
        "hooks_url": daemon.hooks_url if daemon else None,
        "web_error": daemon.web_error if daemon else None,
        "error": app.settings.error,
        "settings_warning": app.settings.warning,
    }


def worker_views(app: App, now: float) -> list[View]:
    """`busy` counts the runs of every home that uses the worker."""
    return [
        {
            "name": worker.name,
            "labels": worker.labels,
            "online": worker.is_online(now),
            "busy": worker.busy,
            "slots": worker.slots,
            "agents": worker.agents,
            "version": worker.version,
            "seen_at": iso(int(worker.seen_at), app.settings.zone),
        }
        for worker in (workers.listing(app.db) if app.settings.config.cluster.address else ())
    ]
