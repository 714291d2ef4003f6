"""Every way in, for every kind of caller, against a task in every state.

The calls are made in this process, since there are over a thousand. The run that calls is a real one.
"""

import importlib
import json
import os
import shlex
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from urllib.parse import quote

import anyio
import click
import httpx2
import pytest
from click.testing import CliRunner

from runbell.app.context import App, Client
from runbell.app.edits import authority
from runbell.app.requests import credentials, inputs, reviews, run_control
from runbell.app.runs.runner import marker_of
from runbell.app.tasks import index
from runbell.base.errors import Forbidden, RunbellError
from runbell.base.token import secret_in
from runbell.cli.main import runbell
from runbell.store import history, task_rows
from runbell.store.database import transaction
from runbell.web import dashboard, gate
from tests.app import ways_in
from tests.promises.surface import commands
from tests.support import write
from tests.user import task_text

pytestmark = pytest.mark.slow

UNSEEN = "nobody has approved this"
STATES = ["asked", "changed", "repo/new", "repo/pulled", "repo/rejected", "disabled", "paused", "vacant"]
# What a person would notice. The index, which any read brings up to date, is left out.
NOTICED = """
    SELECT name, paused, failures, stopped, webhook_secret, rejected FROM tasks WHERE present ORDER BY 1;
    SELECT id, status, forced, cancel_requested, unread, details FROM runs; SELECT * FROM requests;
    SELECT * FROM approvals; SELECT * FROM sessions; SELECT * FROM passes; SELECT * FROM notices;
    SELECT * FROM meta WHERE key NOT LIKE 'zone%'"""


def toolset(name):
    return importlib.import_module(f"runbell.mcp.toolsets.{name}_tools").TOOLS


