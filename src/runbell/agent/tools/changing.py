"""Tools that change files. The guard has judged the paths that a call names."""

import os
import shutil
from pathlib import Path

from runbell.agent.rules import PROTECTED, Refused, Rules
from runbell.agent.tools.links import Move
from runbell.agent.tools.notes import Note
from runbell.agent.tools.walking import visible_files
from runbell.base.errors import BadInput
from runbell.base.files import numbered, write_atomically
from runbell.engines.guard.judge import Refusal

# Obsidian's own, which it does not show as part of a vault.
TRASH = ".trash"


class Changing:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def write_file(self, path: str, content: str) -> str:
        """Create a text file, with its folders, or replace all that it holds."""
        note = self._opened(path)
        note.text = note.in_own_newlines(content)
        return self._save(path, note)

    def append_content(self, path: str, content: str) -> str:
        """Add text to the end of a file, starting on a new line. A missing file is created."""
        note = self._opened(path)
        note.append(content)
        return self._save(path, note)

    def update_frontmatter(
        self, path: str, key: str, value: str | bool | int | float | list[str] | None
    ) -> str:
        """Set one property in a note's YAML frontmatter and leave the rest as it is. Null removes it."""
        note = Note.read(self._rules.path(path))
        note.set_property(key, value)
        return self._save(path, note)

    def create_folder(self, path: str) -> str:
        """Create a folder, with those above it."""
        self._real(path).mkdir(parents=True, exist_ok=True)
        return f"{path} exists."

    def delete_file(self, path: str) -> str:
        """Move a file or folder to the trash, from where a person can restore it."""
        source, trash = self._movable("delete_file", path), self._rules.cwd / TRASH
        if source.is_relative_to(trash):
            raise BadInput(f"{path} is in the trash already. Only a person empties it.")
        self._rules.check("delete_file", trash)
        name = next(each.name for each in numbered(trash / source.name) if not os.path.lexists(each))
        if not trash.exists():
            trash.mkdir()
            (trash / ".gitignore").write_text("*\n", encoding="utf-8")  # or a commit would take it along
        shutil.move(source, trash / name)
        return f"Moved {path} to {TRASH}/{name}."

    def move_file(self, path: str, target: str) -> str:
        """Move or rename a file or folder. `target` is its whole new path. Links in notes follow it."""
        source, destination = self._movable("move_file", path), self._real(target)
        if os.path.lexists(self._rules.path(target)) or os.path.lexists(destination):
            raise BadInput(f"{target} exists already. Give the whole new path, under a name that is free.")
        if destination.is_relative_to(source):
            raise BadInput(f"{path} cannot be moved into itself.")
        files = list(visible_files(self._rules, self._rules.cwd))
        moved = {
            file: destination / file.relative_to(source) for file in files if file.is_relative_to(source)
        }
        move = Move(self._rules.cwd, files, moved)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, destination)
        notes = (
            file for file in files if file.suffix.lower() == ".md" and not move.new_path(file).is_symlink()
        )
        return "\n".join(
            [f"Moved {path} to {target}.", *filter(None, (self._relink(move, each) for each in notes))]
        )

    def _relink(self, move: Move, old_path: Path) -> str | None:
        """Says what became of the note's links, if any had to change."""
        shown = os.path.relpath(path := move.new_path(old_path), self._rules.cwd)
        try:
            note = Note.read(path)
            if (text := move.relinked(note.text, old_path)) == note.text:
                return None
            self._rules.check("write_file", path)
            self._save(str(path), Note(text, note.mark))
        except Refused as refused:
            return f"The links in {shown} are not updated: {refused.refusal.why}."
        except (BadInput, OSError) as error:
            return f"Any links in {shown} are not updated: {error}"
        return f"Updated the links in {shown}."

    def _real(self, written: str) -> Path:
        return Path(os.path.realpath(self._rules.path(written)))

    def _opened(self, written: str) -> Note:
        return Note.read(path) if os.path.lexists(path := self._real(written)) else Note()

    def _save(self, written: str, note: Note) -> str:
        if (path := self._real(written)).exists() and not os.access(path, os.W_OK):
            raise BadInput(f"{written} is read-only.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, note.encoded(), mode=0o666)
        return f"Saved {written}."

    def _movable(self, tool: str, written: str) -> Path:
        """A link is moved itself, and not what it leads to."""
        path = self._rules.path(written)
        source = Path(os.path.realpath(path.parent), path.name) if path.is_symlink() else self._real(written)
        if not os.path.lexists(source):
            raise BadInput(f"{written} does not exist.")
        if self._rules.cwd.is_relative_to(source):
            raise Refused(Refusal(tool, written, "the working directory must stay where it is"))
        self._rules.check(tool, source.parent)
        for _, folders, files in () if source.is_symlink() else os.walk(source):
            if held := [name for name in (*folders, *files) if name.lower() in PROTECTED]:
                raise Refused(Refusal(tool, written, f"it holds a {held[0]}, which may not be changed"))
        return source
