"""Signs, from ids and printed values alone, that something came between a run and what follows it."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.log.model import Ending, LoggedStep, Verb
from tfmend.evidence.plan.model import Action, Change
from tfmend.evidence.planned_values import is_planned
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import value_at
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.matching import is_legible
from tfmend.timeline.records import Attempt

_Ids = dict[Address, str | None]


def shows_run(state: State, attempt: Attempt, present: State) -> bool:
    """Whether a state is from after a run that has no saved plan: it is not what that run started from."""
    plan, run = attempt
    seen = _seen_by(attempt)
    if any(_is_other(id_, state, address) for address, id_ in seen.items()):
        return True
    for address, operations in (run.operations if run else {}).items():
        item = state.objects.get(address)
        if item and _is_updated_already(address, item, operations, present):
            return True
        made = {each.id for each in operations if each.verb is Verb.CREATE and each.finished}
        if item and item.id in made and item.id != seen.get(address) and looks_generated(item.id):
            return True
    return any(_values_differ(state, address, change, before=True) for address, change in plan.changes.items())


def _is_updated_already(address: Address, item: StateObject, operations: Sequence[LoggedStep], present: State) -> bool:
    now = present.objects.get(address)
    was_updated = any(each.verb is Verb.UPDATE and each.finished for each in operations)
    return was_updated and now is not None and now.raw_attributes == item.raw_attributes


def last_jump(attempts: Sequence[Attempt], state: State) -> int:
    """The newest attempt after which some object changed though no log shows it, or -1."""
    known: _Ids = {}
    found = -1
    for number, attempt in enumerate(attempts):
        if _contradicts(known, _seen_by(attempt).items()):
            found = number - 1
        known |= {**_seen_by(attempt), **_left_by(attempt)}
        known |= {each.moved_from: None for each in attempt.plan.changes.values() if each.moved_from}
    now = ((address, item.id) for address, item in state.objects.items())
    return len(attempts) - 1 if _contradicts(known, now) or _has_vanished(known, state) else found


def is_as_left(attempt: Attempt, state: State) -> bool:
    """Whether each value that a printed plan shows, and each taint, is as its run left it."""
    plan, run = attempt
    if run is None or not run.saved_state or run.has_holes:
        return True
    for address, change in plan.changes.items():
        operations = run.operations.get(address, ())
        is_done = any(each.finished and each.verb is not Verb.DELETE for each in operations)
        if (is_done or not operations) and _values_differ(state, address, change, before=not is_done):
            return False
    is_clean = run.ending is Ending.COMPLETE and not attempt.is_targeted
    return not (is_clean and (state.deposed or any(item.tainted for item in state.objects.values())))


def _seen_by(attempt: Attempt) -> _Ids:
    plan, run = attempt
    planned = {address: change.before_id for address, change in plan.changes.items() if change.before_id}
    return {**(run.refreshed if run else {}), **planned}


def _left_by(attempt: Attempt) -> _Ids:
    """None where the log does not say."""
    plan, run = attempt
    is_sure = run is not None and run.saved_state and not run.has_holes
    left: _Ids = {
        address: None
        for address, change in plan.changes.items()
        if change.moved_from or (not is_sure and change.action is not Action.NO_OP)
    }
    for address, operations in (run.operations if run and is_sure else {}).items():
        create = next((each for each in operations if each.verb is Verb.CREATE), None)
        if create or any(each.verb is Verb.DELETE and not each.deposed for each in operations):
            left[address] = create.id if create and create.finished else None
    return left


def _contradicts(known: _Ids, seen: Iterable[tuple[Address, str | None]]) -> bool:
    return any(id_ and (old := known.get(address)) and old != id_ and (old + id_).isascii() for address, id_ in seen)


def _has_vanished(known: _Ids, state: State) -> bool:
    """An object that was renamed and then replaced contradicts no address."""
    missing = {id_ for address, id_ in known.items() if address not in state.objects and looks_generated(id_)}
    # An interrupt can leave one deposed, with no successor.
    missing -= {item.id for group in state.deposed.values() for item in group.values()}
    return bool(missing) and bool(missing - {item.id for item in state.objects.values()})


def _is_other(id_: str | None, state: State, address: Address) -> bool:
    item = state.objects.get(address)
    return id_ is not None and id_.isascii() and item is not None and item.id not in (None, id_)


def _values_differ(state: State, address: Address, change: Change, before: bool) -> bool:
    item, details = state.objects.get(address), change.details() if change.action is Action.UPDATE else None
    if item is None or details is None:
        return False
    now = state.attributes(item)
    sides = (structs.replace(each, after=each.before) if before else each for each in details.deltas if each.known)
    return any(not is_planned(each.after, value_at(now, each.path)) for each in sides if is_legible(each))
