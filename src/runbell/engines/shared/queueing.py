"""What `deliver: queue` means on every engine that has it."""

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Verdict
from runbell.task.model import Task
from runbell.task.permissions import Permissions

UNREAD = Verdict(
    Status.FAILED, Reason.ERROR, "The previous prompt is still unread in its session.", retry=Setback.UNREAD
)


def queue_objections(task: Task) -> dict[str, str]:
    stated = {
        "permissions": task.permissions and task.rules != Permissions("full"),
        "opencode_permission": task.opencode_permission,
        "max_turns": task.max_turns,
        "budget": task.budget,
        "fallback": task.fallback,
        "mcp": task.mcp,
        "memory": task.memory,
        "output": task.output,
        "verify": task.verify,
        "worktree": task.worktree,
    }
    why = "a queued prompt runs under its session's own settings. Remove it, or use `deliver: run`."
    return {key: why for key, value in stated.items() if value and task.deliver == "queue"}


def no_connection(target: str, cause: object) -> Verdict:
    error = f"No connection could be made to {target}, so nothing was sent: {cause}"
    return Verdict(Status.FAILED, Reason.ERROR, error, retry=Setback.NO_CONNECTION)


def uncertain(title: str, cause: object) -> Verdict:
    error = (
        f"{title} did not say whether it took the prompt ({cause}). Look in the session: it is not resent."
    )
    return Verdict(Status.UNKNOWN, None, error)
