"""Listening to the linked phone, only while a notice can be answered."""

import time

from runbell.app.context import App
from runbell.app.runs.phone_receipts import post_outcomes
from runbell.daemon.helper import Helper
from runbell.store import offers


class PhoneLine:
    def __init__(self, app: App) -> None:
        self._app = app
        self._listener = Helper(app.home, "runbell.daemon.phone_listener")

    def keep(self) -> None:
        is_linked = self._app.home.phone.exists()
        if is_linked:
            post_outcomes(self._app, time.time())
        if is_linked and offers.any_open(self._app.db):
            self._listener.ensure()
        elif self._listener.is_running():
            self._listener.release()

    def has_answers(self) -> bool:
        return bool(offers.next_answer(self._app.db))
