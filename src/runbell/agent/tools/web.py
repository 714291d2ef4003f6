"""Tools that reach the web."""

import asyncio
import ipaddress
import os
import re
import socket
from collections.abc import Callable, Iterable

import httpx2
from markdownify import markdownify
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool

from runbell import __version__
from runbell.agent.model import Emit, Model
from runbell.agent.rules import PRIVATE_ADDRESSES, Refused, Rules
from runbell.agent.tools.calling import page_of
from runbell.base.errors import BadInput, RunbellError
from runbell.engines.events import Spent
from runbell.engines.guard.judge import Refusal
from runbell.engines.shared.proxies import client_options

MAX_BYTES = 2 * 1024**2
MAX_SECONDS = 30.0
MAX_REDIRECTS = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# One word, a last word that is a number, or an ending that only private networks use.
_PRIVATE_NAME = re.compile(r"[^.]*|.*\.(\d[^.]*|localhost|localdomain|local|internal|arpa|lan|home|corp)")

Resolver = Callable[[str], Iterable[str]]


def _resolve(host: str) -> list[str]:
    return [str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) % 2**32) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


class Fetching:
    def __init__(self, rules: Rules, resolve: Resolver = _resolve) -> None:
        self._rules, self._resolve = rules, resolve

    async def fetch_url(self, url: str, offset: int = 0) -> str:
        """Fetch a web page as Markdown, or other text. A long one comes in pages, by `offset`."""
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return page_of(await self._follow(httpx2.URL(url)), offset)
        except TimeoutError:
            raise RunbellError(f"{url} was not whole after {MAX_SECONDS:g} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise RunbellError(f"{url} could not be fetched: {error or type(error).__name__}") from None

    async def _follow(self, url: httpx2.URL) -> str:
        for _ in range(MAX_REDIRECTS + 1):
            options = client_options(str(url), os.environ)
            addresses = await self._addresses(url, has_proxy=bool(options["proxy"]))
            # A client each, as connections go by address.
            async with httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10), **options) as client:
                response = await _get(client, url, [url.host] if options["proxy"] else addresses)
                if not response.has_redirect_location:
                    return await _text_of(response)
                url = url.join(response.headers["location"])
        raise RunbellError(f"It redirects more than {MAX_REDIRECTS} times.")

    async def _addresses(self, url: httpx2.URL, *, has_proxy: bool) -> list[str]:
        if url.scheme not in ("http", "https") or not url.host:
            raise BadInput(f"{url} is no http:// or https:// address.")
        name = url.raw_host.decode()
        try:
            addresses = list(await asyncio.to_thread(self._resolve, name))
        except socket.gaierror:
            if not has_proxy:
                raise
            addresses = []  # on some networks only the proxy can look names up
        is_open = (
            all(map(is_public, addresses)) if addresses else not _PRIVATE_NAME.fullmatch(name.strip("."))
        )
        if not (is_open or self._rules.may_fetch_private):
            line = self._rules.allow_with(PRIVATE_ADDRESSES)
            why = f"it leads to this machine or a private network. A person can open them all with `{line}`"
            raise Refused(Refusal("fetch_url", str(url), why))
        return addresses


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, addresses: list[str]) -> httpx2.Response:
    """From the addresses that were judged, so that a second lookup cannot give another. Or a proxy's."""
    # Not compressed, so that the cap on its size is one on memory too.
    headers = {
        "Host": url.netloc.decode(),
        "User-Agent": f"Runbell/{__version__}",
        "Accept-Encoding": "identity",
    }
    name = {"sni_hostname": url.raw_host.decode()}
    request = client.build_request("GET", url.copy_with(host=addresses[0]), headers=headers, extensions=name)
    try:
        return await client.send(request, stream=True)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        if len(addresses) == 1:
            raise
        return await _get(client, url, addresses[1:])


async def _text_of(response: httpx2.Response) -> str:
    kind = response.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    if not response.is_success:
        raise RunbellError(f"The server answered {response.status_code} {response.reason_phrase}.")
    if not kind.startswith("text/") and not kind.endswith(("json", "xml", "javascript", "yaml")):
        raise RunbellError(f"It is {kind}, and only text can be read.")
    if response.headers.get("content-encoding", "identity") != "identity":
        raise RunbellError("The server compressed it, though it was asked not to.")
    data = bytearray()
    async for piece in response.aiter_raw():
        data += piece
        if len(data) > MAX_BYTES:
            break
    text = data[:MAX_BYTES].decode(response.encoding or "utf-8", "replace")
    text = markdownify(text, heading_style="ATX", strip=["img"]) if "html" in kind else text
    return text + ("\n[Cut off at 2 MB]" if len(data) > MAX_BYTES else "")


class Searching:
    """A request of its own, since Gemini takes its search only where there are no other tools."""

    def __init__(self, model: Model, emit: Emit) -> None:
        self._model, self._emit = model, emit

    async def search(self, query: str) -> str:
        """Search the web, and get a summary with its sources."""
        prompt = UserPromptPart(
            f"Search the web and summarize what you find, with each source's URL: {query}"
        )
        offer = ModelRequestParameters(native_tools=[WebSearchTool()])
        try:
            reply = await self._model.ask([ModelRequest([prompt])], offer)
        except (AgentRunError, UserError) as error:
            raise RunbellError(f"The search failed: {error}") from None
        if usage := self._model.usage_of(reply):
            self._emit(Spent(usage))
        return reply.text or "Nothing was found."
