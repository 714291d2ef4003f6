"""Asking the chosen model, through its provider's own SDK, and what that costs."""

import asyncio
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import genai_prices
import msgspec
from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings

from runbell.agent.failures import CutShort, is_temporary, short_wait
from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput
from runbell.base.vocabulary import Reason
from runbell.engines.builtin.job import Alive, Job
from runbell.engines.builtin.providers import Choice
from runbell.engines.events import Spent, Usage
from runbell.engines.protocol import Blocked
from runbell.engines.shared.proxies import respelled_proxies

Emit = Callable[[msgspec.Struct], None]

_RETRY_WAITS = (1.0, 4.0)
_OLLAMA = "http://localhost:11434/v1"


class Model:
    def __init__(self, job: Job, emit: Emit) -> None:
        self.choice = job.choice
        self._emit = emit
        self._model = _connect(job.choice)
        # The SDKs would wait out a 429, unseen. Retrying is done here.
        self._settings = ModelSettings(max_retries=0, timeout=job.idle_seconds)
        if job.choice.provider == "anthropic":  # the others cache without being asked
            self._settings["cache"] = True
        if job.effort:
            if not self._model.profile.get("supports_thinking"):
                raise Blocked(
                    Reason.MODEL, f"{job.choice.model} is not known to take an `effort`. Remove it."
                )
            self._settings["thinking"] = cast(Any, job.effort)

    @property
    def can_search(self) -> bool:
        return not _speaks_chat(self.choice)

    async def ask(
        self, messages: Sequence[ModelMessage], offer: models.ModelRequestParameters
    ) -> ModelResponse:
        for wait in _RETRY_WAITS:
            try:
                return await self._ask_once(messages, offer)
            except AgentRunError as error:
                if (asked := short_wait(error)) is None and not is_temporary(error):
                    raise
            await self._wait(wait if asked is None else asked)
        return await self._ask_once(messages, offer)

    def usage_of(self, reply: ModelResponse) -> Usage | None:
        used = reply.usage
        if not used.input_tokens and not used.output_tokens:
            return None
        fresh = used.input_tokens - used.cache_read_tokens
        cost = self._cost(reply)
        return Usage(fresh, used.output_tokens, used.cache_read_tokens, cost, cost is not None)

    async def _wait(self, seconds: float) -> None:
        """With signs of life, or `idle_timeout` would end the run."""
        for _ in range(math.ceil(seconds)):
            self._emit(Alive())
            await asyncio.sleep(1)

    async def _ask_once(
        self, messages: Sequence[ModelMessage], offer: models.ModelRequestParameters
    ) -> ModelResponse:
        last_sign = awake_seconds()
        async with model_request_stream(
            self._model, messages, model_settings=self._settings, model_request_parameters=offer
        ) as stream:
            async for _ in stream:
                if awake_seconds() - last_sign > 1:
                    last_sign = awake_seconds()
                    self._emit(Alive())
        reply = stream.get()
        if reply.state == "incomplete" or reply.finish_reason in (None, "error"):
            if usage := self.usage_of(reply):
                self._emit(Spent(usage))
            cause = (reply.provider_details or {}).get("finish_reason")
            raise CutShort(f"it ended with {cause}." if cause else "it was cut off.")
        return reply

    def _cost(self, reply: ModelResponse) -> float | None:
        if self.choice.provider == "ollama":
            return None
        try:
            provider = self.choice.provider.removesuffix("-responses")
            name = reply.model_name or self.choice.name
            return float(genai_prices.calc_price(reply.usage, name, provider_id=provider).total_price)
        except (LookupError, ValueError):
            return None


def known_models(providers: Iterable[str]) -> list[str]:
    names = (name.replace(":", "/", 1) for name in models.known_model_names())
    wanted = tuple(f"{provider}/" for provider in providers)
    return [
        name for name in names if name.startswith(wanted) and "image" not in name and "banana" not in name
    ]


def _speaks_chat(choice: Choice) -> bool:
    """Servers that imitate OpenAI all have chat completions; few have its newer API."""
    is_elsewhere = bool(choice.address) and not str(choice.address).startswith("https://api.openai.com/")
    return choice.provider == "ollama" or (choice.provider == "openai" and is_elsewhere)


def _connect(choice: Choice) -> models.Model:
    """Each SDK takes seconds to import, so only one is."""
    try:
        os.environ.update(respelled_proxies(os.environ))  # the SDKs read them there
    except BadInput as error:
        raise Blocked(Reason.ENGINE, str(error)) from None
    key = os.environ.get(choice.key_variable, "").strip() or "none"
    if choice.provider == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(choice.name, provider=GoogleProvider(api_key=key, base_url=choice.address))
    if choice.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(choice.name, provider=AnthropicProvider(api_key=key, base_url=choice.address))
    # Otherwise a stream that is cut off passes for a whole answer.
    whole_replies = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    if choice.provider == "ollama":
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        return OllamaModel(
            choice.name, provider=OllamaProvider(choice.address or _OLLAMA, key), profile=whole_replies
        )
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=choice.address, api_key=key)
    if _speaks_chat(choice):
        return OpenAIChatModel(choice.name, provider=provider, profile=whole_replies)
    return OpenAIResponsesModel(choice.name, provider=provider)
