"""What was installed, noted in the home so that `list` can check it without asking the manager."""

import os
import sys
from pathlib import Path
from typing import Literal

import msgspec

import runbell
from runbell.base.files import write_atomically
from runbell.base.home import Home

State = Literal["none", "installed", "broken"]


class Service(msgspec.Struct, frozen=True):
    name: str
    home: str
    file: str  # the unit, property list or task definition
    program: str  # the interpreter
    package: str
    env: dict[str, str]
    work_folders: str
    worker: tuple[str, ...] = ()  # the flags of `runbell worker`, where it runs that and not the daemon

    @property
    def arguments(self) -> list[str]:
        command = ("worker", *self.worker, "--as-service") if self.worker else ("service", "run")
        return ["-P", "-m", "runbell", "--home", self.home, *command]

    @property
    def log(self) -> str:
        return os.path.join(self.home, "cluster/worker.log" if self.worker else "daemon.log")

    @property
    def title(self) -> str:
        return "Runbell worker" if self.worker else "Runbell scheduler"

    @property
    def is_this_installation(self) -> bool:
        return (self.program, self.package) == (sys.executable, runbell.__path__[0])

    def missing_file(self) -> str | None:
        needed = [self.file] if self.is_this_installation else [self.file, self.program, self.package]
        return next((path for path in needed if not os.path.exists(path)), None)


def record_path(home: Home, *, of_worker: bool = False) -> Path:
    return home.root / ("worker-service.json" if of_worker else "service.json")


def installed_service(home: Home, *, of_worker: bool = False) -> Service | None:
    try:
        service = msgspec.json.decode(record_path(home, of_worker=of_worker).read_bytes(), type=Service)
    except (FileNotFoundError, ValueError):
        return None
    # A copy of a home is not served by the original's service.
    return service if service.home == str(home.root) else None


def save_record(home: Home, service: Service) -> None:
    write_atomically(record_path(home, of_worker=bool(service.worker)), msgspec.json.encode(service))


def service_state(home: Home) -> tuple[State, str | None]:
    """With the line that says why nothing will run after a reboot, if that is so."""
    if not (service := installed_service(home)):
        return "none", "Nothing will start tasks after a reboot. Use `runbell service install`."
    if gone := service.missing_file():
        return "broken", f"The service cannot start: {gone} is gone. Use `runbell service install`."
    return "installed", None
