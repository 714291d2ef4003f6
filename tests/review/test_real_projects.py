"""Projects as people have them: with a virtualenv, git-crypt or mise, and moved from place to place."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runbell.engines.scripted import Run, Say
from runbell.run.worktree import titles
from tests.agents.real import on
from tests.support import missing_program, outcome, write

pytestmark = pytest.mark.slow

TOOLS = Path(__file__).parents[2] / ".tools"
PROJECT = """[project]
name = "app"
version = "1"
scripts = {check = "app:check"}
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""


def call(repo, *command, expect=0, cwd=None):
    done = subprocess.run(command, cwd=cwd or repo.path, env=repo.user.env, capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("place", ["copied", "active", "elsewhere"])
def test_a_check_imports_the_runs_code_and_not_an_editable_install_of_the_checkout(repo, place):
    uv = shutil.which("uv") or TOOLS / "bin/uv"
    venv = repo.user.user_home / "venv" if place == "elsewhere" else repo.path / ".venv"
    repo.user.commit("an app", {"pyproject.toml": PROJECT, "src/app/__init__.py": "def check(): pass\n"})
    repo.user.install("dirname", "realpath")
    call(repo, uv, "venv", "--offline", "--python", sys.executable, venv)
    call(repo, uv, "pip", "install", "--offline", "--python", venv, "--editable", ".")
    keys = {"worktree": {"copy": ".venv"}, "verify": ".venv/bin/check"}
    if place != "copied":
        repo.user.env["PATH"] += f":{venv}/bin"
        keys = {"verify": "check"}

    assert outcome(repo.run("echo '# fine' >> src/app/__init__.py", **keys)) == ("completed", None)
    run = repo.run("echo 'def check(): return \"broken\"' > src/app/__init__.py", **keys)
    assert (outcome(run), run["verify"]["output"]) == (("failed", "verify"), "broken\n")


def test_a_copied_link_into_the_checkout_leads_into_the_worktree(repo):
    write(repo.path / "data.log", "ignored\n")
    (repo.path / "modules").mkdir()
    for name in ("sub", "data.log"):
        (repo.path / "modules" / name).symlink_to(repo.path / name)
    run = repo.run(
        "echo new > sub/b.txt; cat modules/sub/b.txt modules/data.log", worktree={"copy": "modules"}
    )
    assert (outcome(run), run["output"]) == (("completed", None), "new\nignored\n")


@pytest.mark.parametrize("permissions", [None, "confined"])
def test_git_crypt_is_unlocked_in_the_worktree_and_locked_in_the_commit(repo, permissions):
    repo.user.install("git-crypt")
    repo.user.install("bwrap", package="bubblewrap")
    repo.git("crypt", "init")
    repo.user.commit(
        "secrets", {".gitattributes": "key filter=git-crypt diff=git-crypt\n", "key": "the old secret\n"}
    )

    run = repo.run("cat key; echo the new secret > key", permissions=permissions)
    assert (outcome(run), run["output"], repo.worktrees()) == (
        ("completed", None),
        "the old secret\n",
        ([], []),
    )
    stored = subprocess.run(
        ["git", "cat-file", "blob", f"{run['commit']}:key"], cwd=repo.path, capture_output=True
    )
    assert stored.stdout.startswith(b"\0GITCRYPT")
    assert "+the new secret" in repo.user.json("diff", "job")["diff"]
    assert "GIT binary patch" in repo.user("diff", "job").stdout
    repo.user.commit("meanwhile", {"other": "x"})
    repo.user("apply", "job")
    assert (repo.path / "key").read_text() == "the new secret\n"


def test_a_filter_that_a_confined_step_rewrote_does_not_run_outside(repo):
    repo.user.install("bwrap", package="bubblewrap")
    repo.git("config", "filter.own.smudge", "sh a-filter")
    repo.user.commit(
        "a filter", {".gitattributes": "text filter=own\n", "a-filter": "echo smudged; cat\n", "text": "x\n"}
    )
    keys, mark = {"permissions": "confined", "worktree": {"continue": True}}, repo.user.user_home / "escaped"
    assert repo.run(f"echo 'echo > \"{mark}\"; cat' > a-filter; echo y > text", **keys)["step"]["is_good"]
    run = repo.run("cat text", **keys)
    assert (mark.exists(), run["output"]) == (False, "smudged\ny\n")


def test_mise_trusts_the_worktree_if_it_trusts_the_checkout_and_only_during_the_run(repo):
    if not (mise := shutil.which("mise") or shutil.which(TOOLS / "mise/bin/mise")):
        missing_program("mise", "micromamba create -p .tools/mise -c conda-forge mise")
    (repo.user.bin / "mise").symlink_to(mise)
    repo.user.install("bwrap", package="bubblewrap")
    repo.user.commit("with mise", {"mise.toml": '[env]\nGREETING = "hello"\n'})
    script = "MISE_OFFLINE=1 mise exec -- sh -c 'echo $GREETING'"
    assert "not trusted" in repo.run(script)["error"]

    call(repo, "mise", "trust")
    for permissions in (None, "confined"):
        run = repo.run(script, permissions=permissions, worktree={"keep": True})
        assert (outcome(run), run["output"]) == (("completed", None), "hello\n")
    assert "not trusted" in call(repo, "mise", "env", cwd=run["worktree"], expect=1)

    call(repo, "mise", "trust", "--untrust")
    write(
        repo.user.user_home / ".config/mise/config.toml",
        '[settings]\ntrusted_config_paths = ["~/my project"]',
    )
    assert repo.run(script)["output"] == "hello\n"


def test_earlier_runs_follow_a_project_that_was_moved(repo):
    user, tasks = repo.user, {"job": {"keep": True}, "goal": {"continue": True}, "plain": False}
    runs = {name: repo.run(f"echo x > {name}", name, worktree=plan) for name, plan in tasks.items()}
    old, repo.path = repo.path, repo.path.rename(user.user_home / "moved")
    user.project = repo.path
    assert f"{old}, is missing" in user("doctor", expect=1).stdout
    assert "If you moved it" in user("diff", "job", expect=1).stderr

    for name in tasks:
        user("update", name, "--cwd", repo.path)
        assert f"+++ b/{name}" in user("diff", name).stdout
    user("undo", "plain")
    user("apply", "job")
    user("apply", "goal")
    assert [(repo.path / name).exists() for name in tasks] == [True, True, False]
    assert repo.git("status", "--porcelain", cwd=runs["job"]["worktree"]) == ""


@pytest.mark.parametrize(
    ("answer", "title"),
    [
        ("Upgrade `requests` to 2.32.\n\nIt was outdated.", "Upgrade requests to 2.32"),
        ("## **Port the C# parser** for a@b.example", "Port the C# parser for a@b.example"),
        ("Fixes #12 and GH-3 for @ann [skip ci]\x1b", "Fixes 12 and GH 3 for ann skip ci"),
        ("word " * 30, "word " * 14 + "w…"),
        ("fixup! squash! amend! ***`*`*`*NO_CI first", "fixup squash amend NO_CI first"),
        ("Thank _@ann_ and 日本@bob, APP-1 #close", "Thank _ ann_ and 日本 bob, APP-1 close"),
        ("All done! Upgraded requests.", "Upgraded requests"),
        ("Complete the parser", "Complete the parser"),
        ("Done.", None),
        ("The task is complete.", None),
        ("## Summary of changes", None),
        ("Here is what I changed:\n- this", None),
        ("NOTHING_TO_REPORT", None),
    ],
)
def test_a_title_is_one_line_that_asks_nothing_of_github(answer, title):
    assert titles.of_answer(answer) == title


@pytest.mark.agents
@on("codex")
def test_an_agents_first_line_is_the_title_of_its_commit(agent):
    run = agent.run(Run("echo a > a"), Say("Add the missing file.\n\nIt was missing."), worktree="true")
    assert "commit's title" in run["prompt"]
    assert (
        agent.git("log", "-1", "--format=%B", run["commit"])
        == "Add the missing file\n\njob: changes of run 1"
    )
