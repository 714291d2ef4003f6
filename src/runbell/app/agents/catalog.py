"""What there is to choose from: engines, their models and agents, and skills."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from runbell.app.agents.installed import engine_of, environment, listed_engines
from runbell.app.context import App, View
from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, how_to_start_a_path
from runbell.base.macos import real_path
from runbell.engines.catalog import Catalog
from runbell.engines.protocol import Halt, Site
from runbell.engines.registry import check_engine_name, find_program, get_engine
from runbell.engines.shared.asking import LISTING_SECONDS, NoAnswer
from runbell.library.agents import find_agents
from runbell.task.engines import speaks_acp
from runbell.task.model import Task
from runbell.task.problem import Problem


def existing_folder(written: str) -> Path:
    if not (folder := expand_path(written)).is_absolute() or not os.path.isdir(folder):
        raise Problem(f"{written} is no directory here. {how_to_start_a_path()}", ("cwd",))
    return real_path(folder)


def site_of(app: App, name: str, cwd: Path, env: dict[str, str]) -> Site:
    check_engine_name(config := app.settings.config, name, f"`{name}`")
    program = find_program(get_engine(name), config.program(name), env["PATH"])
    return Site(program=program, arguments=config.arguments(name), cwd=cwd, env=env | {"PWD": str(cwd)})


def engine_list(app: App) -> list[View]:
    env = environment(app)

    def describe(name: str) -> View:
        engine, path, version, error = get_engine(name), None, None, None
        try:
            site = site_of(app, name, Path(app.home.root.anchor), env)
            path = str(site.program)
            version = engine.version(site)
        except Halt as fault:
            error, path = str(fault), path if engine.is_set_up(env) else None
        facts = {
            "name": name,
            "title": engine.title,
            "available": not error,
            "path": path,
            "version": version,
            "restrictions": engine.restrictions,
        }
        return facts | {"error": error, "install": engine.install, "keys": sorted(engine.keys)}

    with ThreadPoolExecutor(len(names := listed_engines(app))) as pool:
        return list(pool.map(describe, names))


def catalog_of(app: App, name: str, cwd: Path, env: dict[str, str]) -> Catalog:
    """With the agents that files describe, which run on any engine. Raises `Halt`."""
    site = replace(site_of(app, name, cwd, env), deadline=awake_seconds() + LISTING_SECONDS)
    try:
        catalog = get_engine(name).catalog(site)
    except (ValueError, LookupError, TypeError) as error:
        raise NoAnswer(
            f"{get_engine(name).title} listed its models in an unknown form ({error!r})."
        ) from None
    return replace(catalog, agents=list(dict.fromkeys([*catalog.agents, *find_agents(cwd, env)])))


def model_list(app: App, name: str, cwd: Path) -> list[View]:
    models = catalog_of(app, name, cwd, environment(app)).models
    return [{"engine": name, "id": model, "efforts": efforts} for model, efforts in models.items()]


def agent_list(app: App, name: str, cwd: Path) -> list[View]:
    env = environment(app)
    files = find_agents(cwd, env)
    return [
        {
            "engine": name,
            "id": agent,
            "description": files[agent].description if agent in files else None,
            "path": str(files[agent].path) if agent in files else None,
        }
        for agent in catalog_of(app, name, cwd, env).agents
    ]


def vet_choices(app: App, task: Task) -> list[str]:
    """Refuse a model, effort or agent that the engine lacks. Returns warnings where it cannot be told."""
    name = engine_of(app, task)
    if not (task.model or task.effort or task.agent) or task.deliver == "queue":
        return []
    engine = get_engine(name)
    if speaks_acp(name) and engine.confines(task.rules):
        return []  # it lists models only in a session, which would start the project's hooks unconfined
    cwd = expand_path(task.cwd if isinstance(task.cwd, str) else task.cwd[0] if task.cwd else "~")
    try:
        catalog = catalog_of(app, name, cwd if cwd.is_dir() else Path.home(), environment(app, task.env))
    except (Halt, BadInput) as error:
        return [f"The model, effort and agent could not be checked: {error}"]
    model, variant = engine.split_model(task.model)
    effort = task.effort or variant
    for key, choice in {
        "model": (model, None, None),
        "effort": (model, effort, None),
        "agent": (None, None, task.agent),
    }.items():
        if refusal := catalog.refusal(engine.title, *choice):
            raise Problem(str(refusal.error), (key if getattr(task, key) else "model",))
    if catalog.leaves_open(model):
        return [
            f"{engine.title} does not list `{model}`, so only a run can tell whether its provider has it."
        ]
    return []
