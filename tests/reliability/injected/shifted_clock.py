"""Moves this process's wall clock and leaves its steady clock alone, as a suspend does."""

import time


def install(path):
    """The file at `path` holds the shift in seconds. Replace it by renaming."""
    real_time = time.time

    def shifted_time():
        with open(path) as file:
            return real_time() + float(file.read())

    time.time = shifted_time
