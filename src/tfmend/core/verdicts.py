"""Is an expected replacement done, pending, at risk, lost or unknown?

    aws_api_gateway_rest_api.orders     was updated, so no plan will change it again
    aws_api_gateway_deployment.orders   is still the old object

The deployment's replacement is `lost`. Had the apply stopped before it touched the API, the replacement would be
`pending`, because the next plan updates the API and so fires the trigger again.

The rules put together the answers of old_or_new.py and next_plan.py. They are tried in the order of RULES, and the
first that gives an answer decides. docs/recover.md explains the verdicts for users.

A replacement is lost in two cases: `new_plan_leaves_it` finds that a real plan does not make it, or no rule answers and
`verdict_for` falls back on `lost`. If only the note in the state lists the replacement, noted.py may then soften that
verdict. Updates and actions share `Verdict`, but updates.py and actions/verdicts.py judge them.
"""

from collections.abc import Callable
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.firing import MAYBE, YES
from tfmend.core.next_plan import ChangeReason, NextPlan
from tfmend.core.old_or_new import NEW, Status
from tfmend.core.rollbacks import Rollbacks
from tfmend.read.address import Address
from tfmend.read.log.run import Ending
from tfmend.read.plan.plan import CREATING, Action, Coverage
from tfmend.runs.timeline import Timeline


class Verdict(StrEnum):
    """What has become of a replacement, an update or an action. The worst comes first."""

    LOST = "lost"
    """It was not made, and a plain plan will not make it."""
    AT_RISK = "at_risk"
    """It was not made, and a plain plan may or may not make it."""
    UNKNOWN = "unknown"
    """The evidence does not show whether it was made, or whether it is needed."""
    PENDING = "pending"
    """It was not made, but a plain plan will make it."""
    DONE = "done"

    @property
    def needs_replace(self) -> bool:
        return self in (Verdict.LOST, Verdict.AT_RISK)

    @property
    def needs_attention(self) -> bool:
        return self not in (Verdict.PENDING, Verdict.DONE)


class WorkKind(StrEnum):
    """What a verdict can be about."""

    REPLACEMENT = "replacement"
    UPDATE = "update"
    ACTION = "action"


class VerdictReason(Enum):
    """Why a replacement got its verdict. report/reasons.py has the sentence for each."""

    UNKNOWN_ACTION = auto()
    STATUS = auto()
    FOUND_GONE = auto()
    REPLACED_EITHER_WAY = auto()
    MAY_NOT_HAVE_FIRED = auto()
    IN_NEW_PLAN = auto()
    MAY_BE_NO_LONGER_NEEDED = auto()
    NOT_IN_NEW_PLAN = auto()
    PLAN_OUT_OF_DATE = auto()
    FIRES_AGAIN = auto()
    OWN_CHANGE = auto()
    MAY_FIRE_AGAIN = auto()
    MAYBE_OWN_CHANGE = auto()
    ONLY_A_TRIPWIRE = auto()
    NO_WHOLE_PLAN = auto()
    TRIGGER_NOT_SHOWN = auto()
    NOTHING_FIRES = auto()
    NO_STATE = auto()
    NOTED_AS_PENDING = auto()
    NOTED_AS_AT_RISK = auto()


class ExplainedVerdict(NamedTuple):
    """A verdict, with what a report needs to explain it."""

    verdict: Verdict
    reason: VerdictReason
    because: ChangeReason | None = None
    """Why the next plan will, or may, change the instance or its trigger."""
    trigger: Address | None = None
    """The instance that will, or may, fire the trigger again."""


class VerdictCase(Struct, frozen=True):
    """What the rules are given about one expected replacement."""

    expected: ExpectedReplacement
    status: Status
    next_action: Action | None
    """The instance's action in the real plan from --next-plan, which the rules call the new plan. None without one."""
    timeline: Timeline
    next_plan: NextPlan
    """tfmend's own prediction of a plain plan, for when there is no real one."""
    rollbacks: Rollbacks


