"""Installs Runbell into .venv and runs a first task in the current directory, on any system.

That task needs few of Runbell's packages, so the rest is installed once it has answered.
"""

import signal
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import install

_INSIDE = "--inside-venv"


def start() -> int:
    if not install.is_up_to_date():
        print("Installing what a first task needs into .venv ...", file=sys.stderr)
        # Meanwhile, since each of the first task's processes would otherwise do its part of this in turn.
        compile_all = [sys.executable, "-m", "compileall", "-qq", str(install.ROOT / "src")]
        with subprocess.Popen(compile_all, stderr=subprocess.DEVNULL):
            install.install_packages("--group", "first-task", "--no-compile-bytecode")
    # Ctrl-C reaches the first task too, which must not be killed while it clears up.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([install.PYTHON, __file__, _INSIDE, *sys.argv[1:]])


def install_the_rest() -> None:
    from runbell.cli.waiting import waiting

    if not install.is_up_to_date():
        with waiting("Installing the dashboard, notices, MCP and the built-in agent"):
            install.install("--no-compile-bytecode")


def run_first_task() -> None:
    # Stands in for installing Runbell itself, which would first fetch a build tool.
    link = Path(sysconfig.get_path("purelib"), "runbell-source.pth")
    link.write_text(install.LINK_TO_SOURCE)
    sys.path.append(str(install.ROOT / "src"))
    from runbell.cli import main
    from runbell.cli.setup import quickstart

    sys.argv[:2] = str(install.PYTHON.with_name("runbell")), "quickstart"
    later = ExitStack()  # installs when asked or at the end, and only once
    later.callback(install_the_rest)
    quickstart.finish_installing = later.close

    def interrupt(*_: object) -> None:
        later.pop_all()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        with later:
            main.main()
    finally:
        link.unlink(missing_ok=True)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Runbell needs Python 3.11 or later.")
    is_inside = sys.argv[1:2] == [_INSIDE]
    try:
        if is_inside:
            run_first_task()
        else:
            sys.exit(start())
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if not is_inside and not install.is_up_to_date():
            print("\nRunbell is not fully installed. Run this script again to finish.", file=sys.stderr)
