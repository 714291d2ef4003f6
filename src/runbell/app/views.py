"""The JSON that every way in shows. Fields may be added, never renamed.

`list` and `runs` import only the part that they need, to start sooner.
"""

from runbell.app.run_views import (
    RunStatus,
    View,
    held_until,
    inbox_view,
    iso,
    notice_view,
    run_view,
    take_in_results,
)
from runbell.app.status_views import status_view, worker_views
from runbell.app.task_views import (
    Listing,
    TaskState,
    catch_up,
    matching,
    rows_to_show,
    rules_in_effect,
    saved_view,
    task_list,
    task_view,
)

__all__ = [
    "Listing",
    "RunStatus",
    "TaskState",
    "View",
    "catch_up",
    "held_until",
    "inbox_view",
    "iso",
    "matching",
    "notice_view",
    "rows_to_show",
    "rules_in_effect",
    "run_view",
    "saved_view",
    "status_view",
    "take_in_results",
    "task_list",
    "task_view",
    "worker_views",
]
