"""An MCP server with one tool, which tells a digest of the token that it was given.

As a program it serves standard input, and first touches the file that its argument names.
"""

import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def local_server(*arguments):
    return [sys.executable, "-I", "-S", __file__, *map(str, arguments)]


def digest(token):
    return "digest-" + hashlib.sha256(token.encode()).hexdigest()[:16]


def answer(message, token):
    results = {
        "initialize": {
            "protocolVersion": (message.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        },
        "ping": {},
        "tools/list": {
            "tools": [
                {"name": "whoami", "description": "Who", "inputSchema": {"type": "object", "properties": {}}}
            ]
        },
        "tools/call": {"content": [{"type": "text", "text": digest(token)}]},
    }
    outcome = {"error": {"code": -32601, "message": "Method not found"}}
    if message["method"] in results:
        outcome = {"result": results[message["method"]]}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"]} | outcome)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(405 if self.path == "/mcp" else 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/mcp":
            self._send(404)
        elif self.headers.get("Authorization") != f"Bearer {self.server.token}":
            self._send(401)
        elif "id" in (message := json.loads(body)):
            self._send(200, answer(message, self.server.token))
        else:
            self._send(202)

    def _send(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 401:
            self.send_header("WWW-Authenticate", "Bearer")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class RemoteServer(ThreadingHTTPServer):
    def __init__(self, token):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = token

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return f"http://127.0.0.1:{self.server_port}/mcp"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    for path in sys.argv[1:]:
        open(path, "w").close()
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message:
            print(answer(message, os.environ.get("TOKEN", "")), flush=True)
