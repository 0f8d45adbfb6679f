"""Making a plan that has the lost replacements in it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of
from tfmend.causes.signatures import Signature
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.log.model import Run
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import ApplyRemotely, MakePlan
from tfmend.recovery.policy import Activity
from tfmend.recovery.replanning import mended_plan
from tfmend.recovery.scope import left_out_beside
from tfmend.recovery.unpaid import StillOwed, standings
from tfmend.recovery.variables import approved_plan
from tfmend.recovery.verification import still_owed, stranded
from tfmend.report import messages
from tfmend.sources.files import write_private
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.store import KeptRun
from tfmend.verdicts.findings import Owed
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.incident import Incident
from tfmend.workflows.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.workflows.variables import with_variables
from tfmend.workflows.workspace import Workspace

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
    verdicts = {lost.address: lost.verdict for lost in live.findings.owed}
    pending = (address for address, verdict in verdicts.items() if verdict is Verdict.PENDING)
    wanted = (*(address for address in pending if address not in _left_out(live, choices)), *due)
    owed = {address: None if address in choices.include else verdicts.get(address) for address in wanted}
    if job.plan_file:
        write_private(job.plan_file, b"")  # the engine keeps its mode, and an older plan cannot pass for this one
    scratch, approved = workspace.writer.scratch, approved_plan(live.evidence)
    flags = with_variables(workspace.engine, scratch, live, operation.arguments, approved)
    first = MakePlan(tuple(due), flags, operation.serially)
    planned = make_plan(workspace, job, live, first, owed, widens=operation.is_targeted)
    if job.plan_file and planned.saved is None:
        job.plan_file.unlink(missing_ok=True)
    return replace(so_far, **planned._asdict())


def leave_to_the_service(_: Workspace, __: Job, ___: ApplyRemotely, ____: Outcome) -> Outcome:
    step = "`tfmend analyze` has the command that starts one. If it executes locally, set TF_FORCE_LOCAL_BACKEND=1."
    raise StoppedError("this workspace", "its runs may be remote, where tfmend cannot check a plan", step)


def still_to_replace(addresses: Iterable[Address], live: Incident, job: Job) -> dict[Address, StillOwed]:
    """Those that have not been replaced yet, by their present addresses. Stops if one may have been."""
    left_out = _left_out(live, job.choices)
    wanted = (address for address in addresses if address not in left_out)
    found = standings(wanted, live.findings, live.evidence, job.choices.include, job.as_of)
    if doubtful := [address for address, standing in found.items() if standing is StillOwed.IN_DOUBT]:
        raise StoppedError(*messages.maybe_paid(doubtful))
    return {address: standing for address, standing in found.items() if standing is not StillOwed.PAID}


def _left_out(live: Incident, choices: Choices) -> set[Address]:
    return {*choices.exclude, *live.findings.left_alone.difference(choices.include)}


def is_anything_due(live: Incident, job: Job, addresses: Sequence[Address] = ()) -> bool:
    """Whether a plan is needed for any of those. With none named, all that is lost or included counts."""
    findings, choices = live.findings, job.choices
    every = (*(lost.address for lost in findings.to_hold), *choices.include)
    is_due = choices.finishes or findings.owed_updates or still_to_replace(addresses or every, live, job)
    return bool(is_due) or any(invoking(findings, choices))


def make_plan(
    workspace: Workspace, job: Job, live: Incident | None, operation: MakePlan, owed: Owed, widens: bool = False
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
        mended = mended_plan(operation, plan, owed_by(plan, owed, live, job.choices), left_out) if remaining else None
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
        run = KeptRun(workspace.writer.scratch).run() if ended.code == 1 and job.retries.most else None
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


def owed_by(plan: Plan, owed: Owed, live: Incident | None, choices: Choices) -> Owed:
    """Those that the plan must replace, once it is judged as the next plan."""
    if live is None or not any(owed.values()):
        return owed
    live = live.forgiving(choices.forgive)
    return still_owed(owed, plan, live.evidence, live.findings)
