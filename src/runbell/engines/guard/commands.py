"""Command patterns, and which denied command a shell line holds."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice

from runbell.engines.guard.shell_words import KEYWORDS, Line

FORCED_PUSH = "git push --force"
DEFAULT_DENIED = (FORCED_PUSH, "sudo", "dd", "mkfs*", "shutdown", "reboot", "halt", "kill -9", "killall")
GIT_HISTORY = ("log", "show", "diff", "status")
# These start a rule that is one whole line, letter for letter: in `allow_commands`, and in `deny_commands`.
EXACTLY, EXCEPT = "= ", "!= "

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
# Programs that pass on to another, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys((*KEYWORDS, "builtin", "busybox", "command", "function", "nohup", "setsid"), ""),
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "flock": "-w -E --wait --timeout --conflict-exit-code",
    "ionice": "-c -n --class --classdata",
    "nice": "-n --adjustment",
    "stdbuf": "-i -o -e --input --output --error",
    "sudo": "-u -g -C -D -h -p -R -T -U --user --group --chdir --prompt",
    "time": "-f -o --format --output",
    "timeout": "-k -s --kill-after --signal",
    "watch": "-n --interval",
    "xargs": "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars",
}
_POWERSHELLS = {"powershell", "pwsh"}
# On Windows, each with the options after which its command comes. Without any, all that follows is that.
_HANDS_ON = {
    "cmd": r"(?i)/+[ckr]",
    **dict.fromkeys(_POWERSHELLS, r"(?i)[-/]+c(o(m(m(a(nd?)?)?)?)?)?$"),
    **dict.fromkeys(("iex", "invoke-expression", "call", "start", "start-process", "saps", "wsl"), ""),
}
# Their own options: those with a value that come first, and plain ones anywhere.
_STARTING_OPTIONS = (
    r"(?i)^(-(ExecutionPolicy|Verb|WindowStyle|WorkingDirectory|d|u|-cd|-distribution|-user) \S+ |-\w+ )+"
    r"|(?<!\S)(--?|/\w+|-(FilePath|ArgumentList|Args|Command|Wait|NoNewWindow|NoProfile|e|-exec))(?!\S)"
)
_ENCODED_COMMAND = r"(?i)[-/]+e(c|n\w*)?$"
_ONE_PROGRAM = (
    ("remove-item", "rm", "del", "erase", "rd"),
    ("stop-computer", "shutdown"),
    ("restart-computer", "reboot"),
    ("format-volume", "mkfs"),
)
_TAKE_AN_OPERAND_FIRST = {"flock", "function", "timeout"}
_SHELL_OPTIONS_WITH_A_VALUE = "-o -O --rcfile --init-file"
_ASSIGNMENT = re.compile(r"\w+\+?=")
_GIT_OPTIONS_WITH_A_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_FORCES = re.compile(r"--force(?!-i)|--mi|-[46dnquv]*f|\+.")
_SIGKILL = r"(?i)^kill (?!-- )(\d+ )*(-s ?|-n ?|--signal[ =]|-)(9|(SIG)?KILL)\b"
_KILLS_BY_NAME = r"(?i)(taskkill (.* )?[-/]+im|(stop-process|spps) (.* )?-(process)?name) "


def glob_matches(pattern: str, text: str) -> bool:
    """Only `*` and `?` are special, and `cmd *` also matches a bare `cmd`."""
    # Compiling an expression for each rule would slow every start of the hook.
    if not text.startswith(pattern.removesuffix(" *").replace("?", "*").partition("*")[0]):
        return False
    expression = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(expression + ("( .*)?" if pattern.endswith(" *") else ""), text, re.S))


def denied_patterns(stated: Iterable[str]) -> list[str]:
    """The defaults, with the stated patterns added and those marked `!` removed. Exceptions stay in place."""
    patterns = list(DEFAULT_DENIED)
    for pattern in map(tidy, stated):
        if pattern.startswith("!") and not pattern.startswith(EXCEPT):
            patterns = [kept for kept in patterns if kept.rstrip(" *") != pattern[1:].strip(" *")]
        else:
            patterns.append(pattern)
    return patterns


def tidy(pattern: str) -> str:
    return pattern.strip(" \n") if pattern.startswith((EXACTLY, EXCEPT)) else " ".join(pattern.split())


def each_denied(line: Line, patterns: list[str]) -> Iterator[str]:
    """A pattern for each command of the line that is denied."""
    # Commands are compared without their quotes, so a pattern is also tried without its own. Other
    # agents write `pip install:*` for `pip install *`.
    globs = {
        spelling.removesuffix(" *") + " *": pattern
        for pattern in patterns
        if not pattern.startswith(EXCEPT)
        for written in (pattern, pattern.replace("'", "").replace('"', ""), pattern.removesuffix(":*"))
        for spelling in (written, re.sub(r"^[\w.-]+(?= |$)", lambda name: _program(name[0]), written))
    }
    for words in _everything_run(line):
        bare = _canonical(words)
        in_own_case = [words[0].rpartition("/")[2], *bare[1:]]
        spellings = {*map(" ".join, (words, in_own_case, bare)), *_same_effect(bare)}
        matched = (globs[glob] for glob in globs if any(glob_matches(glob, text) for text in spellings))
        yield from islice(matched, 1)


def _everything_run(line: Line) -> Iterator[list[str]]:
    for command in line.commands:
        for words in _unwrapped(command):
            yield words
            for script in _scripts(words, line.fed):
                yield from _everything_run(Line(script))
            # With a folder, these two are a project's own scripts.
            if _program(words[0]) in _HANDS_ON and not words[0].endswith(("/start", "/call")):
                yield from _everything_run(_handed_on(words))


def _handed_on(words: list[str]) -> Line:
    """What `cmd`, PowerShell or one of their commands is told to run."""
    from base64 import b64decode

    from runbell.engines.guard.windows_shells import commands_in

    program, rest = _program(words[0]), words[1:]
    texts = [re.sub(_STARTING_OPTIONS, "", " ".join(rest))]
    for at, word in enumerate(rest):
        if _HANDS_ON[program] and (option := re.match(_HANDS_ON[program], word)):
            texts.append(" ".join([word[option.end() :], *rest[at + 1 :]]))
            break
        if program in _POWERSHELLS and re.match(_ENCODED_COMMAND, word):
            with suppress(ValueError, IndexError):
                texts.append(b64decode(rest[at + 1]).decode("utf-16-le"))
    line = Line("")
    line.commands = commands_in(texts[-1])
    return line


def _scripts(words: list[str], fed: list[str]) -> list[str]:
    """The text that a command hands to a shell."""
    program = _program(words[0])
    if program in _SHELLS:
        operands = _after_options(words[1:], _SHELL_OPTIONS_WITH_A_VALUE)
        options = words[1 : len(words) - len(operands)]
        return operands[:1] if any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", each) for each in options) else fed
    if program == "eval":
        return [" ".join(words[1:])]
    return _after_options(words[1:], "")[:1] if program == "trap" else []


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command, and the ones that it only passes on to."""
    while words := list(dropwhile(_ASSIGNMENT.match, words)):
        yield words
        program = _program(words[0])
        if program == "find":
            _, *actions = re.split(r"\0-(?:exec|ok)(?:dir)?\0", "\0".join(words))
            for action in actions:
                yield from _unwrapped(action.split("\0"))
        if program not in _WRAPPERS or words[:2] in (["command", "-v"], ["command", "-V"]):
            return
        words = _after_options(words[1:], _WRAPPERS[program])
        if program in _TAKE_AN_OPERAND_FIRST:
            words = words[1:]
        # These also take their command as one string.
        if program == "watch" or (program == "env" and words and " " in words[0] and "=" not in words[0]):
            words = ["eval", *words]
        elif program == "flock" and words[:1] in (["-c"], ["--command"]):
            words = ["eval", *words[1:]]


