"""The editor's plain fields, by tab, and a task's values as the form holds them."""

import shlex
from typing import Any, NamedTuple, get_args

import msgspec

from runbell.base.config import Preset
from runbell.task.model import Task
from runbell.task.servers import named_servers
from runbell.web.pages.language import N_


class Field(NamedTuple):
    key: str
    label: str
    kind: str = "text"  # or long, script, switch, lines, pairs or choice
    hint: str = ""
    choices: tuple[str, ...] = ()


_ONE_A_LINE = N_("One a line.")
TABS = {
    "permissions": (
        N_("Permissions"),
        [
            Field(
                "permissions.preset",
                N_("Preset"),
                "choice",
                N_("read_only changes nothing, edit changes files here, confined also runs commands safely."),
                get_args(Preset),
            ),
            Field(
                "permissions.allow_dirs",
                N_("Other directories"),
                "lines",
                N_("Files outside the directory are refused unless their folder is here."),
            ),
            Field(
                "permissions.allow_hosts",
                N_("Allowed hosts"),
                "lines",
                N_("For confined: hosts, or packages."),
            ),
            Field("permissions.allow_commands", N_("Allowed commands"), "lines", _ONE_A_LINE),
            Field(
                "permissions.deny_commands",
                N_("Denied commands"),
                "lines",
                N_("Besides the defaults; !sudo lifts one."),
            ),
            Field("permissions.ask_commands", N_("Commands that wait for you"), "lines", _ONE_A_LINE),
            Field("permissions.tools", N_("Tools"), "pairs", N_("NAME=allow or NAME=deny, one a line.")),
            Field("permissions.sandbox", N_("Confine commands in a sandbox"), "switch"),
            Field("permissions.questions", N_("It may stop to ask a question"), "switch"),
            Field("may_schedule", N_("It may schedule other tasks"), "switch"),
        ],
    ),
    "context": (
        N_("Skills and context"),
        [
            Field("skills", N_("Skills"), "lines", _ONE_A_LINE),
            Field("context", N_("Notes for the agent"), "long", N_("Up to 2,000 characters.")),
            Field(
                "session_name", N_("Session name"), hint=N_("Runs with one name continue one conversation.")
            ),
            Field("output.path", N_("Also write the answer to")),
            Field("output.append", N_("Add it to the end of that file"), "switch"),
            Field("memory", N_("Keep notes from run to run"), "switch"),
            Field("auto_mode", N_("Tell it that nobody is there to ask"), "switch"),
        ],
    ),
    "mcp": (N_("MCP servers"), []),
    "worktree": (
        N_("Worktree"),
        [
            Field("worktree.on", N_("Run in a throwaway git worktree"), "switch"),
            Field("worktree.base", N_("Base branch")),
            Field("worktree.setup", N_("Set-up command"), "script"),
            Field("worktree.copy", N_("Untracked files to copy"), "lines", _ONE_A_LINE),
            Field("worktree.pr", N_("Open a pull request"), "choice", "", ("true", "draft")),
            Field("worktree.continue", N_("Go on from the last good run, on one branch"), "switch"),
            Field("worktree.keep", N_("Keep the worktree afterwards"), "switch"),
            Field("verify.command", N_("Command that must pass afterwards"), "script"),
            Field("verify.retries", N_("Tries to fix it")),
        ],
    ),
    "limits": (
        N_("Limits"),
        [
            Field("timeout", N_("Timeout")),
            Field("idle_timeout", N_("Idle timeout")),
            Field("max_turns", N_("Most turns")),
            Field("pause_after", N_("Failures before a pause")),
            Field("budget.usd", N_("Dollars a run")),
            Field("budget.tokens", N_("Tokens a run")),
            Field("budget.daily_usd", N_("Dollars a day")),
            Field("budget.daily_tokens", N_("Tokens a day")),
            Field("budget.total_usd", N_("Dollars in all")),
            Field("budget.total_tokens", N_("Tokens in all")),
            Field("max_runs_per_day", N_("Runs a day")),
            Field("max_runs", N_("Runs in all")),
            Field("window", N_("Allowed hours"), hint="22:00-06:00"),
            Field("jitter", N_("Random delay"), hint="90s, 5m"),
            Field("until", N_("End"), hint="2h, 2030-09-26T21:00"),
            Field(
                "missed", N_("When a slot is missed"), "choice", "", ("run", "skip", "ask", "skip_if_stopped")
            ),
            Field("overlap", N_("When still running"), "choice", "", ("skip", "wait", "queue")),
            Field("when_done", N_("When done"), "choice", "", ("disable", "delete")),
            Field("worker", N_("Worker label")),
            Field(
                "fallback",
                N_("Fallbacks"),
                "lines",
                N_("Engine, model and effort, with spaces between; - leaves one out."),
            ),
        ],
    ),
    "signals": (
        N_("Triggers and alerts"),
        [
            Field("only_if", N_("Only if"), "script", N_("A command; exit 1 skips the run. Or: changed")),
            Field("stop_when", N_("Stop when"), "script", N_("A command; success ends the task.")),
            Field(
                "after.task", N_("After another task"), "lines", N_("One a line; it waits for all of them.")
            ),
            Field("after.on", N_("When that task has"), "choice", "", ("completed", "failed", "any")),
            Field("webhook", N_("Also start from a webhook"), "switch"),
            Field(
                "watch.files", N_("Watch files"), hint=N_("A run for each new or changed one: ~/Inbox/*.pdf")
            ),
            Field(
                "watch.command",
                N_("Or watch a command"),
                "script",
                N_("A run for each new line. It is never confined."),
            ),
            Field("watch.every", N_("Look every")),
            Field("notify.to", N_("Notify"), "lines", N_("URLs, or: desktop. Trouble is always told.")),
            Field("notify.on", N_("Also send the answer on"), "choice", "", ("success", "change")),
            Field("notify.ping", N_("URL to call after a good run")),
        ],
    ),
}
# A file's own value replaces the default whole, so the form starts from what is in effect.
_INHERITED = ("permissions", "worktree", "verify", "mcp", "may_schedule", "auto_mode", "memory", "schedule")


def form_values(effective: Task, own: Task, stated: set[str]) -> dict[str, Any]:
    """By dotted key. `own` is the task without the defaults, and `stated` the keys in its file."""
    inherited = {key: getattr(effective, key) for key in _INHERITED}
    task = msgspec.structs.replace(own, **inherited)
    values = {
        key: value
        for key, value in msgspec.to_builtins(task).items()
        if key in {*stated, *_INHERITED, "prompt"}
    }
    groups = {
        "permissions": task.rules if task.permissions else None,
        "worktree": task.worktree_plan,
        "verify": task.verify_plan,
        "output": task.output_plan,
        "budget": task.budget,
        "after": task.after_plan,
        "watch": task.watch,
        "notify": task.notify_plan,
    }
    for group, part in groups.items():
        values |= {
            f"{group}.{key}": value for key, value in (msgspec.to_builtins(part) or {}).items() if value
        }
    return values | {
        "schedule": task.schedule_text,
        "worktree.on": bool(task.worktree),
        "notify.on": min(set(task.notify_plan.on) - {"failure"}, key=("success", "change").index, default=""),
        "fallback": [
            " ".join(part or "-" for part in msgspec.structs.astuple(each)).rstrip("- ")
            for each in task.fallbacks
        ],
        "mcp": [
            {
                "name": name,
                "address": server and (server.url or shlex.join(server.argv)),
                "pairs": server.environment | server.env | server.headers if server else {},
            }
            for name, server in named_servers(task.mcp).items()
        ],
    }
