"""Having an agent's login renewed ahead of its run, outside any confinement and by one process alone."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from runbell.engines.protocol import Site
from runbell.engines.registry import get_engine
from runbell.run.execution.watchdog import Watchdog
from runbell.run.inputs.request import run_environment
from runbell.run.spec import RunSpec


@contextmanager
def login_renewed(spec: RunSpec, site: Site, watchdog: Watchdog, begin: Callable[[], None]) -> Iterator[None]:
    engine = get_engine(spec.engine)
    # A project's settings can name programs, and so can a task's variables. Those must stay confined.
    if spec.task.rules.is_enclosed:
        env = run_environment(replace(spec, task=replace(spec.task, env={})), os.environ)
        site = dataclasses.replace(site, env=env)
    site = dataclasses.replace(site, cwd=site.user_home, env=site.env | {"PWD": str(site.user_home)})
    with ExitStack() as stack:
        if engine.login_is_due(site, spec.task):
            begin()
            with watchdog.holding_off():
                stack.enter_context(engine.renewing(site, spec.task))
        yield
