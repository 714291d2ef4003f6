"""What one command would read, if reading is all that it does."""

import os
import re
from typing import NamedTuple

from runbell.engines.guard.plain_shell import NotAllowed, Word
from runbell.engines.guard.readers import CMDLETS, GIT, PROGRAMS, Reader
from runbell.engines.guard.shell_words import Line

READERS = tuple(PROGRAMS)
# With `^` and `{`, which some of zsh's options expand.
WILDCARD = r"[*?\[^{]"

_FILE_FILTER = r"--(include|exclude|exclude-dir|glob)="
_CHECKS_A_SIGNATURE = r"%[-+ ]?G|signature"  # which starts gpg


class Reading(NamedTuple):
    program: str  # with git's subcommand
    paths: list[Word]
    folders: list[Word]  # those after git's `-C`


def reading(words: list[Word]) -> Reading:
    """Raises `NotAllowed` if the command might do more."""
    name, rest = words[0].source, words[1:]
    if name == "git":
        return _git(rest)
    if name not in PROGRAMS:
        raise NotAllowed(f"`{name[:60]}` is not among the programs that only read: git, {', '.join(READERS)}")
    if name == "echo":  # it prints what it does not know as an option
        return Reading(name, [word for word in rest if re.search(WILDCARD, word.shape)], [])
    reader = PROGRAMS[name]
    options, operands = _split(name, reader, rest)
    # To a BSD program, all that follows the first operand is an operand too.
    after = next((rest[at:] for at, word in enumerate(rest) if operands and word is operands[0]), [])
    if name == "uniq" and (after[1:] or any(re.search(WILDCARD, word.shape) for word in after)):
        raise NotAllowed("`uniq` would write to a second file. Give it one, after its options, or a pipe")
    paths = _paths(name, reader, options, operands)
    if not reader.text and name != "find":
        paths += [word for word in after[1:] if word not in paths]
    if name in ("du", "find", "ls", "rg") or (
        name == "grep" and {"-r", "--recursive"} & dict(options).keys()
    ):
        paths.append(Word(".", ".", "."))
    return Reading(name, paths, [])


def cmdlet_reading(words: list[Word]) -> Reading:
    name = words[0].source.lower()
    rest = [word._replace(text=word.text.lower()) if word.text[0] == "-" else word for word in words[1:]]
    if any(word.text[0] == "-" and word.text != word.source.lower() for word in rest):
        raise NotAllowed("in quotes, an option would be taken for a path. Leave them out")
    options, operands = _split(name, CMDLETS[name], rest)
    return Reading(name, [*_paths(name, CMDLETS[name], options, operands), Word(".", ".", ".")], [])


def _git(words: list[Word]) -> Reading:
    folders = []
    while words and words[0].source in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        option, *words = words
        if option.text == "-C" and words:
            folders.append(_one(words.pop(0)))
    pair = " ".join(word.source for word in words[:2])
    subcommand = pair if pair in GIT else pair.partition(" ")[0]
    if subcommand not in GIT:
        raise NotAllowed(
            f"`git {subcommand[:60]}` is not among git's commands that only read: {', '.join(GIT)}"
        )
    name, reader = f"git {subcommand}", GIT[subcommand]
    options, operands = _split(name, reader, words[len(subcommand.split()) :])
    formats = (value for option, value in options if option in ("--format", "--pretty", "--sort"))
    if any(re.search(_CHECKS_A_SIGNATURE, each) for each in formats):
        raise NotAllowed("checking a signature starts another program. Leave it out of the format")
    if operands and reader.needs and not dict(options).keys() & set(reader.needs.split()):
        raise NotAllowed(f"`{name}` with a name would create it. Add --list")
    if subcommand in ("config", "symbolic-ref") and operands[1:]:
        raise NotAllowed(f"`{name}` with a value would set it. Give only the name")
    return Reading(name, _paths(name, reader, options, operands), folders)


def _split(name: str, reader: Reader, words: list[Word]) -> tuple[list[tuple[str, str]], list[Word]]:
    """The options with their values, and the operands."""
    flags, valued = reader.flags.split(), reader.valued.split()
    known = [*(f"-{letter}" for letter in reader.letters), *valued, *flags]
    options: list[tuple[str, str]] = []
    operands: list[Word] = []
    rest = iter(words)
    for word in rest:
        if word.text == "--" and name != "find":  # find's expression goes on after it
            operands += rest
        elif not re.match(r"-.", word.text, re.S) and word.text not in flags:
            operands.append(word)
        else:
            if not re.match(_FILE_FILTER, word.shape):
                _one(word)
            *plain, (option, value) = _options_in(word.text, reader)
            if option in valued and value is None:
                value = _one(next(rest, Word("", "", ""))).text
                # A program that took it for an option would do what was never judged.
                if re.match(r"-\D", value) and option != "-e":
                    raise NotAllowed(f"the value of `{option}` looks like an option. Join the two with `=`")
            elif option not in known and (value is None or f"{option}=" not in known):
                listing = " ".join(each for each in known if not each[1:].isdigit()) or "none"
                raise NotAllowed(f"`{name}` may not be given `{option[:60]}`. It may have: {listing}")
            options += [(each, given or "") for each, given in (*plain, (option, value))]
    return options, operands


def _options_in(text: str, reader: Reader) -> list[tuple[str, str | None]]:
    """All but the last are known letters, as in `-rnA3`."""
    if text.startswith("--"):
        option, equals, value = text.partition("=")
        return [(option, value if equals else None)]
    if text in f"{reader.flags} {reader.valued}".split():
        return [(text, None)]
    rest = text[1:].lstrip(reader.letters)
    letters = [(f"-{letter}", None) for letter in text[1 : len(text) - len(rest)]]
    if rest and f"-{rest[0]}" not in reader.valued.split():
        return [(text, None)]
    return [*letters, (f"-{rest[0]}", rest[1:] or None)] if rest else [*letters]


def _paths(name: str, reader: Reader, options: list[tuple[str, str]], operands: list[Word]) -> list[Word]:
    if reader.script:
        scripts = [value for option, value in options if option == "-e" and "-e" in reader.valued.split()]
        if operands and not scripts and "--files" not in dict(options):
            scripts, operands = [_one(operands[0]).text], operands[1:]
        if not all(re.fullmatch(reader.script, each) for each in scripts):
            raise NotAllowed(f"this script might do more than print. Give `{name}` a simpler one")
    if reader.text:
        if not all(re.fullmatch(reader.text, _one(word).text) for word in operands):
            raise NotAllowed(f"`{name}` might change something with those operands. Leave them out")
        return []
    if any(re.match(r"-.", word.text, re.S) for word in operands):
        raise NotAllowed("a path looks like an option. Start it with ./")
    return operands


def _one(word: Word) -> Word:
    """Where more words or fewer would change the meaning of the others."""
    if re.search(WILDCARD, word.shape):
        raise NotAllowed(f"the shell would expand `{word.source[:60]}`. Put it in single quotes")
    return word


def paths_read(line: Line) -> list[str] | None:
    """Whatever may be a path in a plain line that only reads. None for any other line."""
    try:
        found = reading([Word(text, "_" * len(text), text) for text in line.commands[0]])
    except NotAllowed:
        return None
    folder = os.path.join(".", *(os.path.expanduser(word.text) for word in found.folders))
    paths = [os.path.join(folder, word.text) if found.folders else word.text for word in found.paths]
    return None if line.may_expand_to_option else list(dict.fromkeys([folder, *paths]))
