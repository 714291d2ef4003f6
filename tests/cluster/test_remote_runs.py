"""A run on a worker, as its owner sees it."""

import json

import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import Agent
from tests.engines.test_acp import END, Scripted
from tests.review.github import github_for
from tests.signals.receivers import Web, receiver
from tests.support import is_alive, outcome, wait_for

pytestmark = pytest.mark.slow


def test_a_run_waits_for_a_worker_and_a_slot_but_not_for_room_here(site):
    owner = site.owner
    owner("config", "set", "max_concurrent", "1")
    owner.save("first", "echo hello", worker="pool")
    owner("run", "first")
    site.reaches("pending", "worker", "first")
    wait_for(lambda: "runbell worker --label pool" in owner("why", "first").stdout, "`why` to name the fix")
    assert "label `pool`, and none is online" in owner("doctor", expect=1).stdout

    worker = site.add_worker("one", slots=2)
    assert site.reaches("completed", name="first")["worker"] == "one"
    assert "ran on a worker" in owner("undo", "first", expect=1).stderr
    site.hold("a")
    site.hold("b")
    owner("run", "first")
    site.reaches("pending", "worker", "first")
    assert "a free slot on one" in owner("why", "first").stdout
    assert "one (pool): 2 of 2 slots in use" in owner("status").stdout
    assert "2 / 2" in owner.dashboard()
    assert "before" in owner("logs", "a").stdout
    assert site.run("echo $HOME", "local", worker=None)["output"] == f"{owner.user_home}\n"

    assert owner.json("cancel", "a")["status"] == "cancelled"
    assert [is_alive(pid) for pid in worker.starts()] == [False, True]
    site.reaches("completed", name="first")

    # With no server named, the run that is left does not stay `running` for ever.
    owner.configure(cluster={"lost_after_seconds": 1})
    site.reaches("unknown", name="b")


def test_continuously_goes_step_by_step_on_a_worker(site):
    site.add_worker("one")
    site.wait_online()
    site.owner.save("job", "echo Did one.", worker="pool", schedule="continuously", max_runs=3)
    wait_for(lambda: site.owner.json("get", "job")["goal"]["outcome"] == "ended", "the end", 120)
    assert [run["worker"] for run in site.owner.json("runs", "job")] == ["one"] * 3


def test_memory_stays_with_the_owner_and_goes_to_the_worker_with_each_run(site):
    worker = site.add_worker("one")
    script = 'cat "$RUNBELL_MEMORY_FILE"; echo "run $RUNBELL_RUN" >> "$RUNBELL_MEMORY_FILE"'
    assert [site.run(script, memory="true")["output"] for _ in range(2)] == ["", "run 1\n"]
    assert (site.owner.home / "memory/job.md").read_text() == "run 1\nrun 2\n"
    assert not list(worker.home.glob("memory/*"))


def test_two_homes_share_the_slots_of_a_worker(site):
    worker, other = site.add_worker("one", slots=1), site.add_owner("other")
    other("start")
    site.wait_online()
    wait_for(lambda: other.json("status")["workers"], "the other home to see the worker")
    other.save("job", "echo other", worker="pool")
    site.hold()
    other("run", "job")
    wait_for(lambda: outcome(other.json("show", "job")) == ("pending", "worker"), "it to be turned away")
    worker.release()
    assert other.finished("job")["output"] == "other\n"


