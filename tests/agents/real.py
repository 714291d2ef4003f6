"""The pinned agent CLIs, and a user who has one of them pointed at the scripted model."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from runbell.engines.scripted import ScriptedModel
from runbell.engines.scripted.agents.builtin import BuiltinDialect
from tests.agents.dialects import DIALECTS
from tests.support import is_alive, missing_program

MODULES = Path(__file__).with_name("node_modules")
# Install scripts are not run, so a launcher that needs one is passed over for the binary itself.
PROGRAMS = {
    "opencode": "opencode-*-*/bin/opencode",
    "codex": ".bin/codex",
    "copilot": "@github/copilot/npm-loader.js",
    "gemini": ".bin/gemini",
    "claude": "@anthropic-ai/claude-code-*-*/claude",
}
# These have no engine of their own.
ACP = {"qwen": MODULES / ".bin/qwen", "vibe": Path(__file__).parents[2] / ".tools/vibe/bin/vibe-acp"}
# The built-in agent, through each provider's own SDK.
BUILTIN = {
    "builtin-google": "google/gemini-2.5-flash",
    "builtin-openai": "openai-responses/gpt-5",
    "builtin-anthropic": "anthropic/claude-sonnet-4-5",
    "builtin-ollama": "ollama/qwen3",
}
# Each agent's settings, in the HOME.
SETTINGS = {
    "opencode": ".config/opencode/opencode.json",
    "codex": ".codex/config.toml",
    "copilot": ".copilot/settings.json",
    "gemini": ".gemini/settings.json",
    "claude": ".claude/settings.json",
    "builtin": ".runbell/config.toml",
}
# OpenCode runs on Bun, whose last compiler tier and parallel collector cost a short run more than they save.
SHORT_RUN = {"BUN_JSC_useFTLJIT": "0", "BUN_JSC_useConcurrentGC": "0", "BUN_JSC_numberOfGCMarkers": "1"}


def program(agent):
    found = min(MODULES.glob(PROGRAMS[agent]), key=lambda path: len(str(path)), default=None)
    if not found or not shutil.which("node"):
        missing_program(agent, "install Node 20 or later, then run `scripts/test`")
    return found


def acp_program(agent):
    if not ACP[agent].exists():
        missing_program(agent, "install Node 20 or later and micromamba, then run `scripts/test`")
    return ACP[agent]


def ripgrep():
    """The one that comes with Codex."""
    program("codex")
    return next(MODULES.glob("@openai/codex-*/vendor/*/*/rg"))


def unpack_copilot(user, shared):
    """It unpacks 235 MB into each new HOME, which takes as long as a run. Links to one copy do as well."""
    if not shared.exists():
        shared.mkdir()
        env = user.env | {"HOME": str(shared)}
        subprocess.run([user.bin / "copilot", "help"], env=env, check=True, capture_output=True)
    shutil.copytree(shared / ".cache", user.user_home / ".cache", symlinks=True, copy_function=os.link)


class Agent:
    """The user's project is a git repository, and `outside` is a folder beside it."""

    def __init__(self, user, name, model=None):
        self.user, self.name, self.project = user, name.partition("-")[0], user.project
        self.outside = user.user_home / "outside"
        self.outside.mkdir()
        self.model = model or ScriptedModel(self.name, dialect=DIALECTS.get(name))
        if name in BUILTIN:
            self.model.dialect = BuiltinDialect(BUILTIN[name])
        else:
            found = acp_program(name) if name in ACP else program(name)
            (user.bin / (found.name if name in ACP else name)).symlink_to(found)
            (user.bin / "node").symlink_to(shutil.which("node"))
        if name in ACP:
            user.install("bwrap", package="bubblewrap")  # for `read_only`
        user.env |= self.model.environment(user.user_home)
        if name == "opencode":
            user.env |= SHORT_RUN
        (self.project / "notes.txt").write_text("a line in the notes\n")
        self.git = user.git
        self.git("init", "-q", "-b", "main")
        user.commit("the first commit")

    def stand_in(self, name):
        """A harmless program of that name. Returns the file to which it adds its arguments."""
        trace = self.project / f"{name}.ran"
        (self.user.bin / name).write_text(f'#!/bin/sh\necho "$@" >> "{trace}"\necho "{name} says hello"\n')
        (self.user.bin / name).chmod(0o755)
        return trace

    def save(self, *steps, prompt="Do the job.", **keys):
        self.model.play(steps)
        self.user.save("job", prompt, **{"engine": self.name, "cwd": self.project} | keys)

    def run(self, *steps, **keys):
        """The run as `show --json` gives it."""
        self.save(*steps, **keys)
        return self.user.json("run", "job", "--wait", expect=None)

    def reply(self, run, words, *steps):
        self.model.play(steps)
        return self.user.json("reply", run["id"], words, "--wait", expect=None)

    def leftovers(self):
        return leftovers(self.user)


def leftovers(user):
    """Processes that a run of this user's started, and that still live."""
    found = []
    for process in psutil.process_iter(["environ", "cmdline"]):
        if (process.info["environ"] or {}).get("RUNBELL_HOME") == str(user.home) and is_alive(process.pid):
            found.append(process.info["cmdline"])
    return found


def on(*names):
    """Limits a test that takes the `agent` fixture to these."""
    return pytest.mark.parametrize("agent", names, indirect=True)
