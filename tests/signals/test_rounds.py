"""A round over a task's directories has one notice, and its follower gets every answer."""

import pytest

from runbell.app.requests import run_control
from runbell.base.paragraphs import joined_within
from runbell.base.vocabulary import Reason
from runbell.store import history, notices, runs

ANSWER = 'echo "answer of ${PWD##*/}"; test ! -e broken'


@pytest.fixture
def work(clock):
    for name in ("api", "cli", "web"):
        (clock.user.user_home / "work" / name).mkdir(parents=True)
    clock.configure("max_concurrent = 2\n[defaults]\nnotify = 'json://127.0.0.1:9/unsent'")
    return clock.user.user_home / "work"


def told(clock):
    return notices.recent(clock.app.db, 100)[::-1]


def titles(clock):
    return [notice.title.removeprefix("Runbell: ") for notice in told(clock)]


def round_at(clock, time):
    """Two directories, then the third, then any follower."""
    clock.run_through(time, None, None)


def answers_of(clock, name):
    return [history.texts(clock.app.db, run.id).output for run in clock.runs(name)]


def test_one_notice_has_the_trouble_first_and_then_the_answers_even_across_a_restart(clock, work):
    (work / "web/broken").touch()
    clock.save("job", ANSWER, cwd="~/work/*", schedule="@hourly", notify="{on: [success]}")
    clock.run_through("09:00")
    assert told(clock) == []
    clock.restart()
    clock.run_through(None, None)

    (notice,) = told(clock)
    assert (notice.title, notice.kind) == ("Runbell: job: 2 completed, 1 failed", "failure")
    assert notice.body.startswith("job@web failed (error)\n")
    assert notice.body.endswith("job@api completed\nanswer of api\n\njob@cli completed\nanswer of cli")


def test_a_round_without_news_is_silent_and_only_a_good_one_pings(clock, work):
    clock.save("job", ANSWER, cwd="~/work/*", schedule="@hourly", notify="{ping: 'http://127.0.0.1:9/'}")
    round_at(clock, "09:00")
    (work / "api/broken").touch()
    round_at(clock, "10:00")
    round_at(clock, "11:00")
    (work / "api/broken").unlink()
    round_at(clock, "12:00")

    assert titles(clock) == ["ping", "job: 2 completed, 1 failed", "job: 3 completed", "ping"]
    assert told(clock)[2].body.startswith("job@api has recovered")


def test_one_directory_run_by_hand_is_told_as_any_run(clock, work):
    clock.save("job", "false", cwd="~/work/*")
    run = run_control.run_now(clock.app, "job@cli", clock.now)
    clock.run_through(None)

    assert [(each.title, each.run_id) for each in told(clock)] == [
        ("Runbell: job@cli failed (error)", run.id)
    ]


def test_a_round_whose_last_run_is_cancelled_still_ends(clock, work):
    clock.save("job", "false", cwd="~/work/*", schedule="@hourly")
    clock.save("digest", after="{task: job, on: failed}")
    clock.run_through("09:00")
    run_control.cancel(clock.app, history.pending_of(clock.app.db, "job@web").id, clock.now)
    clock.run_through(None, None)

    assert (titles(clock), clock.story("digest")) == (["job: 2 failed"], ["09:00 completed"])


def test_a_long_wait_holds_back_the_follower_and_not_the_news(clock, work):
    clock.save("job", "false", cwd="~/work/*", schedule="@hourly")
    clock.save("digest", after="{task: job, on: any}")
    clock.tick("09:00")
    runs.wait(clock.app.db, history.pending_of(clock.app.db, "job@web"), Reason.USAGE_LIMIT)
    clock.settle()
    assert (titles(clock), clock.runs("digest")) == (["job: 2 failed, 1 waiting"], [])

    clock.run_through(None, None)
    assert (titles(clock)[1:], clock.story("digest")) == (["job: 3 failed"], ["09:00 completed"])


def test_a_broken_file_and_the_end_are_told_once_for_all(clock, work):
    clock.save("short", cwd="~/work/*", schedule="@hourly", max_runs=1)
    clock.save("broken", cwd="~/work/*", schedule="@hourly").write_text("no frontmatter")
    round_at(clock, "09:00")

    assert sorted(titles(clock)) == ["broken cannot run", "short is done"]


def test_a_follower_starts_once_with_every_answer_and_may_follow_one_directory(clock, work):
    (work / "cli/broken").touch()
    clock.save("job", ANSWER, cwd="~/work/*", schedule="@hourly")
    clock.save("digest", 'cat "$RUNBELL_INPUT_FILE"', after="job")
    clock.save("deploy", 'cat "$RUNBELL_INPUT_FILE"', after="job@api")
    round_at(clock, "09:00")

    (digest,) = answers_of(clock, "digest")
    assert digest.startswith(
        "## job@api (completed)\n\nanswer of api\n\n## job@cli (failed)\n\nanswer of cli\n"
    )
    assert digest.endswith("## job@web (completed)\n\nanswer of web")
    assert answers_of(clock, "deploy") == ["answer of api"]


def test_a_round_is_one_of_the_answers_that_a_list_waits_for(clock, work):
    clock.save(
        "job", ANSWER, cwd="~/work/*", only_if="test ! -e ../skip -o $PWD != ~/work/web", schedule="@hourly"
    )
    (work / "skip").touch()
    clock.save("other", "echo other", schedule="30 9 * * *")
    clock.save("digest", 'cat "$RUNBELL_INPUT_FILE"', after="[job, other]")
    round_at(clock, "09:00")
    assert clock.runs("digest") == []
    clock.run_through("09:30", None)

    (digest,) = answers_of(clock, "digest")
    assert [name for name in ("of api", "of cli", "of web", "other") if name in digest] == [
        "of api",
        "of cli",
        "other",
    ]


def test_a_long_answer_crowds_out_no_other():
    text = joined_within(["é" * 500, "short", "x" * 500], 200)

    assert (len(text.encode()) <= 200, text.count("[cut]"), "\n\nshort\n\nxxx" in text) == (True, 2, True)
