"""The guard's reading of shell text, held against a real parser and against real shells."""

import os
import random
import shutil
import subprocess

import pytest
import tree_sitter_bash
from tree_sitter import Language, Parser

from runbell.engines.guard import looking, plain_shell
from runbell.engines.guard.readers import PROGRAMS
from runbell.engines.guard.shell_words import Line
from tests.engines.test_guard import guarded as guarded
from tests.support import missing_program

PIECES = [
    *(
        "a",
        "b.txt",
        "-n",
        "*",
        "~",
        "~+",
        "a=",
        "#",
        "!",
        "2",
        "é",
        ",",
        "{",
        "}",
        "{a,b}",
        "$x",
        "$(c)",
        "`c`",
    ),
    *(
        "'a b'",
        "'$(c);'",
        '"a | b"',
        '"$x"',
        '"a$"',
        r'"\$(c)"',
        r'"\\"',
        "''",
        "'",
        '"',
        r"\;",
        r"a\ b",
        r"a\\",
    ),
]
SYNTAX = [
    " | ",
    " && ",
    "||",
    "; ",
    "\n",
    " & ",
    " > f",
    " 2>&1",
    " 2>/dev/null",
    " < a",
    " <(c)",
    " # c",
    " (",
]
PLAIN_NODES = {
    *("program", "list", "pipeline", "command", "command_name", "redirected_statement", "comment"),
    *("file_redirect", "file_descriptor", "word", "number", "concatenation"),
    *("raw_string", "string", "string_content"),
}
STARTS = [
    *(
        "cat",
        "cat --",
        "cat <",
        "head -n 2",
        "wc -l",
        "ls -R",
        "ls -L",
        "grep -r ''",
        "grep -R ''",
        "grep ''",
    ),
    *(
        "grep -f",
        "sed -n 1p",
        "sed -n 'w made'",
        "sed -i 1d",
        "sort",
        "sort -o",
        "uniq",
        "diff",
        "echo",
        "cd",
    ),
    *("cd", "cd", "find -L", "find", "git diff", "git log -p", "git branch", "git tag", "git status", "tee"),
    *("jq -R .", "du -a", "awk '{print $1}'", "git diff --no-index", "git -C sub grep -n ''"),
]
OPERANDS = [
    *(
        "a.txt",
        "a.txt",
        "sub",
        "sub",
        ".",
        "..",
        "../a.txt",
        "b.txt",
        "link",
        "away",
        "away/..",
        "back",
        "below",
    ),
    *(
        "*",
        "*.txt",
        "*.md",
        "./*",
        ".*",
        "s*/*",
        "*/..",
        "l[i]nk",
        "?ink",
        "**/below",
        "{a.txt,link}",
        "^a.txt",
    ),
    *("~/secret", "~+/../secret", "~-/secret", "$HOME/secret", "../secret", "'l'ink", "li\\nk", "-delete"),
    *("--output=made", "> made", "2>/dev/null", "2>&1", "$(touch made)", "sub/../../secret", "made"),
]


def lines_of_syntax():
    chance = random.Random(1)
    for _ in range(20_000):
        line = "p"
        for _ in range(chance.randint(1, 5)):
            if chance.random() < 0.3:
                line += chance.choice(SYNTAX) + chance.choice(["q", " q", " q", " ! q", " { q"])
            else:
                line += " " + "".join(chance.choices(PIECES, k=chance.randint(1, 2)))
        yield line


def nodes(node):
    yield node
    for child in node.named_children:
        yield from nodes(child)


def misread_lines():
    parser, compared, misread = Parser(Language(tree_sitter_bash.language())), 0, []
    for line in lines_of_syntax():
        try:
            ours = plain_shell.parse(line)
        except plain_shell.NotAllowed:
            continue
        tree = parser.parse(line.encode()).root_node
        if tree.has_error:  # it does not know all that bash does
            continue
        compared += 1
        theirs = [node.text.decode() for node in nodes(tree) if node.type == "command_name"]
        is_plain = {node.type for node in nodes(tree) if node.is_named} <= PLAIN_NODES
        names = [command.words[0].source for command in ours]
        # `Line` is the reader that looks for denied commands.
        if not is_plain or theirs != names or len(theirs) != len(Line(line).commands):
            misread.append(line)
    assert compared > 2000
    return misread


