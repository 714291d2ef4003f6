import os
import subprocess
import uuid

import psutil

from runbell.base.processes import find_strays
from tests.support import wait_for


def test_a_child_that_is_left_just_after_the_listing_is_found(user, monkeypatch):
    marker, list_pids, left = ("RUN", uuid.uuid4().hex), psutil.pids, []
    env = user.env | dict([marker]) | {"PATH": os.defpath}

    def listing():
        pids = list_pids()
        if not left:
            script = "sleep 600 >/dev/null & echo $!"
            left.append(int(subprocess.check_output(["bash", "-c", script], env=env)))
            wait_for(lambda: psutil.Process(left[0]).cmdline()[:1] == ["sleep"], "it to be running")
        return pids

    monkeypatch.setattr(psutil, "pids", listing)
    assert [process.pid for process in find_strays(marker)] == left
