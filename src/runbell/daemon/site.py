"""Keeping a site's listener where the settings say. One that cannot open never stops scheduling."""

import logging
import sqlite3
from contextlib import suppress

from runbell.app.context import App
from runbell.daemon.listener import Listener
from runbell.store.database import get_meta, set_meta

log = logging.getLogger(__name__)


class Site:
    def __init__(self, app: App, site: str, default_port: int) -> None:
        self.error: str | None = None
        self._app, self._site, self._default_port = app, site, default_port
        self._listener: Listener | None = None
        self._address: tuple[str, int | None] | None = None

    @property
    def url(self) -> str | None:
        return self._listener.url if self._listener else None

    def keep(self, host: str, port: int | None) -> None:
        """Cheap when nothing has changed. With no `port`, a free one will do."""
        if self._listener and self._address == (host, port):
            return
        last_error = self.error
        self.close()
        try:
            self._listener = self._open(host, port)
            self._address = (host, port)
        except (OSError, ValueError, TypeError) as error:
            cause = getattr(error, "strerror", None) or error
            said = f"Cannot listen on {host}, port {port or 'any'}: {cause}. Change [web] in config.toml."
            if last_error != said:
                log.error("%s", said)
            self.error = said

    def close(self) -> None:
        listener, self._listener, self.error = self._listener, None, None
        if listener:
            listener.close()

    def _open(self, host: str, port: int | None) -> Listener:
        home, key = self._app.home, f"{self._site}_port"
        if port is not None:
            return Listener(home, self._site, host, port)
        # The last one first, so that bookmarks and open pages survive a restart.
        with suppress(OSError):
            return Listener(home, self._site, host, int(get_meta(self._app.db, key) or self._default_port))
        listener = Listener(home, self._site, host, 0)
        with suppress(sqlite3.Error):
            set_meta(self._app.db, key, str(listener.port))
        return listener
