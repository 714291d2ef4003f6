"""A line under `read_only` or `edit`: each command must be allowed, or only read within the task's reach."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from runbell.engines.guard.commands import GIT_HISTORY, glob_matches
from runbell.engines.guard.paths import at_home, is_through_proc
from runbell.engines.guard.plain_shell import Command, NotAllowed, Word, parse
from runbell.engines.guard.readers import CMDLETS
from runbell.engines.guard.reading import WILDCARD, Reading, cmdlet_reading, reading
from runbell.engines.guard.windows_shells import plain_command

MAX_MATCHES = 10_000
MAX_PLACES = 32

_HISTORY = [f"git {name}" for name in GIT_HISTORY]
# Elsewhere the other names mean other programs.
_WITHOUT_BASH = [*_HISTORY, *CMDLETS, "cat", "grep", "head", "ls", "nl", "pwd", "rg", "sed", "tail", "wc"]
# PowerShell reads `env:NAME` as it does a file, and expands `~` and wildcards even in quotes.
_NO_PLAIN_PATH = r"^(?![A-Za-z]:/[^:]*$).*:|[*?\[]|^~"
_USE_ONLY = f"in this shell, use only {', '.join(_WITHOUT_BASH)}, with / in paths"
# `~+`, `a=~/b`, and zsh's `=program`, `a#` and `**`.
_OTHER_EXPANSION = r"^~|[=:]~|^=[^=]|#|\*\*"


class Looking(NamedTuple):
    allow_commands: list[str]
    may_reach: Callable[[str], bool]  # takes a real path
    may_read_files: bool
    bare_repositories: list[str]  # those that the person chose and the agent cannot have made
    is_bash: bool  # or zsh
    home: str

    def check(self, text: str, cwd: str) -> None:
        """Raises `NotAllowed`."""
        commands = parse(text) if self.is_bash else [plain_command(text)]
        # Where the shell may be if the last command succeeded, and if it failed.
        succeeded: set[str] = {cwd}
        failed: set[str] = set()
        places: set[str] = set()
        for command, following in zip(commands, [*(each.joiner for each in commands[1:]), ";"], strict=True):
            if command.joiner == "&&":
                places, succeeded = succeeded, set()
            elif command.joiner == "||":
                places, failed = failed, set()
            elif command.joiner == ";":
                places, succeeded, failed = succeeded | failed, set(), set()
            if len(places) > MAX_PLACES:
                raise NotAllowed("it changes directory too often. Split it into several calls")
            failed |= places
            succeeded |= self._run(command, places, is_piped="|" in (command.joiner, following))

    def _run(self, command: Command, places: set[str], is_piped: bool) -> set[str]:
        """Where the shell may be afterwards."""
        text = " ".join(word.text for word in command.words)
        source = " ".join(word.source for word in command.words)
        globs = (glob for glob in self.allow_commands if _names_program(glob, command.words[0].text))
        is_allowed = any(glob_matches(glob, each) for glob in globs for each in (text, source))
        for place in places if command.inputs else ():
            self._read(Reading("<", command.inputs, []), place)
        if command.words[0].text == "cd" and self.is_bash:
            try:
                return self._enter(command.words[1:], places, is_piped)
            except NotAllowed:
                if not is_allowed:
                    raise
                return {os.sep}  # it could be anywhere, so nothing may be read from there
        if not is_allowed:
            found = reading(command.words) if self.is_bash else _reading_without_bash(command.words)
            for place in places:
                self._read(found, place)
        return places

    def _enter(self, operands: list[Word], places: set[str], is_piped: bool) -> set[str]:
        if is_piped or len(operands) != 1 or re.search(WILDCARD, operands[0].shape):
            raise NotAllowed("`cd` takes one plain path, outside any pipe")
        targets = [os.path.join(place, _path(operands[0], self.home)) for place in places]
        # A shell's settings say whether `link/..` is where the link is or above where it leads.
        after = {each(target) for target in targets for each in (os.path.normpath, os.path.realpath)}
        for folder in (*targets, *after):
            self._reach(folder, operands[0].text)
        if operands[0].text.startswith(("-", "+")) or not any(map(os.path.isdir, after)):
            raise NotAllowed(
                f"there is no directory `{operands[0].text[:200]}`. List what there is with `ls`"
            )
        return after

    def _read(self, found: Reading, place: str) -> None:
        is_git = found.program.startswith("git ")
        is_filter = self.is_bash and not is_git and not found.paths
        if not (self.may_read_files or is_filter or found.program in _HISTORY):
            raise NotAllowed(f"this task may not read files. It may run {', '.join(_HISTORY)}")
        place = os.path.join(place, *(_path(word, self.home) for word in found.folders))
        self._reach(place, os.path.realpath(place))
        place = os.path.realpath(place)
        if is_git:
            self._check_repository(place)
        for word in found.paths:
            for path in self._expanded(word, place):
                self._reach(os.path.join(place, path), path)
                if found.program == "diff" and os.path.isdir(os.path.join(place, path)):
                    raise NotAllowed("`diff` would follow the links in a directory. Name two files")

    def _expanded(self, word: Word, place: str) -> Iterator[str]:
        """Every path that any shell, with any settings, could make of the word, and some more."""
        yield (path := _path(word, self.home))
        if not re.search(WILDCARD, word.shape):
            return
        if re.search(r"[\[{][^]}]*/", word.text):
            raise NotAllowed(
                f"shells expand `{word.source[:200]}` in different ways. Put it in single quotes"
            )
        shape, found = word.shape.lstrip("~").rjust(len(path), "_"), [""]
        for part in re.finditer(r"[^/]+|/", path):
            if not (glob := _loose_glob(part[0], shape[part.start() : part.end()])):
                found = [each + part[0] for each in found]
                continue
            found = [each + name for each in found for name in self._matches(glob, place, each)]
            if len(found) > MAX_MATCHES:
                raise NotAllowed(f"`{word.source[:200]}` matches over {MAX_MATCHES:,} names. Use `find`")
            yield from found
        if any(each.startswith("-") or each in ("!", "(", ")") for each in found):
            raise NotAllowed(f"`{word.source[:200]}` matches a name like an option. Start it with ./")
        yield from found

    def _matches(self, glob: str, place: str, folder: str) -> list[str]:
        self._reach(os.path.join(place, folder), folder)
        try:
            names = os.listdir(os.path.join(place, folder))
        except OSError:
            return []
        names += [".", ".."] if glob.startswith(".") else []
        return [name for name in names if fnmatchcase(name.lower(), glob)]

    def _reach(self, path: str, written: str) -> None:
        if is_through_proc(path) or not self.may_reach(os.path.realpath(path)):
            raise NotAllowed(
                f"`{written[:200]}` is or may lead outside the task's directories. Name only paths inside "
                "them, and follow a `cd` with &&"
            )

    def _check_repository(self, folder: str) -> None:
        """Ordinary files can make up a bare repository, whose settings name programs that git starts."""
        while not os.path.isfile(os.path.join(folder, ".git")) and not _has_head(folder, ".git"):
            if _has_head(folder) and folder not in self.bare_repositories:
                raise NotAllowed(f"git would take {folder} for a repository. Run it from the project's top")
            if folder == (folder := os.path.dirname(folder)):
                return


def _reading_without_bash(words: list[Word]) -> Reading:
    if words[0].source.lower() not in ("git", *_WITHOUT_BASH):
        raise NotAllowed(_USE_ONLY)
    found = cmdlet_reading(words) if words[0].source.lower() in CMDLETS else reading(words)
    if found.program not in _WITHOUT_BASH or any("\\" in word.source for word in words):
        raise NotAllowed(_USE_ONLY)
    for word in () if found.program in _HISTORY else found.paths:
        if re.search(_NO_PLAIN_PATH, word.text):
            raise NotAllowed(f"`{word.source[:200]}` is no plain path. Name a file, with no wildcard or ~")
    if found.program in ("cat", "ls"):  # PowerShell's own take `--number=/../../a` for a path
        return found._replace(paths=[*found.paths, *words[1:]])
    return found


def _names_program(glob: str, program: str) -> bool:
    """`pytest*` stands for neither `pytest=1 touch x` nor `pytest/../touch`."""
    if glob.startswith("*") or glob.lstrip("\"'").startswith(program):
        return True
    return not any(mark in program and mark not in glob.partition(" ")[0] for mark in (*"= /\\", ".."))


def _has_head(*folder: str) -> bool:
    head = os.path.join(*folder, "HEAD")
    return os.path.lexists(head) and not os.path.isdir(head)


def _path(word: Word, home: str) -> str:
    is_at_home = bool(re.match(r"~(/|$)", word.source))
    if re.search(_OTHER_EXPANSION, word.shape.removeprefix("~") if is_at_home else word.shape):
        raise NotAllowed(f"the shell would expand `{word.source[:200]}`. Write the path out, or quote it")
    return at_home(word.text, home) if is_at_home else word.text


def _loose_glob(name: str, shape: str) -> str | None:
    """In lower case. It keeps only what stands before the first wildcard and after the last `*` or `?`."""
    if not (first := re.search(rf"{WILDCARD}|~", shape)):
        return None
    tail = re.fullmatch(r"[^\[^{~]*[*?]([^*?\[^{~]*)", shape)
    ends = name[: first.start()], name[tail.start(1) :] if tail else ""
    # A file system may store an accented letter in another way.
    return "*".join(re.sub(r"[^ -~]|\[", "*", end).lower() for end in ends)
