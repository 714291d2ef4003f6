"""`memory`, inside an attempt: the run works on a copy of the notes, and the result carries its change."""

import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.inputs.prompt import mark_for
from runbell.run.spec import MemoryChange, Result, RunSpec
from runbell.task.engines import SCRIPTS

MAX_CHARACTERS = 20_000
VARIABLE = "RUNBELL_MEMORY_FILE"

_MOST_BYTES_READ = 1024**2
_SHOWN = """\
This task has a memory: notes that its earlier runs and its owner left for you, between the {mark} tags.
To leave notes for the next run, write to {file} with your file tools. It holds the same text, or is \
yours to create, and you may change it even where you may change nothing else. Keep what the next run needs \
and remove what is stale: it has {length:,} characters, and a change past {limit:,} is dropped.
<{mark}>
{notes}
</{mark}>"""


def read_notes(path: Path) -> str:
    """As whole lines that end in LF, however they were saved."""
    text = read_text(path, limit=_MOST_BYTES_READ).removeprefix("\ufeff").replace("\r\n", "\n")
    if "\0" in text:
        raise BadInput(f"{path}: holds NUL bytes, as UTF-16 files do. Save it again as UTF-8.")
    return text.removesuffix("\n") + "\n" if text else ""


def hand_over(spec: RunSpec, scratch: Path) -> Path:
    """In a folder of its own, since some agents can be let into whole folders only."""
    if spec.memory_fault:
        raise Blocked(Reason.PROMPT, f"The task's memory cannot be used: {spec.memory_fault}")
    file = Path(tempfile.mkdtemp(prefix="memory-", dir=scratch.resolve()), "notes.md")
    # Copilot CLI can neither create a file that exists nor edit an empty one.
    if spec.memory or spec.engine in SCRIPTS:
        file.write_bytes(spec.memory.encode())
    return file


def as_section(notes: str, file: Path) -> str:
    mark, length = mark_for("memory", notes), len(notes)
    return _SHOWN.format(mark=mark, file=file, length=length, limit=MAX_CHARACTERS, notes=notes.rstrip("\n"))


def with_memory(spec: RunSpec, file: Path | None, result: Result) -> Result:
    """Once every process of the run has ended."""
    if not file or not (spec.memory or os.path.lexists(file)):
        return result
    try:
        if file.resolve() != file:  # a confined run could have any file read for it
            raise BadInput("it had become a link.")
        after = read_notes(file)
    except BadInput as error:
        fault = str(error).removeprefix(f"{file}: ")
        return replace(result, notes=[*result.notes, f"The memory stays as it was. The run's copy: {fault}"])
    return result if after == spec.memory else replace(result, memory=MemoryChange(spec.memory, after))
