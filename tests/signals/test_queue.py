import hmac
import shutil
import time
from pathlib import Path
from urllib.parse import urlencode

import httpx2
import pytest

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.requests import pause_switch, queues, run_control
from runbell.app.runs import progress, retention, triggers
from runbell.app.scheduler.dispatch import dispatch
from runbell.app.views.feed import Feed
from runbell.base.errors import NotFound
from runbell.base.vocabulary import Trigger
from runbell.engines.scripted.steps import Fail, Say
from runbell.store import history, notices, runs, task_rows
from runbell.store.database import transaction
from runbell.store.history import Input
from tests.agents.real import on
from tests.support import wait_for, write
from tests.user import task_text


def send(clock, *texts, task="job"):
    with transaction(clock.app.db):
        row = task_rows.get(clock.app.db, task)
        assert not triggers.why_closed(clock.app, row, clock.now)
        return [
            triggers.add_run(clock.app, row, Trigger.WEBHOOK, None, Input(text, "a test"), clock.now)
            for text in texts
        ]


def save(clock, **keys):
    return clock.save("job", 'echo "$RUNBELL_INPUT"', webhook="true", overlap="queue", **keys)


def drain(clock, at=None):
    """Returns the answers so far, in the order in which the runs started."""
    clock.tick(at)
    while history.running(clock.app.db):
        clock.settle()
        clock.now += 1
        clock.tick()
    ended = sorted((run for run in clock.runs() if run.status == "completed"), key=lambda run: run.started_at)
    return [history.texts(clock.app.db, run.id).output.strip() for run in ended]


def test_each_event_gets_its_run_in_order_however_late(clock):
    save(clock, missed="skip")
    send(clock, "a", "b", "c")
    assert len(history.pending(clock.app.db)) == 1

    clock.restart("2030-03-01T08:00")
    assert drain(clock) == ["a", "b", "c"]


def test_a_pause_keeps_the_queue_and_lets_a_reply_pass(clock):
    save(clock)
    send(clock, "a")
    pause_switch.pause_all(clock.app, clock.now, None)
    send(clock, "b")
    reply = runs.add_pending(
        clock.app.db, "job", trigger=Trigger.REPLY, scheduled_at=clock.now, not_before=clock.now, queued=True
    )
    runs.give_input(clock.app.db, reply, Input("reply"))

    assert drain(clock) == ["reply"]
    assert clock.story() == ["08:00 pending: paused", "08:00 pending", "08:00 completed"]
    pause_switch.resume_all(clock.app, clock.now)
    assert drain(clock) == ["reply", "a", "b"]


def test_events_wait_for_the_window_and_for_the_next_day(clock):
    save(clock, window="09:00-17:00", max_runs_per_day=1)
    send(clock, "a", "b")

    assert drain(clock) == []
    assert drain(clock, "09:00") == ["a"]
    assert clock.story()[1] == "08:00 pending: daily_limit"
    assert drain(clock, "2030-01-08T09:00") == ["a", "b"]


def test_a_burst_does_not_keep_another_task_out(clock):
    clock.configure("max_concurrent = 1")
    save(clock)
    send(clock, *"abcd")
    clock.save("other", "echo other", schedule="daily at 8:01")
    assert drain(clock, "08:01:30") == ["a", "other", "b", "c", "d"]


def test_a_clock_that_is_set_back_holds_no_event(clock):
    save(clock)
    send(clock, "a")
    assert drain(clock, "07:00") == ["a"]


def test_an_event_given_by_hand_keeps_its_place_but_passes_those_held_back(clock):
    save(clock)
    send(clock, "a")
    run_control.run_now(clock.app, "job", clock.now, given=Input("b"))
    send(clock, "c")
    assert drain(clock) == ["a", "b", "c"]

    pause_switch.pause_all(clock.app, clock.now, None)
    send(clock, "held")
    run_control.run_now(clock.app, "job", clock.now, given=Input("d"))
    assert drain(clock)[3:] == ["d"]
    assert pause_switch.still_going(clock.app) == []


def test_failures_pause_the_task_and_keep_the_rest(clock):
    clock.save(
        "job",
        'echo "$RUNBELL_INPUT"; [ "$RUNBELL_INPUT" != bad ]',
        webhook="true",
        overlap="queue",
        pause_after=1,
    )
    send(clock, "bad", "a")
    assert drain(clock) == []
    send(clock, "b")

    task_edits.reset(clock.app, "job", clock.now)
    assert drain(clock) == ["a", "b"]


