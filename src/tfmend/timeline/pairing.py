"""Giving each run its plan."""

from collections.abc import Sequence
from dataclasses import replace

from tfmend.address import Address
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.plan.model import Action, Change, Coverage, Plan
from tfmend.evidence.state import State
from tfmend.timeline.matching import check_log, check_retry, fits
from tfmend.timeline.records import Attempt
from tfmend.timeline.unapplied import may_have_preceded


def attempts_of(plan: Plan | None, runs: Sequence[Run], state: State | None) -> list[Attempt]:
    """An attempt for each run, oldest first. The given plan goes to the run that applied it; others bring theirs."""
    created = {address for run in runs for address, ops in run.operations.items() if ops[-1].verb is not Verb.UPDATE}
    for run in runs:
        check_log(run, plan, state, created)
    if not any(run.applied for run in runs):
        printed = next((_own_plan(run, state) for run in reversed(runs) if run.plan), None)
        return [Attempt(chosen, None)] if (chosen := plan or printed) else []
    known = list(filter(None, (plan, *(run.plan for run in runs if run.applied))))

    def is_news(run: Run) -> bool:
        return not any(fits(each, run) for each in known)

    def may_have_gone_on(run: Run) -> bool:
        """Whether it may have gone on to apply after its log stops."""
        if run.plan is None or run.only_planned:
            return False
        return (run.plan.coverage is Coverage.FRAGMENT and is_news(run)) or (run is runs[-1] and not run.engine.version)

    own = _run_of(plan, [run for run in runs if run.applied or may_have_gone_on(run)]) if plan else None
    attempts = [Attempt(plan, None)] if plan and own is None else []
    for number, run in enumerate(runs):
        if run.applied or may_have_gone_on(run):
            attempts.append(Attempt(plan if plan and run is own else _own_plan(run, state), run))
        elif run.plan and is_news(run) and may_have_preceded(run.plan, runs[number:], state):
            attempts.append(Attempt(_own_plan(run, state), None))
    return attempts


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


def with_hindsight(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts, where an inferred create is a replacement if a later run found a deposed object beside it."""
    if all(plan.coverage is not Coverage.INFERRED for plan, _ in attempts):
        return list(attempts)
    revised, deposed = [], set[Address]()
    for plan, run in reversed(attempts):
        if plan.coverage is Coverage.INFERRED:
            twins = [each for each in deposed & plan.changes.keys() if plan.changes[each].action is Action.CREATE]
            plan = replace(plan, changes={**plan.changes, **dict.fromkeys(twins, Change(Action.REPLACE))})
        steps = list(run.steps()) if run else []
        deposed.update(address for address, each in steps if each.deposed)
        deposed.difference_update(address for address, each in steps if each.verb is Verb.CREATE)
        deposed.update(plan.deposed)
        revised.append(Attempt(plan, run))
    return revised[::-1]
