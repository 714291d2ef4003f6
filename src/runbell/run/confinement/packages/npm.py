"""npm's registries."""

import json
import re
import shutil
from pathlib import Path

from runbell.engines.shared.hosts import settings_text
from runbell.run.confinement.packages.survey import Survey
from runbell.task.hosts import host_of_url

_DEFAULT_REGISTRY = "https://registry.npmjs.org/"
_REGISTRY = r"(@[^:]+:)?registry"
_KEYS = rf"{_REGISTRY}|cafile|ca(\[\])?|strict-ssl|replace-registry-host"
_PREFIX = "npm_config_"


def read(survey: Survey) -> None:
    variables = {
        name[len(_PREFIX) :].lower(): value
        for name, value in survey.env.items()
        if name.lower().startswith(_PREFIX) and value
    }
    own = survey.expanded(variables.get("userconfig", "~/.npmrc"))
    own_entries = _entries(own, survey)
    # One file holds both inside, where the other's place may differ.
    entries = [*_entries(_global_file(dict(own_entries) | variables, survey), survey), *own_entries]
    chosen = {"registry": _DEFAULT_REGISTRY} | dict(entries) | variables
    registries = [url for key, url in chosen.items() if re.fullmatch(_REGISTRY, key)]
    survey.indexes += registries
    private = [host_of_url(url) for url in registries if survey.may_log_in(url)]

    def is_needed(key: str) -> bool:
        if key.startswith("//"):  # a login
            return any(host_of_url(f"{scheme}:{key}") in private for scheme in ("http", "https"))
        return bool(re.fullmatch(_KEYS, key))

    survey.keep_file(own, "".join(f"{key}={json.dumps(value)}\n" for key, value in entries if is_needed(key)))
    survey.keep_variables(rf"(?i){_PREFIX}({_REGISTRY}|userconfig|cafile|strict_ssl)")
    survey.keep_certificates(chosen.get("cafile"))


def _global_file(chosen: dict[str, str], survey: Survey) -> Path:
    node = Path(shutil.which("node", path=survey.env.get("PATH")) or "/usr/bin/node").resolve()
    prefix = chosen.get("prefix") or node.parent.parent
    return survey.expanded(chosen.get("globalconfig") or f"{prefix}/etc/npmrc")


def _entries(path: Path, survey: Survey) -> list[tuple[str, str]]:
    """With `${NAME}` filled in, since that variable may not be set inside."""

    def plain(written: str) -> str:
        written = written.strip()
        if quoted := re.fullmatch(r"""(["'])(.*)\1""", written):
            written = quoted[2].replace("\\n", "\n")
        else:
            written = re.sub(r"\\([;#\\])", r"\1", re.split(r"(?<!\\)[;#]", written)[0].strip())
        return re.sub(r"\$\{([^${}?]+)\??\}", lambda name: survey.env.get(name[1], ""), written)

    lines = (line.partition("=") for line in settings_text(path).splitlines())
    return [(plain(key), plain(value)) for key, _, value in lines if plain(key) and plain(value)]
