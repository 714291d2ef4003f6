"""What "Allow and run again" leaves when it cannot run again."""

import json

import pytest

from runbell.app.requests import grants, run_control
from runbell.app.runs.runner import attempt_folder
from runbell.base.errors import RunbellError


@pytest.fixture
def denied(clock):
    """A run that has ended with a denial."""
    clock.save_held("job")
    run_control.run_now(clock.app, "job", clock.now)
    clock.tick()
    clock.release("job")
    (clock.user.project / "job.go").unlink()
    denial = {"tool": "bash", "target": "ls", "allow_with": "permissions: {preset: full, sandbox: false}"}
    clock.user.execute("UPDATE runs SET denials = ?", json.dumps([denial]))
    return clock.runs()[0]


def start_another(clock):
    run_control.run_now(clock.app, "job", clock.now)
    clock.tick()


def move_it_to_another_machine(clock):
    clock.save_held("job", hosts="[elsewhere]")


def make_it_a_run_of_an_earlier_version(clock):
    spec = attempt_folder(clock.app.home, clock.runs()[0]).spec
    spec.write_text(spec.read_text().replace('"has_exact_grants":true,', ""))


@pytest.mark.parametrize(
    "hinder", [start_another, move_it_to_another_machine, make_it_a_run_of_an_earlier_version]
)
def test_the_task_is_unchanged_when_it_cannot_run_again(clock, denied, hinder):
    hinder(clock)
    before = (clock.user.tasks / "job.md").read_text()

    with pytest.raises(RunbellError):
        grants.allow_and_run(clock.app, denied, 0, clock.now)

    assert (clock.user.tasks / "job.md").read_text() == before


def test_the_grant_is_taken_back_when_the_run_cannot_be_recorded(clock, denied):
    before = (clock.user.tasks / "job.md").read_text()
    clock.user.execute(
        "CREATE TRIGGER full BEFORE INSERT ON runs BEGIN SELECT raise(ABORT, 'disk full'); END"
    )

    with pytest.raises(Exception, match="disk full"):
        grants.allow_and_run(clock.app, denied, 0, clock.now)
    assert (clock.user.tasks / "job.md").read_text() == before

    clock.user.execute("DROP TRIGGER full")
    assert grants.allow_and_run(clock.app, denied, 0, clock.now).status == "pending"
    assert "preset: full" in (clock.user.tasks / "job.md").read_text()
