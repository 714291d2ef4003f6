"""The public names of Runbell's modules and the calls that they accept, in the form of `names.txt`.

That file is this module's output for commit f3a2b2a, and never changes. A module's name is followed by
its names, and a class by its members. `=` marks a parameter that has a default.
"""

import ast
import inspect
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import runbell

SNAPSHOT = Path(__file__).with_name("names.txt")
PACKAGE = Path(runbell.__file__).parent


class _Default:
    def __repr__(self):
        return ""


def parameters(value):
    """None for what cannot be called, and for classes such as exceptions, which do not say."""
    with suppress(TypeError, ValueError):
        plain = [
            each.replace(
                annotation=each.empty, default=each.empty if each.default is each.empty else _Default()
            )
            for each in inspect.signature(value).parameters.values()
        ]
        return inspect.Signature(plain)


def members(cls):
    """Methods, properties, fields and what is set on `self`, including those inherited within Runbell."""
    found = set()
    for base in cls.__mro__:
        if base.__module__.startswith("runbell."):
            found |= {*vars(base), *inspect.get_annotations(base)}
            found |= _set_on_self(base.__module__).get(base.__name__, set())
    return set(filter(_is_public, found))


def _is_public(name):
    return not name.startswith("_")


def _statements(module_name):
    return ast.parse(inspect.getsource(import_module(module_name))).body


def _assigned(node, kind):
    return [each for each in ast.walk(node) if isinstance(each, kind) and isinstance(each.ctx, ast.Store)]


@cache
def _set_on_self(module_name):
    return {
        cls.name: {each.attr for each in _assigned(cls, ast.Attribute) if ast.unparse(each.value) == "self"}
        for statement in _statements(module_name)
        for cls in ast.walk(statement)
        if isinstance(cls, ast.ClassDef)
    }


def _defined_by(statements):
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                yield from (name.id for name in _assigned(target, ast.Name))
        elif isinstance(node, ast.If):
            yield from _defined_by(node.body + node.orelse)


def _word(name, value):
    is_own = callable(value) and str(getattr(value, "__module__", "")).startswith("runbell.")
    found = parameters(value) if is_own else None
    return name + ("" if found is None else str(found).replace(" ", ""))


def _lines():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        if path.stem == "__main__":  # importing one runs it
            continue
        yield name
        held = vars(import_module(name))
        for each in sorted({*_defined_by(_statements(name)), *held.get("__all__", ())} & held.keys()):
            if _is_public(each):
                value = held[each]
                inside = sorted(members(value)) if inspect.isclass(value) else []
                words = (_word(member, getattr(value, member, None)) for member in inside)
                yield " ".join(["", _word(each, value), *words])


if __name__ == "__main__":
    print(*_lines(), sep="\n")
