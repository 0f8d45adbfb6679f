"""The sentences that say why a replacement, an update or an action got its verdict, and how to check that verdict.

`explain` is the entry point. The tables for replacements and actions are here, and those for updates are in updates.py.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfmend.core.actions.verdicts import ActionReason, JudgedAction
from tfmend.core.expected import Origin
from tfmend.core.findings import Dates, Replacement, Work
from tfmend.core.next_plan import ChangeReason
from tfmend.core.old_or_new import Status
from tfmend.core.updates import Update
from tfmend.core.verdicts import ExplainedVerdict, Verdict, VerdictReason
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address
from tfmend.read.plan.plan import REPLACING, Action
from tfmend.report import updates
from tfmend.report.audit import how_old, when_changed
from tfmend.report.lines import Line, aside
from tfmend.text import some_of

# What the evidence shows of the object: whether it is the old one or a new one.
_STATUS = {
    Status.ABSENT: "It is gone from the state, so a plain plan creates it",
    Status.TAINTED: "It is tainted, so a plain plan replaces it",
    Status.HALF_BUILT: "The log stops while its provisioner runs, and the state has it half set up and not tainted",
    Status.MAYBE_HALF_BUILT: "The log stops while its provisioner runs, and the state has been written since",
    Status.NEW_ID: "The state holds an object with a new id",
    Status.NEW_VALUES: "The state holds an object whose generated values are all new",
    Status.NEW_BESIDE_OLD: "The state holds the new object, and the old one is deposed",
    Status.NEW_IN_LOG: "The log shows it created again",
    Status.NEW_BY_ORDER: "It had to be destroyed before its trigger changed, so the object in the state is the new one",
    Status.NEW_BY_RECORD: "A run through tfmend has replaced it since",
    Status.OLD: "The state still has the old object",
    Status.OLD_BESIDE_ORPHAN: "The log shows a new object, but the state still holds the old one",
    Status.MISSPELT: "The state has no such address, and the log may have masked or garbled it",
    Status.MAYBE_RENAMED: "It has left the state, and a log cannot tell it from another of its type that has appeared",
    Status.UNKNOWN: "Nothing in the state tells the old object from a new one, and no log shows which it is",
}
# Why the old object is still there, for the origins that say more than the status does.
_WHY_OLD = {
    Origin.REQUESTED: "The plan's -replace was not carried out",
    Origin.TRIPWIRE: "Its tripwire shows that a trigger has fired since it was created",
    Origin.DROPPED: "The engine dropped its replacement from the plan (the -replace race)",
    Origin.UNTARGETED: "Targeting kept it out of the plan in which its trigger fired",
}
# Why the next plan will or may change an instance.
_BECAUSE = {
    None: "",
    ChangeReason.ITS_TRIGGERS: "that depends on its own triggers",
    ChangeReason.TAINTED: "it is tainted",
    ChangeReason.UNKNOWN_ACTION: "its planned action is not known",
    ChangeReason.UPDATE_FAILED: "its update failed, and may or may not have taken effect",
    ChangeReason.UPDATE_NOT_SAVED: "the log shows its update, but the state does not",
    ChangeReason.UPDATE_NOT_LOGGED: "no whole log shows whether its update ran",
    ChangeReason.UPDATE_TO_COME: "its update is still to come",
    ChangeReason.UPDATE_RESTS_ON_UNKNOWNS: "its update may rest only on values that were unknown at plan time",
    ChangeReason.MAYBE_REPLACED: "it may have been replaced already",
    ChangeReason.FORCED: "its own change forces a replacement",
    ChangeReason.FORCED_BY_UNKNOWNS: "a value that forces its replacement was unknown at plan time",
    ChangeReason.OWN_CHANGES: "it may have changes of its own",
    ChangeReason.OWN_CHANGES_NOT_SHOWN: "the evidence does not show its own changes",
    ChangeReason.MAYBE_OVERWRITTEN: "a create under the same id may have taken effect",
    ChangeReason.MAYBE_DESTROYED: "a destroy may have happened without reaching the state",
}
# The whole sentence. {status} comes from _STATUS, {old} from _WHY_OLD or else _STATUS, and {because} from _BECAUSE.
_REASONS = {
    VerdictReason.UNKNOWN_ACTION: "The plan has an action for it that this tfmend does not know.",
    VerdictReason.STATUS: "{status}.",
    VerdictReason.FOUND_GONE: "The new plan found it gone, and creates it.",
    VerdictReason.REPLACED_EITHER_WAY: "{status}.",
    VerdictReason.MAY_NOT_HAVE_FIRED: (
        "Its trigger changed, but the evidence does not show whether that fired this reference."
    ),
    VerdictReason.IN_NEW_PLAN: "{old}, and the new plan replaces it.",
    VerdictReason.MAY_BE_NO_LONGER_NEEDED: (
        "{old}, and nothing shows whether its trigger's change was made or abandoned."
    ),
    VerdictReason.NOT_IN_NEW_PLAN: "{old}, and the new plan leaves it alone.",
    VerdictReason.PLAN_OUT_OF_DATE: "{old}, and the state has changed since the plan that would have brought it back.",
    VerdictReason.FIRES_AGAIN: "{old}, but {trigger} will fire again.",
    VerdictReason.OWN_CHANGE: "{old}, but {because}.",
    VerdictReason.MAY_FIRE_AGAIN: "{old}, and {trigger} may not fire again: {because}.",
    VerdictReason.MAYBE_OWN_CHANGE: "{old}, and a plain plan may leave it: {because}.",
    VerdictReason.ONLY_A_TRIPWIRE: "{old}. The engine refuses every plan that leaves it so.",
    VerdictReason.NO_WHOLE_PLAN: "{old}, and no whole plan shows what else was to change.",
    VerdictReason.TRIGGER_NOT_SHOWN: "{old}, and the evidence does not show its trigger.",
    VerdictReason.NOTHING_FIRES: "{old}, and no trigger will fire again.",
    VerdictReason.NOTED_AS_PENDING: "{old}, and the note in the state says that a plain plan replaces it.",
    VerdictReason.NOTED_AS_AT_RISK: "{old}, and the note in the state says that a plain plan may leave it.",
    VerdictReason.NO_STATE: "It was to be replaced, and there is no state to show whether it was.",
}
# What the user can do to decide an `unknown` verdict.
_TO_DECIDE = {
    VerdictReason.UNKNOWN_ACTION: "Upgrade tfmend.",
    VerdictReason.REPLACED_EITHER_WAY: "The new plan replaces it either way, so no -replace is needed.",
    VerdictReason.MAY_NOT_HAVE_FIRED: "Pass the saved plan with --plan, or check whether what it refers to changed.",
    VerdictReason.MAY_BE_NO_LONGER_NEEDED: (
        "Pass the saved plan or the log of its apply, or check whether the trigger changed."
    ),
    VerdictReason.NO_STATE: "Pass --state.",
}
_PASS_THE_NEXT_PLAN = "Pass `--next-plan now`, which makes a plain plan. Replacing it is right either way."
_MAY_BECOME_UNNEEDED = (
    "Pass `--next-plan now`, which makes a plain plan. Its trigger may never have changed: tfmend checks first."
)
_TRIPWIRE_ADVICE = "`tfmend apply` replaces it, and `tfmend apply --forgive ADDRESS` keeps it."
_PASS_THE_LOGS = (
    "Pass the whole log of every run with --log, or check whether the object was created after the apply began."
)
_TO_DECIDE_BY_STATUS = {
    Status.UNKNOWN: _PASS_THE_LOGS,
    Status.MAYBE_HALF_BUILT: "Check whether the object is fully set up.",
}
_CHECK_THE_OBJECT = "Check whether the real object is from before that change."
_INCLUDE_OR_ACCEPT = "If it is stale, run `tfmend apply --include ADDRESS`. If it is fine, run `tfmend accept ADDRESS`."
_INFERRED = "That is inferred from the states. It is wrong if a refresh saved that change, or the rule came after it."
_FROM_A_COPY = "The note in the state said so, before an apply without tfmend removed it."

# The rest of the constants are for actions.
_LOOK_FOR_ITS_EFFECT = (
    "Check whether it had its effect. If not, `tfmend commands --include` with its address invokes it."
)
_PASS_ITS_LOG = f"Pass that run's whole log with --log. Or: {_LOOK_FOR_ITS_EFFECT}"
_ACTION_REASONS = {
    ActionReason.RAN: ("It ran to its end.", None),
    ActionReason.RAN_LATER: ("It has run since.", None),
    ActionReason.PRECEDED_THE_CHANGE: ("The change was made, and it had to run first.", None),
    ActionReason.IN_NEW_PLAN: ("The new plan holds it.", None),
    ActionReason.CHANGE_TO_COME: ("The change is still to come, and brings it along.", None),
    ActionReason.CREATED_AGAIN: ("Its resource will be created again, which runs it.", None),
    ActionReason.RUNS_FOR_ANOTHER: ("It did not finish, but the next plan runs it for another resource.", None),
    ActionReason.NO_ENDING: ("It began, and the log shows no end.", _LOOK_FOR_ITS_EFFECT),
    ActionReason.MAY_HAVE_RUN_LATER: (
        "It did not finish then. It may have run since, but nothing shows an end.",
        _LOOK_FOR_ITS_EFFECT,
    ),
    ActionReason.NOT_LOGGED: ("The change was made, and no whole log shows whether it ran.", _PASS_ITS_LOG),
    ActionReason.CHANGE_UNKNOWN: (
        "The change may have been made, and then no plan will hold it again.",
        "Pass `--next-plan now`, which makes a plain plan.",
    ),
    ActionReason.CHANGED_WITH_NO_LOG: (
        "Its resource has changed since, in a run that may have invoked it.",
        _PASS_ITS_LOG,
    ),
    ActionReason.TOO_LATE: ("It was to run before the change, which was made without it.", _LOOK_FOR_ITS_EFFECT),
    ActionReason.INSTANCE_NOT_SHOWN: (
        "It never began, and a printed plan does not say which instance of the action it is.",
        "Pass the saved plan with --plan.",
    ),
    ActionReason.NO_STATE: ("There is no state to show whether the change was made.", "Pass --state."),
    ActionReason.NOTED_AS_UNKNOWN: (
        "The note in the state says that nothing showed whether it ran.",
        _LOOK_FOR_ITS_EFFECT,
    ),
    ActionReason.NOTED_AS_LOST: ("The note in the state says that the change was made, and the action was not.", None),
    ActionReason.FAILED: ("The change was made, and the action failed.", None),
    ActionReason.NEVER_BEGAN: ("The change was made, and the action never began.", None),
}
"""For an action: why it got its verdict, and what the user can do to decide that verdict."""


class Explanation(NamedTuple):
    """What every format says about one replacement, update or action."""

    name: str
    """Such as `aws_instance.web`, or `action.aws_lambda_invoke.warm (after_create of aws_instance.web)`."""
    triggers: tuple[Address | str, ...]
    """What triggered the work, such as `after_create of aws_instance.web`. An update has no triggers."""
    reason: str
    advice: str | None
    """What the user can do to decide an `unknown` or an `at_risk` verdict."""


def explain(work: Work) -> Explanation:
    name = str(work.address)
    match work:
        case Replacement():
            return Explanation(name, work.triggers, _reason(work), _advice(work))
        case Update():
            return Explanation(name, (), updates.reason(work), updates.TO_DECIDE.get(work.verdict))
        case JudgedAction():
            cause = _event_of(work)
            return Explanation(f"{name} ({cause})", (cause,), *_ACTION_REASONS[work.reason])


def spoken(verdict: Verdict) -> str:
    """The verdict as words, such as "at risk"."""
    return verdict.replace("_", " ")


def trigger_change(replacement: Replacement) -> str | None:
    """ "update" or "replace", for what the plan was to do to the replacement's first trigger. Otherwise None."""
    apply, triggers = replacement.expected.apply, replacement.triggers
    change = apply.plan.changes.get(triggers[0]) if apply and triggers else None
    action = change.action if change else None
    return "update" if action is Action.UPDATE else "replace" if action in REPLACING else None


