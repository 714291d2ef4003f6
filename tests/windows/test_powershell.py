"""The guard, where PowerShell may get the line. A real one, built for Linux, checks what is assumed."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from runbell.engines.guard.judge import judge
from runbell.engines.guard.policy import Guard
from runbell.engines.guard.windows_shells import commands_in, plain_command
from runbell.engines.protocol import Request
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from tests.support import missing_program

POWERSHELL = Path(__file__).parents[2] / ".tools" / "powershell" / "bin" / "pwsh"
TOOLBOX = dict.fromkeys(("Bash", "PowerShell"), ("command", ["command"]))
ENCODED = base64.b64encode("git push --force".encode("utf-16-le")).decode()

HIDDEN_PUSHES = [
    r"git log \; git push --force",
    "g`it push --force",
    "$out = git push --force",
    "$out=git push --force 2>&1",
    "[string]$out = git push --force",
    "$all.out = git push --force",
    ". git push --force",
    "if ($true) { git push --force }",
    "1..2 | ForEach-Object {git push --force}",
    'Write-Output "it is $(git push --force)"',
    "Write-Output @(git push --force)",
    r"Write-Output 'a\'; git push --force",
    r'Write-Output "a\"; git push --force',
    "Write-Output ‘a’; git push ‘--force’",
    "Write-Output @'\nit's\n'@\ngit push --force",
    "git `\r\n push --force",
    "<# it's #> git push --force",
]
PLAIN = [
    "git log -3 --oneline",
    'git log --format="%h %s" "--since=1 day ago"',
    "git show HEAD~1:src/a.py",
    "git diff main...HEAD -- 'src/*.py'",
    'rg -n "def (a,b)" src',
    "cat été.txt",
    "Get-Content a.txt",
    "get-content -Path src/a.txt -TotalCount 5",
    "Get-ChildItem -Recurse -Name",
    'Select-String -Pattern "a: b*" -Path a.txt',
]


@pytest.fixture
def guarded(tmp_path):
    def with_rules(*preset, **rules):
        task = Task(schedule="manual", permissions=Permissions(*preset, **rules))
        (scratch := tmp_path / "it's $a ‘b’").mkdir(exist_ok=True)
        request = Request(
            name="a", task=task, prompt="", cwd=tmp_path, program=Path(), env={}, scratch=scratch
        )
        return Guard(request, TOOLBOX, reads_by_command=True)

    return with_rules


@pytest.fixture(params=["PowerShell", "Bash"])
def allowed(request, guarded, monkeypatch):
    """Those of some lines that may run. On Windows, Codex calls its PowerShell `Bash`."""

    def among(lines, *preset, **rules):
        policy = guarded(*preset, **rules).policy
        with monkeypatch.context() as patch:
            patch.setattr("sys.platform", "win32" if request.param == "Bash" else sys.platform)
            return [line for line in lines if not judge(policy, request.param, {"command": line})]

    return among


@pytest.fixture
def powershell(tmp_path):
    if not POWERSHELL.exists():
        missing_program("PowerShell", "scripts/install-wine")

    def run(line, stdin):
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "LANG": "C.UTF-8"}
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        command = [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", line]
        return subprocess.run(command, input=json.dumps(stdin), env=env, capture_output=True, text=True)

    return run


def test_a_denied_command_is_seen_in_any_spelling_and_any_shell(allowed):
    lines = [
        "git.exe push --force",
        "Git push --force",
        r"& 'C:\Program Files\Git\cmd\GIT.EXE' push -f",
        "cmd /c git push --force",
        'CMD.EXE /d /s /c "echo a & g^it push --force"',
        'powershell -ExecutionPolicy Bypass -Command "git push --force"',
        "pwsh -c git push --force",
        f"powershell -NoProfile -enc {ENCODED}",
        "Invoke-Expression 'git push --force'",
        "Start-Process -FilePath git -ArgumentList 'push','--force' -Wait",
        "Start-Process git -ArgumentList @('push', '--force')",
        "Start-Process -PassThru -WindowStyle Hidden git 'push -u origin --force'",
        "& git @('push', '-f')",
        "iex ('git push -f')",
        "('a' | git push -f)",
        'powershell -NoLogo -ExecutionPolicy Bypass "git push -f"',
        "powershell -ExecutionPolicy Bypass -File Deploy-all.ps1",
        "wsl -d Ubuntu -u root -- git push -f",
        'cmd /c "@git push -f"',
        'cmd /c "for %b in (a b) do git push -f origin %b"',
        "taskkill /F /IM node.exe",
        "taskkill //F //IM node.exe",
        "Stop-Process -Force -Name node",
        "Format-Volume -DriveLetter D",
        "bash -c 'git push --force'",
        "shutdown.exe /s",
        "Stop-Computer",
        "del notes",
        "remove-item notes",
        "./bin/Deploy-all.ps1",
    ]
    assert allowed([*lines, *HIDDEN_PUSHES], deny_commands=("Remove-Item *", "Deploy*.ps1")) == []


def test_harmless_text_is_not_taken_for_one(allowed):
    lines = ["git commit -m 'no git push --force; dd'", "git push # --force", "npm test > dd", "cmd /c dir"]
    lines += ["taskkill /F /PID 7", "Stop-Process -Id 7", "scripts/start halt"]
    assert allowed(lines) == lines


def test_read_only_takes_only_what_every_shell_reads_alike(allowed):
    others = [
        r"cat ..\outside.txt",
        "cat ../outside.txt",
        r"cat C:\users\x",
        'Get-Content "~/outside.txt"',
        "cat '~/outside.txt'",
        "cat --number=/../../outside.txt",
        "ls --color=/../..",
        "cat env:X",
        "Get-Content env:X",
        "Get-Content -Path ../outside.txt",
        "Get-Content -Path:../outside.txt",
        "Get-Content '-TotalCount' ../outside.txt",
        "Get-Content '*.link'",
        "Get-ChildItem -FollowSymlink",
        "cat a,../outside.txt",
        "cat @rest",
        "cat $HOME/x",
        "cat (ni made.txt)",
        "cat %CD%/../outside.txt",
        'cat "a"../outside.txt',
        "cat “../outside.txt”",
        r"git log \; ni made.txt",
        "git log 'a & mkdir made'",
        "git log --% x",
        "git diff -Sa../outside.txt b",
        "git log | ni made.txt",
        "git log > made.txt",
        "git log\nni made.txt",
        'find "a b" -name ../outside.txt',
        "ni made.txt",
    ]
    assert allowed([*PLAIN, *others], "read_only") == PLAIN


def test_an_allowed_command_brings_no_other_along(allowed):
    lines = [r".\test.ps1 tests\a", r".\test.ps1 \; ni x", r".\test.ps1 {ni x}", r'.\test.ps1 "\"; ni x; \""']
    assert allowed(lines, "edit", allow_commands=(r".\test.ps1 *",)) == lines[:1]
    assert allowed(["pytest -q", r"pytest\own.bat"], "edit", allow_commands=("pytest*",)) == ["pytest -q"]


def test_a_hook_that_is_held_up_gives_up_before_the_agent_does(tmp_path):
    os.mkfifo(never_ready := tmp_path / "policy.json")
    script = "from runbell.engines.guard import hook; hook.PATIENCE_SECONDS = 0.01; hook.main()"
    ended = subprocess.run([sys.executable, "-c", script, never_ready], input=b"{}", capture_output=True)
    assert (ended.returncode, ended.stderr[:7]) == (1, b"Timeout")  # the hook's line makes that a 2


@pytest.mark.slow
def test_powershell_reads_lines_as_the_guard_does(powershell):
    parse = """
    [Console]::In.ReadToEnd() | ConvertFrom-Json | ForEach-Object {
        $tree = [Management.Automation.Language.Parser]::ParseInput($_, [ref]$null, [ref]$null)
        $commands = $tree.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)
        $words = $commands | ForEach-Object { @($_.CommandElements | ForEach-Object {
            if ($_.Value -is [string]) { $_.Value } else { $_.Extent.Text } }) -join "`t" }
        ConvertTo-Json -Compress -InputObject @($words)
    }"""
    lines = [*HIDDEN_PUSHES, *PLAIN]
    found = dict(zip(lines, map(json.loads, powershell(parse, lines).stdout.splitlines()), strict=True))
    for line in HIDDEN_PUSHES:
        assert "git\tpush\t--force" in found[line], line
        assert ["git", "push", "--force"] in commands_in(line), line
    for line in PLAIN:
        assert found[line] == ["\t".join(word.text for word in plain_command(line).words)]


@pytest.mark.slow
def test_in_powershell_the_hook_answers_and_refuses_when_it_cannot_start(guarded, powershell):
    guard = guarded()
    calls = [{"tool_name": "Bash", "tool_input": {"command": line}} for line in ("ls", "sudo ls")]
    assert not guard.has_answered
    answers = [powershell(guard.powershell_line, call) for call in ({"prompt": "Work."}, *calls)]
    assert ([each.returncode for each in answers], guard.has_answered) == ([0, 0, 2], True)
    assert answers[2].stderr == "Refused by Runbell: `sudo` is a denied command.\n"
    guard.argv[0] += "-gone"
    gone = powershell(guard.powershell_line, calls[0])
    assert (gone.returncode, bool(gone.stderr)) == (2, True)  # without a reason, Gemini lets the call through
