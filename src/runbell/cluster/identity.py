"""Who a worker is, and where in a home it and the bridge keep their files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from runbell.base.errors import RunbellError
from runbell.base.files import write_atomically
from runbell.base.home import Home


class Identity(NamedTuple):
    name: str
    labels: tuple[str, ...]
    slots: int

    @property
    def arguments(self) -> tuple[str, ...]:
        labels = (f"--label={label}" for label in self.labels)
        return (*labels, f"--slots={self.slots}", f"--name={self.name}")


def cluster_folder(home: Home) -> Path:
    (folder := home.root / "cluster").mkdir(mode=0o700, exist_ok=True)
    return folder


def bridge_bell(home: Home) -> Path:
    return cluster_folder(home) / "doorbell"


def worker_folder(home: Home) -> Path:
    (folder := cluster_folder(home) / "worker").mkdir(exist_ok=True)
    return folder


def worker_id(home: Home, name: str) -> str:
    """Its key lies beside its claims: a worker that has lost those is another, and is asked about none."""
    if not (file := worker_folder(home) / "key").exists():
        write_atomically(file, os.urandom(4).hex().encode())
    return f"{name}~{file.read_text()}"


@contextmanager
def worker_lock(home: Home, timeout: float) -> Iterator[None]:
    try:
        held = FileLock(worker_folder(home) / "lock").acquire(timeout=timeout)
    except Timeout:
        raise RunbellError(
            f"A worker is already running for {home.root}. Stop it first. A second needs its own --home."
        ) from None
    with held:
        yield
