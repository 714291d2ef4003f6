"""Runbell recommends `confined` wherever it works, and says so when a task is not."""

import pexpect
import pytest

from tests.user import PROGRAM

pytestmark = pytest.mark.slow
CREATE = ("create", "job", "--schedule", "manual", "--prompt", "true")


@pytest.fixture
def confinable(user):
    user.install("bwrap", package="bubblewrap")
    return user


@pytest.mark.parametrize(
    ("flags", "is_said"),
    [
        ("--engine codex", True),
        ("--engine shell", True),
        ("--engine codex --permissions read_only --set verify=make", True),
        ("--engine codex --permissions read_only", False),
        ("--engine shell --permissions confined", False),
    ],
)
def test_create_says_when_a_task_is_unconfined(confinable, flags, is_said):
    said = confinable(*CREATE, *flags.split(), RUNBELL_NO_AUTOSTART="1").stderr
    assert ("It is unconfined" in said, "--permissions confined" in said) == (is_said, is_said)


def test_a_template_is_confined_where_that_works(offline_user):
    def created(name):
        return offline_user.json("create", name, "--template", "test-stability", "--engine", "codex")

    assert created("before")["permissions"] == "workspace"
    offline_user.install("bwrap", package="bubblewrap")
    rules = created("after")["permissions"]
    assert (rules["preset"], rules["allow_hosts"]) == ("confined", ["packages"])


def test_the_quickstart_offers_it_as_the_default(confinable):
    assert "config set defaults.permissions confined" in confinable("quickstart").stdout
    assert not (confinable.home / "config.toml").exists()

    place = {"env": confinable.env, "cwd": confinable.project}
    terminal = pexpect.spawn(str(PROGRAM), ["quickstart"], encoding="utf-8", timeout=120, **place)
    terminal.expect("default for your tasks")
    terminal.sendline("")
    terminal.expect(pexpect.EOF)

    assert confinable.json(*CREATE, "--engine", "shell")["permissions"] == "confined"
    assert confinable.json("run", "job", "--wait")["status"] == "completed"
