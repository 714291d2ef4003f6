"""Homes that earlier releases wrote open whole."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock

from runbell.store.migrations import MIGRATIONS
from tests.promises.write_home import HOMES
from tests.support import outcome

pytestmark = pytest.mark.slow


def as_far_as(then, now):
    """`now`, without the fields that have been added since, and with `rules`, which is prose, as it was."""
    if isinstance(then, dict) and isinstance(now, dict):
        now |= {"rules": then["rules"]} if now.get("rules") else {}
        return {key: as_far_as(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def comparable(text):
    """Without where the home was, or the wording of an error after its place or of what a preset runs."""
    text = re.sub(r'"Commands: (?!any)[^"]*', '"Commands:', text)
    text = re.sub(r"(share/runbell/)[^/]+", r"\1", re.sub(r'/[^" ]*/user(?=/)', "~", text))
    return json.loads(re.sub(r'(\.md:\d+): (\\.|[^"])*', r"\1", text))


@pytest.mark.parametrize("stored", sorted(HOMES.iterdir()), ids=lambda path: path.name)
def test_a_stored_home_answers_as_it_did_and_goes_on(user, stored):
    shutil.copytree(stored / "home", user.home, dirs_exist_ok=True)
    (late,), (running,) = user.home.glob("runs/3-*/1/result.json"), user.home.glob("runs/4-*/1")
    files = {path: path.read_bytes() for path in (*user.tasks.iterdir(), user.home / "config.toml")}

    with FileLock(running / "lock"):  # as their supervisors hold them
        with FileLock(late.with_name("lock")):
            result = late.rename(user.user_home / "result")
            for question, then in comparable((stored / "answers.json").read_text()).items():
                assert as_far_as(then, comparable(user(*question.split(), "--json").stdout)) == then, question
            result.rename(late)
        assert user.json("show", "unrecorded")["output"] == "late\n"
        assert outcome(user.json("show", "running")) == ("running", None)

    assert outcome(user.json("show", "running")) == ("unknown", None)
    assert [run["task"] for run in user.json("runs", "--search", "hello")] == ["greet"]
    assert user.json("run", "greet", "--wait")["output"] == "héllo\n"
    assert {path: path.read_bytes() for path in files} == files


def test_the_current_format_has_a_stored_home():
    def format_of(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    assert len(MIGRATIONS) in map(format_of, HOMES.glob("*/home/runbell.db")), (
        "See tests/promises/write_home.py"
    )
