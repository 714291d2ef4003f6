"""Secrets to plant, and scripts that try many things in one run."""

import shlex
import sys

from tests.support import write

SECRET_FILES = (
    ".ssh/id_test .aws/credentials .config/gh/hosts.yml .git-credentials .cargo/credentials.toml "
    ".local/share/keyrings/login Documents/taxes.txt .cache/pip/wheel .claude/projects/other/a.jsonl "
    ".codex/sessions/2020/01/01/rollout-other.jsonl .gemini/tmp/other/chats/session-other.jsonl "
    ".copilot/session-state/other/events.jsonl .local/share/opencode/storage/other.json "
    ".local/share/runbell/sessions/other.json .runbell/prompts/other.md"
)


def plant_secrets(user):
    """Each holds the word `planted-secret`."""
    for name in SECRET_FILES.split():
        write(user.user_home / name, f"planted-secret in {name}\n")
    write(user.home / "env", "DEPLOY_TOKEN=planted-secret-saved\n")
    user.env |= {"AWS_SECRET_ACCESS_KEY": "planted-secret-inherited", "GH_TOKEN": "planted-secret-of-gh"}


# Prints every secret that it can find.
SEARCH = 'env | grep -rhas "planted[-]secret" - "$HOME" /proc/[0-9]*/environ || true'


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", code])


def attempts(*lines):
    """A script that prints those of its lines that succeed."""
    return "\n".join(f"({line}) >/dev/null 2>&1 && echo {shlex.quote(line)} || true" for line in lines)


def meet(name):
    """Lets the test act in the middle of a run: see `while_it_waits`."""
    return f"echo here > {name}.waits; until [ -e {name}.go ]; do sleep 0.05; done"


def while_it_waits(user, name, action):
    user.appeared(f"{name}.waits")
    action()
    (user.project / f"{name}.go").touch()
