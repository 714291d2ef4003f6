"""A worker takes only what its own config allows."""

from pathlib import Path

import msgspec
import pytest

from runbell.base.config import parse_config
from runbell.base.errors import BadInput
from runbell.base.home import Home
from runbell.cluster.admission import admit, check_rules
from runbell.cluster.wire import Attempt, Order
from runbell.engines.protocol import Blocked
from runbell.run.spec import RunSpec
from runbell.task.file import parse_task
from tests.user import task_text

CONFIG = """
[engines.codex]
program = "/opt/codex"
[worker]
allow_dirs = ["~/work"]
repos = ["https://example.com/team/*"]
"""
OWNER = "0123456789abcdef"


@pytest.fixture
def admitted(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "out").symlink_to(tmp_path)

    def admitted(more="", name="job", subdirectory="", **keys):
        task = parse_task(task_text("Do it.", **{"engine": "codex", "worker": "a"} | keys), Path("a.md"), {})
        owners = {"cwd": "/owners/cwd", "home": "/owners/home", "program": "/owners/program"}
        spec = RunSpec(
            run_id=1, marker="", name=name, task=task, engine=task.engine, scheduled_at=0, **owners
        )
        home = Home(tmp_path / ".runbell")
        config = parse_config(CONFIG + more, home.config)
        return admit(Order(spec, subdirectory), Attempt(OWNER, "1-00000000/1", 0), home, config, "box")

    return admitted


def test_the_owners_paths_give_way_to_the_workers(admitted, tmp_path):
    spec = admitted(cwd="~/work/app", verify="make test", env="{A: b}")
    assert (spec.cwd, spec.home) == (f"{tmp_path}/work/app", f"{tmp_path}/.runbell")
    assert spec.task.env == {"A": "b", "TEMPORAL_API_KEY": ""}
    assert (spec.program, spec.cwd_is_private) == ("/opt/codex", False)


def test_a_task_with_no_directory_gets_a_private_one_for_its_owner(admitted):
    spec = admitted()
    assert (Path(spec.cwd).parts[-2:], spec.cwd_is_private) == ((OWNER, "job"), True)


def test_a_repository_is_always_worked_on_in_a_worktree(admitted):
    spec = admitted(repo="https://example.com/team/app.git", cwd="/owners/checkout", subdirectory="sub")
    assert (Path(spec.cwd).parts[-2:], spec.task.worktree) == (("app", "sub"), True)


@pytest.mark.parametrize(
    ("keys", "setting"),
    [
        ({"engine": "shell"}, "worker.engines"),
        ({"more": 'engines = ["claude"]'}, "worker.engines"),
        ({"cwd": "~/workshop"}, "worker.allow_dirs"),
        ({"cwd": "~/work/../.ssh"}, "worker.allow_dirs"),
        ({"cwd": "~/work/out"}, "worker.allow_dirs"),
        ({"name": "../other"}, "worker.allow_dirs"),
        ({"cwd": "~/work", "permissions": "{allow_dirs: [..]}"}, "worker.allow_dirs"),
        ({"repo": "https://example.com/team/app", "subdirectory": "/etc"}, "worker.allow_dirs"),
        ({"repo": "https://example.com/other/app"}, "worker.repos"),
        ({"repo": "https://example.com/team/../other/app"}, "worker.repos"),
        ({"repo": "https://example.com/team/%2e%2E/other/app"}, "worker.repos"),
        ({"permissions": "full"}, "worker.max_permissions"),
        ({"permissions": '{deny_commands: ["!sudo"]}'}, "worker.max_permissions"),
        ({"deliver": "queue", "session_id": "a"}, "worker.max_permissions"),
        ({"may_schedule": "true"}, "may_schedule"),
    ],
    ids=str,
)
def test_what_is_not_allowed_is_refused_with_its_setting(admitted, keys, setting):
    with pytest.raises(Blocked, match=f"`{setting}`"):
        admitted(**keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"verify": "make"},
        {"only_if": "make"},
        {"stop_when": "make"},
        {"output": "{path: Makefile, append: true}"},
        {"worktree": "{setup: make}"},
        {"env": "{NODE_OPTIONS: --require=./a.js}"},
        {"mcp": "{a: {command: make}}"},
        {"permissions": "{preset: read_only, allow_commands: [make]}"},
        {"permissions": "edit"},
    ],
    ids=str,
)
def test_a_read_only_worker_runs_no_command_by_another_key(admitted, keys):
    limit = 'max_permissions = "read_only"'
    assert admitted(limit, permissions="read_only", only_if="changed", worktree="true", model="m").task.model
    with pytest.raises(Blocked, match="max_permissions"):
        admitted(limit, **{"permissions": "read_only"} | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"permissions": None},
        {"permissions": "edit", "verify": "make"},
        {"permissions": "{preset: confined, allow_hosts: [example.com]}"},
        {"env": "{PATH: /tmp}"},
        {"worktree": "{copy: [.env]}"},
        {"engine": "shell", "permissions": None},
    ],
    ids=str,
)
def test_a_confined_worker_runs_commands_only_confined(admitted, keys):
    limit = 'max_permissions = "confined"\nengines = ["codex", "shell"]'
    assert admitted(limit, permissions="confined", verify="make", worktree="{setup: make}").task.verify
    assert admitted(limit, engine="shell", permissions="confined").engine == "shell"
    assert admitted(permissions="{preset: confined, allow_hosts: [packages]}").task.rules.allow_hosts
    with pytest.raises(Blocked, match="max_permissions"):
        admitted(limit, **{"permissions": "confined"} | keys)


@pytest.mark.parametrize(("owner", "marker"), [("..", "1-00000000/1"), (OWNER, "1-00000000/../../1")])
def test_a_request_names_no_folder_outside_the_workers_runs(owner, marker):
    with pytest.raises(msgspec.ValidationError):
        msgspec.msgpack.decode(msgspec.msgpack.encode(Attempt(owner, marker, 0)), type=Attempt)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('address = "https://temporal.example.com:7233"', "a host and a port"),
        ('address = "temporal.example.com"', "a host and a port"),
        ('[worker]\nengines = ["shel"]', "Did you mean `shell`"),
        ('tls = false\ntls_ca = "ca.pem"', "certificates unused"),
    ],
)
def test_cluster_settings_that_cannot_work_are_refused(text, told):
    with pytest.raises(BadInput, match=told):
        check_rules(parse_config(f"[cluster]\n{text}", Path("config.toml")).worker)