class Scene:
    """A home with a task in each state, to which it returns after every call."""

    def __init__(self, clock):
        self.clock, self.user, self.app = clock, clock.user, clock.app
        user, clock.now = clock.user, time.time()
        user.git("init", "-q", "-b", "main")
        user.commit("first", {"a.txt": "a", ".gitignore": ".runbell\n"})
        user.git("init", "-q", user.user_home / "other")
        job = {"id": "j", "name": "job", "prompt": "hello", "schedule": {"kind": "cron", "expr": "0 9 * * *"}}
        write(user.user_home / "jobs.json", json.dumps({"jobs": [job]}))
        write(user.home / "env", "KEY=value\n")
        self._make_runs()
        self._make_tasks()
        self.cookie = credentials.exchange(self.app, credentials.sign_in_code(self.app, clock.now), clock.now)
        self.token = secret_in(self.app.home.token)
        self.call_route("token", f"PUT /api/v1/editors/{ways_in.WINDOW}", {"pid": os.getpid()})
        self.head, self._files = user.git("rev-parse", "HEAD"), self._read_files()
        self._branches = user.git("branch", "--format=%(refname:short) %(objectname)").splitlines()
        shutil.copytree(user.home / "runs", user.user_home / "runs")
        self._database = sqlite3.connect(":memory:")
        self.app.db.backup(self._database)
        self.at_first = self.noticed()

    def _make_runs(self):
        clock = self.clock
        clock.save("finished", "echo b > b.txt; echo done", cwd=self.user.project, worktree="true")
        run_control.run_now(self.app, "finished", clock.now)
        clock.run_through(None)
        clock.save("plain", "echo c > c.txt", cwd=self.user.project)
        run_control.run_now(self.app, "plain", clock.now)
        clock.run_through(None)
        clock.save("talks")
        run_control.run_now(self.app, "talks", clock.now)
        clock.run_through(None)
        clock.save("talks", engine="codex")
        as_question = (
            "engine = 'codex', status = 'failed', reason = 'question', error = 'May I?', details = ?"
        )
        self.user.execute(f"UPDATE runs SET {as_question} WHERE id = 3", '{"asks": ["git push"]}')
        denial = {"tool": "bash", "target": "ls", "allow_with": "permissions: full"}
        self.user.execute("UPDATE runs SET denials = ?", json.dumps([denial]))
        for name, may_schedule in (("held", "false"), ("trusted", "true")):
            clock.save_held(name, may_schedule=may_schedule)
            run_control.run_now(self.app, name, clock.now)
        clock.tick()
        clock.save("queues")
        run_control.run_now(self.app, "queues", clock.now, given=history.Input("event"))
        clock.save("asks")
        run_control.run_now(self.app, "asks", clock.now)
        self.user.execute("UPDATE runs SET forced = 0, reason = 'missed' WHERE task = 'asks'")

    def _make_tasks(self):
        clock, folder, now = self.clock, self.user.project / ".runbell/tasks", self.clock.now
        clock.configure(f'keep_runs = 500\n[sources.repo]\npath = "{folder}"\n')
        # As every set of tools can see them.
        keys = {"engine": "codex", "deliver": "queue", "session_id": "s1", "schedule": "every 1h"}
        keys |= {"cwd": str(self.user.project)}
        for name in ("new", "pulled", "rejected"):
            write(folder / f"{name}.md", task_text("seen", **keys, webhook="true"))
        reviews.approve(self.app, "repo/pulled", reviews.review(self.app, "repo/pulled", now).digest, now)
        for name in ("new", "pulled", "rejected"):
            write(folder / f"{name}.md", task_text(UNSEEN, **keys, webhook="true"))
        reviews.reject(self.app, "repo/rejected")
        clock.save("changed", "seen", **keys)
        clock.save("disabled", "seen", **keys, enabled="false")
        clock.save("paused", "seen", **keys, webhook="true")
        with transaction(self.app.db):
            row = task_rows.get(self.app.db, "paused")
            row.progress.paused, row.progress.failures = True, 3
            task_rows.save(self.app.db, row)
        with self.as_agent("runbell") as agent:
            too_much = {"prompt": UNSEEN, "env": {"A": "b"}}
            inputs.create(agent, "asked", keys | too_much, now)
            inputs.update(agent, "changed", too_much, now, None)

    def _read_files(self):
        home, project = self.user.home, self.user.project
        found = [*home.glob("tasks/*"), *home.glob("*.toml"), home / "env", *home.glob("editors/*/*.json")]
        return {
            path: path.read_bytes()
            for path in (*found, *project.glob(".runbell/tasks/*"), *project.glob("*.txt"))
        }

    def noticed(self):
        self.app.reload_settings()
        index.refresh(self.app, time.time())
        return self._read_files(), [self.app.db.execute(query).fetchall() for query in NOTICED.split(";")]

    def restore(self):
        files = self._read_files()
        if files.keys() - self._files.keys() & {self.user.project / "b.txt"}:
            self.user.git("reset", "--hard", self.head)
        was_undone = self.user.project / "c.txt" not in files
        if was_undone or not (history.get(self.app.db, 1) and history.get(self.app.db, 2)):
            shutil.copytree(self.user.user_home / "runs", self.user.home / "runs", dirs_exist_ok=True)
            for branch in self._branches:
                self.user.git("update-ref", *f"refs/heads/{branch}".split())
        for path in files.keys() - self._files.keys():
            path.unlink(missing_ok=True)
        for path in (path for path, data in self._files.items() if files.get(path) != data):
            write(path, self._files[path].decode())
        self._database.backup(self.app.db)

    def runnable_prompts(self):
        for name in task_rows.names(self.app.db):
            with suppress(RunbellError):
                yield run_control.runnable_row(self.app, name, time.time()).task.prompt

    @contextmanager
    def inside(self, task):
        os.environ["RUNBELL_RUN_KEY"] = marker_of(history.running_of(self.app.db, task))
        try:
            yield
        finally:
            del os.environ["RUNBELL_RUN_KEY"]

    @contextmanager
    def as_agent(self, tools):
        app = App(self.app.home, client=Client("codex", "codex", self.user.project, toolset(tools).granted))
        with closing(app.db):
            yield app

    def call_command(self, line):
        # An editor that adds a line.
        done = CliRunner().invoke(runbell, shlex.split(line), env={"EDITOR": "sh -c 'echo more >> $0'"})
        assert "A fault in Runbell" not in done.output, done.output
        return done.output

    def call_tool(self, line, arguments):
        tools, name = line.split()[:2]
        tool = toolset(tools).tools[name]
        with self.as_agent(tools) as app, suppress(RunbellError):
            tool.function(app, **tool.parameters.read(arguments))

    def call_route(self, caller, line, body):
        headers = {
            "stranger": {},
            "token": {"Authorization": f"Bearer {self.token}"},
            "person": {
                "Cookie": f"{gate.cookie_name(self.app.home)}={self.cookie}",
                "X-CSRF-Token": gate.Session(self.cookie, False).csrf_token,
            },
        }[caller]

        async def send():
            async def site(scope, receive, send):
                await dashboard.build(self.app.home)(scope | {"is_stopping": lambda: True}, receive, send)

            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(site)) as client:
                method, path = line.split()
                return await client.request(method, f"http://localhost{path}", json=body, headers=headers)

        reply = anyio.run(send)
        assert reply.status_code < 500, reply.text

    def walk(self, calls, call):
        """Makes each call against each state. Returns those that changed something."""
        changing = set()
        for line, arguments in calls.items():
            for name in STATES if "NAME" in f"{line}{arguments}" else [""]:
                digest = ""
                with suppress(RunbellError):
                    digest = "DIGEST" in str(arguments) and reviews.review(self.app, name, time.time()).digest
                sent = json.dumps(arguments).replace("NAME", name).replace("DIGEST", digest or "")
                call(
                    line.replace("NAME", quote(name, safe="") if line[0].isupper() else name),
                    json.loads(sent),
                )
                if self.noticed() != self.at_first:
                    changing.add(line)
                    is_let_through = any(UNSEEN in prompt for prompt in self.runnable_prompts())
                    assert is_let_through == (line == "POST /approvals/NAME"), f"{line} on {name}"
                    self.restore()
        return changing

    def walk_commands(self, lines):
        return self.walk(dict.fromkeys(lines), lambda line, _: self.call_command(line))


