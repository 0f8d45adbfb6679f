"""Putting plans and runs in order."""

from collections.abc import Sequence

from tfmend.evidence.bundle import Attempt
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.matching import check_log, check_retry, fits
from tfmend.evidence.plan.model import Action, Change, Coverage, Plan
from tfmend.evidence.state import State


def attempts_of(plan: Plan | None, runs: Sequence[Run], state: State | None) -> list[Attempt]:
    """`runs` is oldest first. The given plan goes to the run that applied it; other runs bring their own."""
    for run in runs:
        check_log(run, plan, state, runs)
    applied = [run for run in runs if run.applied]
    if not applied:
        printed = next((run.plan for run in reversed(runs) if run.plan), None)
        chosen = plan or printed
        return [Attempt(chosen, None)] if chosen else []
    if runs[-1].plan and not runs[-1].applied and not runs[-1].only_planned and not runs[-1].engine.version:
        applied.append(runs[-1])  # it may have gone on to apply after the log stops
    attempts = [Attempt(run.plan or _inferred_plan(run, state), run) for run in applied]
    if plan is None:
        return attempts
    fitting = [index for index, run in enumerate(applied) if fits(plan, run)]
    if fitting:
        own = next((index for index in fitting if applied[index].operations), fitting[0])
        attempts[own] = Attempt(plan, applied[own])
        return attempts
    for run in applied:
        check_retry(run, plan)
    return [Attempt(plan, None), *attempts]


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
    return Plan(run.source, changes, Coverage.INFERRED, lists_no_ops=False, engine=run.engine)
