"""From the greeting to a session that is ready for its prompt."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from runbell.base.vocabulary import Reason
from runbell.engines.acp.known import Profile
from runbell.engines.acp.messages import INITIALIZE, VERSION, Capabilities, Greeting, Opened, Option
from runbell.engines.protocol import Blocked, Halt, Request
from runbell.engines.shared.verdicts import unknown_choice

T = TypeVar("T")
# Yields a method and its parameters, and is sent the result.
Exchange = Generator[tuple[str, dict[str, Any]], Any, T]

_MENTION = re.compile(r"(?<!\w)@\S")


@dataclass(frozen=True)
class Offer:
    """A session's models."""

    values: dict[str, str]  # the agent's word for each, by a task's
    current: str | None
    option: str | None  # the config option that chooses one

    @classmethod
    def of(cls, opened: Opened) -> "Offer":
        option = next((each for each in opened.config_options or () if _is_the_model(each)), None)
        if option:
            values, current = option.values, str(option.current_value)
        elif models := opened.models:
            values, current = (
                [each.model_id for each in models.available_models],
                models.current_model_id or "",
            )
        else:
            return cls({}, None, None)
        # Qwen Code adds the way of signing in, as in `gpt-5(openai)`. No price list has that name.
        short = [re.sub(r"\([\w-]+\)$", "", value) for value in values]
        names = {
            value: name if short.count(name) == 1 else value
            for name, value in zip(short, values, strict=True)
        }
        by_name = {name: value for value, name in names.items()}
        return cls(by_name, names.get(current, current) or None, option.id if option else None)


@dataclass(frozen=True)
class Ready:
    session_id: str
    model: str | None
    prompt: list[dict[str, Any]]


def greet(title: str) -> Exchange[Greeting]:
    greeting = msgspec.convert((yield "initialize", INITIALIZE), Greeting)
    if (spoken := greeting.protocol_version) != VERSION:
        fault = (
            f"{title} speaks version {spoken} of the Agent Client Protocol, and Runbell version {VERSION}."
        )
        raise Blocked(Reason.ENGINE, f"{fault} Upgrade the older of the two.")
    return greeting


def open_session(profile: Profile, request: Request, servers: list[dict[str, Any]]) -> Exchange[Ready]:
    able = (yield from greet(profile.title)).agent_capabilities
    prompt = _prompt(profile.title, request, able)
    remote = next((server["name"] for server in servers if "url" in server), None)
    if remote and not (profile.takes_remote_servers or (able.mcp_capabilities or {}).get("http")):
        fault = f"{profile.title} takes no MCP server by its `url`, as `{remote}` is given."
        raise Blocked(Reason.MCP, f"{fault} Give it a `command`, or use another engine.")
    place: dict[str, Any] = {"cwd": str(request.cwd), "mcpServers": servers}
    if request.allow_dirs and able.has("additionalDirectories"):
        place["additionalDirectories"] = list(map(str, request.allow_dirs))
    if not request.session_id:
        opened = msgspec.convert((yield "session/new", place), Opened)
    elif able.load_session or able.has("resume"):
        method = "session/load" if able.load_session else "session/resume"
        opened = msgspec.convert((yield method, place | {"sessionId": request.session_id}) or {}, Opened)
    else:
        raise Blocked(
            Reason.ENGINE, f"{profile.title} cannot continue a session. Use another engine for that."
        )
    if not (session_id := request.session_id or opened.session_id):
        raise msgspec.ValidationError("the new session has no `sessionId`")
    modes, asking = opened.modes, profile.asking_mode
    if modes and modes.current_mode_id != asking and any(each.id == asking for each in modes.available_modes):
        yield "session/set_mode", {"sessionId": session_id, "modeId": asking}
    model = yield from _choose_model(profile.title, session_id, Offer.of(opened), request.task.model)
    return Ready(session_id, model, prompt)


def _choose_model(title: str, session_id: str, offer: Offer, wanted: str | None) -> Exchange[str | None]:
    """Some agents accept any name, so it is checked here."""
    if not wanted:
        return offer.current
    if wanted not in offer.values:
        raise Halt(unknown_choice(title, "model", wanted, list(offer.values)))
    if wanted == offer.current:
        return wanted
    if not offer.option:
        yield "session/set_model", {"sessionId": session_id, "modelId": offer.values[wanted]}
        return wanted
    choice = {"sessionId": session_id, "configId": offer.option, "value": offer.values[wanted]}
    now = Offer.of(msgspec.convert((yield "session/set_config_option", choice) or {}, Opened)).current
    if now not in (wanted, None):
        fault = f"{title} stayed with {now} when it was asked for `{wanted}`."
        raise Blocked(Reason.MODEL, f"{fault} Choose the model in its own settings.")
    return wanted


def _is_the_model(option: Option) -> bool:
    return (option.category or option.id) == "model"


def _prompt(title: str, request: Request, able: Capabilities) -> list[dict[str, Any]]:
    """Agents take a leading `/` for a command, and attach the file that `@name` names."""
    if request.images and not able.takes("image"):
        raise Blocked(Reason.PROMPT, f"{title} takes no images. Remove them from `attachments`.")
    images = [{"type": "image", "mimeType": each.media_type, "data": each.base64} for each in request.images]
    if _MENTION.search(text := request.prompt) and able.takes("embeddedContext"):
        whole = {
            "type": "resource",
            "resource": {"uri": "runbell:prompt", "mimeType": "text/plain", "text": text},
        }
        return [text_block("My whole message is the text that is attached. Do what it asks."), whole, *images]
    return [text_block(f"My message:\n\n{text}" if text.lstrip().startswith(("/", "!")) else text), *images]


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
