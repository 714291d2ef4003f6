"""What a shell line amounts to: which denied command it holds, and whether it only reads git history."""

import re
from collections.abc import Iterable, Iterator

from runbell.engines.guard.shell_words import Line

FORCED_PUSH = "git push --force"
DEFAULT_DENIED = (FORCED_PUSH, "sudo", "dd", "mkfs*", "shutdown", "reboot", "halt", "kill -9", "killall")
GIT_HISTORY = ("log", "show", "diff", "status")

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_WRAPPERS = {
    *("builtin", "command", "doas", "env", "exec", "flock", "ionice", "nice", "nohup", "setsid", "stdbuf"),
    *("sudo", "time", "timeout", "watch", "xargs"),
    *("!", "{", "do", "elif", "else", "if", "then", "until", "while"),
}
_ASSIGNMENT = re.compile(r"\w+=")
_GIT_OPTIONS_WITH_A_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
# git takes any unambiguous start of a long option.
_GIT_WRITES_OR_RUNS = re.compile(r"--(ou(t(p(ut?)?)?)?(=|$)|ext|textc|no-ind|help)")


def glob_matches(pattern: str, text: str) -> bool:
    """Only `*` and `?` are special, and `cmd *` also matches a bare `cmd`."""
    expression = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(expression + "( .*)?" * pattern.endswith(" *"), text, re.S))


def denied_patterns(stated: Iterable[str]) -> list[str]:
    """The defaults, with the stated patterns added and those marked `!` removed."""
    patterns = list(DEFAULT_DENIED)
    for pattern in (" ".join(each.split()) for each in stated):
        if pattern.startswith("!"):
            patterns = [kept for kept in patterns if kept.rstrip(" *") != pattern[1:].strip(" *")]
        else:
            patterns.append(pattern)
    return patterns


def find_denied(line: Line, patterns: list[str]) -> str | None:
    """The first pattern that some command of the line matches, with or without further arguments."""
    for words in _everything_run(line):
        bare = _canonical(words)
        spellings = {" ".join(words), " ".join(bare), *_same_effect(bare)}
        for pattern in patterns:
            if any(glob_matches(pattern.removesuffix(" *") + " *", text) for text in spellings):
                return pattern
    return None


def reads_git_history(words: list[str]) -> bool:
    if words[0] != "git":
        return False
    rest = words[1:]
    while rest and rest[0] in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        rest = rest[2 if rest[0] == "-C" else 1 :]
    return bool(rest) and rest[0] in GIT_HISTORY and not any(map(_GIT_WRITES_OR_RUNS.match, rest))


def _everything_run(line: Line) -> Iterator[list[str]]:
    for command in line.commands:
        for words in _unwrapped(command):
            yield words
            program, scripts = _program(words[0]), []
            if program in _SHELLS:
                flags = [at for at, word in enumerate(words) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
                scripts = words[flags[0] + 1 :] if flags else line.fed
            elif program in ("eval", "watch"):
                scripts = [" ".join(words[1:])]
            for script in scripts:
                yield from _everything_run(Line(script))


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command, and the ones that it only passes on to."""
    while words and _ASSIGNMENT.match(words[0]):
        words = words[1:]
    if not words:
        return
    yield words
    program = _program(words[0])
    if program == "find":
        for at in (at for at, word in enumerate(words) if word in ("-exec", "-execdir", "-ok")):
            yield from _unwrapped(words[at + 1 :])
    elif program in _WRAPPERS and words[:2] not in (["command", "-v"], ["command", "-V"]):
        for at, word in enumerate(words[1:], 1):
            if word.startswith("-") or word[:1].isdecimal() or _ASSIGNMENT.match(word):
                continue
            yield from _unwrapped(words[at:])
            # After an option this word may have been its value, and the command still to come.
            if not words[at - 1].startswith("-") and (program, at) != ("flock", 1):
                break


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _canonical(words: list[str]) -> list[str]:
    """Without the program's folder, and without git's options before its subcommand."""
    program, rest = _program(words[0]), words[1:]
    while program == "git" and rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in _GIT_OPTIONS_WITH_A_VALUE else 1 :]
    return [program, *rest]


def _same_effect(words: list[str]) -> Iterator[str]:
    if words[:2] == ["git", "push"]:
        if any(re.match(r"--force(?!-if)|--mirror|-[a-z]*f|\+.", word) for word in words[2:]):
            yield FORCED_PUSH
    elif words[0] == "kill" and re.match(
        r"(-s |-n |--signal[ =]|-)(9|(SIG)?KILL)\b", " ".join(words[1:]), re.I
    ):
        yield "kill -9"
