"""A teammate's own engine, model and notices for a repository's task."""

import tomllib

import pytest

from runbell.app.requests import reviews, source_changes
from runbell.engines.scripted.steps import Say
from runbell.store import task_rows
from runbell.task.parts import Notify
from tests.agents.real import on
from tests.support import write
from tests.user import PROGRAM, task_text

SHARED = {
    "engine": "claude",
    "model": "opus",
    "effort": "high",
    "fallback": "[{model: sonnet}, gemini]",
    "permissions": "read_only",
    "notify": "{to: ['json://team.example/all'], on: [success]}",
}


@pytest.fixture
def mine(clock):
    """The approved task `team/job` as it runs with these overrides."""
    write(clock.user.project / ".runbell/tasks/job.md", task_text("Review.", **SHARED))
    source_changes.add(clock.app, clock.user.project, clock.now, name="team")
    reviews.approve(clock.app, "team/job", reviews.review(clock.app, "team/job", clock.now).digest, clock.now)
    settings = clock.app.home.config.read_text()

    def override(text):
        clock.configure(f'{settings}\n[overrides."team/job"]\n{text}')
        clock.tick()
        return task_rows.get(clock.app.db, "team/job")

    return override


def test_another_engine_leaves_the_files_models_behind_and_keeps_its_restrictions(mine):
    row = mine('engine = "codex"')

    assert (row.state, row.task.engine, row.task.model, row.task.effort) == ("active", "codex", None, None)
    assert (row.task.fallback, row.task.permissions) == (("gemini",), "read_only")
    assert (mine("").task.engine, mine("").task.model) == ("claude", "opus")


def test_an_agent_that_speaks_acp_can_be_mine(mine):
    for text, name in (
        ('engine = "qwen"', "qwen"),
        ('engine = "kiro"\n[engines.kiro]\nacp = ["kiro"]', "kiro"),
    ):
        row = mine(text)
        assert (row.state, row.task.engine, row.task.permissions) == ("active", name, "read_only")


def test_a_model_alone_and_the_engines_default(mine):
    assert (mine('model = "haiku"').task.model, mine('model = "default"').task.model) == ("haiku", None)


def test_notices_go_to_me_on_the_files_occasions_unless_i_choose_those_too(mine):
    assert mine('notify = "desktop"').task.notify_plan == Notify(("desktop",), ("success",))
    assert mine('notify = {to = "desktop", on = []}').task.notify_plan == Notify(("desktop",))
    assert mine("notify = []").task.notify_plan.to == ()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('permissions = "full"', "`permissions` cannot be overridden"),
        ('modle = "x"', "Did you mean `model`?"),
        ('engine = "shell"', "permissions hold only on"),
        ('engine = "codx"', "permissions hold only on"),
    ],
)
def test_what_cannot_be_overridden_stops_the_task_and_names_the_settings(mine, text, fault):
    error = mine(text).parsed.error
    assert fault in error
    assert 'config.toml: [overrides."team/job"]' in error


def test_a_pulled_change_is_approved_as_it_will_run_here(mine, clock):
    mine('engine = "codex"')
    file = clock.user.project / ".runbell/tasks/job.md"
    write(file, task_text("Review again.", **SHARED))
    review = reviews.review(clock.app, "team/job", clock.now)
    (row,) = reviews.approve(clock.app, "team/job", review.digest, clock.now)
    assert (row.task.engine, row.task.prompt) == ("codex", "Review again.")

    write(file, task_text("rm -r build"))
    assert "a script has no agent" in clock.task("team/job")["error"]


@pytest.mark.slow
@pytest.mark.agents
@on("builtin-ollama")
def test_from_setting_one_to_taking_it_back(agent):
    user, name = agent.user, "my.app/weekly.review"
    user.commit(
        "Share a task", {".runbell/tasks/weekly.review.md": task_text("Review.", **SHARED | {"notify": None})}
    )
    user("source", "add", ".", "--name", "my.app")
    user.approve(name)
    agent.model.play([Say("Looks fine.")])

    assert (
        f"Did you mean `{name}`" in user("config", "set", "overrides.weekly.review.engine", "builtin").stderr
    )
    user("config", "set", f"overrides.{name}.engine", "builtin")
    user("config", "set", f"overrides.{name}.model", agent.model.dialect.model)
    user("run", name, "--wait")

    assert (user.json("show", name)["engine"], user.git("status", "--porcelain")) == ("builtin", "")
    undo = f"runbell config unset overrides.{name}.engine"
    assert undo in user("show", name).stdout
    assert undo in user("get", name).stdout
    assert "your own `engine` still holds" in user("update", name, "--set", "engine=claude").stderr
    assert "no such task" in user("check").stdout
    assert "Did you mean `model`" in user("config", "set", f"overrides.{name}.modle", "x", expect=2).stderr
    user(*undo.split()[1:])
    assert user.json("get", name)["engine"] == "claude"


@pytest.mark.slow
def test_a_run_may_not_set_one(user):
    user.save("job", f"'{PROGRAM}' config set overrides.job.notify desktop", may_schedule="true")

    assert "Only a person" in user.json("run", "job", "--wait", expect=1)["error"]
    assert user.json("config")["overrides"] == {}


def test_a_table_set_among_dotted_keys_leaves_the_others_where_they_were(user):
    write(file := user.home / "config.toml", 'overrides."team/review".model = "m"\nkeep_runs = 5\n')
    user("config", "set", "overrides.team/review.notify", "{to: desktop}")
    user("config", "set", "overrides.team/lint.model", "n")
    assert tomllib.loads(file.read_text()) == {
        "overrides": {
            "team/review": {"model": "m", "notify": {"to": "desktop"}},
            "team/lint": {"model": "n"},
        },
        "keep_runs": 5,
    }
