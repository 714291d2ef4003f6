"""uv's indexes."""

import re
from pathlib import Path
from typing import Any

from runbell.engines.shared.hosts import toml_settings
from runbell.run.confinement.packages.pip import DEFAULT_INDEX
from runbell.run.confinement.packages.survey import Survey, toml_text

_INDEX_KEYS = ("index", "index-url", "extra-index-url", "find-links")
_KEYS = (*_INDEX_KEYS, "index-strategy", "allow-insecure-host", "native-tls", "system-certs")
_DEFAULT_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
_FURTHER_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")


def read(survey: Survey) -> None:
    env = survey.env
    defaults = [env[name] for name in _DEFAULT_VARIABLES if env.get(name)]
    further = [url for name in _FURTHER_VARIABLES for url in re.split(r"[\s,]+", env.get(name, ""))]
    # Only `uv pip` reads the table `pip`, so an index there leaves the default to `uv sync`.
    for path in _files(survey):
        written = toml_settings(path)
        general, for_pip = _kept(written), _kept(written.get("pip"))
        survey.keep_file(path, toml_text(general | ({"pip": for_pip} if for_pip else {})))
        indexes = [index for index in _listed(general.get("index")) if isinstance(index, dict)]
        defaults += [index.get("url", "") for index in indexes if index.get("default")]
        defaults += _listed(general.get("index-url"))
        for value in (
            each for table in (general, for_pip) for key in _INDEX_KEYS for each in _listed(table.get(key))
        ):
            further.append(value.get("url", "") if isinstance(value, dict) else value)
        for index in indexes:
            _keep_login(survey, str(index.get("name")), str(index.get("url")))
    for entry in map(str, [*(defaults[:1] or [DEFAULT_INDEX]), *further]):
        named = re.fullmatch(r"([\w.-]+)=(.*)", entry)
        survey.indexes.append(named[2] if named else entry)
        if named:
            _keep_login(survey, named[1], named[2])
    survey.keep_variables("|".join((*_DEFAULT_VARIABLES, *_FURTHER_VARIABLES)))
    survey.keep_variables("UV_(CONFIG_FILE|NO_CONFIG|INDEX_STRATEGY|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS)")


def _files(survey: Survey) -> list[Path]:
    """The first one wins."""
    if named := survey.env.get("UV_CONFIG_FILE"):
        return [Path(named)]
    if survey.env.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    system = [folder / "uv/uv.toml" for folder in (*survey.system_folders(), Path("/etc"))]
    own = survey.path("XDG_CONFIG_HOME", ".config") / "uv/uv.toml"
    return [own, *[path for path in system if path.exists()][:1]]


def _keep_login(survey: Survey, name: str, url: str) -> None:
    if survey.may_log_in(url):
        survey.keep_variables(f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}_(USERNAME|PASSWORD)")


def _kept(table: object) -> dict[str, Any]:
    return {key: table[key] for key in _KEYS if key in table} if isinstance(table, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
