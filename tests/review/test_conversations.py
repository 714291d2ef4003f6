"""What a reply does to branches, schedules, notices and history. One agent serves for all."""

import json

import pytest

from runbell.base.git import Git
from runbell.engines.scripted import Fail, Hang, Run, Say
from runbell.run.worktree.siblings import doubt_those_moved
from tests.agents.real import on
from tests.review.conftest import Repository
from tests.review.github import github_for
from tests.support import outcome, wait_for

pytestmark = [pytest.mark.agents, on("codex")]


def refusal(agent, *arguments, **options):
    return agent.user("reply", *arguments, expect=None, **options).stderr


def test_a_reply_reworks_what_was_applied_and_keeps_a_persons_commit(agent):
    user, name = agent.user, agent.project / "name.txt"
    first = agent.run(Run("echo new > name.txt"), Say("Renamed."), worktree="{keep: true}")
    user.commit("meanwhile", {"other.txt": "x"})
    user("apply", "job")
    user.commit("by hand", {"hand.txt": "mine"}, cwd=user.user_home.joinpath(first["worktree"]))

    second = agent.reply(first, "Keep the old name.", Run("echo old > name.txt"), Say("Kept."))
    assert (second["branch"], second["worktree"], second["caution"]) == (
        first["branch"],
        first["worktree"],
        None,
    )
    user("apply", first["id"])
    assert (name.read_text(), (agent.project / "hand.txt").read_text()) == ("old\n", "mine")

    user("forget", first["id"])
    assert user.git("branch", "--list", first["branch"])
    user("forget", second["id"])
    assert not user.git("branch", "--list", first["branch"])


def test_a_reply_vouches_for_nothing_that_a_confined_run_put_on_its_branch(agent):
    first = agent.run(Run("echo a > a"), Say("One."), worktree="true")
    planted = agent.git("commit-tree", "main^{tree}", "-p", first["commit"], "-m", "planted")
    agent.git("branch", "--force", first["branch"], planted)
    doubt_those_moved(Git(agent.project, agent.user.env), "schedule/job/run-9", {})  # as its end would
    assert "later run" in agent.reply(first, "More.", Run("echo c > c"), Say("Two."))["caution"]


def test_a_branch_that_the_person_has_checked_out_is_left_to_them(agent):
    first = agent.run(Run("echo a > a"), Say("One."), worktree="true")
    agent.git("checkout", "-q", first["branch"])
    second = agent.reply(first, "More.", Run("echo b > b"), Say("Two."))
    assert (agent.git("rev-parse", "HEAD"), agent.git("status", "--porcelain")) == (first["commit"], "")
    assert agent.git("diff", "--name-only", "main", second["branch"]).split() == ["a", "b"]


def test_a_reply_that_is_cancelled_during_setup_loses_no_work_and_one_may_drop_it_all(agent):
    user, hold = agent.user, agent.user.user_home / "hold"
    user.install("rm")
    setup = json.dumps({"setup": "test ! -e ~/hold || { rm ~/hold; sleep 600; }"})
    first = agent.run(Run("echo a > a"), Say("One."), worktree=setup)
    hold.touch()
    held = user.json("reply", first["id"], "Never mind.")
    wait_for(lambda: not hold.exists(), "the setup to begin")
    user("cancel", held["id"])

    second = agent.reply(first, "More.", Run("echo b > b"), Say("Two."))
    assert (second["branch"], second["session_id"]) == (first["branch"], first["session_id"])
    assert agent.git("diff", "--name-only", "main", second["commit"]).split() == ["a", "b"]

    user("update", "job", "--set", "permissions=full")
    agent.reply(first, "Drop it all.", Run("git update-ref HEAD main && rm a b"), Say("Dropped."))
    assert "committed no changes" in user("apply", first["id"], expect=1).stderr


def test_an_allowed_command_stays_spent_when_the_login_expires_after_it(agent):
    deployed = agent.stand_in("deploy")
    asked = agent.run(Run("deploy now"), Say("May I?"), permissions='{ask_commands: ["deploy*"]}')
    assert outcome(agent.reply(asked, "--allow", Run("deploy now"), Fail(401))) == ("blocked", "auth")
    assert (deployed.read_text(), agent.user.json("show", asked["id"])["waiting"]) == ("now\n", False)
    assert "has had its answer" in refusal(agent, asked["id"], "--allow")


def test_a_command_is_not_allowed_in_a_directory_that_the_task_has_moved_to(agent):
    deployed, elsewhere = agent.stand_in("deploy"), agent.project / "elsewhere"
    asked = agent.run(Run("deploy now"), Say("May I?"), permissions='{ask_commands: ["deploy*"]}')
    elsewhere.mkdir()
    agent.user("update", "job", "--set", f"cwd={elsewhere}")
    again = agent.reply(asked, "--allow", Run("deploy now"), Say("May I here?"))
    assert (again["asks"], deployed.exists()) == (["deploy now"], False)


def test_history_keeps_a_waiting_question_and_drops_a_conversation_whole(agent):
    user = agent.user
    user("config", "set", "keep_runs", "1")
    asked = agent.run(Say("QUESTION: Red?"), permissions="{questions: true}")

    def kept():
        return sorted(run["id"] for run in user.json("runs"))

    later = agent.run(Say("Nothing."))
    assert (kept(), user.json("status")["runs_waiting"]) == ([asked["id"], later["id"]], 1)
    answer = agent.reply(asked, "Yes.", Say("Red."))
    wait_for(lambda: kept() == [asked["id"], answer["id"]], "the run between them to go")
    last = agent.run(Say("QUESTION: Blue?"), permissions="{questions: true}")
    wait_for(lambda: kept() == [last["id"]], "the conversation to go")
    user("delete", "job")
    assert user.json("status")["runs_waiting"] == 0


