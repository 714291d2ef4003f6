"""The client's side of `codex app-server`."""

from pathlib import Path
from typing import Any

from runbell import __version__
from runbell.base.vocabulary import Reason, Status
from runbell.engines.catalog import ANY_NAME, Catalog
from runbell.engines.events import Verdict
from runbell.engines.protocol import Halt, Request
from runbell.engines.shared.asking import Peer
from runbell.engines.shared.verdicts import bad_login


class Rejected(Halt):
    def __init__(self, message: str) -> None:
        super().__init__(Verdict(Status.FAILED, Reason.ERROR, f"Codex refused: {message}"))
        self.message = message

    @property
    def is_unknown_thread(self) -> bool:
        signs = (
            "no rollout found",
            "invalid session id",
            "invalid thread id",
            "not loaded",
            "not found",
            "archived",
        )
        return any(sign in self.message for sign in signs)


class AppServer:
    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self._last_id = 0
        client = {"name": "runbell", "version": __version__}
        self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        peer.send({"method": "initialized"})

    def ask(self, method: str, **params: object) -> int:
        self._last_id += 1
        self.peer.send({"id": self._last_id, "method": method, "params": params})
        return self._last_id

    def call(self, method: str, **params: object) -> Any:
        asked = self.ask(method, **params)
        reply = self.peer.receive(lambda record: record.get("id") == asked and "method" not in record)
        if "error" in reply:
            if "sign in again" in reply["error"]["message"]:  # a refused renewal has no code of its own
                raise Halt(bad_login("Codex", reply["error"]["message"], "codex login", None))
            raise Rejected(reply["error"]["message"])
        return reply["result"]

    def call_all(self, method: str, **params: object) -> list[Any]:
        page = self.call(method, **params)
        items = list(page["data"])
        while cursor := page.get("nextCursor"):
            page = self.call(method, cursor=cursor, **params)
            items += page["data"]
        return items

    def inject(self, thread_id: str, text: str) -> None:
        """Adds a message and asks the model nothing. A thread with nothing in it is not saved."""
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        self.call("thread/inject_items", threadId=thread_id, items=[item])

    def config(self, cwd: Path) -> dict[str, Any]:
        return dict(self.call("config/read", cwd=str(cwd))["config"])

    def catalog(self, config: dict[str, Any]) -> Catalog:
        listed = self.call_all("model/list", includeHidden=True)
        is_elsewhere = config.get("model_provider") not in (None, "openai") or config.get("openai_base_url")
        hidden = "|".join(model["id"] for model in listed if model["hidden"])
        return Catalog(
            {
                model["id"]: [each["reasoningEffort"] for each in model["supportedReasoningEfforts"]]
                for model in listed
                if not model["hidden"]
            },
            default_model=config.get("model") or next((m["id"] for m in listed if m.get("isDefault")), None),
            unlisted=ANY_NAME if is_elsewhere else hidden,
        )

    def check_choices(self, request: Request, config: dict[str, Any]) -> None:
        """Codex sends whatever model and effort it is given."""
        task = request.task
        if (task.model or task.effort) and (
            refusal := self.catalog(config).refusal("Codex", task.model, task.effort, None)
        ):
            raise Halt(refusal)


def user_input(request: Request) -> list[dict[str, str]]:
    images = [
        {"type": "image", "url": f"data:{each.media_type};base64,{each.base64}"} for each in request.images
    ]
    return [*images, {"type": "text", "text": request.prompt}]