def still_lost(actions: Sequence[JudgedAction]) -> Iterator[Line]:
    """Warnings about the actions that are lost or unknown, for `tfmend plan` and `tfmend apply`."""
    if lost := _action_calls_with(actions, Verdict.LOST):
        how = "`tfmend apply --invoke-lost` invokes what is lost after its apply, and --forgive drops it."
        yield aside(f"Lost, and not invoked unasked: {some_of(lost)}. {how}", "yellow")
    if unknown := _action_calls_with(actions, Verdict.UNKNOWN):
        how = "`tfmend apply -invoke=ADDRESS` runs one, and --forgive drops it."
        yield aside(f"Nothing shows whether this ran: {some_of(unknown)}. {how}", "yellow")


def _reason(replacement: Replacement) -> str:
    if replacement.dates:
        return f"{_by_history(replacement, replacement.dates)} {_INFERRED}"
    status = _STATUS[replacement.status]
    if replacement.expected.origin is not Origin.GAP:
        sentence = _by_rule(replacement.explained, status, _WHY_OLD.get(replacement.expected.origin, status))
        return f"{sentence} {_FROM_A_COPY}" if replacement.expected.is_from_a_copy else sentence
    changed = f"Its trigger changed after {replacement.expected.since}, in an apply that left no evidence"
    status = status if replacement.status is not Status.UNKNOWN else f"{changed}. {status}"
    sentence = _by_rule(replacement.explained, status, f"{changed}. State still has the old object")
    return f"{sentence} {_INFERRED}"