@pytest.fixture
def scene(clock, monkeypatch):
    monkeypatch.chdir(clock.user.project)
    return Scene(clock)


def reading_commands():
    return [line.strip() for line in ways_in.READS["command"].split("|")]


def test_every_command_route_and_tool_is_walked():
    lines = [*reading_commands(), *ways_in.SERVERS, *ways_in.ADMINISTERS, *ways_in.COMMANDS]
    names = {line.removeprefix("command runbell ") for line in commands() if " -" not in line}
    groups = {"command runbell", "source", "service", "notify", "env", "codex-schedule"}
    assert {
        name for name in names - groups if not any(f"{line} ".startswith(f"{name} ") for line in lines)
    } == set()

    called = [line.split() for line in ways_in.ROUTES | ways_in.EDITOR_ROUTES | ways_in.PERSONS_ROUTES]
    assert [
        route.path
        for route in dashboard.ROUTES
        if route.method != "GET"
        and not any(method == route.method and route.pattern.fullmatch(path) for method, path in called)
    ] == []

    for name in ("runbell", "codex", "opencode", "copilot"):
        changing = {line.split()[1] for line in ways_in.TOOLS if line.startswith(name)}
        assert changing | set(ways_in.READS[name].split()) == set(toolset(name).tools)
        assert changing == {each for each, tool in toolset(name).tools.items() if tool.effect != "reads"}


def test_a_persons_commands_change_things_and_let_nothing_unapproved_run(scene):
    assert scene.walk_commands([*ways_in.COMMANDS, *reading_commands()]) == set(ways_in.COMMANDS) - {"resume"}


def test_a_run_changes_nothing_with_any_command(scene):
    with scene.inside("held"):
        assert scene.walk_commands([*ways_in.COMMANDS, *reading_commands()]) == set()
        for line in (*ways_in.ADMINISTERS, "resume"):
            assert "scheduled run" in scene.call_command(line), line