def test_a_failed_check_is_answered_and_the_pull_request_covers_both_turns(agent):
    repo = Repository(agent.user)
    repo.add_remote()
    repo.serve_over_ssh()
    with github_for(agent.user) as pulls:
        first = agent.run(Run("echo a > a"), Say("Half."), worktree="{pr: true}", verify="test -e b")
        assert (outcome(first), pulls) == (("failed", "verify"), [])
        second = agent.reply(first, "Add b.", Run("echo b > b"), Say("Whole."))
    assert (outcome(second), second["verify"]["passed"]) == (("completed", None), True)
    assert pulls[0]["body"].index("Half.") < pulls[0]["body"].index("Whole.")
    assert agent.git("diff", "--name-only", "main", "schedule/job/latest", cwd=repo.remote).split() == [
        "a",
        "b",
    ]


def test_in_a_checkout_the_diff_has_each_turn_and_not_what_the_person_did_between(agent):
    first = agent.run(Run("echo one > a"), Say("One."))
    (agent.project / "mine").write_text("by hand")
    agent.reply(first, "More.", Run("echo two > b"), Say("Two."))
    shown = agent.user("diff", "job").stdout
    assert ("+one" in shown, "+two" in shown, "by hand" in shown) == (True, True, False)


def test_questions_wait_are_each_announced_and_never_pause(agent):
    user, keys = agent.user, {"permissions": "{questions: true}", "pause_after": 1, "notify": "desktop"}
    first, second = (agent.run(Say(f"QUESTION: {words}"), **keys) for words in ("Red?", "Blue?"))
    assert (outcome(first), first["waiting"], user.json("get", "job")["state"]) == (
        ("failed", "question"),
        True,
        "active",
    )
    assert [each["kind"] for each in user.json("notify", "log")] == ["question", "question"]
    for command in ("list", "runs", "inbox", "show job", "why job", "status"):
        shown = user(*command.split()).stdout
        assert ("waiting for you" in shown, "failed" in shown) == (True, False), shown

    assert agent.reply(first, "Yes.", Fail(401))["status"] == "blocked"
    assert user.json("show", first["id"])["waiting"]
    assert outcome(agent.reply(first, "Yes.", Say("Red it is."))) == ("completed", None)
    assert [user.json("show", run["id"])["waiting"] for run in (first, second)] == [False, True]
    assert "answered" in user("show", first["id"]).stdout


def test_replies_take_turns_and_leave_the_schedule_and_the_next_runs_prompt_alone(agent):
    user = agent.user
    first = agent.run(Say("First."), schedule="every 1h", max_runs=5, prompt="Before: {{last_output}}")
    before = user.json("get", "job")["next_run"]
    agent.model.play([Hang()])
    held = user.json("reply", first["id"], "one")
    wait_for(lambda: agent.model.turns, "the model to be asked")
    assert "has not ended" in refusal(agent, held["id"], "too soon")
    two, three = (user.json("reply", first["id"], word) for word in ("two", "three"))
    assert "has not ended" in user("forget", first["id"], expect=1).stderr
    agent.model.play([Say("Second."), Say("Third.")])
    user("cancel", held["id"])
    user("logs", "-f", three["id"])

    assert [user.json("show", run["id"])["output"] for run in (two, three)] == ["Second.", "Third."]
    assert (len(agent.model.turns), "Second." in json.dumps(agent.model.turns[1])) == (2, True)
    assert user.json("get", "job")["next_run"] == before
    assert user.json("run", "job", "--dry-run")["prompt"] == "Before: First."


def test_a_one_time_task_keeps_its_file_while_its_question_waits(agent):
    keys = {"schedule": "at 2099-01-01T09:00", "when_done": "delete", "permissions": "{questions: true}"}
    asked = agent.run(Say("QUESTION: Sure?"), **keys)
    assert outcome(agent.reply(asked, "Yes.", Say("Done."))) == ("completed", None)
    wait_for(lambda: not (agent.user.tasks / "job.md").exists(), "the file to go")
    assert "is gone" in refusal(agent, asked["id"], "More.")


def test_what_cannot_be_answered_gets_a_clear_message(agent):
    user = agent.user
    asked = agent.run(Run("git push"), Say("May I?"), permissions='{ask_commands: ["git push*"]}')
    done = agent.reply(asked, "--deny", Say("Fine."))
    user.save("script")
    user("run", "script", "--wait")
    for arguments, words in (
        (("script", "hello"), "only an agent"),
        ((999, "hello"), "There is no run 999"),
        ((done["id"], " "), "empty"),
        ((done["id"], "--allow"), "asks for no command"),
        ((asked["id"], "--allow"), "has had its answer"),
        ((asked["id"], "--allow", "--deny"), "not both"),
    ):
        assert words in refusal(agent, *arguments)
    assert "100,000 characters" in refusal(agent, "job", "-", stdin="x" * 100_001)
    user("update", "job", "--set", "budget={daily_tokens: 1}")
    assert "counts against it" in refusal(agent, "job", "hello")
    assert len(user.json("runs")) == 3