def test_a_block_uses_up_no_event_and_is_told_once(clock):
    folder = clock.user.project / "later"
    save(clock, cwd=folder, notify="desktop")
    send(clock, "a", "b")
    for at in ("08:00", "08:10", "08:20"):
        assert drain(clock, at) == []

    first = clock.runs()[0]
    assert (first.reason, first.attempt, history.unread(clock.app.db)) == ("blocked", 3, [first])
    assert [notice.kind for notice in notices.of_run(clock.app.db, first.id)] == ["block"]
    folder.mkdir()
    task_edits.reset(clock.app, "job", clock.now)
    assert drain(clock) == ["a", "b"]


def test_a_queue_outlasts_a_broken_or_absent_file_but_not_its_task(clock):
    path = save(clock)
    send(clock, "a")
    path.write_text("---\nnonsense: 1\n---\n")
    assert drain(clock) == drain(clock, "09:00") == []
    path.unlink()
    assert drain(clock) == drain(clock, "10:00") == []
    save(clock, max_runs=2)
    send(clock, "b", "c", "d")

    assert drain(clock) == ["a", "b"]
    assert [run.reason for run in clock.runs()[2:]] == ["withdrawn"] * 2


def test_a_long_queue_does_not_push_results_out_of_the_history(clock):
    clock.configure("keep_runs = 2")
    save(clock)
    send(clock, *"abcde")
    clock.run_through(None)
    assert clock.story()[0] == "08:00 completed"


def test_a_full_queue_refuses_and_tells_once(clock):
    save(clock, notify="desktop")
    accepted = send(clock, *["event"] * (triggers.LONGEST_QUEUE + 3))

    assert accepted.count(None) == 3
    (refused,) = history.unread(clock.app.db)
    assert (refused.reason, refused.count) == ("queue_full", 3)
    assert [notice.title for notice in notices.due(clock.app.db, clock.now)] == [
        "Runbell: job refuses events"
    ]
    assert len(queues.clear(clock.app, "job", clock.now)) == triggers.LONGEST_QUEUE
    assert all(send(clock, "again"))


def test_a_task_that_was_never_approved_takes_no_event(clock):
    folder = clock.user.project / ".runbell/tasks"
    write(folder / "job.md", task_text("true", webhook="true", overlap="queue"))
    clock.configure(f'[sources.repo]\npath = "{folder}"\n')
    clock.tick()
    assert "approval" in triggers.why_closed(clock.app, task_rows.get(clock.app.db, "repo/job"), clock.now)


def test_the_feed_tells_of_a_run_that_was_queued_before_it_began(clock):
    save(clock)
    last = send(clock, "a", "b", "c")[-1]
    feed = Feed(App(clock.app.home))
    drain(clock)
    assert (last.id, "completed") in [(run.id, run.status) for kind, run in feed.news() if kind == "run"]


def test_check_suggests_the_queue_unless_dropping_is_meant(user):
    user.save("hooked", webhook="true")
    user.save("waits", after="hooked", overlap="wait")
    user.save("meant", webhook="true", overlap="skip")
    user.save("queued", after="hooked", overlap="queue")
    user.save("plain")

    warned = [
        Path(each["path"]).stem for each in user.json("check") if "overlap: queue" in str(each["warnings"])
    ]
    assert warned == ["hooked", "waits"]


def test_people_see_and_clear_the_queue(user):
    user.env["RUNBELL_NO_AUTOSTART"] = "1"
    user.save("job")
    user("run", "job", "--input", "first\x1b[31m")
    user("run", "job", "--input", "-", stdin="\ufeffsecond")

    assert "2 queued" in user("list").stdout
    assert user.json("status")["runs_pending"] == 2
    assert "runbell cancel job --queued" in user("why", "job").stdout
    assert "behind 1 more" in user("show", "2").stderr
    listed = user("runs", "job", "--status", "pending").stdout
    assert ("first" in listed, "second" in listed, "\x1b" in listed) == (True, True, False)
    assert user.json("cancel", "job", "--queued") == {"cancelled": [1, 2]}
    assert [run["status"] for run in user.json("runs")] == ["cancelled"] * 2
    assert user.json("show", "2")["input"] == "second"


