"""go's module proxies and checksum database."""

import re
import shutil
import sys
from pathlib import Path

from runbell.engines.shared.hosts import settings_text
from runbell.run.confinement.packages.survey import Survey

_DEFAULTS = {"GOPROXY": "https://proxy.golang.org,direct", "GOSUMDB": "sum.golang.org"}
_KEYS = "GOPROXY|GOSUMDB|GONOPROXY|GONOSUMDB|GOPRIVATE|GOINSECURE"


def read(survey: Survey) -> None:
    own = _entries(_own_file(survey))
    chosen = _DEFAULTS | _entries(_toolchain_file(survey)) | own
    chosen |= {name: value for name, value in survey.env.items() if value}
    database = chosen["GOSUMDB"].split()[-1:]  # `name`, `name+key` or `name+key url`
    for entry in map(str.strip, [*re.split("[,|]", chosen["GOPROXY"]), *database]):
        if entry not in ("direct", "off", ""):
            survey.indexes.append(entry if "://" in entry else f"https://{entry.partition('+')[0]}")
    survey.keep_file(_own_file(survey), "".join(f"{name}={value}\n" for name, value in own.items()))
    survey.keep_variables(f"{_KEYS}|GOENV")


def _own_file(survey: Survey) -> Path:
    """What `go env -w` writes."""
    if named := survey.env.get("GOENV"):
        return Path("/dev/null" if named == "off" else named)
    if sys.platform == "darwin":
        return survey.home / "Library/Application Support/go/env"
    return survey.path("XDG_CONFIG_HOME", ".config") / "go/env"


def _toolchain_file(survey: Survey) -> Path:
    program = Path(shutil.which("go", path=survey.env.get("PATH")) or "/usr/local/go/bin/go").resolve()
    return Path(survey.env.get("GOROOT") or program.parent.parent, "go.env")


def _entries(path: Path) -> dict[str, str]:
    return dict(re.findall(rf"(?m)^({_KEYS})=(.*\S)", settings_text(path)))
