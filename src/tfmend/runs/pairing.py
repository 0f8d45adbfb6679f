"""Giving each run its plan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from tfmend.read.actions import Call, Event, Invocation
from tfmend.read.address import Address
from tfmend.read.log.run import Run, Verb
from tfmend.read.plan.plan import Action, Change, Coverage, Plan
from tfmend.read.state import State
from tfmend.runs.evidence import Apply
from tfmend.runs.matching import check_log, check_retry, fits
from tfmend.runs.unlogged_applies import may_have_preceded


def applies_of(plan: Plan | None, runs: Sequence[Run], state: State | None) -> list[Apply]:
    """An attempt for each run, oldest first. The given plan goes to the run that applied it; others bring theirs."""
    created = {address for run in runs for address, ops in run.operations.items() if ops[-1].verb is not Verb.UPDATE}
    for run in runs:
        check_log(run, plan, state, created)
    if not any(run.applied for run in runs):
        printed = next((_own_plan(run, state) for run in reversed(runs) if run.plan), None)
        return [Apply(chosen, None)] if (chosen := plan or printed) else []
    known = list(filter(None, (plan, *(run.plan for run in runs if run.applied))))

    def is_news(run: Run) -> bool:
        return not any(fits(each, run) for each in known)

    def may_have_gone_on(run: Run) -> bool:
        """Whether it may have gone on to apply after its log stops."""
        if run.plan is None or run.only_planned:
            return False
        return (run.plan.coverage is Coverage.FRAGMENT and is_news(run)) or (run is runs[-1] and not run.engine.version)

    own = _run_of(plan, [run for run in runs if run.applied or may_have_gone_on(run)]) if plan else None
    applies = [Apply(plan, None)] if plan and own is None else []
    for number, run in enumerate(runs):
        if run.applied or may_have_gone_on(run):
            applies.append(Apply(plan if plan and run is own else _own_plan(run, state), run))
        elif run.plan and is_news(run) and may_have_preceded(run.plan, runs[number:], state):
            applies.append(Apply(_own_plan(run, state), None))
    return applies


def _run_of(plan: Plan, runs: Sequence[Run]) -> Run | None:
    if fitting := [run for run in runs if fits(plan, run)]:
        return next((run for run in fitting if run.operations), fitting[0])
    for run in runs:
        check_retry(run, plan)
    return None


def _own_plan(run: Run, state: State | None) -> Plan:
    return replace(run.plan or _inferred_plan(run, state), saved_at=run.saved_at)


def _inferred_plan(run: Run, state: State | None) -> Plan:
    changes = {}
    for address, operations in run.operations.items():
        verbs = {operation.verb for operation in operations if not operation.deposed}
        old_id = next((operation.id for operation in operations if operation.verb is not Verb.CREATE), None)
        current = state.objects.get(address) if state else None
        if Verb.UPDATE in verbs:
            changes[address] = Change(Action.UPDATE, before_id=old_id)
        elif Verb.CREATE in verbs:
            outlived = current and not current.tainted and not operations[-1].finished
            had_one = len(operations) > 1 or outlived or (state and address in state.deposed)
            changes[address] = Change(Action.REPLACE if had_one else Action.CREATE, before_id=old_id)
        elif verbs:
            changes[address] = Change(Action.UNRECOGNISED, before_id=old_id)  # a delete, or half of a replacement
    return Plan(run.source, changes, Coverage.INFERRED, lists_no_ops=False, invocations=None, engine=run.engine)


def with_hindsight(applies: Sequence[Apply]) -> list[Apply]:
    """The attempts, where an inferred create is a replacement if a later run found a deposed object beside it."""
    if all(plan.coverage is not Coverage.INFERRED for plan, _ in applies):
        return list(applies)
    revised, deposed = [], set[Address]()
    for plan, run in reversed(applies):
        if plan.coverage is Coverage.INFERRED:
            twins = [each for each in deposed & plan.changes.keys() if plan.changes[each].action is Action.CREATE]
            plan = replace(plan, changes={**plan.changes, **dict.fromkeys(twins, Change(Action.REPLACE))})
        steps = list(run.steps()) if run else []
        deposed.update(address for address, each in steps if each.deposed)
        deposed.difference_update(address for address, each in steps if each.verb is Verb.CREATE)
        deposed.update(plan.deposed)
        revised.append(Apply(plan, run))
    return revised[::-1]


# MERGED: Giving each planned invocation of an action the call that the log shows for it.

VERBS = {
    **dict.fromkeys((Event.BEFORE_CREATE, Event.AFTER_CREATE), Verb.CREATE),
    **dict.fromkeys((Event.BEFORE_UPDATE, Event.AFTER_UPDATE), Verb.UPDATE),
    **dict.fromkeys((Event.BEFORE_DESTROY, Event.AFTER_DESTROY), Verb.DELETE),
}


def invocations_of(apply: Apply) -> Iterator[tuple[Invocation, Call | None]]:
    """Each invocation with its call, in the order in which they were to run. Plain output names no event."""
    plan, run = apply
    waiting: dict[tuple[Address, Address | None], list[Call]] = {}
    for call in run.calls if run else ():
        waiting.setdefault((call.action.resource, call.trigger), []).append(call)
    for planned in sorted(plan.invocations or (), key=lambda each: each.turn):
        calls = waiting.get((planned.action.resource, planned.trigger), [])
        if found := next((each for each in calls if _is_call_of(planned, each)), None):
            calls.remove(found)
            yield planned._replace(action=found.action, lacks_key=False), found
        else:
            yield planned, None
    yield from ((Invocation(*call[:3]), call) for calls in waiting.values() for call in calls)


def _is_call_of(planned: Invocation, call: Call) -> bool:
    same_event = None in (call.event, planned.event) or call.event is planned.event
    return same_event and (planned.lacks_key or planned.action == call.action)


def with_saved_changes(apply: Apply) -> Apply:
    """The attempt with the ends that a failed action kept out of the log, as it does from Terraform 1.16."""
    plan, run = apply
    if run is None or not run.calls:
        return apply
    made = {
        (planned.trigger, VERBS[planned.event])
        for planned, call in invocations_of(apply)
        if call and planned.event and planned.event.is_after
    }
    operations = {
        address: [structs.replace(each, finished=True) if (address, each.verb) in made else each for each in own]
        for address, own in run.operations.items()
    }
    return Apply(plan, replace(run, operations=operations))
