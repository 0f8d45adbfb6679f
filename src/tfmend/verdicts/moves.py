"""Following an object whose address changes."""

from collections.abc import Sequence

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt, Evidence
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


def renamed_since(evidence: Evidence, state: State) -> dict[Address, Address]:
    """Old address to new: by a later plan's moves, or failing that by type and id."""
    attempts = evidence.attempts
    later = [*attempts[1:], *([Attempt(evidence.next_plan, None)] if evidence.next_plan else [])]
    renamed: dict[Address, Address] = {}
    for attempt in reversed(later):
        renamed |= {old: renamed.get(new, new) for new, old in not_yet_moved([attempt]).items()}
    places: dict[tuple[str, str | None], Address] = {}
    for attempt in attempts:
        plan = attempt.plan
        for address, change in plan.changes.items():
            if address in renamed or not _has_left(address, attempt, state):
                continue
            places = places or _places(later, state)
            found = places.get((address.type, change.before_id), address)
            if found not in (address, change.moved_from) and found not in plan.changes:
                renamed[address] = found
    return renamed


def _has_left(address: Address, attempt: Attempt, state: State) -> bool:
    """Whether the plan's object is no longer at its address, though its run did not destroy it."""
    old_id, item = attempt.plan.changes[address].before_id, state.objects.get(address)
    if old_id is None or (item and item.id == old_id):
        return False
    return not (attempt.run and any(each.verb is Verb.DELETE for each in attempt.run.operations.get(address, ())))


def _places(later: Sequence[Attempt], state: State) -> dict[tuple[str, str | None], Address]:
    """Where each object was last seen."""
    planned = {
        (address.type, change.before_id): address for plan, _ in later for address, change in plan.changes.items()
    }
    return planned | {(address.type, item.id): address for address, item in state.objects.items()}
