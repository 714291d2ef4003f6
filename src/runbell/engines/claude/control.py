"""Claude Code's control requests, which reach no model."""

import uuid
from collections.abc import Callable
from typing import Any

from runbell.engines.catalog import ANY_NAME, Catalog
from runbell.engines.claude.login import await_renewal
from runbell.engines.protocol import Site
from runbell.engines.shared.asking import NoAnswer, Peer

Watcher = Callable[[dict[str, Any]], None]

_OTHER_PROVIDERS = (
    "ANTHROPIC_BASE_URL",
    *(f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY")),
)


def control(peer: Peer, subtype: str, watch: Watcher | None = None) -> Any:
    """`watch` sees whatever else is printed meanwhile."""
    key = uuid.uuid4().hex

    def is_reply(record: dict[str, Any]) -> bool:
        if watch:
            watch(record)
        return record.get("type") == "control_response" and record["response"]["request_id"] == key

    peer.send({"type": "control_request", "request_id": key, "request": {"subtype": subtype}})
    reply = peer.receive(is_reply)["response"]
    if reply["subtype"] != "success":
        raise NoAnswer(f"Claude Code refused `{subtype}`: {reply.get('error')}. Upgrade it.")
    return reply["response"]


def initialize(peer: Peer, site: Site, watch: Watcher | None = None) -> Catalog:
    offered = control(peer, "initialize", watch)
    await_renewal(site)
    models = {
        name: model.get("supportedEffortLevels", [])
        for field in ("value", "resolvedModel")
        for model in offered["models"]
        # It lists whatever it was asked for, as a custom model.
        if (name := model.get(field)) and model.get("description") != "Custom model"
    }
    is_elsewhere = any(map(site.env.get, _OTHER_PROVIDERS))
    # Only aliases and the newest models are listed.
    unlisted = ANY_NAME if is_elsewhere else r"claude-.+|opusplan|best|.+\[1m\]"
    return Catalog(models, [agent["name"] for agent in offered["agents"]], unlisted=unlisted)
