"""One home, opened: its database and its settings."""

import os
from pathlib import Path
from typing import Any

import msgspec

from runbell.app import daemon_control
from runbell.app.restrictions import accept_unless_looser
from runbell.app.settings import Settings
from runbell.base.clock import machine_zone_name
from runbell.base.config import Config, parse_config, read_config_text
from runbell.base.errors import BadInput
from runbell.base.files import stamp
from runbell.base.home import Home
from runbell.store.database import Database, NeedsMigration, get_meta, open_database, set_meta

View = dict[str, Any]


class Client(msgspec.Struct, frozen=True):
    """An agent that asks over MCP."""

    name: str
    engine: str | None
    project: Path | None  # None when it was started in the user's home or above
    granted: frozenset[tuple[str, str]] = frozenset()  # see `Ceiling`


class App:
    def __init__(self, home: Home, *, is_daemon: bool = False, client: Client | None = None) -> None:
        self.home = home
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

    def _zone(self, inputs: str) -> str:
        """A running daemon's zone is the machine's, so that a shell with its own TZ moves no slot."""
        known = get_meta(self.db, "zone")
        if known and os.name == "posix" and get_meta(self.db, "zone_inputs") == inputs:
            return known
        if known and not self.is_daemon and daemon_control.running_daemon(self.home):
            return known
        zone = machine_zone_name()
        set_meta(self.db, "zone", zone)
        set_meta(self.db, "zone_inputs", inputs)
        return zone

    def _open_database(self) -> Database:
        try:
            return open_database(self.home.database, migrate=self.is_daemon)
        except NeedsMigration:
            with daemon_control.daemon_held_off(self.home):
                return open_database(self.home.database, migrate=True)
