"""The plan step: making a new plan that holds the rest of the approved plan and the lost replacements."""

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
from tfmend.read.tripwires import CREATED, tripped, wire_of
from tfmend.recover.approval.verify import in_scope_of, omitted_replacements, still_needed, stranded_dependents
from tfmend.recover.hidden_plan import with_variables
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import ApplyRemotely, MakePlan
from tfmend.recover.planning.planner import invoking
from tfmend.recover.planning.scope import further_targets
from tfmend.recover.planning.still_lost import Need, needs_of
from tfmend.recover.planning.variables import approved_plan
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.system.files import write_private
from tfmend.system.generated import IMPORTS_FILE, generated_file
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.store import SavedRun

MAX_PLANS = 5


class UnreadablePlanError(TfmendError):
    """The engine made a plan that tfmend cannot read."""


class Planned(NamedTuple):
    """The result of planning. If `saved` is None, the other fields say why there is no plan."""

    saved: SavedPlan | None
    ending: Ending | None = None
    code: int = 0
    failures: Sequence[Signature] = ()


def plan_recovery(workspace: Workspace, job: Job, operation: MakePlan, so_far: Outcome) -> Outcome:
    """Plan the rest of the approved plan, with -replace for each of the operation's instances that still needs it."""
    live, choices = so_far.live, job.choices
    if not is_anything_due(live, job, operation.replace):
        return so_far.ended(Ending.NOTHING_LEFT)
    stop_if_blocked(live, Activity.RECOVER, choices)
    due = still_to_replace(operation.replace, live, job)
    verdicts = {lost.address: lost.verdict for lost in live.findings.unfinished_replacements}
    pending = (address for address, verdict in verdicts.items() if verdict is Verdict.PENDING)
    wanted = (*(address for address in pending if address not in _not_to_replace(live, choices)), *due)
    to_replace = {address: None if address in choices.include else verdicts.get(address) for address in wanted}
    if job.plan_file:
        # An empty private file: the engine keeps the file's mode, and an older plan cannot be mistaken for this one.
        write_private(job.plan_file, b"")
    scratch, approved = workspace.writer.scratch, approved_plan(live.evidence)
    flags = with_variables(workspace.engine, scratch, live, operation.arguments, approved)
    first = MakePlan(tuple(due), flags, operation.serially)
    with generated_file(workspace.engine.folder / IMPORTS_FILE, "".join(f"{block}\n" for block in job.imports)):
        planned = make_plan(workspace, job, live, first, to_replace, widens=operation.is_targeted)
    if job.plan_file and planned.saved is None:
        job.plan_file.unlink(missing_ok=True)
    return replace(so_far, **planned._asdict())


def make_plan(
    workspace: Workspace,
    job: Job,
    live: Incident | None,
    operation: MakePlan,
    to_replace: ToReplace,
    widens: bool = False,
) -> Planned:
    """Plan, and plan again with other flags for as long as the plan shows that its flags were wrong.

    An instance of `to_replace` may turn out to need no replacement, to have moved, or to need a -replace after all.
    With `widens`, a targeted plan also gets a -target for each dependent that it would leave out.
    """
    path = job.plan_file or workspace.writer.scratch / "plan"
    # Use the addresses after any `moved` blocks. The engine ignores a -replace of an old address, and if the
    # instance's tripwire has tripped, that plan would then fail.
    moves = live.evidence.pending_moves if live and operation.replace else {}
    operation = structs.replace(operation, replace=tuple(moves.get(old, old) for old in operation.replace))
    for remaining in reversed(range(MAX_PLANS)):
        planned = _plan_once(workspace, job, (*operation.flags, *_wire_flags(operation, live)), path)
        if planned.saved is None:
            return planned
        plan = planned.saved.plan
        if _has_state_moved(workspace, live, plan):
            return Planned(None, Ending.STATE_MOVED)
        left_out = _to_add_as_targets(plan, live) if widens and live else []
        corrected = (
            _corrected_operation(operation, plan, required_of(plan, to_replace, live, job.choices), left_out)
            if remaining
            else None
        )
        if corrected is None:
            break
        workspace.say(messages.planning_again(operation, corrected))
        operation = structs.replace(corrected, serially=bool(corrected.replace) and plan.engine.has_replace_race)
    return planned


def leave_to_the_service(_: Workspace, __: Job, ___: ApplyRemotely, ____: Outcome) -> Outcome:
    """Stop, since tfmend cannot check a plan that a service such as HCP Terraform makes and applies."""
    step = "`tfmend analyze` has the command that starts one. If it executes locally, set TF_FORCE_LOCAL_BACKEND=1."
    raise StoppedError("this workspace", "it may run remotely, where tfmend cannot check a plan", step)


