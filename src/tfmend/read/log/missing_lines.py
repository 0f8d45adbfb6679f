"""Checking that a log's summaries and errors agree with its other lines. If they do not, lines are missing."""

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
    """Whether the log shows as many planned changes as the `Plan:` line counts."""
    # The summary may count fewer destroys than the log seems to show: a replacement that forgets its old object
    # destroys nothing, and a -json log does not tell it from other replacements.
    return (
        summary.add == sum(shown[action] for action in CREATING)
        and summary.change <= shown[Action.UPDATE]
        and summary.destroy <= sum(shown[action] for action in (Action.DELETE, *REPLACING))
    )


def apply_adds_up(summary: Counts, operations: Operations) -> bool:
    """Whether the log shows at least as many steps as the `Apply complete!` line counts."""
    # Two deletes at one address can run at once, and then the engine prints the end of only one.
    shown = Counter(
        step.verb for steps in operations.values() for step in steps if step.finished or step.verb is Verb.DELETE
    )
    return (
        summary.add <= shown[Verb.CREATE]
        and summary.change <= shown[Verb.UPDATE]
        and summary.destroy <= shown[Verb.DELETE]
    )


def errors_add_up(
    errors: Sequence[Diagnostic], operations: Operations, calls: Sequence[Call], interrupted: bool
) -> bool:
    """Whether the errors agree with the progress lines.

    A provisioner or an action that failed must have begun. Each step that did not finish must have an error, unless the
    run was interrupted or some error has no address.
    """
    an_action_failed = any(error.summary.startswith(ACTION_ERROR) for error in errors)
    if an_action_failed and all(call.outcome is Outcome.COMPLETE for call in calls):
        return False
    if any(
        error.address and error.address not in operations and error.summary.endswith(PROVISIONER_ERROR)
        for error in errors
    ):
        return False
    failed = {error.address for error in errors}
    if interrupted or None in failed:
        return True
    return all(step.finished for address, steps in operations.items() if address not in failed for step in steps)
