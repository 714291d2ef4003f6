"""An agent's answer as HTML, and a diff as lines. No raw HTML, no image, and only web links."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

LONGEST_ANSWER = 200_000
MOST_DIFF_LINES = 3000
_MOST_PIECES = 20_000  # lines, marks and cells, each of which costs the parser about the same
_LINK = {"rel": "noopener noreferrer nofollow", "target": "_blank"}
_BARE_URL = re.compile(r"(https?://(?:[!#-&*-;=?-~]|\([!#-'*-;=?-~]*\))+(?<![.,:;!?*_\]]))")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(re.match(r"(?i)https?://|mailto:", url))


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    env["in_link"] = tokens[index].nesting > 0
    tokens[index].attrs |= _LINK if env["in_link"] else {}
    return renderer.renderToken(tokens, index, options, env)


def _text(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    """With its bare URLs as links, unless it is a link's own text."""
    pieces = [tokens[index].content] if env.get("in_link") else _BARE_URL.split(tokens[index].content)
    link = Markup('<a href="{0}" rel="{rel}" target="{target}">{0}</a>')
    return "".join(link.format(text, **_LINK) if at % 2 else escape(text) for at, text in enumerate(pieces))


def _heading(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    tokens[index].tag = f"h{min(int(tokens[index].tag[1]) + 2, 6)}"  # below the page's own
    return renderer.renderToken(tokens, index, options, env)


def _cell(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    tokens[index].attrs.pop("style", None)
    return renderer.renderToken(tokens, index, options, env)


def _code(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    return f"<pre>{escape(tokens[index].content)}</pre>"


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_MARKDOWN.add_render_rule("link_open", _link)
_MARKDOWN.add_render_rule("link_close", _link)
_MARKDOWN.add_render_rule("text", _text)
_MARKDOWN.add_render_rule("table_open", lambda *_: '<table tabindex="0">')  # a wide one scrolls
_MARKDOWN.add_render_rule("heading_open", _heading)
_MARKDOWN.add_render_rule("heading_close", _heading)
_MARKDOWN.add_render_rule("th_open", _cell)
_MARKDOWN.add_render_rule("td_open", _cell)
_MARKDOWN.add_render_rule("fence", _code)
_MARKDOWN.add_render_rule("code_block", _code)


def markdown(text: str) -> Markup:
    text = text[:LONGEST_ANSWER]
    return Markup("<pre>{}</pre>").format(text) if _is_too_dense(text) else Markup(_MARKDOWN.render(text))


def _is_too_dense(text: str) -> bool:
    """A short row of a table is filled up to its header's width, so a small text can hold many cells."""
    pieces, columns = sum(map(text.count, "[*~>")), 0
    for line in re.split(r"\r\n?|\n", text):
        if not line.strip(" \t"):
            columns = 0
        elif re.fullmatch(r"[\s>|:-]+", line):
            columns = max(columns, line.count("|"))
        pieces += 1 + columns
    return pieces > min(_MOST_PIECES, 4 * len(text) + 1)


def with_code(message: str) -> Markup:
    """Messages mark commands and keys with backticks."""
    return Markup(re.sub(r"(?<!`)`([^`\n]+)`(?!`)", r"<code>\1</code>", str(escape(message))))


def excerpt(text: str, length: int = 300) -> str:
    """The words that it starts with, without their markup."""
    start = text[: 4 * length]
    blocks = _MARKDOWN.parse(start.replace("|", " ") if _is_too_dense(start) else start)
    words = (
        "".join(" " if part.type.endswith("break") else part.content for part in block.children)
        if block.children
        else block.content
        for block in blocks
    )
    plain = " ".join(" ".join(words).split())
    return plain if len(plain) <= length else f"{plain[:length]}…"


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each with its kind."""
    for part in re.split(r"(?m)^(?=diff --git )", diff):
        header, *body = re.split(r"(?m)^(?=@@)", part, maxsplit=1)
        if header.startswith("diff --git "):
            yield "file", _file_name(header)
        for line in header.split("\n"):
            if line and not line.startswith(("diff --git ", "index ", "--- ", "+++ ")):
                yield "hunk", line
        for line in body[0].removesuffix("\n").split("\n") if body else ():
            yield {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}.get(line[:1], "same"), line


def _file_name(header: str) -> str:
    """Git names the file twice with only a space between, and quotes an odd name as C does."""
    both = header.partition("\n")[0].removeprefix("diff --git ")
    moved = re.search(r"(?m)^(?:rename|copy) to (.*)", header)
    name = moved[1] if moved else both[len(both) // 2 + 1 :].replace("b/", "", 1)
    if name.startswith('"'):
        return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    return name
