"""Debts that lapse because the change behind them was taken back before it ran."""

from tfmend.address import Address
from tfmend.evidence.plan.model import Action, Change, Reason
from tfmend.evidence.values import value_at
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.history import History
from tfmend.verdicts.old_or_new import Fate, Fates


def withdrawn(history: History, fates: Fates, since: int) -> set[Address]:
    """Instances whose change in that plan never began and is no longer wanted, and those that only they triggered."""
    applied_since = since < len(history.attempts) - 1 and history.all_applied
    next_changes = history.evidence.next_plan.changes if history.evidence.next_plan else {}
    changes = history.attempts[since].plan.changes
    found: set[Address] = set()
    still_fired: dict[Trigger, bool] = {}  # only triggers that fired

    def is_unwanted(address: Address, change: Change) -> bool:
        dropped = applied_since or _keeps_old_values(next_changes.get(address), change)
        is_own = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
        return dropped and is_own and history.update_never_began(address, since, change)

    for node in history.graph.in_order if applied_since or next_changes else ():
        if isinstance(node, Trigger):
            members = history.graph.members[node]
            if changed := [
                each
                for each in members
                if each in found or (each in changes and changes[each].action is not Action.NO_OP)
            ]:
                still_fired[node] = not found.issuperset(changed)
            continue
        fired = [still_fired[each] for each in history.graph.listed.get(node, ()) if each in still_fired]
        change = changes.get(node)
        if change is None or change.reason is Reason.TRIGGERED:
            if fired and not any(fired) and fates.of(node, since) in (Fate.OLD, Fate.UNSURE):
                found.add(node)
        elif is_unwanted(node, change):
            found.add(node)
    return found


def _keeps_old_values(planned_now: Change | None, planned_then: Change) -> bool:
    """A no-op alone is not enough: the refresh may have found the change made by hand."""
    now = planned_now.details() if planned_now and planned_now.action is Action.NO_OP else None
    then = planned_then.details() if now else None
    if now is None or then is None:
        return False
    return all(value_at(now.after, delta.path) == delta.before for delta in then.deltas if delta.known)
