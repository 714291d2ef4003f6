"""Which provider and model a task's `model` and the environment lead to."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from runbell.base.errors import did_you_mean
from runbell.base.home import short_path
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked


class Provider(NamedTuple):
    keys: tuple[str, ...]  # variables; the first that is set is used
    address: str  # the variable that sends its requests elsewhere
    default_model: str | None = None


# In the order in which their keys are looked for.
PROVIDERS = {
    "google": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL", "gemini-flash-latest"),
    "openai": Provider(("OPENAI_API_KEY",), "OPENAI_BASE_URL", "gpt-6.1-terra"),
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "claude-sonnet-5-5"),
    "openai-responses": Provider(("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "ollama": Provider(("OLLAMA_API_KEY",), "OLLAMA_BASE_URL"),
}
DEFAULT_MODEL_VARIABLE = "RUNBELL_BUILTIN_MODEL"

_BARE_NAMES = {"gemini-": "google", "gpt-": "openai", "claude-": "anthropic"}


class Choice(NamedTuple):
    provider: str
    name: str
    key_variable: str
    address: str | None

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.name}"


def full_name(model: str) -> str:
    """As `provider/model`, where the provider can be told."""
    if "/" in model:
        return f"google/{model.partition('/')[2]}" if model.startswith("gemini/") else model
    return next(
        (f"{owner}/{model}" for start, owner in _BARE_NAMES.items() if model.startswith(start)), model
    )


def name_fault(model: str) -> str | None:
    provider, _, name = full_name(model).partition("/")
    if provider in PROVIDERS and name:
        return None
    hint = did_you_mean(provider, PROVIDERS) if name else ""
    return f"`{model}` is not `provider/model`.{hint} The providers are {', '.join(PROVIDERS)}."


def key_variable(provider: str, env: Mapping[str, str]) -> str | None:
    return next((name for name in PROVIDERS[provider].keys if env.get(name, "").strip()), None)


def default_model(env: Mapping[str, str]) -> str | None:
    with_a_key = (
        f"{name}/{provider.default_model}"
        for name, provider in PROVIDERS.items()
        if provider.default_model and key_variable(name, env)
    )
    return env.get(DEFAULT_MODEL_VARIABLE) or next(with_a_key, None)


def choose(model: str | None, env: Mapping[str, str]) -> Choice:
    if not (model := model or default_model(env)):
        raise _no_key("GEMINI_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY", "NAME", env)
    if fault := name_fault(model):
        raise Blocked(Reason.MODEL, fault)
    provider, _, name = full_name(model).partition("/")
    known, key = PROVIDERS[provider], key_variable(provider, env)
    address = env.get(known.address, "").strip() or None
    if address and not address.startswith(("http://", "https://")):
        raise Blocked(Reason.MODEL, f"{known.address} must start with http:// or https://. Correct it.")
    # A server of one's own seldom asks for a key.
    if not key and provider != "ollama" and not (address and provider.startswith("openai")):
        raise _no_key(known.keys[0], known.keys[0], env)
    if key and not (env[key].isascii() and env[key].strip().isprintable()):
        raise Blocked(Reason.AUTH, f"{key} holds characters that no key has. {saving_advice(key, env)}")
    return Choice(provider, name, key or known.keys[0], address)


def saving_advice(variable: str, env: Mapping[str, str]) -> str:
    home = env.get("RUNBELL_HOME")
    file = short_path(Path(home, "env")) if home else "Runbell's `env` file"
    return f"Save the key in {file} with `runbell env set {variable}`."


def _no_key(wanted: str, variable: str, env: Mapping[str, str]) -> Blocked:
    return Blocked(Reason.AUTH, f"The built-in agent needs {wanted}. {saving_advice(variable, env)}")
