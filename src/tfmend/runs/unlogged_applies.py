"""What ids and values show of applies that left no log. intervals.py asks the same of the serials.

There are two questions. Did another apply come after a logged one? If a log created an object with one id and the state
has another, it did. And was a plan with no log ever applied? If the state holds one of its changes, it was.
"""

from collections.abc import Iterable, Sequence

from tfmend.read.address import Address
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.plan.plan import REMOVING, REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.read.state import State
from tfmend.read.values import plain
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import looks_generated
from tfmend.runs.progress import has_printed_values, logged, progress_of, update_in

_Ids = dict[Address, str | None]
"""The id at each address. None where the evidence does not show it."""


# Did another apply come after a logged one?


def shows_run(state: State, apply: Apply, present: State) -> bool:
    """Whether `state` is from after an apply that has no saved plan, since it is not what that apply started from."""
    seen = _seen_by(apply)
    if _contradicts(seen, _ids_in(state)):
        return True
    for progress in logged(apply):
        item, now = state.objects.get(progress.address), present.objects.get(progress.address)
        if item and now and progress.ended(Verb.UPDATE) and now.raw_attributes == item.raw_attributes:
            return True
        if item and item.id == progress.new_id != seen.get(progress.address) and looks_generated(item.id):
            return True
    return any(_values_differ(state, address, change, before=True) for address, change in apply.plan.changes.items())


def last_jump(applies: Sequence[Apply], state: State) -> Apply | None:
    """The newest apply after which an object changed its id, or vanished, with no log to show it."""
    known: _Ids = {}
    before_jump = previous = None
    for apply in applies:
        if _contradicts(known, _seen_by(apply).items()):
            before_jump = previous
        known |= {**_seen_by(apply), **_left_by(apply)}
        known |= dict.fromkeys(apply.plan.moves)
        previous = apply
    return previous if _contradicts(known, _ids_in(state)) or _has_vanished(known, state) else before_jump


def ids_left(applies: Sequence[Apply]) -> _Ids:
    """The id that each instance had after the last of these applies. None where no log shows it."""
    return {address: id_ for apply in applies for address, id_ in (_seen_by(apply) | _left_by(apply)).items()}


def is_as_left(apply: Apply, state: State) -> bool:
    """Whether the printed plan's values, and the taints, are in the state as the apply left them.

    True if the log is too incomplete to tell.
    """
    plan, run = apply
    if run is None or not run.saved_state or run.has_holes:
        return True
    for progress in (progress_of(apply, address) for address in plan.changes):
        if (progress.is_made or not progress.steps) and _values_differ(
            state, progress.address, progress.change, not progress.is_made
        ):
            return False
    is_clean = run.ending is Ending.COMPLETE and not apply.is_targeted
    return not (is_clean and (state.deposed or any(item.tainted for item in state.objects.values())))


def _seen_by(apply: Apply) -> _Ids:
    """The ids that the instances had when the apply began."""
    plan, run = apply
    planned = {address: change.before_id for address, change in plan.changes.items() if change.before_id}
    return {**(run.refreshed if run else {}), **planned}


def _left_by(apply: Apply) -> _Ids:
    """The new ids of the instances that the apply created, destroyed or moved. None where the log does not show one."""
    plan, run = apply
    moved: _Ids = dict.fromkeys(plan.moves.values())
    if run is None or not run.saved_state or run.has_holes:
        return moved | dict.fromkeys(plan.acting)
    renewed = (progress for progress in logged(apply) if progress.step(Verb.CREATE) or progress.step(Verb.DELETE))
    return moved | {progress.address: progress.new_id for progress in renewed}


def _ids_in(state: State) -> Iterable[tuple[Address, str | None]]:
    return ((address, item.id) for address, item in state.objects.items())


def _contradicts(known: _Ids, seen: Iterable[tuple[Address, str | None]]) -> bool:
    """Whether any address is seen with another id than the known one."""
    return any(id_ and known.get(address) not in (None, id_) for address, id_ in seen)