def test_large_texts_cross_whole_and_secrets_do_not(site):
    worker = site.add_worker("one")
    (worker.home / "env").write_text("TOKEN=secret-of-the-worker\n")
    (site.owner.home / "env").write_text("TOKEN=secret-of-the-owner\nONLY_HERE=1\n")
    site.owner("config", "set", "engines.shell.url", "https://me:secret-of-the-url@example.com")
    script = f"""# {"é" * 450_000}
    head -c 3000000 /dev/zero | tr '\\0' e >&2; head -c 2500000 /dev/zero | tr '\\0' o
    echo "<${{#TOKEN}} $ONLY_HERE>"; exit 3"""

    with receiver(Web) as web:
        run = site.run(script, notify=json.dumps([f"json://{web.address}/told"]))
        wait_for(lambda: web.got, "the notification")

    assert (outcome(run), run["prompt"].count("é")) == (("failed", "error"), 450_000)
    (here,), (there,) = site.owner.home.glob("runs/*/1"), worker.home.glob("cluster/worker/runs/*/*/1")
    for name in ("stdout.log", "stderr.log", "events.jsonl"):
        assert (here / name).read_bytes() == (there / name).read_bytes()
    assert (here / "stdout.log").read_text() == "o" * 2_500_000 + "<20 >\n"
    assert run["output"] == json.loads((there / "result.json").read_text())["output"]
    stored = b"".join(file.read_bytes() for file in site.server.folder.glob("temporal.db*"))
    assert b"ONLY_HERE>" in stored
    assert b"secret-of-the" not in stored
    assert f"{web.address}/told".encode() not in stored


def stand_in_for_ssh(user, remote):
    """To gh the remote is on GitHub, while git reaches its folder."""
    (ssh := user.bin / "ssh").write_text(
        '#!/bin/sh\n[ "$1" = -G ] && echo hostname github.com && exit\n'
        f'case "$*" in *receive-pack*) exec git receive-pack "{remote}";; esac\n'
        f'exec git upload-pack "{remote}"\n'
    )
    ssh.chmod(0o755)


def test_commits_come_back_from_the_workers_own_clone(site):
    owner = site.owner
    owner.git("init", "-q", "-b", "main")
    owner.commit("first", {"a.txt": "one\n", "sub/b.txt": "two\n"})
    remote, colleague = site.folder / "app.git", site.folder / "colleague"
    owner.git("clone", "-q", "--bare", owner.project, remote)
    owner.git("clone", "-q", remote, colleague)
    site.add_worker("one", repos=[str(remote)])

    refused = site.run("true", repo=colleague)
    assert (outcome(refused), "`worker.repos`" in refused["error"]) == (("blocked", "worktree"), True)

    # With no `cwd`, they wait for `apply` to be run in a checkout.
    run = site.run("echo more >> a.txt; head -c 2500000 /dev/urandom > large", repo=remote)
    assert "+more" in owner("diff", "job", "--json").stdout
    owner("apply", "job")
    assert owner.git("rev-parse", "HEAD") == run["commit"]
    assert (owner.project / "large").stat().st_size == 2_500_000

    # From a base that the owner has never fetched.
    owner.git("remote", "add", "origin", "git@github.com:acme/app.git")
    newer = owner.commit("a colleague's", {"sub/new.txt": "new\n"}, cwd=colleague)
    owner.git("push", "-q", cwd=colleague)
    (link := owner.user_home / "link").symlink_to(owner.project / "sub")
    run = site.run("cat new.txt >> b.txt", repo=remote, cwd=link, only_if="test -e new.txt")
    assert outcome(run) == ("completed", None)
    assert (run["origin"]["repository"], run["origin"]["base_commit"]) == (str(owner.project), newer)
    assert owner.git("rev-parse", run["branch"]) == run["commit"]
    owner("apply", "job")
    assert (owner.project / "sub/b.txt").read_text() == "two\nnew\n"
    assert owner.git("for-each-ref", "--format=%(refname)", cwd=remote) == "refs/heads/main"
    stand_in_for_ssh(owner, remote)
    with github_for(owner) as pulls:
        owner("apply", "job", "--pr")
    assert (len(pulls), owner.git("rev-parse", run["branch"], cwd=remote)) == (1, run["commit"])

    # A branch that is in the way of the run's.
    owner.git("branch", "schedule/stuck")
    run = site.run("touch new", "stuck", repo=remote, cwd=owner.project)
    assert (outcome(run), run["branch"]) == (("failed", "error"), None)
    assert "They are on schedule/stuck/run-4 in " in owner("apply", "stuck", expect=1).stderr


