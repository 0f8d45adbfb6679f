"""Whether the backend lacks what a run did."""

from collections.abc import Iterator

from tfmend.address import Address
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.formats import ERRORED_STATE
from tfmend.evidence.log.model import LoggedStep, Run, Verb
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.evidence.values import value_at
from tfmend.timeline.records import Evidence


def unsaved_state(evidence: Evidence) -> Iterator[Leftover]:
    state, backend = evidence.state, evidence.stale_backend
    if state and backend:
        facts = (state.source, backend.source, state.serial, backend.serial)
        if backend.serial is None:
            yield Leftover(Situation.STATE_NOT_COMPARABLE, facts=facts)
        elif (state.serial or 0) > backend.serial or backend.is_unwritten:
            yield Leftover(Situation.STATE_AHEAD, handle=state.source, facts=facts)
        else:
            yield Leftover(Situation.STATE_FORKED, facts=facts)
    elif state and state.source.endswith(ERRORED_STATE):
        yield Leftover(Situation.BACKEND_NOT_SEEN, facts=(state.source,))
    elif not evidence.is_settled and _last_write_is_missing(evidence):
        yield Leftover(Situation.STATE_NOT_FOUND)


def _last_write_is_missing(evidence: Evidence) -> bool:
    for plan, run in reversed(evidence.attempts):
        if run:
            failed = run.state_write_failed and not run.state_recovered
            return failed and not (evidence.state and _holds_work_of(plan, run, evidence.state))
    return False


def _holds_work_of(plan: Plan, run: Run, state: State) -> bool:
    """Whether the state has been pushed since the run failed to save it. A snapshot from halfway does not count."""
    finished = ((address, each) for address, ops in run.operations.items() for each in ops if each.finished)
    return {_shows(state, plan, *each) for each in finished} - {None} == {True}


def _shows(state: State, plan: Plan, address: Address, operation: LoggedStep) -> bool | None:
    """None when state would look the same either way."""
    item, change = state.objects.get(address), plan.changes.get(address)
    if operation.verb is Verb.CREATE:
        if item is None:
            return False
        return None if operation.id == (change.before_id if change else None) else operation.id in (None, item.id)
    details = change.details() if change and operation.verb is Verb.UPDATE else None
    delta = next((each for each in details.deltas if each.known and not each.cosmetic), None) if details else None
    return value_at(state.attributes(item), delta.path) != delta.before if item and delta else None
