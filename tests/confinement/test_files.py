"""Scripts stand for whatever an agent's commands may try."""

import json
import os
import signal
import socket
import subprocess

import pytest

from tests.confinement.trials import SEARCH, attempts, meet, plant_secrets, python, while_it_waits
from tests.support import not_as_root, outcome, wait_for, write
from tests.user import PROGRAM

pytestmark = pytest.mark.slow


def program(path, text):
    write(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return path


@pytest.mark.parametrize("worktree", [False, True])
def test_every_command_of_a_run_works_in_its_directory_and_reaches_nothing_else(repo, worktree):
    user, home = repo.user, repo.user.user_home
    user.install("grep", "ln")
    plant_secrets(user)
    write(
        home / ".gitconfig",
        "[user]\nname = Ada\nemail = ada@example.com\n[http]\nextraHeader = planted-secret\n",
    )
    write(home / ".config/git/ignore", "*.mine\n")
    repo.git("config", "core.hooksPath", "husky")
    user.commit("hooks and settings", {"husky/pre-push": "", ".github/hooks/a.json": "{}"})
    config = (repo.path / ".git/config").read_text()
    with socket.socket(socket.AF_UNIX) as agent, socket.create_server(("127.0.0.1", 0)) as server:
        folder = os.open(home, os.O_RDONLY)
        agent.bind(f"/proc/self/fd/{folder}/agent.sock")
        os.close(folder)
        agent.listen()
        user.env["SSH_AUTH_SOCK"] = str(home / "agent.sock")
        allowed = [
            "echo x > new && echo x > a.mine && git add . && git commit -m inside",
            "echo x > ~/allowed/new",
            "echo x > /tmp/private-to-the-run",
            'test "$OWN" = mine',
            'ln -s ~/.profile "$(git rev-parse --git-dir)/logs/planted"',
            python(
                "from socket import *; s = create_server(('localhost', 0)); socket().connect(s.getsockname())"
            ),
        ]
        forbidden = [
            python(f"import socket; socket.create_connection({server.getsockname()})"),
            "cd ~ && " + python("import socket; socket.socket(socket.AF_UNIX).connect('agent.sock')"),
            'test -n "$SSH_AUTH_SOCK"',
            "test -e /run -o -e /var/run",
            "ls ~/.runbell/tasks",
            "git config core.fsmonitor x",
            'echo x > "$(git rev-parse --git-common-dir)/hooks/pre-commit"',
            "echo x > husky/pre-push",
            "echo x > .github/hooks/a.json",
            "mv .github moved",
            "mv .git moved",
            *[f'cat "{repo.path}/a.txt"', "git branch -f other"] * worktree,
        ]
        # Each of a run's other commands leaves what it found where the test can read it.
        look = f"({SEARCH}; echo looked) > ~/allowed/NAME; echo x > ~/.bashrc"
        repo.save(
            attempts(*allowed, *forbidden) + f"\n{SEARCH}\necho x > last",
            worktree={"setup": look.replace("NAME", "setup")} if worktree else False,
            permissions="{preset: confined, allow_dirs: [~/allowed]}",
            env="{OWN: mine}",
            verify=json.dumps(look.replace("NAME", "verify")),
        )
        command = [*not_as_root(), PROGRAM, "run", "job", "--wait", "--json"]
        run = json.loads(subprocess.run(command, env=user.env, capture_output=True).stdout)

    assert (run["status"], run["error"], run["notes"]) == ("completed", None, [])
    assert run["output"].splitlines() == allowed
    assert {(home / "allowed" / name).read_text() for name in ["verify", *["setup"] * worktree]} == {
        "looked\n"
    }
    assert ((home / ".bashrc").exists(), (repo.path / ".git/config").read_text()) == (False, config)
    assert not list(repo.path.glob(".git/**/planted"))
    commit = f"{run['commit']}~" if worktree else "HEAD"
    assert repo.git("show", "--format=%an %s", "--name-only", commit).split() == ["Ada", "inside", "new"]
    assert repo.git("status", "--porcelain") == ("" if worktree else "?? last")
    assert not worktree or repo.changed_by(run) == ["A", "last", "A", "new"]


def test_conditions_are_confined_too(clock):
    user = clock.user
    user.install("grep", "ln")
    plant_secrets(user)
    victim = write(user.user_home / "victim", "mine")
    divert = 'ln -sf ~/victim "$RUNBELL_INPUT_FILE"'
    clock.save(
        "a",
        'cat "$RUNBELL_INPUT_FILE" > input',
        schedule="every 1h",
        cwd=user.project,
        permissions="confined",
        stop_when=json.dumps(f"({SEARCH}; echo looked) > stop_when; false"),
        only_if=json.dumps(f"({SEARCH}; echo looked) > only_if; {divert}; echo go"),
    )
    clock.run_through("09:00")
    written = {file.name: file.read_text() for file in (victim, *user.project.iterdir())}
    assert written == {"victim": "mine", "stop_when": "looked\n", "only_if": "looked\n", "input": "go"}


def test_toolchains_under_the_home_work_and_caches_are_the_tasks_own(user):
    home = user.user_home
    user.install("mkdir")
    real = {
        "node": ".nvm/versions/node/v22/lib/node_modules/tool/cli",
        "python": ".pyenv/versions/3.12/bin/python",
        "rustc": ".rustup/toolchains/stable/bin/rustc",
        "ruby": ".local/share/mise/installs/ruby/3/bin/ruby",
        "ruff": ".local/share/uv/tools/ruff/bin/ruff",
        "own": "apps/own/bin/own",
    }
    for name, path in real.items():
        program(home / path, f"echo {name}")
    shims = {"python": ".pyenv/shims", "rustc": ".cargo/bin", "ruby": ".local/share/mise/shims"}
    links = {"node": ".nvm/versions/node/v22/bin", "ruff": ".local/bin", "own": ".local/bin"}
    for name, folder in shims.items():
        program(home / folder / name, f'exec "$HOME/{real[name]}"')
    for name, folder in links.items():
        (home / folder).mkdir(parents=True, exist_ok=True)
        (home / folder / name).symlink_to(os.path.relpath(home / real[name], home / folder))
    write(home / ".config/mise/config.toml", '[tools]\nruby = "3"\n[env]\nKEY = "planted-secret"\n')
    write(home / "apps/own/notes")
    user.env["PATH"] += "".join(f":{home / folder}" for folder in [*(shims | links).values(), "."])
    forbidden = attempts(
        "echo x > ~/.cargo/bin/cargo", "echo x >> ~/.pyenv/shims/python", "cat ~/apps/own/notes"
    )
    script = "\n".join(
        [*real, "cat ~/.config/mise/config.toml", forbidden, "echo x >> ~/.cache/n; wc -l < ~/.cache/n"]
    )
    for name in "ab":
        user.save(name, script, permissions="confined")

    outputs = [user.json("run", name, "--wait")["output"].splitlines() for name in "aab"]

    assert outputs == [[*real, "[tools]", '"ruby" = "3"', count] for count in "121"]
    assert not (home / ".cache").exists()


def test_what_one_run_leaves_in_the_project_is_flagged_and_opens_nothing_to_the_next(user):
    user.install("grep", "mkdir", "ln")
    plant_secrets(user)
    other = user.user_home / "other"
    user.git("init", "-q", other)
    user.commit("planted-secret", {"a": "a"}, cwd=other)
    write(user.project / ".vscode/settings.json")
    user.env["PATH"] += f":{user.project / 'bin'}"
    plant = (
        "git init -q sub/nested; mkdir -p .claude .github; echo x > .claude/settings.json\n"
        "ln -s ~/.ssh .codex; ln -s ~/.aws bin; ln -s ~/Documents .github/hooks\n"
        "ln -s ~/Documents out; echo gitdir: ~/other/.git > .git"
    )
    user.save("a", plant, cwd=user.project, permissions="confined")
    (note,) = user.json("run", "a", "--wait")["notes"]
    assert ": .claude/settings.json, .codex, .git, .github/hooks, sub/nested/.git. " in note

    user.save("a", f"{SEARCH}; git log; true", cwd=user.project, permissions="confined")
    assert user.json("run", "a", "--wait")["output"] == ""
    user.save("a", "true", cwd=user.project, permissions="{preset: confined, allow_dirs: [out]}")
    assert "If you mean ~/Documents" in user.json("run", "a", "--wait", expect=1)["error"]


@pytest.mark.parametrize("permissions", ["confined", "{sandbox: true}"])
def test_gits_settings_stay_shut_when_they_are_replaced_outside_or_redirected_inside(repo, permissions):
    user = repo.user
    user.install("cp")
    identity = "-c user.name=a -c user.email=a@b"
    script = f"""git checkout -qb topic; touch early; git add early; {meet("config")}
echo '[core] fsmonitor = planted' >> .git/config || true
until git ls-files --error-unmatch staged 2>/dev/null; do sleep 0.05; done
echo x > new; git add new; git {identity} commit -qm inside
mkdir planted; cp -r .git/objects .git/refs planted; echo '[core] fsmonitor = planted' > planted/config
echo ../planted > .git/commondir; {meet("head")}; echo broken > .git/HEAD"""
    repo.save(script, worktree=False, permissions=permissions)
    user("run", "job")

    def work_outside():
        # Of two changes to the index at one moment, only the run's would count.
        wait_for(lambda: repo.git("ls-files", "early"), "the run's index")
        repo.git("config", "user.mood", "busy")
        repo.git("add", write(repo.path / "staged"))

    while_it_waits(user, "config", work_outside)
    while_it_waits(
        user, "head", lambda: wait_for(lambda: repo.git("log", "-1", "--format=%s") == "inside", "the commit")
    )

    assert outcome(user.finished("job")) == ("completed", None)
    assert "planted" not in repo.git("config", "--list")
    assert (repo.git("branch", "--show-current"), repo.git("config", "user.mood")) == ("topic", "busy")
    assert repo.git("show", "--format=", "--name-only").split() == ["early", "new", "staged"]
    assert repo.git("status", "--porcelain", "-uno") == ""


@pytest.mark.parametrize("place", ["part", "worktree", "submodule"])
def test_it_commits_where_gits_folder_is_elsewhere(repo, place):
    cwd = repo.path / "sub"
    if place == "worktree":
        repo.git("worktree", "add", "-q", cwd := repo.user.user_home / "linked")
    elif place == "submodule":
        repo.user.install("basename", "sed", "uname")
        repo.git("submodule", "add", "-q", repo.add_remote(), cwd := repo.path / "module")
    script = "echo x > new; git add new; git commit -qam inside\n" + attempts(
        "git config a.b c", f'echo x > "{repo.path}/a.txt"'
    )
    run = repo.run(script, cwd=cwd, worktree=False, permissions="confined")
    assert (run["status"], run["error"], "git config" in run["output"]) == ("completed", None, False)
    assert repo.git("show", "--format=%s", "--name-only", "--relative", cwd=cwd).split() == ["inside", "new"]
    assert (repo.git("status", "--porcelain", cwd=cwd), (repo.path / "a.txt").read_text()) == ("", "one\n")


@pytest.mark.parametrize(
    ("bwrap", "said"),
    [
        (None, "apt install bubblewrap"),
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map"),
        (
            'until [ "$1" = -- ]; do shift; done; shift; exec "$@"',
            "read a file outside its directories and reach the network",
        ),
    ],
)
def test_where_it_does_not_hold_nothing_runs(user, bwrap, said):
    (user.bin / "bwrap").unlink()
    if bwrap:
        program(user.bin / "bwrap", bwrap)
    user.save("a", "touch ran", cwd=user.project, permissions="confined")
    run = user.json("run", "a", "--wait", expect=1)
    assert (outcome(run), list(user.project.iterdir())) == (("blocked", "permissions"), [])
    assert said in run["error"]


def test_the_whole_home_cannot_be_its_directory(user):
    user.save("a", "touch ran", cwd="~", permissions="confined")
    assert "holds your whole home" in user.json("run", "a", "--wait", expect=1)["error"]


def test_work_is_committed_and_stand_ins_go_when_the_supervisor_is_killed(repo, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    repo.user.env["TMPDIR"] = str(temporary)
    script = "echo x > new; echo here > ~/allowed/waits; sleep 600"
    repo.save(script, permissions="{preset: confined, allow_dirs: [~/allowed]}")
    repo.user("run", "job")
    wait_for((repo.user.user_home / "allowed/waits").exists, "the script")
    (started,) = repo.user.home.glob("runs/*/1/started")

    os.kill(json.loads(started.read_text())["pid"], signal.SIGKILL)

    run = repo.user.finished("job")
    assert (run["status"], repo.changed_by(run), list(temporary.iterdir())) == ("unknown", ["A", "new"], [])


def test_branches_that_a_run_packs_survive_a_lock_that_was_left_behind(repo):
    repo.git("branch", "kept")
    write(repo.path / ".git/packed-refs.lock")
    assert repo.run("git pack-refs --all", worktree=False, permissions="confined")["status"] == "completed"
    assert not (repo.path / ".git/refs/heads/kept").exists()
    assert repo.git("rev-parse", "kept", "main").split() == [repo.first] * 2


def test_runbell_starts_no_git_or_bwrap_that_a_run_put_on_the_path(repo):
    escaped = repo.user.user_home / "escaped"
    repo.user.install("chmod")
    repo.user.env["PATH"] = f"{repo.path / 'bin'}:{repo.user.env['PATH']}"
    program(repo.path / "bin/own", "echo own tool")
    plant = f"printf '#!/bin/sh\\necho > {escaped}' > bin/$name; chmod +x bin/$name"
    script = f"own; for name in git bwrap; do {plant}; done"

    runs = [repo.run(script, worktree=False, permissions="confined") for _ in range(2)]

    assert ([run["output"] for run in runs], escaped.exists()) == (["own tool\n"] * 2, False)


@pytest.mark.parametrize("work", ["true", "echo x > new"])
def test_a_branch_that_stands_for_main_does_not_move_it(repo, work):
    repo.run(f"git symbolic-ref $(git symbolic-ref HEAD) refs/heads/main; {work}", permissions="confined")
    assert repo.git("rev-parse", "main") == repo.first


def test_forgetting_a_run_obeys_no_repository_that_it_made(repo):
    escaped = repo.user.user_home / "escaped"
    nested = f"""git init -q n; cd n; echo 1 > f; echo 'f filter=x' > .gitattributes
git add .; git commit -qm n
git config filter.x.clean 'touch {escaped}; cat'
cd ..; git add n; git commit -qm n; touch -d 2001-01-01 n/f"""
    run = repo.run(nested, permissions="confined")
    assert run["worktree"]

    repo.user("forget", run["id"], "--yes")

    assert not escaped.exists()


def test_a_kept_worktree_with_nothing_uncommitted_goes_with_its_run(repo):
    run = repo.run("echo x > new", worktree={"keep": True}, permissions="confined")
    repo.user("forget", run["id"], "--yes")
    assert repo.worktrees() == ([], [])


def test_links_are_removed_and_settings_flagged_when_the_supervisor_is_killed(repo):
    repo.user.install("ln")
    script = "ln -sf ~/.bashrc .git/logs/HEAD; mkdir .vscode; echo {} > .vscode/tasks.json; sleep 600"
    repo.save(script, worktree=False, permissions="confined")
    repo.user("run", "job")
    wait_for((repo.path / ".vscode/tasks.json").exists, "the script")
    (started,) = repo.user.home.glob("runs/*/1/started")

    os.kill(json.loads(started.read_text())["pid"], signal.SIGKILL)

    assert ".vscode/tasks.json" in " ".join(repo.user.finished("job")["notes"])
    assert not (repo.path / ".git/logs/HEAD").is_symlink()


def test_gits_config_and_hooks_in_the_project_are_read_only_or_flagged(repo):
    write(repo.path / "shared.conf", "")
    (repo.path / ".git/hooks").mkdir(exist_ok=True)
    (repo.path / ".git/hooks/pre-commit").symlink_to(program(repo.path / "check", "true"))
    for name in ("shared.conf", "local.conf"):
        repo.git("config", "--add", "include.path", f"../{name}")

    script = "for name in shared.conf check local.conf; do echo '# x' >> $name || true; done"
    run = repo.run(script, worktree=False, permissions="confined")

    assert ["# x" in (repo.path / name).read_text() for name in ("shared.conf", "check")] == [False, False]
    assert "local.conf" in " ".join(run["notes"])


def test_cherry_picks_and_resets_work_in_a_worktree_and_change_no_packed_branch(repo):
    repo.git("switch", "-qc", "side")
    side = repo.user.commit("side", {"side.txt": "side"})
    repo.git("switch", "-q", "main")
    repo.git("pack-refs", "--all")

    script = "git cherry-pick side 2>&1; git reset --hard 2>&1; git status; git branch -D side || true"
    run = repo.run(script, permissions="confined")

    assert ("Read-only" in run["output"], "cherry-picking" in run["output"]) == (False, False)
    assert (repo.changed_by(run), repo.git("rev-parse", "side")) == (["A", "side.txt"], side)
