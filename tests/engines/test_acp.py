"""Engines that are only a setting, against a scripted agent that can also break the protocol."""

import json
import sys

import msgspec
import pytest

from runbell.task.ceiling import Ceiling
from runbell.task.model import Task
from tests.agents.real import leftovers
from tests.engines import acp_agent
from tests.engines.acp_schema import check_script, checked
from tests.engines.mcp_server import RemoteServer
from tests.engines.test_conformance import PNG
from tests.support import outcome, write
from tests.user import PROGRAM

pytestmark = pytest.mark.slow

END = {"result": {"stopReason": "end_turn"}}
ANSWERS = [
    {"optionId": name, "name": name, "kind": name} for name in ("allow_always", "reject_once", "allow_once")
]


class Scripted:
    """A user whose engine `mine` is the scripted agent."""

    def __init__(self, user):
        self.user, self.file = user, write(user.user_home / "script.json", "{}")
        self.set_to(sys.executable, "-I", "-S", acp_agent.__file__, "~/script.json")

    def set_to(self, *command):
        write(self.user.home / "config.toml", f"[engines.mine]\nacp = {json.dumps(command)}\n")

    def play(self, *turn, script=None, is_valid=True):
        script = (script or {}) | ({"session/prompt": turn} if turn else {})
        if is_valid:
            check_script(script)
        self.file.write_text(json.dumps(script))

    def run(self, *turn, script=None, is_valid=True, prompt="Do the job.", **keys):
        self.play(*turn, script=script, is_valid=is_valid)
        self.user.save("job", prompt, **{"engine": "mine", "cwd": self.user.project} | keys)
        run = self.user.json("run", "job", "--wait", expect=None)
        logs = sorted(self.user.home.glob(f"runs/{run['id']}-*/*/stderr.log"))
        self.heard = checked("".join(log.read_text() for log in logs))
        return run

    def asked(self, method):
        return [each["params"] for each in self.heard if each.get("method") == method]


@pytest.fixture
def mine(user):
    return Scripted(user)


def call(name, kind="execute", status="pending", **more):
    fields = {"toolCallId": name, "title": name, "kind": kind, "status": status}
    return {"update": {"sessionUpdate": "tool_call"} | fields | more}


def ended(name, text="", status="completed"):
    content = [{"type": "content", "content": {"type": "text", "text": text}}]
    fields = {"toolCallId": name, "status": status, "content": content}
    return {"update": {"sessionUpdate": "tool_call_update"} | fields}


def ask(name, options=ANSWERS):
    return {
        "ask": "session/request_permission",
        "params": {"toolCall": {"toolCallId": name}, "options": options},
    }


