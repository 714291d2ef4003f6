"""When a key may take the place of a login. `test_logins.py` has the real CLIs."""

import json
from pathlib import Path

import pytest

from runbell.engines.claude.login import unchosen_keys
from runbell.engines.copilot.login import account_of, unchosen_tokens
from runbell.engines.protocol import Site
from tests.support import write

KEY = "sk-ant-0123456789-its-last-twenty-chars"
IN_A_KEYCHAIN = {"oauthAccount": {"emailAddress": "pat@example.com"}}


def site(home, **env):
    return Site(program=Path("agent"), cwd=home, env={"HOME": str(home), **env})


@pytest.mark.parametrize(
    ("state", "env", "own", "is_used"),
    [
        ({}, {}, (), True),
        (IN_A_KEYCHAIN, {}, (), False),
        ({}, {"CLAUDE_CODE_OAUTH_TOKEN": "token"}, (), False),
        (IN_A_KEYCHAIN, {}, ["ANTHROPIC_API_KEY"], True),
        (IN_A_KEYCHAIN | {"customApiKeyResponses": {"approved": [KEY[-20:]]}}, {}, (), True),
        (IN_A_KEYCHAIN | {"customApiKeyResponses": {"rejected": [KEY[-20:]]}}, {}, (), False),
        (IN_A_KEYCHAIN, {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}, (), True),
    ],
)
def test_claude_code_uses_a_key_beside_a_login_only_by_choice(tmp_path, state, env, own, is_used):
    write(tmp_path / ".claude.json", json.dumps(state))
    assert unchosen_keys(site(tmp_path, ANTHROPIC_API_KEY=KEY, **env), own) == ["ANTHROPIC_API_KEY"] * (
        not is_used
    )


@pytest.mark.parametrize(
    ("env", "own", "account", "hidden"),
    [
        ({}, (), "pat (GitHub)", ["GH_TOKEN", "GITHUB_TOKEN"]),
        ({}, ["GITHUB_TOKEN"], "GITHUB_TOKEN", ["GH_TOKEN"]),
        ({"COPILOT_GITHUB_TOKEN": "own"}, (), "COPILOT_GITHUB_TOKEN", []),
        (
            {"COPILOT_PROVIDER_BASE_URL": "https://me:secret@llm.example.com/v1"},
            (),
            "llm.example.com:443",
            [],
        ),
    ],
)
def test_copilot_uses_a_token_of_gh_beside_a_login_only_by_choice(tmp_path, env, own, account, hidden):
    write(tmp_path / ".copilot/config.json", '// Its own comment.\n{"lastLoggedInUser": {"login": "pat"}}')
    here = site(tmp_path, GH_TOKEN="ghp_classic", GITHUB_TOKEN="ghp_other", **env)
    assert (account_of(here, own), unchosen_tokens(here, own)) == (account, hidden)
