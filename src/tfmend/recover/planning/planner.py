"""From findings and choices to the one list of operations that every output prints and the executor runs."""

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
from tfmend.recover.planning.blockers import word_for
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
MAX_COMMAND_BYTES = {Shell.SH: 1_000_000 if sys.platform == "linux" else 500_000, Shell.POWERSHELL: 28_000}
_NARROWING = ("target", "exclude", "target-file", "exclude-file", "destroy", "refresh-only", "out")
# Any plan deals with these, so they are facts for the account and no steps.
_FACTS = (Situation.DESTROYED, Situation.DEPOSED, Situation.PROVISIONER_FAILED, Situation.OUTPUT_AHEAD)


@dataclass(frozen=True)
class Recovery:
    place: RunContext
    choices: Choices
    operations: tuple[Operation, ...]
    replace: tuple[Address, ...] = ()
    side_effects: tuple[SideEffect, ...] = ()
    variables: tuple[str, ...] | None = None
    """Names that the failed plan had values for. None when there is only a log."""
    serial: int | None = None
    """Of the state that it was worked out from."""
    plan_progress: PlanProgress | None = None
    resume: tuple[str, ...] | None = None
    """The command that does it all, where a run is there to be finished."""

    @property
    def by_hand(self) -> list[Operation]:
        """Without the advice to plan as usual, where `resume` takes its place."""
        return [each for each in self.operations if not (self.resume and isinstance(each, PlanAsUsual))]

    @property
    def overflows(self) -> bool:
        return any(isinstance(each, PlanByTaint) for each in self.operations)

    @property
    def invocations(self) -> list[Invoke]:
        return [each for each in self.operations if isinstance(each, Invoke)]

    @property
    def rewinds(self) -> list[Address]:
        return [address for each in self.operations if isinstance(each, Rewind) for address in each.addresses]

    @property
    def has_work(self) -> bool:
        """Whether there is anything to run or to decide."""
        return any(each.blocker or each.activity or isinstance(each, ApplyRemotely) for each in self.operations)


def recover(findings: Findings, evidence: Evidence, place: RunContext, choices: Choices) -> Recovery:
    _check(choices, findings, evidence)
    excluded = {*choices.exclude, *findings.left_alone.difference(choices.include)}
    replace = tuple(each for each in dict.fromkeys((*findings.to_replace, *choices.include)) if each not in excluded)
    scope = scope_of(replace, findings, evidence, excluded)
    _check_arguments(choices.plan_arguments, scope)
    left = [each for each in findings.leftovers if word_for(each) not in choices.handled]
    rewinds = [] if "-destroy" in scope else list(rewinding(findings, choices))
    operations = [*leftover_operations(_without_redone(left, findings), place), *rewinds]
    replaced = {*replace, *findings.cascade.of(replace)} if findings.actions else ()
    invocations = list(invoking(findings, choices, replaced))
    plan_progress = plan_progress_of(evidence, findings.cascade.graph)
    is_noted = evidence.note is not None and evidence.note.is_unfinished and not evidence.applies
    is_resumable = evidence.state is not None and (is_noted or has_work_left(findings, plan_progress))
    if replace or invocations or rewinds or (choices.finishes and (is_resumable or _has_a_plan_to_finish(evidence))):
        # Also for an action alone, whose configuration may need what the failed run did not get to.
        operations += _replacing(replace, scope, evidence, choices, place)
        operations += () if isinstance(operations[-1], PlanByTaint) else invocations
    elif any(
        (
            findings.having(Verdict.PENDING),
            findings.unfinished_actions,
            findings.unfinished_updates,
            findings.failures_now,
        )
    ):
        operations.append(_plain_plan(findings, evidence))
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
    for address in set(choices.include_updates).difference(each.address for each in findings.updates):
        step = "Copy the address from `tfmend analyze`."
        raise TfmendError(str(address), "--include names an instance that has no update to rewind", step)
    updates = [*findings.to_redo, *(each for each in findings.updates if each.address in choices.include_updates)]
    due = (each.address for each in updates if each.can_rewind and each.address not in choices.exclude)
    if addresses := tuple(dict.fromkeys(due)):
        excluded = (each.address for each in findings.to_redo if each.address in choices.exclude)
        flags = [
            *(f"--exclude={each}" for each in excluded),
            *(f"--handled={each}" for each in sorted(choices.handled)),
        ]
        yield Rewind(addresses, tuple(flags), choices.plan_arguments)


def _without_redone(leftovers: Sequence[Leftover], findings: Findings) -> list[Leftover]:
    """A saved update is a step by hand only where neither a plan nor a rewind makes it again."""
    by_hand = {each.address for each in findings.to_redo if not each.can_rewind}
    return [each for each in leftovers if each.kind is not LeftoverKind.SAVED_UPDATE or each.address in by_hand]


def has_work_left(findings: Findings, plan_progress: PlanProgress | None) -> bool:
    """Whether a run has left a debt, or a part of its plan."""
    is_lost = findings.to_invoke or findings.unfinished_updates or len(findings.to_hold) > len(findings.left_alone)
    return bool(is_lost or (plan_progress and plan_progress.is_unfinished))


def _has_a_plan_to_finish(evidence: Evidence) -> bool:
    """Whether there is an approved plan. Even one that looks finished takes a new plan to prove that."""
    return evidence.state is not None and Approved(Timeline(evidence, evidence.state)).is_wanted


