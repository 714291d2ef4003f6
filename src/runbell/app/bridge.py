"""The daemon's child that talks to workers, so that the daemon itself never loads Temporal's SDK."""

import logging
import sys
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from runbell.app.agents.placements import FAULT_KEY
from runbell.app.context import App
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.processes import end_with_parent
from runbell.cluster import require_extra
from runbell.cluster.identity import cluster_folder
from runbell.store.database import set_meta

_WITHOUT_THE_EXTRA_SECONDS = 60


def main(home: Home) -> None:
    end_with_parent()  # at once: the next bridge goes on from the run folders, wherever this one was
    logging.basicConfig(format="%(asctime)s %(message)s", filename=home.daemon_log, encoding="utf-8")
    logging.getLogger("runbell").setLevel(logging.INFO)
    with suppress(Timeout, KeyboardInterrupt), FileLock(cluster_folder(home) / "bridge.lock", timeout=30):
        app = App(home)
        try:
            require_extra()
        except RunbellError as error:
            set_meta(app.db, FAULT_KEY, str(error))
            time.sleep(_WITHOUT_THE_EXTRA_SECONDS)
            return
        from runbell.app.scheduler.coordinator import coordinate

        coordinate(app)


if __name__ == "__main__":
    main(Home(sys.argv[1]))
