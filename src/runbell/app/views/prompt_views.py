"""A task's prompt, wherever it is kept."""

from runbell.app.agents.library import prompt_folders
from runbell.app.context import App, View
from runbell.app.tasks.index import directory_of
from runbell.base.errors import BadInput, NotFound
from runbell.library.included import find_included
from runbell.library.markdown import read_markdown
from runbell.store.task_rows import TaskRow


def prompt_of(app: App, row: TaskRow) -> View:
    if row.parsed.error or not row.parsed.definition:
        raise BadInput(f"`{row.name}` cannot be read: {row.parsed.error or 'its file is gone.'}")
    if written := row.task.prompt_file:
        try:
            path = find_included(written, directory_of(app, row), prompt_folders(app), is_prompt=True).path
            return {"prompt": read_markdown(path)[1], "path": str(path)}
        except NotFound:
            if row.task.prompt_fallback != "snapshot":
                raise
    return {"prompt": row.task.prompt, "path": str(app.home.tasks / row.file) if row.file else None}
