"""An agent's answer as HTML, and a diff as lines. No raw HTML, no image, and only web links."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

LONGEST_ANSWER = 200_000
MOST_DIFF_LINES = 3000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(re.match(r"(?i)https?://|mailto:", url))


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    tokens[index].attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
    return renderer.renderToken(tokens, index, options, env)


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
_MARKDOWN.add_render_rule("heading_open", _heading)
_MARKDOWN.add_render_rule("heading_close", _heading)
_MARKDOWN.add_render_rule("th_open", _cell)
_MARKDOWN.add_render_rule("td_open", _cell)
_MARKDOWN.add_render_rule("fence", _code)
_MARKDOWN.add_render_rule("code_block", _code)


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text[:LONGEST_ANSWER]))


def with_code(message: str) -> Markup:
    """Messages mark commands and keys with backticks."""
    return Markup(re.sub(r"(?<!`)`([^`\n]+)`(?!`)", r"<code>\1</code>", str(escape(message))))


def excerpt(text: str, length: int = 300) -> str:
    """The words that it starts with, without their markup."""
    blocks = _MARKDOWN.parse(text[: 4 * length])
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
    is_in_hunk = False
    for line in diff.split("\n", MOST_DIFF_LINES)[:MOST_DIFF_LINES]:
        if line.startswith("diff --git "):
            is_in_hunk = False
            yield "file", line.rpartition(" b/")[2]
        elif line.startswith("@@"):
            is_in_hunk = True
            yield "hunk", line
        elif is_in_hunk:
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line[:2000]
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "hunk", line
