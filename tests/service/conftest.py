import shlex
import shutil
import sys

import pytest

from tests.service import systemd
from tests.support import missing_program


@pytest.fixture
def analyze():
    return shutil.which("systemd-analyze") or missing_program("systemd-analyze", "apt install systemd")


@pytest.fixture
def systemd_user(user, analyze):
    """A user whose `systemctl` is `systemd.py`."""
    command = shlex.join([sys.executable, "-I", systemd.__file__, shutil.which("systemctl"), analyze])
    (user.bin / "systemctl").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (user.bin / "systemctl").chmod(0o755)
    return user
