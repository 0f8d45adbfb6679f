"""Whether a new plan pays what is owed, and does no other harm."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.model import Kind
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import CREATING, REMOVING, REPLACING, Action, Change, Plan, Reason
from tfmend.recovery.choices import Choices
from tfmend.recovery.extra_changes import extra_changes
from tfmend.recovery.variables import differing, plan_to_follow
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.later_applies import applied_since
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
    """report/verification.py has the words."""

    OMITTED = Flaw.OMITTED, auto()
    OMITTED_AFTER_MOVE = Flaw.OMITTED, auto()
    DROPPED = Flaw.DROPPED, auto()
    REPEATED = Flaw.REPEATED, auto()
    MAYBE_REPEATED = Flaw.REPEATED, auto()
    UNEXPLAINED = Flaw.UNEXPLAINED, auto()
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

    @property
    def flaw(self) -> Flaw:
        return self.problem.value[0]

    @property
    def is_allowable(self) -> bool:
        """Whether --allow with its address accepts it."""
        return self.problem in (Problem.UNEXPLAINED, Problem.EXTRA, Problem.UNDONE)


class Verification(NamedTuple):
    plan: Plan
    objections: list[Objection]
    extra: list[Address]
    """Created, updated or given other values, though the failed plan did not do that."""


def verify(
    plan: Plan, evidence: Evidence, findings: Findings, choices: Choices, strict: bool, new_variables: bool
) -> Verification:
    if wrong_place := list(_misplaced(plan, evidence)):
        return Verification(plan, wrong_place, [])
    must_hold = findings.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)
    owed = dict.fromkeys(choices.include) | {each.address: each.verdict for each in must_hold}
    history = findings.history
    is_overtaken = bool(history and history.attempts and applied_since(history, len(history.attempts) - 1))
    extra = sorted(extra_changes(plan, evidence, is_overtaken), key=Address.sort_key)
    found = [
        *(() if new_variables else _other_variables(plan, evidence, findings)),
        *(() if is_overtaken else _undone(plan, evidence)),
        *omitted(plan, {address: verdict for address, verdict in owed.items() if address not in choices.exclude}),
        *dropped(plan),
        *(each for each in _harm(plan, evidence, findings) if each.address not in choices.include),
    ]
    named = {each.address for each in found}
    found += [
        Objection(Problem.EXTRA, each, (plan.changes[each].action,)) for each in extra if strict and each not in named
    ]
    return Verification(plan, [each for each in found if not _is_allowed(each, choices.allow)], extra)


def _is_allowed(objection: Objection, allowed: Collection[Address]) -> bool:
    return objection.address in allowed and (objection.is_allowable or objection.flaw is Flaw.REPEATED)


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
    for address, change in plan.changes.items():
        if change.reason is Reason.TRIGGERED and change.action in (Action.NO_OP, Action.UPDATE):
            yield Objection(Problem.DROPPED, address)


def omitted(plan: Plan, owed: Mapping[Address, Verdict | None]) -> Iterator[Objection]:
    """An instance with no verdict is there on the user's word."""
    moved = moves_in(plan)
    for address, verdict in owed.items():
        change = plan.changes.get(moved.get(address, address))
        if change is None or (change.action not in (*CREATING, *REMOVING) and change.reason is not Reason.TRIGGERED):
            problem = Problem.OMITTED_AFTER_MOVE if address in moved else Problem.OMITTED
            yield Objection(problem, address, (verdict, moved.get(address)))


def moves_in(plan: Plan) -> dict[Address, Address]:
    """Old address to new."""
    return {change.moved_from: new for new, change in plan.changes.items() if change.moved_from}


def _harm(plan: Plan, evidence: Evidence, findings: Findings) -> Iterator[Objection]:
    verdicts = {each.address: each.verdict for each in findings.replacements}
    left_tainted = {each.address for each in findings.leftovers if each.kind is Kind.TAINTED}
    replaced_blocks = {address.block for address, change in plan.changes.items() if change.action in CREATING}
    for address, change in plan.changes.items():
        if change.action in (Action.DELETE, Action.UNRECOGNISED) and not _was_planned(address, change, evidence):
            yield Objection(Problem.UNEXPLAINED, address, (change.action,))
        if change.action not in REPLACING or change.reason is Reason.TRIGGERED or address in left_tainted:
            continue
        verdict = verdicts.get(change.moved_from or address) or verdicts.get(address)
        problem = _against_replacing(verdict, change, _was_planned(address, change, evidence))
        if problem and not _follows_upstream(address, change, evidence, replaced_blocks):
            yield Objection(problem, address, (change.action,))


def _against_replacing(verdict: Verdict | None, change: Change, was_planned: bool) -> Problem | None:
    if verdict is Verdict.DONE:
        return Problem.REPEATED
    if verdict is Verdict.UNKNOWN and change.reason is Reason.REQUESTED:
        return Problem.MAYBE_REPEATED
    return None if verdict or was_planned else Problem.UNEXPLAINED


def _was_planned(address: Address, change: Change, evidence: Evidence) -> bool:
    """Whether a failed plan was to do the same to the same object."""
    same = REPLACING if change.action in REPLACING else (change.action, Action.UNRECOGNISED)
    earlier = (
        plan.changes.get(address) or plan.changes.get(change.moved_from or address) for plan, _ in evidence.attempts
    )
    return any(
        each and each.action in same and (change.reason is Reason.TAINTED or each.before_id in (None, change.before_id))
        for each in earlier
    )


def _follows_upstream(address: Address, change: Change, evidence: Evidence, replaced_blocks: set[str]) -> bool:
    """Whether it is forced only by values that are unknown because something it depends on is replaced."""
    item, details = evidence.state.objects.get(address) if evidence.state else None, change.details()
    if change.reason is not Reason.CANNOT_UPDATE or not change.forced or item is None or details is None:
        return False
    forcing = (delta for delta in details.deltas if any(map(delta.touches, change.forced)))
    return not replaced_blocks.isdisjoint(item.dependencies) and not any(delta.known for delta in forcing)


def _undone(plan: Plan, evidence: Evidence) -> Iterator[Objection]:
    """With no variable values to compare, a forgotten -var shows as a finished change that is planned again."""
    if evidence.last_plan or not evidence.runs:
        return
    for address, operations in evidence.runs[-1].operations.items():
        change = plan.changes.get(address)
        finished = all(each.finished for each in operations) and any(
            each.verb is not Verb.DELETE for each in operations
        )
        details = change.details() if finished and change and change.action is Action.UPDATE else None
        if details and any(delta.known and not delta.cosmetic for delta in details.deltas):
            yield Objection(Problem.UNDONE, address)


def _other_variables(plan: Plan, evidence: Evidence, findings: Findings) -> Iterator[Objection]:
    failed = plan_to_follow(findings.history) if findings.history else evidence.last_plan
    if failed is None or failed.variables is None or plan.variables is None:
        return
    if names := differing(failed.variables, plan.variables, plan.config or evidence.config):
        yield Objection(Problem.OTHER_VARIABLES, facts=tuple(names))
