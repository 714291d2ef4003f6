"""The programs that a confined run may use, without the secrets that lie beside them."""

import json
import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import runbell
from runbell.engines.protocol import Site
from runbell.run.confinement.view import View, links_on_the_way

# By the variable that moves it: its usual place in the home, and its parts that hold no credentials.
_MANAGERS = {
    "NVM_DIR": (".nvm", "versions alias nvm.sh nvm-exec"),
    "PYENV_ROOT": (".pyenv", "."),
    "RBENV_ROOT": (".rbenv", "."),
    "RUSTUP_HOME": (".rustup", "."),
    "CARGO_HOME": (".cargo", "bin env"),
    "VOLTA_HOME": (".volta", "bin tools"),
    "ASDF_DATA_DIR": (".asdf", "."),
    "SDKMAN_DIR": (".sdkman", "candidates"),
}
_IN_THE_DATA_FOLDER = {
    "MISE_DATA_DIR": "mise",
    "FNM_DIR": "fnm",
    "UV_PYTHON_INSTALL_DIR": "uv/python",
    "UV_TOOL_DIR": "uv/tools",
}
_CHOSEN_VERSIONS = (".tool-versions", ".nvmrc", ".node-version", ".python-version")
_NAMING_A_PATH = (
    *("JAVA_HOME", "GOROOT", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
# A cache holds code that is run later, so the person's own are never shared. By variable, the task's.
_CACHES = {
    "XDG_CACHE_HOME": ".",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "GOMODCACHE": "go-mod",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
}
CACHES_IN_THE_HOME = {
    ".cache": "cache",
    ".cargo/registry": "cargo-registry",
    ".cargo/git": "cargo-git",
    ".m2/repository": "maven",
}


def show_programs(view: View, site: Site, programs: list[Path]) -> None:
    """Those on the PATH, the version managers, Runbell's own Python, and `programs`."""
    home, env = site.user_home.resolve(), site.env
    data = site.folder("XDG_DATA_HOME", ".local/share")
    paths = [Path(runbell.__file__).parent, *(site.user_home / name for name in _CHOSEN_VERSIONS)]
    paths += [
        site.folder(name, usual) / part
        for name, (usual, parts) in _MANAGERS.items()
        for part in parts.split()
    ]
    paths += [Path(env.get(name) or data / usual) for name, usual in _IN_THE_DATA_FOLDER.items()]
    paths += [site.folder("XDG_STATE_HOME", ".local/state") / "mise" / "trusted-configs"]
    paths += [Path(env[name]) for name in _NAMING_A_PATH if env.get(name)]
    programs = [*programs, Path(sys.executable), *Path(sys.base_prefix).glob("bin/python3")]
    for folder in map(Path, dict.fromkeys(env.get("PATH", "").split(os.pathsep))):
        if folder.is_absolute() and not _is_the_systems(folder.resolve(), home):
            paths += _with_libraries(folder, home)
            with suppress(OSError), os.scandir(folder) as entries:
                programs += [Path(entry) for entry in entries if entry.is_symlink()]
    for program in programs:
        if os.path.isfile(program) and os.access(program, os.X_OK) and (real := view.follow(program)):
            if not _is_the_systems(real, home):
                paths += _installation(real, home)
            # A virtualenv's Python is a link, and looks for its libraries beside that.
            venvs = (link.parent for link in links_on_the_way(program) if link.name.startswith("python"))
            paths += [path for folder in venvs for path in _with_libraries(folder, home)]
    # These would bring the whole home along, or other programs' sockets.
    too_wide = {home, *home.parents, Path("/tmp"), Path("/run"), Path("/var")}
    view.show(
        *(path for path in dict.fromkeys(paths) if path.is_absolute() and path.resolve() not in too_wide)
    )


def variables(env: Mapping[str, str], cache: Path) -> dict[str, str]:
    moving = (*_MANAGERS, *_IN_THE_DATA_FOLDER, *_NAMING_A_PATH)
    kept = {name: env[name] for name in moving if name in env and name != "CARGO_HOME"}
    return kept | {name: str(cache / folder) for name, folder in _CACHES.items()}


def chosen_by_mise(site: Site) -> dict[Path, bytes]:
    """Its settings can hold secrets, so a run gets the versions alone."""
    file = site.folder("XDG_CONFIG_HOME", ".config") / "mise" / "config.toml"
    try:
        tools = tomllib.loads(file.read_text("utf-8")).get("tools", {})
    except (OSError, ValueError):
        return {}
    versions = {name: each.get("version") if isinstance(each, dict) else each for name, each in tools.items()}
    lines = "".join(f"{json.dumps(name)} = {json.dumps(each)}\n" for name, each in versions.items() if each)
    return {file: f"[tools]\n{lines}".encode()}


def _is_the_systems(path: Path, home: Path) -> bool:
    return path.parts[1:2] in (("usr",), ("bin",), ("sbin",)) and not path.is_relative_to(home)


def _installation(program: Path, home: Path) -> Iterator[Path]:
    yield program
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    elif program.parent.name == "bin":
        yield from _with_libraries(program.parent, home)


def _with_libraries(folder: Path, home: Path) -> Iterator[Path]:
    yield folder
    if folder.name == ".bin" and folder.parent.name == "node_modules":
        yield folder.parent
    elif folder.name == "bin" and (prefix := folder.parent).resolve() != home:
        is_go = (prefix / "pkg" / "tool").is_dir()
        yield from [prefix] if is_go else (prefix / name for name in _BESIDE_BIN)
