"""A real agent at work on a goal: what it is told, its conflicts, replies to it, and what it may spend."""

import json

import psutil
import pytest

from runbell.engines.scripted import Run, Say
from runbell.engines.scripted.steps import Fail
from tests.agents.real import on
from tests.support import outcome, wait_for
from tests.user import PROGRAM

pytestmark = [pytest.mark.agents, on("builtin-anthropic")]
BRANCH, CONTINUE = "schedule/job/latest", "{continue: true}"


def on_the_branch(agent, file="notes.txt"):
    return agent.git("show", f"{BRANCH}:{file}").split("\n")


def ended(user, name="job"):
    wait_for(lambda: user.json("get", name)["goal"]["outcome"] != "under_way", "the end", 120)
    return user.json("get", name)["goal"]


def test_a_conflict_with_the_base_goes_to_the_agent_until_it_is_settled(agent, user):
    first = agent.run(Run("echo ours > notes.txt"), Say("Changed."), worktree=CONTINUE)
    base = user.commit("theirs", {"notes.txt": "theirs\n"})

    ignored = agent.run(Run("touch other"), Say("Something else."), worktree=CONTINUE)
    assert agent.model.heard("settle the conflict in these files")
    assert ignored["error"] == "The conflict in notes.txt was not settled."
    assert agent.git("rev-parse", BRANCH) == first["commit"]

    settle = Run("cat notes.txt; echo ours and theirs > notes.txt")
    assert outcome(agent.run(settle, Say("Settled."), worktree=CONTINUE)) == ("completed", None)
    assert agent.git("rev-parse", f"{BRANCH}^@").split() == [first["commit"], base]
    user("apply", "job")
    assert (agent.project / "notes.txt").read_text() == "ours and theirs\n"


def test_a_conflict_without_markers_goes_to_the_person(agent, user):
    agent.run(Run("echo ours > notes.txt"), Say("Changed."), worktree=CONTINUE)
    (agent.project / "notes.txt").unlink()
    user.commit("removed")
    assert outcome(agent.run(Say("Hi."), worktree=CONTINUE)) == ("blocked", "worktree")
    assert not agent.model.turns


def test_a_reply_is_a_step_and_takes_up_work_that_was_left_out(agent, user):
    keys = {"worktree": CONTINUE, "verify": "test ! -e draft"}
    failed = agent.run(Run("touch draft half"), Say("Half done."), **keys)
    agent.run(Run("touch second"), Say("Another."), **keys)

    reply = agent.reply(failed, "Drop the draft.", Run("git rm -q draft"), Say("Dropped."))
    assert (outcome(reply), reply["branch"], reply["session_id"]) == (
        ("completed", None),
        BRANCH,
        failed["session_id"],
    )
    assert agent.git("ls-tree", "--name-only", BRANCH).split() == ["half", "notes.txt", "second"]
    assert [each["is_good"] for each in reply["goal"]["steps"]] == [False, True, True]

    agent.reply(reply, "One more.", Run("touch third"), Say("Added."))
    assert "third" in user("diff", "job", "--stat").stdout
    assert agent.git("branch", "--list", "schedule/*").split() == [BRANCH]


def test_a_total_stops_a_run_midway_and_holds_until_a_person_resets_it(agent, user):
    keys = {"budget": "{total_tokens: 500}", "max_turns": 30}
    assert outcome(agent.run(Say("Hi."), **keys)) == ("completed", None)
    run = agent.run(Run("echo ran >> log"), **keys)
    assert (outcome(run), len(agent.model.turns) < 30) == (("failed", "budget"), True)
    assert len((agent.project / "log").read_text().split()) <= 5

    user("forget", "job", "--all")
    assert "--budget" in user("reset", "job").stderr
    assert "reset job --budget" in user("run", "job", expect=1).stderr
    agent.save(Say("Hi."), schedule="once", **keys)
    assert (outcome(user.finished("job")), agent.model.turns) == (("skipped", "budget"), [])

    assert user.json("reset", "job", "--budget")["spent"] == {"usd": 0, "tokens": 0}
    assert outcome(agent.run(Say("Hi."), **keys)) == ("completed", None)


def test_a_run_cannot_lift_a_total(agent, user):
    user.save("other", "Work.", engine=agent.name, cwd=agent.project, budget="{total_tokens: 500}")
    remake = "create job --schedule manual --prompt x --set may_schedule=true"
    tries = ("update other --set budget.total_tokens=600", "delete job", remake)
    steps = (Run(f"{PROGRAM} {each}") for each in tries)
    agent.run(*steps, Say("Done."), may_schedule="true", budget="{total_tokens: 9000}")
    assert agent.model.heard("it lifts `budget.total_tokens`")
    assert agent.model.heard("would count its total budget afresh")
    assert user.json("get", "other")["budget"]["total_tokens"] == 500


def test_what_a_killed_run_had_cost_counts_towards_the_total(agent, user):
    agent.save(Run("touch began; sleep 600"), budget="{total_usd: 5}", model="claude-sonnet-4-5")
    user("run", "job")
    wait_for((agent.project / "began").exists, "a tool call")
    (started,) = user.home.glob("runs/*/1/started")
    psutil.Process(json.loads(started.read_text())["pid"]).kill()
    assert user.finished("job")["status"] == "unknown"
    assert user.json("get", "job")["spent"]["usd"] > 0


def test_a_total_ends_a_goal_without_throwing_away_its_last_answer(agent, user):
    steps = [Run("echo >> notes.txt"), Say("One more.")] * 9
    agent.save(*steps, schedule="continuously", worktree=CONTINUE, budget="{total_tokens: 400}")
    user("start")
    goal = ended(user)
    assert (goal["outcome"], goal["good_count"], goal["step_count"]) == ("given_up", 2, 2)
    assert "total budget of 400 tokens" in goal["why"]

    user("update", "job", "--set", "budget.total_tokens=600")
    assert ended(user)["good_count"] == 3


def test_the_overall_budget_counts_runs_that_are_still_going(agent, user):
    """Each reply is 110 tokens, so neither of the first two passes the cap alone."""
    user("config", "set", "budget.daily_tokens", "200")
    waits = Run("echo >> began; until [ -e go ]; do sleep 0.1; done")
    agent.model.play([waits])
    keys = {"engine": agent.name, "schedule": "once"}
    folders = {"one": agent.project, "two": agent.outside}
    for name, folder in folders.items():
        user.save(name, "Work.", **keys | {"cwd": folder})
        user("start")
        wait_for((folder / "began").exists, "a tool call")

    user.save("three", "Work.", **keys)
    assert outcome(user.finished("three")) == ("skipped", "budget")
    for folder in folders.values():
        (folder / "go").touch()
    assert [outcome(user.finished(name)) for name in ("one", "two")] == [("failed", "budget")] * 2
    assert len(agent.model.turns) == 2


def test_a_goal_waits_out_a_usage_limit(agent, user):
    limit = Fail(429, "Please retry in 3600s.", {"Retry-After": "3600"})
    steps = (Run("touch lost"), limit, Run("touch kept"), Say("Back."))
    agent.save(*steps, schedule="continuously", worktree=CONTINUE, max_runs=2, pause_after=1)
    user("start")
    held = [("pending", "usage_limit"), ("failed", "usage_limit")]
    wait_for(lambda: list(map(outcome, user.json("runs", "job"))) == held, "the wait")
    user("reset", "job")
    assert (ended(user)["good_count"], on_the_branch(agent, "kept")) == (1, [""])
