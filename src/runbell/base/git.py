"""Running git so that it never prompts and, unless asked to, runs no hook and signs nothing."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from runbell.base.errors import RunbellError
from runbell.base.processes import end_tree_of
from runbell.base.programs import startable

NETWORK_SECONDS = 120
# Inherited from a hook or a shell, these would send git to the person's own index.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_LOCAL_SECONDS = 900
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "en",
}
_SETTINGS = ("core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_WITHOUT_HOOKS = (f"core.hooksPath={os.devnull}", "commit.gpgSign=false")


class ToolFailed(RunbellError):
    pass


class Stopped(RunbellError):
    """Not a `ToolFailed`, which may be taken for git's answer."""


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str]
    git_dir: Path | None = None  # spares git the `.git` file, which an agent may have changed
    wrapper: Sequence[str] = ()
    index: Path | None = None
    why_stop: Callable[[], str | None] | None = None  # asked again and again while git works

    def __call__(
        self,
        *arguments: str,
        stdin: str = "",
        seconds: float = _LOCAL_SECONDS,
        hooks: bool = False,
        may_ask: bool = False,
    ) -> str:
        """Its output, less the last newline. With `may_ask` it has the terminal, as for a passphrase."""
        settings = _SETTINGS if hooks else (*_SETTINGS, *_WITHOUT_HOOKS)
        argv = ["git", *(word for setting in settings for word in ("-c", setting))]
        if self.git_dir:
            argv += [f"--git-dir={self.git_dir}", f"--work-tree={self.cwd}"]
        return self._run([*argv, *arguments], f"git {arguments[0]}", stdin, seconds, may_ask=may_ask)

    def gh(self, *arguments: str, stdin: str = "") -> str:
        return self._run(["gh", *arguments], " ".join(["gh", *arguments[:2]]), stdin, NETWORK_SECONDS)

    def ssh(self, *arguments: str) -> str:
        return self._run(["ssh", *arguments], "ssh", "", NETWORK_SECONDS)

    def maybe(self, *arguments: str) -> str | None:
        """For questions that git answers by its exit code."""
        try:
            return self(*arguments)
        except ToolFailed:
            return None

    def at(self, cwd: Path) -> Self:
        return replace(self, cwd=cwd, git_dir=None)

    def commit_of(self, name: str) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def own_hooks(self) -> Path | None:
        """The folder that `core.hooksPath` names."""
        folder = self("config", "--type=path", "--default=", "core.hooksPath", hooks=True)
        return self.cwd / folder if folder else None

    def missing_identity(self) -> dict[str, str]:
        """The variables that let it commit where nobody has said who they are."""
        stand_in: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            if not self.maybe("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT"):
                stand_in |= {f"GIT_{role}_NAME": "Runbell", f"GIT_{role}_EMAIL": "runbell@localhost"}
        return stand_in

    def with_identity(self) -> Self:
        return replace(self, env={**self.env, **self.missing_identity()})

    def _run(self, argv: list[str], name: str, stdin: str, seconds: float, *, may_ask: bool = False) -> str:
        env = {key: value for key, value in self.env.items() if key not in LOCATING_VARIABLES}
        if self.index:
            env["GIT_INDEX_FILE"] = str(self.index)
        try:
            child = subprocess.Popen(
                startable([*self.wrapper, *argv], env),
                cwd=self.cwd,
                env=env | _UNATTENDED,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=not may_ask,  # with no terminal, ssh cannot ask either
            )
        except OSError as error:
            raise ToolFailed(f"`{name}` could not be started: {error.filename}: {error.strerror}.") from None
        if self.why_stop:
            threading.Thread(target=_end_when_told, args=(child, self.why_stop), daemon=True).start()
        with child:
            try:
                output, complaints = child.communicate(os.fsencode(stdin), timeout=seconds)
            except subprocess.TimeoutExpired:
                raise ToolFailed(f"`{name}` gave no answer in {seconds:g} s.") from None
            finally:
                end_tree_of(child)
        if self.why_stop and (why := self.why_stop()):  # git may have gone on without a filter that was ended
            raise Stopped(why)
        if child.returncode:
            said = " ".join((complaints or output).decode(errors="replace").split())[:1000]
            raise ToolFailed(f"`{name}` failed: {said.rstrip('.') or f'exit code {child.returncode}'}.")
        return os.fsdecode(output).removesuffix("\n")


def _end_when_told(child: subprocess.Popen[bytes], why_stop: Callable[[], str | None]) -> None:
    while child.returncode is None and not why_stop():
        time.sleep(0.1)
    end_tree_of(child)


def listed(paths: Sequence[str]) -> str:
    """The first few, for a message."""
    more = f" and {len(paths) - 5:,} more" if len(paths) > 5 else ""
    return (", ".join(paths[:5]) + more).encode(errors="replace").decode()
