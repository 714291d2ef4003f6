"""Where Runbell keeps things."""

import os
import sys
from pathlib import Path

from runbell.base.errors import BadInput


class Home:
    def __init__(self, root: str | Path | None = None) -> None:
        chosen = root or os.environ.get("RUNBELL_HOME") or "~/.runbell"
        self.root = Path(os.path.realpath(os.path.expanduser(chosen)))
        self.tasks = self.root / "tasks"
        self.prompts = self.root / "prompts"
        self.memory = self.root / "memory"
        self.runs = self.root / "runs"
        self.config = self.root / "config.toml"
        self.accepted_config = self.root / "config.accepted.toml"
        self.env = self.root / "env"
        self.database = self.root / "runbell.db"
        self.daemon_log = self.root / "daemon.log"
        self.daemon_lock = self.root / "daemon.lock"
        self.daemon_info = self.root / "daemon.json"
        self.doorbell = self.root / "doorbell"
        self.token = self.root / "token"
        self.phone = self.root / "phone.json"
        self.oauth = self.root / "oauth"
        self.prices = self.root / "prices.json"
        self.courier_lock = self.root / "courier.lock"  # the notifier's; older versions lock this name too
        self.edit_lock = self.root / "edit.lock"
        self.lookout_lock = self.root / "lookout.lock"
        self.move = self.root / "move.json"
        self.restore = self.root / "restore.json"
        self.reserve = self.root / "reserve"

    def create(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise BadInput(f"The home {self.root} is a file. Point --home or RUNBELL_HOME at a folder.")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # People make the folder themselves to save a first task, and it is about to hold prompts and keys.
        if not self.database.exists():
            self.root.chmod(0o700)
        for folder in (self.tasks, self.prompts, self.memory, self.runs):
            if not os.path.lexists(folder):
                folder.mkdir(exist_ok=True)

    def memory_of(self, task: str) -> Path:
        return self.memory / f"{task}.md"

    @property
    def fingerprint(self) -> str:
        """Tells this home from others of the same user, in names that live outside it."""
        import hashlib

        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]

    @property
    def work_folders(self) -> Path:
        """For tasks with no `cwd`. Outside the home, so that an agent is not started beside its keys."""
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        return Path(data, "runbell", self.fingerprint)

    @property
    def worktrees(self) -> Path:
        """No task's name starts with a dot."""
        return self.work_folders / ".worktrees"


def expand_path(text: str) -> Path:
    """A path as people write it, starting with `~` or `$HOME`."""
    for variable in ("$HOME", "${HOME}"):
        if text == variable or text.startswith(variable + "/"):
            text = "~" + text.removeprefix(variable)
    return Path(os.path.expanduser(text))


def how_to_start_a_path() -> str:
    if sys.platform == "win32":
        return "Start it with `~/` or a drive, such as `C:/`."
    return "Start it with `~/` or `/`."


def short_path(path: str | Path) -> str:
    """The reverse of `expand_path`, for showing."""
    path, user_home = Path(path), Path.home()
    return str("~" / path.relative_to(user_home) if path.is_relative_to(user_home) else path)
