"""The whole check of a new plan, for `tfmend verify` and before a recovery applies one.

The plan must be made from the right state, replace every instance whose replacement was lost, respect --exclude, and
stay within the approval (allow_list.py) except where --allow says otherwise.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.core.analysis import analyze
from tfmend.core.expected import Origin, expected_in
from tfmend.core.findings import Findings, Replacement, ToReplace
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.read.plan.plan import CREATING, REMOVING, REPLACING, Action, Coverage, Plan, Reason
from tfmend.read.tripwires import is_wire
from tfmend.recover.approval.allow_list import provisioners_not_compared, unapproved_changes
from tfmend.recover.approval.reasons import Outside, Unapproved
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.variables import approved_plan, differing, plan_to_follow
from tfmend.runs.evidence import Evidence
from tfmend.runs.timeline import Timeline


class ProblemGroup(StrEnum):
    """The `kind` of a problem, as the output of `tfmend verify` gives it."""

    OMITTED = "omitted"
    DROPPED = "dropped"
    REPEATED = "repeated"
    UNEXPLAINED = "unexplained"
    EXTRA = "extra"
    VARIABLES = "variables"
    WORKSPACE = "workspace"
    LINEAGE = "lineage"
    STALE = "stale"


class ProblemKind(Enum):
    """What is wrong with a plan. report/verification.py has the message for each kind."""

    OMITTED = ProblemGroup.OMITTED, auto()
    OMITTED_AFTER_MOVE = ProblemGroup.OMITTED, auto()
    STRANDED = ProblemGroup.OMITTED, auto()
    DROPPED = ProblemGroup.DROPPED, auto()
    REPEATED = ProblemGroup.REPEATED, auto()
    MAYBE_REPEATED = ProblemGroup.REPEATED, auto()
    NO_LONGER_NEEDED = ProblemGroup.UNEXPLAINED, auto()
    UNEXPLAINED = ProblemGroup.UNEXPLAINED, auto()
    EXCLUDED = ProblemGroup.UNEXPLAINED, auto()
    EXTRA = ProblemGroup.EXTRA, auto()
    OTHER_VARIABLES = ProblemGroup.VARIABLES, auto()
    UNDONE = ProblemGroup.VARIABLES, auto()
    WORKSPACE = ProblemGroup.WORKSPACE, auto()
    LINEAGE = ProblemGroup.LINEAGE, auto()
    STALE = ProblemGroup.STALE, auto()


class Problem(NamedTuple):
    """One reason not to apply a plan."""

    kind: ProblemKind
    address: Address | None = None
    facts: tuple[object, ...] = ()
    """The values that fill in the message."""
    unapproved: Unapproved | None = None
    """Set if the problem is a change outside the approval. --allow or a person's yes accepts only such problems."""

    @property
    def group(self) -> ProblemGroup:
        return self.kind.value[0]


class Verification(NamedTuple):
    """The result of checking a plan. The plan may be applied if `problems` is empty."""

    plan: Plan
    problems: list[Problem]
    outside: list[Unapproved]
    """Every change outside the approval, including those that are no problem because of --allow or a lenient check."""
    other_variables: Sequence[str] = ()
    """The variables whose values differ from the failed plan's."""
    provisioners_not_compared: Sequence[Address] = ()


