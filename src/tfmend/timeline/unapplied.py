"""Telling whether a plan with no log was applied."""

from collections.abc import Iterable, Sequence

from tfmend.address import Address
from tfmend.evidence.log.model import Run
from tfmend.evidence.plan.model import REMOVING, REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.evidence.state import State
from tfmend.evidence.values import plain
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.progress import has_printed_values, update_in
from tfmend.timeline.records import Attempt


def was_never_applied(plan: Plan, later: Sequence[Attempt], state: State) -> bool:
    """Whether a later refresh finds none of its work. The state alone cannot tell, since a kill can leave it be."""
    if not plan.outline():
        return False
    refreshed = next(filter(None, (each.plan.prior() for each in later if each.plan.coverage is Coverage.WHOLE)), None)
    if refreshed:
        return not shows_work_of(plan, refreshed)
    was_refreshed = any(each.plan.coverage is Coverage.WHOLE for each in later) or _shows_other_work(plan, state)
    return was_refreshed and not shows_work_of(plan, state)


def was_applied(attempt: Attempt, state: State) -> bool:
    """Whether its log or the state shows that the engine set to work on it."""
    plan, run = attempt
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
            if item.id != change.before_id:  # an old object proves nothing, since its replacement may be the lost one
                return True
        elif item and change.reason not in (Reason.TRIGGERED, Reason.REQUESTED):
            shown.add(update_in(state.attributes(item), change))
    return True if True in shown else None if shown == {None} else False


def shows_work_of(plan: Plan, state: State) -> bool:
    return any(shows_work_on(*pair, plan, state) for pair in plan.acting.items())


def _shows_other_work(plan: Plan, state: State) -> bool:
    idle = (pair for pair in plan.changes.items() if not pair[1].acts and pair[0] in state.objects)
    return plan.serial != state.serial and any(shows_work_on(*pair, plan, state) for pair in idle)


def shows_work_on(address: Address, change: Change, plan: Plan, state: State) -> bool:
    item = state.objects.get(address) or state.objects.get(change.moved_from or address)
    if change.action is Action.CREATE or item is None:
        return (item is None) != (change.action is Action.CREATE)
    if state.deposed.get(address, {}).keys() - plan.deposed.get(address, frozenset()):
        return True
    details, now = change.details(), state.attributes(item)
    if details and details.before is not None:
        return any(plain(value) != plain(now.get(name)) for name, value in details.before.items())
    if (is_as_found := has_printed_values(now, change, before=True)) is None:
        is_as_found = change.action in REPLACING and looks_generated(change.before_id)  # which would have changed
    return item.id != change.before_id or not is_as_found
