"""Objects that exist, or may, and that state does not know."""

import re
from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.diagnosis.causes import Cause, classify, may_have_happened
from tfmend.diagnosis.failures import error_text
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.identity import looks_made_up
from tfmend.evidence.log.model import Ending, Operation, Run, Verb
from tfmend.evidence.plan.model import Action, Change
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import is_masked

_STATE_ONLY_TYPES = ("terraform_data", "null_resource")  # they have no object to orphan
_EXISTING_ID = re.compile(r"""(?:A resource with the ID "|The resource ')([^"'\s]{1,2000})["'] already exists""")


def orphans_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    created_later: set[Address] = set()
    for plan, run in reversed(evidence.attempts):
        for address, operations in (run.operations if run else {}).items():
            create = next((each for each in operations if each.verb is Verb.CREATE), None)
            if run is None or create is None or address.type in _STATE_ONLY_TYPES:
                continue
            if address in created_later:
                orphan = _duplicate(address, create, run, evidence.state)
            else:
                orphan = _orphan(address, create, run, plan.changes.get(address), evidence.state)
            if orphan:
                superseded = evidence.attempts[-1].applied_all or evidence.is_settled
                yield _with_import(orphan._replace(superseded=superseded), evidence.state, mask)
            created_later.add(address)


def _orphan(
    address: Address, create: Operation, run: Run, change: Change | None, state: State | None
) -> Leftover | None:
    item = state.objects.get(address) if state else None
    renewed = _is_renewed(item, change)
    if not create.finished:
        return None if renewed or (item and item.tainted) else _after_failed_create(address, run)
    lacking = item is None or (create.id is not None and create.id.isascii() and create.id != item.id)
    if state is None or not lacking or run.ending is Ending.COMPLETE or (renewed and run.saved_state):
        return None
    return Leftover(Situation.CREATED_NOT_SAVED, address, create.id)


def _is_renewed(item: StateObject | None, change: Change | None) -> bool:
    if item is None or change is None:
        return False
    return item.id != change.before_id if change.before_id else change.action is Action.CREATE


def _after_failed_create(address: Address, run: Run) -> Leftover | None:
    for error in run.errors_by_address.get(address, ()):
        if classify(error).cause is Cause.ALREADY_EXISTS:
            found = _EXISTING_ID.search(error_text(error))
            return Leftover(Situation.NAME_TAKEN, address, found[1] if found else None)
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if may_have_happened(run, address) else None


def _duplicate(address: Address, create: Operation, run: Run, state: State | None) -> Leftover | None:
    """A retry made another object. Only a killed run can have left the first one unrecorded, under its own id."""
    item = state.objects.get(address) if state else None
    if run.saved_state or item is None or not looks_made_up(item.id):
        return None
    return Leftover(Situation.MAYBE_CREATED_TWICE, address, create.id)


def _with_import(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """Keep the id as a handle only if it is whole, no secret, and its address is free."""
    id_ = orphan.handle
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    if state is not None and orphan.address not in state.objects:
        return orphan._replace(handle=id_)
    return orphan._replace(handle=None, facts=(id_,) if id_ else (), address_is_taken=state is not None)