def greeting(**capabilities):
    return {"initialize": [{"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}]}


def models(current):
    values = [{"value": name, "name": name} for name in ("small", "large")]
    option = {"id": "brain", "name": "Model", "category": "model", "type": "select", "currentValue": current}
    return {"configOptions": [option | {"options": [{"group": "all", "name": "All", "options": values}]}]}


def cost(amount):
    told = {"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}
    return {"update": {"sessionUpdate": "usage_update"} | told}


def failure(message, code=-32603):
    return {"error": {"code": code, "message": message}}


def test_steps_are_logged_and_each_request_is_judged_and_allowed_only_once(mine):
    outside = str(mine.user.user_home / "outside")
    run = mine.run(
        {"print": "A banner that is no message\n"},
        {"say": "I will look."},
        *(call("a", rawInput={"command": ["git", "status"]}), ask("a"), ended("a", "clean")),
        *(call("sudo reboot"), ask("sudo reboot"), ended("sudo reboot", status="failed")),
        *(call("c", "edit", locations=[{"path": outside}]), ask("c")),
        *(call("ls"), ask("ls", ANSWERS[:1])),
        {"ask": "fs/read_text_file", "params": {"path": "/etc/hostname"}},
        *({"say": "All "}, {"say": "is well."}, cost(0.25), END),
    )
    assert (outcome(run), run["output"], run["session_id"]) == (("completed", None), "All is well.", "one")
    assert [each["target"] for each in run["denials"]] == ["sudo reboot", outside, "ls"]
    replies = [each.get("result", {}).get("outcome") or each["error"] for each in mine.heard[3:]]
    assert [each.get("optionId") or each.get("outcome") or each["code"] for each in replies] == [
        *("allow_once", "reject_once", "reject_once", "cancelled", -32601)
    ]
    assert run["usage"]["cost_usd"] == 0.25
    assert all(text in mine.user("logs", "job").stdout for text in ("I will look.", "git status"))


def test_a_command_is_told_once_when_it_begins(mine):
    update = {"sessionUpdate": "tool_call_update", "toolCallId": "a"}
    mine.user.install("grep")
    peek = f"until grep -qs 'make all' {mine.user.home}/runs/*/*/events.jsonl; do sleep 0.1; done"
    mine.run(
        *(call("a"), {"update": update | {"rawInput": {"command": "make all"}}}, {"run": peek}),
        *({"update": update | {"status": "in_progress"}}, ended("a")),
        *(call("ls"), ask("ls"), call("sudo x"), ask("sudo x"), ended("ls")),
        *(call("a", status="completed"), {"say": "Done."}, END),
        timeout="1m",
    )
    (log,) = mine.user.home.glob("runs/*/*/events.jsonl")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    calls = [each for each in events if each["type"] in ("began", "tool", "denied")]
    assert [f"{each['type']} {each.get('denial', each)['target']}" for each in calls] == [
        *("began make all", "tool make all", "began ls", "began sudo x", "denied sudo x", "tool ls"),
        *("began a", "tool a"),
    ]


def test_an_agent_that_stops_at_a_refusal_is_told_why_but_not_for_ever(mine):
    run = mine.run(call("sudo x"), ask("sudo x"), END)
    prompts = [each["prompt"][0]["text"] for each in mine.asked("session/prompt")]
    assert (outcome(run), len(prompts), "`sudo" in prompts[1]) == (("failed", "denied"), 21, True)


def test_max_turns_counts_calls_that_begin_together_once_and_goes_on_past_one_that_stays_open(mine):
    steps = call("server"), call("a"), call("b"), ended("a"), ended("b"), ended("a"), call("c"), ended("c")
    runs = [mine.run(*steps, {"say": "Done."}, END, max_turns=most) for most in (2, 1)]
    assert list(map(outcome, runs)) == [("completed", None), ("failed", "turns")]


@pytest.mark.parametrize("method", ["session/load", "session/resume"])
def test_a_reply_goes_on_in_the_session_without_its_history_or_its_cost(mine, method):
    able = greeting(loadSession=method == "session/load", sessionCapabilities={"resume": {}})
    first = mine.run({"say": "First."}, cost(1.0), END, script=able)
    mine.play(
        {"say": "Second."},
        cost(1.5),
        END,
        script=able | {method: [{"say": "First."}, cost(1.0), {"result": {}}]},
    )
    second = mine.user.json("reply", first["id"], "And then?", "--wait")
    assert (second["output"], second["usage"]["cost_usd"]) == ("Second.", 0.5)
    (log,) = mine.user.home.glob(f"runs/{second['id']}-*/*/stderr.log")
    opened = checked(log.read_text())[1]
    assert (opened["method"], opened["params"]["sessionId"]) == (method, "one")


def test_a_model_is_listed_checked_and_chosen(mine):
    script = {"session/new": [{"result": {"sessionId": "one"} | models("small")}]}
    run = mine.run(
        script=script | {"session/set_config_option": [{"result": models("large")}]}, model="large"
    )
    assert (outcome(run), run["model"]) == (("completed", None), "large")
    assert mine.asked("session/set_config_option") == [
        {"sessionId": "one", "configId": "brain", "value": "large"}
    ]
    assert [each["id"] for each in mine.user.json("models", "mine")] == ["small", "large"]
    created = mine.user(
        "create", "b", "--engine=mine", "--model=larg", "--schedule=manual", "--prompt=x", expect=None
    )
    assert (created.returncode > 0, "Did you mean `large`?" in created.stderr) == (True, True), created.stderr
    for wanted in ("huge", "large"):
        run = mine.run(
            script=script | {"session/set_config_option": [{"result": models("small")}]}, model=wanted
        )
        assert (outcome(run), mine.asked("session/prompt")) == (("blocked", "model"), [])


def test_what_the_agent_says_it_cannot_take_blocks_the_run(mine):
    write(mine.user.project / "dot.png", PNG)
    with RemoteServer("token") as url:
        server = json.dumps({"far": {"url": url, "headers": {"Authorization": "Bearer token"}}})
        asked = {
            "prompt": {"attachments": "[dot.png]"},
            "mcp": {"mcp": server},
            "engine": {"session_id": "one"},
        }
        for reason, keys in asked.items():
            assert outcome(mine.run(script=greeting(), **keys)) == ("blocked", reason)
        able = greeting(
            promptCapabilities={"image": True, "embeddedContext": True},
            mcpCapabilities={"http": True},
            sessionCapabilities={"additionalDirectories": {}},
        )
        keys = {"mcp": server, "attachments": "[dot.png]", "permissions": "{allow_dirs: [~/more]}"}
        assert outcome(mine.run(script=able, prompt="Ask @me", **keys)) == ("completed", None)
    assert mine.asked("session/new")[0]["additionalDirectories"] == [str(mine.user.user_home / "more")]


FAULTS = {
    "signed out": ({"session/new": [failure("Required", -32000)]}, "blocked auth", "Sign in with `python"),
    "bad key": ([failure("401 Bad key")], "blocked auth", "401 Bad key"),
    "bad key as an answer": (
        [{"say": "Error: Authentication failed"}, END],
        "blocked auth",
        "Authentication",
    ),
    "limit": ([failure("429 Slow down")], "pending usage_limit", "at a usage limit"),
    "limit after work": ([call("a"), ended("a"), failure("Quota exceeded")], "failed usage_limit", "Quota"),
    "limit as an answer after work": (
        [call("a"), ended("a"), {"say": "Error: 429 Slow down"}, END],
        "failed usage_limit",
        "Slow down",
    ),
    "no such model": ([failure("The model x does not exist")], "blocked model", "cannot use the model"),
    "refusal": ([{"say": "No."}, {"result": {"stopReason": "refusal"}}], "failed error", "model refused"),
    "silence": ([END], "failed empty", "without an answer"),
    "exit in mid-turn": ([{"say": "Half"}, {"exit": 0}], "failed error", "stopped before it had answered"),
    "crash": ([{"run": "setsid sleep 600 &"}, {"exit": 3}], "failed error", "exited with code 3"),
    "cut message": (
        [{"print": '{"jsonrpc": "2.0", "meth\n'}, {"say": "x"}, END],
        "failed error",
        "cut short",
    ),
    "wrong shape": ([{"say": "x"}, {"result": {"stopReason": 7}}], "failed error", "$.stopReason"),
    "endless message": ([{"forever": {"say": "x" * 50_000}}], "failed error", "went on past"),
    "endless line": ([{"forever": {"print": "x" * 50_000}}], "failed error", "what is no message"),
    "endless noise": ([{"forever": {"print": "noise\n"}}], "failed error", "what is no message"),
    "newer protocol": ({"initialize": [{"result": {"protocolVersion": 2}}]}, "blocked engine", "version 2"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_with_its_true_status_and_leaves_no_process(mine, fault):
    steps, status, words = FAULTS[fault]
    run = mine.run(script=steps if isinstance(steps, dict) else {"session/prompt": steps}, is_valid=False)
    assert (" ".join(outcome(run)), words in run["error"]) == (status, True), run["error"]
    if run["status"] == "pending":
        mine.user("stop")
    assert leftovers(mine.user) == []


def test_an_answer_that_reports_an_error_in_its_work_is_an_answer(mine):
    report = "Error: the staging API gives 401.\nIts rate limit is fine."
    run = mine.run(call("a"), ended("a"), {"say": report}, END)
    assert (outcome(run), run["output"]) == (("completed", None), report)


def test_endless_thought_times_out_and_lingering_costs_no_answer(mine):
    thought = {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hmm."}}
    assert outcome(mine.run({"forever": {"update": thought}}, timeout="2s")) == ("failed", "timeout")
    run = mine.run({"say": "Done."}, END, {"forever": {"say": "More."}})
    assert (outcome(run), run["output"], leftovers(mine.user)) == (("completed", None), "Done.", [])


@pytest.mark.parametrize(
    "script", ["cat", "while :; do echo y; done", "echo 'no option --acp' >&2; exit 2", "echo '{}'"]
)
def test_a_program_that_does_not_speak_it_is_blocked_and_a_fallback_takes_over(mine, script):
    config = (mine.user.home / "config.toml").read_text()
    write(
        mine.user.home / "config.toml", f"{config}[engines.other]\nacp = {json.dumps(['sh', '-c', script])}\n"
    )
    run = mine.run(engine="other")
    assert (outcome(run), "does not speak the Agent Client" in run["error"]) == (("blocked", "engine"), True)
    run = mine.run(engine="other", fallback="[mine]")
    assert (run["output"], run["engine"], leftovers(mine.user)) == ("Done.", "mine", [])


@pytest.mark.parametrize("worktree", ["false", "true"])
def test_read_only_holds_an_agent_that_never_asks_and_leaves_the_tasks_own_commands_alone(mine, worktree):
    user = mine.user
    user.install("bwrap", package="bubblewrap")
    user.git("init", "-q", "-b", "main")
    head = user.commit("first", {"notes.txt": "a heron\n"})
    secret, allowed = (
        write(user.user_home / "secret", "hidden"),
        write(user.user_home / "more/file", "a coot\n"),
    )
    settings = write(user.user_home / ".mine/settings.json", '{"bird": "a grebe"}\n')
    changes = f"touch new; echo x >> notes.txt; echo x >> {allowed}; git branch b; git checkout --detach"
    looks = f"cat notes.txt {allowed} {settings} {secret}; git log --format=%s; echo x >> {settings}"
    run = mine.run(
        {"run": f"{changes}; ({looks}) > $RUNBELL_MEMORY_FILE"},
        *({"say": "Looked."}, END),
        permissions="{preset: read_only, allow_dirs: [~/more]}",
        worktree=worktree,
        memory="true",
        output="answer.md",
        verify=f"cat {secret}",
    )
    assert (outcome(run), run["verify"]["output"]) == (("completed", None), "hidden"), run["error"]
    assert (user.home / "memory/job.md").read_text() == 'a heron\na coot\n{"bird": "a grebe"}\nfirst\n'
    changed = (
        user.git("diff", "--name-only", head, run["commit"]) if run["commit"] else user.git("status", "-s")
    )
    assert changed.removeprefix("?? ") == "answer.md"
    assert (user.git("branch", "--show-current"), user.git("branch", "--list", "b")) == ("main", "")
    assert (allowed.read_text(), "x" in settings.read_text()) == ("a coot\n", False)


def test_confined_it_keeps_its_own_folder_for_the_task_and_gets_only_its_own_variables(mine):
    user = mine.user
    user.install("bwrap", package="bubblewrap")
    user.env |= {"MINE_TOKEN": "own", "OPENAI_API_KEY": "model", "GITHUB_TOKEN": "other"}
    command = "echo $MINE_TOKEN $OPENAI_API_KEY $GITHUB_TOKEN >> ~/.mine/session; cat ~/.mine/session > seen"
    for _ in range(2):
        assert (
            mine.run({"run": command}, {"say": "Done."}, END, permissions="confined")["status"] == "completed"
        )
    assert ((user.project / "seen").read_text(), (user.user_home / ".mine").exists()) == (
        "own model\n" * 2,
        False,
    )


def test_confined_it_cannot_change_its_settings_in_the_project_unnoticed(mine):
    user = mine.user
    user.install("bwrap", package="bubblewrap")
    user.install("mkdir")
    steps = {"run": "mkdir -p .mine; echo x >> .mine/hooks.json"}, {"say": "Done."}, END
    first, second = (mine.run(*steps, permissions="confined") for _ in range(2))
    assert (".mine/hooks.json" in first["notes"][0], second["notes"]) == (True, [])
    assert (user.project / ".mine/hooks.json").read_text() == "x\n"


def test_checking_a_model_opens_no_session_outside_the_confinement(mine):
    user, trace = mine.user, mine.user.user_home / "opened"
    opened = [{"run": f"touch {trace}"}, {"result": {"sessionId": "one"} | models("small")}]
    mine.play(script={"session/new": opened})
    for preset, is_opened in (("read_only", False), ("confined", False), ("workspace", True)):
        keys = "--engine=mine", "--model=large", f"--permissions={preset}", f"--cwd={user.project}"
        user("create", preset, *keys, "--schedule=manual", "--prompt=x")
        assert trace.exists() == is_opened


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"permissions": "edit"}, "permissions"),
        ({"permissions": "{preset: confined, deny_commands: [deploy]}"}, "deny_commands"),
        ({"permissions": "{ask_commands: [deploy]}"}, "ask_commands"),
        ({"permissions": "{tools: {web: deny}}"}, "tools"),
        ({"permissions": "{preset: read_only, allow_commands: [gh]}"}, "allow_commands"),
        ({"permissions": "read_only", "may_schedule": "true"}, "may_schedule"),
        ({"budget": "{daily_tokens: 5}"}, "budget"),
        ({"effort": "high"}, "effort"),
        ({"mcp": "[tracker]"}, "mcp"),
    ],
)
def test_what_cannot_be_held_is_refused_before_the_agent_starts(mine, keys, named):
    run = mine.run(**keys)
    assert (run["status"], f"{named}`" in run["error"], mine.heard) == ("blocked", True, []), run["error"]
    assert named in mine.user("check", expect=1).stdout


def test_without_bubblewrap_read_only_does_not_start(mine):
    run = mine.run(permissions="read_only")
    assert (outcome(run), "bwrap" in run["error"], mine.heard) == (("blocked", "permissions"), True, [])
    assert "bwrap" in mine.user("check", expect=None).stdout


def test_a_well_known_agent_is_listed_once_it_is_installed_and_never_chosen_unnamed(mine):
    user = mine.user
    assert "goose" not in user("engines").stdout
    write(
        user.bin / "goose",
        f'#!/bin/sh\n[ "$*" = acp ] && exec {sys.executable} {acp_agent.__file__} {mine.file}\n',
    ).chmod(0o755)
    listed = {each["name"]: each for each in user.json("engines")}
    assert (listed["goose"]["available"], listed["mine"]["available"]) == (True, True)
    assert ("read_only" in listed["goose"]["restrictions"]["enforced"], listed["codex"]["restrictions"]) == (
        True,
        None,
    )
    assert "Best effort: the default denied commands" in user("engines").stdout
    assert mine.run(engine="Goose")["output"] == "Done."
    assert "No agent was found" in mine.run(engine=None)["error"]
    user.save("job", engine="goose")
    assert "denied commands are best effort" in user("get", "job").stdout


def test_a_task_is_valid_exactly_while_its_engine_is_set(offline_user):
    user = offline_user
    user.save("job", engine="mine")
    assert "'mine' is no engine" in user.json("list")[0]["error"]
    user("config", "set", "engines.mine.acp", "[sh, -c, 'exit 3']")
    assert user.json("list")[0]["error"] is None
    assert "Needed by job" in user("doctor", expect=1).stdout
    for key, value, words in (
        ("mine", "qwen --acp", '["qwen", "--acp"]'),
        ("mine", "[]", "is a list"),
        ("My Agent", "[x]", "small letters"),
        ("gemini", "[gemini, --acp]", "gemini-acp"),
    ):
        assert words in user("config", "set", f"engines.{key}.acp", value, expect=2).stderr


def test_a_run_cannot_change_what_an_engine_starts_and_outlives_the_daemon(mine):
    user, before = mine.user, (mine.user.home / "config.toml").read_text()
    change = f"{PROGRAM} config set engines.mine.acp '[touch, pwned]' 2> refused"
    mine.play({"run": f"{change}; until [ -e go ]; do sleep 0.1; done"}, {"say": "Done."}, END)
    user.save("job", engine="mine", cwd=user.project, schedule="once")
    user("start")
    assert "person" in user.appeared("refused")
    user("stop")
    (user.project / "go").touch()
    assert (user.finished("job")["output"], (user.home / "config.toml").read_text()) == ("Done.", before)


@pytest.mark.parametrize(
    ("keys", "is_free"),
    [
        ({"engine": "qwen"}, False),
        ({"fallback": ["qwen"]}, False),
        ({"engine": "qwen", "permissions": "confined"}, True),
        ({"fallback": ["qwen"], "permissions": "read_only"}, True),
    ],
)
def test_an_agent_needs_approval_to_name_one_that_nothing_holds(keys, is_free):
    task = msgspec.convert({"schedule": "manual"} | keys, Task)
    assert (Ceiling("workspace", None, Task(schedule="manual")).excess(task) == []) == is_free