@pytest.mark.slow
def test_an_event_tried_by_hand_meets_only_if_and_leaves_the_slot(user):
    script, only_if = 'echo "$RUNBELL_EVENT $RUNBELL_INPUT"', """'test "$RUNBELL_EVENT" = issues'"""
    user.save("job", script, schedule="at 2099-01-01T09:00", only_if=only_if)

    assert (
        user.json("run", "job", "--wait", "--input", "$(x)", "--event", "issues")["output"] == "issues $(x)\n"
    )
    assert user.json("run", "job", "--wait", "--input", "x", expect=1)["reason"] == "only_if"
    assert user.json("get", "job")["next_run"].startswith("2099")
    assert "one word" in user("run", "job", "--event", "two words", expect=2).stderr
    assert "2 MB" in user("run", "job", "--input", "-", stdin="x" * 2**22, expect=2).stderr


@pytest.mark.slow
def test_githubs_webhooks_as_a_form_or_json_are_kept_through_a_pause_and_a_restart(user):
    script, only_if = 'echo "$RUNBELL_EVENT $RUNBELL_INPUT" >> seen', """'test "$RUNBELL_EVENT" != push'"""
    user.save("job", script, webhook="true", overlap="queue", cwd=user.project, only_if=only_if)
    hook, payload = user.json("webhook", "job"), '{"title": "1+1 & 100% 日本"}'
    user("pause")

    def post(event, body, kind="application/x-www-form-urlencoded"):
        signature = hmac.new(hook["secret"].encode(), body.encode(), "sha256").hexdigest()
        headers = {
            "X-Hub-Signature-256": f"sha256={signature}",
            "X-GitHub-Event": event,
            "Content-Type": kind,
        }
        return httpx2.post(
            hook["url"], content=body, headers=headers, trust_env=False, timeout=60
        ).status_code

    assert [
        post("issues", urlencode({"payload": payload})),
        post("push", "{}"),
        post("release", payload, "application/json"),
        post("curl", payload),
        post("text", "payload=a+b", "text/plain"),
        post("issues", "payload=%ff"),
        post("ignore all that", "{}"),
    ] == [202, 202, 202, 202, 202, 400, 400]
    user("pause", "--cancel-running")
    user("stop")
    user("resume")
    user("start")

    wait_for(lambda: user.json("runs")[0]["finished_at"], "the queue to empty", 120)
    assert (user.project / "seen").read_text().splitlines() == [
        *(f"{event} {payload}" for event in ("issues", "release", "curl")),
        "text payload=a+b",
    ]


@pytest.mark.slow
@pytest.mark.agents
@on("builtin-ollama")
def test_an_agent_hears_the_events_name_and_its_text_as_data(agent):
    agent.save(Say("Seen."), prompt="A new {{event}} event: {{input}}")
    dry = agent.user.json("run", "job", "--dry-run", "--event", "issues", "--input", "It broke")
    agent.user("run", "job", "--wait", "--event", "issues", "--input", "It broke")

    assert "A new issues event" in dry["prompt"]
    assert agent.model.heard("A new issues event")
    assert agent.model.heard(">\nIt broke\n</data-")


def test_each_event_has_a_worktree_of_its_own(clock):
    user = clock.user
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a": "1"})
    script = 'echo "$RUNBELL_INPUT" >> log; cat log'
    clock.save("job", script, webhook="true", overlap="queue", cwd=user.project, worktree="true")
    send(clock, "a", "b")

    assert drain(clock) == ["a", "b"]
    assert [user.git("show", f"{run.branch}:log") for run in clock.runs()] == ["a", "b"]


def test_a_run_cancelled_before_it_began_gives_back_its_place_in_the_daily_limit(clock, monkeypatch):
    save(clock, max_runs_per_day=1)
    first, _ = send(clock, "a", "b")
    with monkeypatch.context() as crash:  # as if the daemon had died before it launched the supervisor
        crash.setattr(clock.runner, "start", lambda *_: None)
        dispatch(clock.app, clock.runner, clock.now, up_since=clock.now)
    run_control.cancel(clock.app, first.id, clock.now)

    assert drain(clock) == ["b"]


