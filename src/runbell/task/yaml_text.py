"""Values as the text of a task file, and changing a list or a mapping in it one entry at a time."""

import io
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML

from runbell.task.frontmatter import Document, Node

_LINE_END = re.compile(r"[^\r\n]*(\r\n|\r|\n)")
_Splice = tuple[int, int, str]  # from, to, and the new text


def with_entries_changed(document: Document, node: Node, value: Any) -> str:
    """The text with `value` in the place of `node`. Entries that stay keep their bytes and their comments.

    An odd layout can defeat this, so read the result back.
    """
    text = document.text
    for start, end, new in reversed(list(_splices(document, node, value, is_in_flow=False))):
        text = text[:start] + new + text[end:]
    return text


def _splices(document: Document, node: Node, value: Any, *, is_in_flow: bool) -> Iterator[_Splice]:
    """In the order of the text."""
    if stated(node.plain()) == stated(as_typed(value)):
        return
    is_alias = not node.is_block and document.text[node.start] not in "[{"
    if node.value and value and not is_alias:
        if isinstance(node.value, dict) and isinstance(value, Mapping):
            yield from _entry_splices(document, node, list(node.value.values()), list(value.items()))
            return
        if isinstance(node.value, list) and isinstance(value, list | tuple):
            yield from _entry_splices(document, node, node.value, [(None, item) for item in value])
            return
    yield node.start, node.end, render([value])[1:-1] if is_in_flow else render(value)


def _entry_splices(
    document: Document, node: Node, old: list[Node], new: list[tuple[str | None, Any]]
) -> Iterator[_Splice]:
    """A mapping's entries are told apart by their keys, and a list's by their values."""
    text, is_list = document.text, isinstance(node.value, list)
    starts, ends = [(each.key or each).start for each in old], [each.end for each in old]
    matcher = SequenceMatcher(
        None,
        [repr(stated(each.plain())) if is_list else each.key and each.key.value for each in old],
        [repr(stated(as_typed(value))) if is_list else name for name, value in new],
        autojunk=False,
    )
    for change, first, last, new_first, new_last in matcher.get_opcodes():
        added = new[new_first:new_last]
        while first < last and added and (is_list or change == "equal"):
            yield from _splices(document, old[first], added.pop(0)[1], is_in_flow=not node.is_block)
            first += 1
        if node.is_block:
            for start, end in zip(starts[first:last], ends[first:last], strict=True):
                yield line_start(text, start), line_end(text, end), ""
            at = line_end(text, ends[last - 1]) if last else line_start(text, node.start)
            indent = " " * (node.start - line_start(text, node.start))
            for name, value in added:
                lead = "-" if is_list else f"{render(name)}:"
                yield at, at, f"{indent}{lead} {render(value)}{document.newline}"
        elif added:
            entries = render([value for _, value in added] if is_list else dict(added))[1:-1]
            if first < last:
                yield starts[first], ends[last - 1], entries
            elif last:
                yield ends[last - 1], ends[last - 1], f", {entries}"
            else:
                yield starts[0], starts[0], f"{entries}, "
        elif first < last:  # with the comma after them, or else the one before
            yield (starts[first], starts[last], "") if old[last:] else (ends[first - 1], ends[last - 1], "")


def line_start(text: str, index: int) -> int:
    return max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1


def line_end(text: str, index: int) -> int:
    match = _LINE_END.match(text, index)
    return match.end() if match else len(text)


def render(value: Any) -> str:
    """The value on one line, quoted only where reading it back needs that."""
    if (
        isinstance(value, str)
        and re.fullmatch(r"(?!null$)[\w~/][\w~/.:+, -]*(?<![: ])", value, re.I)
        and ": " not in value
    ):
        return value
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = True
    yaml.width = 2**30
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.yaml_representers = yaml.representer.yaml_representers | {str: _represent_text}
    output = io.StringIO()
    # A bare scalar would be dumped as a whole document, so it goes inside a list.
    is_collection = isinstance(value, Mapping | list | tuple)
    yaml.dump(value if is_collection else [value], output)
    dumped = output.getvalue().strip()
    return dumped if is_collection else dumped[1:-1]


def _represent_text(representer: Any, text: str) -> Any:
    is_word = re.fullmatch(r"[A-Za-z_][\w-]*", text)
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_word else '"')


def as_typed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: as_typed(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_typed(item) for item in value]
    return str(value).lower() if isinstance(value, bool | int | float) else value


def stated(settings: Any) -> Any:
    """For comparing: the order of keys counts, and a key with no value does not."""
    if not isinstance(settings, Mapping):
        return settings
    return [(name, stated(value)) for name, value in settings.items() if value is not None]
