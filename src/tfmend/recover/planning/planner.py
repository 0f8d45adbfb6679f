"""Turning the findings and the user's choices into a list of operations.

Every report and script prints this same list, and loop.py runs it. The order is: deal with the leftovers, rewind the
failed updates, plan, verify, apply, and invoke the lost actions.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from tfmend.core.findings import Findings
from tfmend.core.plan_progress import PlanProgress, plan_progress_of
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.failures.causes.signatures import Cause
from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.read.actions import ActionCall, Event
from tfmend.read.address import Address
from tfmend.recover.planning.blockers import handled_name_of
from tfmend.recover.planning.choices import Choices, Shell, Strategy, flag_name
from tfmend.recover.planning.operations import (
    ApplyPlan,
    ApplyRemotely,
    ByHand,
    Import,
    Invoke,
    MakePlan,
    Operation,
    PlanAsUsual,
    PlanByTaint,
    PushState,
    RecordApply,
    Rewind,
    RunContext,
    Taint,
    Unlock,
    Untaint,
    Verify,
)
from tfmend.recover.planning.scope import scope_of, unfinished_plans
from tfmend.recover.planning.side_effects import SideEffect, side_effects, skipping_provisioners_if_tainted
from tfmend.runs.approved import Approved
from tfmend.runs.evidence import Evidence
from tfmend.runs.identity import looks_generated
from tfmend.runs.timeline import Timeline

# Half of what Linux and macOS allow, which leaves room for the environment; and nearly all that Windows does.
MAX_COMMAND_BYTES = {
    Shell.SH: {"linux": 1_000_000, "win32": 28_000}.get(sys.platform, 500_000),
    Shell.POWERSHELL: 28_000,
}
_REFUSED_FLAGS = ("target", "exclude", "target-file", "exclude-file", "destroy", "refresh-only", "out")
# Any plan deals with these leftovers by itself, so they get no step.
_NEED_NO_STEP = (Situation.DESTROYED, Situation.DEPOSED, Situation.PROVISIONER_FAILED, Situation.OUTPUT_AHEAD)


@dataclass(frozen=True)
class Recovery:
    """The operations that finish a failed apply, with what a report needs to explain them."""

    place: RunContext
    choices: Choices
    operations: tuple[Operation, ...]
    replace: tuple[Address, ...] = ()
    """The instances to replace, by -replace or by taint."""
    side_effects: tuple[SideEffect, ...] = ()
    variables: tuple[str, ...] | None = None
    """The names of the variables that the failed plan had values for. None if there is only a log."""
    serial: int | None = None
    """The serial of the state that this recovery was worked out from."""
    plan_progress: PlanProgress | None = None
    resume: tuple[str, ...] | None = None
    """The `tfmend resume` command that does all of this. None if there is no run that it could finish."""

    @property
    def by_hand(self) -> list[Operation]:
        """The operations to print for a person. The advice to plan as usual is left out if `resume` is offered."""
        return [operation for operation in self.operations if not (self.resume and isinstance(operation, PlanAsUsual))]

    @property
    def has_too_many_flags(self) -> bool:
        """Whether the -replace flags are too many for one command line."""
        return any(isinstance(operation, PlanByTaint) for operation in self.operations)

    @property
    def invocations(self) -> list[Invoke]:
        return [operation for operation in self.operations if isinstance(operation, Invoke)]

    @property
    def rewinds(self) -> list[Address]:
        return [
            address for operation in self.operations if isinstance(operation, Rewind) for address in operation.addresses
        ]

    @property
    def has_work(self) -> bool:
        """Whether there is anything to run or to decide."""
        return any(
            operation.blocker or operation.activity or isinstance(operation, ApplyRemotely)
            for operation in self.operations
        )


def work_out_recovery(findings: Findings, evidence: Evidence, place: RunContext, choices: Choices) -> Recovery:
    """Work out the recovery. This only decides: `recover` in loop.py is what carries it out."""
    _check_addresses(choices, findings, evidence)
    excluded = {*choices.exclude, *findings.left_alone.difference(choices.include)}
    replace = tuple(
        address for address in dict.fromkeys((*findings.to_replace, *choices.include)) if address not in excluded
    )
    scope = scope_of(replace, findings, evidence, excluded)
    _check_arguments(choices.plan_arguments, scope)
    unhandled = [leftover for leftover in findings.leftovers if handled_name_of(leftover) not in choices.handled]
    rewinds = [] if "-destroy" in scope else list(rewinding(findings, choices))
    operations = [*leftover_operations(_without_redone(unhandled, findings), place), *rewinds]
    replaced = {*replace, *findings.cascade.of(replace)} if findings.actions else ()
    invocations = list(invoking(findings, choices, replaced))
    plan_progress = plan_progress_of(evidence, findings.cascade.graph)
    is_noted = evidence.note is not None and evidence.note.is_unfinished and not evidence.applies
    is_resumable = evidence.state is not None and (is_noted or has_work_left(findings, plan_progress))
    if replace or invocations or rewinds or (choices.finishes and (is_resumable or _has_a_plan_to_finish(evidence))):
        # Plan and apply even if only an action is lost, since it may need resources that the failed apply never made.
        operations += _plan_and_apply(replace, scope, evidence, choices, place)
        operations += () if isinstance(operations[-1], PlanByTaint) else invocations
    elif any(
        (
            findings.having(Verdict.PENDING),
            findings.unfinished_actions,
            findings.unfinished_updates,
            findings.failures_now,
        )
    ):
        operations.append(_plan_as_usual(findings, evidence))
    return Recovery(
        place,
        choices,
        tuple(operations),
        replace,
        tuple(side_effects(replace, findings, evidence, choices)),
        tuple(sorted(evidence.last_plan.variables or ())) if evidence.last_plan else None,
        evidence.state.serial if evidence.state else None,
        plan_progress,
        (*place.tfmend, "resume", *place.evidence_flags) if is_resumable and not place.runs_remotely else None,
    )


def rewinding(findings: Findings, choices: Choices) -> Iterator[Rewind]:
    """The one operation that rewinds the lost or included updates, if there are any."""
    for address in set(choices.include_updates).difference(update.address for update in findings.updates):
        step = "Copy the address from `tfmend analyze`."
        raise TfmendError(str(address), "it has no update to rewind, so --include cannot name it", step)
    updates = [*findings.to_redo, *(update for update in findings.updates if update.address in choices.include_updates)]
    due = (update.address for update in updates if update.can_rewind and update.address not in choices.exclude)
    if addresses := tuple(dict.fromkeys(due)):
        excluded = (update.address for update in findings.to_redo if update.address in choices.exclude)
        flags = [
            *(f"--exclude={address}" for address in excluded),
            *(f"--handled={blocker}" for blocker in sorted(choices.handled)),
        ]
        yield Rewind(addresses, tuple(flags), choices.plan_arguments)


def invoking(findings: Findings, choices: Choices, replaced: Collection[Address] = ()) -> Iterator[Invoke]:
    """An operation for each lost action, in the order in which they were to run.

    `replaced` are the instances that the recovery replaces. Their after_create actions run anyway, and are left out.
    """
    arguments = (*choices.variable_arguments, "-auto-approve") if choices.apply else choices.variable_arguments
    seen: set[ActionCall] = set()
    unknown: dict[Address | None, ActionCall] = {}
    for judged in findings.unfinished_actions:
        action, trigger, event, *_ = judged.invocation
        if action in choices.exclude_actions or (event is Event.AFTER_CREATE and trigger in replaced):
            continue
        if judged.verdict is Verdict.UNKNOWN and action not in choices.include_actions:
            unknown.setdefault(trigger, judged.action_call)
        elif judged.verdict is not Verdict.PENDING and judged.action_call not in seen:
            seen.add(judged.action_call)
            yield Invoke(judged.action_call, arguments, unknown.get(trigger))


def leftover_operations(leftovers: Sequence[Leftover], place: RunContext) -> Iterator[Operation]:
    """The operations that deal with the leftovers, such as a lock or an unsaved state, in the order to take them."""
    for kind in LeftoverKind:
        for leftover in leftovers:
            if leftover.kind is kind and leftover.situation not in _NEED_NO_STEP:
                yield from _dealing_with(leftover, place)


def has_work_left(findings: Findings, plan_progress: PlanProgress | None) -> bool:
    """Whether an apply has left a lost replacement, update or action, or an unfinished part of its plan."""
    is_lost = (
        findings.to_invoke
        or findings.unfinished_updates
        or len(findings.required_replacements) > len(findings.left_alone)
    )
    return bool(is_lost or (plan_progress and plan_progress.is_unfinished))


def fits_one_command(plan: MakePlan, shell: Shell) -> bool:
    overhead = 9  # bytes for each argument: a terminator and a pointer, or quotes and their escapes
    flags = plan.flags
    return len("".join(flags).encode(errors="replace")) + overhead * len(flags) <= MAX_COMMAND_BYTES[shell]


def _check_addresses(choices: Choices, findings: Findings, evidence: Evidence) -> None:
    """Refuse a wrong address in --include or --exclude, which the engine would silently ignore."""
    judged = {replacement.address for replacement in findings.replacements} | {
        update.address for update in findings.updates
    }
    step = "Copy the address from `tfmend analyze`, and quote it so that the shell keeps its quotes."
    for address in choices.include:
        if address not in judged and address not in evidence.objects:
            raise TfmendError(str(address), "it is not in the state, so --include cannot name it", step)
    for address in choices.exclude:
        if address not in judged and address not in evidence.objects:
            raise TfmendError(str(address), "it is not in the state, so --exclude cannot name it", step)
    actions = {action.invocation.action: action.invocation for action in findings.actions}
    for flag, named in (("--include", choices.include_actions), ("--exclude", choices.exclude_actions)):
        for action in named:
            if action not in actions:
                raise TfmendError(
                    str(action), f"it is an action that the evidence does not show, so {flag} cannot name it", step
                )
    for action in choices.include_actions:
        if actions[action].lacks_key:
            problem = "the printed plan does not say which instance, and -invoke with no key runs them all"
            raise TfmendError(str(action), problem, "Pass the saved plan with --plan.")


def _check_arguments(arguments: Sequence[str], scope: Sequence[str]) -> None:
    """Refuse a flag that narrows the plan, and -out. A -target is fine for a plan that is targeted already."""
    is_targeted = any(flag_name(flag) == "target" for flag in scope)
    for name in (flag_name(flag) for flag in arguments if flag.startswith("-")):
        if name in _REFUSED_FLAGS and not (name == "target" and is_targeted):
            problem = "it is refused, since tfmend must choose the recovery plan's scope and file to lose nothing again"
            raise TfmendError(f"-{name}", problem, "Leave that argument out.")


def _plan_and_apply(
    replace: tuple[Address, ...], scope: tuple[str, ...], evidence: Evidence, choices: Choices, place: RunContext
) -> Iterator[Operation]:
    """The operations that replace the instances: taint if that was chosen, then plan, verify, apply and record."""
    replace = () if "-destroy" in scope else replace
    races, arguments = bool(replace) and evidence.engine.has_replace_race, (*scope, *choices.plan_arguments)
    plan = MakePlan(replace, arguments, races)
    never_tainted = tuple(skipping_provisioners_if_tainted(replace, evidence))
    if choices.strategy is Strategy.TAINT and (tainted := tuple(name for name in replace if name not in never_tainted)):
        yield Taint(tainted)
        plan = MakePlan(never_tainted, arguments, races and bool(never_tainted))
    elif not fits_one_command(plan, choices.shell):
        yield PlanByTaint()
        return
    if place.runs_remotely:
        yield ApplyRemotely(plan)
        return
    yield plan
    variables = choices.variable_arguments
    # Nobody reads the plan when a script applies it, so that check is strict.
    checks = ("--new-variables", "--strict") if choices.apply else ("--new-variables",) if variables else ()
    yield Verify((*choices.address_flags(), *checks))
    failed = evidence.last_plan
    needs_variables = evidence.engine.checks_variables_at_apply or (failed and failed.has_ephemeral_variables)
    yield ApplyPlan(variables if needs_variables else ())
    # The state will not show the replacement of an object that keeps its id, so that has to be recorded.
    objects = evidence.objects
    if not scope and any(address in objects and not looks_generated(objects[address].id) for address in replace):
        yield RecordApply()


def _plan_as_usual(findings: Findings, evidence: Evidence) -> PlanAsUsual:
    failures = findings.failures_now
    verdicts = {action.verdict for action in findings.actions} | {
        replacement.verdict for replacement in findings.replacements
    }
    return PlanAsUsual(
        has_unknowns=bool(findings.unchecked or findings.to_redo) or Verdict.UNKNOWN in verdicts,
        needs_fix=any(failure.needs_a_fix for failure in failures),
        cause_is_unknown=any(failure.cause is Cause.OTHER for failure in failures),
        was_a_destroy=any(plan.destroys for plan in unfinished_plans(evidence)[:1]),
    )


def _without_redone(leftovers: Sequence[Leftover], findings: Findings) -> list[Leftover]:
    """The leftovers, without the saved updates that a plan or a rewind will make again. Those need no step by hand."""
    by_hand = {update.address for update in findings.to_redo if not update.can_rewind}
    return [
        leftover
        for leftover in leftovers
        if leftover.kind is not LeftoverKind.SAVED_UPDATE or leftover.address in by_hand
    ]


def _has_a_plan_to_finish(evidence: Evidence) -> bool:
    """Whether there is an approved plan. Even if it looks finished, only a new plan can prove that it is."""
    return evidence.state is not None and Approved(Timeline(evidence, evidence.state)).is_wanted


def _dealing_with(leftover: Leftover, place: RunContext) -> list[Operation]:
    match leftover.kind:
        case LeftoverKind.LOCK if leftover.handle:
            return [ByHand(leftover), Unlock(leftover)]
        case LeftoverKind.UNSAVED_STATE if leftover.handle:
            return [PushState(leftover, place.relative(leftover.handle))]
        case LeftoverKind.ORPHAN if leftover.handle:
            return [Import(leftover)]
        case LeftoverKind.TAINTED:
            return [Untaint(leftover)]
        case _:
            return [ByHand(leftover)]
