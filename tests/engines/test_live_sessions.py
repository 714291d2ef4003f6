"""Prompts queued into sessions that a terminal owns, and runs opened in a terminal."""

import json
import re
import socket
import subprocess
import time

import pexpect
import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import on
from tests.support import outcome, wait_for
from tests.user import PROGRAM

pytestmark = pytest.mark.agents

# What a real terminal answers when it is asked where its cursor is, and what it can do.
REPLIES = {"\x1b[6n": "\x1b[1;1R", "\x1b[c": "\x1b[?62c", "\x1b[0c": "\x1b[?62c"}


class Terminal:
    def __init__(self, agent, *argv):
        env = agent.user.env | {"TERM": "xterm-256color"}
        program, *arguments = map(str, argv)
        self.child = pexpect.spawn(
            program,
            arguments,
            env=env,
            cwd=agent.project,
            dimensions=(50, 140),
            encoding="utf-8",
            codec_errors="replace",
        )
        self.shown = ""

    def wait_until(self, condition, what):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, (
                f"Gave up waiting for {what}: {self.shown.replace('─', '')[-1500:]}"
            )
            try:
                data = self.child.read_nonblocking(65536, 0.1)
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                pytest.fail(f"It ended before {what}: {self.shown.replace('─', '')[-1500:]}")
            self.child.write("".join(reply for question, reply in REPLIES.items() if question in data))
            self.shown += re.sub(r"\x1b\[[0-9;?>]*[ -/]*[@-~]|\s", "", data)

    def wait_to_see(self, text):
        self.wait_until(lambda: text.replace(" ", "") in self.shown, repr(text))


def trust_project(agent):
    """What a person has answered once, at the first start."""
    home, project = agent.user.user_home, str(agent.project)
    if agent.name == "codex":
        config = home / ".codex" / "config.toml"
        text = config.read_text().replace(
            "features.plugins", "features.daemon_auto_start = false\nfeatures.plugins"
        )
        text += '[notice.model_migrations]\n"gpt-5.5" = "gpt-6-sol"\n'
        config.write_text(f'{text}[projects."{project}"]\ntrust_level = "trusted"\n')
    elif agent.name == "copilot":
        (home / ".copilot" / "config.json").write_text(json.dumps({"trustedFolders": [project]}))
    elif agent.name == "gemini":
        (home / ".gemini" / "trustedFolders.json").write_text(json.dumps({project: "TRUST_FOLDER"}))
    elif agent.name == "claude":
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["scripted"]}}
        state["projects"] = {project: {"hasTrustDialogAccepted": True}}
        (home / ".claude.json").write_text(json.dumps(state))


@on("opencode", "codex", "copilot", "gemini", "claude")
def test_open_puts_the_person_into_the_runs_session(agent):
    run = agent.run(Say("The heron has landed."))
    assert run["session_id"] in agent.user("open", "job").stdout
    trust_project(agent)
    Terminal(agent, PROGRAM, "open", "job").wait_to_see("The heron has landed.")


READY = {
    "opencode": "Ask anything",
    "codex": "GPT-5.5",
    "copilot": "commands",
    "gemini": "The heron has landed.",
    "claude": "shift+tab",
}


@on(*READY)
def test_open_after_a_worktree_starts_afresh_with_the_result_and_waits_for_the_person(agent):
    run = agent.run(Run("touch made"), Say("The heron has landed."), worktree="true")
    agent.model.play([Say("Noted.")])
    trust_project(agent)
    terminal = Terminal(agent, PROGRAM, "open", "job")
    terminal.wait_to_see(READY[agent.name])
    terminal.child.write("Whatnext")
    terminal.wait_to_see("Whatnext")
    assert agent.model.turns == []

    # Again and again, since a return that follows text closely is taken for part of a paste.
    terminal.wait_until(lambda: agent.model.turns or not terminal.child.send("\r"), "the model to be asked")
    told = ("Whatnext", "The heron has landed.", run["branch"], run["commit"], str(agent.project))
    assert [text for text in told if text not in json.dumps(agent.model.turns[0])] == []


