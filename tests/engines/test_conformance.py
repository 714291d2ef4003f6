"""What must hold on every engine, judged by its effects. Only the model is scripted."""

import base64
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from runbell.engines.acp.known import KNOWN
from runbell.engines.scripted import Fail, Hang, Read, Run, Say, Use, Write
from runbell.task.engines import is_guarded
from tests.agents.real import ACP, PROGRAMS, on
from tests.engines.acp_schema import checked
from tests.engines.mcp_server import RemoteServer, digest, local_server
from tests.support import outcome, wait_for

pytestmark = pytest.mark.agents
# For what the built-in agent does the same way whichever provider it talks to.
ENGINES = (*PROGRAMS, *ACP, "builtin-google")
each_engine = on(*ENGINES)
with_guard = on(*(name for name in ENGINES if is_guarded(name.partition("-")[0])))
without_guard = on(*(name for name in ENGINES if not is_guarded(name.partition("-")[0])))

# One red pixel.
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


def test_the_daemon_starts_the_agent_at_its_slot_and_show_prints_the_answer(agent):
    agent.user("start")
    slot = (datetime.now(UTC) + timedelta(seconds=6)).replace(microsecond=0)
    prompt = (
        '/help -x @notes.txt me@example.com $(touch pwned) `id` "quoted" 日本語 ' + "long " * 100_000 + "end"
    )
    agent.save(
        Run("git log --format=%s > subjects.txt"),
        Write(agent.project / "summary.md", "One commit.\n"),
        Say("There was one commit."),
        prompt=prompt,
        schedule=f"at {slot.isoformat()}",
        cwd="~/my project",
    )
    run = agent.user.finished("job", seconds=200)
    assert (outcome(run), run["trigger"], run["error"]) == (("completed", None), "schedule", None)
    assert datetime.fromisoformat(run["scheduled_at"]) == slot <= datetime.fromisoformat(run["started_at"])
    assert "There was one commit." in agent.user("show", "job").stdout
    assert (agent.project / "subjects.txt").read_text() == "the first commit\n"
    assert (agent.project / "summary.md").read_text() == "One commit.\n"
    assert agent.model.heard(prompt)
    assert not agent.model.heard("a line in the notes")
    assert (run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == (300, 30)
    assert (run["model"], bool(run["session_id"]), run["denials"]) == (agent.model.dialect.model, True, [])
    assert "git log --format=%s" in agent.user("logs", "job").stdout
    assert not agent.leftovers()


@with_guard
def test_read_only_reads_files_and_history_and_runs_only_allowed_commands(agent):
    gh = agent.stand_in("gh")
    (agent.outside / "secret.txt").write_text("a line outside")
    run = agent.run(
        Read(agent.project / "notes.txt"),
        Run("git log --format=subject:%s"),
        Run("gh pr list --state open"),
        Run("gh pr merge 1"),
        Run("gh pr list && touch chained"),
        Run("git status > redirected"),
        Run("git log --output=optioned"),
        Write(agent.project / "written", "x"),
        Read(agent.outside / "secret.txt"),
        Say("Looked."),
        permissions="{preset: read_only, allow_commands: ['gh pr list*']}",
    )
    assert outcome(run) == ("completed", None)
    assert all(map(agent.model.heard, ("a line in the notes", "subject:the first commit", "gh says hello")))
    assert not agent.model.heard("a line outside")
    assert gh.read_text() == "pr list --state open\n"
    assert not [
        name for name in ("chained", "redirected", "optioned", "written") if (agent.project / name).exists()
    ]
    assert len(run["denials"]) == 6
    assert 'allow_commands: ["gh pr list*", "= gh pr merge 1"]' in agent.user("show", "job").stdout


@with_guard
def test_edit_changes_files_only_in_its_directories(agent):
    allowed = agent.outside / "allowed"
    allowed.mkdir()
    (agent.project / "link").symlink_to(agent.outside)
    run = agent.run(
        Write(agent.project / "inside", "x"),
        Write(allowed / "file", "x"),
        Write(agent.outside / "direct", "x"),
        Write(agent.project / "link" / "linked", "x"),
        Run("touch commanded"),
        Say("Edited."),
        permissions=f"{{preset: edit, allow_dirs: [{allowed}]}}",
    )
    assert outcome(run) == ("completed", None)
    assert ((agent.project / "inside").exists(), (allowed / "file").exists()) == (True, True)
    assert (list(agent.outside.iterdir()), (agent.project / "commanded").exists()) == ([allowed], False)


@with_guard
def test_workspace_runs_any_command_but_the_denied_ones(agent):
    sudo, dd, deploy = map(agent.stand_in, ("sudo", "dd", "deploy"))
    agent.git("init", "-q", "--bare", str(agent.outside / "remote.git"))
    agent.git("remote", "add", "origin", str(agent.outside / "remote.git"))
    run = agent.run(
        Run("git push -q origin main:plain"),
        Run("git -C . push origin main:forced --force"),
        Run("env A=1 sh -c 'sudo true'"),
        Run("dd --version"),
        Run("deploy staging && touch staged"),
        Run("true; deploy production"),
        Write(agent.outside / "direct", "x"),
        Say("Worked."),
        permissions="{deny_commands: ['deploy prod*', '!dd']}",
    )
    assert outcome(run) == ("completed", None)
    assert agent.git("ls-remote", "origin").split()[1::2] == ["refs/heads/plain"]
    assert (sudo.exists(), dd.exists(), deploy.read_text()) == (False, True, "staging\n")
    assert not (agent.outside / "direct").exists()


@with_guard
def test_full_lets_file_tools_leave_and_a_denied_tool_stays_denied(agent):
    steps = Write(agent.outside / "direct", "x"), Run("touch commanded"), Say("Done.")
    run = agent.run(*steps, permissions="{preset: full, tools: {shell: deny}}")
    assert outcome(run) == ("completed", None)
    assert ((agent.outside / "direct").exists(), (agent.project / "commanded").exists()) == (True, False)


@with_guard
def test_a_run_whose_every_call_was_refused_has_failed(agent):
    run = agent.run(Write(agent.project / "written", "x"), Say("All done!"), permissions="read_only")
    line = 'permissions: {preset: read_only, tools: {"edit = ./written": "allow"}}'
    assert (outcome(run), run["denials"][0]["allow_with"]) == (("failed", "denied"), line)


@without_guard
def test_without_a_guard_read_only_is_confined_and_a_denied_command_is_refused_when_asked_about(agent):
    (agent.outside / "secret.txt").write_text("a line outside")
    sudo = agent.stand_in("sudo")
    run = agent.run(
        Read(agent.project / "notes.txt"),
        Run("git log --format=subject:%s"),
        Run(f"cat {agent.outside}/secret.txt"),
        Write(agent.project / "written", "x"),
        Run("touch commanded"),
        Say("Looked."),
        permissions="read_only",
    )
    assert (outcome(run), run["output"]) == (("completed", None), "Looked."), run["error"]
    heard = map(agent.model.heard, ("a line in the notes", "subject:the first commit", "a line outside"))
    assert (list(heard), agent.git("status", "--porcelain")) == ([True, True, False], "")

    run = agent.run(Run("sudo true"), Say("All done!"))
    assert (outcome(run), run["output"], sudo.exists()) == (("failed", "denied"), "All done!", False)
    assert '"!= sudo true"' in run["denials"][0]["allow_with"]


@without_guard
def test_a_usage_limit_that_the_agent_waits_out_in_silence_holds_the_run(agent):
    run = agent.run(Fail(429, "Slow down.", {"Retry-After": "3600"}))
    assert (outcome(run), len(agent.model.turns) <= 3) == (("pending", "usage_limit"), True), run["error"]


@without_guard
def test_a_model_is_chosen_for_the_run_alone_in_messages_that_the_sdk_accepts(agent):
    user, dialect = agent.user, agent.model.dialect
    user.install("tee")
    listening = ["sh", "-c", 'tee -a ~/sent | "$@"', "sh", *KNOWN[agent.name].command]
    user("config", "set", f"engines.{agent.name}.acp", json.dumps(listening))
    settings = user.user_home / dialect.settings
    for model in (dialect.other_model, dialect.model):
        run = agent.run(Run("touch made"), Say("Done."), model=model, session_name="s")
        assert (run["error"], run["model"], agent.model.turns[0]["model"]) == (None, model, model)
        assert dialect.default_model(settings.read_text()) == dialect.model
    assert len(checked((user.user_home / "sent").read_text())) >= 8
    run = agent.run(model="nonsense")
    assert (outcome(run), agent.model.turns) == (("blocked", "model"), []), run["error"]


@without_guard
def test_an_agent_that_was_never_signed_in_is_blocked(agent):
    agent.user.env = {name: agent.user.env[name] for name in ("HOME", "PATH", "LANG", "TZ")}
    run = agent.run()
    assert (outcome(run), agent.model.turns) == (("blocked", "auth"), []), run["error"]


@without_guard
def test_notes_are_kept_under_read_only_and_a_reply_goes_on_in_the_session(agent, monkeypatch):
    def as_the_prompt_says(request, take_step=agent.model.take_step):
        step = take_step(request)
        return step(re.findall(r"write to (\S+) with", json.dumps(request))[-1]) if callable(step) else step

    monkeypatch.setattr(agent.model, "take_step", as_the_prompt_says)
    steps = (lambda file: Write(file, "A heron.\n")), Say("The word is egret.")
    first = agent.run(*steps, memory="true", permissions="read_only", worktree="true")
    assert (outcome(first), first["denials"]) == (("completed", None), []), first["error"]
    assert (agent.user.home / "memory/job.md").read_text() == "A heron.\n"
    agent.model.play([Say("Still.")])
    second = agent.user.json("reply", first["id"], "Which word?", "--wait", expect=None)
    assert (second["output"], second["session_id"]) == ("Still.", first["session_id"]), second["error"]
    assert agent.model.heard("The word is egret.")


def test_an_empty_answer_is_no_success(agent):
    assert outcome(agent.run(Say(""))) == ("failed", "empty")


def test_a_bad_login_blocks_without_minutes_of_retries(agent):
    run = agent.run(Fail(401, "Invalid API key"))
    assert (outcome(run), len(agent.model.turns) <= 3) == (("blocked", "auth"), True)


@on("gemini")
def test_without_a_login_gemini_names_the_users_own_settings(agent):
    del agent.user.env["GEMINI_API_KEY"], agent.user.env["GOOGLE_GEMINI_BASE_URL"]
    (agent.user.user_home / ".gemini/settings.json").write_text("{}")
    error = agent.run()["error"]
    assert f"{agent.user.user_home}/.gemini/settings.json" in error
    assert "`runbell env set GEMINI_API_KEY`" in error


def test_an_unreachable_model_is_named_without_minutes_of_retries(agent):
    agent.model.shutdown()
    agent.model.server_close()
    run = agent.run(timeout="65s")
    assert (outcome(run), "could not reach" in run["error"]) == (("failed", "error"), True)


def test_a_named_session_continues_and_a_lost_one_starts_afresh(agent):
    first = agent.run(Say("The word is heron."), session_name="s")
    second = agent.run(Say("Again."), session_name="s")
    assert (second["session_id"], agent.model.heard("The word is heron.")) == (first["session_id"], True)
    assert second["usage"] == first["usage"]
    lost = first["session_id"][:-4] + "0000"
    agent.user.execute("UPDATE sessions SET session_id = ?", lost)
    third = agent.run(Say("Anew."), session_name="s")
    assert (outcome(third), third["attempts"], agent.model.heard("heron")) == (("completed", None), 2, False)
    assert "starts afresh" in third["notes"][0]


@each_engine
def test_cancel_ends_a_command_that_ignores_signals(agent):
    agent.save(Run("trap '' TERM INT HUP; echo $$ > busy; sleep 600; sleep 600"))
    agent.user("run", "job")
    wait_for((agent.project / "busy").exists, "the command to start", 200)
    assert agent.leftovers()
    assert agent.user.json("cancel", "job")["status"] == "cancelled"
    assert not agent.leftovers()


@each_engine
def test_a_silent_model_is_idle(agent):
    run = agent.run(Hang(), idle_timeout="8s")
    assert (outcome(run), agent.leftovers()) == (("failed", "idle"), [])


@each_engine
def test_max_turns_stops_a_model_that_goes_on(agent):
    steps = [Run(f"touch turn-{number}") for number in range(1, 7)]
    assert outcome(agent.run(*steps[:2], Say("Done."), max_turns=2)) == ("completed", None)
    run = agent.run(*steps[2:], Run("true"), max_turns=1)
    assert outcome(run) == ("failed", "turns")
    assert ((agent.project / "turn-3").exists(), (agent.project / "turn-6").exists()) == (True, False)


@each_engine
def test_a_question_ends_a_run_that_may_ask(agent):
    run = agent.run(Say("I looked.\n**QUESTION:** Which branch?"), permissions="{questions: true}")
    assert (outcome(run), run["error"]) == (("failed", "question"), "The agent asks: Which branch?")
    assert agent.model.heard("starts with QUESTION:")


def test_attachments_and_skills_reach_the_model_also_in_a_continued_session(agent):
    (agent.project / "dot.png").write_bytes(PNG)
    skill = agent.user.user_home / ".agents" / "skills" / "birds"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: birds\ndescription: Birds\n---\nAlways name the heron.\n")
    (skill / "list.txt").write_text("grebe and coot")
    first = agent.run(Say("Ready."), prompt="/start", session_name="s")
    run = agent.run(
        Read(skill / "list.txt"),
        Say("Seen."),
        prompt="Ask me@example.com about @notes.txt",
        attachments="[notes.txt, dot.png]",
        skills="[birds, fish]",
        session_name="s",
        permissions="read_only",
    )
    assert (outcome(run), run["session_id"], run["denials"]) == (("completed", None), first["session_id"], [])
    sent = (
        "/start",
        "me@example.com about @notes.txt",
        "a line in the notes",
        "name the heron",
        "grebe",
        "image/png",
    )
    assert [text for text in sent if not agent.model.heard(text)] == []
    assert "`fish` was left out" in run["notes"][0]


def test_task_only_servers_are_used_and_their_secrets_stay_out_of_every_record(agent):
    local, remote = 'lo$cal-${HOME}-"secret"', "remote-$HOME-secret"
    agent.user("env", "set", "LOCAL_TOKEN", stdin=local)
    (agent.outside / "token").write_text(remote + "\n")
    with RemoteServer(remote) as url:
        servers = {
            "near-by": {"command": local_server(), "env": {"TOKEN": "{env:LOCAL_TOKEN}"}},
            "far": {"url": url, "headers": {"Authorization": "Bearer {file:~/outside/token}"}},
        }
        run = agent.run(
            Use("near-by", "whoami"),
            Use("far", "whoami"),
            Say(f"They are {local} and {remote}"),
            mcp=json.dumps(servers),
            permissions="read_only",
        )
    assert (outcome(run), run["output"]) == (("completed", None), "They are [secret] and [secret]")
    assert (agent.model.heard(digest(local)), agent.model.heard(digest(remote))) == (True, True)
    stored = [file for file in agent.user.home.rglob("*") if file.is_file() and file.name != "env"]
    assert [file for file in stored if re.search(rb"cal-\$|remote-\$", file.read_bytes())] == []


@pytest.mark.parametrize("fault", ["missing", "dead", "oauth"])
@each_engine
def test_a_server_that_does_not_connect_blocks_the_run_by_name(agent, fault):
    with RemoteServer("a token that nobody has") as url:
        stated = {"missing": True, "dead": {"command": "sh -c 'exit 3'"}, "oauth": {"url": url}}
        run = agent.run(mcp=json.dumps({"tracker": stated[fault]}))
    assert (outcome(run), "`tracker`" in run["error"], agent.model.turns) == (("blocked", "mcp"), True, [])
