"""What is gathered from the package tools' settings."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from runbell.base.errors import BadInput
from runbell.engines.shared.hosts import settings_text
from runbell.task.hosts import Host, host_of_url

# Installing from these takes no login, and one that is saved for them can publish.
_PUBLIC = ("pypi.org", "registry.npmjs.org", "index.crates.io")
# A run sees these as they are.
_SYSTEM_FOLDERS = ("/etc", "/usr", "/opt", "/nix", "/Library")
_URL_WITH_LOGIN = r"(https?://)[^\s/\"']*@([^\s/\"',|]+)"


@dataclass
class Survey:
    env: Mapping[str, str]
    allowed: list[Host] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)  # URLs
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    def path(self, variable: str, default: str) -> Path:
        """The one that a variable names, or else its default in the user's home."""
        return self.expanded(self.env.get(variable) or f"~/{default}")

    def expanded(self, path: str) -> Path:
        return self.home / path[2:] if path.startswith("~/") else Path(path)

    def system_folders(self) -> list[Path]:
        return [Path(each) for each in (self.env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":") if each]

    def may_log_in(self, url: str) -> bool:
        host = host_of_url(url)
        return bool(host and host.name not in _PUBLIC and any(each.covers(host) for each in self.allowed))

    def keep_variables(self, pattern: str) -> None:
        for name, value in self.env.items():
            if re.fullmatch(pattern, name):
                self.variables[name] = self._with_allowed_logins(value)

    def keep_file(self, path: Path, text: str) -> None:
        if text and path.is_absolute() and not any(map(path.is_relative_to, _SYSTEM_FOLDERS)):
            self.files[path] = self._with_allowed_logins(text)

    def keep_certificates(self, path: object) -> None:
        """Without any private key that is in the same file."""
        if isinstance(path, str) and not any(map(Path(path).is_relative_to, _SYSTEM_FOLDERS)):
            with suppress(BadInput):
                text = settings_text(self.expanded(path))
                found = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
                self.keep_file(self.expanded(path), "".join(f"{each}\n" for each in found))

    def _with_allowed_logins(self, text: str) -> str:
        def checked(url: re.Match[str]) -> str:
            return url[0] if self.may_log_in(url[1] + url[2]) else url[1] + url[2]

        return re.sub(_URL_WITH_LOGIN, checked, text)


def toml_text(table: Mapping[str, object]) -> str:
    if not table:
        return ""
    import tomlkit  # slow to load

    return tomlkit.dumps(table)
