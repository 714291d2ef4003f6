"""Where an attempt works: the task's directory or a worktree of it, enclosed or not."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from runbell.base.home import Home, expand_path
from runbell.base.macos import real_path
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Request, Site
from runbell.engines.registry import get_engine
from runbell.run.folder import make_private_folder
from runbell.run.spec import RunSpec

if TYPE_CHECKING:
    from runbell.run.confinement.copies import Copy
    from runbell.run.confinement.engine_files import Sessions
    from runbell.run.worktree.state import Checkout


@dataclass(frozen=True)
class Place:
    site: Site
    origin: Path  # the task's own directory
    allow_dirs: tuple[Path, ...]
    checkout: "Checkout | None" = None
    copies: "Sequence[Copy]" = ()  # to be kept in step while it is in the sandbox
    # Where it is confined: the variables that it does not get, and what brings it its session.
    env_outside: dict[str, str] | None = None
    sessions: "Sessions | None" = None

    @property
    def writable(self) -> tuple[Path, ...]:
        return (Path(self.checkout.path) if self.checkout else self.site.cwd, *self.allow_dirs)

    @classmethod
    def plain(cls, spec: RunSpec, site: Site) -> Self:
        folders = (real_path(site.cwd / expand_path(folder)) for folder in spec.task.rules.allow_dirs)
        return cls(site, site.cwd, tuple(folders))

    def in_worktree(self, checkout: "Checkout") -> Self:
        from runbell.base.git import LOCATING_VARIABLES, Git

        def moved(folder: Path) -> Path:
            is_inside = folder.is_relative_to(checkout.repository)
            return checkout.path / folder.relative_to(checkout.repository) if is_inside else folder

        # An earlier step may have committed a link in place of one of these.
        top = checkout.path
        for folder in (checkout.cwd, *map(moved, self.allow_dirs)):
            if folder.is_relative_to(top) and not Path(os.path.realpath(folder)).is_relative_to(top):
                fault = f"{folder.relative_to(top)} is a link out of the worktree."
                raise Blocked(Reason.WORKTREE, f"{fault} Remove it from the branch that the run begins from.")
        env = {name: value for name, value in self.site.env.items() if name not in LOCATING_VARIABLES}
        env |= Git(checkout.cwd, env).missing_identity() | {"PWD": str(checkout.cwd)}
        site = replace(self.site, cwd=checkout.cwd, env=env)
        return replace(self, site=site, allow_dirs=tuple(map(moved, self.allow_dirs)), checkout=checkout)

    def with_trust(self) -> Self:
        """Last, so that of an enclosed run only what is inside trusts the worktree."""
        if not self.checkout:
            return self
        from runbell.run.worktree.project_tools import mise_trust

        trust = mise_trust(replace(self.site, env=self.env_outside or self.site.env), self.checkout)
        return replace(self, site=replace(self.site, env=self.site.env | trust))

    def for_commands(self, site: Site) -> Site:
        """For `setup` and the checks. Not for an agent, whose guard must not import what it has written."""
        if not self.checkout:
            return site
        from runbell.run.worktree.relocating import search_paths

        return replace(site, env=site.env | search_paths(site.env, self.checkout))

    def for_output(self, spec: RunSpec, request: Request) -> Request:
        """A log is one file, so it is in the task's own directory and not on each run's branch."""
        if not (spec.task.output_plan and spec.task.output_plan.append):
            return request
        own = self.plain(spec, replace(self.site, cwd=self.origin))
        return replace(request, cwd=self.origin, allow_dirs=own.allow_dirs)

    def is_taken_elsewhere(self, file: Path) -> bool:
        """Whether that name in a worktree would clash with the checkout, or with another run of the task."""
        from runbell.base.git import Git

        if not self.checkout or not file.is_relative_to(self.checkout.path):
            return False
        git, path = Git(Path(self.checkout.repository), self.site.env), file.relative_to(self.checkout.path)
        branches = f"--branches={self.checkout.branch.rpartition('/')[0]}/"
        return (git.cwd / path).exists() or bool(
            git("rev-list", "-1", branches, "--", f":(literal){path.as_posix()}")
        )

    def in_sandbox(self, spec: RunSpec, scratch: Path) -> Self:
        from runbell.run.sandbox import StandIns, sandbox_command

        for folder in self.allow_dirs:  # nothing inside could create it
            with suppress(OSError):
                folder.mkdir(parents=True)
        home, engine = Home(spec.home), get_engine(spec.engine)
        needs = engine.needs(self.site, spec.task)
        for folder in (
            (*needs.folders, *needs.sessions) if needs else ()
        ):  # only a folder that exists is shared
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        command = partial(sandbox_command, engine, self.site, home=home.root, checkout=self.checkout)
        wrapper = command(
            writable=[*self.allow_dirs, scratch],
            readable=[home.prompts] if spec.task.attachments else [],  # some agents open an image themselves
            stand_ins=(stand_ins := StandIns(make_private_folder(scratch), [])),
        )
        if self.checkout:
            self.checkout.wrapper = list(command(writable=[], readable=[]))
        return replace(self, site=replace(self.site, wrapper=wrapper), copies=stand_ins.copies)
