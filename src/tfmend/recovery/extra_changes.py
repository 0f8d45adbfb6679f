"""The creates and updates in a new plan that the failed plan did not hold."""

from collections.abc import Iterator

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import CREATING, REPLACING, Action, Change, Coverage, Details, Plan
from tfmend.evidence.planned_values import is_planned
from tfmend.evidence.values import Delta, value_at


def extra_changes(plan: Plan, evidence: Evidence, applied_since: bool) -> Iterator[Address]:
    """Apart from what other changes in the plan cause, and what targeting skipped.

    With `applied_since`, a later apply has come after the evidence, and what that left undone is no longer wanted.
    """
    changing = {address.block for address, change in plan.changes.items() if change.action is not Action.NO_OP}
    attempts = () if applied_since else evidence.attempts
    for address, change in plan.changes.items():
        if change.action not in (Action.UPDATE, *CREATING):
            continue
        earlier = [(each, held) for each in attempts if (held := _held(each, address, change))]
        if change.action in REPLACING:  # that it is replaced is judged elsewhere, but it can bring other values
            is_extra = bool(earlier) and not any(_is_within(change, held) for _, held in earlier)
        elif any(_is_within(change, held) and not _finished(each, address, held) for each, held in earlier):
            is_extra = False
        else:
            is_extra = not _follows(address, change, plan, changing) and not _was_skipped(address, change, evidence)
        if is_extra:
            yield address


def _held(attempt: Attempt, address: Address, change: Change) -> Change | None:
    """The failed plan's change of the instance, if it could lead to this one."""
    changes = attempt.plan.changes
    held = changes.get(address) or changes.get(change.moved_from or address)
    if held is None:
        return None
    if change.action in REPLACING:
        return held if held.action in REPLACING and held.before_id == change.before_id else None
    kinds = (*CREATING, Action.UNRECOGNISED) if change.action is Action.CREATE else (Action.UPDATE, *CREATING)
    return held if held.action in kinds else None


def _finished(attempt: Attempt, address: Address, held: Change) -> bool:
    verb = Verb.UPDATE if held.action is Action.UPDATE else Verb.CREATE
    operations = attempt.run.operations.get(address, ()) if attempt.run else ()
    return (
        attempt.run is not None
        and attempt.run.saved_state
        and any(each.finished and each.verb is verb for each in operations)
    )


def _is_within(change: Change, held: Change) -> bool:
    """Whether each value that it sets is one that the failed plan set, as far as that shows."""
    now, then = change.details(), held.details()
    if now is None or then is None:
        return True
    return all(_was_set(delta, then) for delta in now.deltas if delta.known and not delta.cosmetic)


def _was_set(delta: Delta, then: Details) -> bool:
    touching = [each for each in then.deltas if each.touches(delta.path)]
    if then.before is None:  # a printed plan: values only where they change, and not always there
        return any(each.path != delta.path or is_planned(each.after, delta.after) for each in touching)
    return any(not each.known for each in touching) or is_planned(value_at(then.after, delta.path), delta.after)


def _follows(address: Address, change: Change, plan: Plan, changing: set[str]) -> bool:
    """Whether it only takes up values that another change in the plan makes unknown."""
    details, prior = change.details(), plan.prior()
    item = prior.objects.get(address) if prior else None
    if item is None or details is None or any(delta.known and not delta.cosmetic for delta in details.deltas):
        return False
    return not changing.isdisjoint(item.dependencies)


def _was_skipped(address: Address, change: Change, evidence: Evidence) -> bool:
    plan = evidence.attempts[-1].plan if evidence.attempts else None
    if plan is None or plan.coverage is not Coverage.TARGETED or address in plan.changes:
        return False
    return change.action is not Action.CREATE or plan.config is None or plan.config.block(address) is not None
