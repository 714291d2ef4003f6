"""Noticing that `config.toml` has lost a restriction, by a copy of the settings that were last accepted."""

from contextlib import suppress

import msgspec

from runbell.base.config import Config, parse_config
from runbell.base.errors import BadInput
from runbell.base.files import write_atomically
from runbell.base.home import Home

_TIGHTNESS = {"read_only": 3, "edit": 2, "confined": 1, "workspace": 0, "full": -1}


def accept_unless_looser(home: Home, text: str) -> list[str]:
    """Returns the settings in which `text` is looser than the copy."""
    accepted = accepted_text(home)
    if text == accepted:
        return []
    loosened = []
    with suppress(BadInput):  # defaults that are wrong block every task, so nothing is lost yet
        config = parse_config(text, home.config)
        now = _strictness(config) if accepted or config.defaults else {}
        before = _strictness(parse_config(accepted, home.config)) if accepted else now
        loosened = [name for name in before | now if now.get(name, 0) < before.get(name, 0)]
        if not loosened:
            with suppress(OSError):  # a full disk must not keep anyone from reading
                accept(home, text)
    return loosened


def accepted_text(home: Home) -> str:
    copy = home.accepted_config
    return copy.read_bytes().decode(errors="replace") if copy.exists() else ""


def accept(home: Home, text: str) -> None:
    config = parse_config(text, home.config)
    if config.defaults or any(_limits(config).values()):
        write_atomically(home.accepted_config, text.encode())
    else:
        home.accepted_config.unlink(missing_ok=True)


def _strictness(config: Config) -> dict[str, float]:
    """By setting, a number that is higher where that is stricter, and 0 where it is not set."""
    from runbell.task.model import Task
    from runbell.task.validate import checked_defaults

    usual = msgspec.convert({"schedule": "manual"} | checked_defaults(config.defaults), Task)
    rules, switches = usual.rules, ("worktree", "verify", "opencode_permission", "window", "hosts", "only_if")
    denied = (*rules.deny_commands, *(name for name, action in rules.tools.items() if action == "deny"))
    allowed = (
        *rules.allow_commands,
        *rules.allow_dirs,
        *rules.allow_hosts,
        *(name for name in rules.tools if name not in denied),
    )
    caps = msgspec.structs.asdict(usual.budget) if usual.budget else {}
    caps |= {"max_turns": usual.max_turns, "max_runs_per_day": usual.max_runs_per_day}
    return {
        "`defaults.permissions`": _TIGHTNESS[rules.preset],
        "the default sandbox": rules.is_enclosed,
        **{f"the default rule `{rule}`": -1 if rule.startswith("!") else 1 for rule in denied},
        **{f"the default rule `{rule}`": -1 for rule in allowed},
        **{f"`defaults.{name}`": bool(getattr(usual, name)) for name in switches},
        **{f"the default `{name}`": _of_cap(cap) for name, cap in caps.items()},
        "`defaults.may_schedule`": -1 if usual.may_schedule else 0,
        **_limits(config),
    }


def _limits(config: Config) -> dict[str, float]:
    unset = Config()
    return {
        "`mcp.write_tools`": not config.mcp.write_tools,
        "`mcp.max_permissions`": _TIGHTNESS[config.mcp.max_permissions],
        "`worker.max_permissions`": _TIGHTNESS[config.worker.max_permissions],
        "`worker.engines`": config.worker.engines is not None,
        "`max_runs_per_day`": _of_cap(config.max_runs_per_day),
        "`budget.daily_usd`": _of_cap(config.budget.daily_usd),
        "`budget.daily_tokens`": _of_cap(config.budget.daily_tokens),
        "`keep_runs`": config.keep_runs - unset.keep_runs,
        "`keep_logs_days`": config.keep_logs_days - unset.keep_logs_days,
    }


def _of_cap(cap: float | None) -> float:
    return 1 / cap if cap else 0
