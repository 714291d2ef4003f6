"""What a task may do, in words."""

import msgspec

from runbell.task.model import Task


def rules_in_effect(task: "Task") -> list[str]:
    from runbell.engines.guard.describe import describe_rules, describe_sandbox

    if task.engine == "shell":
        return describe_sandbox(task.rules) or ["A script can do whatever you can."]
    if task.engine == "vscode":
        return ["Chat's own approval settings apply."]
    if task.deliver == "queue":
        return ["A queued prompt runs under its session's own settings."]
    from runbell.task.servers import named_servers

    rules = list(describe_rules(task.rules))
    if task.engine in ("codex", "claude") and not task.rules.may_run_any_command:
        from runbell.engines.guard.reading import READERS

        rules.insert(2, f"Commands that read files there: {', '.join(READERS)}")
    if servers := ", ".join(named_servers(task.mcp)):
        rules.append(f"MCP servers: {servers}" + ("" if task.rules.may_run_any_command else ", and no other"))
    if task.opencode_permission:
        rules.append(f"Then OpenCode's own rules: {msgspec.json.encode(task.opencode_permission).decode()}")
    return rules
