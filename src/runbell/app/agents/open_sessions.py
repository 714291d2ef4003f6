"""The agent's session from which a command is called."""

from collections.abc import Mapping

from runbell.base.errors import BadInput
from runbell.engines.registry import get_engine
from runbell.task.engines import AGENT_NAMES


def calling_session(environ: Mapping[str, str], engine: str | None) -> dict[str, str]:
    """The keys that continue it. It is open, so a prompt is queued into it where the engine allows."""
    variables = {name: variable for name in AGENT_NAMES if (variable := get_engine(name).session_variable)}
    found = {
        name: environ[each]
        for name, each in variables.items()
        if environ.get(each) and engine in (None, name)
    }
    if len(found) > 1:
        raise BadInput(f"This shell is inside both {' and '.join(found)}. Say which with --engine.")
    if not found:
        raise BadInput(
            f"`--session current` works in a command that {', '.join(variables)} runs. Give the session's id."
        )
    ((name, session_id),) = found.items()
    queue = {"deliver": "queue"} if "deliver" in get_engine(name).keys else {}
    return {"engine": name, "session_id": session_id} | queue
