"""Objects that exist, or may, and that state does not know."""

import re
from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.diagnosis.causes import Cause, classify, may_have_happened
from tfmend.diagnosis.failures import error_text
from tfmend.diagnosis.model import Kind, Leftover
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.identity import looks_made_up
from tfmend.evidence.log.model import Ending, Operation, Run, Verb
from tfmend.evidence.plan.model import Action, Change
from tfmend.evidence.state import State
from tfmend.evidence.values import is_masked
from tfmend.text import shorten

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
                # After a later clean apply it is still worth a look, but it holds nothing up.
                blocks = orphan.blocks and not evidence.attempts[-1].applied_all
                yield _with_import(orphan._replace(blocks=blocks), evidence.state, mask)
            created_later.add(address)


def _orphan(
    address: Address, create: Operation, run: Run, change: Change | None, state: State | None
) -> Leftover | None:
    item = state.objects.get(address) if state else None
    old_id = change.before_id if change else None
    renewed = item is not None and (
        item.id != old_id if old_id else change is not None and change.action is Action.CREATE
    )
    if create.finished:
        lacking = item is None or (create.id is not None and create.id.isascii() and create.id != item.id)
        if state is None or not lacking or run.ending is Ending.COMPLETE or (renewed and run.saved_state):
            return None
        return Leftover(Kind.ORPHAN, "The log shows it created, but state lacks it.", address, create.id, blocks=True)
    if renewed or (item and item.tainted):
        return None
    for error in run.errors_by_address.get(address, ()):
        if classify(error).cause is Cause.ALREADY_EXISTS:
            found = _EXISTING_ID.search(error_text(error))
            detail = "An object with its name exists already. Check that it is yours."
            return Leftover(Kind.ORPHAN, detail, address, found[1] if found else None, blocks=True)
    if may_have_happened(run, address):
        detail = "Its create was in flight when the run ended, so the object may exist outside state."
        return Leftover(Kind.ORPHAN, detail, address, blocks=True)
    return None


def _duplicate(address: Address, create: Operation, run: Run, state: State | None) -> Leftover | None:
    """A retry made another object. Only a killed run can have left the first one unrecorded, under its own id."""
    item = state.objects.get(address) if state else None
    if run.saved_state or item is None or not looks_made_up(item.id):
        return None
    return Leftover(
        Kind.ORPHAN, "An earlier run that did not save its state may have created it too.", address, create.id
    )


def _with_import(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """Keep the id as a handle only if it is whole, no secret, and its address is free."""
    id_, detail = orphan.handle, orphan.detail
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    if state is not None and orphan.address not in state.objects:
        return orphan._replace(handle=id_)
    detail += f" Its id is {shorten(id_, 300)}." if id_ else ""
    detail += (
        " Its address is taken in state, so it cannot be imported there: delete it if it is a stray." if state else ""
    )
    return orphan._replace(detail=detail, handle=None)
