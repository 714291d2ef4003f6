"""Keeps the names of Runbell 0.1.0 importable from their old places. Nothing in the package uses this.

`runbell/__init__.py` loads it when a module or a name is missing. Names here leave out `runbell.`.
"""

import pkgutil
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TypeVar

_T = TypeVar("_T", bound=Callable[..., object])

# An old module, and the modules that hold its names now, separated by spaces. It may itself still exist.
# The modules of a package follow it to its first new place, unless they are listed.
MODULES: dict[str, str] = {}

# An old `module.name`, and what it is called now: `name` in those modules, or `module:name` anywhere.
NAMES: dict[str, str] = {}

_ADAPTERS: dict[str, object] = {}


def adapts(module: str) -> Callable[[_T], _T]:
    """Offers a function or class of this file in an old module, in place of one whose shape has changed."""

    def register(adapter: _T) -> _T:
        _ADAPTERS[f"{module}.{adapter.__name__}"] = adapter
        return adapter

    return register


def _places(old: str) -> list[str]:
    if old in MODULES:
        return MODULES[old].split()
    package, _, name = old.rpartition(".")
    if package and (places := _places(package)) and _exists(f"{places[0]}.{name}"):
        return [f"{places[0]}.{name}"]
    return []


def _exists(module: str) -> bool:
    package, _, name = f"runbell.{module}".rpartition(".")
    folders = vars(import_module(package)).get("__path__", [])
    return any(found.name == name for found in pkgutil.iter_modules(folders))


def _changed_names(old: str) -> list[str]:
    pairs = (key.rpartition(".") for key in (*NAMES, *_ADAPTERS))
    return [name for module, _, name in pairs if module == old]


def find_name(module: ModuleType, name: str) -> object:
    """What `module.name` used to be."""
    old = module.__name__.removeprefix("runbell.")
    key = f"{old}.{name}"
    if key in _ADAPTERS:
        return _ADAPTERS[key]
    current = NAMES.get(key, name)
    if ":" in current:
        return pkgutil.resolve_name(f"runbell.{current}")
    holders = [vars(module), *(vars(import_module(f"runbell.{place}")) for place in _places(old))]
    if name == "__all__":
        held = {each for holder in holders for each in holder if not each.startswith("_")}
        return sorted(held.union(_changed_names(old)))
    for holder in holders:
        if current in holder:
            return holder[current]
    if key in MODULES:
        return import_module(f"runbell.{key}")
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def find_module(name: str) -> ModuleSpec | None:
    old = name.removeprefix("runbell.")
    return ModuleSpec(name, _OldModule(), is_package=True) if _places(old) or _changed_names(old) else None


class _OldModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("runbell.")
        places = _places(old)
        if len(places) == 1 and not _changed_names(old):
            # The very same module, so that patching it under either name has an effect.
            sys.modules[module.__name__] = import_module(f"runbell.{places[0]}")
        else:
            vars(module)["__getattr__"] = partial(find_name, module)