def still_to_replace(addresses: Iterable[Address], live: Incident, job: Job) -> dict[Address, Need]:
    """The instances among `addresses` that are not replaced yet, by their present addresses.

    Raises StoppedError if tfmend cannot tell for one of them, since it must not be replaced twice.
    """
    left_out = _not_to_replace(live, job.choices)
    wanted = (address for address in addresses if address not in left_out)
    needs = needs_of(wanted, live.findings, live.evidence, job.choices.include, job.as_of)
    if unknown := [address for address, need in needs.items() if need is Need.UNKNOWN]:
        raise StoppedError(*messages.maybe_replaced(unknown))
    return {address: need for address, need in needs.items() if need is not Need.DONE}


def is_anything_due(live: Incident, job: Job, addresses: Sequence[Address] = ()) -> bool:
    """Whether there is a reason to plan: an approved plan to finish, or a replacement, update or action to make.

    Of the replacements, only `addresses` count. If that is empty, all that are lost or included count.
    """
    findings, choices = live.findings, job.choices
    every = (*(lost.address for lost in findings.required_replacements), *choices.include)
    is_due = choices.finishes or findings.unfinished_updates or still_to_replace(addresses or every, live, job)
    return bool(is_due) or any(invoking(findings, choices))


def required_of(plan: Plan, to_replace: ToReplace, live: Incident | None, choices: Choices) -> ToReplace:
    """The instances of `to_replace` that this plan must replace: those that are still needed and not being accepted."""
    if live is None or not any(to_replace.values()):
        return to_replace
    live = live.accepting(choices.to_accept)
    return still_needed(to_replace, plan, live.evidence, live.findings)


def failures_of(run: Run) -> list[Signature]:
    """The known cause of each error in a run."""
    return list(map(classify, errors_of(run)))


def _not_to_replace(live: Incident, choices: Choices) -> set[Address]:
    """The instances that --exclude names, and the inferred losses that --include does not name."""
    return {*choices.exclude, *live.findings.left_alone.difference(choices.include)}


def _wire_flags(operation: MakePlan, live: Incident | None) -> list[str]:
    """A -replace for the tripped tripwire of each instance that is replaced.

    A wire notices a replacement by the new id. If the provider plans the very same id, the wire would refuse the plan.
    """
    state = live.evidence.state if live and operation.replace else None
    wires = (wire_of(address, CREATED) for address in (tripped(state) if state else ()) if address in operation.replace)
    return [f"-replace={wire}" for wire in wires]


def _plan_once(workspace: Workspace, job: Job, flags: Sequence[str], path: Path) -> Planned:
    ended = job.display.plan(workspace.engine, flags, path)
    code = 1 if ended.code in (0, 2) else ended.code
    if ended.interrupted:
        return Planned(None, Ending.INTERRUPTED, code)
    if ended.code not in (0, 2) or not (path.exists() and path.stat().st_size):
        # A plan's refresh can be throttled too, so look for the cause. The commands that retry save the plan's output.
        run = SavedRun(workspace.writer.scratch).run() if ended.code == 1 and job.retries.most else None
        return Planned(None, Ending.PLAN_FAILED, code, failures_of(run) if run else ())
    try:
        return Planned(saved_plan(path, workspace.engine))
    except TfmendError as error:
        raise UnreadablePlanError(error.source, error.problem, error.next_step) from None


def _corrected_operation(
    operation: MakePlan, plan: Plan, to_replace: ToReplace, to_target: Iterable[Address]
) -> MakePlan | None:
    """The operation with the -replace and -target flags that its `plan` shows it to need. None if it had just those."""
    moved, flagged = plan.moves, set(operation.replace)
    if not moved.keys().isdisjoint(moved.values()):  # with a -> b and b -> c, the address b is ambiguous
        moved = {}
    missing = {problem.address for problem in omitted_replacements(plan, in_scope_of(plan, to_replace))}
    wanted = [
        moved.get(address, address)
        for address in to_replace
        if address in missing or {address, moved.get(address)} & flagged
    ]
    targets = [flag for address in to_target if (flag := f"-target={address}") not in operation.arguments]
    if set(wanted) == flagged and not targets:
        return None
    return structs.replace(operation, replace=tuple(wanted), arguments=(*operation.arguments, *targets))


def _has_state_moved(workspace: Workspace, live: Incident | None, plan: Plan) -> bool:
    """Whether the plan was made from another state than the one that its flags were worked out from.

    If no state was read, a note in the plan's state shows that there was something to read.
    """
    state = live.evidence.state if live else None
    if state is None:
        return plan.removes_note and not workspace.selection.state
    serial = workspace.pull().serial if plan.serial is None else plan.serial  # an encrypted plan shows none
    return (serial or 0) != (state.serial or 0)


def _to_add_as_targets(plan: Plan, live: Incident) -> list[Address]:
    """The dependents that a targeted plan leaves out, and the instances that must be targeted along with them."""
    left_out = stranded_dependents(plan, live.evidence)
    return left_out and [*left_out, *further_targets(left_out, plan.changes, live.findings, live.evidence)]