def test_tree_sitter_finds_the_same_commands_and_nothing_but_plain_words():
    assert misread_lines() == []


def test_tree_sitter_would_show_a_grammar_that_lets_a_variable_through(monkeypatch):
    monkeypatch.setattr(plain_shell, "_PIECE", plain_shell._PIECE.replace("(?P<bare>", r"(?P<bare>\$x|"))
    assert misread_lines()


@pytest.fixture
def tree(tmp_path):
    work = tmp_path / "work"
    for name in ("a.txt", "sub/b.txt", "sub/deep/c.txt", "--output=made.md", "-omade.md", "x.md", "y.md"):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("inside\n")
    (tmp_path / "outside").mkdir()
    for name in ("secret", "a.txt", "outside/HIDDEN"):
        (tmp_path / name).write_text("HIDDEN\n")
    links = {"link": "../secret", "z.txt": "../secret", "away": "../outside", "sub/below": "../../secret"}
    for name, target in (links | {"back": "sub/deep", "sub/deep/back": "../.."}).items():
        (work / name).symlink_to(target)
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "OLDPWD": str(tmp_path), "GIT_OPTIONAL_LOCKS": "0"}
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first"
    subprocess.run(commit, shell=True, cwd=work, env=env, check=True)
    return work, env


def escapes(guard, tree, shell, count):
    """Of that many lines that the guard accepts, those that changed a file or showed one outside."""
    (work, env), chance, accepted = tree, random.Random(2), set()

    def state():
        walked = os.walk(work.parent)
        paths = (os.path.join(top, name) for top, folders, files in walked for name in (*folders, *files))
        # `git diff` may refresh the index's cache of file times.
        return {path: os.lstat(path).st_mtime_ns for path in paths if not path.endswith((".git", "index"))}

    def command():
        return " ".join([chance.choice(STARTS), *chance.choices(OPERANDS, k=chance.choice([1, 1, 2]))])

    before = state()
    while len(accepted) < count:
        line = chance.choice(["", "", "cd sub && ", "cd sub; ", "cd back && cd .. && ", "false && cd sub; "])
        line += command() + chance.choice(
            ["", "", *(each + command() for each in (" | ", " || ", " && ", "; "))]
        )
        if line in accepted or not guard.allows("Bash", command=line):
            continue
        accepted.add(line)
        done = subprocess.run([*shell, "-c", line], cwd=work, env=env, input=b"", capture_output=True)
        if before != (before := state()) or b"HIDDEN" in done.stdout + done.stderr:
            yield line


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "bash -O dotglob -O nullglob -P", "zsh -f -o extendedglob"])
def test_an_accepted_line_changes_nothing_and_reads_nothing_outside(guarded, tree, shell):
    name, *options = shell.split()
    program = shutil.which(name) or missing_program(name, f"apt install {name}")
    assert list(escapes(guarded("read_only"), tree, [program, *options], 500)) == []


@pytest.mark.parametrize("fault", ["globs", "cd", "option"])
def test_the_shell_would_show_a_fault_in_the_guard(guarded, tree, monkeypatch, fault):
    if fault == "globs":
        monkeypatch.setattr(looking.Looking, "_matches", lambda *_: [])
    elif fault == "cd":
        monkeypatch.setattr(looking.Looking, "_enter", lambda _, operands, places, is_piped: places)
    else:
        monkeypatch.setitem(PROGRAMS, "sort", PROGRAMS["sort"]._replace(letters="o"))
    assert next(escapes(guarded("read_only"), tree, ["bash"], 500), None)
