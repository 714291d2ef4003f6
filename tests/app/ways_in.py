"""Every command, route and MCP tool, with a call of it. `NAME` stands for the task that it is aimed at."""

# These change nothing that a person would notice.
READS = {
    "command": """list|get NAME|why NAME|check|next NAME|runs|show 1|logs 1|diff 1|usage|status
        |engines|models|agents|skills|templates|config|config get max_concurrent|env list|notify log
        |backup ../backup.zip|source list|completion bash|codex-schedule list|codex-schedule get NAME
        |codex-schedule runs|codex-schedule status""",
    "runbell": "schedule_list schedule_get schedule_runs schedule_preview scheduler_catalog scheduler_status",
    "codex": "schedule_list schedule_get schedule_runs scheduler_status",
    "opencode": "list_tasks task_history get_task_instructions",
    "copilot": "scheduler_query",
}

# A server of tools, whose tools are walked one by one; and `doctor`, which would start the agents.
SERVERS = ["mcp", "codex-schedule mcp", "doctor"]

# These start or remove processes and services, so only their refusal is tried here.
ADMINISTERS = [
    "quickstart",
    "start",
    "stop",
    "serve",
    "service install --force",
    "service uninstall",
    "service run",
    "worker --label gpu",
    "uninstall --purge --yes",
    "backup ../backup.zip --secrets",
    "restore ../jobs.json",
    "connect codex",
    "authorize NAME",
    "notify test desktop",
    "notify link ntfy://127.0.0.1:9/topic",
    "notify unlink",
    "opencode-scheduler --install-skill",
    "codex-schedule start",
    "codex-schedule stop",
    "codex-schedule serve",
    "open 1",
    "ui --no-browser",
]

_NEW = "--name NAME --prompt hello --every 1h --new"
COMMANDS = [
    "create NAME --schedule manual --prompt hello --engine shell",
    "update NAME --description changed",
    "edit NAME",
    "enable NAME",
    "disable NAME",
    "reset NAME",
    "copy NAME twin",
    "move NAME renamed",
    "move NAME repo/renamed",
    "delete NAME",
    "run NAME",
    "run NAME --input hello",
    "approve NAME --reject",
    "webhook NAME --rotate",
    "reply talks --deny",
    "reply talks --allow",
    "cancel asks",
    "cancel queues --queued",
    "missed run --all",
    "forget 1",
    "forget finished --all",
    "apply 1",
    "undo 2",
    "inbox",
    "pause",
    "resume",
    "source add ../other",
    "source remove repo",
    "import ../jobs.json",
    "ui --sign-out",
    "config set max_concurrent 9",
    "config unset keep_runs",
    "env set KEY other",
    "env unset KEY",
    f"codex-schedule create {_NEW}",
    f"codex-schedule add {_NEW}",
    "codex-schedule update NAME --prompt changed",
    "codex-schedule delete NAME",
]

WINDOW = "0123456789abcdef"
_FILE = "---\nschedule: manual\nengine: shell\n---\nhello\n"
ROUTES = {
    "POST /api/v1/tasks": {"name": "NAME", "schedule": "manual", "engine": "shell", "prompt": "hello"},
    "PATCH /api/v1/tasks/NAME": {"description": "changed"},
    "DELETE /api/v1/tasks/NAME": {},
    "PUT /api/v1/tasks/NAME/file": {"text": _FILE, "if_version": 1},
    "POST /api/v1/tasks/NAME/enable": {},
    "POST /api/v1/tasks/NAME/disable": {},
    "POST /api/v1/tasks/NAME/reset": {},
    "POST /api/v1/tasks/NAME/copy": {},
    "POST /api/v1/tasks/NAME/move": {"to": "renamed"},
    "POST /api/v1/tasks/NAME/run": {},
    "DELETE /api/v1/tasks/finished/runs": {},
    "DELETE /api/v1/tasks/queues/queue": {},
    "DELETE /api/v1/runs/1": {},
    "POST /api/v1/runs/asks/cancel": {},
    "POST /api/v1/runs/talks/reply": {"text": "hello"},
    "POST /api/v1/runs/1/apply": {},
    "POST /api/v1/runs/2/undo": {},
    "POST /api/v1/inbox/read": {},
    "POST /api/v1/missed": {"action": "run"},
    "POST /api/v1/pause": {},
    "POST /api/v1/resume": {},
    "POST /api/v1/sources": {"path": "~/other"},
    "DELETE /api/v1/sources/repo": {},
    f"PUT /api/v1/editors/{WINDOW}": {"pid": 1, "version": "changed"},
    f"DELETE /api/v1/editors/{WINDOW}": {},
}
# What they change is a message to a run that waits in an editor; see tests/editors.
EDITOR_ROUTES = {
    f"POST /api/v1/editors/{WINDOW}/asks": {},
    f"PUT /api/v1/editors/{WINDOW}/asks/{WINDOW}": {},
}
PERSONS_ROUTES = {
    "POST /approvals/NAME": {"digest": "DIGEST"},
    "DELETE /approvals/NAME": {},
    "POST /editor/save": {"name": "made", "changed": {"prompt": "true", "schedule": ["manual"]}},
    "POST /editor/webhook": {"name": "NAME"},
    "DELETE /runs": {},
    "POST /runs/1/apply": {},
    "POST /runs/1/again": {},
    "POST /api/v1/runs/3/reply": {"decision": "allow"},
    "POST /runs/1/allow": {"denial": 0},
}

_TRIGGER = {"trigger": {"type": "every", "seconds": 3600}, "target": {"type": "existing", "sessionId": "s1"}}
TOOLS = {
    "runbell schedule_create": {"name": "NAME", "prompt": "hello", "schedule": "manual"},
    "runbell schedule_update": {"name": "NAME", "description": "changed"},
    "runbell schedule_delete": {"name": "NAME"},
    "runbell schedule_set_enabled": {"name": "NAME", "enabled": True},
    "runbell schedule_set_enabled off": {"name": "NAME", "enabled": False},
    "runbell schedule_run": {"name": "NAME"},
    "runbell schedule_reply": {"run_id": 3, "text": "hello"},
    "runbell schedule_cancel": {"name": "asks"},
    "runbell schedule_cancel queued": {"name": "queues", "queued": True},
    "codex schedule_create": {"name": "NAME", "prompt": "hello", **_TRIGGER},
    "codex schedule_update": {"id": "NAME", "patch": {"enabled": True}},
    "codex schedule_delete": {"id": "NAME"},
    "opencode schedule_task": {
        "prompt": "hello",
        "description": "NAME",
        "cwd": ".",
        "scheduled_at": "2099-01-01T09:00",
    },
    "opencode cancel_task": {"id": "NAME"},
    "copilot scheduler_create_task": {
        "name": "NAME",
        "prompt": "hello",
        "scope": "workspace",
        "cronExpression": "0 9 * * *",
    },
    "copilot scheduler_update_task": {"id": "NAME", "updates": {"name": "changed"}},
    "copilot scheduler_delete_task": {"id": "NAME"},
    "copilot scheduler_set_task_enabled": {"id": "NAME", "enabled": True},
    "copilot scheduler_run_task": {"id": "NAME"},
}
