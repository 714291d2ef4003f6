"""A person's sign-in to one server, which the MCP SDK's client makes, stores and renews."""

from collections.abc import Mapping
from dataclasses import dataclass

import httpx2
from mcp.client import oauth

from runbell.base.home import Home
from runbell.engines.shared.proxies import client_options
from runbell.task.servers import OAuth, Server

# OpenCode's, so that an application that was registered for it goes on working.
REDIRECT_URI = "http://127.0.0.1:19876/mcp/oauth/callback"


@dataclass(frozen=True)
class SignIn:
    """Tasks with the same `url` share one. `server` has its secrets filled in."""

    home: Home
    server: Server
    env: Mapping[str, str]

    @property
    def url(self) -> str:
        return self.server.url or ""

    async def make(self) -> None:
        """In the person's browser."""
        issuer = (await self._auth().discover()).authorization_server.issuer
        await oauth.authorize_in_browser(self._auth(issuer))

    async def remove(self) -> None:
        if auth := await self._made():
            await auth.delete_tokens()

    async def token(self, rejected: str | None = None) -> str | None:
        """None where nobody has signed in."""
        auth = await self._made()
        return await auth.get_access_token(rejected_token=rejected) if auth else None

    async def _made(self) -> oauth.UserAuth | None:
        tokens = await self._auth().get_tokens()
        return self._auth(tokens.authorization_server.issuer) if tokens else None

    def _auth(self, issuer: str | None = None) -> oauth.UserAuth:
        own, client = self.server.oauth or OAuth(), None
        if issuer and own.client_id:
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=own.client_id, client_secret=own.client_secret
            )
        settings = oauth.ServerSettings(
            client=client,
            scopes=own.scope.split() if own.scope else None,
            redirect_uri=REDIRECT_URI if client else None,
            allow_fixed_redirect_uri=bool(client),
        )
        app = oauth.OAuthApp(
            "Runbell",
            store=oauth.FileOAuthStore(self.home.oauth, encryption_key=None),
            server_settings={self.url: settings},
            http_client_factory=lambda: httpx2.AsyncClient(**client_options(self.url, self.env)),
        )
        return app.auth(self.url, user_id="person")
