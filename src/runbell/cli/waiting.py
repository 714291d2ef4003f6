"""A line that counts the seconds of a long wait. Only a terminal gets it."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import click

from runbell.cli.output import one_line

_ERASE_LINE = "\r\x1b[K"


@contextmanager
def waiting(what: str) -> Iterator[None]:
    """For work that prints nothing. The line appears after a second, and is gone afterwards."""
    if not sys.stderr.isatty():
        yield
        return
    is_over = threading.Event()
    counter = threading.Thread(target=_count, args=(what, is_over), daemon=True)
    counter.start()
    try:
        yield
    finally:
        is_over.set()
        counter.join()


def _count(what: str, is_over: threading.Event) -> None:
    for seconds in count(1):
        if is_over.wait(1):
            break
        # A line that wrapped could not be erased.
        line = f"{one_line(what, shutil.get_terminal_size().columns - 15)} ... {seconds} s"
        click.echo(_ERASE_LINE + click.style(line, dim=True), nl=False, err=True)
    if seconds > 1:
        click.echo(_ERASE_LINE, nl=False, err=True)
