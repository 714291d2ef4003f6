"""Checks that `test_system.py` has Windows' Python make, all in one process, in a folder with npm's shims."""

import importlib
import json
import logging
import os
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path

import runbell
from runbell.base.files import discard_tree, link, remove_tree, write_atomically
from runbell.base.home import Home
from runbell.base.processes import spawn_detached
from runbell.base.programs import find_on_path, startable
from runbell.daemon.serve import _start_logging

HERE = Path.cwd()
ENV = os.environ | {"PATH": rf"{HERE / 'npm'};C:\Python"}
AWKWARD = [r"--dir=C:\R&D", "%OS%", 'say "a b"', "a^b|c", "C:\\end\\", "two\nlines", "é", ""]
# These start a program when they are imported, or need Linux or the `cluster` extra.
NOT_IMPORTED = "__main__ runbell.cluster bridge coordinator guard.ask guard.answering confinement.enter"


def every_module_loads():
    for module in pkgutil.walk_packages(runbell.__path__, "runbell."):
        if not any(part in module.name for part in NOT_IMPORTED.split()):
            importlib.import_module(module.name)


def a_shim_gets_its_arguments_intact():
    printed = subprocess.check_output(startable(["script", *AWKWARD], ENV), env=ENV)
    assert json.loads(printed) == AWKWARD
    assert startable(["program", "a&b"], ENV) == [str(HERE / "package" / "program.exe"), "a&b"]


def another_batch_file_gets_only_harmless_arguments():
    (own := Path("C:/own.cmd")).write_text("@echo %*\n")
    assert startable(["C:/own", "a b"], ENV) == [own.as_posix(), "a b"]
    try:
        startable([own, "a&b"], ENV)
    except OSError as error:
        assert "'&' as code" in error.strerror  # noqa: PT017
    else:
        raise AssertionError


def only_the_path_is_searched_and_bash_is_gits():
    Path("script.cmd").touch()
    assert find_on_path("script", f".;;{ENV['PATH']}") == str(HERE / "npm" / "script.cmd")
    for file in ("WindowsApps/bash.exe", "Git/cmd/git.exe", "Git/bin/bash.exe"):
        Path(file).parent.mkdir(parents=True)
        Path(file).touch()
    path = rf"{HERE}\WindowsApps;{HERE}\Git\cmd"
    assert find_on_path("bash", path) == str(HERE / "Git" / "bin" / "bash.exe")


def a_file_is_replaced_once_its_reader_lets_go():
    (file := Path("read.json")).write_text("old")
    threading.Timer(1, file.open().close).start()
    write_atomically(file, b"new")
    assert file.read_text() == "new"


def read_only_files_are_removed():
    for remove in (remove_tree, discard_tree):
        (file := Path("objects", "ab", "cdef")).parent.mkdir(parents=True)
        file.touch()
        file.chmod(0o444)
        remove(Path("objects"))
        assert not Path("objects").exists()


def a_linked_file_is_the_same_file():
    (login := HERE / "login.json").write_text("old")
    link(HERE / "linked.json", login)
    Path("linked.json").write_text("renewed")
    assert login.read_text() == "renewed"


def the_log_goes_on_past_its_limit_beside_a_child_that_writes_to_it():
    (home := Home("home")).create()
    script = "import os\nwhile not os.path.exists(os.environ['GO']): pass\nprint('from the child')"
    env = ENV | {"GO": str(HERE / "go")}
    child = spawn_detached([sys.executable, "-c", script], log=home.daemon_log, env=env)
    _start_logging(home)
    logging.getLogger().handlers[1:] = []
    for text in ("x" * 5_000_000, "after the limit"):
        logging.error(text)
    Path("go").touch()
    child.wait()
    logged, printed = home.daemon_log.read_text().splitlines()
    assert (logged.endswith("after the limit"), printed) == (True, "from the child")


if __name__ == "__main__":
    a_shim_gets_its_arguments_intact()
    another_batch_file_gets_only_harmless_arguments()
    only_the_path_is_searched_and_bash_is_gits()
    a_file_is_replaced_once_its_reader_lets_go()
    read_only_files_are_removed()
    a_linked_file_is_the_same_file()
    the_log_goes_on_past_its_limit_beside_a_child_that_writes_to_it()
    every_module_loads()
