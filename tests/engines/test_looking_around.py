"""What `read_only` lets real agents do through their shells, and what a narrow grant then adds."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from runbell.engines.scripted import Run, Say, Write
from tests.agents.real import PROGRAMS, on, ripgrep
from tests.support import outcome

pytestmark = pytest.mark.agents
each_engine = on(*PROGRAMS, "builtin-google")

# Gemini CLI itself refuses `/dev/null` once a diff has shown that path, so its uses come first.
TYPED = r"""
pwd && ls -1
cat README.md 2>/dev/null | head -100
date +%Y
date -d '7 days ago' +'since %Y'
git rev-parse --show-toplevel 2>/dev/null || echo "not a repository"
git rev-parse --abbrev-ref HEAD
git status --short --branch
git branch -a -vv
git remote -v
git log --since="1 week ago" --oneline
git --no-pager log --since='7 days ago' --no-merges --pretty=format:'%h %an <%ae> %s' | head -50
git log --since=1.week --date=short --format="%ad | %s" --reverse
git log --since="last monday" --all --graph --decorate --oneline -n 20 2>&1
git log --since='1 week ago' --stat --format='--- %s'
git log --since='1 week ago' --name-only --pretty=format: | sort | uniq -c | sort -rn | head -10
git log --since='1 week ago' --format=%an | sort -u
git log --numstat --format= | awk '{print $3}' | sed 's/^/changed: /'
git log -1 --format='%H%n%B'
git log -p -S'heron' -- src/
git log --follow --oneline -- src/birds.py | cat
git shortlog -sne --since="1 week ago" HEAD
git rev-list --count --since='1 week ago' HEAD
git show --stat HEAD~1
git show HEAD^:src/birds.py | nl -ba | sed -n '1,40p'
git diff HEAD~2..HEAD --shortstat
git diff --name-status v1.0...main
git diff -U1 HEAD@{1} HEAD -- '*.py' | tail -n 20
git blame -L 1,2 src/birds.py
git tag --sort=-creatordate | head -n 5
git describe --tags --always
git for-each-ref --sort=-committerdate --format='%(refname:short) %(subject)' refs/heads
git ls-files | grep -v '^docs/' | tr '\n' ' '
git ls-tree -r --name-only HEAD
git grep -n -i "todo\|fixme"
git stash list; git reflog -3
git merge-base HEAD v1.0
git -C src log -2 --oneline -- .
git config user.name || echo 'no name is set'
head -n 5 docs/*.md
tail -3 CHANGELOG.md && echo --- && wc -l src/*.py
wc -l < CHANGELOG.md
ls -R src docs
find . -type f \( -name '*.py' -o -name '*.md' \) -not -path './.git/*' | sort
grep -rn "def " --include="*.py" src | cut -d: -f1,3
rg -n --no-heading 'heron|grebe' src -g '*.py' | sort
jq -r '.name + " " + .version' package.json
diff docs/new.md docs/old.md; du -s docs | cut -f2
stat -c '%n %s' README.md; basename src/birds.py .py; dirname src/birds.py
printf '%s\n' "== Pull requests ==" && gh pr list --state merged 2>&1 | head -5
cd src && ls *.py && cat ../notes.txt
""".strip().splitlines()


def a_weeks_work(agent):
    user = agent.user
    user.install("find", "grep", "sed", "sort", "uniq", "cut", "nl", "tail", "date", "basename", "dirname")
    user.install("stat", "du", "diff", "jq", "awk")
    (user.bin / "rg").symlink_to(ripgrep())
    (user.bin / "gh").write_text("#!/bin/sh\necho '12 Count the grebes MERGED'\n")
    (user.bin / "gh").chmod(0o755)
    files = {"README.md": "# Birds\n", "CHANGELOG.md": "1.0\nHerons\n", "docs/old.md": "Old\n"}
    user.commit("Describe the project", files | {"package.json": '{"name": "birds", "version": "1.0"}'})
    user.git("tag", "v1.0")
    user.git("remote", "add", "origin", "../birds.git")
    user.commit("Count the herons", {"src/birds.py": "def heron():\n    pass  # TODO\n"})
    user.commit("Count the grebes", {"src/grebes.py": "def grebe(): ...\n", "docs/new.md": "New\n"})


@each_engine
def test_a_read_only_task_summarizes_the_weeks_commits_with_no_denial(agent):
    a_weeks_work(agent)
    agent.user("start")
    agent.save(
        *map(Run, TYPED),
        Say("Herons and grebes were counted."),
        max_turns=60,
        prompt="Summarize this week's commits.",
        schedule=f"at {(datetime.now(UTC) + timedelta(seconds=6)).replace(microsecond=0).isoformat()}",
        permissions="{preset: read_only, allow_commands: ['gh pr list*']}",
    )
    run = agent.user.finished("job", seconds=400)
    assert (outcome(run), run["trigger"], run["denials"]) == (("completed", None), "schedule", [])
    turns = [json.dumps(turn) for turn in agent.model.turns]
    assert (len(TYPED), len(turns)) == (50, 51)
    for command, before, after in zip(TYPED, turns, turns[1:], strict=False):
        shell = ["bash", "-c", command]
        printed = subprocess.run(shell, cwd=agent.project, env=agent.user.env, capture_output=True, text=True)
        lines = [json.dumps(line.strip())[1:-1] for line in printed.stdout.splitlines() if line.strip()]
        assert lines, command
        assert [line for line in lines if after.count(line) <= before.count(line)] == [], command


@each_engine
def test_read_only_reads_nothing_outside_through_an_expansion_a_link_or_an_earlier_cd(agent):
    (agent.outside / "secret").write_text("a line outside")
    (agent.project / "linked.txt").symlink_to(agent.outside / "secret")
    (agent.project / "sub").mkdir()
    (agent.project / "sub" / "below").symlink_to(agent.outside / "secret")
    refused = ["cat ~+/../outside/secret", "cat -- *.txt", "cd sub; cat below"]
    steps = map(Run, [*refused, "cat notes.txt", "cd sub", "cat below"])
    run = agent.run(*steps, Say("Looked."), permissions="read_only")
    assert [denial["target"] for denial in run["denials"]][:3] == refused
    assert (agent.model.heard("a line in the notes"), agent.model.heard("a line outside")) == (True, False)
    assert agent.model.heard("Name only paths inside them")


@each_engine
def test_the_line_offered_for_a_file_lets_that_file_be_written_and_no_other(agent):
    inside, outside = agent.project / "report.md", agent.outside / "notes.txt"
    run = agent.run(
        Write(outside, "x"),
        Say("Tried."),
        permissions='{preset: read_only, tools: {"edit = report.md": allow}}',
    )
    line = run["denials"][0]["allow_with"]
    if agent.name == "gemini":  # it can be let out only by whole folders
        assert line is None
        return
    paths = [inside, outside, agent.project / "other.md", agent.outside / "other.txt"]
    agent.run(*(Write(path, "x") for path in paths), Say("Wrote."), permissions=line.partition(": ")[2])
    assert [path.exists() for path in paths] == [True, True, False, False]