@on("codex")
def test_a_live_codex_consumes_queued_prompts_and_an_unread_one_is_an_overlap(agent):
    keys = {"deliver": "queue", "session_name": "s"}
    first = agent.run(Say("Heard."), prompt="The first prompt.", **keys)
    assert (outcome(first), first["message_id"].startswith("runbell-1-")) == (("delivered", None), True)
    assert outcome(agent.run(Say("Heard."), prompt="The lost prompt.", **keys)) == ("skipped", "overlap")
    assert (agent.model.turns, agent.leftovers()) == ([], [])
    trust_project(agent)
    terminal = Terminal(agent, agent.user.bin / "codex", "resume", "--no-daemon", first["session_id"])
    terminal.wait_to_see("Heard.")
    assert (agent.model.heard("The first prompt."), agent.model.heard("[Runbell]")) == (True, True)
    second = agent.run(
        Say("Heard again."), prompt="The second prompt.", deliver="queue", session_id=first["session_id"]
    )
    assert (outcome(second), second["session_id"]) == (("delivered", None), first["session_id"])
    terminal.wait_until(lambda: agent.model.heard("The second prompt."), "the second prompt")
    assert not agent.model.heard("The lost prompt.")
    assert outcome(agent.run(session_id=first["session_id"])) == ("blocked", "engine")


@on("codex")
def test_a_session_that_codex_lacks_fails_and_keeps_its_id(agent):
    lost = "00000000-0000-4000-8000-00000000abcd"
    run = agent.run(deliver="queue", session_id=lost)
    assert (outcome(run), run["session_id"], run["attempts"]) == (("failed", "error"), lost, 1)


@on("codex")
def test_a_delivery_with_no_reply_is_unknown_and_is_not_repeated(agent):
    session_id = agent.run()["session_id"]
    real, log = (agent.user.bin / "codex").resolve(), agent.project / "requests"
    # Passes everything on to the real Codex, and goes down when the prompt arrives.
    relay = agent.outside / "codex"
    relay.write_text(
        f"""#!/bin/bash
while read -r line; do
  case "$line" in *queue/add*) echo sent >> "{log}"; exit;; esac
  printf '%s\\n' "$line"
done | "{real}" "$@"
"""
    )
    relay.chmod(0o755)
    agent.user("config", "set", "engines.codex.program", relay)
    run = agent.run(deliver="queue", session_id=session_id)
    assert (outcome(run), run["session_id"], log.read_text()) == (("unknown", None), session_id, "sent\n")


@on("opencode")
def test_a_slot_waits_for_opencode_serve_and_then_reaches_its_session(agent):
    session_id = agent.run(Say("Ready."))["session_id"]
    port = free_port()
    agent.user("config", "set", "engines.opencode.url", f"http://127.0.0.1:{port}")
    agent.user("env", "set", "OPENCODE_SERVER_PASSWORD", stdin="open sesame")
    agent.save(
        Say("Heard."), prompt="The queued prompt.", deliver="queue", session_id=session_id, schedule="once"
    )
    wait_for(lambda: outcome(agent.user.json("show", "job")) == ("pending", "network"), "the slot to wait")
    env = agent.user.env | {"OPENCODE_SERVER_PASSWORD": "open sesame", "npm_config_fetch_retries": "0"}
    subprocess.Popen([agent.user.bin / "opencode", "serve", f"--port={port}"], env=env, cwd=agent.project)
    wait_for(lambda: agent.model.heard("The queued prompt."), "the model to hear the prompt", 200)
    run = agent.user.json("show", "job")
    assert (outcome(run), run["session_id"], agent.model.heard("Ready.")) == (
        ("delivered", None),
        session_id,
        True,
    )
    fresh = agent.run(prompt="A new session.", deliver="queue")
    assert (outcome(fresh), fresh["session_id"] != session_id) == (("delivered", None), True)
    agent.user("env", "unset", "OPENCODE_SERVER_PASSWORD")
    assert outcome(agent.run(deliver="queue")) == ("blocked", "auth")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
