"""The words for what became of an action."""

from collections.abc import Iterator, Sequence

from tfmend.evidence.invocations import Callee
from tfmend.report.lines import Line, aside
from tfmend.text import some_of
from tfmend.verdicts.actions.model import ActionReason, JudgedAction
from tfmend.verdicts.rules import Verdict

_LOOK = "Check whether it had its effect. If not, `tfmend commands --include` with its address invokes it."
_ITS_LOG = f"Pass that run's whole log with --log. Or: {_LOOK}"
WORDS = {
    ActionReason.RAN: ("It ran to its end.", None),
    ActionReason.RAN_LATER: ("It has run since.", None),
    ActionReason.PRECEDED_THE_CHANGE: ("The change was made, and it had to run first.", None),
    ActionReason.IN_NEW_PLAN: ("The new plan holds it.", None),
    ActionReason.CHANGE_TO_COME: ("The change is still to come, and brings it along.", None),
    ActionReason.CREATED_AGAIN: ("Its resource will be created again, which runs it.", None),
    ActionReason.RUNS_FOR_ANOTHER: ("It did not finish, but the next plan runs it for another resource.", None),
    ActionReason.NO_ENDING: ("It began, and the log shows no end.", _LOOK),
    ActionReason.MAY_HAVE_RUN_LATER: (
        "It did not finish then. It may have run since, but nothing shows an end.",
        _LOOK,
    ),
    ActionReason.NOT_LOGGED: ("The change was made, and no whole log shows whether it ran.", _ITS_LOG),
    ActionReason.CHANGE_IN_DOUBT: (
        "The change may have been made, and then no plan will hold it again.",
        "Pass `--next-plan now`, which makes a plain plan.",
    ),
    ActionReason.CHANGED_UNSEEN: ("Its resource has changed since, in a run that may have invoked it.", _ITS_LOG),
    ActionReason.TOO_LATE: ("It was to run before the change, which was made without it.", _LOOK),
    ActionReason.INSTANCE_NOT_SHOWN: (
        "It never began, and a printed plan does not say which instance of the action it is.",
        "Pass the saved plan with --plan.",
    ),
    ActionReason.NO_STATE: ("There is no state to show whether the change was made.", "Pass --state."),
    ActionReason.NOTED_AS_UNKNOWN: ("The note in the state says that nothing showed whether it ran.", _LOOK),
    ActionReason.NOTED_AS_LOST: ("The note in the state says that the change was made, and the action was not.", None),
    ActionReason.FAILED: ("The change was made, and the action failed.", None),
    ActionReason.NEVER_BEGAN: ("The change was made, and the action never began.", None),
}
"""The reason, and what would settle it."""


def cause(action: JudgedAction) -> str:
    event = action.invocation.event
    return f"{event} of {action.invocation.trigger}" if event else f"triggered by {action.invocation.trigger}"


def _having(actions: Sequence[JudgedAction], verdict: Verdict) -> list[Callee]:
    return list(dict.fromkeys(each.callee for each in actions if each.verdict is verdict))


def still_lost(actions: Sequence[JudgedAction]) -> Iterator[Line]:
    """What `tfmend apply` and `tfmend plan` say."""
    if lost := _having(actions, Verdict.LOST):
        how = "`tfmend apply --invoke-lost` invokes what is lost after its apply, and --forgive drops it."
        yield aside(f"Lost, and not invoked unasked: {some_of(lost)}. {how}", "yellow")
    if unknown := _having(actions, Verdict.UNKNOWN):
        how = "`tfmend apply -invoke=ADDRESS` runs one, and --forgive drops it."
        yield aside(f"Nothing shows whether this ran: {some_of(unknown)}. {how}", "yellow")
