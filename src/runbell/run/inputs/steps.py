"""What an agent is told when its work is committed for it, or is one step of many."""

from runbell.run.inputs.prompt import NOTHING_TO_REPORT, fenced
from runbell.run.spec import RunSpec

_ONE_STEP = (
    "This run is one step towards that goal, and another follows when it ends. Do one small piece of the "
    "work that is left, and finish it. Begin your answer with one line that says what you did. If no "
    f"work is left, change nothing and answer {NOTHING_TO_REPORT}."
)
_TITLE = "If you change files, begin your answer with one short line that says how. It is the commit's title."
_ON_A_BRANCH = (
    "The files here already hold the work of the earlier good steps. What you change is committed for you, "
    "and the next step begins from it."
)
_CONFLICTS = (
    "Before anything else, settle the conflict in these files, between that work and other people's. Edit "
    "them so that the intent of both sides is kept and none of git's markers is left."
)


def as_section(spec: RunSpec) -> str:
    task = spec.task
    title = _TITLE if task.worktree_plan and task.rules.may_edit and not task.output else ""
    is_step = task.schedule_text.lower().startswith("continuously")  # parsing would slow every start
    first_line = _ONE_STEP if is_step else title
    parts = [
        "" if spec.reply else first_line,
        _ON_A_BRANCH if task.continues_branch else "",
        _CONFLICTS + fenced("\n".join(spec.conflicts), "git") if spec.conflicts else "",
        fenced(spec.earlier_steps, "the answers of the latest good steps"),
        "The last step went wrong. Avoid the cause this time." if spec.last_failure else "",
        fenced(spec.last_failure, "the record of that step"),
    ]
    return "\n".join(filter(None, parts))
