import json
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import asdict

from runbell.engines.guard.describe import rule_faults
from runbell.engines.guard.judge import judge
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Request
from runbell.task.file import parse_task
from runbell.task.model import Task
from runbell.task.permissions import Permissions

TOOLBOX = {
    "Bash": ("command", ["command"]),
    "Read": ("read", ["path"]),
    "Write": ("write", ["path"]),
    "Patch": ("patch", ["text"]),
    "Fetch": ("network", ["url"]),
}


@pytest.fixture
def guarded(tmp_path):
    def with_rules(*preset, **rules):
        task = Task(schedule="manual", permissions=Permissions(*preset, **rules))
        (tmp_path / "work").mkdir(exist_ok=True)
        request = Request(
            name="a",
            task=task,
            prompt="",
            cwd=tmp_path / "work",
            program=Path("agent"),
            env={},
            scratch=tmp_path,
        )
        guard = Guard(request, TOOLBOX)
        policy = json.loads(Path(guard.argv[-1]).read_text())
        guard.allows = lambda tool, **arguments: judge(policy, tool, arguments) is None
        return guard

    return with_rules


@pytest.mark.parametrize(
    "command",
    [
        "sudo ls",
        "/usr/bin/sudo ls",
        "A=1 env -u B C=2 sudo ls",
        "true && (cd x; s'u'do ls)",
        'echo "$(sudo ls)"',
        "echo `sudo ls`",
        "cat <(sudo ls)",
        "> log 2>&1 sudo ls",
        "bash -lc 'eval \"sudo ls\"'",
        "bash <<EOF\nsudo ls\nEOF",
        "cat <<EOF\n$(sudo ls)\nEOF",
        "cat <<'EOF'\nit's text\nEOF\nsudo ls",
        "if true; then timeout -s KILL 5 sudo ls; fi",
        "find . -exec dd if={} \\;",
        "ls | xargs -n 1 killall",
        "mkfs.ext4 disk.img",
        "kill -KILL 1234",
        "kill -s 9 1234",
        "git push origin main --force",
        "git push -uf origin main",
        "git -C . -c a=b push --force-with-lease",
        "git push origin +main",
    ],
)
def test_a_denied_command_is_seen_however_it_is_wrapped(guarded, command):
    assert not guarded().allows("Bash", command=command)


@pytest.mark.parametrize(
    "command",
    [
        "git add x && git commit -m 'drop sudo; dd use'",
        "git push origin feature-f --follow-tags",
        "grep -r sudo . # sudo ls",
        "command -v sudo",
        "ddgr news",
        "kill -15 99",
        "cat > notes <<'EOF'\nsudo ls\n$(reboot)\nEOF",
        "echo hi > sudo",
    ],
)
def test_harmless_text_is_not_taken_for_one(guarded, command):
    assert guarded().allows("Bash", command=command)


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("git log --since='1 day ago' --format='%h | %s > x'", True),
        ("git --no-pager diff HEAD@{1}..HEAD -- src", True),
        ('git log --grep "fix$"', True),
        ("gh pr list", True),
        ("gh  pr list --search 'a;b'", True),
        ("gh pr merge", False),
        ("gh pr list; touch x", False),
        ("gh pr list\ntouch x", False),
        ("gh pr list $(touch x)", False),
        ("git log | head", False),
        ("git status > x", False),
        ("git log --outp=x", False),
        ("git log --out{put,put}=x", False),
        ("git log $OPTIONS", False),
        ("git -c core.pager=touch log", False),
        ("GIT_EXTERNAL_DIFF=touch git diff", False),
        ("git diff /etc/hostname /dev/null", False),
        ("git -C .. log", False),
        ("git commit -am x", False),
        ("", False),
    ],
)
def test_read_only_commands(guarded, command, allowed):
    assert guarded("read_only", allow_commands=("gh pr list*",)).allows("Bash", command=command) is allowed


def test_file_tools_stay_inside(guarded, tmp_path):
    guard = guarded("edit")
    assert guard.allows("Write", path="new/file")
    assert not [
        path
        for path in ("../x", f"{tmp_path}/work2/x", "~/x", ".git/config")
        if guard.allows("Write", path=path)
    ]
    assert guard.allows("Patch", text="*** Begin Patch\n*** Add File: a\n+x\n*** End Patch")
    assert not guard.allows("Patch", text="*** Update File: a\n*** Move to: ../b\n")
    assert not guard.allows("Write", unexpected="x")


def test_the_web_and_unknown_tools_need_workspace_or_a_rule(guarded):
    assert [guarded(preset).allows("Fetch", url="u") for preset in ("edit", "workspace")] == [False, True]
    guard = guarded("read_only", tools={"Wiki_*": "allow", "wiki_delete": "deny", "web": "allow"})
    assert [guard.allows(tool) for tool in ("wiki_get", "wiki_delete", "other", "Fetch")] == [
        True,
        False,
        False,
        True,
    ]


def test_the_hook_records_refusals_and_refuses_on_any_fault(guarded):
    guard = guarded()

    def exit_code(call):
        return subprocess.run(guard.argv, input=call, text=True, capture_output=True).returncode

    calls = [json.dumps({"tool_name": "Bash", "tool_input": {"command": line}}) for line in ("ls", "sudo ls")]
    assert [exit_code(call) for call in (*calls, "not JSON", "{}")] == [0, 2, 2, 2]
    (refused,) = guard.refusals()
    assert refused.denial.allow_with == 'permissions: {preset: workspace, deny_commands: ["!sudo"]}'
    Path(guard.argv[-1]).unlink()
    assert exit_code(calls[0]) == 2


def test_removing_a_default_that_is_none_is_a_fault():
    assert not rule_faults(Permissions(deny_commands=("!sudo *", "!mkfs")))
    assert (
        "removes nothing" in rule_faults(Permissions(deny_commands=("!sudoo",)))["permissions.deny_commands"]
    )


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "make"}),
        ("Fetch", {"url": "u"}),
        ("Write", {"path": "a"}),
        ("Read", {"path": "/a/b"}),
    ],
)
def test_the_line_that_would_allow_a_call_does_and_drops_no_other_rule(guarded, tool, arguments):
    stated = {"allow_commands": ("ls",), "tools": {"Fetch": "deny", "F*": "deny"}, "sandbox": True}
    line = judge(guarded("read_only", **stated).policy, tool, arguments).allow_with
    rules = parse_task(f"---\nschedule: manual\n{line}\n---\nx", Path("a.md"), {}).rules

    assert (rules.sandbox, rules.allow_commands[0], rules.tools["F*"]) == (True, "ls", "deny")
    policy = guarded(**asdict(rules)).policy
    policy["dirs"] += rules.allow_dirs
    assert judge(policy, tool, arguments) is None
