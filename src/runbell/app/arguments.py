"""A function's parameters as what a program must send. Routes and tools are declared by their signatures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

import msgspec

from runbell.base.errors import BadInput, did_you_mean
from runbell.task.frontmatter import canonical
from runbell.task.values import options_of

_SUPPLIED = ("app", "request", "keys", "spread")


class Parameters:
    """A parameter named `keys` takes all that no other does: the keys of a task.

    One named `spread` is a struct, whose fields are sent as if each were a parameter.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function, include_extras=True)
        declared = inspect.signature(function).parameters
        fields = [
            (name, hints[name], msgspec.NODEFAULT if each.default is each.empty else each.default)
            for name, each in declared.items()
            if name not in _SUPPLIED
        ]
        self._spread = hints.get("spread")
        if self._spread:
            fields += [(each.name, each.type, each.default) for each in msgspec.structs.fields(self._spread)]
        self.struct = msgspec.defstruct(function.__name__, fields, kw_only=True)
        self.takes_keys, self.takes_request = "keys" in declared, "request" in declared
        self.returns = hints.get("return")

    def read(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        names = self.struct.__struct_fields__
        own = {canonical(name): value for name, value in sent.items() if canonical(name) in names}
        rest = {name: value for name, value in sent.items() if canonical(name) not in names}
        if "permission" in names and "permission" in rest:  # which `canonical` takes for a task's key
            own["permission"] = rest.pop("permission")
        if rest and not self.takes_keys:
            unknown = next(iter(rest))
            hint = did_you_mean(unknown, names) or f" It takes {', '.join(names) or 'none'}."
            raise BadInput(f"Unknown argument `{unknown[:60]}`.{hint}")
        for name in (name for name, value in own.items() if isinstance(value, str) and "\0" in value):
            raise BadInput(f"`{name}` holds a NUL character. Remove it.")
        try:
            given = {name: value for name, value in own.items() if value is not None}
            arguments = msgspec.structs.asdict(msgspec.convert(given, self.struct, strict=False))
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$.", "`").replace("Object missing required field", "Also give")
            raise BadInput(f"{problem}.{self._choices(problem)}") from None
        if self._spread:
            own = {name: arguments.pop(name) for name in self._spread.__struct_fields__}
            arguments["spread"] = self._spread(**own)
        return arguments | ({"keys": rest} if self.takes_keys else {})

    def _choices(self, problem: str) -> str:
        for field in msgspec.structs.fields(self.struct):
            if problem.startswith("Invalid enum") and problem.endswith(f"`{field.name}`"):
                kinds = options_of(msgspec.inspect.type_info(field.type))
                words = (word for kind in kinds for word in getattr(kind, "values", getattr(kind, "cls", ())))
                return f" Use one of: {', '.join(words)}."
        return ""
