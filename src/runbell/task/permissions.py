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

    @property
    def may_edit(self) -> bool:
        return self.preset != "read_only"

    @property
    def may_run_any_command(self) -> bool:
        return self.preset in ("workspace", "full")
