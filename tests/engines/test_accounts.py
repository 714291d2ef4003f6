"""When a key may take the place of a login, and who renews one. `test_logins.py` has the real CLIs."""

import dataclasses
import json
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from runbell.base.clock import awake_seconds
from runbell.base.vocabulary import Setback
from runbell.engines.claude.login import login_is_due, unchosen_keys
from runbell.engines.copilot.login import account_of, unchosen_tokens
from runbell.engines.protocol import Halt, Site
from runbell.engines.shared.logins import turn_to_renew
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


@pytest.mark.parametrize("file", ["home/.claude/settings.json", "project/.claude/settings.local.json"])
def test_a_gateway_in_claude_codes_settings_gets_the_key_and_not_the_login(tmp_path, file):
    write(tmp_path / "home/.claude.json", json.dumps(IN_A_KEYCHAIN))
    here = dataclasses.replace(site(tmp_path / "home", ANTHROPIC_API_KEY=KEY), cwd=tmp_path / "project")
    assert unchosen_keys(here) == ["ANTHROPIC_API_KEY"]
    write(tmp_path / file, json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}}))
    assert unchosen_keys(here) == []


def test_a_login_in_a_macs_keychain_is_renewed_ahead_and_outlasts_a_half_written_file(tmp_path, monkeypatch):
    here = site(tmp_path, ANTHROPIC_API_KEY=KEY)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert not login_is_due(here)
    for state in (json.dumps(IN_A_KEYCHAIN), '{"oauthAcc'):
        write(tmp_path / ".claude.json", state)
        assert (login_is_due(here), unchosen_keys(here)) == (True, ["ANTHROPIC_API_KEY"])


def test_a_wait_for_a_frozen_holder_ends_with_the_renewal_or_at_the_deadline(tmp_path):
    here, file, is_due = site(tmp_path), tmp_path / "auth.json", [True, True, False]
    with FileLock(tmp_path / ".runbell-login.lock"):
        with turn_to_renew(here, file, lambda: is_due.pop(0)):
            assert is_due == []
        hurried = dataclasses.replace(here, deadline=awake_seconds())
        with pytest.raises(Halt, match="still renewing") as halt, turn_to_renew(hurried, file, lambda: True):
            pass
    assert halt.value.verdict.retry == Setback.UNREACHABLE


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
