"""Routes that list what a task can choose from. `cwd` is the project, and else the user's home."""

import time

from runbell.app.agents import catalog, library
from runbell.app.context import App, View
from runbell.app.views import prompt_views, task_views
from runbell.task.schema import file_schema
from runbell.web.api.shapes import Name, api_routes

route = api_routes()


@route("GET /engines")
def list_engines(app: App) -> list[View]:
    """The engines, and which are installed."""
    return catalog.engine_list(app)


@route("GET /engines/{engine}/models")
def list_models(app: App, engine: str, cwd: str = "~") -> list[View]:
    """An engine's models, with their efforts."""
    return catalog.model_list(app, engine, catalog.existing_folder(cwd))


@route("GET /engines/{engine}/agents")
def list_agents(app: App, engine: str, cwd: str = "~") -> list[View]:
    """An engine's custom agents."""
    return catalog.agent_list(app, engine, catalog.existing_folder(cwd))


@route("GET /skills")
def list_skills(app: App, cwd: str = "~") -> list[View]:
    """The skills."""
    return library.skill_list(app, catalog.existing_folder(cwd))


@route("GET /templates")
def list_templates(app: App, cwd: str = "~") -> list[View]:
    """Ready-made tasks, and the user's prompt files."""
    return library.template_list(app, catalog.existing_folder(cwd))


@route("GET /attachments")
def list_attachable_files(app: App, cwd: str = "~") -> dict[str, list[str]]:
    """Files that a task there could attach: `recommended` and `others`."""
    return library.attachable_files(catalog.existing_folder(cwd))


@route("GET /tasks/{name}/prompt")
def get_task_prompt(app: App, name: Name) -> View:
    """Its `prompt`, and the `path` of the file that holds it: its `prompt_file`, or else its own."""
    return prompt_views.prompt_of(app, task_views.rows_to_show(app, name, time.time())[0])


@route("GET /schema")
def get_schema(app: App) -> View:
    """The JSON Schema of a task file's frontmatter."""
    return file_schema()
