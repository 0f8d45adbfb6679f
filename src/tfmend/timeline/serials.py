"""Whether anything but the known runs has written the state, by its serial alone."""

from collections.abc import Sequence

from tfmend.evidence.plan.model import Action
from tfmend.evidence.state import State
from tfmend.timeline.progress import steps_of
from tfmend.timeline.records import Attempt, OwnWrites


def could_have_left(state: State, begun: Sequence[Attempt], own: OwnWrites | None) -> bool | None:
    """Whether these runs and tfmend's own writes could have left the state's serial. None if they show none."""
    place = next((place for place in reversed(range(len(begun))) if begun[place].plan.serial is not None), None)
    if place is None or state.serial is None:  # a log, `show -json` and an encrypted plan have no serial to count from
        if own and _is_saved_by_tfmend(begun[-1]) and state.serial is not None:
            return own.cover(own.first, state)
        return None
    first, *later = begun[place:]
    start = first.plan.serial or 0
    limit = start + most_writes(first)
    # tfmend knows the serial that it left, which is exact where a count of steps is only a bound.
    if own and own.last > start and own.first <= (start if _is_saved_by_tfmend(first) else limit):
        limit, later = own.last, [attempt for attempt in later if not _is_saved_by_tfmend(attempt)]
    elif own and own.first <= start == own.last and _is_saved_by_tfmend(first):
        limit = start
    return state.serial <= limit + sum(map(most_writes, later))


def _is_saved_by_tfmend(attempt: Attempt) -> bool:
    return attempt.run is not None and attempt.run.is_kept


def most_writes(attempt: Attempt) -> int:
    """How far one apply can raise the serial: by one for each step, read, forget and interrupt, and at its end."""
    plan, run = attempt
    assert run
    logged = sum(map(len, run.operations.values()))
    planned = sum(len(steps_of(change)) for change in plan.acting.values()) + sum(map(len, plan.deposed.values()))
    forgets = sum(change.action is Action.FORGET for change in plan.acting.values())
    steps = logged if attempt.has_whole_log else max(logged, planned)
    return steps + forgets + len(plan.reads) + run.interrupts + 1
