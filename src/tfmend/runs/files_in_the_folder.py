"""Pairing the plans and logs that tfmend finds in a folder, when the user names none.

Nobody has said that these files belong together, or that they are recent: `tfplan` may be from today and `apply.log`
from last month. So a file that does not fit is left out with a reason, where a named one would be an error.
"""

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
"""Seconds by which a log may look older than its plan, since unpacking an artifact writes them in any order."""


class PairedFiles(NamedTuple):
    """The applies that the folder's files make up."""

    sequences: list[list[Apply]]
    """One list for each log, and for each plan with no log. Each list is oldest first."""
    left_out: list[TfmendError]
    """Why each file that does not fit was left out."""


def pair_found_files(plans: Sequence[Plan], logs: Sequence[Log], unit: str | None, state: State | None) -> PairedFiles:
    """Give each log the plan that it applied, if that is there, and leave out the files of other states."""
    tied = PairedFiles([], [])
    unpaired = _of_this_state(plans, state, tied.left_out)
    by_log: list[list[Run]] = []
    for log in logs:
        try:
            by_log.append(join_runs(runs_of(log, unit, unpaired[-1] if unpaired else None, state)))
        except TfmendError as error:
            tied.left_out.append(error)
    planning = [runs for runs in by_log if not any(run.applied for run in runs)]
    applying = [runs for runs in by_log if any(run.applied for run in runs)]
    plan_by_log = _plans_by_log(unpaired, applying, state)
    for number, runs in reversed(list(enumerate(applying))):
        plan = plan_by_log.get(number)
        if _add(tied, plan, runs if plan else _after_its_planning(runs, planning), state):
            unpaired = [other for other in unpaired if other is not plan]
    tied.sequences.extend([Apply(plan, None)] for plan in unpaired)
    for runs in reversed(planning):
        _add_planning(tied, runs, state)
    return tied


def _plans_by_log(plans: Sequence[Plan], logs: Sequence[Sequence[Run]], state: State | None) -> dict[int, Plan]:
    """The plan that each log applied, by the log's position. Plans and logs are oldest first.

    If several runs fit a plan, the best is one that destroyed an object which the plan saw, then one that took any
    step, and then the oldest, since the first run to do a plan's work makes the plan stale.
    """
    by_log: dict[int, Plan] = {}
    for plan in reversed(plans):
        claims = [
            ((Verb.DELETE, True) not in _ids(plan, run), not run.operations, number)
            for number, runs in enumerate(logs)
            for run in runs
            if number not in by_log and _applied(plan, run, state)
        ]
        if claims:
            by_log[min(claims)[-1]] = plan
    return by_log


def _add(tied: PairedFiles, plan: Plan | None, runs: Sequence[Run], state: State | None) -> bool:
    """Add the applies of one log, or else the reason to leave it out. Returns whether they were added."""
    try:
        tied.sequences.append(applies_of(plan, runs, state))
    except TfmendError as error:
        tied.left_out.append(error)
        return False
    return True


def _add_planning(tied: PairedFiles, runs: Sequence[Run], state: State | None) -> None:
    """Add a log that stops in or just after its plan, since it may be the start of an apply's log."""
    last = runs[-1]
    if last.plan is None:
        cut = Plan(last.source, {}, Coverage.FRAGMENT, lists_no_ops=False, saved_at=last.saved_at)
        tied.sequences.append([Apply(cut, None)])
        return
    if any(fits(apply.plan, last) for sequence in tied.sequences for apply in sequence):
        return
    others = (apply.run for sequence in tied.sequences for apply in sequence if apply.run)
    later = [run for run in others if (run.saved_at or 0) > (last.saved_at or 0) - CLOCK_SLACK]
    if last.only_planned and any(tied.sequences) and not may_have_preceded(last.plan, later, state):
        tied.left_out.append(TfmendError(last.source, "it only plans, and no run applied that plan", ""))
    else:
        _add(tied, None, runs, state)


def _of_this_state(plans: Sequence[Plan], state: State | None, left_out: list[TfmendError]) -> list[Plan]:
    """The plans that were made from this state, oldest first."""
    kept = []
    for plan in sorted(plans, key=lambda plan: plan.saved_at or 0):
        try:
            if state:
                check_lineage(plan, state, [Apply(other, None) for other in plans])
            kept.append(plan)
        except TfmendError as error:
            whose = f", which is in workspace {plan.workspace}" if plan.workspace else ""
            left_out.append(
                TfmendError(plan.source, f"it does not go with the state in {error.source}{whose}", error.next_step)
            )
    return kept


def _applied(plan: Plan, run: Run, state: State | None) -> bool:
    """Whether the run applied the plan. Releases look alike, so a log older than the plan must also match by an id."""
    if not run.applied or not fits(plan, run):
        return False
    ids, is_older = _ids(plan, run), (run.saved_at or 0) < (plan.saved_at or 0)
    if is_older and ((Verb.CREATE, True) in ids or (state and run.saved_state and predates(state, plan, run))):
        return False
    return (Verb.DELETE, True) in ids or (run.saved_at or 0) > (plan.saved_at or 0) - CLOCK_SLACK


def _ids(plan: Plan, run: Run) -> set[tuple[Verb, bool]]:
    """The verb of each step that shows a generated id, and whether that is the id that the plan saw."""
    return {
        (step.verb, step.id == change.before_id)
        for address, step in run.steps()
        if looks_generated(step.id) and (change := plan.changes.get(address)) and not step.deposed
    }


def _after_its_planning(runs: list[Run], planning: Sequence[list[Run]]) -> list[Run]:
    """The runs, joined to the output of their `terraform plan` if that is in a log file of its own."""
    for earlier in reversed(planning):
        printed = earlier[-1].plan
        if printed and not runs[0].plan and fits(printed, runs[0]):
            return join_runs([earlier[-1], *runs])
    return runs
