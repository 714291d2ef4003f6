"""The scheduler's own messages in another language.

They are written and stored in English, so each sentence is looked up by its shape, with `{}` for what varies.
One that the catalog lacks, such as an agent's own words, stays as it is.
"""

import re
from functools import cache
from pathlib import Path

_BETWEEN_SENTENCES = re.compile(r"""((?<=[.?]) (?=[A-Z`\[/~'"])|\n)""")
_ENGLISH = re.compile(r"[a-z]{2} [a-z]{2}")
_QUOTED = re.compile(r"""([`'"]).*?\1""")
_PLACE = re.compile(r"(?:[^`':]+?\.(?:md|toml)(?::\d+)?: )?(?:`[\w.{}-]+`: )?")  # a file's line, and a key
_LONGEST_SENTENCE = 600


class Sentences:
    def __init__(self, catalog: Path) -> None:
        self.translations: dict[str, str] = {}
        if catalog.exists():
            from babel.messages.pofile import read_po

            with catalog.open("rb") as file:
                self.translations = {str(each.id): str(each.string) for each in read_po(file) if each.id}
        # The longest first, so that a loose shape does not take a sentence that has its own.
        self._shapes = [
            (max(shape.split("{}"), key=len), shape)
            for shape in sorted(self.translations, key=len, reverse=True)
            if "{}" in shape
        ]

    def translated(self, message: str) -> str:
        if not self._shapes:
            return message
        return "".join(map(self._sentence, _BETWEEN_SENTENCES.split(message)))

    def _sentence(self, sentence: str) -> str:
        if len(sentence) > _LONGEST_SENTENCE or not sentence.strip():
            return sentence
        place = found[0] if (found := _PLACE.match(sentence)) else ""
        if place and (rest := self._looked_up(sentence.removeprefix(place))):
            return place + rest
        return self._looked_up(sentence) or sentence

    def _looked_up(self, sentence: str) -> str | None:
        if "{}" not in sentence and sentence in self.translations:
            return self.translations[sentence].format()
        for words, shape in self._shapes:
            if words in sentence and (found := _pattern(shape).fullmatch(sentence)):
                parts = list(map(self._part, found.groups()))
                if not (_is_loose(shape) and any(map(has_english, parts))):
                    return self.translations[shape].format(*parts)
        return None

    def _part(self, part: str) -> str:
        """It may be a message too, as in "Runs will be blocked: ...", or a list of them."""
        if " " not in part:
            return part
        if "; " in part and all(listed := list(map(self._looked_up, part.split("; ")))):
            return "; ".join(map(str, listed))
        return self._sentence(part)


def has_english(text: str) -> bool:
    """Outside code and quotes."""
    return bool(_ENGLISH.search(_QUOTED.sub("", text)))


def _is_loose(shape: str) -> bool:
    """So few words that an agent's own sentence may fit it, as "Set up the tests." fits "Set {}."."""
    return ": " not in shape and len(re.findall(r"[A-Za-z]+", shape)) < 3


@cache
def _pattern(shape: str) -> re.Pattern[str]:
    return re.compile("(.*?)".join(map(re.escape, shape.split("{}"))))
