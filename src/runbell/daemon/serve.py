"""The daemon's life: take the home's lock, then sleep until a slot, a file change or the doorbell."""

import logging
import os
import signal
import sqlite3
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler

import msgspec
from filelock import FileLock, Timeout

# Loaded now, though used later: most days they are all that it needs to go on after an upgrade on disk.
import runbell.app.tasks.reindex
import runbell.run.recovery
import runbell.timing.cron
import runbell.timing.phrases.clauses
import runbell.timing.phrases.meaning
import runbell.timing.phrases.saved
import runbell.timing.rrule.recurrence  # noqa: F401
from runbell import __version__
from runbell.app.agents import placements
from runbell.app.context import App
from runbell.app.daemon_control import DaemonInfo, announced, running_daemon
from runbell.app.runs import retention
from runbell.app.runs.runner import LocalRunner
from runbell.app.scheduler.early_starts import meet_next_slot
from runbell.app.scheduler.rounds import tick
from runbell.app.service.environment import key_names
from runbell.base.doorbell import Doorbell, ring
from runbell.base.environment import inherited
from runbell.base.errors import RunbellError
from runbell.base.files import write_atomically
from runbell.base.home import Home
from runbell.base.power import KeepAwake
from runbell.base.token import secret_in
from runbell.daemon.helper import Helper
from runbell.daemon.idle import IdleCheck
from runbell.daemon.phone import PhoneLine
from runbell.daemon.release import Upgraded, become_new_release, one_release
from runbell.daemon.site import Site
from runbell.daemon.task_files import TaskFiles
from runbell.store import history, notices, task_rows
from runbell.store.database import explain, is_damage

# Sleeps are timed on a clock that suspend stops, so this bounds how late a wake or a jump is noticed.
LONGEST_SLEEP_SECONDS = 4.0
DASHBOARD_PORT, HOOKS_PORT = 7421, 7422
_PRUNE_EVERY_SECONDS = 3600

log = logging.getLogger(__name__)


def serve(home: Home, port: int | None = None) -> None:
    home.create()
    try:
        # Not at once: a command that asks whether the lock is free holds it for an instant.
        held = FileLock(home.daemon_lock).acquire(timeout=0 if running_daemon(home) else 1)
    except Timeout:
        raise RunbellError(f"A daemon is already running for {home.root}. `runbell stop` ends it.") from None
    try:
        with held, one_release():
            app = App(home, is_daemon=True)
            _start_logging(home)
            _Daemon(app, port).run()
    except Upgraded:
        log.info("another release has been installed, and takes over")
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        become_new_release("--home", str(home.root), "serve", *(() if port is None else (f"--port={port}",)))


def _start_logging(home: Home) -> None:
    file = RotatingFileHandler(home.daemon_log, maxBytes=5_000_000, backupCount=1, encoding="utf-8")
    file.rotator = _copy_and_empty
    is_detached = os.path.samestat(os.fstat(sys.stderr.fileno()), home.daemon_log.stat())
    handlers: list[logging.Handler] = [file] if is_detached else [file, logging.StreamHandler()]
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=handlers)
    logging.getLogger("runbell").setLevel(logging.INFO)
    logging.raiseExceptions = False  # a full disk takes the log first


def _copy_and_empty(log: str, older: str) -> None:
    """Not renamed, since the daemon's children write to it too, and Windows renames no open file."""
    import shutil

    shutil.copyfile(log, older)
    os.truncate(log, 0)


