"""`config.toml`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from runbell.base.errors import BadInput, did_you_mean
from runbell.base.files import read_text
from runbell.base.home import Home

MAX_CONFIG_BYTES = 1024**2


Preset = Literal["read_only", "edit", "confined", "workspace", "full"]
Language = Literal["auto", "en", "ja"]
_CHOICES = {"language": get_args(Language), "max_permissions": get_args(Preset)}
_LANGUAGE_NAMES = {"english": "en", "japanese": "ja", "日本語": "ja"}
Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class McpConfig(_Table, frozen=True):
    write_tools: bool = True
    max_permissions: Preset = "workspace"


class WebConfig(_Table, frozen=True):
    host: str = "127.0.0.1"
    port: Port | None = None
    public_url: Annotated[str, msgspec.Meta(pattern=r"^https?://[^/\s@]+/?$")] | None = None
    hooks_host: str = "127.0.0.1"
    hooks_port: Port | None = None


class BudgetConfig(_Table, frozen=True):
    daily_usd: Annotated[float, msgspec.Meta(gt=0)] | None = None
    daily_tokens: Annotated[int, msgspec.Meta(ge=1)] | None = None


class ClusterConfig(_Table, frozen=True):
    address: str | None = None
    namespace: str = "default"
    api_key_env: str = "TEMPORAL_API_KEY"  # the variable that holds it
    tls: bool | None = None  # else on with a key or a certificate
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    tls_server_name: str | None = None
    lost_after_seconds: Annotated[int, msgspec.Meta(ge=1, le=10**8)] = 600

    def __post_init__(self) -> None:
        if self.address is not None and not re.fullmatch(
            r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}", self.address
        ):
            raise ValueError("`address` is a host and a port, such as temporal.example.com:7233")
        if self.tls is False and (self.tls_ca or self.tls_cert):
            raise ValueError("`tls = false` would leave the certificates unused; remove one or the other")


class WorkerConfig(_Table, frozen=True):
    allow_dirs: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    engines: tuple[str, ...] | None = None  # else every agent, but no script
    max_permissions: Preset = "workspace"


class SourceConfig(_Table, frozen=True):
    path: str  # of the folder that holds the task files
    format: str = "runbell"
    trust: bool = False


class EngineConfig(_Table, frozen=True):
    program: str | None = None
    url: str | None = None
    acp: tuple[str, ...] | str | None = None  # starts an agent that speaks the Agent Client Protocol

    def __post_init__(self) -> None:
        if self.acp is not None and (isinstance(self.acp, str) or not self.acp or not self.acp[0].strip()):
            raise ValueError('`acp` is a list of the program and its arguments, such as ["qwen", "--acp"]')


class Config(msgspec.Struct, frozen=True):
    max_concurrent: Annotated[int, msgspec.Meta(ge=1)] = 4
    max_runs_per_day: Annotated[int, msgspec.Meta(ge=0)] = 0
    keep_runs: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1000
    keep_logs_days: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 30
    prompt_dirs: tuple[str, ...] = ()
    defaults: dict[str, Any] = {}
    engines: dict[str, EngineConfig] = {}
    language: Language = "auto"
    budget: BudgetConfig = BudgetConfig()
    cluster: ClusterConfig = ClusterConfig()
    worker: WorkerConfig = WorkerConfig()
    mcp: McpConfig = McpConfig()
    web: WebConfig = WebConfig()
    sources: dict[Annotated[str, msgspec.Meta(pattern=r"^[^/@]+$")], SourceConfig] = {}
    overrides: dict[str, dict[str, Any]] = {}  # by task
    keep_awake: bool = True

    def program(self, engine: str) -> str | None:
        stated = self.engines.get(engine, EngineConfig())
        return stated.program or (stated.acp[0] if stated.acp else None)

    def arguments(self, engine: str) -> tuple[str, ...] | None:
        acp = self.engines.get(engine, EngineConfig()).acp
        return tuple(map(os.path.expanduser, acp[1:])) if acp else None

    def url(self, engine: str) -> str | None:
        return self.engines.get(engine, EngineConfig()).url


def read_config_text(path: Path) -> str:
    """Settings that have vanished are not the default ones, which may allow more."""
    text = read_text(path, limit=MAX_CONFIG_BYTES).removeprefix("\ufeff") if os.path.lexists(path) else ""
    if not text.strip("\0 \t\r\n") and (accepted := Home(path.parent).accepted_config).exists():
        raise BadInput(
            f"{path} is {'empty' if path.exists() else 'gone'}, and held your defaults or limits. "
            f"Copy {accepted} over it, or delete that copy to go without them."
        )
    return text


def parse_config(text: str, path: Path) -> Config:
    if not text:
        return Config()
    import tomllib

    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f'{path}: not valid TOML: {error}. Text needs quotes: key = "value".') from None
    known = Config.__struct_fields__
    for name in settings:
        if name not in known:
            hint = did_you_mean(name, known) or f" The settings are {', '.join(known)}."
            raise BadInput(f"{path}: unknown setting `{name}`.{hint}")
    for table in (settings, settings.get("mcp"), settings.get("worker")):
        if isinstance(table, dict):
            table |= {name: _choice(name, table[name], path) for name in _CHOICES if name in table}
    try:
        return msgspec.convert(settings, Config, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {str(error).replace('`$.', '`')}.") from None


def _choice(name: str, written: object, path: Path) -> str:
    """In any letter case, as in a task's file. A language may be a locale's, such as `en_US.UTF-8`."""
    word = re.sub("[- ]", "_", str(written).strip().lower())
    if name == "language":
        word = _LANGUAGE_NAMES.get(word, word.partition("_")[0])
    if word not in (choices := _CHOICES[name]):
        raise BadInput(f"{path}: `{name}` is {written!r}, and must be one of {', '.join(choices)}.")
    return word
