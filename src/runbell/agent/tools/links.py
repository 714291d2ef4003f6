"""Links between notes: where one leads, as Obsidian reads it, and how to write it once files have moved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from runbell.agent.tools.walking import folded
from runbell.base.errors import BadInput

# Code is matched too, so that what it holds is passed over. Each named group is a link's file.
_LINK = re.compile(
    r"""^[ \t>]*(?P<fence>`{3,}|~{3,})[^`\n]*$(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)
    | (?P<ticks>`+)[^`\n][^\n]*?(?P=ticks)
    | \[\[(?P<wiki>[^\[\]|\#\n]+?)(?=\\?\||\#|\]\])
    | (?:\]\(|^\ {0,3}\[[^\]\n^]+\]:)[ \t]*
      (?: <(?P<bracketed>[^<>\#\n]+) | (?P<plain>(?:[^\s<>()\#]|\([^\s()]*\))+) )""",
    re.M | re.X,
)
_ESCAPED = {"plain": r"[\s()<>#%]", "bracketed": r"[\r\n<>#%]"}
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]*:|//")


class Vault:
    """The files below `root`, at one moment."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._by_name[folded(file.name)].append(file)

    def ending_in(self, written: str) -> list[Path]:
        """The files that a name or the end of a path can mean, in any case and with or without `.md`."""
        endings = (
            folded(os.sep + os.path.normpath(each).lstrip(os.sep)) for each in (f"{written}.md", written)
        )
        return [
            file
            for ending in endings
            for file in self._by_name.get(os.path.basename(ending), ())
            if folded(str(file)).endswith(ending)
        ]

    def at(self, folder: Path, written: str) -> Path | None:
        return next(iter(self.ending_in(os.path.normpath(folder / written.lstrip("/")))), None)

    def find(self, written: str, note: Path) -> Path | None:
        exact = self.at(self.root, written) or self.at(note.parent, written)
        return exact or min(self.ending_in(written), key=lambda file: len(file.parts), default=None)


class Move:
    """`moved` has the new path of each file that has one."""

    def __init__(self, root: Path, files: list[Path], moved: Mapping[Path, Path]) -> None:
        self._moved = moved
        self._before, self._after = Vault(root, files), Vault(root, map(self.new_path, files))

    def new_path(self, file: Path) -> Path:
        return self._moved.get(file, file)

    def relinked(self, text: str, note: Path) -> str:
        """The text of the note that was at `note`, with each link leading where it did."""

        def rewrite(found: re.Match[str]) -> str:
            if (kind := found.lastgroup) not in ("wiki", "bracketed", "plain"):
                return found[0]
            written = found[kind].strip() if kind == "wiki" else unquote(found[kind])
            respelt = self._wiki(written, note) if kind == "wiki" else self._markdown(written, note)
            if respelt is None or folded(respelt) == folded(written):
                return found[0]
            if kind != "wiki":
                respelt = re.sub(_ESCAPED[kind], lambda each: quote(each[0]), respelt)
            elif mark := re.search(r"[\[\]|#\r\n]", respelt):
                raise BadInput(f"a [[link]] cannot hold {mark[0]!r}. Move it back, and then to another name.")
            return text[found.start() : found.start(kind)] + respelt

        return _LINK.sub(rewrite, text)

    def _wiki(self, written: str, note: Path) -> str | None:
        if not (old := self._before.find(written, note)):
            return None
        if (target := self.new_path(old)) == self._after.find(written, self.new_path(note)):
            return None
        is_short = "/" not in written and self._after.ending_in(target.name) == [target]
        return _as_before(written, target.name if is_short else _relative(target, self._after.root))

    def _markdown(self, written: str, note: Path) -> str | None:
        """A path from the note stays one, since other programs than Obsidian read no other."""
        if _ADDRESS.match(written):
            return None
        if not written.startswith("/") and (old := self._before.at(note.parent, written)):
            target, folder = self.new_path(old), self.new_path(note).parent
            return (
                None
                if self._after.at(folder, written) == target
                else _as_before(written, _relative(target, folder))
            )
        if written.startswith("/") and (old := self._before.at(self._before.root, written)):
            return _as_before(written, "/" + _relative(self.new_path(old), self._after.root))
        return self._wiki(written, note)


def _relative(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file, folder)).as_posix()


def _as_before(written: str, path: str) -> str:
    return path if written.lower().endswith(".md") else path.removesuffix(".md")
