"""What each service manager is given, read back by systemd itself or by a parser of that format."""

import plistlib
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from runbell.app.service.environment import recorded_variables
from runbell.app.service.launchd import Launchd
from runbell.app.service.location import cache_holding
from runbell.app.service.record import Service
from runbell.app.service.systemd import Systemd
from runbell.app.service.windows import TaskScheduler
from tests.service.systemd import read_unit

AWKWARD = [
    "plain",
    "two words",
    "100%h",
    "$HOME ${X} $$",
    "it's",
    'a"b',
    "back\\slash",
    "日本語",
    "a ; <&> #",
    "a*[b]?",
]
SERVICE = Service("runbell", "/home/a/.runbell", "", sys.executable, "", {"PATH": "/usr/bin"}, "")


def as_systemd_reads(service, analyze, folder):
    (folder / "runbell.service").write_bytes(Systemd().render(service))
    return read_unit(analyze, folder / "runbell.service", folder)


@pytest.mark.parametrize("word", AWKWARD)
def test_the_unit_is_valid_and_starts_the_right_command(analyze, tmp_path, word):
    program = tmp_path / word / "python"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$0" "$@"\n')
    program.chmod(0o755)
    service = replace(SERVICE, home=f"/home/{word}", program=str(program), env={"PATH": f"/{word}:/bin"})
    unit = as_systemd_reads(service, analyze, tmp_path)
    assert unit.complaints == ""
    assert unit.env == service.env
    started = subprocess.check_output(unit.argv, env={}, text=True)
    assert started.splitlines() == [str(program), *service.arguments]


def test_systemd_is_told_to_spare_runs_and_to_respect_a_stop(analyze, tmp_path):
    settings = as_systemd_reads(SERVICE, analyze, tmp_path).settings
    assert settings["KillMode"] == "process"
    assert settings["OOMPolicy"] == "continue"
    assert settings["Restart"] == "on-failure"


def test_systemd_complains_of_a_program_that_is_gone(analyze, tmp_path):
    assert "/gone" in as_systemd_reads(replace(SERVICE, program="/gone"), analyze, tmp_path).complaints


@pytest.mark.parametrize("word", AWKWARD)
def test_the_launchd_agent(word):
    service = replace(SERVICE, home=f"/Users/{word}", program=f"/{word}/python", env={"PATH": f"/{word}"})
    agent = plistlib.loads(Launchd().render(service))
    assert agent["ProgramArguments"] == [
        *(f"/{word}/python", "-P", "-m", "runbell"),
        *("--home", f"/Users/{word}", "service", "run"),
    ]
    assert agent["EnvironmentVariables"] == {"PATH": f"/{word}"}
    assert (agent["RunAtLoad"], agent["AbandonProcessGroup"]) == (True, True)
    assert (agent["ProcessType"], agent["StandardErrorPath"]) == ("Interactive", f"/Users/{word}/daemon.log")
    assert agent["KeepAlive"] == {"SuccessfulExit": False}


def test_the_windows_task(monkeypatch):
    monkeypatch.setenv("USERDOMAIN", "DESK")
    monkeypatch.setenv("LOGNAME", "zoë")
    service = replace(SERVICE, home=r"C:\R & D\日本語", program=r"C:\Program Files\Python\python.exe")
    document = TaskScheduler().render(service)
    task = ElementTree.fromstring(document)

    def text(path):
        return task.findtext(path, namespaces={"": "http://schemas.microsoft.com/windows/2004/02/mit/task"})

    assert document.decode("utf-16").startswith("<?xml")
    assert text("Triggers/LogonTrigger/UserId") == text("Principals/Principal/UserId") == "DESK\\zoë"
    assert text("Actions/Exec/Command") == r'"C:\Program Files\Python\pythonw.exe"'
    assert text("Actions/Exec/Arguments") == r'-P -m runbell --home "C:\R & D\日本語" service run'
    assert text("Settings/ExecutionTimeLimit") == "PT0S"
    assert text("Settings/DisallowStartIfOnBatteries") == text("Settings/StopIfGoingOnBatteries") == "false"


def test_the_recorded_variables_hold_no_secret_and_no_passing_folder():
    shell = {
        "PATH": "/project/.venv/bin:/home/a/.local/bin:.::bin:/usr/bin:/usr/bin",
        "VIRTUAL_ENV": "/project/.venv",
        "CODEX_HOME": "/home/a/codex",
        "OPENAI_API_KEY": "secret",
        "HTTPS_PROXY": "http://a:secret@proxy.example",
    }
    assert recorded_variables(shell) == {"PATH": "/home/a/.local/bin:/usr/bin", "CODEX_HOME": "/home/a/codex"}


@pytest.mark.parametrize(
    ("prefix", "cache"),
    [
        ("/nowhere/.cache/uv/archive-v0/abc", "/nowhere/.cache"),
        ("/nowhere/Library/Caches/pipx/abc", "/nowhere/Library/Caches"),
        ("/nowhere/.local/share/uv/tools/runbell", None),
        ("/nowhere/.local/pipx/venvs/runbell", None),
    ],
)
def test_a_cache_is_told_from_an_installation(tmp_path, prefix, cache):
    prefix = tmp_path / prefix
    found = cache_holding(prefix, prefix / "lib/runbell")
    assert (found and str(found)) == cache


def test_a_cache_is_known_by_its_tag_but_a_virtualenvs_own_tag_does_not_count(tmp_path):
    prefix = tmp_path / "moved" / "environment"
    prefix.mkdir(parents=True)
    for folder in (prefix, prefix.parent):
        (folder / "CACHEDIR.TAG").touch()
    assert cache_holding(prefix, prefix / "lib/runbell") == prefix.parent.resolve()