_LOST = ExplainedVerdict(Verdict.LOST, VerdictReason.NOTHING_FIRES)


def verdict_for(case: VerdictCase) -> ExplainedVerdict:
    """The answer of the first rule that has one.

    Otherwise the object is old and nothing will replace it: it is lost.
    """
    for rule in RULES:
        if explained := rule(case):
            return explained
    return _LOST


# The rules, in the order in which they are tried. Each returns None if it does not apply.


def action_is_unknown(case: VerdictCase) -> ExplainedVerdict | None:
    """Unknown if the plan has an action that tfmend does not know, since that may or may not be a replacement."""
    return (
        ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.UNKNOWN_ACTION)
        if case.expected.origin is Origin.UNRECOGNISED
        else None
    )


def replaced(case: VerdictCase) -> ExplainedVerdict | None:
    """Done if the state holds the new object."""
    return ExplainedVerdict(Verdict.DONE, VerdictReason.STATUS) if case.status in NEW else None


def absent_or_tainted(case: VerdictCase) -> ExplainedVerdict | None:
    """Pending if the object is absent or tainted, since any plan then creates a new one."""
    return (
        ExplainedVerdict(Verdict.PENDING, VerdictReason.STATUS)
        if case.status in (Status.ABSENT, Status.TAINTED)
        else None
    )


def new_plan_found_it_gone(case: VerdictCase) -> ExplainedVerdict | None:
    """Pending if the state cannot tell but the new plan creates the object, since its refresh found it gone."""
    is_gone = case.status is Status.UNKNOWN and case.next_action is Action.CREATE
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.FOUND_GONE) if is_gone else None


def neither_old_nor_new(case: VerdictCase) -> ExplainedVerdict | None:
    """Unknown if nothing shows that the object is the old one, since replacing a new one would be needless.

    Every rule after this one is about an object that is old or half built.
    """
    if case.status in (Status.OLD, Status.OLD_BESIDE_ORPHAN, Status.HALF_BUILT):
        return None
    is_moot = case.status is Status.UNKNOWN and case.next_action in CREATING
    return ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.REPLACED_EITHER_WAY if is_moot else VerdictReason.STATUS)


def trigger_may_not_have_fired(case: VerdictCase) -> ExplainedVerdict | None:
    """Unknown if the trigger only may have fired, since the replacement may never have been needed."""
    return None if case.expected.certain else ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_NOT_HAVE_FIRED)


def new_plan_replaces_it(case: VerdictCase) -> ExplainedVerdict | None:
    """Pending if the new plan replaces or creates the object, since applying that plan is enough."""
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.IN_NEW_PLAN) if case.next_action in CREATING else None


def may_be_no_longer_needed(case: VerdictCase) -> ExplainedVerdict | None:
    """Unknown if a later plan exists and nothing shows that this one was applied, since it may have been abandoned."""
    return (
        ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_BE_NO_LONGER_NEEDED)
        if case.rollbacks.may_be_no_longer_needed(case.expected)
        else None
    )


def new_plan_leaves_it(case: VerdictCase) -> ExplainedVerdict | None:
    """Lost if the new plan has the instance and does not replace it, since a real plan outweighs any prediction."""
    return ExplainedVerdict(Verdict.LOST, VerdictReason.NOT_IN_NEW_PLAN) if case.next_action else None


