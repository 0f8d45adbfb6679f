"""What a person has approved and is not finished yet: the failed plan, and any tries at it since."""

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Change, Coverage, Plan
from tfmend.timeline.build import Timeline
from tfmend.timeline.later_applies import applied_since
from tfmend.timeline.progress import Progress, progress_of
from tfmend.timeline.records import Attempt
from tfmend.timeline.unapplied import was_applied


class Approved:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._former = timeline, {new: old for old, new in timeline.renamed.items()}
        # A plan that only lies in the folder has no yes, unless it is all there is.
        ran = [each for each in timeline.attempts if was_applied(each, timeline.state)] or timeline.attempts[:1]
        self._attempts: list[Attempt] = []
        for attempt in reversed(ran):
            self._attempts.append(attempt)
            if attempt.plan.coverage is Coverage.WHOLE:
                break
        self.plans = [each.plan for each in self._attempts]
        """Newest first, back to the last whole one, which took the place of all before it."""
        self.is_overtaken = bool(ran) and applied_since(timeline, ran[-1])
        """An apply has come since, so what that left undone is no longer wanted."""

    @property
    def unfinished(self) -> list[Plan]:
        return [
            each.plan for each in self._attempts if not (self.is_overtaken or each.applied_all) and each.plan.outline()
        ]

    def former_address(self, address: Address, change: Change | None) -> Address:
        return self._former.get(address) or (change and change.moved_from) or address

    def held(self, address: Address, change: Change) -> Progress | None:
        """The newest approved change of the instance that a new plan changes."""
        names = (address, self.former_address(address, change))
        found = (progress_of(each, name) for each in self._attempts for name in names if name in each.plan.changes)
        # A real plan says more than one inferred from a log.
        newest = min(found, key=lambda each: each.attempt.plan.coverage is Coverage.INFERRED, default=None)
        return newest if newest and newest.change.acts else None

    def tries(self, held: Progress) -> list[Progress]:
        """The run of its own plan, and the later ones that worked on it."""
        return [held, *self._timeline.runs_on(held.address, held.attempt, *Verb)]