def test_a_confined_run_commits_on_a_worker_and_sees_none_of_its_files(site):
    owner = site.owner
    owner.git("init", "-q", "-b", "main")
    owner.commit("first", {"a.txt": "one\n"})
    owner.git("clone", "-q", "--bare", owner.project, remote := site.folder / "app.git")
    worker = site.add_worker("one", start=False, repos=[str(remote)], max_permissions="confined")
    worker.install("bwrap", package="bubblewrap")
    (worker.user_home / "secret").write_text("the worker's")
    worker.start()

    run = site.run("cat ~/secret >> a.txt; echo two >> a.txt", repo=remote, permissions="confined")

    assert outcome(run) == ("completed", None), run["error"]
    owner("apply", "job")
    assert (owner.project / "a.txt").read_text() == "one\ntwo\n"


@pytest.mark.agents
def test_a_real_agent_runs_with_the_workers_login_and_its_session_stays_there(site):
    idle = site.add_worker("a", start=False, engines=["codex"])
    holder = site.add_worker("b", start=False, engines=["codex"], allow_dirs=["~"])
    agent = Agent(holder, "codex")
    keys = {"engine": None, "session_name": "notes", "cwd": "~/my project"}
    with agent.model:
        holder.start()
        agent.model.play([Run("echo made > made.txt"), Say("The first answer.")])
        first = site.run("Remember the word walrus.", **keys)
        assert (outcome(first), first["engine"]) == (("completed", None), "codex"), first["error"]
        assert (first["output"], (holder.project / "made.txt").read_text()) == ("The first answer.", "made\n")
        assert site.owner.json("usage")[0]["output_tokens"] == first["usage"]["output_tokens"] > 0
        assert "on the worker b" in site.owner("open", "job", expect=1).stderr

        (idle.bin / "codex").symlink_to(holder.bin / "codex")
        idle.start()
        site.wait_online()
        agent.model.play([Say("The second answer.")])
        second = site.run("Which word was it?", **keys)

    assert (second["worker"], second["session_id"], second["attempts"]) == ("b", first["session_id"], 1)
    assert agent.model.heard("walrus")


@pytest.mark.agents
def test_a_reply_goes_to_the_worker_that_has_the_session_and_adds_to_the_branch(site):
    allowed = {"engines": ["codex"], "allow_dirs": ["~"]}
    idle, holder = (site.add_worker(name, start=False, **allowed) for name in "ab")
    agent = Agent(holder, "codex")
    with agent.model:
        holder.start()
        agent.model.play([Run("echo one > a"), Say("The first answer.")])
        first = site.run("Begin.", engine="codex", cwd="~/my project", worktree="true")
        (idle.bin / "codex").symlink_to(holder.bin / "codex")
        idle.start()
        site.wait_online()
        agent.model.play([Run("echo two >> a"), Say("The second answer.")])
        second = site.owner.json("reply", first["id"], "Go on.", "--wait")

    assert (second["worker"], second["session_id"], second["branch"]) == (
        "b",
        first["session_id"],
        first["branch"],
    )
    assert agent.model.heard("The first answer.")
    assert "+one\n+two" in site.owner("diff", first["id"]).stdout


def test_a_worker_starts_its_own_command_for_an_acp_engine_and_never_picks_it_unnamed(site):
    worker = site.add_worker("one", start=False)
    Scripted(worker).play({"say": "From the worker."}, END)
    with (worker.home / "config.toml").open("a") as config:
        config.write(f'[cluster]\naddress = "{site.server.address}"\n')
    site.owner("config", "set", "engines.mine.acp", "[sh, -c, 'exit 3']")
    worker.start()
    site.wait_online()
    run = site.run("Do it.", engine="mine")
    assert (run["output"], run["worker"]) == ("From the worker.", "one"), run["error"]
    assert site.owner.json("reply", run["id"], "Again.", "--wait")["session_id"] == run["session_id"]
    assert outcome(site.run("Do it.", "unnamed", engine=None)) == ("blocked", "engine")
