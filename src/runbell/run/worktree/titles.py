"""Titles of commits and pull requests, which say what changed."""

import re

from runbell.base.git import Git
from runbell.run.inputs.prompt import NOTHING_TO_REPORT, QUESTION_MARK

_LONGEST, _SHORTEST = 72, 12
_VERBS = {"A": "Add", "D": "Delete"}
# A host would close an issue, mention someone or skip its checks, and a rebase would fold the commit away.
_ACTED_ON = re.compile(
    r"#+(?=\d)|(?<![a-z\d])[@#]+|[\[\]]|(?<=\bGH)-+(?=\d)|https?://|\*{3,}"
    r"|(?<=fixup)!|(?<=squash)!|(?<=amend)!",
    re.I | re.ASCII,
)
# Words that open an answer and say nothing of the change.
_OPENING = re.compile(
    r"(?:(?:(?:all|the|task|work|everything|is|now|i.m) )*"
    r"(?:done|finished|completed?|ok|okay|sure|perfect|great|summary(?: of(?: the)? changes)?)"
    r"(?: successfully)?(?:[.!,:]+| [-\N{EM DASH}]|$)\s*)*",
    re.I,
)


def of_answer(answer: str) -> str | None:
    """Its first line, unless that only leads up to something."""
    line = re.sub(r"^[#>*\s-]+|\*\*|`", "", answer.strip().partition("\n")[0]).strip()
    if line.startswith((NOTHING_TO_REPORT, QUESTION_MARK, "{", "|")):
        return None
    line = _OPENING.sub("", line, count=1)
    is_telling = len(line) >= _SHORTEST and not line.endswith((":", "?"))
    return _fitted(line.removesuffix(".")) if is_telling else None


def of_files(git: Git, before: str, after: str) -> str:
    fields = git("diff-tree", "-r", "-z", "--name-status", "--no-renames", before, after).split("\0")[:-1]
    if not (paths := fields[1::2]):
        return "Change no file"
    verb = _VERBS.get("".join(set(fields[::2])), "Change")
    names = [path.rpartition("/")[2] for path in paths] if paths[1:] else paths
    if len(names) > 3:
        names = [*names[:2], f"{len(names) - 2:,} more files"]
    return _fitted(f"{verb} {' and '.join(filter(None, (', '.join(names[:-1]), names[-1])))}")


def of_commits(git: Git, base: str, commit: str) -> str:
    """For all that `commit` adds to `base`."""
    listing = git(
        "log", "--no-merges", "--no-show-signature", "--reverse", "--format=%s", f"{base}..{commit}"
    )
    if not (subjects := list(filter(None, listing.split("\n")))):
        return of_files(git, base, commit)
    more = len(subjects) - 1
    return _fitted(subjects[0]) + (f" (and {more:,} more commit{'s' if more > 1 else ''})" if more else "")


def _fitted(text: str) -> str:
    shown = "".join(each if each.isprintable() else " " for each in text)
    line = " ".join(_ACTED_ON.sub(" ", shown).split())
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1].rstrip()}…"
