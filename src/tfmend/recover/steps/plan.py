"""Making a plan that has the lost replacements in it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from tfmend.core.findings import ToReplace
from tfmend.core.verdicts import Verdict
from tfmend.errors import StoppedError, TfmendError
from tfmend.failures.causes.classify import classify, errors_of
from tfmend.failures.causes.signatures import Signature
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.log.run import Run
from tfmend.read.plan.plan import Plan
from tfmend.recover.approval.verify import held_by, omitted, still_needed, stranded
from tfmend.recover.hidden_plan import with_variables
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import ApplyRemotely, MakePlan
from tfmend.recover.planning.planner import invoking
from tfmend.recover.planning.scope import left_out_beside
from tfmend.recover.planning.still_lost import Need, needs_of
from tfmend.recover.planning.variables import approved_plan
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.system.files import write_private
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.store import SavedRun

MAX_PLANS = 5


class UnreadablePlanError(TfmendError):
    """The engine made a plan that tfmend cannot read."""


class Planned(NamedTuple):
    saved: SavedPlan | None
    ending: Ending | None = None
    code: int = 0
    failures: Sequence[Signature] = ()


def plan_recovery(workspace: Workspace, job: Job, operation: MakePlan, so_far: Outcome) -> Outcome:
    """Plan the rest of the approved plan, with those of the replacements that are still to be made."""
    live, choices = so_far.live, job.choices
    if not is_anything_due(live, job, operation.replace):
        return so_far.ended(Ending.NOTHING_LEFT)
    stop_if_blocked(live, Activity.RECOVER, choices)
    due = still_to_replace(operation.replace, live, job)
    verdicts = {lost.address: lost.verdict for lost in live.findings.unfinished_replacements}
    pending = (address for address, verdict in verdicts.items() if verdict is Verdict.PENDING)
    wanted = (*(address for address in pending if address not in _left_out(live, choices)), *due)
    unfinished = {address: None if address in choices.include else verdicts.get(address) for address in wanted}
    if job.plan_file:
        write_private(job.plan_file, b"")  # the engine keeps its mode, and an older plan cannot pass for this one
    scratch, approved = workspace.writer.scratch, approved_plan(live.evidence)
    flags = with_variables(workspace.engine, scratch, live, operation.arguments, approved)
    first = MakePlan(tuple(due), flags, operation.serially)
    planned = make_plan(workspace, job, live, first, unfinished, widens=operation.is_targeted)
    if job.plan_file and planned.saved is None:
        job.plan_file.unlink(missing_ok=True)
    return replace(so_far, **planned._asdict())


def leave_to_the_service(_: Workspace, __: Job, ___: ApplyRemotely, ____: Outcome) -> Outcome:
    step = "`tfmend analyze` has the command that starts one. If it executes locally, set TF_FORCE_LOCAL_BACKEND=1."
    raise StoppedError("this workspace", "its runs may be remote, where tfmend cannot check a plan", step)


def still_to_replace(addresses: Iterable[Address], live: Incident, job: Job) -> dict[Address, Need]:
    """Those that have not been replaced yet, by their present addresses. Stops if one may have been."""
    left_out = _left_out(live, job.choices)
    wanted = (address for address in addresses if address not in left_out)
    found = needs_of(wanted, live.findings, live.evidence, job.choices.include, job.as_of)
    if doubtful := [address for address, standing in found.items() if standing is Need.UNKNOWN]:
        raise StoppedError(*messages.maybe_replaced(doubtful))
    return {address: standing for address, standing in found.items() if standing is not Need.DONE}


def _left_out(live: Incident, choices: Choices) -> set[Address]:
    return {*choices.exclude, *live.findings.left_alone.difference(choices.include)}


def is_anything_due(live: Incident, job: Job, addresses: Sequence[Address] = ()) -> bool:
    """Whether a plan is needed for any of those. With none named, all that is lost or included counts."""
    findings, choices = live.findings, job.choices
    every = (*(lost.address for lost in findings.to_hold), *choices.include)
    is_due = choices.finishes or findings.unfinished_updates or still_to_replace(addresses or every, live, job)
    return bool(is_due) or any(invoking(findings, choices))


def make_plan(
    workspace: Workspace,
    job: Job,
    live: Incident | None,
    operation: MakePlan,
    unfinished: ToReplace,
    widens: bool = False,
) -> Planned:
    """Plans again if the plan shows that a replacement is no longer needed, has moved, or does not come by itself.

    With `widens`, it also gains each dependent that its targeting would strand.
    """
    path = job.plan_file or workspace.writer.scratch / "plan"
    # The engine ignores an address from before a `moved` block, and over a tripped wire that plan would fail.
    moves = live.evidence.pending_moves if live and operation.replace else {}
    operation = structs.replace(operation, replace=tuple(moves.get(old, old) for old in operation.replace))
    for remaining in reversed(range(MAX_PLANS)):
        planned = _plan_once(workspace, job, operation.flags, path)
        if planned.saved is None:
            return planned
        plan = planned.saved.plan
        if _has_state_moved(workspace, live, plan):
            return Planned(None, Ending.STATE_MOVED)
        left_out = _stranded(plan, live) if widens and live else []
        mended = (
            mended_plan(operation, plan, required_of(plan, unfinished, live, job.choices), left_out)
            if remaining
            else None
        )
        if mended is None:
            break
        workspace.say(messages.planning_again(operation, mended))
        operation = structs.replace(mended, serially=bool(mended.replace) and plan.engine.has_replace_race)
    return planned


def _plan_once(workspace: Workspace, job: Job, flags: Sequence[str], path: Path) -> Planned:
    ended = job.display.plan(workspace.engine, flags, path)
    code = 1 if ended.code in (0, 2) else ended.code
    if ended.interrupted:
        return Planned(None, Ending.INTERRUPTED, code)
    if ended.code not in (0, 2) or not (path.exists() and path.stat().st_size):
        # A refresh can be throttled too. The commands that retry keep the plan's output.
        run = SavedRun(workspace.writer.scratch).run() if ended.code == 1 and job.retries.most else None
        return Planned(None, Ending.PLAN_FAILED, code, failures_of(run) if run else ())
    try:
        return Planned(saved_plan(path, workspace.engine))
    except TfmendError as error:
        raise UnreadablePlanError(error.source, error.problem, error.next_step) from None


def failures_of(run: Run) -> list[Signature]:
    return list(map(classify, errors_of(run)))


def _has_state_moved(workspace: Workspace, live: Incident | None, plan: Plan) -> bool:
    """Whether the plan is of another state than the one that its flags were worked out from."""
    state = live.evidence.state if live else None
    if state is None:
        return plan.removes_note and not workspace.selection.state
    serial = workspace.pull().serial if plan.serial is None else plan.serial  # an encrypted plan shows none
    return (serial or 0) != (state.serial or 0)


def _stranded(plan: Plan, live: Incident) -> list[Address]:
    left_out = stranded(plan, live.evidence)
    return left_out and [*left_out, *left_out_beside(left_out, plan.changes, live.findings, live.evidence)]


def required_of(plan: Plan, unfinished: ToReplace, live: Incident | None, choices: Choices) -> ToReplace:
    """Those that the plan must replace, once it is judged as the next plan."""
    if live is None or not any(unfinished.values()):
        return unfinished
    live = live.accepting(choices.to_accept)
    return still_needed(unfinished, plan, live.evidence, live.findings)


# MERGED: The -replace and -target flags that a new plan turns out to need.


def mended_plan(operation: MakePlan, plan: Plan, unfinished: ToReplace, stranded: Iterable[Address]) -> MakePlan | None:
    """The operation to plan again with. None if `operation`, which made that plan, was right."""
    moved, flagged = plan.moves, set(operation.replace)
    if not moved.keys().isdisjoint(moved.values()):  # in a chain of moves, an address does not say which is meant
        moved = {}
    missing = {each.address for each in omitted(plan, held_by(plan, unfinished))}
    wanted = [moved.get(each, each) for each in unfinished if each in missing or {each, moved.get(each)} & flagged]
    targets = [flag for each in stranded if (flag := f"-target={each}") not in operation.arguments]
    if set(wanted) == flagged and not targets:
        return None
    return structs.replace(operation, replace=tuple(wanted), arguments=(*operation.arguments, *targets))
