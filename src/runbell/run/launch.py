"""The one way in which a supervisor is started."""

import subprocess
from collections.abc import Mapping

from runbell.base.processes import own_command, spawn_detached
from runbell.run.folder import RunFolder


def launch(folder: RunFolder, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Start a detached supervisor for the spec in `folder`. Launching twice is harmless."""
    return spawn_detached(own_command("runbell.run", str(folder.path)), log=folder.supervisor_log, env=env)
