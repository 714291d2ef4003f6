"""Where such files are looked for."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from runbell.base.home import Home, expand_path


def user_folder(env: Mapping[str, str], variable: str = "HOME", default: str = ".") -> Path:
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))


def project_folders(cwd: Path) -> list[Path]:
    """`cwd`, and in a git repository those above it, up to the root."""
    folders = [cwd, *cwd.parents]
    top = next((number for number, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]


def settings_folder(env: Mapping[str, str]) -> Path:
    """Where desktop programs keep their settings."""
    places = {"win32": ("APPDATA", "AppData/Roaming"), "darwin": ("", "Library/Application Support")}
    return user_folder(env, *places.get(sys.platform, ("XDG_CONFIG_HOME", ".config")))


def vscode_prompt_folders(env: Mapping[str, str]) -> list[Path]:
    return [settings_folder(env) / edition / "User" / "prompts" for edition in ("Code", "Code - Insiders")]


def global_prompt_folders(home: Home, configured: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    return [home.prompts, *map(expand_path, configured), *vscode_prompt_folders(env)]
