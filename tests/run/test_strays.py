import os
import subprocess
import uuid

import psutil

from runbell.base.processes import end_processes, end_tree_of, find_strays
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


def test_a_process_that_is_ended_at_once_gets_no_time_to_act(tmp_path):
    script = "trap 'echo > acted' TERM; echo; read line"
    with subprocess.Popen(
        ["bash", "-c", script], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        tree = [psutil.Process(child.pid)]
        assert end_processes(lambda: tree, at_once=True) == []
    assert not (tmp_path / "acted").exists()


def test_a_script_does_not_go_on_because_its_command_was_ended_first(tmp_path):
    script = "for each in {1..30}; do (sleep 600; : > went-on) & done; wait"
    with subprocess.Popen(["bash", "-c", script], cwd=tmp_path) as child:
        wait_for(lambda: len(psutil.Process(child.pid).children(recursive=True)) == 60, "them all")
        end_tree_of(child)
    assert not (tmp_path / "went-on").exists()
