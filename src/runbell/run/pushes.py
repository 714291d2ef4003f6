"""A run's pushes, from git's own trace. One of a tag, or to a URL, leaves no mark in the repository."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

_TRACE = "git-trace"
_TELLING = re.compile(rb'^\{"event":"(?:start|def_repo|cmd_name|exit)".*', re.MULTILINE)
_WITH_A_VALUE = ("-o", "--push-option", "--receive-pack", "--exec", "--recurse-submodules")
_BEYOND_BRANCHES = {"--tags", "--follow-tags", "--mirror"}
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/]*@|\?.*")


class Push(NamedTuple):
    options: list[str]
    remote: str  # empty when git chose it
    refspecs: list[str]

    def __str__(self) -> str:
        return " ".join(filter(None, ["git push", *self.options, self.remote, *self.refspecs]))

    @property
    def targets(self) -> list[str]:
        """Named as remote-tracking branches are."""
        refs = (each.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/") for each in self.refspecs)
        return [f"{self.remote}/{ref}" for ref in refs if ref not in ("HEAD", "@")]

    @property
    def deletes(self) -> bool:
        is_asked = {"-d", "--delete"} & set(self.options) or any(re.match(":.", to) for to in self.refspecs)
        return bool(is_asked) and not {"-n", "--dry-run"} & set(self.options)

    def is_among(self, tracking: Collection[str]) -> bool:
        """Whether those remote-tracking branches tell all of it."""
        on_remote = {name for name in tracking if not self.remote or name.startswith(f"{self.remote}/")}
        return bool(on_remote) and on_remote >= set(self.targets) and not _BEYOND_BRANCHES & set(self.options)


def tracing(scratch: Path) -> dict[str, str]:
    """Only for the run's own commands: git outside a confinement would write through a link laid there."""
    return {"GIT_TRACE2_EVENT": str(scratch / _TRACE), "GIT_TRACE2_EVENT_BRIEF": "1"}


def pushes_from(top: str, scratch: Path) -> Iterator[Push]:
    """Those that succeeded, and had something to send or to delete."""
    if not (scratch / _TRACE).exists():
        return
    from runbell.run.confinement.copies import read_plain

    processes = _processes(read_plain(scratch / _TRACE) or b"")
    # A process's id begins with its parent's.
    senders = [sid for sid, facts in processes.items() if facts.get("name") == "pack-objects"]
    for sid, facts in processes.items():
        if (facts.get("name"), facts.get("worktree"), facts.get("code")) == ("push", top, 0):
            with suppress(KeyError, TypeError, ValueError):  # the run can write anything there
                push = _parsed(list(map(str, facts["argv"])))
                if push.deletes or any(sender.startswith(f"{sid}/") for sender in senders):
                    yield push


def _processes(trace: bytes) -> dict[str, dict[str, Any]]:
    processes: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in _TELLING.findall(trace) if b'"name":"push"' in trace else ():
        with suppress(KeyError, ValueError, RecursionError):
            event = json.loads(line.decode(errors="surrogateescape"))
            if event.get("repo", 1) == 1:  # any other is a submodule
                processes[str(event["sid"])] |= event
    return processes


def _parsed(argv: list[str]) -> Push:
    """Without what may hold a secret."""
    options, names = [], []
    words = iter(argv[argv.index("push") + 1 :])
    for word in words:
        if word in _WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            names.append(_LOGIN_OR_QUERY.sub("", word))
        elif not word.startswith(_WITH_A_VALUE):
            options.append(word)
    remote, *refspecs = names or [""]
    return Push(options, remote, refspecs)
