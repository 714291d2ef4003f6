"""pip's indexes."""

import configparser
import io
import os
from pathlib import Path

from runbell.engines.shared.hosts import parsed_settings
from runbell.run.confinement.packages.survey import Survey

DEFAULT_INDEX = "https://pypi.org/simple"
_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host", "cert")

Sections = dict[str, dict[str, str]]


def read(survey: Survey) -> None:
    merged: Sections = {"global": {}, "install": {}}
    for path in _files(survey):
        sections = parsed_settings(path, _parse)
        survey.keep_file(path, _text(sections))
        for name, values in merged.items():
            values |= sections.get(name, {})
    variables = {key: survey.env.get(f"PIP_{key.upper().replace('-', '_')}") for key in _KEYS}
    chosen = merged["global"] | merged["install"] | {key: value for key, value in variables.items() if value}
    survey.indexes.append(chosen.get("index-url") or DEFAULT_INDEX)
    survey.indexes += f"{chosen.get('extra-index-url', '')} {chosen.get('find-links', '')}".split()
    survey.keep_variables("PIP_(CONFIG_FILE|(EXTRA_)?INDEX_URL|FIND_LINKS|TRUSTED_HOST|CERT)")
    survey.keep_certificates(chosen.get("cert"))


def _files(survey: Survey) -> list[Path]:
    """The last one wins."""
    named = survey.env.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    system = [*survey.system_folders(), Path("/Library/Application Support")]
    files = [*(folder / "pip/pip.conf" for folder in system), Path("/etc/pip.conf")]
    if named and os.path.exists(named):
        return [*files, Path(named)]
    own = (survey.path("XDG_CONFIG_HOME", ".config"), survey.home / "Library/Application Support")
    return [*files, survey.home / ".pip/pip.conf", *(folder / "pip/pip.conf" for folder in own)]


def _parse(text: str) -> Sections:
    parser, sections = configparser.RawConfigParser(), {}
    try:
        parser.read_string(text)
    except configparser.Error as error:  # its own message quotes the line, which may hold a login
        line = getattr(error, "lineno", None) or getattr(error, "errors", [("?",)])[0][0]
        raise ValueError(f"pip cannot read line {line}") from None
    for name in parser.sections():
        values = {key.removeprefix("--").replace("_", "-"): value for key, value in parser.items(name)}
        sections[name] = {key: value for key, value in values.items() if key in _KEYS and value}
    return sections


def _text(sections: Sections) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict({name: values for name, values in sections.items() if values})
    parser.write(text)
    return text.getvalue()
