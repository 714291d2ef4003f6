"""The pre-tool hook: `python -I -S hook.py POLICY`, with the call as JSON on standard input.

Exit 0 lets the call through. Exit 2 refuses it, with the reason on standard error, and so does any fault.
Some agents want more, which the policy's `protocol` says. On Linux `ask.py` takes its place.
"""

import faulthandler
import json
import os
import sys
from typing import Any

REFUSED = "Refused by Runbell"
# Ends the name under which Claude Code is given an MCP server that the user has switched off.
SWITCHED_ON = "-for-runbell"
# Made beside the policy when an agent calls the hook as it starts.
PROOF = "hooks-run"
# As in `ask.py`, which loads only on POSIX.
PATIENCE_SECONDS = 20


def answer(policy_file: str, call: bytes) -> tuple[int, str]:
    """The hook's exit code, and what it prints: on standard error, unless the code is 0."""
    try:
        return _decide(policy_file, call)
    except BaseException as error:
        return 2, f"{REFUSED}: the call could not be checked ({error!a}).\n"


def _is_start(call: dict[str, Any]) -> bool:
    """Copilot does not name its events."""
    has_tool = "tool_name" in call or "toolName" in call
    return not has_tool and (call.get("hook_event_name") == "SessionStart" or "prompt" in call)


def _read_call(call: dict[str, Any]) -> tuple[str, object, str | None]:
    if "toolName" not in call:
        return call["tool_name"], call["tool_input"], call.get("cwd")
    arguments = call["toolArgs"]
    is_encoded = isinstance(arguments, str) and arguments.startswith("{")
    return call["toolName"], json.loads(arguments) if is_encoded else arguments, call.get("cwd")


def _decide(policy_file: str, data: bytes) -> tuple[int, str]:
    from runbell.engines.guard.judge import judge

    with open(policy_file, "rb") as file:
        policy = json.load(file)
    if _is_start(call := json.loads(data)):
        with open(os.path.join(os.path.dirname(policy_file), PROOF), "wb"):
            return 0, ""
    tool, arguments, cwd = _read_call(call)
    protocol = policy["protocol"]
    if protocol == "claude":
        tool = tool.replace(f"{SWITCHED_ON}__", "__", 1)
    if not (refusal := judge(policy, tool, arguments, cwd)):
        allow = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
        return 0, json.dumps(allow) + "\n" if protocol == "claude" else ""
    if refusal.is_denial:
        with open(policy["journal"], "a", encoding="utf-8") as journal:
            journal.write(json.dumps(refusal._replace(target=refusal.target[:2000])._asdict()) + "\n")
    reason = f"{REFUSED}: {refusal.why}."
    if protocol == "copilot":  # it gives the model no reason for an exit code
        return 0, json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason}) + "\n"
    return 2, reason + "\n"


def main() -> None:
    # A path on a silent server can take minutes, and an agent lets a call through when its hook times out.
    faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
    sys.path.append(os.path.normpath(os.path.join(__file__, "..", "..", "..", "..")))
    code, text = answer(sys.argv[1], sys.stdin.buffer.read())
    (sys.stderr if code else sys.stdout).buffer.write(text.encode(errors="replace"))
    sys.exit(code)


if __name__ == "__main__":
    main()
