"""What a new plan still has of the approved one. A plan that succeeds with none of it proves that one finished."""

from collections.abc import Iterator

from tfmend.read.address import Address, output_address
from tfmend.read.plan.plan import REMOVING, REPLACING, Change, Coverage, Plan
from tfmend.recover.approval.volatile import always_changing
from tfmend.runs.approved import Approved
from tfmend.runs.timeline import Timeline
from tfmend.runs.unlogged_applies import shows_work_on


def work_left(plan: Plan, timeline: Timeline) -> list[Address]:
    """The instances, data sources, actions and outputs that the new plan changes as the approved one was to."""
    approved = Approved(timeline)
    return list(dict.fromkeys(_WorkLeft(plan, approved, timeline).find())) if approved.is_wanted else []


class _WorkLeft:
    def __init__(self, plan: Plan, approved: Approved, timeline: Timeline) -> None:
        self._plan, self._approved, self._timeline = plan, approved, timeline
        self._always = always_changing(plan, plan.config or timeline.evidence.newest_config)
        newest = approved.applies[0] if approved.applies else None
        self._has_ended = newest is not None and newest.ended_cleanly
        self._has_failed = newest is None or (newest.has_begun and not self._has_ended)
        is_partial = newest is None or approved.plans[-1].coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
        self._may_be_anything = is_partial and not self._has_ended
        """The evidence does not show all of the approved plan, so any change may be a part of it."""

    def find(self) -> Iterator[Address]:
        plan, plans = self._plan, self._approved.plans
        yield from (address for address, change in plan.acting.items() if self._is_left(address, change))
        yield from filter(self._is_moved_or_imported, plan.changes)
        yield from (address for address in plan.deposed if self._may_be_anything or self._was_to_go(address))
        if self._has_ended:
            return
        # A read that is put off only by changes that every plan has would be left for good.
        if self._has_failed or not self._always.issuperset(plan.acting):
            yield from (address for approved in plans for address in plan.reads & approved.reads)
        # A printed plan does not show which outputs it changes.
        approved_outputs = (approved.outputs if approved.lists_no_ops else plan.outputs for approved in plans)
        outputs = map(
            output_address, sorted(plan.outputs.intersection(set().union(*approved_outputs)) if plans else plan.outputs)
        )
        yield from (output for output in outputs if self._has_failed or output not in self._always)
        if self._approved.applies and self._approved.applies[0] not in self._timeline.evidence.seen_finished:
            yield from plan.invoked_by_flag

    def _is_left(self, address: Address, change: Change) -> bool:
        held = self._approved.held(address, change)
        if held is None:
            return self._may_be_anything
        if any(apply.is_done for apply in self._approved.tries(held)) or held.apply.applied_all:
            return False
        if address in self._always and not held.apply.has_whole_log:
            return not shows_work_on(held.address, held.change, held.apply.plan, self._timeline.state)
        return self._may_be_anything or (change.action in REMOVING) == (held.change.action in REMOVING)

    def _is_moved_or_imported(self, address: Address) -> bool:
        change = self._plan.changes[address]
        if not (change.moved_from or change.imports):
            return False
        approved = filter(None, (plan.changes.get(address) for plan in self._approved.plans))
        return self._may_be_anything or any(held.moved_from or held.imports for held in approved)

    def _was_to_go(self, address: Address) -> bool:
        """Whether the approved plan was to delete its deposed object, or to depose one."""
        return any(
            address in plan.deposed or (address in plan.changes and plan.changes[address].action in REPLACING)
            for plan in self._approved.plans
        )


def never_made(plan: Plan, timeline: Timeline) -> list[Address]:
    """The approved changes that the new plan lacks, though their objects are as the approved plan found them."""
    approved = Approved(timeline)
    return [
        address
        for apply in approved.applies[:1]
        for address, change in apply.plan.acting.items()
        if timeline.address_now(address) not in plan.acting and not apply.ended_cleanly
        if not shows_work_on(address, change, apply.plan, timeline.state)
    ]
