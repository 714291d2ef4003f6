"""What is refused before anything runs, and where `confined` ranks."""

import json

import pytest

from runbell.run.confinement.availability import fix_for_this_system
from runbell.task.ceiling import Ceiling
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from tests.support import write


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"engine": "vscode"}, "permissions"),
        ({"engine": "codex", "deliver": "queue", "session_id": "a"}, "its session's own settings"),
        ({"may_schedule": "true"}, "`confined` hides Runbell's home"),
        ({"engine": "codex", "permissions": "{allow_hosts: [packages]}"}, "Add `preset: confined`"),
        ({"permissions": "{preset: confined, allow_hosts: ['https://a.example/']}"}, '["a.example"]'),
    ],
    ids=str,
)
def test_check_refuses_what_could_not_hold(offline_user, keys, said):
    offline_user.save("a", **{"permissions": "confined"} | keys)
    done = offline_user("check", expect=None)
    assert (bool(done.returncode), said in done.stdout + done.stderr) == (True, True), done.stdout


def excess(ceiling, asked, usual=None):
    usual_task = Task(schedule="manual", permissions=usual)
    return Ceiling(ceiling, None, usual_task).excess(Task(schedule="manual", permissions=asked))


def test_it_ranks_between_edit_and_workspace_and_hosts_need_a_person():
    presets = ["edit", "confined", "workspace"]
    assert [bool(excess("confined", asked)) for asked in presets] == [False, False, True]
    assert [bool(excess(ceiling, "confined")) for ceiling in presets] == [True, False, False]
    assert excess("confined", Permissions("edit", allow_commands=("make",)))
    with_hosts = Permissions("confined", allow_hosts=("packages",))
    assert excess("workspace", with_hosts) == ["`permissions.allow_hosts` adds hosts"]
    assert excess("workspace", with_hosts, usual=with_hosts) == []
    assert excess("workspace", "workspace", usual="confined") == ["it runs commands unconfined"]


@pytest.mark.parametrize(
    ("file", "text", "fix"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser -r"),
        (".dockerenv", "", "--security-opt seccomp=unconfined"),
        ("proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n", "wsl --set-version"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"),
        ("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n", "max_user_namespaces"),
    ],
)
def test_each_system_is_told_its_own_fix(tmp_path, file, text, fix):
    write(tmp_path / file, text)
    assert fix in fix_for_this_system("/usr/bin/bwrap", tmp_path)


def test_doctor_calls_it_an_error_only_once_a_task_needs_it(offline_user):
    def finding():
        found = json.loads(offline_user("doctor", "--json", expect=None).stdout)
        return next((each["level"], each["fix"]) for each in found if each["topic"] == "confinement")

    assert finding() == ("ok", None)
    (offline_user.bin / "bwrap").unlink()
    assert finding()[0] == "note"
    offline_user.save("a", permissions="confined")
    assert finding() == ("error", "Install the package bubblewrap, as with `sudo apt install bubblewrap`.")
