"""Rules that are typed so that they could match nothing, and the spelling that was probably meant."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from runbell.base.home import expand_path
from runbell.task.hosts import check_hosts
from runbell.task.permissions import Permissions
from runbell.task.problem import Problem

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | {"\u2014": "--", "\u2015": "--", "\u3001": ", "}
)
_QUOTED = r"""'[^']*'|"[^"]*"|\\."""
# Brackets or quotes around the whole, as another agent's `Bash(...)` has, or a list's or a prompt's mark.
_WRAPPED = r"""(?s)\[(?! .* \])(.*)\]|'([^']*)'|"([^"]*)"|`([^`]*)`|\w+\((.*)\)|(?:[-\u2022^] *|\$ +)(.+)"""
# A comma with no space may be part of an argument, as in `--json number,title`.
_LIST = r"""\n|,\s|,$|(?<=[*'")]),|,(?=(?:git|gh|npm|docker) )"""
_CHAIN = r"&&|[|;]+|(?<=[\s*])&(?=.)"
_REDIRECT = r"(?<=[\s*])\d?[<>].*"
# After more words `:*` can be meant, as in `npm run test:*`. A denial is then read in both ways.
_PREFIX_RULE = r"([^\s:]+):\*"


def check_rules(rules: Mapping[str, Any]) -> None:
    """A denial that matches nothing would let through what a person forbade, so it is refused."""
    for key, mark in (("deny_commands", "= "), ("ask_commands", "= "), ("ask_commands", "!")):
        if fault := _command_fault(key, rules.get(key, []), wrong_mark=mark):
            raise Problem(fault, ("permissions", key))
    for name, action in rules.get("tools", {}).items():
        _check_tool(name, action)
    check_hosts(rules.get("allow_hosts", []))


def doubts_about(rules: Permissions, cwd: Path) -> list[str]:
    """What is allowed in vain is only worth a warning."""

    def folders(entry: str) -> list[str]:
        return [entry] if os.path.lexists(cwd / expand_path(entry)) else _folders(entry)

    commands = _command_fault("allow_commands", rules.allow_commands, wrong_mark="!")
    dirs = _fault("allow_dirs", rules.allow_dirs, folders, "there is no such directory")
    return [each for each in (commands, dirs) if each]


def _command_fault(key: str, entries: Sequence[str], wrong_mark: str) -> str | None:
    for entry in (each for each in entries if each.lstrip().startswith(wrong_mark)):
        fix = f"Write {_shown([entry.lstrip().lstrip('!= ')])} in the list that you mean."
        return f"an entry of `{key}` cannot start with `{wrong_mark.strip()}`. {fix}"
    fault = _fault(
        key, entries, _commands, "each rule is compared with one command, without pipes or redirects"
    )
    return fault and f"{fault} To match such a character itself, write `?` for it."


def _fault(key: str, entries: Sequence[str], respell: Callable[[str], list[str]], why: str) -> str | None:
    for entry in (each for each in entries if respell(each) != [each]):
        meant = [each for written in entries for each in respell(written)]
        return f"{json.dumps(entry)} would match nothing: {why}. Write `{key}: {_shown(meant)}`."
    return None


def _check_tool(name: str, action: str) -> None:
    if re.fullmatch(r"[A-Za-z0-9_*?][\w.*?/:@-]*", name, re.ASCII):
        return
    if re.fullmatch(r"(read|edit) = \S.*", name) and name.isprintable() and action == "allow":
        return
    plain = _plain(name)
    if re.fullmatch(r"(?i)(bash|shell|run_shell_command)\(.*\)", plain):
        fix = f"Write `{action}_commands: {_shown(_commands(plain))}` instead."
    elif re.search(r"[(=]", plain):
        fix = 'A rule names a whole tool, or allows one path: `{"read = PATH": allow}` or `"edit = PATH"`.'
    else:
        names = re.findall(r"[\w.*?/:@-]+", plain, re.ASCII) or ["shell"]
        fix = f"Write `tools: {{{', '.join(f'{json.dumps(each)}: {action}' for each in names)}}}`."
    raise Problem(f"{json.dumps(name)} is the name of no tool. {fix}", ("permissions", "tools"))


def _commands(entry: str) -> list[str]:
    if entry.startswith(("= ", "!= ")):  # exact text
        return [entry]
    meant = [each for part in _items(entry, _LIST) for each in _patterns(part)]
    # Any kind of space does as well as another. And nobody means `*`: that came of splitting an argument.
    is_meant = [each.split() for each in meant] == [entry.split()] or not entry.strip() or "*" in meant
    return [entry] if is_meant else meant


def _patterns(text: str) -> list[str]:
    if exact := re.fullmatch(r"(!?=)\s*(.+)", text):
        return [f"{exact[1]} {exact[2]}"]
    if choice := re.fullmatch(r"([^'\"]*)\{([\w-]+(?:,[\w-]+)+)\}(.*)", text):
        return [each for word in choice[2].split(",") for each in _patterns(choice[1] + word + choice[3])]
    first, space, rest = text.partition(" ")
    if "," in first.strip(","):
        return _patterns(first.partition(",")[0]) + _patterns(first.partition(",")[2] + space + rest)
    parts = (_split(part, _REDIRECT)[0] for part in _split(text, _CHAIN))
    return [re.sub(r"\[\w-\w\]", "?", re.sub(f"^{_PREFIX_RULE}$", r"\1 *", part)) for part in parts if part]


def _folders(entry: str) -> list[str]:
    meant = [re.sub(r"(?<=.)/\*+$", "", each) for each in _items(entry, rf"{_LIST}|[,:; ](?=[~/])(?<!^..)")]
    return meant or [entry]


def _items(entry: str, separator: str) -> list[str]:
    """What an entry holds if it is a list typed as one text, each without its wrapping."""
    text = _plain(entry)
    parts = [part for part in _split(text, separator) if part]
    if (wrapped := re.fullmatch(_WRAPPED, text)) and (text.startswith("[") or not parts[1:]):
        inner = wrapped[wrapped.lastindex or 0]
        return _items(inner.removesuffix(":*") + " *" if text.endswith(":*)") else inner, separator)
    return parts if parts == [text] else [item for part in parts for item in _items(part, separator)]


def _split(text: str, separator: str) -> list[str]:
    """Only outside quotes."""
    masked = re.sub(_QUOTED, lambda found: found[0][0].ljust(len(found[0]) - 1, "_") + "'", text)
    edges = [0, *(edge for found in re.finditer(separator, masked) for edge in found.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _plain(text: str) -> str:
    """Without what a word processor or a web page adds. What stands in straight quotes is meant."""

    def typed(character: str) -> str:
        kind = unicodedata.category(character)
        if kind == "Cf" or (kind == "Cc" and not character.isspace()):
            return ""
        is_variant = kind == "Zs" or "\uff01" <= character <= "\uff5e" or character == "\u2026"
        return unicodedata.normalize("NFKC", character) if is_variant else character.translate(_TYPOGRAPHY)

    return re.sub(f"({_QUOTED})|.", lambda found: found[1] or typed(found[0]), text).strip()


def _shown(entries: list[str]) -> str:
    """As YAML and TOML both read it."""
    return json.dumps(entries, ensure_ascii=not "".join(entries).isprintable())
