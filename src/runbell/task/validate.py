"""From a file's settings and the configured defaults to a Task that can be scheduled."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from runbell.base.environment import check_variable_name
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, how_to_start_a_path
from runbell.task.directories import check_directories
from runbell.task.engines import SCRIPTS
from runbell.task.frontmatter import canonical
from runbell.task.included import as_path, check_attachments, check_included
from runbell.task.model import Duration, Task
from runbell.task.problem import Problem
from runbell.task.rule_spelling import check_rules
from runbell.task.servers import check_servers
from runbell.task.timing import parse_missed_within
from runbell.task.values import key_facts, typed_settings
from runbell.timing.durations import parse_duration
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import parse_until
from runbell.timing.window import parse_window
from runbell.timing.zones import find_zone

T = TypeVar("T")

MAX_CONTEXT = 2000
# `until` may be a duration, and whether one is well formed does not depend on where it starts.
_ANY_ANCHOR = datetime(2030, 1, 1, tzinfo=UTC)
# A default for one of these names something that only its own engine knows.
_BOUND_TO_AN_ENGINE = ("model", "effort", "agent", "opencode_permission", "session_id", "deliver")


def build_task(settings: Mapping[str, Any], prompt: str, defaults: Mapping[str, Any]) -> Task:
    """`defaults` come from `checked_defaults`."""
    own = typed_settings(settings)
    if "worktree" not in own and "worktree" in map(canonical, settings):
        # As when its options are commented out. Guessing `false` would let the agent into the checkout.
        raise Problem("has no value. Write `worktree: true` or `false`.", ("worktree",))
    merged = _applicable(defaults, own) | own | {"env": defaults.get("env", {}) | own.get("env", {})}
    for name in {"notify", "budget"} & own.keys() & defaults.keys():
        merged[name] = long_form(defaults[name]) | long_form(own[name])
    if "watch" in merged:
        merged["overlap"] = own.get("overlap", "queue")
    if merged.get("after") or "watch" in merged or merged.get("webhook", False) is not False:
        merged.setdefault("schedule", "manual")
    if "schedule" not in merged:
        raise Problem("missing. Add one, such as `schedule: weekdays at 9:00` or `manual`.", ("schedule",))
    task = msgspec.convert(_checked(merged) | {"prompt": prompt}, Task)
    if not prompt.strip() and not task.prompt_file:
        raise Problem("there is no prompt. Write it below the second `---`.")
    if not prompt.strip() and task.prompt_fallback == "snapshot":
        raise Problem("the snapshot is the body, which is empty. Write one.", ("prompt_fallback",))
    if task.session_id and task.session_name:
        raise Problem("`session_name` also says which session to continue. Keep one.", ("session_id",))
    if task.repo and not task.worker:
        raise Problem("only a worker clones one. Add `worker`, or use `cwd`.", ("repo",))
    _check_steps(task)
    if task.worker and task.watch and task.watch.files and not expand_path(task.watch.files).is_absolute():
        raise Problem(f"`files` are on this machine, and `cwd` is not. {how_to_start_a_path()}", ("watch",))
    return task


def _check_steps(task: Task) -> None:
    has_total = task.budget and (task.budget.total_usd or task.budget.total_tokens)
    if parse_schedule(task.schedule_text).is_continuous and not (task.until or task.max_runs or has_total):
        ends = "`until` (such as 8h), `max_runs`, `budget.total_usd` or `budget.total_tokens`"
        raise Problem(f"`continuously` needs an end that is sure to come. Set {ends}.", ("schedule",))
    if task.continues_branch and task.worker:
        raise Problem(
            "the branch would be on one machine, and each step may go to another. "
            "Remove `worker`, and keep the task on the machine that is to run it.",
            ("worktree", "continue"),
        )


def long_form(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"to": value}


def checked_defaults(defaults: Mapping[str, Any]) -> dict[str, Any]:
    return _checked(typed_settings(defaults))


def _applicable(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    engine = own.get("engine", defaults.get("engine"))
    kept = dict(defaults)
    for name in defaults:
        for_another_engine = name in _BOUND_TO_AN_ENGINE and defaults.get("engine", engine) != engine
        if for_another_engine or (engine in SCRIPTS and key_facts()[name]["agents_only"]):
            del kept[name]
    return kept


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    def check(name: str, read: Callable[[Any], T]) -> T | None:
        try:
            return read(settings[name]) if name in settings else None
        except BadInput as error:
            raise Problem(str(error), (name,)) from None

    zone = check("timezone", find_zone)
    check("schedule", lambda forms: parse_schedule(forms if isinstance(forms, str) else "\n".join(forms)))
    check("until", lambda value: parse_until(value, zone or find_zone("UTC"), _ANY_ANCHOR))
    check("window", parse_window)
    check("missed_within", parse_missed_within)
    check("jitter", parse_duration)
    check("timeout", _check_limit)
    check("idle_timeout", _check_limit)
    check("cwd", check_directories)
    check("env", lambda variables: list(map(check_variable_name, variables)))
    check("prompt_file", check_included)
    check("attachments", check_attachments)
    check("context", _check_context)
    check("mcp", check_servers)
    check("worktree", _check_worktree)
    check("watch", _check_watch)
    check("session_id", _check_session_id)
    check("fallback", _check_fallbacks)
    if isinstance(rules := settings.get("permissions"), dict):
        check_rules(rules)
    return settings | ({"timezone": zone.key} if zone else {})


def _check_fallbacks(choices: list[str | dict[str, Any]]) -> None:
    for choice in choices:
        if not choice or (choice if isinstance(choice, str) else choice.get("engine")) in SCRIPTS:
            raise BadInput("each one names an agent, a model or both, as in {engine: codex, model: gpt-5}.")


def _check_context(text: str) -> None:
    if len(text) > MAX_CONTEXT:
        raise BadInput(f"{len(text):,} characters are more than the limit of {MAX_CONTEXT:,}. Attach a file.")


def _check_worktree(plan: bool | dict[str, Any]) -> None:
    for pattern in plan.get("copy", ()) if isinstance(plan, dict) else ():
        path = as_path(pattern)
        if re.match(r"[/\\~]|[A-Za-z]:", pattern) or not path.parts or {"..", ".git"} & set(path.parts):
            raise BadInput(f"`copy` takes files and folders below `cwd`, such as .env, and not {pattern}.")
        if any("**" in part and part != "**" for part in path.parts):
            raise BadInput(f"in {pattern}, `**` must stand alone between slashes, as in **/.env.")


def _check_watch(plan: dict[str, str]) -> None:
    if ("files" in plan) == ("command" in plan):
        raise BadInput('give either `files` or `command`, as in {files: "~/Inbox/*.pdf"}.')
    if "every" in plan and parse_duration(plan["every"]).total_seconds() < 1:
        raise BadInput("`every` must be at least 1s. The default is 5m.")


def _check_session_id(text: str) -> None:
    if not re.fullmatch(r"\w[\w-]*", text, re.ASCII):
        raise BadInput(f"{text!r} is no session id. `runbell show` prints that of a run.")


def _check_limit(value: Duration) -> None:
    if not parse_duration(value):
        raise BadInput("every run has a limit, so it cannot be 0. Use a long one, such as 24h.")
