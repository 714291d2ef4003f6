"""Telling what a run wrote from what arrived while it was going.

No system says who changed a file, so it is the run's if the run could write it and named it.
"""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path, PurePath

import msgspec

from runbell.app.context import App
from runbell.app.runs import records
from runbell.app.runs.runner import attempt_folder
from runbell.engines.events import Tool
from runbell.run.spec import RunSpec
from runbell.store.history import Run
from runbell.task.engines import SCRIPTS

_READING_TOOL = re.compile("read|view|grep|glob|list|search|fetch", re.IGNORECASE)
_READING_COMMAND = re.compile(
    r"\s*((if|then|else|while|until|do|!)\s+)*(cat|head|tail|nl|sed -n|grep|rg|wc|ls|stat|file|diff|cmp"
    r"|echo|printf|basename|dirname|date|sleep|cd|set|test|\[+|true|exit|done|fi|#.*|$)(\s|$)"
)
_EXPANSION = re.compile(r"\$\((?:[^()]|\([^()]*\))*\)|\$\{[^}]*\}|\$[\w$]+")


class Writer:
    """A run that has ended, as a possible writer of files."""

    def __init__(self, app: App, run: Run) -> None:
        self.run, self.input = run, ""
        self._spec: RunSpec | None = None
        self._text = ""
        with suppress(OSError, msgspec.DecodeError):  # its logs may have been pruned
            self._spec = spec = attempt_folder(app.home, run).read_spec()
            task, self.input = spec.task, spec.input
            calls = (each for each in records.events_of(app, run) if isinstance(each, Tool))
            texts = [each.target for each in calls if not _READING_TOOL.search(each.name)]
            texts += [task.only_if or "", task.verify_plan.command if task.verify_plan else ""]
            script = writing_parts(task.prompt) if spec.engine in SCRIPTS else []
            # Any program that a script starts is told the input.
            if any(part[0] != ">" or "RUNBELL_INPUT" in part for part in script):
                script.append(spec.input)
            self._text = "\n".join([*script, *writing_parts("\n".join(texts))])

    def could_write(self, path: str) -> bool:
        if not (spec := self._spec):
            return False
        is_in_cwd = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(spec.cwd))
        return spec.task.rules.may_edit and not (spec.task.worktree and is_in_cwd)

    def wrote(self, path: str, *, is_new: bool) -> bool:
        if os.path.realpath(path) == self.run.facts.get("output_path"):
            return True
        return self.could_write(path) and names(self._text, PurePath(path), is_new=is_new)


def writing_parts(script: str) -> list[str]:
    """Its commands, but of one that only reads, such as `cat`, just where its output goes."""
    parts = (
        "".join(command.partition(">")[1:]) if _READING_COMMAND.match(command) else command
        for command in re.split(r"[\n;|]|&&", script)
    )
    return [part.strip() for part in parts if part.strip()]


def names(script: str, path: PurePath, *, is_new: bool) -> bool:
    """A variable stands for any text, as in `out-$N.txt`. `*.txt` names only files that were there."""
    spellings = f"{script}\n" + re.sub(r"""["'\\]""", "", script)
    if re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", spellings):
        return True
    for word in re.split(r"[\s<>|;&()=]+", re.sub("""["']""", "", _EXPANSION.sub("\0", script))):
        # `$FILE` and `$FOLDER/$NAME.txt` could be any file at all.
        if word.startswith("\0/\0") or not PurePath(word).name.strip("\0*"):
            continue
        pattern = re.sub(r"[\0*]+", "*", word) if not is_new else re.sub("\0+", "*", glob.escape(word))
        if path.match(pattern):
            return True
    return False
