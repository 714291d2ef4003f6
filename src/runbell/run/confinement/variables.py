"""Which of the variables outside a confined run gets. Any other may be a secret."""

import re
from collections.abc import Iterable, Mapping

from runbell.base.environment import RUN_MARKER

FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_HARMLESS = (
    *FOLDER_VARIABLES,
    "PATH|HOME|PWD|USER|LOGNAME|SHELL|LANG|LANGUAGE|TZ|TERM|COLORTERM|NO_COLOR|CI|DO_NOT_TRACK",
    "LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)",
    "GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)",
    "(PYENV|RBENV)_VERSION|RUSTUP_TOOLCHAIN|GOTOOLCHAIN|NODE_ENV|npm_config_offline",
    f"RUNBELL_(HOME|RUN|INPUT_FILE)|{RUN_MARKER}",
)


def passed_on(env: Mapping[str, str], needed: Iterable[str] = ()) -> dict[str, str]:
    wanted = re.compile("|".join((*_HARMLESS, *needed)))
    return {name: value for name, value in env.items() if wanted.fullmatch(name)}
