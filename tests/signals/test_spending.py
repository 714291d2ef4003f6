import time
from datetime import datetime

import pytest

from runbell.app.agents import fallbacks
from runbell.app.runs import results, spending
from runbell.app.scheduler.rounds import tick
from runbell.engines.events import Usage, Verdict
from runbell.engines.scripted.server import ScriptedModel
from runbell.engines.scripted.steps import Fail, Read, Run, Say
from runbell.engines.shared.limits import recognised, stated_reset
from runbell.run.spec import Result
from runbell.store import limits
from tests.agents.real import PROGRAMS, on
from tests.support import outcome, wait_for

agents = pytest.mark.agents
OWN = "builtin-anthropic"
LIMIT = Fail(429, "Please retry in 3600s.", {"Retry-After": "3600"})


@agents
@on("opencode", "codex", "claude", OWN)
def test_a_run_stops_once_past_its_budget(agent):
    run = agent.run(Run("echo ran >> log; sleep 1"), budget="{tokens: 150}", max_turns=30)

    assert outcome(run) == ("failed", "budget")
    # Its calls are refused from then on, so a model that answers at once may be asked again as it is ended.
    assert len((agent.project / "log").read_text().split()) <= 3
    assert len(agent.model.turns) < 30


@agents
@on("codex")
def test_an_untold_cost_is_estimated_and_an_unknown_one_is_not_zero(agent):
    usage = agent.run(Say("Hi."), budget="{usd: $5}", model="gpt-5.5")["usage"]
    assert (usage["cost_is_estimate"], 0 < usage["cost_usd"] < 0.01) == (True, True)

    assert outcome(agent.run(Say("Hi."), budget="{usd: 5}", model="home-made")) == ("blocked", "budget")
    assert "no price is known" in agent.user("check", expect=1).stdout
    assert agent.run(Say("Hi."), model="home-made")["usage"]["cost_usd"] is None
    (day,) = agent.user.json("usage")
    assert (day["tokens"], day["runs_of_unknown_cost"], day["cost_usd"]) == (
        220,
        1,
        pytest.approx(usage["cost_usd"]),
    )
    assert "+ 1 unknown" in agent.user("usage").stdout


@pytest.mark.parametrize("engine", ["gemini", "copilot"])
def test_a_cap_on_one_run_is_refused_where_usage_comes_at_exit(offline_user, engine):
    offline_user.save("job", engine=engine, budget="{tokens: 5}")
    assert "only when it exits" in offline_user("check", expect=1).stdout


@agents
@on(OWN)
@pytest.mark.parametrize("whose", ["task", "all"])
def test_a_daily_budget_skips_slots_even_after_the_history_is_cleared(agent, whose):
    if whose == "all":
        agent.user("config", "set", "budget.daily_usd", "0.0001")
    keys = {"budget": "{daily_tokens: 100}"} if whose == "task" else {}
    agent.run(Say("Hi."), **keys)
    agent.user("forget", "job", "--all")

    agent.save(Say("Hi."), schedule="once", **keys)

    assert outcome(agent.user.finished("job")) == ("skipped", "budget")
    assert not agent.model.turns


@agents
@on(*PROGRAMS, OWN)
def test_a_usage_limit_holds_the_run_and_never_pauses(agent):
    run = agent.run(LIMIT, pause_after=1)

    assert outcome(run) == ("pending", "usage_limit")
    wait = datetime.fromisoformat(run["not_before"]).timestamp() - time.time()
    assert 3400 < wait < 3700
    assert agent.user.json("get", "job")["state"] == "active"


@agents
@on("codex")
def test_held_runs_resume_at_the_reset(agent):
    user, resets_at = agent.user, int(time.time()) + 7200
    spent = Fail(429, body={"error": {"type": "usage_limit_reached", "message": "x", "resets_at": resets_at}})
    run = agent.run(spent, Run("echo log=$RUST_LOG."), Say("Back."))
    assert 0 <= datetime.fromisoformat(run["not_before"]).timestamp() - resets_at < 60
    user.save("other", engine="codex", schedule="once")
    wait_for(
        lambda: [outcome(each) for each in user.json("runs", "other")] == [("pending", "usage_limit")],
        "a hold",
    )

    user.execute("UPDATE limits SET until = ?", time.time())

    assert [user.finished(name)["output"] for name in ("job", "other")] == ["Back.", "Back."]
    assert agent.model.heard("log=.")


def test_spend_is_booked_on_the_day_of_the_run_however_late_it_is_recorded(clock):
    clock.save("job", schedule="once")
    result = Result(status="completed", usage=Usage(cost_usd=2), finished_at=clock.now + 60)
    clock.runner.start, clock.runner.poll = lambda *_: None, lambda *_: result
    tick(clock.app, clock.runner, clock.now, up_since=clock.now)

    results.collect(clock.app, later := clock.now + 86400, clock.runner)

    assert [day.cost_usd for day in spending.by_day(clock.app, later, 2).values()] == [2, 0]


