"""`schedule: continuously`, with scripts on a clock that the test moves."""

import pytest

from runbell.app.context import Client
from runbell.app.edits import task_edits
from runbell.store import approvals, history, task_rows
from tests.clockwork import at


@pytest.fixture
def goal(clock):
    """Saves the task `job`, in a repository."""
    clock.user.git("init", "-q", "-b", "main")
    clock.user.commit("first", {"log": ""})

    def save(script="echo step >> log; echo Did one.", **keys):
        usual = {"schedule": "continuously", "cwd": clock.user.project, "notify": "[desktop]"}
        clock.save("job", script, **usual | keys)

    return save


def work(clock, rounds=8):
    for _ in range(rounds):
        clock.run_through(None)


def notices(clock):
    return clock.app.db.execute("SELECT title, body FROM notices").fetchall()


def test_each_run_follows_the_last_and_one_report_ends_them(clock, goal):
    goal(max_runs=4, notify="{to: [desktop], on: [success]}")
    work(clock)

    assert clock.story() == ["08:00 completed"] * 4
    ((title, body),) = notices(clock)
    assert title == "Runbell: job: goal ended"
    assert "its 4 steps (`max_runs`)" in body
    assert "4 good\n1 completed: Did one.\n2 completed" in body
    assert [run.id for run in history.unread(clock.app.db)] == [4]


def test_nothing_is_claimed_or_due_while_a_step_runs(clock):
    clock.save_held("job", schedule="continuously", until="8h")
    clock.tick()
    assert clock.tick("09:00") > at("09:00")
    assert (clock.story(), clock.task("job")["next_run"]) == (["08:00 running"], None)
    clock.release("job")
    clock.restart("12:00")
    clock.run_through(None)
    assert clock.story() == ["08:00 completed", "12:00 completed"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"stop_when": "'false'"}, "needs an end"),
        ({"schedule": "[continuously, hourly]", "max_runs": 2}, "use `window`"),
        ({"schedule": "continuosly", "max_runs": 2}, "continuously"),
        ({"max_runs": 2, "worker": "gpu", "worktree": "{continue: true}"}, "each step may go to another"),
    ],
)
def test_what_cannot_work_is_refused(clock, goal, keys, said):
    goal(**keys)
    assert said in clock.task("job")["error"]


def test_it_keeps_to_its_window_and_ends_at_until(clock, goal):
    goal(window='"22:00-06:00"', until="2030-01-08 23:00")
    clock.run_through("08:00", "21:59", "22:00", "2030-01-08T05:59", "2030-01-08T06:00")
    assert clock.story() == ["22:00 completed", "05:59 completed"]
    assert (clock.task("job")["next_run"], notices(clock)) == ("2030-01-08T22:00:00+00:00", [])

    clock.run_through("2030-01-08T23:01")
    assert len(clock.story()) == 2
    assert "time is over" in notices(clock)[0][1]


def test_a_step_that_waits_does_not_start_after_the_end(clock, goal):
    goal(max_runs_per_day=1, until="2h")
    clock.run_through("08:00", "08:01", "09:00")
    assert clock.story() == ["08:00 completed", "08:01 pending: daily_limit"]
    clock.run_through("2030-01-08T00:00", None)
    assert (clock.story()[1:], clock.task("job")["state"]) == (["08:01 skipped: withdrawn"], "done")


def test_the_last_allowed_step_can_meet_the_goal(clock, goal):
    goal(max_runs=2, stop_when="test $(wc -l < log) = 2")
    work(clock, 4)
    assert (len(clock.story()), [title for title, _ in notices(clock)]) == (2, ["Runbell: job: goal met"])


def test_it_gives_up_after_three_steps_that_change_nothing_until_it_is_reset(clock, goal):
    goal("test -s log || echo step >> log", until="8h", stop_when="'false'")
    work(clock)
    ((title, body),) = notices(clock)
    assert (len(clock.story()), title) == (4, "Runbell: job: goal given up")
    assert "3 steps in a row changed nothing" in body

    task_edits.reset(clock.app, "job", clock.now)
    clock.run_through("08:01")
    assert len(clock.story()) == 5


def test_outside_git_only_the_answer_says_that_nothing_is_left(clock):
    script = "echo >> log; test $(wc -l < log) -le 4 || echo NOTHING_TO_REPORT"
    clock.save("job", script, schedule="continuously", until="8h")
    work(clock, 9)
    assert (len(clock.story()), clock.task("job")["state"]) == (7, "done")


def test_failures_are_told_to_the_next_step_and_in_the_report(clock, goal):
    goal('echo "told: $RUNBELL_LAST_FAILURE" >> log', until="8h", verify="echo too long; false")
    work(clock, 5)
    assert "Run 2 ended as failed (verify).\n`echo too long; false` exited with code 1:\ntoo long" in (
        (clock.user.project / "log").read_text()
    )
    ((title, body),) = notices(clock)
    assert (title, clock.task("job")["state"]) == ("Runbell: job: goal given up", "paused")
    assert "3 steps in a row failed" in body


def test_a_block_is_told_once_and_it_goes_on_when_that_is_fixed(clock, goal):
    goal(cwd=(folder := clock.user.user_home / "later"), max_runs=1)
    clock.run_through("08:00", "08:10", "08:20")
    assert [title for title, _ in notices(clock)] == ["Runbell: job is blocked (cwd)"]
    folder.mkdir()
    clock.run_through("08:30")
    assert clock.story() == ["08:00 completed"]


def test_it_rests_after_only_if_says_no(clock, goal):
    goal(only_if="test -e go", max_runs=1)
    clock.run_through("08:00:00", "08:00:30")
    (clock.user.project / "go").touch()
    clock.run_through("08:00:59", "08:01:00")
    assert clock.story() == ["08:00 skipped: only_if", "08:01 completed"]


def test_a_night_spent_blocked_is_not_reported_as_going_well(clock, goal):
    goal(cwd=clock.user.user_home / "nowhere", until="1h")
    clock.run_through("08:00", "08:30", "09:30", None, None)
    title, body = notices(clock)[-1]
    assert (title, "nowhere does not exist" in body) == ("Runbell: job: goal given up", True)


@pytest.mark.slow
def test_steps_that_complete_but_are_left_out_do_not_go_on_all_night(clock, goal):
    goal("echo step >> log; git commit -qa --amend -m again", until="8h", worktree="{continue: true}")
    work(clock, 5)
    ((title, body),) = notices(clock)
    assert (len(clock.story()), title, "rewrote" in body) == (3, "Runbell: job: goal given up", True)


def test_an_agent_may_lower_a_total_but_only_ask_to_lift_it(clock):
    clock.save("job", engine="codex", schedule="manual", budget="{total_usd: 5, tokens: 900}")
    clock.app.client = Client("An agent", None, clock.user.project)

    def ask(total):
        task_edits.update(clock.app, "job", {("budget", "total_usd"): total}, None, clock.now)
        waiting = approvals.requests(clock.app.db).get("job")
        approvals.drop_request(clock.app.db, "job")
        return waiting and waiting.reasons, task_rows.get(clock.app.db, "job").task.budget.total_usd

    assert ask(4) == (None, 4)
    assert ask(5) == ask(None) == (["it lifts `budget.total_usd`"], 4)


def test_a_reset_in_the_morning_gives_it_as_long_again(clock, goal):
    goal("true", until="1h")
    work(clock, 4)
    clock.run_through("10:00")
    task_edits.reset(clock.app, "job", clock.now)
    clock.run_through("10:59", "11:01", None)
    assert (clock.story()[3:], clock.task("job")["state"]) == (["10:59 completed"], "done")
