"""Whether a new plan pays what is owed, and does no other harm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.plan.model import CREATING, REMOVING, REPLACING, Action, Coverage, Plan, Reason
from tfmend.evidence.wires import is_wire
from tfmend.recovery.approval import departures, provisioners_not_compared
from tfmend.recovery.choices import Choices
from tfmend.recovery.outside import Departure, Outside
from tfmend.recovery.variables import approved_plan, differing, plan_to_follow
from tfmend.timeline.build import Timeline
from tfmend.timeline.records import Evidence
from tfmend.verdicts.analyze import analyze
from tfmend.verdicts.findings import Findings, Owed, Replacement
from tfmend.verdicts.owed import Origin, debts_in
from tfmend.verdicts.rules import Verdict


class Flaw(StrEnum):
    OMITTED = "omitted"
    DROPPED = "dropped"
    REPEATED = "repeated"
    UNEXPLAINED = "unexplained"
    EXTRA = "extra"
    VARIABLES = "variables"
    WORKSPACE = "workspace"
    LINEAGE = "lineage"
    STALE = "stale"


class Problem(Enum):
    """What is wrong with a plan. report/verification.py has the words."""

    OMITTED = Flaw.OMITTED, auto()
    OMITTED_AFTER_MOVE = Flaw.OMITTED, auto()
    STRANDED = Flaw.OMITTED, auto()
    DROPPED = Flaw.DROPPED, auto()
    REPEATED = Flaw.REPEATED, auto()
    MAYBE_REPEATED = Flaw.REPEATED, auto()
    NO_LONGER_OWED = Flaw.UNEXPLAINED, auto()
    UNEXPLAINED = Flaw.UNEXPLAINED, auto()
    EXCLUDED = Flaw.UNEXPLAINED, auto()
    EXTRA = Flaw.EXTRA, auto()
    OTHER_VARIABLES = Flaw.VARIABLES, auto()
    UNDONE = Flaw.VARIABLES, auto()
    WORKSPACE = Flaw.WORKSPACE, auto()
    LINEAGE = Flaw.LINEAGE, auto()
    STALE = Flaw.STALE, auto()


class Objection(NamedTuple):
    problem: Problem
    address: Address | None = None
    facts: tuple[object, ...] = ()
    departure: Departure | None = None
    """Set if --allow with its address accepts it."""

    @property
    def flaw(self) -> Flaw:
        return self.problem.value[0]


class Verification(NamedTuple):
    plan: Plan
    objections: list[Objection]
    outside: list[Departure]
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
    debts: Owed = {each.address: each.verdict for each in findings.to_hold if each.address not in left_alone}
    debts = {**debts, **dict.fromkeys(choices.include)}
    owed = still_owed(debts, plan, evidence, findings)
    assert evidence.state  # the plan's prior state serves if there is no other
    timeline = Timeline(evidence, evidence.state)
    outside = departures(plan, timeline, findings, owed, choices.include)
    verdicts = {each.address: each.verdict for each in findings.replacements}
    objections = (
        _objection(each, plan, verdicts, evidence) for each in outside if not _is_allowed(each, plan, choices)
    )
    names = _other_variables(plan, evidence)
    found = [
        *(
            [Objection(Problem.OTHER_VARIABLES, facts=names)]
            if names and not new_variables and plan_to_follow(evidence)
            else ()
        ),
        *omitted(plan, {address: verdict for address, verdict in owed.items() if address not in choices.exclude}),
        *(Objection(Problem.STRANDED, each) for each in stranded(plan, evidence) if each not in owed),
        *dropped(plan),
        *excluded(plan, choices),
        *(each for each in objections if strict or each.problem is not Problem.EXTRA),
    ]
    return Verification(plan, found, outside, names, provisioners_not_compared(plan, timeline))


def still_owed(debts: Owed, plan: Plan, evidence: Evidence, findings: Findings) -> Owed:
    """The debts that are due, when a new plan is judged as the next plan."""
    if not any(debts.values()):
        return debts
    judged = analyze(replace(evidence, next_plan=plan), findings.audit)
    standing = {each.debt.address for each in judged.owed}
    ended = {each.address for each in findings.owed if each.debt.address not in standing}
    ended |= judged.waiting_for_updates(Verdict.LOST)
    return {address: verdict for address, verdict in debts.items() if verdict is None or address not in ended}


def _is_allowed(departure: Departure, plan: Plan, choices: Choices) -> bool:
    change = plan.changes.get(departure.address)
    return choices.allows(departure.address) or bool(change and change.moved_from and choices.allows(change.moved_from))


def _objection(departure: Departure, plan: Plan, verdicts: Mapping[Address, Verdict], evidence: Evidence) -> Objection:
    address, problem = departure.address, Problem.EXTRA
    change = plan.changes.get(address)
    if change and departure.why in (Outside.UNPLANNED, Outside.FINISHED, Outside.OTHER_ACTION, Outside.OTHER_OBJECT):
        verdict = verdicts.get(change.moved_from or address) or verdicts.get(address)
        if change.action in REPLACING:
            problem = _against_replacing(verdict, change.reason)
        elif change.action in (Action.DELETE, Action.UNRECOGNISED):
            problem = Problem.UNEXPLAINED
        elif departure.why is Outside.FINISHED and evidence.last_plan is None:
            problem = Problem.UNDONE  # with no values to compare, this is how a forgotten -var shows
    return Objection(problem, address, (change.action,) if change else (), departure)


def _against_replacing(verdict: Verdict | None, reason: Reason) -> Problem:
    if verdict is Verdict.DONE:
        return Problem.REPEATED
    if verdict is None or reason is not Reason.REQUESTED:
        return Problem.UNEXPLAINED
    return Problem.MAYBE_REPEATED if verdict is Verdict.UNKNOWN else Problem.NO_LONGER_OWED


def _misplaced(plan: Plan, evidence: Evidence) -> Iterator[Objection]:
    """Objections to where and when the plan was made."""
    failed, state = evidence.last_plan, evidence.state
    lineage = (failed.lineage if failed else "") or (state.lineage if state else "")
    if failed and failed.workspace and plan.workspace and failed.workspace != plan.workspace:
        yield Objection(Problem.WORKSPACE, facts=(plan.workspace, failed.workspace))
    if plan.serial is None:
        return
    if lineage and plan.lineage != lineage:
        yield Objection(Problem.LINEAGE)
    elif state and state.serial is not None and plan.serial < state.serial:
        yield Objection(Problem.STALE, facts=(plan.serial, state.source, state.serial))


def dropped(plan: Plan) -> Iterator[Objection]:
    found = (address for address, change in plan.changes.items() if change.is_dropped)
    return (Objection(Problem.DROPPED, each) for each in found if not is_wire(each))


def excluded(plan: Plan, choices: Choices) -> Iterator[Objection]:
    """Nothing overrides --exclude, not even a trigger that replaces the instance with no flag."""
    for address in choices.exclude:
        change = plan.changes.get(plan.moves.get(address, address))
        if change and change.action in (*REPLACING, Action.DELETE):
            yield Objection(Problem.EXCLUDED, address, (change.action,))


def omitted(plan: Plan, owed: Owed) -> Iterator[Objection]:
    moved = plan.moves
    for address, verdict in owed.items():
        change = plan.changes.get(moved.get(address, address))
        if change is None or (change.action not in (*CREATING, *REMOVING) and change.reason is not Reason.TRIGGERED):
            problem = Problem.OMITTED_AFTER_MOVE if address in moved else Problem.OMITTED
            yield Objection(problem, address, (verdict, moved.get(address)))


def held_by(plan: Plan, owed: Owed) -> Owed:
    """What a targeted, -refresh-only or -invoke plan leaves out stays owed, and is no fault of it."""
    held = {*plan.changes, *plan.moves}
    return owed if plan.coverage is Coverage.WHOLE else {each: owed[each] for each in owed if each in held}


def stranded(plan: Plan, evidence: Evidence) -> list[Address]:
    """The dependents that a targeted plan leaves out, though it fires their triggers."""
    config = plan.config or evidence.newest_config
    debts = debts_in(plan, config, plan.engine) if config and plan.coverage is Coverage.TARGETED else ()
    return [each.address for each in debts if each.origin is Origin.UNTARGETED]


def _other_variables(plan: Plan, evidence: Evidence) -> tuple[str, ...]:
    failed = approved_plan(evidence)
    if failed is None or failed.variables is None or plan.variables is None:
        return ()
    return tuple(differing(failed.variables, plan.variables, plan.config or evidence.config, failed.config))


def called_for(findings: Findings, evidence: Evidence) -> Owed:
    """The lost replacements that the user's own plan must hold: those that a run proves, and a rule still calls for.

    A -replace that the user typed and then stopped is not among them. Only `resume` finishes that.
    """
    config = evidence.config_now

    def is_called_for(lost: Replacement) -> bool:
        if not lost.triggers:
            return lost.debt.origin is not Origin.REQUESTED or lost.verdict is Verdict.PENDING
        if config is None or (block := config.block(lost.address)) is None:
            return True
        named = {(trigger.type, trigger.name) for trigger in block.triggers}
        # A trigger that is no longer declared may have been renamed.
        return bool(named) and any((old.type, old.name) in named or not config.declares(old) for old in lost.triggers)

    return {lost.address: lost.verdict for lost in findings.to_hold if not lost.is_inferred and is_called_for(lost)}
