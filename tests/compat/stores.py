"""Other schedulers' stores, as those tools write them."""

import json
import sqlite3
from contextlib import closing

COPILOT = ".config/Code/User/globalStorage/yamapan.copilot-scheduler/scheduledTasks.json"
COPILOT_SETTINGS = ".config/Code/User/settings.json"
OPENCODE = ".config/opencode/tasks"
CRON = 'schedule: "20 7 * * 1-5"\ncwd: ~/my project\n'
SCRIBE = "vault/gemini-scribe/Scheduled-Tasks"
SCRIBE_SETTINGS = "vault/.obsidian/plugins/gemini-scribe/data.json"
SCRIBE_STATE = f"{SCRIBE}/scheduled-tasks-state.json"
SPENT = "+275760-09-13T00:00:00.000Z"
SESSION = "0199aaaa-0000-7000-8000-00000000000b"


def markdown(frontmatter, body="Look for loose ends."):
    return f"---\n{frontmatter.strip()}\n---\n\n{body}\n"


def database(path, **tables):
    """Each table from its rows. With a write-ahead log, as all of those tools have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for name, rows in tables.items():
            columns = list(dict.fromkeys(key for row in rows for key in row)) or ["id"]
            db.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            for row in rows:
                values = [json.dumps(v) if isinstance(v, dict | list) else v for v in map(row.get, columns)]
                db.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", values)
        db.commit()
    return path


def everything_in(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and ".runbell" not in each.parts)
    return {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in files}


def copilot_task(name="Sweep", **fields):
    task = {"id": f"task_{name}", "name": name, "cronExpression": "0 7 * * 1-5", "prompt": "Sweep up."}
    usual = {"enabled": True, "scope": "global", "promptSource": "inline", "jitterSeconds": 0}
    return task | usual | {"createdAt": "2026-03-01T10:00:00.000Z"} | fields


def one_off(description="Check the backup", **columns):
    row = {"id": f"id-{description}", "description": description, "prompt": "Is it whole?", "cwd": "~"}
    usual = {"scheduled_at": "2098-02-03 04:05:00", "status": "pending", "session_mode": "new"}
    return row | usual | {"created_at": "2026-03-01 10:00:00"} | columns


def codex_schedule(name="nudge", **fields):
    schedule = {"id": f"uuid-{name}", "name": name, "prompt": "Any news?", "enabled": True, "version": 4}
    usual = {
        "trigger": {"type": "every", "seconds": 420},
        "target": {"type": "existing", "sessionId": SESSION},
    }
    return schedule | usual | {"createdAt": "2026-03-01T10:00:00.000Z"} | fields


def manager_job(name="Audit", **columns):
    row = {"id": name, "repo_id": 1, "name": name, "enabled": 1, "prompt": "Audit it.", "created_at": 17e11}
    return row | {"schedule_mode": "cron", "cron_expression": "0 6 * * *"} | columns


def automation(**keys):
    usual = {"version": 1, "id": "tidy", "name": "Tidy", "prompt": "Tidy up.", "status": "ACTIVE"}
    keys = usual | {"rrule": "FREQ=DAILY;BYHOUR=7;BYMINUTE=15", "created_at": 1770000000000} | keys
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def claw_job(name="Brief", **fields):
    job = {
        "id": name,
        "name": name,
        "enabled": True,
        "createdAtMs": 1770000000000,
        "sessionTarget": "isolated",
    }
    usual = {
        "schedule": {"kind": "cron", "expr": "0 5 * * *"},
        "payload": {"kind": "agentTurn", "message": "Hi."},
    }
    return job | usual | fields


def hermes_job(name="Digest", **fields):
    job = {"id": name, "name": name, "prompt": "Digest it.", "enabled": True, "state": "scheduled"}
    return job | {"schedule": {"kind": "cron", "expr": "10 4 * * *"}, "deliver": "local"} | fields
