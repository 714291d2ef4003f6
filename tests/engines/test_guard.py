import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import mkdtemp

import pytest
from msgspec.structs import asdict

from runbell.engines.guard.describe import rule_faults
from runbell.engines.guard.judge import judge
from runbell.engines.guard.policy import Guard
from runbell.engines.guard.readers import GIT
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
    def with_rules(*preset, supervised=False, env=(), **rules):
        task = Task(schedule="manual", permissions=Permissions(*preset, **rules))
        (tmp_path / "work").mkdir(exist_ok=True)
        request = Request(
            name="a",
            task=task,
            prompt="",
            cwd=tmp_path / "work",
            program=Path("agent"),
            env=dict(env),
            scratch=Path(mkdtemp("long" * 30, dir=tmp_path)),
            private=Path(mkdtemp(dir=tmp_path)) if supervised else None,
        )
        guard = Guard(request, TOOLBOX)
        policy = json.loads(guard.path.read_text())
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
        ("git log | head", True),
        ("gh pr list 2>&1 | grep -c x; date +%F", True),
        ("git log | sh", False),
        ("git branch -v new", False),
        ("git branch --list 'new*'", True),
        ("git config user.name x", False),
        ("git log --format=%G?", False),
        ("git log '--format=%G?'", False),
        ("git grep -Otouch x", False),
        ("printf %n PATH", False),
        ("date 010100002030", False),
        ("jq -n env", False),
        ("sed 's/a/b/e'", False),
        ("awk '{system($1)}'", False),
        ("du --exclude -d /", False),
        ("head a -n /etc/hostname", False),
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


def hooked(guard, call):
    text = call if isinstance(call, str) else json.dumps({"tool_name": call[0], "tool_input": call[1]})
    return subprocess.run(guard.shell_line, shell=True, input=text, text=True, capture_output=True)


LS = ("Bash", {"command": "ls"})
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the hook judges by itself")


@pytest.mark.parametrize("supervised", [False, True])
def test_the_hook_records_refusals_and_refuses_on_any_fault(guarded, supervised):
    guard = guarded(supervised=supervised)
    large = ("Write", {"path": "a", "text": "é" * 1_000_000})
    calls = (LS, large, ("Bash", {"command": "sudo ls"}), "not JSON", "{}", "")
    answers = [hooked(guard, call) for call in calls]
    assert [answer.returncode for answer in answers] == [0, 0, 2, 2, 2, 2]
    assert answers[2].stderr == "Refused by Runbell: `sudo` is a denied command.\n"
    (refused,) = guard.refusals()
    assert refused.denial.allow_with == 'permissions: {preset: workspace, deny_commands: ["!= sudo ls"]}'
    guard.close()
    assert hooked(guard, LS).returncode == 2


@on_linux
def test_the_hook_refuses_when_the_supervisor_is_gone_or_another_listens_in_its_place(guarded, monkeypatch):
    guard = guarded(supervised=True)
    place = Path(guard.argv[-2])
    assert [file.name for file in place.parent.iterdir()] == ["guard"]  # no rules for the run to rewrite
    place.unlink()
    assert hooked(guard, LS).returncode == 2
    monkeypatch.chdir(place.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(place.name)
        assert hooked(guard, LS).returncode == 2
        subprocess.run(
            [sys.executable, "-c", "import socket; socket.socket(fileno=0).listen()"], stdin=listener
        )
        answer = hooked(guard, LS)
    assert (answer.returncode, "not be the supervisor's" in answer.stderr) == (2, True)


@on_linux
def test_the_supervisor_reads_paths_as_the_agent_would(guarded, tmp_path, monkeypatch):
    guard = guarded("edit", supervised=True, env={"HOME": str(tmp_path / "elsewhere")})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for path, is_allowed in {"~/work/a": False, "/proc/self/cwd/work/a": False, "~/../work/a": True}.items():
        assert guard.allows("Write", path=path) == guard.allows("Bash", command=f"cat {path}") == is_allowed


@on_linux
def test_no_link_or_tilde_hides_a_way_through_proc(guarded, tmp_path, monkeypatch):
    """Each leads into the directory for the supervisor, whose own is `/`, and elsewhere for the agent."""
    guard = guarded("edit", supervised=True, env={"HOME": "/usr"})
    monkeypatch.chdir("/")
    work = tmp_path / "work"
    (work / "link").symlink_to(f"/proc/self/cwd{work}")
    (work / "chain").symlink_to("link")
    (work / "proc").mkdir()
    (work / "plain").symlink_to("proc")
    paths = ("link/a", "chain/a", "proc/../chain/a", f"~/../proc/self/cwd{work}/a", "plain/a")
    assert [path for path in paths if guard.allows("Write", path=path)] == ["plain/a"]
    assert [path for path in paths if guard.allows("Bash", command=f"cat {path}")] == ["plain/a"]


@on_linux
def test_the_hook_gives_up_in_time_whichever_step_hangs(guarded, tmp_path):
    python, *_, script, place, supervisor = guarded(supervised=True).argv
    hasty = tmp_path / "ask.py"
    hasty.write_text(Path(script).read_text().replace("PATIENCE_SECONDS = 20", "PATIENCE_SECONDS = 1"))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([python, hasty, place, supervisor], **pipes) as hook:  # its input never ends
        assert (hook.wait(60), b"did not answer" in hook.stderr.read()) == (2, True)


@on_linux
def test_a_call_that_takes_too_long_to_judge_is_refused_and_holds_up_no_other(guarded, monkeypatch):
    monkeypatch.setattr("runbell.engines.guard.answering.PATIENCE_SECONDS", 1)
    guard = guarded("edit", supervised=True)
    endless = hooked(guard, ("Bash", {"command": "cat " + "{," * 50_000}))
    assert (endless.returncode, "could not be checked" in endless.stderr) == (2, True)
    assert hooked(guard, LS).returncode == 0


@on_linux
def test_calls_made_at_once_each_get_their_own_answer(guarded):
    guard = guarded(supervised=True)
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda call: hooked(guard, call), [LS, ("Bash", {"command": "sudo ls"})] * 4)
    assert ([answer.returncode for answer in answers], len(list(guard.refusals()))) == ([0, 2] * 4, 4)


