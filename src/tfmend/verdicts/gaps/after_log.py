"""A gap that follows a log with no saved plan. No state is at its start, so only ids and printed values can tell."""

from collections.abc import Sequence
from itertools import takewhile

from tfmend.address import Address
from tfmend.evidence.state import State
from tfmend.evidence.versions import Stamp
from tfmend.timeline.continuity import ids_left, is_as_left, last_jump
from tfmend.timeline.gaps import GapFinding, GapKind
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.intervals import Interval
from tfmend.timeline.progress import has_printed_values
from tfmend.timeline.records import Attempt, Evidence
from tfmend.verdicts.gaps.changes import steps_on
from tfmend.verdicts.gaps.walk import Walk


def through_logs(walk: Walk, interval: Interval, state: State, evidence: Evidence) -> None:
    attempts, own = interval.attempts, evidence.own_writes
    walk.close_paid_since(interval.newer.serial)
    is_backup = interval.newer.origin is evidence.backup and not (own and own.first <= (interval.newer.serial or 0))
    jump = last_jump(attempts, state)
    is_old = interval.newer.origin is evidence.state and attempts[-1].plan.source in evidence.old_logs
    if is_backup or is_old or not is_as_left(attempts[-1], state):
        jump = attempts[-1]
    walk.close_created_in(list(takewhile(lambda each: each != jump, reversed(attempts))))
    if jump:
        gap = _Gap(attempts[: attempts.index(jump) + 1], state, is_in_hand=jump == evidence.attempts[-1])
        after = Stamp(jump.plan.source, None, jump.time)
        for address in walk.open:
            kind = GapKind.AFTER_LOG if gap.leaves_in_doubt(address, walk) else GapKind.UNSEEN
            walk.note(GapFinding(address, kind, after, interval.newer.stamp))
    walk.close_created_in(attempts)


class _Gap:
    """From the last of some logs to a state. It `is_in_hand` if the evidence has no later run."""

    def __init__(self, logs: Sequence[Attempt], state: State, is_in_hand: bool) -> None:
        self._logs, self._left, self._state, self._is_in_hand = logs, ids_left(logs), state, is_in_hand

    def leaves_in_doubt(self, dependent: Address, walk: Walk) -> bool:
        place = walk.place(dependent)
        if self._has_new_id(place):
            return False
        has_fired = any(map(self._has_changed, walk.places_watched_by(dependent)))
        if walk.goes_first(dependent):  # only targeting can lose it, and only its old id would show that
            return has_fired and looks_generated(self._left.get(place))
        return has_fired or self._is_in_hand

    def _has_new_id(self, address: Address) -> bool:
        item = self._state.objects.get(address)
        return item is not None and self._left.get(address) not in (None, item.id)

    def _has_changed(self, address: Address) -> bool:
        item, made = (
            self._state.objects.get(address),
            [each for each in steps_on([address], self._logs) if each.is_made],
        )
        if item and made and has_printed_values(self._state.attributes(item), made[-1].change, before=False) is False:
            return True
        return self._has_new_id(address)
