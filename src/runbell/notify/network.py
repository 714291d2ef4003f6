"""Reaching a service. A failure is a `RunbellError` that holds nothing of the address."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx2

from runbell.base.errors import RunbellError
from runbell.engines.shared.proxies import authorities_file, respelled_proxies

TIMEOUT_SECONDS = 15


def use_network_of(variables: Mapping[str, str]) -> None:
    """Take over their proxy and certificates. Libraries read those only from the process's environment."""
    for name, value in variables.items():
        if re.fullmatch(r"(https?|all|no)_proxy", name, re.IGNORECASE):
            os.environ.pop(name.upper(), None)
            os.environ[name.lower()] = value
        elif name == "SSL_CERT_DIR":
            os.environ[name] = value
    os.environ.update(respelled_proxies(os.environ))
    if file := authorities_file(variables) or authorities_file(os.environ):
        os.environ.update(SSL_CERT_FILE=file, REQUESTS_CA_BUNDLE=file)


@contextmanager
def reaching(who: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise RunbellError(f"{who} could not be reached ({type(error).__name__}).") from None
