"""What must hold on every CLI that is signed in to a subscription. Its provider is scripted."""

import json
import shlex
import time
from datetime import datetime

import pytest
from filelock import FileLock

from runbell.engines.scripted import Fail, Run, Say
from tests.agents.provider import Provider, make_certificates
from tests.agents.real import Agent, on, unpack_copilot
from tests.agents.subscriptions import SUBSCRIPTIONS
from tests.confinement.trials import meet
from tests.support import outcome, wait_for, write

pytestmark = pytest.mark.agents
ROTATING = [name for name, each in SUBSCRIPTIONS.items() if each.rotates]


@pytest.fixture(params=list(SUBSCRIPTIONS))
def agent(request, user, tmp_path_factory):
    """Not yet signed in. It has a key that was saved for something else."""
    subscription = SUBSCRIPTIONS[request.param]
    real = Agent(user, request.param, Provider(subscription, make_certificates(user.project)))
    if real.name == "copilot":
        unpack_copilot(user, tmp_path_factory.getbasetemp() / "copilot")
    real.subscription, real.login_file = subscription, user.user_home / subscription.login_file
    real.sign_in = lambda **state: subscription.sign_in(user.user_home, **state)
    if real.name != "codex":  # whose variable nothing else reads
        write(user.home / "env", f"{subscription.key_variable}={subscription.key}\n")
    write(user.bin / "gh", '#!/bin/sh\necho "$GH_TOKEN"\n').chmod(0o755)  # as `gh auth token` does
    with real.model:
        yield real


def save_apart(agent, name, *, is_confined=False, **keys):
    """In a folder of its own, so that it takes no turns with others."""
    (folder := agent.project / name).mkdir()
    if is_confined:
        agent.user.install("bwrap", package="bubblewrap")
        authority = write(folder / "authority.pem", (agent.project / "authority.pem").read_bytes())
        trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(authority))
        keys |= {"permissions": "confined", "env": json.dumps(trust)}
    agent.user.save(name, "Do the job.", engine=agent.name, cwd=folder, **keys)
    return folder


def test_the_login_pays_and_a_saved_key_serves_only_where_there_is_none(agent):
    subscription, provider = agent.subscription, agent.model
    key_variable, key = subscription.key_variable, subscription.key
    write(agent.user.home / "env", f"{key_variable}={key}\n")
    run = agent.run(Say("By key."))
    assert (run["output"], run["account"], provider.paid_with) == ("By key.", key_variable, [key]), run[
        "error"
    ]
    assert run["notes"] == []

    agent.sign_in()
    provider.paid_with.clear()
    saved = {"codex": "OPENAI_API_KEY", "opencode": "ANTHROPIC_API_KEY"}.get(agent.name, key_variable)
    write(agent.user.home / "env", f"{saved}={key}\n")
    # It is hidden from these two, but not from their commands.
    command = {"claude": f'echo "${saved}"', "copilot": "gh auth token"}.get(agent.name)
    run = agent.run(*[Run(f"{command} > seen")] * bool(command), Say("By login."))
    assert (run["output"], run["account"]) == ("By login.", subscription.account), run["error"]
    assert {token[-8:] for token in provider.paid_with} == {"access-0"}
    assert subscription.account in agent.user("show", "job").stdout
    would_have_paid = agent.name in ("claude", "copilot", "opencode")
    assert [f"did not use {saved}." in note for note in run["notes"]] == [True] * would_have_paid
    if command:
        assert (agent.project / "seen").read_text() == f"{key}\n"


def test_no_network_is_waited_out_and_a_sign_out_blocks_without_turning_to_the_key(agent):
    user, provider = agent.user, agent.model
    agent.sign_in(is_expired=True)
    provider.is_online = False
    agent.save(schedule="once")
    user("start")
    (run,) = wait_for(
        lambda: [each for each in user.json("runs", "job") if each["error"]], "the first attempt to end", 200
    )
    assert outcome(run) == ("pending", "network"), run["error"]
    user("cancel", run["id"])

    provider.is_online, provider.is_signed_in = True, False
    for _ in range(2 if agent.name == "claude" else 1):  # it empties its file when the renewal is refused
        run = agent.run(prompt="y")
        assert (outcome(run), provider.turns) == (("blocked", "auth"), []), run["error"]


@on(*ROTATING)
def test_runs_that_start_together_renew_the_login_once_even_when_confined(agent):
    user, provider = agent.user, agent.model
    agent.sign_in(is_expired=True)
    provider.renewal_seconds = 4
    save_apart(agent, "open", schedule="once")
    save_apart(agent, "shut", schedule="once", is_confined=True)
    user("start")

    runs = [user.finished(name, 200) for name in ("open", "shut")]

    assert [(run["error"], run["account"]) for run in runs] == [(None, agent.subscription.account)] * 2
    assert (provider.renewals, provider.is_signed_in) == (1, True)
    assert "refresh-1" in agent.login_file.read_text()


@on("codex", "opencode")
def test_a_run_that_waits_for_a_frozen_renewal_still_times_out(agent):
    agent.sign_in(is_expired=True)
    with FileLock(agent.login_file.with_name(".runbell-login.lock")):
        run = agent.run(timeout="2s")
    assert (outcome(run), agent.model.renewals) == (("failed", "timeout"), 0), run["error"]


