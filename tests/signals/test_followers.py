import pytest

from runbell.app.requests import run_control
from runbell.app.runs import lost_runs
from runbell.base.vocabulary import Status
from runbell.run.spec import Result
from runbell.store import history, workers
from runbell.store.history import Input

ECHO = 'echo "$RUNBELL_INPUT"; [ "$RUNBELL_INPUT" != bad ]'


def answer(clock, name, text):
    run_control.run_now(clock.app, name, clock.now, given=Input(text))
    clock.run_through(None, None)


def heard(clock):
    return [history.texts(clock.app.db, run.id).output.split() for run in clock.runs("sum")]


def save(clock, **keys):
    clock.save("a", ECHO, pause_after=0)
    clock.save("b", ECHO, pause_after=0)
    clock.save("sum", 'echo "$RUNBELL_INPUT"', schedule=None, **{"after": "[a, b]"} | keys)


def test_a_list_waits_for_all_and_gets_their_latest_answers(clock):
    save(clock)
    answer(clock, "b", "old")
    answer(clock, "b", "two")
    assert "still waits for `a`" in clock.user("why", "sum").stdout
    clock.restart()
    answer(clock, "a", "one")
    answer(clock, "a", "again")

    assert heard(clock) == [["##", "a", "one", "##", "b", "two"]]
    assert clock.task("sum")["summary"] == "After a and b"


def test_a_later_failure_takes_back_an_answer(clock):
    save(clock)
    for name, text in (("a", "one"), ("a", "bad"), ("b", "two")):
        answer(clock, name, text)
    assert heard(clock) == []


def test_with_a_queue_no_answer_is_replaced(clock):
    save(clock, overlap="queue", after="{task: [a, b], on: completed}")
    for name, text in (("a", "one"), ("a", "two"), ("b", "three")):
        answer(clock, name, text)
    assert heard(clock) == [["##", "a", "one", "##", "a", "two", "##", "b", "three"]]


def test_results_in_quick_succession_each_get_a_run(clock):
    clock.save("a", ECHO)
    clock.save_held("sum", after="a", overlap="queue")
    for text in "12345":
        run_control.run_now(clock.app, "a", clock.now, given=Input(text))
        clock.tick()
        clock.settle("a")
    assert [history.input_of(clock.app.db, run.id).text for run in clock.runs("sum")] == list("12345")


def test_check_finds_a_circle_and_a_wrong_name_anywhere_in_a_list(user):
    user.save("a")
    user.save("b", after="[a, c]")
    user.save("c", after="b")
    user.save("d", after="[a, nowhere]")
    user.save("e", after="a, b")

    done = user("check", expect=1)
    for words in ("b after c after b", "names `nowhere`", "`after: [a, b]`"):
        assert words in done.stdout + done.stderr


@pytest.mark.parametrize(("on", "expected"), [("any", 2), ("completed", 1), ("failed", 1)])
def test_a_lost_workers_late_result_reaches_followers(clock, on, expected):
    clock.save_held("a", schedule="once")
    clock.save("sum", after=f"{{task: a, on: {on}}}", overlap="queue")
    clock.tick()
    (run,) = clock.runs("a")
    workers.place(clock.app.db, run, "far")

    lost_runs.give_up(clock.app, run, "far", clock.now)
    for _ in range(2):
        lost_runs.correct(clock.app, run, Result(status=Status.COMPLETED, finished_at=clock.now), clock.now)
    assert len(clock.runs("sum")) == expected
