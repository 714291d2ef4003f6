"""A remote MCP server that is its own authorization server, and whose user agrees to everything."""

import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.engines.mcp_server import RemoteServer, _Handler, answer

CLIENT = {"client_id": "known-app", "client_secret": "known-app-secret"}


class OAuthServer(RemoteServer):
    """Each tool call uses its token up, so that the next needs a renewed one."""

    def __init__(self, *, registers):
        super().__init__(None)
        self.RequestHandlerClass, self.registers = _OAuthHandler, registers
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.refresh_token, self.asked, self.issued, self.calls = None, {}, [], 0


class _OAuthHandler(_Handler):
    def do_GET(self):  # noqa: N802
        server, url = self.server, urlsplit(self.path)
        if url.path == "/.well-known/oauth-protected-resource/mcp":
            self._json({"resource": f"{server.origin}/mcp", "authorization_servers": [server.origin]})
        elif url.path == "/.well-known/oauth-authorization-server":
            ends = {"authorization": "authorize", "token": "token"} | (
                {"registration": "register"} if server.registers else {}
            )
            facts = {
                "issuer": server.origin,
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
            self._json(facts | {f"{name}_endpoint": f"{server.origin}/{path}" for name, path in ends.items()})
        elif url.path == "/authorize":
            server.asked = asked = dict(parse_qsl(url.query))
            self.send_response(302)
            self.send_header(
                "Location", f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
            )
            self.end_headers()
        else:
            super().do_GET()

    def do_POST(self):  # noqa: N802
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/register":
            self._json(json.loads(body) | CLIENT | {"token_endpoint_auth_method": "client_secret_post"}, 201)
        elif self.path == "/token":
            self._grant(dict(parse_qsl(body.decode())))
        elif not server.token or self.headers.get("Authorization") != f"Bearer {server.token}":
            self._send(401)
        elif "id" in (message := json.loads(body)):
            reply = answer(message, "")
            if message["method"] == "tools/call":
                server.token, server.calls = None, server.calls + 1
            self._send(200, reply)
        else:
            self._send(202)

    def _grant(self, sent):
        server = self.server
        proof = base64.urlsafe_b64encode(hashlib.sha256(sent.get("code_verifier", "").encode()).digest())
        is_first = proof.decode().rstrip("=") == server.asked["code_challenge"]
        if sent.get("client_secret") != CLIENT["client_secret"]:
            self._json({"error": "invalid_client"}, 401)
        elif not is_first and sent.get("refresh_token", "") != server.refresh_token:
            self._json({"error": "invalid_grant"}, 400)
        else:
            self._issue()

    def _issue(self):
        server = self.server
        server.token, server.refresh_token = (f"oauth-{secrets.token_hex(8)}" for _ in range(2))
        server.issued += [server.token, server.refresh_token]
        self._json(
            {"access_token": server.token, "refresh_token": server.refresh_token, "token_type": "Bearer"}
        )

    def _json(self, facts, status=200):
        self._send(status, json.dumps(facts))