@on("codex", "claude")
def test_a_confined_run_goes_on_with_a_token_that_another_has_renewed(agent):
    user, provider = agent.user, agent.model
    agent.sign_in()
    folder = save_apart(agent, "shut", is_confined=True)
    renewed = f"until grep -q refresh-1 ~/{shlex.quote(agent.subscription.login_file)}; do sleep 0.05; done"
    user.install("grep")
    write(folder / "wait.sh", f"{meet('renewal')}; {renewed}")
    provider.play([Run("sh wait.sh"), Say("Done.")])
    user("run", "shut")
    user.appeared("shut/renewal.waits")

    provider.revoked.add("access-0")
    agent.sign_in(is_expired=True)
    user("models", "--engine", agent.name)
    (folder / "renewal.go").touch()

    assert user.finished("shut", 120)["output"] == "Done."
    assert (provider.renewals, provider.is_signed_in) == (1, True)


@on("claude")
def test_a_confined_run_does_not_turn_to_the_key_from_a_login_in_the_keychain(agent):
    agent.sign_in()
    agent.login_file.unlink()
    save_apart(agent, "shut", is_confined=True)
    run = agent.user.json("run", "shut", "--wait", expect=None)
    assert (outcome(run), agent.model.paid_with) == (("blocked", "auth"), []), run["error"]
    assert "runbell env set CLAUDE_CODE_OAUTH_TOKEN" in run["error"]


@on("claude")
def test_neither_a_listing_nor_a_cancel_cuts_a_renewal_short(agent):
    user, provider = agent.user, agent.model
    agent.sign_in(is_expired=True)
    provider.renewal_seconds = 9  # longer than it waits by itself
    user("models", "--engine", "claude")
    assert "refresh-1" in agent.login_file.read_text()

    provider.renewals = 0
    agent.sign_in(is_expired=True)
    agent.save()
    user("run", "job")
    wait_for(lambda: provider.renewals, "the renewal to begin")
    user("cancel", "job")
    assert (user.finished("job")["status"], provider.turns) == ("cancelled", [])
    assert "refresh-1" in agent.login_file.read_text()


def error_of(status, kind, message="Refused.", **headers):
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return Fail(status, message, {name.replace("_", "-"): value for name, value in headers.items()}, body)


def plan_limit(claim, **more):
    fields = {
        "status": "rejected",
        "reset": str(int(time.time()) + 7200),
        "representative_claim": claim,
    } | more
    return error_of(
        429, "rate_limit_error", **{f"anthropic_ratelimit_unified_{k}": v for k, v in fields.items()}
    )


def google_limit(reason, message):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": "cloudcode-pa.googleapis.com",
        }
    ]
    return Fail(429, body={"error": {"code": 429, "message": message, "details": details}})


def workspace_limit(kind):
    return error_of(429, "usage_limit_reached", x_codex_rate_limit_reached_type=kind)


# What the provider answers, and whether that holds other tasks.
LIMITS = {
    "claude": lambda: [
        (plan_limit("five_hour", overage_status="rejected", overage_disabled_reason="out_of_credits"), True),
        (error_of(400, "invalid_request_error", "You're out of extra usage. Add more and keep going."), True),
        (plan_limit("seven_day_opus"), False),
        (error_of(529, "overloaded_error", "Overloaded"), False),
    ],
    "codex": lambda: [
        (workspace_limit("workspace_owner_credits_depleted"), True),
        (workspace_limit("workspace_member_usage_limit_reached"), True),
        (error_of(503, "server_is_overloaded"), False),
    ],
    "opencode": lambda: [(error_of(402, "payment_required"), True)],
    "copilot": lambda: [(error_of(402, "quota_exceeded"), True)],
    "gemini": lambda: [(google_limit("QUOTA_EXHAUSTED", "Your quota will reset after 2h0m0s."), True)],
}


def test_a_limit_holds_the_run_and_only_the_accounts_holds_others(agent):
    user = agent.user
    agent.sign_in()
    for answer, holds_others in LIMITS[agent.name]():
        run = agent.run(answer)
        assert outcome(run) == ("pending", "usage_limit"), run["error"]
        assert datetime.fromisoformat(run["not_before"]).timestamp() > time.time()
        assert bool(user.json("status")["usage_limits"]) is holds_others, run["error"]
        user("cancel", run["id"])
        user("reset", "job")


@on("claude")
def test_a_long_context_that_the_plan_lacks_is_no_limit_and_a_busy_model_gives_way(agent):
    agent.sign_in()
    run = agent.run(error_of(429, "rate_limit_error", "Extra usage is required for long context requests."))
    assert (outcome(run), agent.user.json("status")["usage_limits"]) == (("blocked", "model"), [])

    busy = error_of(529, "overloaded_error", "Overloaded")
    agent.model.take_step = lambda turn: Say("Instead.") if "haiku" in turn["model"] else busy
    assert agent.run(model="sonnet", fallback="[{model: haiku}]")["output"] == "Instead."
    agent.user.save("other", engine="claude", model="sonnet")
    agent.model.take_step = lambda turn: Say("Free.")
    assert agent.user.json("run", "other", "--wait")["output"] == "Free."
