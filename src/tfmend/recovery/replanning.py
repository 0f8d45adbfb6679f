"""The -replace and -target flags that a new plan turns out to need."""

from collections.abc import Iterable

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.operations import MakePlan
from tfmend.recovery.verification import held_by, omitted
from tfmend.verdicts.findings import Owed


def mended_plan(operation: MakePlan, plan: Plan, owed: Owed, stranded: Iterable[Address]) -> MakePlan | None:
    """The operation to plan again with. None if `operation`, which made that plan, was right."""
    moved, flagged = plan.moves, set(operation.replace)
    if not moved.keys().isdisjoint(moved.values()):  # in a chain of moves, an address does not say which is meant
        moved = {}
    missing = {each.address for each in omitted(plan, held_by(plan, owed))}
    wanted = [moved.get(each, each) for each in owed if each in missing or {each, moved.get(each)} & flagged]
    targets = [flag for each in stranded if (flag := f"-target={each}") not in operation.arguments]
    if set(wanted) == flagged and not targets:
        return None
    return structs.replace(operation, replace=tuple(wanted), arguments=(*operation.arguments, *targets))