def plan_is_out_of_date(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if a replacement is predicted but an unknown apply came later, since the prediction may be stale.

    That apply may have made, or taken back, the change that the prediction counts on. The rule does not apply while the
    trigger is known to be unchanged.
    """
    address, timeline = case.expected.address, case.timeline
    again, trigger = case.next_plan.triggered_again(address)
    if again is YES and trigger and (item := timeline.current(trigger)) and item.tainted:
        return None  # the taint is in the present state, so this prediction is not stale
    is_promised = again is YES or case.next_plan.predicted_change(address).replace is YES
    if not is_promised or not timeline.applies or not timeline.has_gap_after(timeline.applies[-1]):
        return None
    return (
        None
        if case.rollbacks.has_not_fired(case.expected)
        else ExplainedVerdict(Verdict.AT_RISK, VerdictReason.PLAN_OUT_OF_DATE)
    )


def trigger_fires_again(case: VerdictCase) -> ExplainedVerdict | None:
    """Pending if the next plan is sure to change a trigger, since that replaces the dependent too."""
    again, trigger = case.next_plan.triggered_again(case.expected.address)
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.FIRES_AGAIN, trigger=trigger) if again is YES else None


def own_change_forces_it(case: VerdictCase) -> ExplainedVerdict | None:
    """Pending if a change of the instance's own arguments forces a replacement, since that needs no trigger."""
    predicted = case.next_plan.predicted_change(case.expected.address)
    return (
        ExplainedVerdict(Verdict.PENDING, VerdictReason.OWN_CHANGE, predicted.why) if predicted.replace is YES else None
    )


def trigger_may_fire_again(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if the next plan only may change a trigger, as when the trigger's update failed midway."""
    again, trigger = case.next_plan.triggered_again(case.expected.address)
    if again is not MAYBE or trigger is None:
        return None
    return ExplainedVerdict(
        Verdict.AT_RISK, VerdictReason.MAY_FIRE_AGAIN, case.next_plan.predicted_change(trigger).why, trigger
    )


def own_change_may_force_it(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if its own change may force a replacement, or it may be gone, since only a real plan can tell."""
    predicted = case.next_plan.predicted_change(case.expected.address)
    is_possible = predicted.replace is MAYBE or predicted.may_be_gone
    return ExplainedVerdict(Verdict.AT_RISK, VerdictReason.MAYBE_OWN_CHANGE, predicted.why) if is_possible else None


def only_a_tripwire_shows_it(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if only a tripwire shows the loss, since no plan is there to show what else is still to change."""
    return (
        ExplainedVerdict(Verdict.AT_RISK, VerdictReason.ONLY_A_TRIPWIRE)
        if case.expected.origin is Origin.TRIPWIRE
        else None
    )


def rest_of_plan_is_missing(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if the newest plan is cut off or missing, since the missing part may hold a change that replaces it."""
    if case.expected.apply is None or case.expected.origin is Origin.HALF_BUILT:
        return None
    plan, run = case.timeline.applies[-1]
    if plan.coverage not in (Coverage.INFERRED, Coverage.FRAGMENT) or (run and run.ending is Ending.COMPLETE):
        return None
    planned = map(case.timeline.latest, (case.expected.address, *case.expected.triggers[:1]))
    is_shown = any(progress and progress.change.forced is not None for progress in planned)
    return None if is_shown else ExplainedVerdict(Verdict.AT_RISK, VerdictReason.NO_WHOLE_PLAN)


def trigger_is_not_shown(case: VerdictCase) -> ExplainedVerdict | None:
    """At risk if the evidence does not show which trigger fired, since that trigger may fire again."""
    if (
        case.timeline.last_applied_all
        or case.expected.triggers
        or case.expected.origin in (Origin.REQUESTED, Origin.HALF_BUILT)
    ):
        return None
    return ExplainedVerdict(Verdict.AT_RISK, VerdictReason.TRIGGER_NOT_SHOWN)


RULES: tuple[Callable[[VerdictCase], ExplainedVerdict | None], ...] = (
    action_is_unknown,
    replaced,
    absent_or_tainted,
    new_plan_found_it_gone,
    neither_old_nor_new,
    trigger_may_not_have_fired,
    new_plan_replaces_it,
    may_be_no_longer_needed,
    new_plan_leaves_it,
    plan_is_out_of_date,
    trigger_fires_again,
    own_change_forces_it,
    trigger_may_fire_again,
    own_change_may_force_it,
    only_a_tripwire_shows_it,
    rest_of_plan_is_missing,
    trigger_is_not_shown,
)
