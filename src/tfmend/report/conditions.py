"""The words of `ci --fail-on`: verdicts, and kinds of leftover."""

from enum import StrEnum


class Condition(StrEnum):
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


UNSAFE_CONDITIONS = tuple(Condition)[:6]
"""What makes a plain retry unsafe."""
