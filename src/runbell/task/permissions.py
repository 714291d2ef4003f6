"""What an agent may do, in terms that mean the same on every engine."""

from typing import Literal

import msgspec

from runbell.base.config import Preset as Preset


class Permissions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    preset: Preset = "workspace"
    allow_commands: tuple[str, ...] = ()
    deny_commands: tuple[str, ...] = ()
    allow_dirs: tuple[str, ...] = ()
    tools: dict[str, Literal["allow", "deny"]] = {}
    questions: bool = False
    sandbox: bool = False
    allow_hosts: tuple[str, ...] = ()
    ask_commands: tuple[str, ...] = ()

    @property
    def single_files(self) -> list[tuple[str, str]]:
        """The kind and the path of each `read = PATH` and `edit = PATH` that `tools` allows."""
        allowed = (name.partition(" = ") for name, action in self.tools.items() if action == "allow")
        return [(kind, path) for kind, _, path in allowed if kind in ("read", "edit") and path]

    @property
    def may_edit(self) -> bool:
        return self.preset != "read_only"

    @property
    def may_run_any_command(self) -> bool:
        return self.preset in ("confined", "workspace", "full")

    @property
    def is_confined(self) -> bool:
        return self.preset == "confined"

    @property
    def is_enclosed(self) -> bool:
        """By the operating system, in either way."""
        return self.is_confined or self.sandbox
