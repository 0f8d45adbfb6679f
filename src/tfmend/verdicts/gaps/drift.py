"""Triggers that a plan found changed already, as after a run that was killed before it saved its state."""

from collections.abc import Iterator

from tfmend.address import Address
from tfmend.evidence.plan.model import CREATING, Coverage, Plan
from tfmend.evidence.values import is_empty
from tfmend.evidence.versions import Stamp
from tfmend.timeline.build import Timeline
from tfmend.timeline.gaps import GapFinding, GapKind
from tfmend.triggers.graph import Trigger, TriggerGraph


def behind_a_refresh(timeline: Timeline, graph: TriggerGraph) -> Iterator[GapFinding]:
    """The run that saves such a refresh vouches for none of their dependents that it leaves as they are."""
    for plan in (each.plan for each in timeline.attempts if each not in timeline.evidence.settled):
        if plan.serial is None or plan.coverage is not Coverage.WHOLE or plan.serial == timeline.state.serial:
            continue
        span = Stamp(plan.source, plan.serial), Stamp(plan.source, plan.serial + 1)
        for trigger in dict.fromkeys(_changed(plan, graph)):
            for each in graph.following[trigger]:
                if isinstance(each, Address) and (change := plan.changes.get(each)) and change.action not in CREATING:
                    yield GapFinding(each, GapKind.UNSEEN, *span)


def _changed(plan: Plan, graph: TriggerGraph) -> Iterator[Trigger]:
    """Those with an argument that had a value, and has another that the configuration agrees with."""
    for address in (each for each in plan.drift if each in graph.following and each not in plan.acting):
        if names := _changed_arguments(address, plan):
            triggers = (each for each in graph.following[address] if isinstance(each, Trigger))
            yield from (each for each in triggers if not each.path or each.path[0] in names)


def _changed_arguments(address: Address, plan: Plan) -> set[str]:
    block, details = plan.config.block(address) if plan.config else None, plan.drift[address].details()
    if not (block and details):
        return set()
    names = {str(each.path[0]) for each in details.changing if not is_empty(each.before)}
    return (names & block.arguments) - block.ignored - block.partly_ignored
