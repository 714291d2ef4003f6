"""The parts of the protocol's messages that Runbell reads. The official SDK is too slow to load in a run."""

from typing import Any

import msgspec
from msgspec import field

from runbell import __version__

VERSION = 1
AUTH_REQUIRED = -32000
# It offers neither files nor a terminal: agents use their own whatever is offered.
INITIALIZE = {
    "protocolVersion": VERSION,
    "clientCapabilities": {},
    "clientInfo": {"name": "runbell", "version": __version__},
}


def message(**fields: object) -> dict[str, object]:
    return {"jsonrpc": "2.0", **fields}


def not_offered(request: dict[str, Any]) -> dict[str, object]:
    return message(id=request["id"], error={"code": -32601, "message": "Method not found"})


class _Part(msgspec.Struct, rename="camel"):
    pass


class Fault(_Part):
    code: int = 0
    message: str = ""
    data: Any = None

    def __str__(self) -> str:
        details = (
            (self.data.get("details") or self.data.get("message"))
            if isinstance(self.data, dict)
            else self.data
        )
        return ": ".join(dict.fromkeys(str(each) for each in (self.message, details) if each))[:2000]


class Capabilities(_Part):
    load_session: bool | None = None
    prompt_capabilities: dict[str, Any] | None = None
    mcp_capabilities: dict[str, Any] | None = None
    session_capabilities: dict[str, Any] | None = None

    def takes(self, content: str) -> bool:
        return bool((self.prompt_capabilities or {}).get(content))

    def has(self, feature: str) -> bool:
        return (self.session_capabilities or {}).get(feature) is not None


class Greeting(_Part):
    protocol_version: int
    agent_capabilities: Capabilities = field(default_factory=Capabilities)
    agent_info: dict[str, Any] | None = None


class Choice(_Part):
    """A value, or a group of them."""

    value: str | None = None
    options: list["Choice"] = []


class Option(_Part):
    id: str
    category: str | None = None
    current_value: str | bool = ""
    options: list[Choice] = []

    @property
    def values(self) -> list[str]:
        return [each.value for group in self.options for each in (group, *group.options) if each.value]


class _Mode(_Part):
    id: str


class Modes(_Part):
    current_mode_id: str
    available_modes: list[_Mode]


class _Model(_Part):
    model_id: str


class Models(_Part):
    """What agents had before a model became a config option."""

    current_model_id: str | None = None
    available_models: list[_Model] = []


class Opened(_Part):
    session_id: str | None = None
    config_options: list[Option] | None = None
    modes: Modes | None = None
    models: Models | None = None


class Tokens(_Part):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_read_tokens: int | None = None


class Cost(_Part):
    amount: float
    currency: str


class Ending(_Part):
    stop_reason: str
    usage: Tokens | None = None


class Location(_Part):
    path: str


class Update(_Part):
    """Any kind of `session/update`, and the tool call in a request for permission."""

    session_update: str = ""
    content: Any = None
    message_id: str | None = None
    tool_call_id: str = ""
    name: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    locations: list[Location] | None = None
    raw_input: Any = None
    raw_output: Any = None
    cost: Cost | None = None
    config_options: list[Option] | None = None
    meta: dict[str, Any] | None = field(name="_meta", default=None)


class Notification(_Part):
    session_id: str
    update: Update


class Answer(_Part):
    option_id: str
    kind: str


class PermissionRequest(_Part):
    tool_call: Update
    options: list[Answer]
