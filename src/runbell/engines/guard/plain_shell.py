"""The small part of the shell's language that bash and zsh read alike: words, pipes and lists.

`shell_words` finds what it can in any text, in order to deny. This refuses any other text, in order to allow.
"""

import re
from typing import NamedTuple

from runbell.engines.guard.shell_words import KEYWORDS

# A `$` is text only before the few characters that start no expansion in either shell.
_PIECE = (
    r"'(?P<single>[^']*)'"
    r'|"(?P<double>(?:[^"\\$`]|\\.|\$(?=["|)/ ]|\\.))*+)"'
    r"|\\(?P<escaped>.)"
    r"""|(?P<bare>[^\s'"\\$`;&|<>()]+|\$(?=[ |]|\Z))"""
)
_GAP = r"(?:[ \t]+(?:\\\n)*)*(?:(?<![^ \t\n])#.*)?"
_JOINER = r"&&|\|\||[|;\n]"
_REDIRECT = r"(?<=[ \t])(?:(?:(?:[12&]?>|<) ?/dev/null|2>&1)(?![^ \t\n;|&])|(?P<input><[ \t]*))"
_BRACE_EXPANSION = r"\{.*,.*\}|\{[^{}]*\.\..*\}"


class NotAllowed(Exception):
    """Says why, and what would do instead."""


class Word(NamedTuple):
    text: str
    shape: str  # the text with `_` for each quoted character, so that only what may expand stands out
    source: str


class Command(NamedTuple):
    joiner: str  # what stands before it: `;`, `&&`, `||` or `|`
    words: list[Word]
    inputs: list[Word]  # the files after `<`
    redirects: list[str]


def parse(text: str) -> list[Command]:
    if not re.sub(r"[\t\n]", "", text).isprintable():
        raise NotAllowed("it holds a control or invisible character. Leave that out")
    commands, at = [Command(";", [], [], [])], 0
    while (at := _end(_GAP, text, at)) < len(text):
        command = commands[-1]
        if joiner := re.compile(_JOINER).match(text, at):
            if command.words:
                commands.append(Command(joiner[0].replace("\n", ";"), [], [], []))
            elif joiner[0] != "\n":
                raise _not_plain(text[at:])
            at = joiner.end()
        elif command.words and (redirect := re.compile(_REDIRECT).match(text, at)):
            command.redirects.append(redirect[0])
            at = redirect.end()
            if redirect["input"]:
                command.inputs.append(_word(text, at))
                at += len(command.inputs[-1].source)
        else:
            command.words.append(_word(text, at))
            if command.words[0].source in KEYWORDS:
                raise _not_plain(text[at:])
            at += len(command.words[-1].source)
    if not commands[-1].words and (commands.pop().joiner != ";" or not commands):
        raise NotAllowed("a command is missing at its end")
    return commands


def _end(pattern: str, text: str, at: int) -> int:
    found = re.compile(pattern).match(text, at)
    return found.end() if found else at


def _word(line: str, start: int) -> Word:
    text, shape, at = "", "", start
    while piece := re.compile(_PIECE).match(line, at):
        part = piece[piece.lastgroup or 0]
        if piece.lastgroup == "double":
            part = re.sub(r'\\([$`"\\])', r"\1", part)
        text += part
        shape += part if piece.lastgroup == "bare" else "_" * len(part)
        at = piece.end()
    is_whole = at > start and line[at : at + 1] in " \t\n;&|"
    if not is_whole or shape.startswith("#") or re.search(_BRACE_EXPANSION, shape):
        raise _not_plain(line[start:])
    return Word(text, shape, line[start:at])


def _not_plain(rest: str) -> NotAllowed:
    return NotAllowed(
        f"the shell syntax at `{rest[:30]}` is not allowed. Join plain commands with |, &&, || or ;, and "
        "write values out, with no variable, substitution, braces, loop or subshell. Single quotes keep text "
        "as it is. Output may go only to /dev/null, or 2>&1"
    )
