"""Which leftovers of a failed apply block which activities. Every report, script and command uses these tables.

A new kind of leftover (failures/kinds.py) blocks nothing until it is in `_BLOCKERS`. Its step is chosen by
`_dealing_with` in planner.py.
"""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.recover.planning.choices import Blocker


class Activity(Enum):
    """Something that tfmend may be about to do."""

    PUSH_STATE = auto()
    TAINT = auto()
    REWIND = auto()
    RECOVER = auto()
    """Planning and applying the unfinished work, or invoking a lost action."""
    NEW_WORK = auto()
    """`tfmend apply`. Few leftovers block it: the engine itself stops at a lock, and the user reads the plan."""
    FORGET = auto()
    """Deleting the saved runs."""


_BLOCKERS = {
    LeftoverKind.LOCK: Blocker.LOCK,
    LeftoverKind.UNSAVED_STATE: Blocker.STATE,
    LeftoverKind.ORPHAN: Blocker.ORPHANS,
    LeftoverKind.DEPOSED: Blocker.DEPOSED,
}
_HARMLESS = (
    Situation.LOCK_MAY_BE_HELD,
    Situation.MAY_HAVE_BEGUN,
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


def handled_name_of(leftover: Leftover) -> Blocker | None:
    """The value of --handled for this kind of leftover. None if the kind never blocks anything."""
    return _BLOCKERS.get(leftover.kind)


def blocker_of(leftover: Leftover) -> Blocker | None:
    """The blocker that this leftover is. None if it is only worth a look, or if a clean apply has come since."""
    return None if leftover.superseded or leftover.situation in _HARMLESS else handled_name_of(leftover)


def blocking(leftovers: Iterable[Leftover], activity: Activity, handled: Collection[Blocker] = ()) -> list[Leftover]:
    """The leftovers that block the activity, apart from the kinds that the user has `handled`."""
    return [
        leftover
        for leftover in leftovers
        if (blocker := blocker_of(leftover)) and blocker not in handled and activity in _BLOCKED[blocker]
    ]