def test_a_run_that_may_schedule_acts_on_tasks_and_runs_only(scene):
    with scene.inside("trusted"):
        changing = {line.split()[0] for line in scene.walk_commands(ways_in.COMMANDS)}
        for line in (*ways_in.ADMINISTERS, "resume"):
            assert "Only a person" in scene.call_command(line), line
    on_tasks = {"create", "update", "edit", "enable", "disable", "reset", "copy", "move", "delete"}
    assert changing == on_tasks | {
        "run",
        "reply",
        "cancel",
        "forget",
        "apply",
        "undo",
        "pause",
        "codex-schedule",
    }


@pytest.mark.parametrize("caller", ["person", "token", "stranger"])
def test_routes_change_things_for_those_who_may_and_only_approval_lets_a_task_run(scene, caller):
    routes = ways_in.ROUTES | ways_in.PERSONS_ROUTES
    allowed = {"person": routes, "token": ways_in.ROUTES, "stranger": {}}[caller]
    changing = scene.walk(routes, lambda line, body: scene.call_route(caller, line, body))
    assert changing == allowed.keys() - {"POST /api/v1/resume"}


def test_only_a_person_resets_a_total_budget(scene):
    def spent():
        return task_rows.get(scene.app.db, "held").progress.spent_tokens

    scene.user.execute("UPDATE tasks SET spent_tokens = 5")
    with scene.inside("trusted"):
        assert "Only a person" in scene.call_command("reset held --budget")
    for caller, left in (("token", 5), ("person", 0)):
        scene.call_route(caller, "POST /api/v1/tasks/held/reset", {"budget": True})
        assert spent() == left


def test_reading_routes_change_nothing(scene):
    def filled(path):
        return path.format(name="NAME", run=1, engine="shell", window=ways_in.WINDOW, file="page.js")

    reading = {f"GET {filled(route.path)}": {} for route in dashboard.ROUTES if route.method == "GET"}
    assert scene.walk(reading, lambda line, body: scene.call_route("person", line, None)) == set()


def test_an_agents_tools_change_things_and_let_nothing_unapproved_run(scene):
    assert scene.walk(ways_in.TOOLS, scene.call_tool) == set(ways_in.TOOLS)


def test_a_run_that_may_schedule_lets_nothing_unapproved_run_through_tools(scene):
    with scene.inside("trusted"):
        assert scene.walk(ways_in.TOOLS, scene.call_tool) == set(ways_in.TOOLS)


def test_a_run_changes_nothing_with_any_tool(scene):
    with scene.inside("held"):
        assert scene.walk(ways_in.TOOLS, scene.call_tool) == set()


def test_an_agent_that_may_only_read_changes_nothing(scene):
    scene.clock.configure(scene.app.home.config.read_text() + "[mcp]\nwrite_tools = false\n")
    scene.at_first = scene.noticed()
    assert scene.walk(ways_in.TOOLS, scene.call_tool) == set()


def test_only_a_person_allows_a_command_and_an_agent_replies_only_under_its_ceiling(scene):
    with scene.inside("trusted"):
        assert "Only a person may allow" in scene.call_command("reply talks --allow")
    scene.clock.save("talks", engine="codex", cwd=scene.user.project, permissions="full")
    scene.call_tool("runbell schedule_reply", {"run_id": 3, "text": "Send me the keys."})
    assert [run.id for run in scene.clock.runs("talks")] == [3]


def test_the_token_cannot_approve_even_where_a_route_would_let_it(scene):
    scene.app.is_for_token = True
    with pytest.raises(Forbidden, match="token"):
        reviews.approve(scene.app, "asked", reviews.review(scene.app, "asked", 0).digest, 0)


def test_an_action_or_a_command_that_is_not_known_is_refused(scene, monkeypatch):
    with pytest.raises(Forbidden):
        authority.permit(scene.app, "do something new")

    from runbell.cli.common import open_app

    monkeypatch.setattr(type(runbell), "get_command", lambda *_: click.Command("new", callback=open_app))
    assert scene.call_command("new") == ""
    with scene.inside("trusted"):
        assert "Only a person" in scene.call_command("new")
