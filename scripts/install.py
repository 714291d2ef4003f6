"""Installs the packages of requirements.lock into .venv, on any system. The other scripts use it.

python scripts/install.py [UV-OPTIONS]    install; the options select more, such as `--group dev`
python scripts/install.py uv ARGUMENTS    run uv in the checkout
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# A .pth file in ASCII: on Windows, Python 3.11 and 3.12 read such files in the code page.
LINK_TO_SOURCE = f"import sys; sys.path.append({str(ROOT / 'src')!a})\n"
_STAMP = VENV / ".installed"


def uv(*arguments: str) -> None:
    """Fetches it into .tools first, if there is none."""
    path = os.environ.get("PATH", os.defpath) + os.pathsep + str(ROOT / ".tools/bin")
    if not shutil.which("uv", path=path):
        print("Fetching uv into .tools ...", file=sys.stderr)
        quietly = ["-qq", "--disable-pip-version-check", "--no-compile"]
        _run(sys.executable, *_pip(), "install", *quietly, "--upgrade", "--target", ".tools", "uv>=0.8")
    _run(str(shutil.which("uv", path=path)), "--quiet", *arguments)


def install_packages(*selection: str) -> None:
    """Fails if a package has no pin, or one that pyproject.toml does not allow."""
    if not PYTHON.exists():
        venv.create(VENV, clear=True, symlinks=os.name != "nt")
    uv("pip", "install", "--python", str(PYTHON), "--require-hashes", "-c", "requirements.lock", *selection)


def install(*options: str) -> None:
    """Runbell and all that it needs."""
    if PYTHON.exists() and _STAMP.exists() and _STAMP.read_text() == _wanted(options):
        return
    install_packages("-r", "pyproject.toml", *options)
    uv("pip", "install", "--python", str(PYTHON), "--no-deps", "--no-compile-bytecode", "--editable", ".")
    for link in VENV.glob("Lib/site-packages/_*runbell.pth"):
        link.write_text(LINK_TO_SOURCE)
    _STAMP.write_text(_wanted(options))


def is_up_to_date() -> bool:
    return PYTHON.exists() and _STAMP.exists() and _STAMP.read_text().startswith(_wanted(()))


def _wanted(options: tuple[str, ...]) -> str:
    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.lock"))
    # A checkout that has moved is installed anew, since .venv names its path.
    return " ".join((hashlib.sha256(files + bytes(ROOT)).hexdigest(), *options))


def _pip() -> list[str]:
    if find_spec("pip"):
        return ["-m", "pip"]
    venv.create(folder := ROOT / ".tools/pip", with_pip=True)
    return [str(next(folder.rglob("site-packages/pip")))]


def _run(*command: str) -> None:
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | {"UV_PYTHON": sys.executable}):
        sys.exit(status)


if __name__ == "__main__":
    if sys.argv[1:2] == ["uv"]:
        uv(*sys.argv[2:])
    else:
        install(*sys.argv[1:])
