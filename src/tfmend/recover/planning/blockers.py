"""Which leftover blocks what. Every report, script and command asks here."""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.recover.planning.choices import Blocker


class Activity(Enum):
    PUSH_STATE = auto()
    TAINT = auto()
    REWIND = auto()
    RECOVER = auto()
    """Planning and applying the owed replacements."""
    NEW_WORK = auto()
    """`tfmend apply`. The engine finds a lock by itself, and its user reads the plan."""
    FORGET = auto()
    """Deleting the kept runs."""


_BLOCKERS = {
    LeftoverKind.LOCK: Blocker.LOCK,
    LeftoverKind.UNSAVED_STATE: Blocker.STATE,
    LeftoverKind.ORPHAN: Blocker.ORPHANS,
    LeftoverKind.DEPOSED: Blocker.DEPOSED,
}
_HARMLESS = (
    Situation.LOCK_MAY_BE_HELD,
    Situation.MAYBE_CREATED_TWICE,
    Situation.CREATED_STATE_MISSING,
    Situation.DEPOSED,
)
_BLOCKED = {
    Blocker.LOCK: (Activity.PUSH_STATE, Activity.TAINT, Activity.REWIND, Activity.RECOVER),
    Blocker.STATE: (Activity.TAINT, Activity.REWIND, Activity.RECOVER, Activity.NEW_WORK, Activity.FORGET),
    Blocker.ORPHANS: (Activity.RECOVER, Activity.FORGET),
    Blocker.DEPOSED: (Activity.RECOVER,),
}


def word_for(leftover: Leftover) -> Blocker | None:
    """What --handled calls its kind."""
    return _BLOCKERS.get(leftover.kind)


def blocker_of(leftover: Leftover) -> Blocker | None:
    """What it blocks as. None for one that is worth a look, but holds nothing up."""
    return None if leftover.superseded or leftover.situation in _HARMLESS else word_for(leftover)


def blocking(leftovers: Iterable[Leftover], activity: Activity, handled: Collection[Blocker] = ()) -> list[Leftover]:
    return [
        each
        for each in leftovers
        if (blocker := blocker_of(each)) and blocker not in handled and activity in _BLOCKED[blocker]
    ]