def _after_options(words: list[str], with_a_value: str) -> list[str]:
    valued, at = with_a_value.split(), 0
    while at < len(words) and (option := words[at]).startswith("-"):
        # In a cluster such as -iu, whatever follows the first letter that takes a value is that value.
        letters = [] if option.startswith("--") else [f"-{letter}" in valued for letter in option[1:]]
        takes_next_word = option in valued or (any(letters) and not any(letters[:-1]))
        at += 2 if takes_next_word else 1
    return words[at:]


def _program(word: str) -> str:
    """macOS and Windows find a program in any case, and Windows with or without its suffix."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name[:-4] if name.endswith((".exe", ".cmd", ".bat", ".com", ".ps1")) else name


def _canonical(words: list[str]) -> list[str]:
    """Without the program's folder, and without git's options before its subcommand."""
    program, rest = _program(words[0]), words[1:]
    while program == "git" and rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in _GIT_OPTIONS_WITH_A_VALUE else 1 :]
    return [program, *rest]


def _same_effect(words: list[str]) -> Iterator[str]:
    if words[:2] == ["git", "push"]:
        if any(map(_FORCES.match, words[2:])):
            yield FORCED_PUSH
    elif words[0] == "kill" and re.search(_SIGKILL, " ".join(words)):
        yield "kill -9"
    elif re.match(_KILLS_BY_NAME, " ".join(words)):
        yield "killall"
    for names in _ONE_PROGRAM:
        if words[0] in names:
            yield from (" ".join([name, *words[1:]]) for name in names)
