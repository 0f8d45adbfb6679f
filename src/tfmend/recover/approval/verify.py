"""Whether a new plan pays what is owed, and does no other harm."""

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
    """What is wrong with a plan. report/verification.py has the words."""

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
    kind: ProblemKind
    address: Address | None = None
    facts: tuple[object, ...] = ()
    unapproved: Unapproved | None = None
    """Set if --allow with its address accepts it."""

    @property
    def group(self) -> ProblemGroup:
        return self.kind.value[0]


class Verification(NamedTuple):
    plan: Plan
    problems: list[Problem]
    outside: list[Unapproved]
    """Whether or not it is objected to."""
    other_variables: Sequence[str] = ()
    """Those that have other values than in the failed plan."""
    provisioners_not_compared: Sequence[Address] = ()


def verify(
    plan: Plan, evidence: Evidence, findings: Findings, choices: Choices, strict: bool, new_variables: bool
) -> Verification:
    """The objections to a plan. Without `strict`, what is outside the approval but destroys nothing is only named."""
    if wrong_place := list(_misplaced(plan, evidence)):
        return Verification(plan, wrong_place, [])
    left_alone = findings.left_alone
    expectations: ToReplace = {
        each.address: each.verdict for each in findings.to_hold if each.address not in left_alone
    }
    expectations = {**expectations, **dict.fromkeys(choices.include)}
    unfinished = still_needed(expectations, plan, evidence, findings)
    assert evidence.state  # the plan's prior state serves if there is no other
    timeline = Timeline(evidence, evidence.state)
    outside = unapproved_changes(plan, timeline, findings, unfinished, choices.include)
    verdicts = {each.address: each.verdict for each in findings.replacements}
    problems = (_problem(each, plan, verdicts, evidence) for each in outside if not _is_allowed(each, plan, choices))
    names = _other_variables(plan, evidence)
    found = [
        *(
            [Problem(ProblemKind.OTHER_VARIABLES, facts=names)]
            if names and not new_variables and plan_to_follow(evidence)
            else ()
        ),
        *omitted(plan, {address: verdict for address, verdict in unfinished.items() if address not in choices.exclude}),
        *(Problem(ProblemKind.STRANDED, each) for each in stranded(plan, evidence) if each not in unfinished),
        *dropped(plan),
        *excluded(plan, choices),
        *(each for each in problems if strict or each.kind is not ProblemKind.EXTRA),
    ]
    return Verification(plan, found, outside, names, provisioners_not_compared(plan, timeline))


def still_needed(expectations: ToReplace, plan: Plan, evidence: Evidence, findings: Findings) -> ToReplace:
    """The debts that are due, when a new plan is judged as the next plan."""
    if not any(expectations.values()):
        return expectations
    judged = analyze(replace(evidence, next_plan=plan), findings.cascade.graph, findings.audit)
    standing = {each.expected.address for each in judged.unfinished_replacements}
    ended = {each.address for each in findings.unfinished_replacements if each.expected.address not in standing}
    ended |= judged.waiting_for_updates(Verdict.LOST)
    return {address: verdict for address, verdict in expectations.items() if verdict is None or address not in ended}


def _is_allowed(unapproved: Unapproved, plan: Plan, choices: Choices) -> bool:
    change = plan.changes.get(unapproved.address)
    return choices.allows(unapproved.address) or bool(
        change and change.moved_from and choices.allows(change.moved_from)
    )


def _problem(unapproved: Unapproved, plan: Plan, verdicts: Mapping[Address, Verdict], evidence: Evidence) -> Problem:
    address, kind = unapproved.address, ProblemKind.EXTRA
    change = plan.changes.get(address)
    if change and unapproved.why in (Outside.UNPLANNED, Outside.FINISHED, Outside.OTHER_ACTION, Outside.OTHER_OBJECT):
        verdict = verdicts.get(change.moved_from or address) or verdicts.get(address)
        if change.action in REPLACING:
            kind = _against_replacing(verdict, change.reason)
        elif change.action in (Action.DELETE, Action.UNRECOGNISED):
            kind = ProblemKind.UNEXPLAINED
        elif unapproved.why is Outside.FINISHED and evidence.last_plan is None:
            kind = ProblemKind.UNDONE  # with no values to compare, this is how a forgotten -var shows
    return Problem(kind, address, (change.action,) if change else (), unapproved)


