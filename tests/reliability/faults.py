"""The test's side of `injected/`: faults for the processes that a user's commands start."""

import os
from pathlib import Path

import runbell

# The source under test goes along, so that a copy of it is tested as a whole.
PYTHONPATH = f"{Path(__file__).with_name('injected')}{os.pathsep}{Path(runbell.__file__).parent.parent}"


class Tripwires:
    def __init__(self, user, steps):
        folder = user.user_home / "tripwires"
        self._armed, self._fired = folder / "armed", folder / "fired"
        self._armed.mkdir(parents=True)
        self._fired.mkdir()
        (folder / "steps").write_text("\n".join(steps))
        user.env |= {"PYTHONPATH": PYTHONPATH, "TEST_TRIPWIRES": str(folder)}

    def arm(self, step):
        (self._armed / step).touch()

    def armed(self):
        return os.listdir(self._armed)

    def fired(self):
        """Each kill as its step and its victim: for a supervisor, the marker of its attempt."""
        names = (name.split("@") for name in os.listdir(self._fired))
        return [(step, victim.replace("+", "/")) for step, victim, _ in names]


class ShiftedClock:
    def __init__(self, user):
        self._path = user.user_home / "clock-shift"
        self.shift(0)
        user.env |= {"PYTHONPATH": PYTHONPATH, "TEST_CLOCK_SHIFT": str(self._path)}

    def shift(self, seconds):
        draft = self._path.with_suffix(".new")
        draft.write_text(str(seconds))
        draft.replace(self._path)
