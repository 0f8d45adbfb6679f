"""Following an object whose address changes."""

from collections.abc import Sequence

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt
from tfmend.evidence.log.model import Verb
from tfmend.evidence.state import State


def not_yet_moved(attempts: Sequence[Attempt]) -> dict[Address, Address]:
    """New address to old. State keeps the old one until the apply saves it."""
    return {
        address: change.moved_from
        for plan, _ in attempts
        for address, change in plan.changes.items()
        if change.moved_from and change.moved_from not in plan.changes
    }


def renamed_since(attempts: Sequence[Attempt], state: State) -> dict[Address, Address]:
    """Old address to new: by a later plan's moves, or failing that by type and id."""
    renamed: dict[Address, Address] = {}
    for attempt in reversed(attempts[1:]):
        renamed |= {old: renamed.get(new, new) for new, old in not_yet_moved([attempt]).items()}
    by_id = None
    for plan, run in attempts:
        for address, change in plan.changes.items():
            if address in state.objects or address in renamed or not change.before_id:
                continue
            if run and any(each.verb is Verb.DELETE for each in run.operations.get(address, ())):
                continue
            by_id = by_id or {(each.type, item.id): each for each, item in state.objects.items()}
            found = by_id.get((address.type, change.before_id))
            if found and found != change.moved_from and found not in plan.changes:
                renamed[address] = found
    return renamed
