"""Remarks about the evidence itself, such as a missing plan or a truncated log.

report/remarks.py has the sentence that users see for each kind, which is also the best explanation of that kind.
"""

from enum import Enum, auto
from typing import NamedTuple


class RemarkKind(Enum):
    # These mean that something could not be checked, so a report may be missing a lost replacement.
    NO_STATE = auto()
    NO_RUN = auto()
    NO_PLAN = auto()
    NO_PLAN_OR_CONFIG = auto()
    PLAN_NOT_WHOLE = auto()
    PARTIAL_PLAN_WITHOUT_CONFIG = auto()
    TRIGGERS_UNREAD = auto()
    TRIGGER_NOT_UNDERSTOOD = auto()
    ACTIONS_NOT_SHOWN = auto()
    GAP_WITHOUT_START = auto()
    GAP_WITHOUT_RULES = auto()
    BEGINS_LATE = auto()
    BEGINS_LATE_WITHOUT_RULES = auto()
    NO_OLDER_VERSION = auto()
    VERSION_UNREADABLE = auto()
    RULES_UNREAD = auto()
    NOTE_DAMAGED = auto()
    NOTE_OF_LATER_FORMAT = auto()

    # These hide no loss. They say what was left out, or why a verdict is less certain.
    STATE_NOT_PULLED = auto()
    LEFT_OUT_FILE = auto()
    NEVER_APPLIED = auto()
    UNDONE = auto()
    OTHER_STATE = auto()
    EARLIER_FAILURE = auto()
    CLEARED = auto()
    NO_LOG = auto()
    ONLY_THE_NOTE = auto()
    MAYBE_NEVER_APPLIED = auto()
    LOG_HAS_NO_ENDING = auto()
    LOG_HAS_HOLES = auto()
    LOG_HAS_NO_PROGRESS = auto()
    UNKNOWN_ACTION = auto()
    TRIGGERS_GUESSED = auto()
    MODULE_UNREAD = auto()
    BLOCK_UNREAD = auto()
    RULE_MISSING = auto()
    TRIGGER_ONLY_CREATED = auto()
    NEW_LINEAGE = auto()
    ROLLED_BACK = auto()
    MAYBE_ROLLED_BACK = auto()


class Remark(NamedTuple):
    kind: RemarkKind
    source: object = ""
    """The file, location or instance that the remark is about."""
    subjects: tuple[object, ...] = ()
    """What the remark's sentence lists, usually the addresses that are affected."""
