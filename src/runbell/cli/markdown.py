"""An agent's Markdown, laid out for a terminal."""

from collections import Counter
from typing import ClassVar

import click
from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.text import Text
from rich.theme import Theme

_MOST_CHARACTERS = 50_000
_MOST_CELLS = 5_000
# `<name>` is text, and no entity may turn into a character that controls the terminal.
# A backslash stays, since it is more often part of a path or a pattern than an escape.
_PARSER = MarkdownIt("js-default").disable(["entity", "image", "escape"])
_THEME = Theme({"markdown.code": "cyan"})  # with no background, so that a light terminal suits it too


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.lexer_name != "text":
            yield Text(self.lexer_name, "dim")
        yield Text(self.text.plain.rstrip(), "cyan")


class _Answer(Markdown):
    elements: ClassVar = Markdown.elements | {"heading_open": _Heading, "fence": _Code, "code_block": _Code}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # so that a link shows where it leads
        self.parsed = _PARSER.parse(text)
        for child in (child for token in self.parsed for child in token.children or ()):
            if child.type == "softbreak":  # agents mean their line breaks
                child.type = "hardbreak"
            elif child.markup in ("*", "_", "__"):  # as in `src/*.py` and `__init__.py`
                child.type, child.tag, child.nesting, child.content = "text", "", 0, child.markup


def laid_out(text: str, width: int) -> str:
    """`text` has been cleaned. It stays as it is if it is very large, or if any of it would be lost."""
    lines = text.split("\n")
    if len(text) > _MOST_CHARACTERS or len(lines) * max(line.count("|") for line in lines) > _MOST_CELLS:
        return text
    answer = _Answer(text)
    if any(token.markup == "+" for token in answer.parsed):  # a bullet would hide `+ added` and `- removed`
        return text
    console = Console(width=width, force_terminal=True, color_system="standard", theme=_THEME)
    with console.capture() as capture:
        console.print(answer)
    shown = "\n".join(line.rstrip() for line in capture.get().split("\n")).strip("\n")
    plain = click.unstyle(shown)
    is_cut = plain.count("…") > text.count("…")
    return text if is_cut or _characters(text.replace("```text", "")) - _characters(plain) else shown


def _characters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))
