"""Signs, from ids and printed values alone, that something came between a run and what follows it."""

from collections.abc import Iterable, Sequence

from tfmend.address import Address
from tfmend.evidence.log.model import Ending, Verb
from tfmend.evidence.plan.model import Action, Change
from tfmend.evidence.state import State
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.progress import has_printed_values, logged, progress_of
from tfmend.timeline.records import Attempt

_Ids = dict[Address, str | None]


def shows_run(state: State, attempt: Attempt, present: State) -> bool:
    """Whether a state is from after a run that has no saved plan: it is not what that run started from."""
    seen = _seen_by(attempt)
    if _contradicts(seen, _ids_in(state)):
        return True
    for each in logged(attempt):
        item, now = state.objects.get(each.address), present.objects.get(each.address)
        if item and now and each.ended(Verb.UPDATE) and now.raw_attributes == item.raw_attributes:
            return True
        if item and item.id == each.new_id != seen.get(each.address) and looks_generated(item.id):
            return True
    return any(_values_differ(state, address, change, before=True) for address, change in attempt.plan.changes.items())


def last_jump(attempts: Sequence[Attempt], state: State) -> Attempt | None:
    """The newest attempt after which some object changed though no log shows it."""
    known: _Ids = {}
    found = previous = None
    for attempt in attempts:
        if _contradicts(known, _seen_by(attempt).items()):
            found = previous
        known |= {**_seen_by(attempt), **_left_by(attempt)}
        known |= dict.fromkeys(attempt.plan.moves)
        previous = attempt
    return previous if _contradicts(known, _ids_in(state)) or _has_vanished(known, state) else found


def ids_left(attempts: Sequence[Attempt]) -> _Ids:
    """The id that each object had after the last of them. None where no log shows it."""
    return {address: id_ for each in attempts for address, id_ in (_seen_by(each) | _left_by(each)).items()}


def is_as_left(attempt: Attempt, state: State) -> bool:
    """Whether each value that a printed plan shows, and each taint, is as its run left it."""
    plan, run = attempt
    if run is None or not run.saved_state or run.has_holes:
        return True
    for each in (progress_of(attempt, address) for address in plan.changes):
        if (each.is_made or not each.steps) and _values_differ(state, each.address, each.change, not each.is_made):
            return False
    is_clean = run.ending is Ending.COMPLETE and not attempt.is_targeted
    return not (is_clean and (state.deposed or any(item.tainted for item in state.objects.values())))


def _seen_by(attempt: Attempt) -> _Ids:
    plan, run = attempt
    planned = {address: change.before_id for address, change in plan.changes.items() if change.before_id}
    return {**(run.refreshed if run else {}), **planned}


def _left_by(attempt: Attempt) -> _Ids:
    """The ids that it changed. None where the log does not say what to."""
    plan, run = attempt
    moved: _Ids = dict.fromkeys(plan.moves.values())
    if run is None or not run.saved_state or run.has_holes:
        return moved | dict.fromkeys(plan.acting)
    renewed = (each for each in logged(attempt) if each.step(Verb.CREATE) or each.step(Verb.DELETE))
    return moved | {each.address: each.new_id for each in renewed}


def _ids_in(state: State) -> Iterable[tuple[Address, str | None]]:
    return ((address, item.id) for address, item in state.objects.items())


def _contradicts(known: _Ids, seen: Iterable[tuple[Address, str | None]]) -> bool:
    return any(id_ and known.get(address) not in (None, id_) for address, id_ in seen)


def _has_vanished(known: _Ids, state: State) -> bool:
    """Whether an object was renamed and then replaced, which contradicts no address."""
    missing = {id_ for address, id_ in known.items() if address not in state.objects and looks_generated(id_)}
    # An interrupt can leave one deposed, with no successor.
    missing -= {item.id for group in state.deposed.values() for item in group.values()}
    return bool(missing) and bool(missing - {item.id for item in state.objects.values()})


def _values_differ(state: State, address: Address, change: Change, before: bool) -> bool:
    item = state.objects.get(address) if change.action is Action.UPDATE else None
    return item is not None and has_printed_values(state.attributes(item), change, before) is False
