"""Whether a log agrees with itself. Where it does not, lines are missing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfmend.read.actions import Call, Outcome
from tfmend.read.address import Address
from tfmend.read.log.run import ACTION_ERROR, PROVISIONER_ERROR, Diagnostic, LoggedStep, Verb
from tfmend.read.plan.plan import CREATING, REPLACING, Action

Operations = Mapping[Address, Sequence[LoggedStep]]


class Counts(NamedTuple):
    """The numbers in the summary of a plan or of an apply."""

    add: int = 0
    change: int = 0
    destroy: int = 0
    invoke: int = 0


def plan_adds_up(summary: Counts, shown: Counter[Action]) -> bool:
    # A replacement that forgets its old object destroys nothing, and a -json log does not tell it from others.
    return (
        summary.add == sum(shown[action] for action in CREATING)
        and summary.change <= shown[Action.UPDATE]
        and summary.destroy <= sum(shown[action] for action in (Action.DELETE, *REPLACING))
    )


def apply_adds_up(summary: Counts, operations: Operations) -> bool:
    # Two deletes at one address can run at once, and then the engine prints the end of only one.
    shown = Counter(
        each.verb for own in operations.values() for each in own if each.finished or each.verb is Verb.DELETE
    )
    return (
        summary.add <= shown[Verb.CREATE]
        and summary.change <= shown[Verb.UPDATE]
        and summary.destroy <= shown[Verb.DELETE]
    )


def errors_add_up(
    errors: Sequence[Diagnostic], operations: Operations, calls: Sequence[Call], interrupted: bool
) -> bool:
    """Whether only what began has failed, and each operation stopped only at its end or at an error."""
    an_action_failed = any(each.summary.startswith(ACTION_ERROR) for each in errors)
    if an_action_failed and all(call.outcome is Outcome.COMPLETE for call in calls):
        return False
    if any(
        each.address and each.address not in operations and each.summary.endswith(PROVISIONER_ERROR) for each in errors
    ):
        return False
    failed = {error.address for error in errors}
    if interrupted or None in failed:
        return True
    return all(each.finished for address, own in operations.items() if address not in failed for each in own)
