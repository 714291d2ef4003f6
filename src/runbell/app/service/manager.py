"""What Runbell asks of a service manager."""

import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from runbell.app.service.record import Service
from runbell.base.errors import RunbellError
from runbell.base.home import Home

_TIMEOUT_SECONDS = 30


class ManagerError(RunbellError):
    pass


class Manager(ABC):
    title: ClassVar[str]
    if_unreachable: ClassVar[str]

    @abstractmethod
    def file_for(self, name: str, home: Home) -> Path: ...

    @abstractmethod
    def render(self, service: Service) -> bytes: ...

    @abstractmethod
    def reach(self) -> None:
        """Raise `ManagerError` unless the manager answers."""

    @abstractmethod
    def register(self, service: Service) -> None:
        """Have the saved file started at login, in place of any earlier one."""

    @abstractmethod
    def unregister(self, service: Service) -> None:
        """Stop it and remove its file. Safe to repeat."""

    @abstractmethod
    def start(self, service: Service) -> None: ...

    @abstractmethod
    def is_registered(self, service: Service) -> bool: ...

    @abstractmethod
    def is_running(self, service: Service) -> bool: ...

    @abstractmethod
    def logout_advice(self) -> str | None:
        """What to know if the service runs only while its user is logged in."""


def call(*argv: str) -> str:
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise ManagerError(f"`{argv[0]}` could not be run: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise ManagerError(f"`{' '.join(argv)}` gave no answer in {_TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split()) or f"exit code {done.returncode}"
        raise ManagerError(f"`{' '.join(argv)}` failed: {said.rstrip('.')}.")
    return done.stdout


def try_call(*argv: str) -> str | None:
    try:
        return call(*argv)
    except ManagerError:
        return None
