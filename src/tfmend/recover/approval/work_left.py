"""Which of the approved plan's work a new plan still holds. If it holds none, the approved plan is finished."""

from collections.abc import Iterator

from tfmend.read.address import Address, output_address
from tfmend.read.plan.plan import CREATING, REMOVING, REPLACING, Change, Coverage, Plan
from tfmend.recover.approval.volatile import always_changing
from tfmend.runs.approved import Approved
from tfmend.runs.timeline import Timeline
from tfmend.runs.unlogged_applies import shows_work_on


def work_left(plan: Plan, timeline: Timeline) -> list[Address]:
    """The instances, data sources, actions and outputs of the approved plan that the new plan still has work for."""
    approved = Approved(timeline)
    return list(dict.fromkeys(_WorkLeft(plan, approved, timeline).find())) if approved.is_wanted else []


def never_made(plan: Plan, timeline: Timeline) -> list[Address]:
    """The approved changes that the state does not show as made, and that the new plan lacks all the same.

    This happens when the new plan is made with other variables than the approved one.
    """
    approved = Approved(timeline)
    return [
        address
        for apply in approved.applies[:1]
        for address, change in apply.plan.acting.items()
        if timeline.address_now(address) not in plan.acting and not apply.ended_cleanly
        if not shows_work_on(address, change, apply.plan, timeline.state)
    ]


class _WorkLeft:
    def __init__(self, plan: Plan, approved: Approved, timeline: Timeline) -> None:
        self._plan, self._approved, self._timeline = plan, approved, timeline
        self._always_changing = always_changing(plan, plan.config or timeline.evidence.newest_config)
        newest = approved.applies[0] if approved.applies else None
        self._ended_cleanly = newest is not None and newest.ended_cleanly
        self._has_failed = newest is None or (newest.has_begun and not self._ended_cleanly)
        is_partial = newest is None or approved.plans[-1].coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
        self._may_be_anything = is_partial and not self._ended_cleanly
        """True if the evidence shows only a part of the approved plan, so that any change may belong to that plan."""

    def find(self) -> Iterator[Address]:
        plan, plans = self._plan, self._approved.plans
        yield from (address for address, change in plan.acting.items() if self._is_left(address, change))
        yield from filter(self._is_moved_or_imported, plan.changes)
        yield from (
            address for address in plan.deposed if self._may_be_anything or self._was_to_remove_deposed(address)
        )
        if self._ended_cleanly:
            return
        # A read that is deferred only by changes that every plan has would never go away, so it counts only after
        # a known failure.
        if self._has_failed or not self._always_changing.issuperset(plan.acting):
            yield from (address for approved in plans for address in plan.reads & approved.reads)
        # A printed plan does not show which outputs it changes.
        approved_outputs = (approved.outputs if approved.lists_no_ops else plan.outputs for approved in plans)
        outputs = map(
            output_address, sorted(plan.outputs.intersection(set().union(*approved_outputs)) if plans else plan.outputs)
        )
        yield from (output for output in outputs if self._has_failed or output not in self._always_changing)
        if self._approved.applies and self._approved.applies[0] not in self._timeline.evidence.seen_finished:
            yield from plan.invoked_by_flag

    def _is_left(self, address: Address, change: Change) -> bool:
        approved = self._approved.held(address, change)
        if approved is None:
            return self._may_be_anything
        if any(progress.is_done for progress in self._approved.tries(approved)) or approved.apply.applied_all:
            return False
        if address in self._always_changing and not approved.apply.has_whole_log:
            return not shows_work_on(approved.address, approved.change, approved.apply.plan, self._timeline.state)
        return self._may_be_anything or (change.action in REMOVING) == (approved.change.action in REMOVING)

    def _is_moved_or_imported(self, address: Address) -> bool:
        change = self._plan.changes[address]
        if not (change.moved_from or change.imports):
            return False
        approved = filter(None, (plan.changes.get(address) for plan in self._approved.plans))
        return self._may_be_anything or any(
            earlier.moved_from or earlier.imports or (change.imports and earlier.action in CREATING)
            for earlier in approved
        )

    def _was_to_remove_deposed(self, address: Address) -> bool:
        """Whether the approved plan was to delete this instance's deposed object, or to replace the instance."""
        return any(
            address in plan.deposed or (address in plan.changes and plan.changes[address].action in REPLACING)
            for plan in self._approved.plans
        )
