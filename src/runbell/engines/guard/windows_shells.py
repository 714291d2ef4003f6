"""Lines that PowerShell or `cmd` may run. On Windows an agent does not say which shell gets a line.

`commands_in` finds what it can in any text, in order to deny. `plain_command` takes only what bash and both
of these read alike, in order to allow.
"""

import re

from runbell.engines.guard.plain_shell import Command, NotAllowed, Word

# PowerShell also takes typographic quotes.
_SINGLE, _DOUBLE = "'‘’‚‛", '"“”„'
_PIECE = (
    r"(?s)(?P<gap>[^\S\r\n]|`\r?\n|,|<#.*?#>|(?<!\S)#[^\r\n]*"
    rf"|@?\((?= *[{_SINGLE}{_DOUBLE}][^;|&(){{}}=\r\n]*\)))"  # a list of arguments, as in @('a', 'b')
    rf"|@[{_SINGLE}]\r?\n(?P<lines>.*?)\n[{_SINGLE}]@"
    rf"|[{_SINGLE}](?P<single>[^{_SINGLE}]*)[{_SINGLE}]"
    rf"|[{_DOUBLE}](?P<double>(?:`.|[^`{_DOUBLE}])*+)[{_DOUBLE}]"
    r"|(?P<redirect>[\d*]?>>?(?:&\d| *[^\s;|&(){}]*))"
    r"|(?P<end>[$@]?[({]|[;|&)}\r\n])"
    r"|[`^]?(?P<bare>.)"
)
_BEFORE_A_COMMAND = r"(?i)^(?:@|(?:\[\S+?\])?\$[\w:.]+\0?[-+]?=\0?|(?:\.|return|in|do|\$\w+)\0)+"
# A backslash only where bash would not take it to join or hide anything.
_BARE = r"(?:[\w./:=+*?~%-]|\\(?=[\w.]))"
_QUOTED = r"""[^"'\\$`&|<>^!‘’‚‛“”„]"""
_WORD = rf"""({_BARE}*)(?:"({_QUOTED}+)"|'((?:(?![ ,;]){_QUOTED})+)')?(?: +|$)"""
# cmd's variables, PowerShell's `--%`, and an option that Windows PowerShell cuts in two.
_CHANGED_BY_ONE = r"%\w{2,}[%:]|--%|(?:^| )-(?!-)[^ \"']*[.:]"


def for_powershell(word: str) -> str:
    return "'" + re.sub(f"[{_SINGLE}]", r"\g<0>\g<0>", word) + "'"


def commands_in(text: str) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    inner: list[list[str]] = []
    is_in_word = False
    for piece in re.finditer(_PIECE, text):
        kind = piece.lastgroup or "bare"
        if kind == "end":
            commands.append([])
        elif kind not in ("gap", "redirect"):
            commands[-1] += [] if is_in_word else [""]
            commands[-1][-1] += piece[kind].replace("`", "") if kind == "double" else piece[kind]
        if kind == "double" and "$(" in piece[kind]:
            inner += commands_in(piece[kind][piece[kind].index("$(") :])
        is_in_word = kind not in ("end", "gap", "redirect")
    started = (re.sub(_BEFORE_A_COMMAND, "", "\0".join(words)) for words in commands)
    return [words.split("\0") for words in started if words] + inner


def plain_command(text: str) -> Command:
    words, at = [], 0
    while at < len(text) and (found := re.compile(_WORD).match(text, at)) and found[0].strip():
        bare, quoted = found[1], found[2] or found[3] or ""
        words.append(Word(bare + quoted, bare + "_" * len(quoted), found[0].rstrip(" ")))
        at = found.end()
    if not words or at < len(text) or not text.isprintable() or re.search(_CHANGED_BY_ONE, text):
        raise NotAllowed(
            "in this shell only one plain command may run, with no pipe, list, redirect or variable. "
            "Write paths with /, and put a value with spaces or punctuation in double quotes"
        )
    return Command(";", words, [], [])
