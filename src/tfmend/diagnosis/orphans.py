"""Objects that exist, or may, and that state does not know."""

from collections.abc import Callable, Iterable, Iterator

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of, may_have_happened
from tfmend.causes.signatures import Cause
from tfmend.diagnosis.import_ids import import_id
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.log.model import Diagnostic, Ending, LoggedStep, Run, Verb
from tfmend.evidence.plan.model import Action, Change, Plan
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import is_masked
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.records import Evidence

_STATE_ONLY_TYPES = ("terraform_data", "null_resource")  # they have no object to orphan


def orphans_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    created_later: set[Address] = set()
    for plan, run in reversed(evidence.attempts):
        for orphan in _of_run(plan, run, evidence.state, created_later) if run else ():
            superseded = evidence.attempts[-1].applied_all or evidence.is_settled
            yield _with_import(orphan._replace(superseded=superseded), evidence.state, mask)


def _of_run(plan: Plan, run: Run, state: State | None, created_later: set[Address]) -> Iterator[Leftover]:
    refused = {each.address: each for each in errors_of(run) if classify(each).cause is Cause.ALREADY_EXISTS}
    for address, create in _creates(run, refused, state):
        if address.type in _STATE_ONLY_TYPES:
            continue
        change = plan.changes.get(address)
        if address in created_later:
            orphan = _duplicate(address, create, run, state)
        else:
            orphan = _orphan(address, create, run, change, state, refused.get(address))
        if orphan:
            yield orphan._replace(address_is_taken=state is None and _held_an_object(address, run, change))
        created_later.add(address)


def _creates(run: Run, refused: Iterable[Address | None], state: State | None) -> Iterator[tuple[Address, LoggedStep]]:
    for address, operations in run.operations.items():
        if create := next((each for each in operations if each.verb is Verb.CREATE), None):
            yield address, create
    # With no progress lines, "already exists" shows a create, unless state has the object.
    for address in filter(None, refused):
        if address not in run.operations and address.mode == "managed" and not (state and address in state.objects):
            yield address, LoggedStep(Verb.CREATE)


def _held_an_object(address: Address, run: Run, change: Change | None) -> bool:
    """What the plan and the log say, for when there is no state to look in."""
    deletes = [each for each in run.operations.get(address, ()) if each.verb is Verb.DELETE]
    if not run.state_write_failed and any(each.finished and not each.deposed for each in deletes):
        return False
    return bool(deletes) or address in run.refreshed or (change is not None and change.action is not Action.CREATE)


def _orphan(
    address: Address,
    create: LoggedStep,
    run: Run,
    change: Change | None,
    state: State | None,
    refusal: Diagnostic | None,
) -> Leftover | None:
    item = state.objects.get(address) if state else None
    renewed = _is_renewed(item, change)
    if not create.finished:
        return None if renewed or (item and item.tainted) else _after_failed_create(address, run, change, refusal)
    if state is None:
        unsaved = run.state_write_failed and not run.state_recovered
        return Leftover(Situation.CREATED_STATE_MISSING, address, create.id) if unsaved else None
    lacking = item is None or (create.id is not None and create.id.isascii() and create.id != item.id)
    if not lacking or run.ending is Ending.COMPLETE or (renewed and run.saved_state):
        return None
    return Leftover(Situation.CREATED_NOT_SAVED, address, create.id)


def _is_renewed(item: StateObject | None, change: Change | None) -> bool:
    if item is None or change is None:
        return False
    return item.id != change.before_id if change.before_id else change.action is Action.CREATE


def _after_failed_create(
    address: Address, run: Run, change: Change | None, refusal: Diagnostic | None
) -> Leftover | None:
    if refusal:
        details = change.details() if change else None
        return Leftover(
            Situation.NAME_TAKEN, address, import_id(address.type, refusal, details.after if details else {})
        )
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if may_have_happened(run, address) else None


def _duplicate(address: Address, create: LoggedStep, run: Run, state: State | None) -> Leftover | None:
    """A retry made another object. Only a killed run can have left the first one unrecorded, under its own id."""
    item = state.objects.get(address) if state else None
    if run.saved_state or item is None or not looks_generated(item.id):
        return None
    return Leftover(Situation.MAYBE_CREATED_TWICE, address, create.id)


def _with_import(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """Keep the id as a handle only if it is whole, no secret, and its address is free."""
    id_ = orphan.handle
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    is_taken = orphan.address_is_taken or (state is not None and orphan.address in state.objects)
    if not is_taken:
        return orphan._replace(handle=id_)
    return orphan._replace(handle=None, facts=(id_,) if id_ else (), address_is_taken=True)
