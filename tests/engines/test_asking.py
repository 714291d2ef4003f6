"""Which commands wait for a person, as the guard judges them."""

import json
from pathlib import Path

import pytest

from runbell.base.errors import BadInput
from runbell.engines.guard.judge import judge
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Request
from runbell.task.ceiling import Ceiling
from runbell.task.file import parse_task
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from tests.user import task_text

PUSHING = ("git push*",)


@pytest.fixture
def asked(tmp_path):
    """Makes the calls, and returns which went through and what waits."""

    def after(*calls, preset="workspace", **answers):
        task = Task(schedule="manual", permissions=Permissions(preset, ask_commands=PUSHING))
        place = {"cwd": tmp_path, "scratch": tmp_path, "program": Path("agent"), "env": {}}
        guard = Guard(
            Request(name="a", task=task, prompt="", **place, **answers), {"Bash": ("command", ["command"])}
        )
        policy = json.loads(guard.path.read_text())
        calls = [{"command": call} if isinstance(call, str) else call for call in calls]
        return [not judge(policy, "Bash", call) for call in calls], [
            each.command for each in guard.refusals()
        ]

    return after


@pytest.mark.parametrize(
    "line", ["git push", "make && git -C . push origin", "sh -c 'git push'", "env A=b /usr/bin/git push"]
)
def test_the_whole_line_waits_however_the_command_is_wrapped_and_so_does_all_after_it(asked, line):
    assert asked("git status", line, "ls") == ([True, False, False], [line])


@pytest.mark.parametrize(
    "line", ["git push --force", "git push\nrm -r x", "git push \x1b[2K", "git push " + "x" * 1000]
)
def test_what_is_denied_or_cannot_be_shown_whole_is_not_asked(asked, line):
    assert asked(line, "ls") == ([False, True], [])


def test_an_allowed_line_runs_once_even_under_a_narrow_preset(asked):
    assert asked("git push", "git push", preset="edit", allowed_commands=("git push",)) == (
        [True, False],
        ["git push"],
    )


def test_leave_is_for_one_line_in_one_directory(asked, tmp_path):
    elsewhere = {"command": "git push", "workdir": "sub"}
    assert asked(elsewhere, allowed_commands=("git push",)) == ([False], [f"cd {tmp_path}/sub && git push"])


def test_a_refused_line_is_not_asked_again(asked):
    assert asked("git push", "ls", refused_commands=("git push",)) == ([False, True], [])


@pytest.mark.parametrize("written", ['"git push, git tag"', '"!git push"', '"Bash(git push:*)"'])
def test_a_pattern_that_would_match_nothing_is_refused(written):
    with pytest.raises(BadInput, match="ask_commands"):
        parse_task(
            task_text("x", engine="codex", permissions=f"{{ask_commands: [{written}]}}"), Path("a.md"), {}
        )


def test_an_agent_needs_approval_to_drop_the_usual_asking():
    usual = Task(schedule="manual", permissions=Permissions(ask_commands=PUSHING))
    assert Ceiling("workspace", None, usual).excess(Task(schedule="manual")) == [
        "`permissions.ask_commands` no longer asks"
    ]


def test_check_warns_where_allowing_would_be_in_vain(user):
    user.install("bwrap")
    user.save(
        "job", engine="codex", permissions='{preset: confined, ask_commands: ["git push*", "sudo *", "rm *"]}'
    )
    warnings = [line for line in user("check").stdout.splitlines() if "ask_commands" in line]
    assert ["stays confined" in warnings[0], "also denied" in warnings[1], len(warnings)] == [True, True, 2]
