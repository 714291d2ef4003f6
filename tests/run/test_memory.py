"""`memory`: what a run is shown, and which of its changes are kept."""

import json
import re
from functools import partial

import pytest

from runbell.app.edits import task_edits
from runbell.app.views.run_views import run_record
from runbell.engines.scripted import Call, Read, Say, Write
from tests.agents.real import PROGRAMS, on

FILE = '"$RUNBELL_MEMORY_FILE"'


def run_once(clock, script, **keys):
    clock.save("job", script, schedule="every 1h", memory="true", **keys)
    clock.now += 3600
    clock.tick()
    clock.settle()
    return run_record(clock.app, clock.runs("job")[-1], with_texts=True)


@pytest.fixture
def notes(clock):
    clock.app.home.memory.mkdir(exist_ok=True)
    (file := clock.user.home / "memory" / "job.md").write_text("one\ntwo\nthree\n")
    return file


@pytest.fixture
def note_taker(agent, monkeypatch):
    """A step may be a function of the path that the latest prompt gives for the notes."""

    def as_the_prompt_says(request, take_step=agent.model.take_step):
        step = take_step(request)
        file = re.findall(r"write to (\S+) with", json.dumps(agent.model.turns[0]))[-1]
        return step(file) if callable(step) else step

    monkeypatch.setattr(agent.model, "take_step", as_the_prompt_says)


@pytest.mark.agents
@on(*PROGRAMS, "builtin-google")
def test_an_agent_starts_its_notes_and_is_shown_them_and_changes_them(agent, note_taker):
    def change(file):
        edit = Call("edit", {"path": file, "old_str": "A heron at {{date}}.", "new_str": "鷺 again."})
        return edit if agent.name == "copilot" else Write(file, "鷺 again.\n")

    agent.user.install("bwrap", package="bubblewrap")
    start = partial(Write, text="A heron at {{date}}.\n")
    first = agent.run(start, Say("Noted."), memory="true", permissions="confined", worktree="true")
    assert (first["status"], first["denials"], first["commit"]) == ("completed", [], None)

    def beside(file):
        return Write(f"{file}.more", "x")

    second = agent.run(Read, change, beside, Say("Noted."), memory="true", permissions="read_only")
    assert (second["status"], len(second["denials"])) == ("completed", 1)
    assert "A heron at {{date}}." in json.dumps(agent.model.turns[0])
    assert (agent.user.home / "memory" / "job.md").read_text() == "鷺 again.\n"
    assert second["memory_diff"].splitlines()[1:] == ["-A heron at {{date}}.", "+鷺 again."]


@pytest.mark.agents
@on("claude", "qwen")
def test_notes_made_before_a_question_are_kept_and_the_reply_adds_to_them(agent, note_taker):
    rules = "{preset: %s, questions: true}" % ("read_only" if agent.name == "qwen" else "edit")
    asked = agent.run(partial(Write, text="one\n"), Say("QUESTION: Red?"), memory="true", permissions=rules)
    assert (asked["reason"], (file := agent.user.home / "memory/job.md").read_text()) == ("question", "one\n")
    answered = agent.reply(asked, "Yes.", Read, partial(Write, text="one\nred\n"), Say("Noted."))
    assert (answered["status"], file.read_text()) == ("completed", "one\nred\n")


def test_each_run_reads_what_the_last_left(clock):
    script = f"cat {FILE}; echo $RUNBELL_RUN >> {FILE}"
    assert [run_once(clock, script).output for _ in range(3)] == ["", "1\n", "1\n2\n"]
    assert "+3" in clock.user("show", "job").stdout
    assert "~/.runbell/memory/job.md" in clock.user("get", "job").stdout
    assert "memory_diff" not in clock.user.json("runs")[0]


@pytest.mark.parametrize(
    ("script", "keys", "why"),
    [
        (f": > {FILE}; exit 1", {}, "did not complete"),
        (f": > {FILE}", {"verify": "'false'"}, "did not complete"),
        (f"printf %20000s x >> {FILE}", {}, "more than the limit of 20,000"),
        (f"/bin/rm {FILE}", {}, "cannot be read"),
        (f"echo key > ~/key; /bin/ln -sf ~/key {FILE}", {}, "a link"),
        (f"printf '\\377' > {FILE}", {}, "not UTF-8"),
    ],
)
def test_a_run_that_fails_or_spoils_the_notes_leaves_them_as_they_were(clock, notes, script, keys, why):
    run = run_once(clock, script, **keys)
    assert notes.read_text() == "one\ntwo\nthree\n"
    assert why in run.notes[-1]
    assert ("-two" in (run.memory_diff or "")) == (run.status == "failed")


def test_an_edit_made_during_a_run_is_kept_beside_the_runs(clock, notes):
    person = f"printf 'mine\\none\\ntwo\\nthree\\nlast\\n' > '{notes}'"
    run_once(clock, f"{person}; printf 'one\\n2\\nthree\\nfour\\n' > {FILE}")
    assert notes.read_text() == "mine\none\n2\nthree\nlast\nfour\n"


def test_notes_saved_on_windows_read_the_same_and_are_left_alone(clock, notes):
    notes.write_bytes(saved := "\ufeffone\r\ntwo".encode())
    run = run_once(clock, f"cat {FILE}")
    assert (run.output, run.memory_diff, notes.read_bytes()) == ("one\ntwo\n", None, saved)


@pytest.mark.parametrize(
    ("saved", "fix"),
    [("one".encode("utf-16"), "as UTF-8"), (b"x" * 20_001, "Shorten it")],
    ids=["utf-16", "long"],
)
def test_notes_that_cannot_be_used_block_the_run(clock, notes, saved, fix):
    notes.write_bytes(saved)
    run = run_once(clock, "echo ran")
    assert (run.status, run.output, notes.read_bytes()) == ("blocked", "", saved)
    assert str(notes) in run.error
    assert fix in run.error


@pytest.mark.parametrize("fate", ["move", "delete"])
def test_the_notes_follow_their_task_also_during_a_run(clock, notes, fate):
    gate = clock.user.project / "go"
    clock.save(
        "job",
        f"until [ -e '{gate}' ]; do sleep 0.02; done; echo four >> {FILE}",
        memory="true",
        schedule="every 1h",
    )
    clock.tick("09:00")
    if fate == "move":
        task_edits.move(clock.app, "job", "other", clock.now)
    else:
        task_edits.delete(clock.app, "job", clock.now)
    gate.touch()
    clock.settle()
    left = {file.name: file.read_text() for file in notes.parent.iterdir()}
    assert left == ({"other.md": "one\ntwo\nthree\nfour\n"} if fate == "move" else {})
