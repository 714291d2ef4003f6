import importlib
import json
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from runbell.engines.scripted.steps import Call, Cut, Dialect, Fail, Hang, Say, Step


class ScriptedModel(ThreadingHTTPServer):
    """Each turn takes the next step, and the last step repeats. `turns` holds what the agent sent."""

    def __init__(self, agent: str, steps: Iterable[Step] = (), dialect: Dialect | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.dialect: Dialect = (
            dialect or importlib.import_module(f"runbell.engines.scripted.agents.{agent}").DIALECT
        )
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self.play(steps)

    def play(self, steps: Iterable[Step]) -> None:
        self._steps = list(steps) or [Say("Done.")]
        self.turns: list[Any] = []

    def environment(self, home: Path) -> dict[str, str]:
        return self.dialect.point_at(self.url, home)

    def heard(self, text: str) -> bool:
        """Whether any turn held this text."""
        return json.dumps(text)[1:-1] in json.dumps(self.turns)

    def take_step(self, request: Any) -> Step:
        with self._lock:
            self.turns.append(request)
            return self._steps[min(len(self.turns), len(self._steps)) - 1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An agent that is stopped hangs up mid-reply."""

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, "application/json", b"{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}")
        dialect = self.server.dialect
        if not dialect.is_turn(self.path, request):
            self._send(200, *dialect.side_reply(self.path, request))
            return
        match step := self.server.take_step(request):
            case Hang():
                self.server.closing.wait()
            case Cut():
                kind, whole = dialect.reply(self.path, request, Say(step.text))
                end = whole.index(b"\n\n", whole.index(json.dumps(step.text).encode())) + 2
                self._send(200, kind, whole[:end].replace(b', "finishReason": "STOP"', b""))
            case Fail():
                body = json.dumps(step.body or dialect.error_body(step)).encode()
                self._send(step.status, "application/json", body, step.headers)
            case _:
                native = step if isinstance(step, Say | Call) else dialect.call_for(step)
                self._send(200, *dialect.reply(self.path, request, native))

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, status: int, kind: str, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
