"""What only a terminal gets: answers laid out, and a count of the seconds in a long wait."""

import click
import pexpect
import pytest

from runbell.cli.markdown import laid_out
from runbell.engines.scripted import Say
from tests.agents.real import on
from tests.user import PROGRAM

ANSWER = "## Result\n\n**Two** tests fail in `a.py`.\n\n- first\n- second"


def terminal(user, *arguments):
    return pexpect.spawn(str(PROGRAM), list(arguments), env=user.env, encoding="utf-8", timeout=120)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (ANSWER, "Result\n\nTwo tests fail in a.py.\n\n • first\n • second"),
        ("**a**\nb <name> [bold]c[/bold] &#x202e;", "a\nb <name> [bold]c[/bold] &#x202e;"),
        (r"**a** __init__.py src/*.py, b/*.py 2*3*4 C:\_x", r"a __init__.py src/*.py, b/*.py 2*3*4 C:\_x"),
        ("[the docs](https://example.com/x)", "the docs (https://example.com/x)"),
        ("```sh\n  make *all*\n```", "sh\n  make *all*"),
    ],
)
def test_markdown_is_laid_out_and_the_rest_stays_text(text, shown):
    assert click.unstyle(laid_out(text, 60)) == shown


@pytest.mark.parametrize(
    "text",
    [
        f"| a | b |\n|-|-|\n| {'1' * 80} | c |",
        "| a |\n|-|\n| b | a cell too many |",
        "404) not found\n500) broken",
        "+ added\n- removed",
        ">" * 200 + " deep",
        "|a" * 250 + "\n" + "|-" * 250 + "\n|b" * 250,
        "**a** " * 20_000,
    ],
    ids=["wide", "ragged", "renumbered", "signs", "deep", "many cells", "long"],
)
def test_what_cannot_be_laid_out_whole_stays_as_it_is(text):
    assert laid_out(text, 60) == text


@pytest.mark.agents
@on("builtin-anthropic")
def test_an_answer_is_laid_out_in_a_terminal_and_plain_in_a_pipe(agent):
    agent.user.save("job", "Test it.", engine=agent.name, cwd=agent.project)
    agent.model.play([Say(ANSWER)])
    for command in (("run", "job", "--wait"), ("show", "job"), ("logs", "job")):
        shown = terminal(agent.user, *command).read()
        assert (shown.count("\x1b[1mTwo\x1b[0m tests"), "**" in shown) == (1, False)
    assert ANSWER in agent.user("show", "job").stdout


def test_a_silent_run_shows_the_seconds_and_a_scripts_output_is_not_markdown(user):
    script = "until [ -e go ]; do sleep 0.1; done; echo '**done**'"
    user.save("job", script, cwd=user.project)
    watching = terminal(user, "run", "job", "--wait")
    watching.expect(r"Waiting for run 1 \.\.\. 2 s")
    (user.project / "go").touch()
    assert "\r\x1b[K" in watching.read().partition("**done**")[0]
    assert "**done**" in terminal(user, "show", "job").read()
