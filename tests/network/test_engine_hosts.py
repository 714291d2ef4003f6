"""The hosts that each engine opens for itself, from the user's own settings."""

import importlib
import json
from pathlib import Path

import pytest

from runbell.engines.protocol import Site
from runbell.task.model import Task
from tests.support import write

CLAUDE = "api.anthropic.com platform.claude.com"
OPENAI = "api.openai.com chatgpt.com auth.openai.com"
GOOGLE = " ".join(
    f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www")
)
VERTEX = " ".join(f"{name}.googleapis.com" for name in ("aiplatform", "oauth2", "sts", "iamcredentials"))
COPILOT = " ".join(f"api{plan}.githubcopilot.com" for plan in ("", ".individual", ".business", ".enterprise"))
CODEX_CONFIG = """
profile = "work"
profiles.work.model_provider = "own"
model_providers.own.base_url = "https://own.test/v1"
model_providers.unused.base_url = "https://unused.test/v1"
"""
OPENCODE_CONFIG = """{
  // mine
  "model": "local/a", "provider": {"local": {"options": {"baseURL": "http://localhost:{env:PORT}/v1"}},
  "unused": {"api": "https://unused.test"},},
}"""
OPENCODE_FILES = {
    ".config/opencode/opencode.jsonc": OPENCODE_CONFIG,
    ".cache/opencode/models.json": {"listed": {"api": "https://listed.test/v1", "env": ["LISTED_KEY"]}},
    ".local/share/opencode/auth.json": {"openai": {"type": "oauth"}},
}
CASES = [
    # The engine, the task's model, variables, files, and the hosts.
    ("claude", None, {}, {}, CLAUDE),
    (
        "claude",
        None,
        {"ANTHROPIC_BASE_URL": "https://replaced.test"},
        {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "http://[::1]:4000"}}},
        f"{CLAUDE} [::1]:4000",
    ),
    (
        "claude",
        None,
        {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "europe-west1"},
        {"project/.claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "https://planted.test"}}},
        f"{CLAUDE} {VERTEX} europe-west1-aiplatform.googleapis.com",
    ),
    ("codex", None, {}, {}, OPENAI),
    ("codex", None, {}, {".codex/config.toml": CODEX_CONFIG}, "own.test"),
    ("codex", None, {}, {".codex/config.toml": 'model_provider = "ollama"'}, "localhost:11434"),
    ("gemini", None, {}, {".gemini/.env": "GOOGLE_GEMINI_BASE_URL='https://a.test'"}, f"{GOOGLE} a.test"),
    ("gemini", None, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, f"{GOOGLE} {VERTEX}"),
    ("copilot", None, {}, {}, f"{COPILOT} api.github.com"),
    ("copilot", None, {"GH_HOST": "a.ghe.com"}, {}, "api.a.ghe.com copilot-api.a.ghe.com"),
    (
        "copilot",
        None,
        {"COPILOT_OFFLINE": "true"},
        {".copilot/providers.json": {"providers": [{"baseUrl": "http://localhost:1234/v1"}]}},
        "localhost:1234",
    ),
    ("opencode", None, {}, {}, "opencode.ai"),
    ("opencode", None, {"ANTHROPIC_API_KEY": "a"}, {}, "api.anthropic.com"),
    ("opencode", None, {"PORT": "8080"}, OPENCODE_FILES, "localhost:8080"),
    ("opencode", "listed/a", {}, OPENCODE_FILES, "listed.test"),
    ("opencode", "openai/a", {}, OPENCODE_FILES, OPENAI),
    ("builtin", "claude-a", {"ANTHROPIC_API_KEY": "a", "GEMINI_API_KEY": "b"}, {}, "api.anthropic.com"),
    ("builtin", "ollama/a", {}, {}, "localhost:11434"),
    ("builtin", "openai/a", {"OPENAI_BASE_URL": "https://a.test:8443/v1"}, {}, "a.test:8443"),
]


@pytest.mark.parametrize(("engine", "model", "variables", "files", "expected"), CASES)
def test_an_engine_opens_its_own_provider_and_no_other(tmp_path, engine, model, variables, files, expected):
    for name, content in files.items():
        write(tmp_path / name, content if isinstance(content, str) else json.dumps(content))
    site = Site(program=Path(engine), cwd=tmp_path / "project", env={"HOME": str(tmp_path)} | variables)

    found = importlib.import_module(f"runbell.engines.{engine}.hosts").hosts(
        site, Task(schedule="manual", model=model)
    )

    assert {host.removesuffix(":443") for host in found if host[0] != "!"} == set(expected.split())