def _against_replacing(verdict: Verdict | None, reason: Reason) -> ProblemKind:
    if verdict is Verdict.DONE:
        return ProblemKind.REPEATED
    if verdict is None or reason is not Reason.REQUESTED:
        return ProblemKind.UNEXPLAINED
    return ProblemKind.MAYBE_REPEATED if verdict is Verdict.UNKNOWN else ProblemKind.NO_LONGER_NEEDED


def _misplaced(plan: Plan, evidence: Evidence) -> Iterator[Problem]:
    """Objections to where and when the plan was made."""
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


def dropped(plan: Plan) -> Iterator[Problem]:
    found = (address for address, change in plan.changes.items() if change.is_dropped)
    return (Problem(ProblemKind.DROPPED, each) for each in found if not is_wire(each))


def excluded(plan: Plan, choices: Choices) -> Iterator[Problem]:
    """Nothing overrides --exclude, not even a trigger that replaces the instance with no flag."""
    for address in choices.exclude:
        change = plan.changes.get(plan.moves.get(address, address))
        if change and change.action in (*REPLACING, Action.DELETE):
            yield Problem(ProblemKind.EXCLUDED, address, (change.action,))


def omitted(plan: Plan, unfinished: ToReplace) -> Iterator[Problem]:
    moved = plan.moves
    for address, verdict in unfinished.items():
        change = plan.changes.get(moved.get(address, address))
        if change is None or (change.action not in (*CREATING, *REMOVING) and change.reason is not Reason.TRIGGERED):
            kind = ProblemKind.OMITTED_AFTER_MOVE if address in moved else ProblemKind.OMITTED
            yield Problem(kind, address, (verdict, moved.get(address)))


def held_by(plan: Plan, unfinished: ToReplace) -> ToReplace:
    """What a targeted, -refresh-only or -invoke plan leaves out stays owed, and is no fault of it."""
    held = {*plan.changes, *plan.moves}
    return (
        unfinished
        if plan.coverage is Coverage.WHOLE
        else {each: unfinished[each] for each in unfinished if each in held}
    )


def stranded(plan: Plan, evidence: Evidence) -> list[Address]:
    """The dependents that a targeted plan leaves out, though it fires their triggers."""
    config = plan.config or evidence.newest_config
    expectations = expected_in(plan, config, plan.engine) if config and plan.coverage is Coverage.TARGETED else ()
    return [each.address for each in expectations if each.origin is Origin.UNTARGETED]


def _other_variables(plan: Plan, evidence: Evidence) -> tuple[str, ...]:
    failed = approved_plan(evidence)
    if failed is None or failed.variables is None or plan.variables is None:
        return ()
    return tuple(differing(failed.variables, plan.variables, plan.config or evidence.config, failed.config))


def called_for(findings: Findings, evidence: Evidence) -> ToReplace:
    """The lost replacements that the user's own plan must hold: those that a run proves, and a rule still calls for.

    A -replace that the user typed and then stopped is not among them. Only `resume` finishes that.
    """
    config = evidence.config_now

    def is_called_for(lost: Replacement) -> bool:
        if not lost.triggers:
            return lost.expected.origin is not Origin.REQUESTED or lost.verdict is Verdict.PENDING
        if config is None or (block := config.block(lost.address)) is None:
            return True
        named = {(trigger.type, trigger.name) for trigger in block.triggers}
        # A trigger that is no longer declared may have been renamed.
        return bool(named) and any((old.type, old.name) in named or not config.declares(old) for old in lost.triggers)

    return {lost.address: lost.verdict for lost in findings.to_hold if not lost.is_inferred and is_called_for(lost)}
