"""Which restrictions hold. No agent asks before all that it does, so only the operating system holds one."""

from collections.abc import Iterator

from runbell.task.permissions import Permissions

RESTRICTIONS = {
    "enforced": ["read_only", "confined", "sandbox"],
    "best_effort": ["the default denied commands", "keeping file tools in the directory under workspace"],
    "refused": ["edit", "deny_commands", "ask_commands", "deny in tools"],
}


def rule_objections(title: str, rules: Permissions) -> Iterator[tuple[str, str]]:
    unasked = f"{title} does not ask before all that it does, so this cannot be enforced."
    fix = "Remove it and use `confined` or `read_only`, or use another engine."
    if rules.preset == "edit":
        yield "permissions", f"{unasked} Use `confined` or `read_only` in place of `edit`, or another engine."
    if any(not each.strip().startswith("!") for each in rules.deny_commands):
        yield "permissions.deny_commands", f"{unasked} {fix}"
    if rules.ask_commands:
        yield "permissions.ask_commands", f"{unasked} {fix}"
    if "deny" in rules.tools.values():
        yield "permissions.tools", f"{unasked} {fix}"
    if not rules.may_edit and (rules.allow_commands or "allow" in rules.tools.values()):
        key = "allow_commands" if rules.allow_commands else "tools"
        why = f"the operating system holds {title} to `read_only`, and makes no exceptions."
        yield f"permissions.{key}", f"{why} Use `confined`, or another engine."


def describe_limits(name: str, rules: Permissions) -> str:
    unasked = f"{name} does not ask before all that it does"
    if not rules.may_edit:
        hosts = ", ".join(["its model", *rules.allow_hosts])
        return f"{unasked}, so it is confined: it can change nothing, and reach only {hosts}"
    rest = "" if rules.is_enclosed or rules.preset == "full" else ", like the limit on its file tools"
    return f"{unasked}, so denied commands are best effort{rest}"
