"""Having an agent's login renewed ahead of its run, outside any confinement and by one process alone."""

import dataclasses
import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec.structs import replace

from runbell.engines.protocol import Halt, Site
from runbell.engines.registry import get_engine
from runbell.run.execution.watchdog import Watchdog
from runbell.run.inputs.request import run_environment
from runbell.run.spec import RunSpec


def renew_login(spec: RunSpec, site: Site, watchdog: Watchdog, begin: Callable[[], None]) -> None:
    engine, site = get_engine(spec.engine), _at_home(spec, site, watchdog)
    if not engine.login_is_due(site, spec.task):
        return
    begin()
    with watchdog.holding_off():
        try:
            if not watchdog.should_stop():  # or the hold would come too late
                engine.renew_login(site)
        except Halt as halt:
            if halt.verdict.retry:  # any other fault the run meets itself, and tells better
                raise


def renewing(spec: RunSpec, site: Site, watchdog: Watchdog) -> AbstractContextManager[None]:
    """Goes around the agent alone, since a turn would be over before a long `setup` is."""
    return get_engine(spec.engine).renewing(_at_home(spec, site, watchdog), spec.task)


def _at_home(spec: RunSpec, site: Site, watchdog: Watchdog) -> Site:
    # A project's settings can name programs, and so can a task's variables. Those must stay confined.
    if spec.task.rules.is_enclosed:
        env = run_environment(replace(spec, task=replace(spec.task, env={})), os.environ)
        site = dataclasses.replace(site, env=env)
    env = site.env | {"PWD": str(site.user_home)}
    return dataclasses.replace(site, cwd=site.user_home, env=env, should_stop=watchdog.should_stop)
