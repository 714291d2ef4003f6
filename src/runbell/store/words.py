"""Text as the full-text index holds it, and a search as the index is asked it.

SQLite finds words between spaces and punctuation. In scripts that have none between their words, each
character is made a word, and a word of any length is then found as a phrase.
"""

import re
import unicodedata

from runbell.base.text import COLOUR_CODE

# Thai; kana, less the dot between words; Han; and Hangul, whose particles are joined to their words.
_UNSPACED = (
    "[\u0e01-\u0e2e\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
# A word of its own, in the place of punctuation: 今日、本 must not be found as 日本.
_BREAK = " \ue000 "
# A shorter beginning is that of too many words to be meant, or to be quick.
_SHORTEST_BEGINNING = 3
_BEFORE_A_MATCH, _EXCERPT_LENGTH = 20, 120


def indexed(text: str) -> str:
    if (text := _plain(text)).isascii():
        return text
    broken = re.sub(rf"(?<={_UNSPACED})[^\w\u0e00-\u0e7f]+(?={_UNSPACED})", _BREAK, text)
    return re.sub(f"{_UNSPACED}+", lambda run: f" {' '.join(run[0])} ", broken)


def as_query(search: str) -> str:
    """All of its words, as text: nothing in them is an operator. With no word it finds nothing."""
    phrases = []
    for term, is_quoted in _terms(search):
        text = indexed(term).replace('"', " ")
        is_beginning = not is_quoted and re.search(rf"[^\W_]{{{_SHORTEST_BEGINNING}}}\Z", text)
        phrases.append(f'"{text}"*' if is_beginning else f'"{text}"')
    return " ".join(phrases) or '""'


def excerpt(text: str, search: str) -> str:
    """On one line, from just before the first of the words."""
    line = " ".join(_plain(text).split())
    terms = (re.escape(term) for term, _ in _terms(search))
    found = re.search(
        "|".join(rf"(?<![a-z\d]){term}" if term[0] < "~" else term for term in terms), line, re.I
    )
    start = max(0, found.start() - _BEFORE_A_MATCH) if found else 0
    end = start + _EXCERPT_LENGTH
    return f"{'…' if start else ''}{line[start:end]}{'…' if line[end:] else ''}"


def _terms(search: str) -> list[tuple[str, bool]]:
    """Each word or quoted phrase, and whether it was quoted."""
    found = re.findall(r'["“]([^"“”]*)["”]|(\S+)', _plain(search))
    return [(phrase or word, bool(phrase)) for phrase, word in found if re.search(r"[^\W_]", phrase or word)]


def _plain(text: str) -> str:
    """Full-width and half-width forms are the same to a reader."""
    return unicodedata.normalize("NFKC", re.sub(COLOUR_CODE, "", text).replace("\0", " "))
