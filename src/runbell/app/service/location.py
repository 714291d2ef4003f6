"""Where this copy of Runbell is installed: whether it will stay, and how it is removed."""

import shlex
import sys
import tempfile
from pathlib import Path

_CACHE_NAMES = (".cache", "Caches", "_npx")


def cache_holding(prefix: Path, package: Path) -> Path | None:
    """The cache or temporary folder around the Python environment or the package, if there is one."""
    temporary = {Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")}
    prefix, package = prefix.resolve(), package.resolve()
    # From the parents up: virtualenvs tag themselves as caches to stay out of backups.
    for folder in (*(() if package.is_relative_to(prefix) else package.parents), *prefix.parents):
        if folder in temporary or folder.name in _CACHE_NAMES or (folder / "CACHEDIR.TAG").exists():
            return folder
    return None


def removal_command() -> str:
    from importlib.metadata import distributions

    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool uninstall runbell"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx uninstall runbell"
    python = shlex.quote(sys.executable)
    if any((each.read_text("INSTALLER") or "").strip() == "uv" for each in distributions(name="runbell")):
        return f"uv pip uninstall --python {python} runbell"
    return f"{python} -m pip uninstall runbell"
