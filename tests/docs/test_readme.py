"""A new user's first hour: the README's commands, typed in order, with a real agent."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pexpect
import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import PROGRAMS, on
from tests.support import write

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text().replace("\\\n", " ")


def fresh_clone(user):
    """Its folder, and the environment to run its scripts in."""
    clone, uv = user.user_home.with_name("my clone"), shutil.which("uv") or ROOT / ".tools/bin/uv"
    for folder in ("src", "scripts"):
        shutil.copytree(ROOT / folder, clone / folder)
    for file in ("pyproject.toml", "requirements.lock", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, clone)
    user.install("dirname")
    (user.bin / "python3").symlink_to(sys._base_executable)
    (user.bin / "uv").symlink_to(uv)
    for_uv = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "SSL_CERT_"))}
    for_uv["UV_CACHE_DIR"] = subprocess.check_output([uv, "cache", "dir"], text=True).strip()
    shutil.rmtree(user.home)
    return clone, user.env | for_uv


def quickstart_in_a_clone(user, cloned=None):
    """It starts with few packages, so this shows that they are enough. Returns what it printed."""
    clone, env = cloned or fresh_clone(user)
    options = {"env": env, "cwd": user.project, "capture_output": True, "text": True}

    done = subprocess.run([clone / "scripts/quickstart"], **options)
    assert not done.returncode, done.stdout + done.stderr
    assert "could not be used" not in done.stdout
    assert "Traceback" not in (user.home / "daemon.log").read_text()
    assert not subprocess.run([clone / ".venv/bin/runbell", "mcp"], input="", **options).returncode
    return done.stdout


@pytest.mark.slow
def test_the_quickstart_works_without_an_agent_after_ctrl_c_a_failed_install_and_a_move(user):
    clone, env = fresh_clone(user)
    script, heed_ctrl_c = clone / "scripts/quickstart", partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    terminal = pexpect.spawn(
        shlex.quote(str(script)),
        env=env,
        cwd=user.project,
        encoding="utf-8",
        timeout=300,
        preexec_fn=heed_ctrl_c,
    )
    terminal.expect("Scheduling")
    terminal.sendintr()
    shown = terminal.read()
    assert ("Run this script again" in shown, "Traceback" in shown) == (True, False), shown
    assert not [*user.tasks.glob("*.md")]

    offline = env | {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    failed = subprocess.run([script], env=offline, cwd=user.project, capture_output=True, text=True)
    assert (bool(failed.returncode), "Run this script again" in failed.stderr) == (True, True)

    assert "This is a plain shell job" in quickstart_in_a_clone(user, (clone, env))

    moved = clone.rename(clone.with_name("moved"))
    subprocess.run(
        [sys._base_executable, moved / "scripts/install.py", "--no-compile-bytecode"], env=env, check=True
    )
    assert not subprocess.run([moved / ".venv/bin/runbell", "--version"], env=env).returncode


@pytest.mark.agents
@on("builtin-anthropic")
def test_the_quickstart_installs_the_built_in_agent_before_it_is_tried(agent):
    agent.model.play([Say("One commit so far.")])
    assert "One commit so far." in quickstart_in_a_clone(agent.user)


@pytest.mark.agents
@on(*PROGRAMS)
def test_the_readmes_commands_work_in_order(agent):
    user = agent.user
    user.install("make")
    user.install("bwrap", package="bubblewrap")
    user.commit("tests", {"Makefile": "test:\n\tcat notes.txt\n"})
    agent.model.play([Say("One commit so far.")])
    assert "One commit so far." in quickstart_in_a_clone(user)

    (user.user_home / "projects").mkdir()
    (user.user_home / "projects/my-app").symlink_to(user.project)
    write(user.tasks / "lint.md", re.findall(r"(?s)```markdown\n(.*?)```", README)[0])
    for line in re.findall(r"(?m)^runbell (.+)", README):
        words = shlex.split(line, comments=True)
        if words[0] == "inbox":  # the night passes
            agent.model.play([Run("echo tidier > notes.txt"), Say("Tidied."), Say("It has none.")])
            user("run", "lint", "--wait")
        if words[0] != "service":  # tests/service has a systemd for it
            done = user(*words)
            print(f"$ runbell {line}\n{done.stdout}{done.stderr}")

    assert user.json("show", "standup")["output"] == "One commit so far."
    user("apply", "lint")
    assert (agent.project / "notes.txt").read_text() == "tidier\n"