def verify(
    plan: Plan, evidence: Evidence, findings: Findings, choices: Choices, strict: bool, new_variables: bool
) -> Verification:
    """Check a new plan against the findings and the approved plan.

    With `strict`, every change outside the approval is a problem. Without it, most are only listed: the problems are
    then the unexplained or repeated destroys and replacements. `new_variables` accepts other variable values than the
    failed plan's, though each change that those values reach is still outside the approval.
    """
    if wrong_state := list(_wrong_state(plan, evidence)):
        return Verification(plan, wrong_state, [])
    left_alone = findings.left_alone
    candidates: ToReplace = {
        lost.address: lost.verdict for lost in findings.required_replacements if lost.address not in left_alone
    }
    candidates = {**candidates, **dict.fromkeys(choices.include)}
    to_replace = still_needed(candidates, plan, evidence, findings)
    assert evidence.state  # the plan's prior state serves if there is no other
    timeline = Timeline(evidence, evidence.state)
    outside = unapproved_changes(plan, timeline, findings, to_replace, (*choices.include, *choices.include_actions))
    verdicts = {replacement.address: replacement.verdict for replacement in findings.replacements}
    not_allowed = (
        _as_problem(unapproved, plan, verdicts, evidence)
        for unapproved in outside
        if not _is_allowed(unapproved, plan, choices)
    )
    other_variables = _other_variables(plan, evidence)
    problems = [
        *(
            [Problem(ProblemKind.OTHER_VARIABLES, facts=other_variables)]
            if other_variables and not new_variables and plan_to_follow(evidence)
            else ()
        ),
        *omitted_replacements(
            plan, {address: verdict for address, verdict in to_replace.items() if address not in choices.exclude}
        ),
        *(
            Problem(ProblemKind.STRANDED, address)
            for address in stranded_dependents(plan, evidence)
            if address not in to_replace
        ),
        *dropped_replacements(plan),
        *replaced_despite_exclude(plan, choices),
        *(problem for problem in not_allowed if strict or problem.kind is not ProblemKind.EXTRA),
    ]
    return Verification(plan, problems, outside, other_variables, provisioners_not_compared(plan, timeline))


def still_needed(to_replace: ToReplace, plan: Plan, evidence: Evidence, findings: Findings) -> ToReplace:
    """The instances of `to_replace` that still need replacing, given what the new plan shows.

    For example, the plan may show that a trigger's change was rolled back before it was ever applied. An instance that
    the user included, which has no verdict, always stays.
    """
    if not any(to_replace.values()):
        return to_replace
    judged = analyze(replace(evidence, next_plan=plan), findings.cascade.graph, findings.audit)
    still_unfinished = {lost.expected.address for lost in judged.unfinished_replacements}
    not_needed = {
        lost.address for lost in findings.unfinished_replacements if lost.expected.address not in still_unfinished
    }
    not_needed |= judged.waiting_for_updates(Verdict.LOST)
    return {address: verdict for address, verdict in to_replace.items() if verdict is None or address not in not_needed}


def called_for(findings: Findings, evidence: Evidence) -> ToReplace:
    """The lost replacements that a plan of the user's own must hold, as in `tfmend apply`.

    Those are the losses that a run proves and that a replace_triggered_by in today's configuration still calls for. A
    -replace that the user typed and then interrupted is not among them: only `tfmend resume` finishes that.
    """
    config = evidence.config_now

    def is_called_for(lost: Replacement) -> bool:
        if not lost.triggers:
            return not lost.is_only_requested or lost.verdict is Verdict.PENDING
        if config is None or (block := config.block(lost.address)) is None:
            return True
        named = {(trigger.type, trigger.name) for trigger in block.triggers}
        # A trigger that is no longer declared may have been renamed.
        return bool(named) and any((old.type, old.name) in named or not config.declares(old) for old in lost.triggers)

    return {
        lost.address: lost.verdict
        for lost in findings.required_replacements
        if not lost.is_inferred and is_called_for(lost)
    }


def omitted_replacements(plan: Plan, to_replace: ToReplace) -> Iterator[Problem]:
    """The instances of `to_replace` that the plan neither replaces, creates nor removes."""
    moved = plan.moves
    for address, verdict in to_replace.items():
        change = plan.changes.get(moved.get(address, address))
        if change is None or (change.action not in (*CREATING, *REMOVING) and change.reason is not Reason.TRIGGERED):
            kind = ProblemKind.OMITTED_AFTER_MOVE if address in moved else ProblemKind.OMITTED
            yield Problem(kind, address, (verdict, moved.get(address)))


def dropped_replacements(plan: Plan) -> Iterator[Problem]:
    """The instances whose trigger fired in the plan, but which the engine did not plan to replace (an engine bug)."""
    dropped = (address for address, change in plan.changes.items() if change.is_dropped)
    return (Problem(ProblemKind.DROPPED, address) for address in dropped if not is_wire(address))


