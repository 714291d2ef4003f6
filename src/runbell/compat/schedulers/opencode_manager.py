"""OpenCode Manager's database."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat import files, times
from runbell.compat.jobs import Job, Record, Store, Tool, not_carried, read_jobs, stated
from runbell.compat.servers import carry_server
from runbell.task.dialect import Timer
from runbell.timing.moments import read_moment

TOOL = Tool("opencode-manager", "OpenCode Manager", "disable each job under Schedules, or stop its server.")
FILE = "opencode.db"
_JSON_COLUMNS = ("skill_metadata", "permission_config", "mcp_servers", "sandbox_config")
_NO_CONTAINER = (
    "If its container or its own sandbox confined commands, nothing does now, except in a task that has "
    "`permissions.sandbox: true`."
)
# Its default denials, each with the one of Runbell's that covers it.
_DENIED = {
    "git push --force*": "git push --force",
    "git push -f *": "git push --force",
    "sudo *": "sudo",
    "dd *": "dd",
    "mkfs*": "mkfs*",
    "shutdown*": "shutdown",
    "reboot*": "reboot",
    "halt*": "halt",
    "kill -9 *": "kill -9",
    "killall *": "killall",
}


def usual_files() -> Iterator[Path]:
    if named := os.environ.get("DATABASE_PATH"):
        yield Path(named)
    yield from (folder / "data" / FILE for folder in (Path.cwd(), Path.home() / "opencode-manager"))


def read_database(path: Path, tables: files.Tables) -> Store:
    repos = {row.get("id"): row for row in tables.rows("repos")}
    # Its data folder and its workspace are side by side, except inside its container.
    root = Path(os.path.abspath(path)).parent.parent / "workspace" / "repos"
    root = root if root.is_dir() else Path("/workspace/repos")
    entries = [
        row | {key: files.parsed_column(row.get(key)) for key in _JSON_COLUMNS}
        for row in tables.rows("schedule_jobs")
    ]
    return Store(TOOL, path, read_jobs(entries, path, partial(_fill, repos, root)), [_NO_CONTAINER])


def _fill(repos: dict[Any, dict[str, Any]], root: Path, row: Record, job: Job) -> None:
    row.ignore("last_run_at", "interval_minutes", "cron_expression", "run_at")
    repo_id, skills = row.need("repo_id", int), row.part("skill_metadata")
    repo = repos.get(repo_id, {"local_path": "assistant"} if repo_id == 0 else {})
    if not repo.get("source_path") and not repo.get("local_path"):
        raise BadInput(f"Its repository, number {repo_id}, is not in the database.")
    job.prompt, job.timer = row.need("prompt", str), Timer(times.epoch(row.get("next_run_at", int)))
    job.keys = _timing(row, job) | {
        "description": row.get("description", str),
        "enabled": row.get("enabled", bool),
        "engine": "opencode",
        "cwd": repo.get("source_path") or str(root / repo["local_path"]),
        "agent": row.get("agent_slug", str),
        "model": row.get("model", str),
        "fallback": [{"model": "default"}],
        "skills": skills.get("skillSlugs", list),
        "context": skills.get("notes", str),
        "permissions": _permissions(row),
        "worktree": _worktree(row, job, is_assistant=repo_id == 0),
    }
    for server in row.get("mcp_servers", list) or ():
        _add_server(Record(server, "mcp_servers."), job)
    if row.get("show_in_inbox", bool) is False:
        job.notes.append(not_carried("show_in_inbox", False))


def _timing(row: Record, job: Job) -> dict[str, Any]:
    mode, zone = row.get("schedule_mode", str) or "interval", row.get("timezone", str)
    if mode == "interval":
        return {"schedule": f"every {times.length(60 * row.need('interval_minutes', int))}", "timezone": zone}
    if mode == "cron":
        schedule = times.cron_line(row.need("cron_expression", str), job)
        return {"schedule": schedule, "timezone": zone or "UTC", "missed": "skip"}
    if mode == "once":
        return {"schedule": times.at(read_moment(row.need("run_at", str))), "timezone": zone or "UTC"}
    raise BadInput(f"Its `schedule_mode`, {mode}, is unknown.")


def _permissions(row: Record) -> str | dict[str, Any]:
    config = row.part("permission_config")
    patterns = config.get("bashDenyPatterns", list[str])
    kept = list(_DENIED) if patterns is None else patterns
    lifted = [ours for ours in dict.fromkeys(_DENIED.values()) if ours not in map(_DENIED.get, kept)]
    preset = "full" if config.get("allowExternalDirectory", bool) else "workspace"
    rules: dict[str, Any] = {
        "deny_commands": [f"!{each}" for each in lifted] + [each for each in kept if each not in _DENIED],
        "questions": config.get("allowQuestions", bool) or None,
        "sandbox": row.part("sandbox_config").get("enabled", bool) or None,
    }
    return {"preset": preset} | stated(rules) if stated(rules) else preset


def _worktree(row: Record, job: Job, *, is_assistant: bool) -> bool | dict[str, Any]:
    mode, base = row.get("workspace_mode", str) or "worktree", row.get("branch", str)
    if is_assistant or mode == "in-place":
        job.notes += [not_carried("branch", base)] if base else []
        return False
    if mode not in ("worktree", "kept-worktree"):
        job.notes.append(f"{not_carried('workspace_mode', mode)} Each run has a worktree of its own.")
    return stated({"base": base, "keep": mode == "kept-worktree" or None}) or True


def _add_server(entry: Record, job: Job) -> None:
    name, config = entry.need("name", str), entry.part("config")
    definition = stated(
        {key: config.get(key, object) for key in ("command", "environment", "url", "headers")}
    )
    config.ignore("type", "enabled")
    if config.get("oauth", object):
        oauth, keys = (
            config.part("oauth"),
            {"clientId": "client_id", "clientSecret": "client_secret", "scope": "scope"},
        )
        definition["oauth"] = stated({ours: oauth.get(theirs, str) for theirs, ours in keys.items()})
    if "url" in definition and ("oauth" in definition or "headers" not in definition):
        job.notes.append(
            f"If you had signed in to the MCP server {name}, do so again with `runbell authorize`."
        )
    job.notes += [f"MCP server {name}: {note}" for note in entry.left_behind()]
    carry_server(job, name, definition)
