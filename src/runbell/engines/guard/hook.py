"""The pre-tool hook: `python -I -S hook.py POLICY`, with the call as JSON on standard input.

Exit 0 lets the call through. Exit 2 refuses it, with the reason on standard error, and so does any fault.
"""

import json
import os
import sys

REFUSED = "Refused by Runbell"


def _reason_to_refuse(policy_path: str) -> str | None:
    from runbell.engines.guard.judge import judge

    with open(policy_path, "rb") as file:
        policy = json.load(file)
    call = json.load(sys.stdin.buffer)
    if not (refusal := judge(policy, call["tool_name"], call["tool_input"], call.get("cwd"))):
        return None
    with open(policy["journal"], "a", encoding="utf-8") as journal:
        journal.write(json.dumps(refusal._replace(target=refusal.target[:2000])._asdict()) + "\n")
    return refusal.why


if __name__ == "__main__":
    try:
        sys.path.append(os.path.normpath(os.path.join(__file__, "..", "..", "..", "..")))
        reason = _reason_to_refuse(sys.argv[1])
    except BaseException as error:
        reason = f"the call could not be checked ({error!a})"
    if reason:
        sys.stderr.write(f"{REFUSED}: {reason}.\n")
        sys.exit(2)