def replaced_despite_exclude(plan: Plan, choices: Choices) -> Iterator[Problem]:
    """The excluded instances that the plan replaces or destroys anyway, such as through a trigger."""
    for address in choices.exclude:
        change = plan.changes.get(plan.moves.get(address, address))
        if change and change.action in (*REPLACING, Action.DELETE):
            yield Problem(ProblemKind.EXCLUDED, address, (change.action,))


def stranded_dependents(plan: Plan, evidence: Evidence) -> list[Address]:
    """The dependents that a targeted plan leaves out, although it changes their triggers."""
    config = plan.config or evidence.newest_config
    replacements = expected_in(plan, config, plan.engine) if config and plan.coverage is Coverage.TARGETED else ()
    return [expected.address for expected in replacements if expected.origin is Origin.UNTARGETED]


def in_scope_of(plan: Plan, to_replace: ToReplace) -> ToReplace:
    """The instances of `to_replace` that this plan can be expected to replace.

    A targeted, -refresh-only or -invoke plan is not at fault for an instance that it does not cover. That replacement
    stays unfinished, for a later plan.
    """
    in_plan = {*plan.changes, *plan.moves}
    return (
        to_replace
        if plan.coverage is Coverage.WHOLE
        else {address: to_replace[address] for address in to_replace if address in in_plan}
    )


def _is_allowed(unapproved: Unapproved, plan: Plan, choices: Choices) -> bool:
    """Whether --allow names the instance, by its new address or by the one that it moves from."""
    change = plan.changes.get(unapproved.address)
    return choices.allows(unapproved.address) or bool(
        change and change.moved_from and choices.allows(change.moved_from)
    )


def _as_problem(unapproved: Unapproved, plan: Plan, verdicts: Mapping[Address, Verdict], evidence: Evidence) -> Problem:
    """The problem for a change outside the approval. Its kind is EXTRA if only a strict check refuses it."""
    address, kind = unapproved.address, ProblemKind.EXTRA
    change = plan.changes.get(address)
    if change and unapproved.why in (Outside.UNPLANNED, Outside.FINISHED, Outside.OTHER_ACTION, Outside.OTHER_OBJECT):
        verdict = verdicts.get(change.moved_from or address) or verdicts.get(address)
        if change.action in REPLACING:
            kind = _kind_of_unapproved_replacement(verdict, change.reason)
        elif change.action in (Action.DELETE, Action.UNRECOGNISED):
            kind = ProblemKind.UNEXPLAINED
        elif unapproved.why is Outside.FINISHED and evidence.last_plan is None:
            kind = ProblemKind.UNDONE  # a log shows no variables, so this is the only sign of a forgotten -var
    return Problem(kind, address, (change.action,) if change else (), unapproved)


def _kind_of_unapproved_replacement(verdict: Verdict | None, reason: Reason) -> ProblemKind:
    if verdict is Verdict.DONE:
        return ProblemKind.REPEATED
    if verdict is None or reason is not Reason.REQUESTED:
        return ProblemKind.UNEXPLAINED
    return ProblemKind.MAYBE_REPEATED if verdict is Verdict.UNKNOWN else ProblemKind.NO_LONGER_NEEDED


def _wrong_state(plan: Plan, evidence: Evidence) -> Iterator[Problem]:
    """The problems of a plan that was made in another workspace, from another state, or from an older serial."""
    failed, state = evidence.last_plan, evidence.state
    lineage = (failed.lineage if failed else "") or (state.lineage if state else "")
    if failed and failed.workspace and plan.workspace and failed.workspace != plan.workspace:
        yield Problem(ProblemKind.WORKSPACE, facts=(plan.workspace, failed.workspace))
    if plan.serial is None:
        return
    if lineage and plan.lineage != lineage:
        yield Problem(ProblemKind.LINEAGE)
    elif state and state.serial is not None and plan.serial < state.serial:
        yield Problem(ProblemKind.STALE, facts=(plan.serial, state.source, state.serial))


def _other_variables(plan: Plan, evidence: Evidence) -> tuple[str, ...]:
    failed = approved_plan(evidence)
    if failed is None or failed.variables is None or plan.variables is None:
        return ()
    return tuple(differing(failed.variables, plan.variables, plan.config or evidence.config, failed.config))
