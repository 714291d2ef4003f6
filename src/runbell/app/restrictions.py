"""Noticing that `config.toml` has lost a restriction, by a copy of the settings that were last accepted."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from runbell.base.config import Config, parse_config
from runbell.base.errors import BadInput
from runbell.base.files import write_atomically
from runbell.base.home import Home
from runbell.task.engines import AGENT_NAMES

_TIGHTNESS = {"read_only": 3, "edit": 2, "confined": 1, "workspace": 0, "full": -1}


def accept_unless_looser(home: Home, text: str) -> list[str]:
    """Returns the settings in which `text` is looser than the copy."""
    accepted = accepted_text(home)
    if text == accepted:
        return []
    try:
        config = parse_config(text, home.config)
        now = _strictness(config) if accepted or config.defaults else {}
    except BadInput:  # which blocks every task, so nothing is lost yet
        return []
    try:
        before = _strictness(parse_config(accepted, home.config)) if accepted else now
    except BadInput:
        return ["perhaps, since the copy cannot be read"]
    if not (loosened := [name for name in before | now if now.get(name, 0) < before.get(name, 0)]):
        with suppress(OSError):  # a full disk must not keep anyone from reading
            accept(home, text)
    return loosened


def accepted_text(home: Home) -> str:
    copy = home.accepted_config
    return copy.read_bytes().decode(errors="replace") if copy.exists() else ""


def accept(home: Home, text: str) -> None:
    """Raises `BadInput` for settings that are wrong, with which nothing could be compared."""
    config = parse_config(text, home.config)
    if (config.defaults and _strictness(config)) or any(each > 0 for each in _limits(config).values()):
        write_atomically(home.accepted_config, text.encode())
    else:
        home.accepted_config.unlink(missing_ok=True)


def _strictness(config: Config) -> dict[str, float]:
    """By setting, a number that is higher where that is stricter, and 0 where it is not set."""
    from runbell.task.model import Task
    from runbell.task.validate import checked_defaults

    usual = msgspec.convert({"schedule": "manual"} | checked_defaults(config.defaults), Task)
    rules, switches = usual.rules, ("worktree", "verify", "window", "hosts", "only_if")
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
        **{f"asking for `{rule}` by default": 1 for rule in rules.ask_commands},
        **{f"`defaults.{name}`": bool(getattr(usual, name)) for name in switches},
        **{f"the default `{name}`": _of_cap(cap) for name, cap in caps.items()},
        "`defaults.may_schedule`": -1 if usual.may_schedule else 0,
        **{
            f"the default OpenCode rule `{rule}`": each for rule, each in _opencode(usual.opencode_permission)
        },
        **_limits(config),
    }


def _limits(config: Config) -> dict[str, float]:
    unset = Config()
    return {
        "`mcp.write_tools`": not config.mcp.write_tools,
        "`mcp.max_permissions`": _TIGHTNESS[config.mcp.max_permissions],
        "`worker.max_permissions`": _TIGHTNESS[config.worker.max_permissions],
        "`worker.engines`": config.worker.engines is not None,
        **{f"`{each}` in `worker`": -1 for each in (*config.worker.allow_dirs, *config.worker.repos)},
        **{
            f"`{each}` in `worker.engines`": -1
            for each in config.worker.engines or ()
            if each not in AGENT_NAMES
        },
        "`max_runs_per_day`": _of_cap(config.max_runs_per_day),
        "`budget.daily_usd`": _of_cap(config.budget.daily_usd),
        "`budget.daily_tokens`": _of_cap(config.budget.daily_tokens),
        "`keep_runs`": config.keep_runs - unset.keep_runs,
        "`keep_logs_days`": config.keep_logs_days - unset.keep_logs_days,
    }


def _opencode(rules: object, path: str = "") -> Iterator[tuple[str, int]]:
    if isinstance(rules, dict):
        for name, rule in rules.items():
            yield from _opencode(rule, f"{path} {name}".strip())
    elif rules:
        yield path or "*", -1 if rules == "allow" else 1


def _of_cap(cap: float | None) -> float:
    return 1 / cap if cap else 0
