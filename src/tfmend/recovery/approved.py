"""What a person has approved and is not finished yet: the failed plan, and any tries at it since."""

from collections.abc import Iterator
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Action, Change, Coverage, Plan
from tfmend.timeline.build import Timeline, has_whole_log
from tfmend.timeline.later_applies import applied_since
from tfmend.timeline.unapplied import was_applied


class Held(NamedTuple):
    """One instance's change in an approved plan."""

    plan: Plan
    change: Change
    may_have_begun: bool
    is_finished: bool


class Approved:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, attempts = timeline, timeline.attempts
        # A plan that only lies in the folder has no yes, unless it is all there is.
        ran = [number for number, each in enumerate(attempts) if was_applied(each, timeline.state)]
        ran = ran or list(range(len(attempts)))[:1]
        start = max((number for number in ran if attempts[number].plan.coverage is Coverage.WHOLE), default=0)
        self._numbers = [number for number in reversed(ran) if number >= start]
        self._former = {new: old for old, new in timeline.renamed.items()}
        self.plans = [attempts[number].plan for number in self._numbers]
        """Newest first, back to the last whole one, which took the place of all before it."""
        self.is_overtaken = bool(ran) and applied_since(timeline, ran[-1])
        """An apply has come since, so what that left undone is no longer wanted."""

    @property
    def unfinished(self) -> list[Plan]:
        attempts = () if self.is_overtaken else (self._timeline.attempts[number] for number in self._numbers)
        return [each.plan for each in attempts if not each.applied_all and each.plan.outline()]

    def former_address(self, address: Address, change: Change | None) -> Address:
        return self._former.get(address) or (change and change.moved_from) or address

    def held(self, address: Address, change: Change) -> Held | None:
        """The newest word on the instance of a new plan's change."""
        found = self._planned(address, self.former_address(address, change))
        # A real plan says more than one inferred from a log.
        newest = min(found, key=lambda each: each.plan.coverage is Coverage.INFERRED, default=None)
        return newest if newest and newest.change.action is not Action.NO_OP else None

    def in_attempt(self, number: int, address: Address) -> Held | None:
        timeline = self._timeline
        attempt = timeline.attempts[number]
        if (change := attempt.plan.changes.get(address)) is None:
            return None
        last = {Action.UPDATE: Verb.UPDATE, Action.DELETE: Verb.DELETE}.get(change.action, Verb.CREATE)
        began = any(timeline.operations(address, number, verb) for verb in Verb) or not has_whole_log(attempt)
        is_finished = any(each.finished and run.saved_state for run, each in timeline.operations(address, number, last))
        return Held(attempt.plan, change, began, is_finished)

    def _planned(self, *addresses: Address) -> Iterator[Held]:
        return filter(None, (self.in_attempt(number, each) for number in self._numbers for each in addresses))
