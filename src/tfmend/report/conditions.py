"""The values of `ci --fail-on`."""

from enum import StrEnum


class Condition(StrEnum):
    """Something that a report can find. Each `Verdict` but DONE and each `LeftoverKind` must have its value here."""

    LOST = "lost"
    AT_RISK = "at_risk"
    UNKNOWN = "unknown"
    UNSAVED_STATE = "unsaved_state"
    ORPHAN = "orphan"
    DEPOSED = "deposed"
    PENDING = "pending"
    LOCK = "lock"
    DESTROYED = "destroyed"
    TAINTED = "tainted"
    SAVED_UPDATE = "saved_update"
    OUTPUT = "output"


UNSAFE_CONDITIONS = (
    Condition.LOST,
    Condition.AT_RISK,
    Condition.UNKNOWN,
    Condition.UNSAVED_STATE,
    Condition.ORPHAN,
    Condition.DEPOSED,
)
"""The conditions under which it is not safe simply to plan and apply again."""
