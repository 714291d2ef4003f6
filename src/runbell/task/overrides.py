"""A person's own engine, model and notices for a task whose file they share with others."""

from collections.abc import Iterable, Mapping
from typing import Any

from runbell.base.errors import BadInput, did_you_mean
from runbell.task.engines import EDITORS, SCRIPTS
from runbell.task.frontmatter import canonical
from runbell.task.problem import Problem
from runbell.task.validate import long_form
from runbell.task.values import typed_settings

KEYS = ("engine", "model", "effort", "notify")


def checked_overrides(name: str, written: Mapping[str, Any], engines: Iterable[str]) -> dict[str, Any]:
    agents = [each for each in engines if each not in EDITORS + SCRIPTS]
    try:
        if stray := next((key for key in written if key not in KEYS), None):
            hint = did_you_mean(stray, KEYS) or f" Only {', '.join(KEYS)} can."
            raise BadInput(f"`{stray}` cannot be overridden.{hint}")
        overrides = typed_settings(written)
        if overrides.get("engine") not in (None, *agents):
            raise BadInput(f"the task's permissions hold only on {', '.join(agents)}. Choose one.")
    except BadInput as error:
        raise BadInput(f'[overrides."{name}"] {error}') from None
    return overrides


def overridden(
    settings: Mapping[str, Any], overrides: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """A file's settings with checked overrides in place. Every restriction stays."""
    shared = typed_settings(settings)
    engine = shared.get("engine", defaults.get("engine"))
    if engine in SCRIPTS and overrides.keys() - {"notify"}:
        raise Problem("a script has no agent or model, and [overrides] in config.toml sets one. Unset it.")
    changes = dict(overrides)
    if overrides.get("engine", engine) != engine and "engine" in shared:
        # The file's models are those of its own engine.
        kept = [each for each in shared.get("fallback", ()) if isinstance(each, str) or "engine" in each]
        changes = {"model": None, "effort": None, "fallback": kept or None} | changes
    if overrides.get("model") == "default":
        changes["model"] = None
    if "notify" in overrides and "notify" in shared:
        changes["notify"] = long_form(shared["notify"]) | long_form(overrides["notify"])
    return {key: value for key, value in settings.items() if canonical(key) not in changes} | changes
