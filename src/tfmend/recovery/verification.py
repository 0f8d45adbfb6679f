"""Whether a new plan pays what is owed, and does no other harm."""

import json
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.model import Kind
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.engines import TOFU
from tfmend.evidence.identity import is_generated
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import CREATING, REMOVING, REPLACING, Action, Change, Plan, Reason
from tfmend.evidence.state import State
from tfmend.evidence.values import HIDDEN, plain
from tfmend.text import some_of
from tfmend.verdicts.findings import Findings, Verdict


class Flaw(StrEnum):
    OMITTED = "omitted"
    DROPPED = "dropped"
    REPEATED = "repeated"
    UNEXPLAINED = "unexplained"
    VARIABLES = "variables"
    WORKSPACE = "workspace"
    LINEAGE = "lineage"
    STALE = "stale"


class Objection(NamedTuple):
    flaw: Flaw
    address: Address | None
    reason: str

    @property
    def is_allowable(self) -> bool:
        """Whether --allow with its address accepts it."""
        return self.address is not None and self.flaw in (Flaw.UNEXPLAINED, Flaw.VARIABLES)


def misplaced(plan: Plan, evidence: Evidence) -> Iterator[Objection]:
    """Objections to where and when the plan was made."""
    failed, state = evidence.last_plan, evidence.state
    lineage = (failed.lineage if failed else "") or (state.lineage if state else "")
    if failed and failed.workspace and plan.workspace and failed.workspace != plan.workspace:
        reason = f"It was made in workspace {plan.workspace}, and the failed plan in {failed.workspace}."
        yield Objection(Flaw.WORKSPACE, None, reason)
    if lineage and plan.serial is not None and plan.lineage != lineage:
        yield Objection(Flaw.LINEAGE, None, "It was made from a state of another lineage.")
    elif state and state.serial is not None and plan.serial is not None and plan.serial < state.serial:
        reason = f"It was made from serial {plan.serial}, and {state.source} is at {state.serial}. Plan again."
        yield Objection(Flaw.STALE, None, reason)


def dropped(plan: Plan) -> Iterator[Objection]:
    for address, change in plan.changes.items():
        if change.reason is Reason.TRIGGERED and change.action in (Action.NO_OP, Action.UPDATE):
            reason = "Its trigger fired, but the engine dropped the replacement. Plan again with -parallelism=1."
            yield Objection(Flaw.DROPPED, address, reason)


def omitted(plan: Plan, owed: Mapping[Address, str]) -> Iterator[Objection]:
    """`owed` gives the word for each instance that must be in the plan."""
    moved = {change.moved_from: new for new, change in plan.changes.items() if change.moved_from}
    for address, word in owed.items():
        change = plan.changes.get(moved.get(address, address))
        if change is None or (change.action not in (*CREATING, *REMOVING) and change.reason is not Reason.TRIGGERED):
            hint = f" It has moved: plan with -replace={moved[address]}." if address in moved else ""
            yield Objection(Flaw.OMITTED, address, f"It is {word}, and the plan does not replace it.{hint}")


def why_not_applied(plan: Plan, state: State) -> str | None:
    """What in the state shows that the plan was not applied in full."""
    if plan.lineage and state.lineage != plan.lineage:
        return "the state has another lineage"
    for address, change in plan.changes.items():
        item = state.objects.get(address)
        if change.action in CREATING and (item is None or item.tainted):
            return f"{address} is missing or tainted"
        details = change.details() if item and change.action in REPLACING and item.id == change.before_id else None
        if item and details and is_generated(item.id, details.after.values()):
            return f"{address} still has its old id"
    # OpenTofu leaves the serial alone when a replacement gives back the very same state.
    invisible = plan.engine.name == TOFU and all(action is Action.REPLACE for action, _ in plan.outline().values())
    if plan.serial is not None and plan.serial == state.serial and plan.outline() and not invisible:
        return "the state has not changed since it was made"
    return None


def objections(
    plan: Plan,
    evidence: Evidence,
    findings: Findings,
    included: Collection[Address] = (),
    excluded: Collection[Address] = (),
    allowed: Collection[Address] = (),
) -> list[Objection]:
    if wrong_place := list(misplaced(plan, evidence)):
        return wrong_place
    owed = {
        each.address: each.verdict.words for each in findings.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)
    }
    owed = dict.fromkeys(included, "named by --include") | owed
    for address in excluded:
        owed.pop(address, None)
    return [
        *_other_variables(plan, evidence),
        *(each for each in _undone(plan, evidence) if each.address not in allowed),
        *omitted(plan, owed),
        *dropped(plan),
        *(each for each in _harm(plan, evidence, findings) if each.address not in (*included, *allowed)),
    ]


def _harm(plan: Plan, evidence: Evidence, findings: Findings) -> Iterator[Objection]:
    verdicts = {each.address: each.verdict for each in findings.replacements}
    left_tainted = {each.address for each in findings.leftovers if each.kind is Kind.TAINTED}
    replaced_blocks = {address.block for address, change in plan.changes.items() if change.action in CREATING}
    for address, change in plan.changes.items():
        if change.action not in (*REPLACING, Action.DELETE, Action.UNRECOGNISED) or change.reason is Reason.TRIGGERED:
            continue
        verdict, replacing = (
            verdicts.get(change.moved_from or address) or verdicts.get(address),
            change.action in REPLACING,
        )
        if replacing and (address in left_tainted or _follows_upstream(address, change, evidence, replaced_blocks)):
            continue
        if replacing and verdict is Verdict.DONE:
            yield Objection(Flaw.REPEATED, address, "It has been replaced already, and the plan replaces it again.")
        elif replacing and verdict is Verdict.UNKNOWN and change.reason is Reason.REQUESTED:
            yield Objection(
                Flaw.REPEATED, address, "It may have been replaced already. If you know better, pass --include."
            )
        elif not (replacing and verdict) and not _was_planned(address, change, evidence):
            verb = "replaces" if replacing else "destroys" if change.action is Action.DELETE else "may destroy"
            reason = f"The plan {verb} it. The failed plan did not, and no trigger explains it. --allow accepts that."
            yield Objection(Flaw.UNEXPLAINED, address, reason)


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
    if evidence.last_plan:
        return
    finished = {
        address
        for run in evidence.runs[-1:]
        for address, operations in run.operations.items()
        if all(each.finished for each in operations) and any(each.verb is not Verb.DELETE for each in operations)
    }
    for address, change in plan.changes.items():
        details = change.details() if change.action is Action.UPDATE and address in finished else None
        if details and any(delta.known and not delta.cosmetic for delta in details.deltas):
            reason = "The failed run finished it, yet this plan changes it. Is a -var missing? --allow accepts that."
            yield Objection(Flaw.VARIABLES, address, reason)


def _other_variables(plan: Plan, evidence: Evidence) -> Iterator[Objection]:
    failed = evidence.last_plan
    if failed is None or failed.variables is None or plan.variables is None:
        return
    config = plan.config or evidence.config

    def value(variables: Mapping[str, Any], name: str) -> Any:
        return _spelt(variables[name] if name in variables else config.variable(name).default if config else HIDDEN)

    names = sorted({*failed.variables, *plan.variables})
    different = [name for name in names if value(failed.variables, name) != value(plan.variables, name)]
    if different:
        reason = (
            f"It was made with other values for: {some_of(different, 20)}. Pass the failed plan's -var and -var-file."
        )
        yield Objection(Flaw.VARIABLES, None, reason)


def _spelt(value: Any) -> Any:
    """`-var n=2` is stored as a string, and the same value from a file as a number."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    return json.dumps(value) if isinstance(value, bool | int | float) else value
