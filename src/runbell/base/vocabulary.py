"""A run's status, reason and trigger, and a task's state. Each is stored and shown as its value."""

from enum import StrEnum, auto


class Status(StrEnum):
    PENDING = auto()
    RUNNING = auto()
    COMPLETED = auto()
    DELIVERED = auto()
    FAILED = auto()
    BLOCKED = auto()
    CANCELLED = auto()
    UNKNOWN = auto()
    SKIPPED = auto()


GOOD = (Status.COMPLETED, Status.DELIVERED)
TROUBLE = (Status.FAILED, Status.BLOCKED, Status.UNKNOWN)


class Reason(StrEnum):
    """Why a run has its status. Some serve more than one; docs/reference/commands.md has them all."""

    # Pending
    JITTER = auto()
    BUSY = auto()
    NETWORK = auto()
    USAGE_LIMIT = auto()
    WORKER = auto()
    EDITOR = auto()
    PAUSED = auto()
    BLOCKED = auto()
    # Failed
    ERROR = auto()
    TIMEOUT = auto()
    IDLE = auto()
    TURNS = auto()
    EMPTY = auto()
    DENIED = auto()
    QUESTION = auto()
    VERIFY = auto()
    BUDGET = auto()
    # Blocked
    ENGINE = auto()
    AUTH = auto()
    MODEL = auto()
    AGENT = auto()
    CWD = auto()
    PROMPT = auto()
    ATTACHMENT = auto()
    MCP = auto()
    PERMISSIONS = auto()
    WORKTREE = auto()
    # Skipped
    MISSED = auto()
    OVERLAP = auto()
    WINDOW = auto()
    DAILY_LIMIT = auto()
    ONLY_IF = auto()
    STOP_WHEN = auto()
    WITHDRAWN = auto()
    QUEUE_FULL = auto()

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        """A newer worker may give one that this version lacks. Its result is still recorded."""
        reason = str.__new__(cls, value)
        reason._name_, reason._value_ = str(value).upper(), str(value)
        return reason


class Trigger(StrEnum):
    SCHEDULE = auto()
    MANUAL = auto()
    AFTER = auto()
    WEBHOOK = auto()
    WATCH = auto()
    REPLY = auto()


# A person asked, so no pause or limit holds these back or counts them.
BY_HAND = (Trigger.MANUAL, Trigger.REPLY)


class Setback(StrEnum):
    """Why an attempt did no work, where another might."""

    NEVER_STARTED = auto()
    SESSION_LOST = auto()
    SESSION_FULL = auto()
    UNREACHABLE = auto()  # the model
    NO_CONNECTION = auto()  # to the session that a prompt is queued into
    UNREAD = auto()  # the prompt that was queued last
    LIMITED = auto()
    NO_EDITOR = auto()
    NO_WORKER = auto()


class State(StrEnum):
    """Of a task."""

    ACTIVE = auto()
    DISABLED = auto()
    PAUSED = auto()
    DONE = auto()
    NEEDS_APPROVAL = auto()
    REJECTED = auto()
    OTHER_HOST = auto()
    INVALID = auto()
    MISSING = auto()  # its file is gone, so it is not listed
