"""Scripts stand for whatever an agent's commands may try. `tests/engines` has the agents themselves."""

import pytest

pytestmark = pytest.mark.slow


def attempts(*lines):
    """A script that prints those of its lines that succeed."""
    return "\n".join(
        f"({line}) >/dev/null 2>&1 && echo {number} || true" for number, line in enumerate(lines)
    )


@pytest.mark.parametrize("worktree", [False, True])
def test_writes_stay_inside_and_secrets_are_hidden(repo, worktree):
    user = repo.user
    user.install("bwrap", package="bubblewrap")
    for name in (".ssh/id_test", "allowed/file", "outside/file"):
        (user.user_home / name).parent.mkdir()
        (user.user_home / name).write_text("x")
    user("env", "set", "A", "b")
    repo.git("config", "core.hooksPath", "husky")
    user.commit("hooks and settings", {"husky/pre-push": "", ".claude/settings.json": "{}"})
    allowed = [
        "echo x > new && git add new && git -c user.name=a -c user.email=a@b commit -m inside",
        "echo x > ~/allowed/new",
        "echo x > /tmp/private-to-the-run",
        "cat ~/outside/file",
    ]
    forbidden = [
        "echo x > ~/outside/new",
        "cat ~/.ssh/id_test",
        "cat ~/.runbell/env",
        "ls ~/.runbell/tasks",
        "echo x > ~/.ssh/authorized_keys",
        "git config core.fsmonitor x",
        'echo x > "$(git rev-parse --git-common-dir)/hooks/pre-commit"',
        "echo x > husky/pre-push",
        "echo x > .claude/settings.json",
        "mv .git moved",
        *[f'echo x > "{repo.path}/a.txt"', "git branch -f other", f'git -C "{repo.path}" rm --cached a.txt']
        * worktree,
    ]
    escape = "echo x > ~/outside/{} || true"
    plan = {"setup": escape.format("setup")} if worktree else False
    keys = {"permissions": "{sandbox: true, allow_dirs: [~/allowed]}", "verify": escape.format("verify")}

    run = repo.run(attempts(*allowed, *forbidden) + "\necho x > last", worktree=plan, **keys)

    assert (run["status"], run["error"]) == ("completed", None)
    assert [[*allowed, *forbidden][int(number)] for number in run["output"].split()] == allowed
    assert [file.name for file in (user.user_home / "outside").iterdir()] == ["file"]
    assert not worktree or repo.changed_by(run) == ["A", "last", "A", "new"]


def test_a_home_inside_the_directory_is_still_hidden(user):
    user.install("bwrap", package="bubblewrap")
    user.save("a", attempts("touch file", "ls .runbell/tasks"), cwd="~", permissions="{sandbox: true}")
    assert user.json("run", "a", "--wait")["output"] == "0\n"


@pytest.mark.parametrize("fault", ["missing", "forbidden"])
def test_where_there_is_no_sandbox_nothing_runs(user, fault):
    if fault == "forbidden":
        (user.bin / "bwrap").write_text(
            "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1\n"
        )
        (user.bin / "bwrap").chmod(0o755)
    user.save("a", "touch ran", cwd=user.project, permissions="{sandbox: true}")
    run = user.json("run", "a", "--wait", expect=1)
    assert (run["status"], run["reason"], "bwrap" in run["error"]) == ("blocked", "permissions", True)
    assert not (user.project / "ran").exists()