def _plain_plan(findings: Findings, evidence: Evidence) -> PlanAsUsual:
    failures = findings.failures_now
    verdicts = {each.verdict for each in findings.actions} | {each.verdict for each in findings.replacements}
    return PlanAsUsual(
        has_unknowns=bool(findings.unchecked or findings.to_redo) or Verdict.UNKNOWN in verdicts,
        needs_fix=any(each.needs_a_fix for each in failures),
        cause_is_unknown=any(each.cause is Cause.OTHER for each in failures),
        was_a_destroy=any(each.destroys for each in unfinished_plans(evidence)[:1]),
    )


def leftover_operations(leftovers: Sequence[Leftover], place: RunContext) -> Iterator[Operation]:
    for kind in LeftoverKind:
        for each in leftovers:
            if each.kind is kind and each.situation not in _FACTS:
                yield from _dealing_with(each, place)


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


def fits_one_command(plan: MakePlan, shell: Shell) -> bool:
    overhead = 9  # a terminator and a pointer, or quotes and their escapes
    flags = plan.flags
    return len("".join(flags).encode(errors="replace")) + overhead * len(flags) <= MAX_COMMAND_BYTES[shell]


def _replacing(
    replace: tuple[Address, ...], scope: tuple[str, ...], evidence: Evidence, choices: Choices, place: RunContext
) -> Iterator[Operation]:
    replace = () if "-destroy" in scope else replace
    races, arguments = bool(replace) and evidence.engine.has_replace_race, (*scope, *choices.plan_arguments)
    plan = MakePlan(replace, arguments, races)
    flagged = tuple(skipping_provisioners_if_tainted(replace, evidence))
    if choices.strategy is Strategy.TAINT and (tainted := tuple(name for name in replace if name not in flagged)):
        yield Taint(tainted)
        plan = MakePlan(flagged, arguments, races and bool(flagged))
    elif not fits_one_command(plan, choices.shell):
        yield PlanByTaint()
        return
    if place.runs_remotely:
        yield ApplyRemotely(plan)
        return
    yield plan
    variables = choices.variable_arguments
    # Nobody reads the plan of a script that applies it.
    checks = ("--new-variables", "--strict") if choices.apply else ("--new-variables",) if variables else ()
    yield Verify((*choices.address_flags(), *checks))
    failed = evidence.last_plan
    needs_variables = evidence.engine.checks_variables_at_apply or (failed and failed.has_ephemeral_variables)
    yield ApplyPlan(variables if needs_variables else ())
    objects = evidence.objects
    if not scope and any(address in objects and not looks_generated(objects[address].id) for address in replace):
        yield RecordApply()


def _check(choices: Choices, findings: Findings, evidence: Evidence) -> None:
    """Refuse a wrong address, which the engine would ignore in silence."""
    unfinished = {each.address for each in findings.replacements} | {each.address for each in findings.updates}
    step = "Copy the address from `tfmend analyze`, and quote it so that the shell keeps its quotes."
    for address in choices.include:
        if address not in unfinished and address not in evidence.objects:
            raise TfmendError(str(address), "--include names an instance that is not in the state", step)
    for address in choices.exclude:
        if address not in unfinished and address not in evidence.objects:
            raise TfmendError(str(address), "--exclude names an instance that is not in the state", step)
    actions = {each.invocation.action: each.invocation for each in findings.actions}
    for flag, named in (("--include", choices.include_actions), ("--exclude", choices.exclude_actions)):
        for action in named:
            if action not in actions:
                raise TfmendError(str(action), f"{flag} names an action that the evidence does not show", step)
    for action in choices.include_actions:
        if actions[action].lacks_key:
            problem = "the printed plan does not say which instance, and -invoke with no key runs them all"
            raise TfmendError(str(action), problem, "Pass the saved plan with --plan.")


def _check_arguments(arguments: Sequence[str], scope: Sequence[str]) -> None:
    """Refuse a flag that narrows the plan. Another -target only widens one that is targeted already."""
    is_targeted = any(flag_name(each) == "target" for each in scope)
    for name in (flag_name(each) for each in arguments if each.startswith("-")):
        if name in _NARROWING and not (name == "target" and is_targeted):
            problem = "tfmend chooses the recovery plan's scope and file, or it could lose triggers again"
            raise TfmendError(f"-{name}", problem, "Leave that argument out.")


# MERGED: The operations that invoke lost actions.


def invoking(findings: Findings, choices: Choices, replaced: Collection[Address] = ()) -> Iterator[Invoke]:
    """An operation for each lost action. What the recovery has `replaced` runs its own create actions."""
    arguments = (*choices.variable_arguments, "-auto-approve") if choices.apply else choices.variable_arguments
    seen: set[ActionCall] = set()
    unknown: dict[Address | None, ActionCall] = {}
    for each in findings.unfinished_actions:
        action, trigger, event, *_ = each.invocation
        if action in choices.exclude_actions or (event is Event.AFTER_CREATE and trigger in replaced):
            continue
        if each.verdict is Verdict.UNKNOWN and action not in choices.include_actions:
            unknown.setdefault(trigger, each.action_call)
        elif each.verdict is not Verdict.PENDING and each.action_call not in seen:
            seen.add(each.action_call)
            yield Invoke(each.action_call, arguments, unknown.get(trigger))
