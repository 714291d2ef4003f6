"""Installs Runbell into .venv and runs a first task in the current directory, on any system.

That task needs few of Runbell's packages, so the rest is installed once it has answered.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

import install

_INSIDE = "--inside-venv"


def start() -> int:
    if not install.is_up_to_date():
        print("Installing what a first task needs into .venv ...", file=sys.stderr)
        # Meanwhile, since each of the first task's processes would otherwise do its part of this in turn.
        with subprocess.Popen([sys.executable, "-m", "compileall", "-qq", install.ROOT / "src"]):
            install.install_packages("--group", "first-task", "--no-compile-bytecode")
    return subprocess.call([install.PYTHON, __file__, _INSIDE, *sys.argv[1:]])


def install_the_rest() -> None:
    from runbell.cli.waiting import waiting

    if not install.is_up_to_date():
        with waiting("Installing the dashboard, notices, MCP and the built-in agent"):
            install.install("--no-compile-bytecode")


def run_first_task() -> None:
    # Stands in for installing Runbell itself, which would first fetch a build tool.
    link = Path(sysconfig.get_path("purelib"), "runbell-source.pth")
    link.write_text(f"import sys; sys.path.append({str(install.ROOT / 'src')!a})\n")
    sys.path.append(str(install.ROOT / "src"))
    from runbell.cli import main
    from runbell.cli.setup import quickstart

    quickstart.finish_installing = install_the_rest
    sys.argv[:2] = str(install.PYTHON.with_name("runbell")), "quickstart"
    try:
        main.main()
    finally:
        install_the_rest()
        link.unlink()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Runbell needs Python 3.11 or later.")
    if sys.argv[1:2] == [_INSIDE]:
        run_first_task()
    else:
        sys.exit(start())
