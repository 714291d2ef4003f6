"""The home's settings files, their modes and the disk under them."""

import os
import shlex
import shutil
from collections.abc import Iterator

from msgspec.structs import replace

from runbell.app.configuring import check_config
from runbell.app.setup.doctor.finding import Finding
from runbell.base.config import parse_config, read_config_text
from runbell.base.environment import env_file_warnings, read_env_file
from runbell.base.errors import BadInput
from runbell.base.home import Home

# Room for the logs of the default four runs at once.
LEAST_FREE_BYTES = 200 * 1024**2


def check_config_file(home: Home) -> Iterator[Finding]:
    config = parse_config(read_config_text(home.config), home.config)
    try:
        check_config(config)
    except BadInput as error:
        raise BadInput(f"{home.config}: {error}") from None
    if home.config.exists():
        yield Finding("ok", "config", f"{home.config} is valid.")


def check_env_file(home: Home) -> Iterator[Finding]:
    if variables := read_env_file(home.env):
        yield Finding("ok", "env", f"Runs get {', '.join(variables)} from {home.env}.")
    for warning in env_file_warnings(home.env):
        yield replace(Finding.from_error("env", warning), level="note")


def check_modes(home: Home) -> Iterator[Finding]:
    for topic, path, wanted in (("home", home.root, 0o700), ("env", home.env, 0o600)):
        if os.name == "posix" and path.exists() and (mode := path.stat().st_mode & 0o777) & 0o077:
            message = f"{path} is open to other users (mode {mode:o})."
            yield Finding("error", topic, message, f"chmod {wanted:o} {shlex.quote(str(path))}")


def check_disk(home: Home) -> Iterator[Finding]:
    free = shutil.disk_usage(home.root).free
    if free >= LEAST_FREE_BYTES:
        yield Finding("ok", "disk", f"{free / 1024**3:,.1f} GB free.")
    else:
        fix = "Free some space. `runbell forget NAME --all` removes a task's history and logs."
        yield Finding("error", "disk", f"Only {free // 1024**2} MB is free in {home.root}.", fix)
