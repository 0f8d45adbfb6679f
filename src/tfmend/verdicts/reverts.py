"""Debts that lapse because the change behind them was taken back before it ran."""

from tfmend.address import Address
from tfmend.evidence.plan.model import Action, Change, Reason
from tfmend.evidence.values import value_at
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.history import History
from tfmend.verdicts.old_or_new import Status, Statuses


def reverted(history: History, statuses: Statuses, since: int) -> set[Address]:
    """Instances whose change in that plan never began and is no longer wanted, and those that only they triggered."""
    if not (_applied_since(history, since) or history.evidence.next_plan):
        return set()
    changes = history.attempts[since].plan.changes
    found: set[Address] = set()
    still_fired: dict[Trigger, bool] = {}  # only triggers that fired
    for node in history.graph.in_order:
        if isinstance(node, Trigger):
            if changed := [each for each in history.graph.members[node] if each in found or _acts(changes.get(each))]:
                still_fired[node] = not found.issuperset(changed)
        elif (change := changes.get(node)) and change.reason is not Reason.TRIGGERED:
            if _is_unwanted(history, node, since, change):
                found.add(node)
        else:
            fired = {still_fired[each] for each in history.graph.listed.get(node, ()) if each in still_fired}
            if fired == {False} and statuses.of(node, since) in (Status.OLD, Status.UNSURE):
                found.add(node)
    return found


def _acts(change: Change | None) -> bool:
    return change is not None and change.action is not Action.NO_OP


def _applied_since(history: History, since: int) -> bool:
    return since < len(history.attempts) - 1 and history.all_applied


def _is_unwanted(history: History, address: Address, since: int, change: Change) -> bool:
    if change.action is not Action.UPDATE and change.reason is not Reason.CANNOT_UPDATE:
        return False
    next_changes = history.evidence.next_plan.changes if history.evidence.next_plan else {}
    dropped = _applied_since(history, since) or _keeps_old_values(next_changes.get(address), change)
    return dropped and history.update_never_began(address, since, change)


def _keeps_old_values(planned_now: Change | None, planned_then: Change) -> bool:
    """A no-op alone is not enough: the refresh may have found the change made by hand."""
    now = planned_now.details() if planned_now and planned_now.action is Action.NO_OP else None
    then = planned_then.details() if now else None
    if now is None or then is None:
        return False
    return all(value_at(now.after, delta.path) == delta.before for delta in then.deltas if delta.known)