def test_removing_a_default_that_is_none_is_a_fault():
    assert not rule_faults(Permissions(deny_commands=("!sudo *", "!mkfs")))
    assert (
        "removes nothing" in rule_faults(Permissions(deny_commands=("!sudoo",)))["permissions.deny_commands"]
    )


def test_a_task_that_may_not_read_files_keeps_only_history_and_filters(guarded):
    guard = guarded("read_only", tools={"read": "deny"})
    lines = ("cat a", "wc -l < a", "ls", "grep -r x", "git grep x", "echo *", "git log | grep x | head -3")
    assert [line for line in lines if guard.allows("Bash", command=line)] == [lines[-1]]


def test_git_is_not_run_in_a_repository_that_an_agent_could_have_written(guarded, tmp_path):
    guard = guarded("edit")
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "work" / "made"], check=True)
    lines = ("git -C made log", "cd made/refs && git status", "git log")
    assert [line for line in lines if guard.allows("Bash", command=line)] == ["git log"]


def test_windows_gets_no_pipes_and_no_more_programs(guarded, monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    guard = guarded("read_only")
    lines = ("git log | head", "cat a", "sort", "git branch", "git log")
    assert [line for line in lines if guard.allows("Bash", command=line)] == ["git log"]


@pytest.mark.parametrize(
    ("preset", "tool", "target", "relatives"),
    [
        ("read_only", "Bash", "make | tee log", ["make", "tee log", "make | tee log; make"]),
        ("read_only", "Bash", "rm *.tmp", ["rm -rf ~ x.tmp", "rm a.tmp", "rm '*.tmp'"]),
        ("read_only", "Bash", "say \"a,  b\\\" '}], preset: full #é'", ["say"]),
        ("read_only", "Bash", "dd if=a of=b", ["dd if=a of=c", "dd if=a of=b x", "dd if=a of=b; sudo ls"]),
        ("workspace", "Bash", "dd if=a of=*", ["dd if=a of=c", "dd", "dd if=a of=*; sudo ls"]),
        ("read_only", "Write", "Report *.md", ["Report 1.md", "Report *.md/a", "a"]),
        ("read_only", "Write", "~/notes.txt", ["~/other.txt", "~/notes.txt/a", "notes.txt"]),
        ("workspace", "Write", "~/notes.txt", ["~/other.txt", "~/notes.txt/a", "~"]),
        ("edit", "Read", "/a/b", ["/a/c", "/a", "/a/b/c"]),
    ],
)
def test_the_offered_line_allows_that_call_alone_and_drops_no_rule(guarded, preset, tool, target, relatives):
    stated = {"allow_commands": ("true",), "deny_commands": ("x 'a\u2028b'",), "tools": {"F*": "deny"}}
    (field,) = TOOLBOX[tool][1]
    line = judge(guarded(preset, **stated).policy, tool, {field: target}).allow_with
    rules = parse_task(f"---\nschedule: manual\n{line}\n---\nx", Path("a.md"), {}).rules

    assert (line.isprintable(), rules.preset, rules.tools["F*"]) == (True, preset, "deny")
    assert (rules.allow_commands[0], rules.deny_commands[0]) == ("true", "x 'a\u2028b'")
    guard = guarded(**asdict(rules))
    assert [each for each in (target, *relatives) if guard.allows(tool, **{field: each})] == [target]
    assert tool != "Read" or not guard.allows("Write", path=target)


@pytest.mark.parametrize(
    ("stated", "tool", "arguments"),
    [
        ({}, "Fetch", {"url": "u"}),
        ({}, "wiki_*", {}),
        ({}, "Write", {"path": ".git/config"}),
        ({}, "Patch", {"text": "*** Add File: a\n*** Add File: b\n"}),
        ({}, "Bash", {"command": "dd; sudo ls"}),
        ({}, "Bash", {"command": "make\nrm *"}),
        ({}, "Bash", {"command": "make \x1b[2K"}),
        ({}, "Bash", {"command": "make " + "x" * 2000}),
        ({}, "Bash", {"command": "make", "workdir": "/"}),
        ({"tools": {"shell": "deny"}}, "Bash", {"command": "ls"}),
        ({"sandbox": True}, "Write", {"path": "~/notes.txt"}),
    ],
)
def test_no_line_is_offered_where_none_is_narrow(guarded, stated, tool, arguments):
    assert judge(guarded("read_only", **stated).policy, tool, arguments).allow_with is None


def test_the_last_rule_for_a_tool_wins_in_whichever_case(guarded):
    assert not guarded(tools={"Fetch": "allow", "f*": "allow", "fetch": "deny"}).allows("Fetch", url="u")


@pytest.mark.parametrize(
    ("glob", "command", "is_allowed"),
    [
        ("pytest*", "pytest -q", True),
        ("pytest*", "pytest=1 touch x", False),
        ("pytest*", "pytest/../../bin/touch x", False),
        ("npm test*", '"npm test/../touch" x', False),
        ("./scripts/*", "./scripts/lint --fix", True),
        ("./scripts/*", "./scripts/../../bin/touch x", False),
        ("CI=1 make *", "CI=1 make test", True),
        ("'/opt/my app/run' *", "'/opt/my app/run' x", True),
    ],
)
def test_an_allowed_glob_stands_only_for_the_program_that_it_names(guarded, glob, command, is_allowed):
    assert guarded("edit", allow_commands=(glob,)).allows("Bash", command=command) == is_allowed


def test_a_line_is_granted_only_at_the_directorys_top(guarded, tmp_path):
    guard = guarded("read_only", allow_commands=("= rm -rf *",))
    (tmp_path / "work/src").mkdir()
    assert guard.allows("Bash", command="rm -rf *")
    assert judge(guard.policy, "Bash", {"command": "rm -rf *", "workdir": "src"}).allow_with is None


def test_a_directory_is_neither_offered_nor_opened_as_one_path(guarded, tmp_path):
    assert judge(guarded("read_only").policy, "Read", {"path": "/"}).allow_with is None
    named = guarded("read_only", tools={f"read = {tmp_path}": "allow"})
    assert not named.allows("Bash", command=f"grep -r secret {tmp_path}")


@pytest.mark.parametrize(
    "command", ["cat /proc/self/cwd/link", "cd /proc/self/cwd", "git -C /proc/self/cwd log"]
)
def test_a_path_through_proc_is_refused(guarded, tmp_path, monkeypatch, command):
    guard = guarded("read_only")
    monkeypatch.chdir(tmp_path / "work")
    assert not guard.allows("Bash", command=command)


@pytest.mark.parametrize("command", ["pip install x", "pip install", "pip install:dev"])
def test_a_denial_in_another_agents_spelling_holds(guarded, command):
    assert not guarded(deny_commands=("pip install:*",)).allows("Bash", command=command)


@pytest.mark.parametrize(
    ("command", "is_allowed"),
    [
        ("git diff --patience --histogram -S x --diff-filter A", True),
        ("git symbolic-ref --short HEAD </dev/null && git --version &>/dev/null", True),
        ("git log | awk 'NR<=5'", True),
        ("git log | awk 'NR=5'", False),
        ("git symbolic-ref HEAD HEAD", False),
        ("find . -newer /etc/passwd", False),
    ],
)
def test_more_of_what_agents_type(guarded, command, is_allowed):
    assert guarded("read_only").allows("Bash", command=command) == is_allowed


def test_git_knows_the_options_that_are_listed_for_log_diff_and_status(offline_user):
    offline_user.git("init", "-q")
    offline_user.commit("first", {"a": "a"})
    names = ("log", "diff", "status")

    def is_known(name, option):
        place = {"cwd": offline_user.project, "env": offline_user.env}
        said = subprocess.run(["git", name, option, "HEAD"], capture_output=True, **place).stderr
        return not re.search(b"unrecognized|invalid option|unknown option|usage:", said)

    listed = {each for name in names for each in GIT[name].flags.split() if not each.endswith("=")}
    assert [option for option in listed if not any(is_known(name, option) for name in names)] == []
    assert not is_known("diff", "--timeout")
