"""A new user's path, on Windows' own Python under Wine."""

import json

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from runbell.engines.scripted import Hang, Read, Run, Say, ScriptedModel, Use, Write
from tests.mcp.client import Tools
from tests.support import is_alive, outcome, wait_for
from tests.windows.wine import PYTHON, RUNBELL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# Leaves an orphan that has no parent, console or variable by which to know it.
TREE = rf"""#!{PYTHON}
import os, subprocess, sys, time
python, run = sys._base_executable, os.environ["RUNBELL_RUN"]
sleeper = [python, "-c", "import time; time.sleep(600)", "orphan-" + run]
leave = "import subprocess, sys; subprocess.Popen(sys.argv[1:], env=dict(A='1'), creationflags=8)"
subprocess.run([python, "-c", leave, *sleeper], check=True)
with open(run, "w") as file:
    file.write("started")
while not os.path.exists("go"):
    time.sleep(0.1)
print("the end")
"""
SERVER = """
import json, sys
for call in map(json.loads, sys.stdin):
    tool = {"name": "arguments", "inputSchema": {"type": "object"}}
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    results = {
        "initialize": about | {"serverInfo": {"name": "own", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": " + ".join(sys.argv[1:])}]},
    }
    unknown = {"error": {"code": -32601, "message": "No such method"}}
    answer = {"result": results[call["method"]]} if call["method"] in results else unknown
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"]} | answer), flush=True)
"""


def test_a_task_is_created_runs_at_its_time_and_everything_is_removed(windows):
    windows.env["MYKEY"] = "a secret"
    (windows.project / "a.txt").touch()
    script = 'echo "é ✓" \'$MYKEY $$ %MYKEY% ~\'\nprintf "*.txt\\r\\n"'
    check = r"""test 'a\\b "c"' = $'a\x5c\x5cb \x22c\x22'"""
    when = ("--at", "in 10 seconds")
    windows("create", "first", *when, "--engine=shell", "--prompt", script, "--set", f"verify={check}")
    run = windows.finished("first")
    assert (outcome(run), run["trigger"]) == (("completed", None), "schedule"), run["error"]
    assert run["output"] == "é ✓ $MYKEY $$ %MYKEY% ~\n*.txt\r\n"
    assert run["cwd"] == windows.spelt(windows.project)
    shown = windows("show", "first").stdout
    assert "é ✓" in shown
    assert "\\r" not in shown
    assert "device" in windows("create", "nul", *when, "--prompt", "x", expect=2).stderr

    windows("backup", "saved.zip")
    windows("env", "set", "KEY", "value")
    windows("uninstall", "--purge", "--yes")
    assert not windows.home.exists()
    windows("restore", "saved.zip")
    assert windows.json("show", "first")["output"] == run["output"]


def test_no_process_outlives_its_run_and_a_run_outlives_the_daemon(windows):
    def start(name, **keys):
        windows.save(name, TREE, **keys)
        number = windows.json("run", name)["id"]
        windows.appeared(str(number))
        (orphan,) = windows.processes(f"orphan-{number}")
        return orphan

    timed_out = start("slow", timeout="40s")
    cancelled = start("cancelled")
    windows("cancel", "cancelled")
    assert windows.finished("cancelled")["status"] == "cancelled"
    assert not is_alive(cancelled.pid)
    assert outcome(windows.finished("slow")) == ("failed", "timeout")
    assert not is_alive(timed_out.pid)

    abandoned = start("abandoned")
    (started,) = windows.home.glob("runs/3-*/1/started")
    windows.kill(json.loads(started.read_text())["pid"])
    assert windows.finished("abandoned")["status"] == "unknown"
    assert not is_alive(abandoned.pid)

    lasting, daemon = start("lasting"), windows.home / "daemon.json"
    killed = json.loads(daemon.read_text())
    windows.kill(killed["pid"])
    wait_for(lambda: not windows.processes("serve"), "the daemon to end")
    windows("start")
    assert json.loads(daemon.read_text())["started_at"] > killed["started_at"]
    (windows.project / "go").touch()
    run = windows.finished("lasting")
    assert (run["status"], run["output"].strip()) == ("completed", "the end")
    assert not is_alive(lasting.pid)


def test_the_dashboard_a_webhook_a_watch_and_mcp(windows):
    windows.save("hooked", 'read -r line <"$RUNBELL_INPUT_FILE"; echo "got $line"', webhook="true")
    windows.save("watching", "echo seen", schedule=None, watch="{files: 'in/*.txt'}")
    (windows.project / "in").mkdir()
    windows("start")
    with httpx2.Client(trust_env=False, follow_redirects=True, timeout=120) as browser:
        hook = windows.json("webhook", "hooked")
        secret = {"Authorization": f"Bearer {hook['secret']}"}
        assert browser.post(hook["url"], headers=secret, content="été\n").status_code == 202
        assert windows.finished("hooked")["output"] == "got été\n"
        page = browser.get(windows.json("ui")["url"])
        assert (page.status_code, "hooked" in page.text) == (200, True)

    (windows.project / "in" / "new.txt").write_text("x")
    assert outcome(windows.finished("watching")) == ("completed", None)

    line = 'exec wine "$0" mcp 2> >(cat >&2)'  # Wine can pass on only pipes
    server = StdioServerParameters(command="bash", args=["-c", line, RUNBELL], env=windows.env)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        assert "hooked" in json.dumps(Tools(portal, client)("schedule_list"))

    windows("stop")
    helpers = ("serve", "runbell.web", "runbell.daemon.lookout")
    wait_for(lambda: not any(map(windows.processes, helpers)), "the daemon and its children to end")


def test_the_built_in_agent_works_within_its_rules_and_is_stopped_when_idle(windows):
    (windows.project / "note.txt").write_text("The own note.")
    (windows.project.parent / "other.txt").write_text("The other note.")
    (windows.project / "server.py").write_text(SERVER)
    refused = [
        Read(r"..\other.txt"),
        Read(r"D:\other.txt"),
        Write(".mcp.json::$DATA", "x"),
        Write(".mcp.json.", "x"),
        Run("echo no > commanded"),
    ]
    done = [Read("note.txt"), Write(r"sub\made.txt", "é\n"), Run("echo allowed"), Use("own", "arguments")]
    with ScriptedModel("builtin", [*refused, *done, Say("Fini ✓")]) as model:
        windows.env |= model.environment(windows.home)
        rules = "{preset: edit, allow_commands: ['echo *']}"
        servers = rf"{{own: {{command: '{PYTHON} server.py C:\R&D'}}}}"
        windows.save("agent", "Work.", engine="builtin", permissions=rules, mcp=servers)
        run = windows.json("run", "agent", "--wait", expect=None)
        assert (run["status"], run["output"]) == ("completed", "Fini ✓"), run["error"]
        assert len(run["denials"]) == len(refused)
        assert [model.heard(text) for text in ("own note", "other note", r"C:\R&D")] == [True, False, True]
        assert (windows.project / "sub" / "made.txt").read_bytes() == "é\n".encode()
        assert {each.name for each in windows.project.iterdir()} == {"note.txt", "server.py", "sub"}

        model.play([Hang()])
        windows.save("idle", "Work.", engine="builtin", idle_timeout="20s")
        assert outcome(windows.json("run", "idle", "--wait", expect=None)) == ("failed", "idle")
