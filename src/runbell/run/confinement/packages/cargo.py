"""cargo's registries."""

import re
from pathlib import Path
from typing import Any

from runbell.engines.shared.hosts import json_settings, setting, tables, toml_settings
from runbell.run.confinement.packages.survey import Survey, toml_text
from runbell.task.hosts import host_of_url

_CRATES_IO = "sparse+https://index.crates.io/"


def read(survey: Survey) -> None:
    home = survey.path("CARGO_HOME", ".cargo")
    path = _file(home, "config")
    config, logins = toml_settings(path), toml_settings(_file(home, "credentials"))
    sources = tables(config, "source")
    registries = {name: setting(table, "index") for name, table in tables(config, "registries").items()}
    for variable, value in survey.env.items():
        if named := re.fullmatch(r"CARGO_REGISTRIES_(\w+)_INDEX", variable):
            name = next((each for each in registries if _in_variable(each) == named[1]), named[1].lower())
            registries[name] = value
    urls = [*registries.values(), *(setting(sources, name, "registry") for name in _in_use(sources))]
    if not setting(sources, "crates-io", "replace-with"):
        urls.append(_CRATES_IO)
    for url in filter(None, urls):
        survey.indexes += [url, *_downloads(url, home)]

    kept: dict[str, Any] = {name: {"index": url} for name, url in registries.items() if url}
    for name, table in kept.items():
        saved = (setting(file, "registries", name, "token") for file in (logins, config))
        token = survey.env.get(f"CARGO_REGISTRIES_{_in_variable(name)}_TOKEN") or next(
            filter(None, saved), ""
        )
        if token and survey.may_log_in(table["index"]):
            table |= {"token": token, "credential-provider": "cargo:token"}
    authorities = survey.env.get("CARGO_HTTP_CAINFO") or setting(config, "http", "cainfo")
    written = {"source": sources, "registries": kept, "http": authorities and {"cainfo": authorities}}
    survey.keep_file(path, toml_text({key: table for key, table in written.items() if table}))
    survey.keep_variables(r"CARGO_REGISTRIES_\w+_INDEX")
    survey.keep_certificates(authorities)


def _file(home: Path, name: str) -> Path:
    return home / name if (home / name).exists() else home / f"{name}.toml"


def _in_variable(name: str) -> str:
    return name.upper().replace("-", "_")


def _in_use(sources: dict[str, Any]) -> list[str]:
    """People keep several mirrors listed, and choose one."""
    chosen = [setting(sources, name, "replace-with") for name in sources]
    return [name for name in sources if name in chosen and not setting(sources, name, "replace-with")]


def _downloads(index: str, home: Path) -> list[str]:
    """An index says where its crates are, and cargo keeps that from its last visit."""
    host = host_of_url(index)
    files = home.glob(f"registry/index/{host.name}-*/config.json") if host else ()
    return [setting(json_settings(file), "dl") for file in files]
