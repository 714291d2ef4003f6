"""One home, opened: its database and its settings."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from runbell.app import daemon_control
from runbell.app.restrictions import accept_unless_looser
from runbell.app.settings import Settings
from runbell.base.clock import machine_zone_name
from runbell.base.config import Config, parse_config, read_config_text
from runbell.base.errors import BadInput, RunbellError
from runbell.base.files import stamp
from runbell.base.home import Home
from runbell.store import database
from runbell.store.database import Database, NeedsMigration, get_meta, open_database, set_meta

View = dict[str, Any]


class Client(msgspec.Struct, frozen=True):
    """An agent that asks over MCP."""

    name: str
    engine: str | None
    project: Path | None  # None when it was started in the user's home or above
    granted: frozenset[tuple[str, str]] = frozenset()  # see `Ceiling`


class App:
    def __init__(
        self,
        home: Home,
        *,
        is_daemon: bool = False,
        client: Client | None = None,
        may_lag: bool = False,
        is_restoring: bool = False,
    ) -> None:
        if not is_restoring and os.path.exists(home.restore):
            raise RunbellError(
                f"A restore into {home.root} has not finished. "
                "If it was cut short, use `runbell restore FILE` again."
            )
        self.home = home
        self.may_lag = may_lag  # on a full disk it shows what is stored, without what is new
        self.lags = False
        self.is_daemon = is_daemon
        self.client = client
        self.is_for_token = False  # a web request that no signed-in person made
        home.create()
        self.db = self._open_database()
        self.remarks: list[str] = []  # warnings from an edit, for whoever made it to show
        self._inputs = ""
        self.reload_settings()

    def reload_settings(self) -> bool:
        """Cheap enough for every tick. True when something that they are read from has changed."""
        host = os.uname().nodename if os.name == "posix" else os.environ.get("COMPUTERNAME", "")
        zone_inputs = f"{os.environ.get('TZ')} {stamp('/etc/localtime')} {stamp('/etc/timezone')}"
        inputs = f"{stamp(self.home.config)} {stamp(self.home.accepted_config)} {host} {zone_inputs}"
        if inputs == self._inputs:
            return False
        config, zone, error, loosened = Config(), "UTC", None, list[str]()
        try:
            zone = self._zone(zone_inputs)
            config = parse_config(text := read_config_text(self.home.config), self.home.config)
            loosened = accept_unless_looser(self.home, text)
        except BadInput as fault:
            error = str(fault)
        self.settings = Settings(config, zone, host, error, str(self.home.config), tuple(loosened))
        self._inputs = inputs
        return True

    @contextmanager
    def catching_up(self) -> Iterator[None]:
        """Around the writing that a command does only to be up to date."""
        try:
            yield
        except sqlite3.Error as error:
            if not (self.may_lag and database.could_not_write(error)):
                raise
            self.lags = True

    def reopen(self) -> None:
        """Once room has been made, since it may have been opened only for reading."""
        self.db.close()
        self.db, self.lags = self._open_database(), False

    def _zone(self, inputs: str) -> str:
        """A running daemon's zone is the machine's, so that a shell with its own TZ moves no slot."""
        known = get_meta(self.db, "zone")
        if known and os.name == "posix" and get_meta(self.db, "zone_inputs") == inputs:
            return known
        if known and not self.is_daemon and daemon_control.running_daemon(self.home):
            return known
        zone = machine_zone_name()
        with self.catching_up():
            set_meta(self.db, "zone", zone)
            set_meta(self.db, "zone_inputs", inputs)
        return zone

    def _open_database(self) -> Database:
        path = self.home.database
        if not daemon_control.running_daemon(self.home):
            database.set_aside_foreign_log(path)
        try:
            db = open_database(path, migrate=self.is_daemon)
        except NeedsMigration:
            return self._migrated()
        except sqlite3.Error as error:
            if not (self.may_lag and path.exists() and database.could_not_write(error)):
                raise
            return open_database(path, read_only=True)
        if self.is_daemon:
            database.verify(db, path)
        return db

    def _migrated(self) -> Database:
        import shutil

        # Its copy, its log and its growth. Found out later, it would leave the older daemon stopped.
        if (needed := 3 * self.home.database.stat().st_size) > shutil.disk_usage(self.home.root).free:
            raise RunbellError(
                f"Upgrading {self.home.database} needs {needed // 1024**2 + 1:,} MB of free space. "
                "Nothing was changed. Make room, and try again."
            )
        with daemon_control.daemon_held_off(self.home):
            return open_database(self.home.database, migrate=True)