def test_without_a_stated_reset_the_wait_doubles(clock):
    waits = []
    for _ in range(3):
        fallbacks.hold(clock.app, "codex", None, None, clock.now)
        (limit,) = limits.current(clock.app.db, clock.now)
        waits.append(limit.until - clock.now)
        clock.now = limit.until
    assert waits == [60, 120, 240]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("You’ve hit your usage limit, try again at 5:27 PM.", "2030-01-07T17:27:59+00:00"),
        ("usage limit: try again at Jan 9th, 2030 7:07 AM.", "2030-01-09T07:07:59+00:00"),
        ("You've hit your limit · resets 3am (Asia/Tokyo)", "2030-01-08T03:00:59+09:00"),
        ("Your quota will reset after 2h3m10s.", "2030-01-07T10:03:10+00:00"),
        ("Rate limit: try again in 1 day, 2 hours", "2030-01-08T10:00:00+00:00"),
    ],
)
def test_a_stated_reset_is_read(message, expected):
    assert recognised(Verdict("failed", "error", message)).reason == "usage_limit"
    now = datetime.fromisoformat("2030-01-07T08:00Z")
    assert stated_reset(message, now) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("resets Jan 2", "2030-01-02T00:00:59+00:00"),
        ("resets Jan 2, 3am (Asia/Tokyo)", "2030-01-02T03:00:59+09:00"),
        ("resets on January 2nd at 3:30pm", "2030-01-02T15:30:59+00:00"),
        ("resets Dec 31, 9am", "2029-12-31T09:00:59+00:00"),
        ("resets Sun 3am", "2030-01-06T03:00:59+00:00"),
        ("try again at Dec 1st, 2029 7:07 AM.", "2029-12-01T07:07:59+00:00"),
    ],
)
def test_a_reset_is_the_next_such_date(written, expected):
    sunday = datetime.fromisoformat("2029-12-30T08:00Z")
    assert stated_reset(written, sunday) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    ("message", "is_limit"),
    [
        ("This API requires a quota project.", False),
        ("No such file: quota.json", False),
        ("Disk quota exceeded", False),
        ("You exceeded your current quota.", True),
    ],
)
def test_words_alone_hold_no_other_task(message, is_limit):
    verdict = recognised(Verdict("failed", "error", message))
    assert (verdict.reason == "usage_limit", verdict.is_own_limit) == (is_limit, is_limit)


@agents
@on("codex")
@pytest.mark.parametrize(
    "trouble", [LIMIT, Fail(401), Fail(404, "The model does not exist")], ids=lambda f: f.status
)
def test_a_fallback_takes_over_under_the_same_permissions(agent, trouble):
    with ScriptedModel("builtin", [Read("notes.txt"), Run("touch made"), Say("Instead.")]) as second:
        agent.user.env |= second.environment(agent.user.user_home)
        run = agent.run(
            trouble, model="gpt-5.5", permissions="read_only", fallback="[{engine: builtin, model: default}]"
        )

    assert (run["output"], run["engine"]) == ("Instead.", "builtin"), run["error"]
    assert run["requested"] == {"engine": "codex", "model": "gpt-5.5"}
    assert not (agent.project / "made").exists()


@agents
@on("opencode")
def test_a_missing_model_falls_back_to_the_configured_one(agent):
    run = agent.run(Say("Hi."), model="scripted/gone", fallback="[{model: default}]")
    assert (run["status"], run["model"], run["requested"]["model"]) == (
        "completed",
        "scripted/priced",
        "scripted/gone",
    )


@agents
@on(OWN)
def test_nothing_is_tried_again_after_work(agent):
    run = agent.run(Run("touch made"), LIMIT, fallback="[{model: anthropic/other}]", pause_after=1)

    assert (outcome(run), run["attempts"]) == (("failed", "usage_limit"), 1)
    assert agent.user.json("get", "job")["state"] == "active"


@agents
@on("opencode", "codex", OWN)
def test_a_full_session_starts_afresh_with_the_last_answer(agent):
    first = agent.run(Say("The count is 41."), session_name="memory", prompt="First question.")
    error = {"message": "prompt is too long: exceeds the context window", "code": "context_length_exceeded"}
    full = Fail(400, body={"error": error | {"type": "invalid_request_error"}})

    # An agent may try again by itself, so the model stays full until a new session begins.
    agent.model.take_step = lambda turn: (
        agent.model.turns.append(turn) or (Say("42.") if "grew too long" in str(turn) else full)
    )
    run = agent.run(session_name="memory")

    assert (run["output"], run["session_id"] != first["session_id"]) == ("42.", True)
    assert "starts afresh with the last answer" in " ".join(run["notes"])
    assert ("The count is 41." in run["prompt"], "First question." in str(agent.model.turns[-1])) == (
        True,
        False,
    )
