"""Tasks to start from: Runbell's own, and the user's prompt files."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from runbell.base.errors import BadInput, NotFound, did_you_mean
from runbell.library.folders import project_folders
from runbell.library.markdown import read_markdown

Source = Literal["builtin", "project", "global"]


class Template(NamedTuple):
    name: str
    source: Source
    path: Path
    description: str
    keys: dict[str, Any]  # what a task made from it starts with
    prompt: str


def find_templates(cwd: Path, global_folders: Iterable[Path]) -> dict[str, Template]:
    """A task made from one of the user's files follows that file, with today's text as its snapshot."""
    folders: list[tuple[Source, Path]] = [
        ("project", each / ".github" / "prompts") for each in project_folders(cwd)
    ]
    folders += [("global", folder) for folder in global_folders]
    templates = {}
    for file in sorted(Path(__file__).with_name("builtin").glob("*.md")):
        keys, prompt = read_markdown(file)
        templates[file.stem] = Template(file.stem, "builtin", file, keys["description"], keys, prompt)
    files = [(source, file) for source, folder in folders for file in sorted(folder.glob("*.md"))]
    for source, file in files:
        if file.name.startswith(".") or file.stem.endswith((".agent", ".instructions", ".chatmode")):
            continue
        with suppress(BadInput):
            facts, prompt = read_markdown(file)
            name, description = file.stem.removesuffix(".prompt"), str(facts.get("description") or "")
            keys = {"prompt_file": file.name} | ({"description": description} if description else {})
            name = file.name if name in templates else name
            templates.setdefault(name, Template(name, source, file, description, keys, prompt))
    return templates


def find_template(name: str, cwd: Path, global_folders: Iterable[Path]) -> Template:
    templates = find_templates(cwd, global_folders)
    if name not in templates:
        hint = did_you_mean(name, templates) or " `runbell templates` lists them."
        raise NotFound(f"There is no template `{name}`.{hint}")
    return templates[name]
