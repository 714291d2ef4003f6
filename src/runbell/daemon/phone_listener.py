"""The daemon's child that fetches the linked phone's answers, while any notice can still be answered.

It stays for days, so it loads little: it only stores them, and the notifier acts on them.
"""

import logging
import os
import sqlite3
import sys
import time
from contextlib import suppress

from runbell.base import doorbell
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.files import stamp
from runbell.base.home import Home
from runbell.base.processes import end_with_parent
from runbell.notify.network import use_network_of
from runbell.notify.phones.link import read_link
from runbell.notify.phones.services import phone_of
from runbell.store import offers
from runbell.store.database import open_database, transaction

_LONGEST_WAIT_SECONDS = 30

log = logging.getLogger("runbell.phone")


class _Listener:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._db = open_database(home.database)
        self._environ = dict(os.environ)
        self._wait = 1

    def run(self) -> None:
        while True:
            try:
                self._listen()
            except (RunbellError, sqlite3.Error) as error:
                self._note_fault(str(error))
            time.sleep(self._wait)
            self._wait = min(self._wait * 2, _LONGEST_WAIT_SECONDS)

    def _listen(self) -> None:
        """Until the link or the `env` file changes."""
        stamps = self._read_stamps()
        os.environ.clear()
        os.environ.update(self._environ)
        use_network_of(read_env_file(self._home.env))
        if not (link := read_link(self._home)):
            return
        for heard in phone_of(link).listen():
            if self._read_stamps() != stamps:
                return
            with transaction(self._db):
                for answer in heard.answers:
                    offers.add_answer(self._db, answer)
                offers.drop_expired(self._db, heard.up_to)
            self._note_fault(None)
            self._wait = 1
            if heard.answers:
                doorbell.ring(self._home.doorbell)

    def _note_fault(self, fault: str | None) -> None:
        with suppress(sqlite3.Error):
            if fault != offers.listening_fault(self._db):
                log.warning("%s", f"cannot hear the phone: {fault}" if fault else "hears the phone again")
                offers.set_listening_fault(self._db, fault)

    def _read_stamps(self) -> tuple[str, str]:
        return stamp(self._home.phone), stamp(self._home.env)


def main(home: Home) -> None:
    end_with_parent()
    logging.basicConfig(format="%(asctime)s %(message)s", filename=home.daemon_log, encoding="utf-8")
    with suppress(KeyboardInterrupt):
        _Listener(home).run()


if __name__ == "__main__":
    main(Home(sys.argv[1]))
