import subprocess

import pytest

from runbell.base import macos


@pytest.fixture
def mac(monkeypatch):
    """What a Mac's own programs print, by command line. One that is not listed fails, as `scutil` does."""
    answers, check_output = {}, subprocess.check_output

    def answer(command, **options):
        if command[0] not in ("/usr/bin/pmset", "/usr/sbin/scutil"):
            return check_output(command, **options)
        if (line := " ".join(command).rpartition("/")[2]) not in answers:
            raise subprocess.CalledProcessError(1, command)
        return answers[line].encode()

    monkeypatch.setattr(subprocess, "check_output", answer)
    monkeypatch.setattr(macos, "is_mac", lambda: True)
    macos.lasting_host_name.cache_clear()
    yield answers
    macos.lasting_host_name.cache_clear()
