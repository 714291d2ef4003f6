"""The scheduler's own messages in another language.

They are written and stored in English, so each sentence is looked up by its shape, with `{}` for what varies.
One that the catalog lacks, such as an agent's own words, stays as it is.
"""

import re
from pathlib import Path

_BETWEEN_SENTENCES = re.compile(r"((?<=[.?]) (?=[A-Z`\[])|\n)")
_PLACE = re.compile(r"(?:[^`']+?\.md:\d+: )?(?:`[\w.-]+`: )?")  # a file's line, and a key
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
            (max(fixed, key=len), re.compile("(.*?)".join(map(re.escape, fixed))), self.translations[shape])
            for shape in sorted(self.translations, key=len, reverse=True)
            if (fixed := shape.split("{}"))
        ]

    def translated(self, message: str) -> str:
        if not self._shapes:
            return message
        return "".join(map(self._sentence, _BETWEEN_SENTENCES.split(message)))

    def _sentence(self, sentence: str) -> str:
        if len(sentence) > _LONGEST_SENTENCE or not (place := _PLACE.match(sentence)):
            return sentence
        rest = sentence[place.end() :]
        for words, shape, translation in self._shapes:
            if words in rest and (found := shape.fullmatch(rest)):
                # A part may be a message too, as in "Runs will be blocked: ...".
                parts = (self._sentence(part) if " " in part else part for part in found.groups())
                return place[0] + translation.format(*parts)
        return sentence
