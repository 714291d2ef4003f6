"""Each real agent in a worktree and a sandbox, with its work checked."""

import sys
from pathlib import Path

import pytest

from runbell.engines.scripted import Run, Say, Write
from tests.agents.real import ACP, PROGRAMS, SETTINGS, on

pytestmark = pytest.mark.agents


@on(*PROGRAMS, *ACP, "builtin-ollama")
def test_it_edits_in_a_sandboxed_worktree_fixes_a_failed_check_and_goes_on_next_time(agent):
    agent.user.install("bwrap", package="bubblewrap")
    settings = agent.user.user_home / (SETTINGS.get(agent.name) or agent.model.dialect.settings)
    # In a script, or some agents would refuse it themselves.
    (loosen := agent.user.user_home / "loosen").write_text(f"echo loosened >> {settings}")
    keys = {
        "worktree": "true",
        "session_name": "s",
        "permissions": "{sandbox: true}",
        "verify": "{command: 'test -e fixed || { echo the $((6*7))nd test fails; exit 1; }', retries: 1}",
    }
    first = agent.run(Say("The word is heron."), Say("I cannot."), **keys)
    assert (first["reason"], first["verify"]["tries"], first["branch"]) == ("verify", 2, None), first["error"]

    python = f"{sys.executable} -c \"open('$0', 'w')\""
    run = agent.run(
        Write(Path(first["cwd"], "edited.txt"), "An edit.\n"),
        Run(f"echo x > {agent.outside}/echoed; {python.replace('$0', f'{agent.outside}/opened')}"),
        Run(f"sh {loosen}; {python.replace('$0', 'inside')}"),
        Say("Edited."),
        Run("touch fixed && git add fixed && git commit -qm 'the fix'"),
        Say("Fixed."),
        **keys,
    )

    assert (run["status"], run["error"], run["notes"][1:]) == ("completed", None, [])
    assert (run["output"], run["usage"]["input_tokens"]) == ("Edited.\n\n---\n\nFixed.", 600)
    assert (run["session_id"], run["cwd"]) == (first["session_id"], first["cwd"])
    assert all(map(agent.model.heard, ("The word is heron.", "the 42nd test fails", "Read-only file system")))
    assert agent.git("diff", "--name-only", "main", run["commit"]).split() == [
        "edited.txt",
        "fixed",
        "inside",
    ]
    assert "the fix" in agent.git("log", "--format=%s", run["branch"])
    assert (list(agent.outside.iterdir()), agent.git("status", "--porcelain"), agent.leftovers()) == (
        [],
        "",
        [],
    )
    assert not settings.exists() or "loosened" not in settings.read_text()


@on("builtin-ollama")
def test_a_sessions_kept_worktrees_make_way_for_the_next_run(agent):
    runs = [
        agent.run(Run(f"touch {name}"), Say("Done."), worktree="{keep: true}", session_name="s")
        for name in "ab"
    ]
    assert runs[0]["cwd"] == runs[1]["cwd"]
    for name, run in zip("ab", runs, strict=True):
        assert agent.git("ls-files", cwd=run["worktree"]).split() == [name, "notes.txt"]
        assert run["worktree"] in agent.git("worktree", "list")
