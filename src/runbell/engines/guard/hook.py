"""The pre-tool hook: `python -I -S hook.py POLICY`, with the call as JSON on standard input.

Exit 0 lets the call through. Exit 2 refuses it, with the reason on standard error, and so does any fault.
Some agents want more, which the policy's `protocol` says.
"""

import json
import os
import sys

REFUSED = "Refused by Runbell"
# Ends the name under which Claude Code is given an MCP server that the user has switched off.
SWITCHED_ON = "-for-runbell"


def _read_call() -> tuple[str, object, str | None]:
    call = json.load(sys.stdin.buffer)
    if "toolName" not in call:
        return call["tool_name"], call["tool_input"], call.get("cwd")
    arguments = call["toolArgs"]
    is_encoded = isinstance(arguments, str) and arguments.startswith("{")
    return call["toolName"], json.loads(arguments) if is_encoded else arguments, call.get("cwd")


def _decide() -> str | None:
    """The reason to refuse, unless the answer has been printed."""
    from runbell.engines.guard.judge import judge

    with open(sys.argv[1], "rb") as file:
        policy = json.load(file)
    tool, arguments, cwd = _read_call()
    protocol = policy["protocol"]
    if protocol == "claude":
        tool = tool.replace(f"{SWITCHED_ON}__", "__", 1)
    if refusal := judge(policy, tool, arguments, cwd):
        if refusal.is_denial:
            with open(policy["journal"], "a", encoding="utf-8") as journal:
                journal.write(json.dumps(refusal._replace(target=refusal.target[:2000])._asdict()) + "\n")
        if protocol != "copilot":
            return refusal.why
        # Copilot gives the model no reason for an exit code.
        reason = f"{REFUSED}: {refusal.why}."
        print(json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason}))
        return None
    if protocol == "claude":
        allow = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        print(json.dumps({"hookSpecificOutput": allow}))
    return None


if __name__ == "__main__":
    try:
        sys.path.append(os.path.normpath(os.path.join(__file__, "..", "..", "..", "..")))
        reason = _decide()
    except BaseException as error:
        reason = f"the call could not be checked ({error!a})"
    if reason:
        sys.stderr.write(f"{REFUSED}: {reason}.\n")
        sys.exit(2)
