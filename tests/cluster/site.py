"""A real Temporal server, and machines around it: each a user with a HOME of their own."""

import json
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil

from tests.support import is_alive, missing_program, wait_for
from tests.user import PROGRAM, User

_FETCHED = Path(__file__).parents[2] / ".tools" / "temporal" / "bin" / "temporal"
# Says where it started, and then waits to be released.
HELD = """echo "$$" >> "$HOME/starts"; echo before
while [ ! -e "$HOME/release" ]; do sleep 0.1; done; echo after"""


def temporal_program():
    found = _FETCHED if _FETCHED.exists() else shutil.which("temporal")
    line = "micromamba create -y -p .tools/temporal --override-channels -c conda-forge temporalio-cli"
    return found or missing_program("temporal", line)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.address = f"127.0.0.1:{self.port}"
        folder.mkdir()

    def start(self):
        flags = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", "--db-filename=temporal.db"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [temporal_program(), "server", "start-dev", *flags, "--sqlite-pragma=journal_mode=WAL"],
                env={"HOME": str(self.folder)},
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        wait_for(self._listens, "the server to listen", 120)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Machine(User):
    def configure(self, **tables):
        text = "".join(
            f"[{table}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
            for table, keys in tables.items()
        )
        (self.home / "config.toml").write_text(text)

    def in_background(self, *arguments):
        return subprocess.Popen([PROGRAM, *arguments], env=self.env, stdout=subprocess.PIPE)

    def dashboard(self):
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        with browser.open(self.json("ui")["url"]) as page:
            return page.read().decode()


class Worker(Machine):
    def __init__(self, folder, name, labels, slots):
        super().__init__(folder)
        self.name, self.log, self.process = name, folder / "log", None
        self.flags = [f"--name={name}", f"--slots={slots}", *(f"--label={label}" for label in labels)]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([PROGRAM, "worker", *self.flags], env=self.env, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def starts(self):
        """The process ids of the `HELD` scripts that began here."""
        file = self.user_home / "starts"
        return [int(pid) for pid in file.read_text().split()] if file.exists() else []

    def release(self):
        (self.user_home / "release").touch()


class Site:
    def __init__(self, folder):
        self.folder, self.owners, self.workers = folder, [], []
        self.server = Server(folder / "server")
        self.cluster = {"address": self.server.address}
        self.owner = self.add_owner("owner")

    def add_owner(self, name):
        self.owners.append(owner := Machine(self.folder / name))
        owner.configure(cluster=self.cluster)
        return owner

    def add_worker(self, name, *, labels=("pool",), slots=2, start=True, **allowed):
        worker = Worker(self.folder / name, name, labels, slots)
        worker.configure(cluster=self.cluster, worker={"engines": ["shell"]} | allowed)
        self.workers.append(worker)
        if start:
            worker.start()
        return worker

    def wait_online(self):
        self.owner("start")

        def online():
            return self.query("SELECT count(*) FROM workers WHERE answers")[0]

        wait_for(lambda: online() == len(self.workers), "the workers", 120)

    def run(self, body, name="job", **keys):
        self.owner.save(name, body, **{"worker": "pool"} | keys)
        return self.owner.json("run", name, "--wait", expect=None)

    def hold(self, name="job", **keys):
        """Start `HELD`. Returns its worker, once the first output has come back."""
        before = {each.name: len(each.starts()) for each in self.workers}
        self.owner.save(name, HELD, **{"worker": "pool"} | keys)
        run_id = self.owner.json("run", name)["id"]
        logs = f"runs/{run_id}-*/*/stdout.log"
        wait_for(lambda: any(log.read_text() for log in self.owner.home.glob(logs)), "the first output", 120)
        (worker,) = (each for each in self.workers if len(each.starts()) > before[each.name])
        return worker

    def starts(self):
        return [pid for worker in self.workers for pid in worker.starts()]

    def query(self, statement, *values):
        """The database is cheaper to ask again and again than the command."""
        with closing(sqlite3.connect(self.owner.home / "runbell.db")) as db:
            return db.execute(statement, values).fetchone()

    def state(self, name):
        return self.query("SELECT status, reason FROM runs WHERE task = ? ORDER BY id DESC", name)

    def reaches(self, status, reason=None, name="job"):
        """The task's latest run as `show` gives it, once it is in that state."""
        wait_for(lambda: self.state(name) == (status, reason), f"{name} to be {status}", 120)
        return self.owner.json("show", name)

    def kill_daemon(self):
        daemon = psutil.Process(self.owner.json("status")["pid"])
        children = daemon.children()
        daemon.kill()
        wait_for(lambda: not any(is_alive(each.pid) for each in (daemon, *children)), "the bridge to end too")

    def close(self):
        for machine in (*self.owners, *self.workers):
            machine.end_everything()
        for each in (*self.workers, self.server):
            each.kill()