class _Daemon:
    def __init__(self, app: App, port: int | None) -> None:
        self._port = port
        self._web = Site(app, "dashboard", DASHBOARD_PORT)
        self._hooks = Site(app, "hooks", HOOKS_PORT)
        self._notifier = Helper(app.home, "runbell.app.notifier")
        self._bridge = Helper(app.home, "runbell.app.bridge")
        self._lookout = Helper(app.home, "runbell.daemon.lookout")
        self._phone = PhoneLine(app)
        self._awake = KeepAwake()
        self._announced: DaemonInfo | None = None
        self._app = app
        self._home = app.home
        self._runner = LocalRunner(app.home, forks=True)
        self._up_since = time.time()
        self._own_files = {path: path.stat() for path in (app.home.daemon_lock, app.home.database)}
        self._idle = IdleCheck(app)
        self._key_names = key_names(os.environ)
        self._stopping = False
        self._pruned_at = 0.0
        self._last_fault: str | None = None

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        if self._runner.forks and history.pending(self._app.db):
            self._runner.forks.warm()  # it loads while the task files are looked at
        self._open_sites()
        bell = Doorbell(self._home.doorbell)
        files = TaskFiles(self._app)
        log.info("Runbell %s is serving %s (pid %d)", __version__, self._home.root, os.getpid())
        try:
            while not self._stopping:
                stamps = self._idle.stamps()
                self._check_own_files()
                wake_at = self._work(files)
                wait = LONGEST_SLEEP_SECONDS if wake_at is None else wake_at - time.time()
                while not bell.wait(min(max(wait, 0), LONGEST_SLEEP_SECONDS)):
                    if files.must_poll or not self._idle.is_early() or stamps != self._idle.stamps():
                        break
                else:
                    self._idle.end()
        finally:
            files.close()
            self._awake.release()
            self._web.close()
            self._hooks.close()
        log.info("stopped; runs in flight go on")

    def _work(self, files: TaskFiles) -> float | None:
        """A fault, such as a full disk, is logged once and tried again. Only damage ends the daemon."""
        try:
            if not announced(self._home):
                self._announce(self._announced)
            files.read()
            if self._idle.lasts():
                return self._idle.wake_at
            self._idle.end()
            if placements.needs_bridge(self._app):
                self._bridge.ensure()
            wake_at = tick(self._app, self._runner, time.time(), up_since=self._up_since)
            self._open_sites()
            if task_rows.any_watch(self._app.db):
                self._lookout.ensure()
            else:
                self._lookout.release()
            self._phone.keep()
            self._awake.set(
                self._app.settings.config.keep_awake and history.count_running_here(self._app.db) > 0
            )
            wake_at = self._send_notices(wake_at)
            wake_at = meet_next_slot(self._app, self._runner, wake_at, up_since=self._up_since)
            if abs(time.time() - self._pruned_at) > _PRUNE_EVERY_SECONDS:
                self._pruned_at = time.time()
                retention.prune_logs(self._app, self._pruned_at)
            if not (self._web.error or self._hooks.error or self._notifier.is_running()):
                self._idle.begin(wake_at)
        except Exception as error:
            if isinstance(error, sqlite3.Error) and is_damage(error):
                raise
            cause = explain(error, self._home.database) if isinstance(error, sqlite3.Error) else error
            if self._last_fault != str(cause):
                expected = isinstance(cause, RunbellError | OSError)
                log.error("scheduling is held up: %s", cause, exc_info=not expected)
            self._last_fault = str(cause)
            files.read_all_next_time()
            return None
        if self._last_fault:
            log.info("scheduling goes on")
            self._last_fault = None
        return wake_at

    def _send_notices(self, wake_at: float | None) -> float | None:
        due_at = time.time() if self._phone.has_answers() else notices.next_due(self._app.db)
        if self._notifier.is_running() or not due_at:
            return wake_at
        if due_at <= time.time():
            self._notifier.ensure()
            return wake_at
        return min(due_at, wake_at or due_at)

    def _open_sites(self) -> None:
        web = self._app.settings.config.web
        # Settings that cannot be read are no reason to move a listener.
        if not (self._announced and self._app.settings.error):
            self._web.keep(web.host, web.port if self._port is None else self._port)
            if task_rows.any_webhook(self._app.db):
                self._hooks.keep(web.hooks_host, web.hooks_port)
            else:
                self._hooks.close()
        search_path = inherited(os.environ).get("PATH", os.defpath)
        addresses = (self._web.url, self._web.error or self._hooks.error, self._hooks.url)
        info = DaemonInfo(os.getpid(), __version__, self._up_since, search_path, *addresses, self._key_names)
        if info != self._announced:
            self._announce(info)

    def _announce(self, info: DaemonInfo | None) -> None:
        secret_in(self._home.token)
        write_atomically(self._home.daemon_info, msgspec.json.encode(info))
        self._announced = info

    def _check_own_files(self) -> None:
        """With its lock or database swapped out, this daemon could run beside another, on other state."""
        for path, original in self._own_files.items():
            with suppress(FileNotFoundError):
                if os.path.samestat(original, path.stat()):
                    continue
            raise RunbellError(f"{path} was removed or replaced, so the daemon stopped.")

    def _stop(self, *_: object) -> None:
        self._stopping = True
        ring(self._home.doorbell)
