"""Each way to install Runbell, into a clean environment outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

import tests.user

ROOT = Path(__file__).parents[2]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def uv(*arguments, cwd):
    program = shutil.which("uv") or ROOT / ".tools/bin/uv"
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)
    assert not done.returncode, done.stderr


def install(kind, folder, user):
    if kind == "git":
        # A new repository, because uv cannot fetch from a shallow checkout such as CI's.
        user.git("init", "-q", repository := folder / "repository")
        user.git("--work-tree", ROOT, "add", "--all", cwd=repository)
        user.git("commit", "-qm", "Runbell", cwd=repository)
        source = f"git+{repository.as_uri()}"
    else:
        uv("build", f"--{kind}", "--out-dir", "dist", ROOT, cwd=folder)
        (source,) = (folder / "dist").glob("runbell-*")
    uv("venv", "--python", sys.executable, "clean", cwd=folder)
    uv("pip", "install", "--python", "clean/bin/python", source, cwd=folder)
    return folder / "clean/bin/runbell"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_runs_a_task_and_serves_the_dashboard_and_mcp(kind, user, tmp_path, monkeypatch):
    monkeypatch.setattr(tests.user, "PROGRAM", program := install(kind, tmp_path, user))

    assert "The task has removed itself" in user("quickstart").stdout
    assert "repo-health" in user("templates").stdout
    with httpx2.Client(
        headers={"Accept-Language": "ja"}, follow_redirects=True, trust_env=False, timeout=120
    ) as browser:
        home = browser.get(user.json("ui")["url"])
        assert ("受信箱" in home.text, browser.get(home.url.join("/static/page.js")).status_code) == (
            True,
            200,
        )
    with subprocess.Popen(
        [program, "mcp"], env=user.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}),
            file=server.stdin,
            flush=True,
        )
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "runbell"
        server.stdin.close()