def _by_rule(explained: ExplainedVerdict, status: str, old: str) -> str:
    """The sentence for the rule that gave the verdict, with its blanks filled in."""
    because = _BECAUSE[explained.because]
    return _REASONS[explained.reason].format(status=status, old=old, because=because, trigger=explained.trigger)


def _by_history(replacement: Replacement, dates: Dates) -> str:
    """The reason for a verdict that an audit reached, with the dates from the state's history."""
    explained, changed = replacement.explained, when_changed(dates, replacement.expected.certain)
    if replacement.status is Status.UNKNOWN:
        return f"{changed}. A replacement of this object leaves no trace in state."
    if explained.reason in (VerdictReason.MAY_NOT_HAVE_FIRED, VerdictReason.NOTHING_FIRES):
        return f"{changed}. {how_old(dates)}."
    return f"{changed}. {_by_rule(explained, _STATUS[replacement.status], how_old(dates))}"


def _advice(replacement: Replacement) -> str | None:
    why = replacement.explained.reason
    if replacement.verdict is not Verdict.UNKNOWN:
        advice = _MAY_BECOME_UNNEEDED if replacement.trigger_may_be_unchanged else _PASS_THE_NEXT_PLAN
        advice = _TRIPWIRE_ADVICE if why is VerdictReason.ONLY_A_TRIPWIRE else advice
        return advice if replacement.verdict is Verdict.AT_RISK else None
    if why in (VerdictReason.REPLACED_EITHER_WAY, VerdictReason.NO_STATE):
        return _TO_DECIDE[why]
    by_status = _TO_DECIDE_BY_STATUS.get(replacement.status, "Pass the saved plan with --plan.")
    return f"{_CHECK_THE_OBJECT if replacement.is_inferred else _TO_DECIDE.get(why, by_status)} {_INCLUDE_OR_ACCEPT}"


def _event_of(action: JudgedAction) -> str:
    """What triggers the action, such as "after_create of aws_instance.web"."""
    event = action.invocation.event
    return f"{event} of {action.invocation.trigger}" if event else f"triggered by {action.invocation.trigger}"


def _action_calls_with(actions: Sequence[JudgedAction], verdict: Verdict) -> list[ActionCall]:
    return list(dict.fromkeys(action.action_call for action in actions if action.verdict is verdict))