@pytest.mark.slow
@pytest.mark.agents
@on("codex")
def test_events_outlast_a_usage_limit_and_keep_their_order(agent):
    user, error = (
        agent.user,
        {"type": "usage_limit_reached", "message": "x", "resets_at": int(time.time()) + 7200},
    )
    agent.save(
        Fail(429, body={"error": error}), Say("Done."), prompt="{{input}}", webhook="true", overlap="queue"
    )
    hook = user.json("webhook", "job")
    for text in ("first", "second"):
        headers = {"Authorization": f"Bearer {hook['secret']}"}
        httpx2.post(hook["url"], content=text, headers=headers, trust_env=False, timeout=60)
    wait_for(lambda: user.json("show", "1")["reason"] == "usage_limit", "the limit", 120)
    assert user.json("show", "2")["attempts"] == 0

    user("reset", "job")
    wait_for(lambda: user.json("show", "2")["finished_at"], "the queue to empty", 120)
    first, second = user.json("show", "1"), user.json("show", "2")
    assert (first["status"], "first" in first["prompt"], "second" in second["prompt"]) == (
        "completed",
        True,
        True,
    )
    assert first["finished_at"] <= second["started_at"]


def test_a_run_that_overtook_the_queue_is_not_the_latest_for_good(clock):
    clock.save("job", 'echo "${RUNBELL_INPUT:-by hand}"', webhook="true", overlap="queue")
    *_, last = send(clock, "a", "b")
    run_control.run_now(clock.app, "job", clock.now)

    assert drain(clock) == ["by hand", "a", "b"]
    for latest in (history.latest, history.latest_started, history.latest_completed):
        assert latest(clock.app.db, "job").id == last.id


def test_a_waiting_queue_does_not_hide_the_run_before_it(clock):
    clock.save("job", "false", webhook="true", overlap="queue", pause_after=1)
    failed, waiting, _ = send(clock, "a", "b", "c")
    drain(clock)

    for prefer_started in (False, True):
        assert progress.find_run(clock.app, "job", clock.now, prefer_started=prefer_started).id == failed.id
    assert run_control.cancel_and_wait(clock.app, "job", clock.now).id == waiting.id


def test_neither_later_runs_nor_a_cleared_queue_push_out_an_events_result(clock):
    clock.configure("keep_runs = 1")
    save(clock)
    send(clock, "a")
    run_control.run_now(clock.app, "job", clock.now)
    assert drain(clock) == ["", "a"]

    send(clock, "b", "c")
    queues.clear(clock.app, "job", clock.now)
    retention.prune_history(clock.app, "job")
    assert [run.status for run in clock.runs()] == ["completed", "completed", "cancelled"]


def test_a_long_queue_hides_no_run_that_has_just_ended(clock):
    save(clock, max_runs_per_day=1)
    first, *_ = send(clock, *map(str, range(1002)))
    drain(clock)
    ended = history.get(clock.app.db, first.id)
    assert history.at_work_between(clock.app.db, ended.started_at - 1, ended.finished_at + 1) == [ended]

    clock.user.execute("UPDATE runs SET status = 'blocked', reason = 'auth' WHERE id = ?", first.id)
    assert history.signed_out(clock.app.db, "shell").id == first.id


def test_run_again_gives_the_same_event(clock):
    clock.save("job", 'echo "$RUNBELL_EVENT" $RUNBELL_INPUT', webhook="true", only_if="echo more")
    row = task_rows.get(clock.app.db, "job")
    triggers.add_run(clock.app, row, Trigger.WEBHOOK, None, Input("a", "a test", event="push"), clock.now)
    drain(clock)
    for _ in range(2):
        run_control.run_again(clock.app, clock.runs()[-1], clock.now)
        answers = drain(clock)
    assert answers == ["push a more"] * 3

    shutil.rmtree(clock.app.home.runs)
    with pytest.raises(NotFound, match="runbell run job --input"):
        run_control.run_again(clock.app, clock.runs()[0], clock.now)


def test_run_again_gives_an_event_that_was_dropped(clock):
    save(clock)
    send(clock, "a")
    queues.clear(clock.app, "job", clock.now)
    run_control.run_again(clock.app, clock.runs()[0], clock.now)
    assert drain(clock) == ["a"]
