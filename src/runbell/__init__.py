"""Runbell is a command and a daemon. This file only sends those who ask for an old name to `moved.py`."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

__version__ = "0.2.0"


def _find_file(name: str, path: list[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, path)
    # A package that has moved leaves its __pycache__ in a checkout, which would import as an empty package.
    return spec if spec and spec.origin else None


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def missing(name: str) -> object:
            is_public = not name.startswith("_") or name == "__all__"
            # `from package import module` tries the attribute before it imports the module.
            if is_public and not _find_file(f"{self.name}.{name}", vars(module).get("__path__", [])):
                return import_module("runbell.moved").find_name(module, name)
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        super().exec_module(module)
        vars(module).setdefault("__getattr__", missing)


class _Finder:
    def find_spec(self, name: str, path: list[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("runbell."):
            return None
        package = name.rpartition(".")[0]
        # Under a package's old name, its files would be loaded a second time.
        if sys.modules[package].__name__ == package and (spec := _find_file(name, path or [])):
            spec.loader = _Loader(name, str(spec.origin))
            return spec
        return import_module("runbell.moved").find_module(name)  # type: ignore[no-any-return]


# Behind the import hooks that others have put first, so that they still see these modules load.
sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())  # type: ignore[arg-type]
