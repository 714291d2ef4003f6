"""The switch that holds every automatic trigger."""

import msgspec

from runbell.store.database import Database, get_meta, set_meta, to_json


class Pause(msgspec.Struct, frozen=True):
    since: float
    until: float | None = None

    @property
    def last_moment(self) -> float | None:
        """A slot that falls on `until` is the first one after the pause."""
        return None if self.until is None else self.until - 0.001


def get(db: Database) -> Pause | None:
    """The stored pause, even if its time is up and nobody has lifted it yet."""
    stored = get_meta(db, "pause")
    return msgspec.json.decode(stored, type=Pause) if stored else None


def current(db: Database, now: float) -> Pause | None:
    pause = get(db)
    return pause if pause and (pause.until is None or now < pause.until) else None


def put(db: Database, pause: Pause | None) -> None:
    set_meta(db, "pause", to_json(pause) if pause else None)
