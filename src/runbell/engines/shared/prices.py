"""List prices, for an agent that does not tell what it cost.

The library takes half a second to load, so what it said is kept until it is upgraded.
"""

import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from runbell.base.files import stamp, write_atomically
from runbell.engines.events import Usage

_SAMPLE = 1000


class Rates(NamedTuple):
    """Dollars a token, at the price for short prompts."""

    input: float
    output: float
    cached: float

    def priced(self, usage: Usage) -> Usage:
        cost = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cached_tokens * self.cached
        )
        return msgspec.structs.replace(usage, cost_usd=cost, cost_is_estimate=True)


def rates_of(model: str, cache: Path) -> Rates | None:
    if not (library := importlib.util.find_spec("genai_prices")):  # the quickstart installs it later
        return None
    edition = stamp(str(library.origin))
    known: dict[str, Rates | None] = {}
    with suppress(OSError, ValueError):
        known = msgspec.json.decode(cache.read_bytes(), type=dict[str, dict[str, Rates | None]]).get(
            edition, {}
        )
    if model not in known:
        known[model] = _look_up(model)
        with suppress(OSError):
            write_atomically(cache, msgspec.json.encode({edition: known}))
    return known[model]


def _look_up(model: str) -> Rates | None:
    import genai_prices

    provider, _, name = model.partition("/") if "/" in model else ("", "", model)

    def price(**tokens: int) -> float:
        used = genai_prices.Usage(**tokens)
        found = genai_prices.calc_price(used, name, provider_id=provider.removesuffix("-responses") or None)
        return float(found.total_price) / _SAMPLE

    try:
        cached = price(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE)
        rates = Rates(price(input_tokens=_SAMPLE), price(output_tokens=_SAMPLE), cached)
    except (LookupError, ValueError):
        return None
    return rates if any(rates) else None
