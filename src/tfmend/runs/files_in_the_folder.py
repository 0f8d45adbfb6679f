"""Tying in the files that merely lie in a folder. Nobody has said that they belong together, or are recent."""

from collections.abc import Sequence
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.log.builder import join_runs
from tfmend.read.log.run import Log, Run, Verb
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.state import State
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import looks_generated
from tfmend.runs.matching import check_lineage, fits, predates, runs_of
from tfmend.runs.pairing import applies_of
from tfmend.runs.unlogged_applies import may_have_preceded

CLOCK_SLACK = 1.0
"""Seconds. Unpacking an artifact writes a plan and its log in any order."""


class Tied(NamedTuple):
    sequences: list[list[Apply]]
    """Each is oldest first."""
    left_out: list[TfmendError]


def tie_in(plans: Sequence[Plan], logs: Sequence[Log], unit: str | None, state: State | None) -> Tied:
    tied = Tied([], [])
    unpaired = _of_this_state(plans, state, tied.left_out)
    by_log: list[list[Run]] = []
    for log in logs:
        try:
            by_log.append(join_runs(runs_of(log, unit, unpaired[-1] if unpaired else None, state)))
        except TfmendError as error:
            tied.left_out.append(error)
    planning = [runs for runs in by_log if not any(run.applied for run in runs)]
    applying = [runs for runs in by_log if any(run.applied for run in runs)]
    own_plans = _plans_by_log(unpaired, applying, state)
    for number, runs in reversed(list(enumerate(applying))):
        plan = own_plans.get(number)
        if _add(tied, plan, runs if plan else _after_its_planning(runs, planning), state):
            unpaired = [each for each in unpaired if each is not plan]
    tied.sequences.extend([Apply(plan, None)] for plan in unpaired)
    for runs in reversed(planning):
        _add_planning(tied, runs, state)
    return tied


def _plans_by_log(plans: Sequence[Plan], logs: Sequence[Sequence[Run]], state: State | None) -> dict[int, Plan]:
    """The plan that each log applied. Both are oldest first, and the first run to do a plan's work makes it stale."""
    found: dict[int, Plan] = {}
    for plan in reversed(plans):
        claims = [
            ((Verb.DELETE, True) not in _ids(plan, run), not run.operations, number)
            for number, runs in enumerate(logs)
            for run in runs
            if number not in found and _applied(plan, run, state)
        ]
        if claims:
            found[min(claims)[-1]] = plan
    return found


def _add(tied: Tied, plan: Plan | None, runs: Sequence[Run], state: State | None) -> bool:
    try:
        tied.sequences.append(applies_of(plan, runs, state))
    except TfmendError as error:
        tied.left_out.append(error)
        return False
    return True


def _add_planning(tied: Tied, runs: Sequence[Run], state: State | None) -> None:
    """Add a log that stops in or after its plan, since it may be the start of an apply's."""
    last = runs[-1]
    if last.plan is None:
        cut = Plan(last.source, {}, Coverage.FRAGMENT, lists_no_ops=False, saved_at=last.saved_at)
        tied.sequences.append([Apply(cut, None)])
        return
    if any(fits(each.plan, last) for sequence in tied.sequences for each in sequence):
        return
    others = (each.run for sequence in tied.sequences for each in sequence if each.run)
    later = [run for run in others if (run.saved_at or 0) > (last.saved_at or 0) - CLOCK_SLACK]
    if last.only_planned and any(tied.sequences) and not may_have_preceded(last.plan, later, state):
        tied.left_out.append(TfmendError(last.source, "it only plans, and no run applied that plan", ""))
    else:
        _add(tied, None, runs, state)


def _of_this_state(plans: Sequence[Plan], state: State | None, left_out: list[TfmendError]) -> list[Plan]:
    """The plans that were made from this state, oldest first."""
    kept = []
    for plan in sorted(plans, key=lambda each: each.saved_at or 0):
        try:
            if state:
                check_lineage(plan, state, [Apply(each, None) for each in plans])
            kept.append(plan)
        except TfmendError as error:
            whose = f", which is in workspace {plan.workspace}" if plan.workspace else ""
            left_out.append(TfmendError(plan.source, f"{error.source} is not its state{whose}", error.next_step))
    return kept


def _applied(plan: Plan, run: Run, state: State | None) -> bool:
    """Whether the run applied the plan. Releases look alike, so an older log needs more than the right shape."""
    if not run.applied or not fits(plan, run):
        return False
    ids, is_older = _ids(plan, run), (run.saved_at or 0) < (plan.saved_at or 0)
    if is_older and ((Verb.CREATE, True) in ids or (state and run.saved_state and predates(state, plan, run))):
        return False
    return (Verb.DELETE, True) in ids or (run.saved_at or 0) > (plan.saved_at or 0) - CLOCK_SLACK


def _ids(plan: Plan, run: Run) -> set[tuple[Verb, bool]]:
    """The verb of each step that shows a generated id, and whether that is the id that the plan saw."""
    return {
        (each.verb, each.id == change.before_id)
        for address, each in run.steps()
        if looks_generated(each.id) and (change := plan.changes.get(address)) and not each.deposed
    }


def _after_its_planning(runs: list[Run], planning: Sequence[list[Run]]) -> list[Run]:
    """The runs, joined to the output of their `plan` if that lies in a file of its own."""
    for earlier in reversed(planning):
        printed = earlier[-1].plan
        if printed and not runs[0].plan and fits(printed, runs[0]):
            return join_runs([earlier[-1], *runs])
    return runs
