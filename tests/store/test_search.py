"""`runs --search`: what words find, through every way in."""

import pytest

from runbell.app.runs import retention
from runbell.base.vocabulary import Status, Trigger
from runbell.run.spec import Result
from runbell.store import history, runs

ANSWERS = {
    "english": "Two \x1b[31mtimeouts\x1b[0m in test_login.py: connection refused. A café, NOT a bar.",
    "other": "The peer refused the connection.",
    "tokyo": "東京都の天気は晴れ。Go言語のﾃｽﾄが３件失敗しました。",
    "book": "今日、本を読んだ。",
    "korean": "서울에서 만나요",
}


def record(db, task, output="", error=None):
    run_id = runs.add_pending(db, task, trigger=Trigger.MANUAL, scheduled_at=1e9, not_before=1e9)
    unset = dict.fromkeys(("model", "session_name", "session_id", "writes_in"))
    runs.start(db, history.get(db, run_id), now=1e9, engine="shell", **unset)
    status = Status.FAILED if error else Status.COMPLETED
    result = Result(status=status, output=output, error=error, prompt="a prompt", finished_at=1e9)
    runs.finish(db, history.get(db, run_id), result, unread=False)


@pytest.fixture
def app(clock):
    for task, answer in ANSWERS.items():
        record(clock.app.db, task, answer)
    record(clock.app.db, "broken", error="The disk <b>is</b> full.")
    return clock.app


def found(app, words, **more):
    return [run.task for run in history.page(app.db, history.Filter(words=words, **more), 20)]


def test_words_find_the_runs_that_hold_them_all(app):
    expected = {
        "TIMEOUT": ["english"],
        '"timeout"': [],
        "refused connection": ["other", "english"],
        '"connection refused"': ["english"],
        "“connection refused”": ["english"],
        "refused peer": ["other"],
        "test_login.py": ["english"],
        "cafe": ["english"],
        "disk": ["broken"],
        "prompt": [],
        "晴": ["tokyo"],
        "天気": ["tokyo"],
        "気天": [],
        "東京\u3000失敗": ["tokyo"],
        "テスト": ["tokyo"],
        "3件": ["tokyo"],
        "ｇｏ言語": ["tokyo"],
        "本": ["book"],
        "日本": [],
        "今日、本": ["book"],
        "서울": ["korean"],
        "cafe NOT bar": ["english"],
        "peer OR disk": [],
        "-peer: (refused* ^": ["other"],
        'peer"\0': ["other"],
        "* ?": [],
    }
    assert {words: found(app, words) for words in expected} == expected
    assert found(app, "refused", task="other") == ["other"]
    newest, older = (history.page(app.db, history.Filter(words="refused"), 1, before) for before in (None, 2))
    assert [run.task for run in (*newest, *older)] == ["other", "english"]
    assert found(app, "the", status="failed") == ["broken"]


def test_a_forgotten_run_leaves_nothing_in_the_index(app):
    retention.forget(app, history.recent(app.db, "other", 1))
    assert app.db.execute("SELECT count(*) FROM run_words WHERE run_words MATCH 'peer'").fetchone() == (0,)


def test_the_command_shows_where_the_words_were_found(app, clock):
    record(app.db, "long", "Filler.\n" * 500 + "The heron has come back.\n" + "More filler.\n" * 500)
    assert "The heron has come back." in clock.user("runs", "--search", "Heron").stdout
    (run,) = clock.user.json("runs", "broken", "--search", "disk")
    assert run["excerpt"] == "The disk <b>is</b> full."
    assert "No run's answer or error" in clock.user("runs", "broken", "--search", "heron").stdout
    assert "no task named" in clock.user("runs", "brokn", "--search", "disk", expect=2).stderr
