"""Values as people type them, turned into the types that the Task model declares."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from runbell.base.errors import did_you_mean
from runbell.task.frontmatter import canonical
from runbell.task.model import Task
from runbell.task.problem import KeyPath, Problem

_SWITCHES = dict.fromkeys(("true", "yes", "on", "y", "1"), True)
_SWITCHES |= dict.fromkeys(("false", "no", "off", "n", "0"), False)


@cache
def task_type() -> inspect.StructType:
    described = inspect.type_info(Task)
    assert isinstance(described, inspect.StructType)
    return described


@cache
def key_facts() -> dict[str, dict[str, Any]]:
    """By key, what `model.key` declared."""
    return {
        field.name: (field.type.extra or {}) | (field.type.extra_json_schema or {})
        for field in task_type().fields
        if isinstance(field.type, inspect.Metadata)
    }


def typed_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keys in their own spelling and values in their own type; a key left empty is left out."""
    return _struct(settings, task_type(), ())


def _struct(settings: Mapping[str, Any], struct: inspect.StructType, path: KeyPath) -> dict[str, Any]:
    fields = {field.encode_name: field.type for field in struct.fields}
    typed: dict[str, Any] = {}
    seen = set()
    for written, value in settings.items():
        name = canonical(written)
        key = (*path, name)
        if key == ("prompt",):
            raise Problem("the prompt goes below the frontmatter, after the second `---`.", key)
        if name not in fields and value is None and path and (listed := _cut_list(settings, written, fields)):
            raise Problem(f"a list needs brackets. Write `{listed}`.", (*path, written))
        if name not in fields:
            listing = (
                f" The keys are {', '.join(fields)}." if path else " The manual's Tasks page lists them."
            )
            meant = "schedule" if name in ("cron", "every", "at", "when", "interval") else name
            advice = did_you_mean(meant, fields) or listing
            if value is None and path and isinstance(next(reversed(typed.values()), None), str):
                advice += " If it is part of the text before a comma, quote that."
            raise Problem(f"unknown key.{advice}", (*path, written))
        if name in seen:
            raise Problem("set twice. Keep one.", (*path, written))
        seen.add(name)
        if value is not None and (value != "~" or name in ("cwd", "allow_dirs")):
            typed[name] = _coerce(value, fields[name], key)
    for field in struct.fields if path else ():
        if field.required and field.name not in typed:
            raise _wrong(f"`{field.name}` is missing.", path)
    return typed


def _cut_list(settings: Mapping[str, Any], stray: str, fields: Mapping[str, inspect.Type]) -> str | None:
    """YAML reads `{key: a, b}` as two keys. The entry that was meant, if `stray` is such a `b`."""
    key, items = "", []
    for written, value in settings.items():
        if value is None and canonical(written) not in fields:
            items.append(written)
        elif stray in items[1:]:
            break
        else:
            key, items = canonical(written), [value]
    is_list = key in fields and isinstance(options_of(fields[key])[0], inspect.VarTupleType)
    return (
        f"{key}: {json.dumps(items, ensure_ascii=False)}" if is_list and isinstance(items[0], str) else None
    )


def _coerce(value: Any, wanted: inspect.Type, key: KeyPath) -> Any:
    options = options_of(wanted)
    if isinstance(value, Mapping) and list(value.values()) == [None] and ":" in (word := next(iter(value))):
        value = f"{{{word}}}"  # an unquoted {env:NAME}, which YAML reads as a mapping
    for option in options:
        if isinstance(value, Mapping):
            if isinstance(option, inspect.StructType):
                return _struct(value, option, key)
            if isinstance(option, inspect.DictType):
                return {name: _coerce(item, option.value_type, (*key, name)) for name, item in value.items()}
        elif isinstance(value, list | tuple):
            if isinstance(option, inspect.VarTupleType):
                if option.min_length and not value:
                    raise _wrong("the list is empty.", key)
                if option.max_length and len(value) > option.max_length:
                    raise _wrong(f"the list is longer than the limit of {option.max_length}.", key)
                return [_coerce(item, option.item_type, key) for item in value]
        elif isinstance(option, inspect.FloatType):
            return _amount(str(value), option, key)
        elif isinstance(option, inspect.StrType | inspect.BoolType | inspect.IntType | inspect.LiteralType):
            word = str(value).strip().lower()
            if any(isinstance(each, inspect.LiteralType) and word in each.values for each in options):
                return word
            return _scalar(value, option, key)
    if isinstance(options[0], inspect.VarTupleType) and not isinstance(value, list | tuple):
        return [_coerce(value, options[0].item_type, key)]
    shape = (
        "a mapping" if isinstance(value, Mapping) else "a list" if isinstance(value, list) else repr(value)
    )
    is_text = isinstance(value, list | Mapping) and isinstance(options[0], inspect.StrType)
    advice = " If it is text, put it in quotes." if is_text else ""
    raise _wrong(f"{shape} does not fit here.{advice}", key)


def options_of(wanted: inspect.Type) -> list[inspect.Type]:
    if isinstance(wanted, inspect.Metadata):
        return options_of(wanted.type)
    if isinstance(wanted, inspect.UnionType):
        return [option for member in wanted.types for option in options_of(member)]
    return [wanted]


def _scalar(value: Any, wanted: inspect.Type, key: KeyPath) -> str | int | bool:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise Problem("holds a NUL or a broken character. Remove it.", key)
    match wanted:
        case inspect.BoolType():
            if (switch := _SWITCHES.get(text.strip().lower())) is None:
                raise _wrong(f"{text!r} is neither true nor false.", key)
            return switch
        case inspect.IntType(ge=least, le=most):
            try:
                number: int = msgspec.convert(text.strip().lstrip("0") or text, int, strict=False)
            except msgspec.ValidationError:
                raise _wrong(f"{text!r} is not a whole number.", key) from None
            if (least is not None and number < least) or (most is not None and number > most):
                raise _wrong(f"{number} is not between {least} and {most:,}.", key)
            return number
        case inspect.LiteralType(values=values):
            choices = [str(choice) for choice in values]
            for word in (canonical(text), text.strip().lower()):
                if word in choices:
                    return word
            hint = did_you_mean(text, choices)
            raise Problem(f"{text!r} is not one of {', '.join(choices)}.{hint}", key)
        case inspect.StrType(pattern=str(pattern)):
            if not re.fullmatch(pattern, text := text.strip().lower()):
                raise _wrong(f"{value!r} is not a name.", key)
        case inspect.StrType(min_length=int()) if not text.strip():
            raise _wrong("the value is empty.", key)
    return text


def _amount(text: str, wanted: inspect.FloatType, key: KeyPath) -> float:
    found = re.fullmatch(r"\$?\s*((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-[0-9]+)?)", text.strip())
    if not found or not 0 < float(found[1]) <= (wanted.le or 0):
        raise _wrong(f"{text!r} is not an amount above 0, such as 0.50.", key)
    return float(found[1])


def _wrong(message: str, key: KeyPath) -> Problem:
    return Problem(f"{message} For example, `{key[0]}: {key_facts()[key[0]]['example']}`.", key)
