"""A provider's login and model on loopback. It is the agent's HTTPS proxy, and passes nothing on."""

import json
import ssl
import subprocess
import threading
from contextlib import suppress
from urllib.parse import parse_qsl

from runbell.engines.scripted import Fail, Say, ScriptedModel
from runbell.engines.scripted.server import _Handler

HOSTS = (
    "api.anthropic.com platform.claude.com api.openai.com auth.openai.com chatgpt.com api.github.com "
    "*.githubcopilot.com *.googleapis.com"
)


def make_certificates(folder):
    """An authority that only the test's user trusts, and its certificate for the providers' hosts."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ",".join(f"DNS:{host}" for host in HOSTS.split())
    for arguments in (
        "-subj /CN=scripted -keyout authority.key -out authority.pem -addext keyUsage=keyCertSign",
        "-subj /CN=provider -keyout hosts.key -out hosts.pem -CA authority.pem -CAkey authority.key "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}",
    ):
        subprocess.run(f"{new} {arguments}".split(), cwd=folder, check=True, capture_output=True)
    return folder


class Provider(ScriptedModel):
    """A refresh token is good once. Using it again ends the login, as providers do against theft."""

    def __init__(self, subscription, certificates):
        super().__init__(subscription.agent)
        self.RequestHandlerClass = _ProviderHandler
        self.subscription, self._authority = subscription, certificates / "authority.pem"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificates / "hosts.pem", certificates / "hosts.key")
        self.is_online, self.is_signed_in = True, True
        self.renewals = 0
        self.revoked = set()  # access tokens
        self.renewal_seconds = 0  # between using the old token up and handing over the new one
        self.paid_with = []  # the token or key of each turn
        self._renewing = threading.Lock()

    def environment(self, home):
        trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(self._authority))
        return self.subscription.set_up(home) | trust | {"HTTPS_PROXY": self.url}

    @property
    def refresh_token(self):
        return f"refresh-{self.renewals if self.subscription.rotates else 0}"

    def renew(self, refresh_token):
        with self._renewing:
            self.is_signed_in &= refresh_token == self.refresh_token
            if not self.is_signed_in:
                return self.subscription.refused_renewal
            self.renewals += 1
            tokens = self.subscription.tokens(self.renewals)
        self.closing.wait(self.renewal_seconds)
        return tokens


class _ProviderHandler(_Handler):
    protocol_version = "HTTP/1.1"  # or Codex would not understand that there is no WebSocket here

    def do_CONNECT(self):  # noqa: N802
        self.close_connection = True
        if self.server.is_online:
            self.send_response(200)
            self.end_headers()
            with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
                _ProviderHandler(inner, self.client_address, self.server)

    def do_GET(self):  # noqa: N802
        self._answer(self._about_account() or Fail(426 if self.headers["Upgrade"] else 404))

    def do_POST(self):  # noqa: N802
        provider, subscription = self.server, self.server.subscription
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        request = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
        if request.get("grant_type") == "refresh_token":
            return self._answer(provider.renew(request["refresh_token"]))
        if about := self._about_account():
            return self._answer(about)
        if not provider.dialect.is_turn(self.path, request):
            return self._send(200, *subscription.reply(provider.dialect, self.path, request, Say("Scripted")))
        provider.paid_with.append(self._credential)
        step = provider.take_step(request) if self._is_accepted else Fail(401, "The token has expired.")
        if isinstance(step, Fail):
            return self._answer(step)
        native = step if isinstance(step, Say) else provider.dialect.call_for(step)
        return self._send(200, *subscription.reply(provider.dialect, self.path, request, native))

    @property
    def _credential(self):
        headers = (self.headers[name] for name in ("x-api-key", "x-goog-api-key", "Authorization"))
        return next(filter(None, headers), "").rpartition(" ")[2]

    @property
    def _is_accepted(self):
        return self._credential == self.server.subscription.key or (
            self.server.is_signed_in and not self._credential.endswith(("expired", *self.server.revoked))
        )

    def _about_account(self):
        answer = self.server.subscription.account_pages.get(self.path.partition("?")[0])
        return answer if not answer or self._is_accepted else Fail(401, "Bad credentials")

    def _answer(self, answer):
        if isinstance(answer, Fail):
            body = answer.body or self.server.dialect.error_body(answer)
            self._send(answer.status, "application/json", json.dumps(body).encode(), answer.headers)
        else:
            self._send(200, "application/json", json.dumps(answer).encode())