def _has_vanished(known: _Ids, state: State) -> bool:
    """Whether a generated id is nowhere in the state.

    A move and then a replacement do that, and change no address's id.
    """
    missing = {id_ for address, id_ in known.items() if address not in state.objects and looks_generated(id_)}
    # An interrupt can leave an object deposed, with no successor at its address.
    missing -= {item.id for group in state.deposed.values() for item in group.values()}
    return bool(missing) and bool(missing - {item.id for item in state.objects.values()})


def _values_differ(state: State, address: Address, change: Change, before: bool) -> bool:
    item = state.objects.get(address) if change.action is Action.UPDATE else None
    return item is not None and has_printed_values(state.attributes(item), change, before) is False


# Was a plan with no log applied?


def was_never_applied(plan: Plan, later: Sequence[Apply], state: State) -> bool:
    """Whether a later refresh found none of the plan's work.

    The state alone cannot tell, since a killed apply can change real objects and leave the state as it was.
    """
    if not plan.outline():
        return False
    refreshed = next(
        filter(None, (apply.plan.prior() for apply in later if apply.plan.coverage is Coverage.WHOLE)), None
    )
    if refreshed:
        return not shows_work_of(plan, refreshed)
    was_refreshed = any(apply.plan.coverage is Coverage.WHOLE for apply in later) or _shows_other_work(plan, state)
    return was_refreshed and not shows_work_of(plan, state)


def was_applied(apply: Apply, state: State) -> bool:
    """Whether the log or the state shows that the engine began to apply the plan."""
    plan, run = apply
    if run and (run.applied or run.is_from_note):
        return True
    return plan.lists_no_ops and (plan.serial is None or plan.serial != state.serial) and shows_work_of(plan, state)


def may_have_preceded(plan: Plan, later: Sequence[Run], state: State | None) -> bool:
    """Whether a printed plan may have been applied, with no log, before those runs."""
    if state is None or not any(run.applied for run in later):
        return False
    return was_applied_unlogged(plan, later, state) is not False


def was_applied_unlogged(plan: Plan, later: Iterable[Run], state: State) -> bool | None:
    """Whether the state holds a change of a printed plan that no later run made. None if it cannot show that."""
    logged = {address for run in later for address, step in run.steps() if not step.deposed}
    shown = set[bool | None]()
    for address in plan.acting.keys() - logged:
        change, item = plan.changes[address], state.objects.get(address)
        if change.action in (Action.CREATE, *REMOVING):
            shown.add((item is None) != (change.action is Action.CREATE))
        elif item and change.action in REPLACING and looks_generated(change.before_id):
            # An unchanged id proves nothing, since this replacement may be the one that was lost.
            if item.id != change.before_id:
                return True
        elif item and change.reason not in (Reason.TRIGGERED, Reason.REQUESTED):
            shown.add(update_in(state.attributes(item), change))
    return True if True in shown else None if shown == {None} else False


def shows_work_of(plan: Plan, state: State) -> bool:
    """Whether the state shows work on any instance that the plan changes."""
    return any(shows_work_on(*pair, plan, state) for pair in plan.acting.items())


def _shows_other_work(plan: Plan, state: State) -> bool:
    """Whether the state shows work on an instance that the plan leaves alone, which another apply must have done."""
    idle = (pair for pair in plan.changes.items() if not pair[1].acts and pair[0] in state.objects)
    return plan.serial != state.serial and any(shows_work_on(*pair, plan, state) for pair in idle)


def shows_work_on(address: Address, change: Change, plan: Plan, state: State) -> bool:
    """Whether the instance in the state differs, or may differ, from how the plan found it."""
    item = state.objects.get(address) or state.objects.get(change.moved_from or address)
    if change.action is Action.CREATE or item is None:
        return (item is None) != (change.action is Action.CREATE)
    if state.deposed.get(address, {}).keys() - plan.deposed.get(address, frozenset()):
        return True
    details, now = change.details(), state.attributes(item)
    if details and details.before is not None:
        return any(plain(value) != plain(now.get(name)) for name, value in details.before.items())
    if (is_as_found := has_printed_values(now, change, before=True)) is None:
        # A replacement would have changed a generated id.
        is_as_found = change.action in REPLACING and looks_generated(change.before_id)
    return item.id != change.before_id or not is_as_found
