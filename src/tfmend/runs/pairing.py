"""Pairing what was planned with what a log shows: each run with its plan, and each planned action with its call.

Given `--plan tfplan --log apply.log --log retry.log`, the first run gets the saved plan. The retry gets the plan that
its own log printed, or if it printed none, a plan that is inferred from its steps.
"""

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

VERBS = {
    **dict.fromkeys((Event.BEFORE_CREATE, Event.AFTER_CREATE), Verb.CREATE),
    **dict.fromkeys((Event.BEFORE_UPDATE, Event.AFTER_UPDATE), Verb.UPDATE),
    **dict.fromkeys((Event.BEFORE_DESTROY, Event.AFTER_DESTROY), Verb.DELETE),
}
"""The step of a resource's change that each event of an action_trigger belongs to."""


def applies_of(plan: Plan | None, runs: Sequence[Run], state: State | None) -> list[Apply]:
    """An `Apply` for each run that applied something, oldest first.

    The given plan goes to the run that applied it, and every other run brings its own. A plan that may have been
    applied with no log becomes an `Apply` with no run.
    """
    created = {
        address for run in runs for address, steps in run.operations.items() if steps[-1].verb is not Verb.UPDATE
    }
    for run in runs:
        check_log(run, plan, state, created)
    if not any(run.applied for run in runs):
        printed = next((_own_plan(run, state) for run in reversed(runs) if run.plan), None)
        return [Apply(chosen, None)] if (chosen := plan or printed) else []
    known = list(filter(None, (plan, *(run.plan for run in runs if run.applied))))

    def has_another_plan(run: Run) -> bool:
        return not any(fits(known_plan, run) for known_plan in known)

    def may_have_gone_on(run: Run) -> bool:
        """Whether the run may have gone on to apply after its log stops."""
        if run.plan is None or run.only_planned:
            return False
        return (run.plan.coverage is Coverage.FRAGMENT and has_another_plan(run)) or (
            run is runs[-1] and not run.engine.version
        )

    its_run = _run_of(plan, [run for run in runs if run.applied or may_have_gone_on(run)]) if plan else None
    applies = [Apply(plan, None)] if plan and its_run is None else []
    for number, run in enumerate(runs):
        if run.applied or may_have_gone_on(run):
            applies.append(Apply(plan if plan and run is its_run else _own_plan(run, state), run))
        elif run.plan and has_another_plan(run) and may_have_preceded(run.plan, runs[number:], state):
            applies.append(Apply(_own_plan(run, state), None))
    return applies


def _run_of(plan: Plan, runs: Sequence[Run]) -> Run | None:
    """The run that applied the plan. None if all the runs are retries that came after it."""
    if fitting := [run for run in runs if fits(plan, run)]:
        return next((run for run in fitting if run.operations), fitting[0])
    for run in runs:
        check_retry(run, plan)
    return None


def _own_plan(run: Run, state: State | None) -> Plan:
    """The plan that the run printed, or else one that is inferred from its steps."""
    return replace(run.plan or _inferred_plan(run, state), saved_at=run.saved_at)


def _inferred_plan(run: Run, state: State | None) -> Plan:
    """A plan of just the steps that the log shows. It lacks every change that never began."""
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
    """The applies, where an inferred create becomes a replacement if a later run found a deposed object there."""
    if all(plan.coverage is not Coverage.INFERRED for plan, _ in applies):
        return list(applies)
    revised, deposed = [], set[Address]()
    for plan, run in reversed(applies):
        if plan.coverage is Coverage.INFERRED:
            twins = [
                address for address in deposed & plan.changes.keys() if plan.changes[address].action is Action.CREATE
            ]
            plan = replace(plan, changes={**plan.changes, **dict.fromkeys(twins, Change(Action.REPLACE))})
        steps = list(run.steps()) if run else []
        deposed.update(address for address, step in steps if step.deposed)
        deposed.difference_update(address for address, step in steps if step.verb is Verb.CREATE)
        deposed.update(plan.deposed)
        revised.append(Apply(plan, run))
    return revised[::-1]


# Pairing the planned actions with the calls in the log.


def invocations_of(apply: Apply) -> Iterator[tuple[Invocation, Call | None]]:
    """Each planned invocation of an action, with the call that the log shows for it, in the order of running.

    A call that the plan does not list comes last, with an invocation made up for it.
    """
    plan, run = apply
    waiting: dict[tuple[Address, Address | None], list[Call]] = {}
    for call in run.calls if run else ():
        waiting.setdefault((call.action.resource, call.trigger), []).append(call)
    for planned in sorted(plan.invocations or (), key=lambda invocation: invocation.turn):
        calls = waiting.get((planned.action.resource, planned.trigger), [])
        if its_call := next((call for call in calls if _is_call_of(planned, call)), None):
            calls.remove(its_call)
            yield planned._replace(action=its_call.action, lacks_key=False), its_call
        else:
            yield planned, None
    yield from ((Invocation(*call[:3]), call) for calls in waiting.values() for call in calls)


def _is_call_of(planned: Invocation, call: Call) -> bool:
    """Whether the logged call can be that of the planned invocation. A log without -json names no event."""
    same_event = None in (call.event, planned.event) or call.event is planned.event
    return same_event and (planned.lacks_key or planned.action == call.action)


def with_saved_changes(apply: Apply) -> Apply:
    """The apply, with each step marked as finished if its after_ action was called.

    From Terraform 1.16, a failed action keeps the line that ends its resource's step out of the log.
    """
    plan, run = apply
    if run is None or not run.calls:
        return apply
    made = {
        (planned.trigger, VERBS[planned.event])
        for planned, call in invocations_of(apply)
        if call and planned.event and planned.event.is_after
    }
    operations = {
        address: [structs.replace(step, finished=True) if (address, step.verb) in made else step for step in steps]
        for address, steps in run.operations.items()
    }
    return Apply(plan, replace(run, operations=operations))
