"""Makes a daemon, supervisor or webhook listener send itself kill -9 on entering or leaving a named function.

A step is written `ROLE enters|leaves MODULE:FUNCTION`. The folder's `steps` file lists them. A file
`armed/STEP` kills the one process that next gets there, which moves it into `fired/`.
"""

import os
import signal
import sys
from importlib.machinery import PathFinder


def install(folder):
    is_supervisor = {"runbell.run", "runbell.run.forking"} & set(sys.orig_argv)
    others = {"serve": "daemon", "hooks": "listener"}
    role = "supervisor" if is_supervisor else next(filter(None, map(others.get, sys.orig_argv)), None)
    with open(f"{folder}/steps") as file:
        steps = [line.split() for line in file]
    sys.meta_path.insert(0, _Wirer(folder, [step for step in steps if step[0] == role]))


class _Wirer:
    """Wraps functions as their module is loaded, before `from x import y` can take the bare ones."""

    def __init__(self, folder, steps):
        self._folder = folder
        self._steps = steps

    def find_spec(self, name, path, target=None):
        steps = [step for step in self._steps if step[2].startswith(name.removeprefix("runbell.") + ":")]
        if not name.startswith("runbell.") or not steps:
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_wire(module):
            load(module)
            for step in steps:
                self._wire(module, step)

        spec.loader.exec_module = load_and_wire
        return spec

    def _wire(self, owner, step):
        _, moment, place = step
        *outer, name = place.partition(":")[2].split(".")
        for each in outer:
            owner = getattr(owner, each)
        function = getattr(owner, name)

        def wired(*arguments, **keywords):
            if moment == "enters":
                self._trip(" ".join(step))
            result = function(*arguments, **keywords)
            if moment == "leaves":
                self._trip(" ".join(step))
            return result

        setattr(owner, name, wired)

    def _trip(self, step):
        # A supervisor's log is in its attempt's folder.
        victim = "+".join(os.readlink("/proc/self/fd/2").split("/")[-3:-1])
        try:
            os.rename(f"{self._folder}/armed/{step}", f"{self._folder}/fired/{step}@{victim}@{os.getpid()}")
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)
