"""From a debt, and what became of its object, to a verdict.

The first of RULES that gives an answer decides. docs/verdicts.md lists them in the same order.
"""

from collections.abc import Callable
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.firing import MAYBE, YES
from tfmend.core.next_plan import ChangeReason, NextPlan
from tfmend.core.old_or_new import NEW, Status
from tfmend.core.rollbacks import Reverts
from tfmend.read.address import Address
from tfmend.read.log.run import Ending
from tfmend.read.plan.plan import CREATING, Action, Coverage
from tfmend.runs.timeline import Timeline


class Verdict(StrEnum):
    LOST = "lost"
    AT_RISK = "at_risk"
    UNKNOWN = "unknown"
    PENDING = "pending"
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
    """What a verdict rests on. report/reasons.py has the words."""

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
    verdict: Verdict
    reason: VerdictReason
    because: ChangeReason | None = None
    trigger: Address | None = None


class VerdictCase(Struct, frozen=True):
    expected: ExpectedReplacement
    status: Status
    next_action: Action | None
    """In the plan given with --next-plan."""
    timeline: Timeline
    next_plan: NextPlan
    reverts: Reverts


def action_is_unknown(case: VerdictCase) -> ExplainedVerdict | None:
    return (
        ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.UNKNOWN_ACTION)
        if case.expected.origin is Origin.UNRECOGNISED
        else None
    )


def replaced(case: VerdictCase) -> ExplainedVerdict | None:
    return ExplainedVerdict(Verdict.DONE, VerdictReason.STATUS) if case.status in NEW else None


def absent_or_tainted(case: VerdictCase) -> ExplainedVerdict | None:
    return (
        ExplainedVerdict(Verdict.PENDING, VerdictReason.STATUS)
        if case.status in (Status.ABSENT, Status.TAINTED)
        else None
    )


def new_plan_found_it_gone(case: VerdictCase) -> ExplainedVerdict | None:
    is_gone = case.status is Status.UNKNOWN and case.next_action is Action.CREATE
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.FOUND_GONE) if is_gone else None


def neither_old_nor_new(case: VerdictCase) -> ExplainedVerdict | None:
    if case.status in (Status.OLD, Status.OLD_BESIDE_ORPHAN, Status.HALF_BUILT):
        return None
    is_moot = case.status is Status.UNKNOWN and case.next_action in CREATING
    return ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.REPLACED_EITHER_WAY if is_moot else VerdictReason.STATUS)


def trigger_may_not_have_fired(case: VerdictCase) -> ExplainedVerdict | None:
    return None if case.expected.certain else ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_NOT_HAVE_FIRED)


def new_plan_replaces_it(case: VerdictCase) -> ExplainedVerdict | None:
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.IN_NEW_PLAN) if case.next_action in CREATING else None


def may_be_no_longer_needed(case: VerdictCase) -> ExplainedVerdict | None:
    return (
        ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_BE_NO_LONGER_NEEDED)
        if case.reverts.may_be_no_longer_needed(case.expected)
        else None
    )


def new_plan_leaves_it(case: VerdictCase) -> ExplainedVerdict | None:
    return ExplainedVerdict(Verdict.LOST, VerdictReason.NOT_IN_NEW_PLAN) if case.next_action else None


def plan_is_out_of_date(case: VerdictCase) -> ExplainedVerdict | None:
    """The rule for a trigger that changed for good, when a later apply may have taken back what was to help."""
    address, timeline = case.expected.address, case.timeline
    again, trigger = case.next_plan.triggered_again(address)
    if again is YES and trigger and (item := timeline.current(trigger)) and item.tainted:
        return None  # that is a fact of the present state
    is_promised = again is YES or case.next_plan.predicted_change(address).replace is YES
    if not is_promised or not timeline.applies or not timeline.has_gap_after(timeline.applies[-1]):
        return None
    return (
        None
        if case.reverts.has_not_fired(case.expected)
        else ExplainedVerdict(Verdict.AT_RISK, VerdictReason.PLAN_OUT_OF_DATE)
    )


def trigger_fires_again(case: VerdictCase) -> ExplainedVerdict | None:
    again, trigger = case.next_plan.triggered_again(case.expected.address)
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.FIRES_AGAIN, trigger=trigger) if again is YES else None


def own_change_forces_it(case: VerdictCase) -> ExplainedVerdict | None:
    own = case.next_plan.predicted_change(case.expected.address)
    return ExplainedVerdict(Verdict.PENDING, VerdictReason.OWN_CHANGE, own.why) if own.replace is YES else None


def trigger_may_fire_again(case: VerdictCase) -> ExplainedVerdict | None:
    again, trigger = case.next_plan.triggered_again(case.expected.address)
    if again is not MAYBE or trigger is None:
        return None
    return ExplainedVerdict(
        Verdict.AT_RISK, VerdictReason.MAY_FIRE_AGAIN, case.next_plan.predicted_change(trigger).why, trigger
    )


def own_change_may_force_it(case: VerdictCase) -> ExplainedVerdict | None:
    own = case.next_plan.predicted_change(case.expected.address)
    is_possible = own.replace is MAYBE or own.may_be_gone
    return ExplainedVerdict(Verdict.AT_RISK, VerdictReason.MAYBE_OWN_CHANGE, own.why) if is_possible else None


def only_a_tripwire_shows_it(case: VerdictCase) -> ExplainedVerdict | None:
    return (
        ExplainedVerdict(Verdict.AT_RISK, VerdictReason.ONLY_A_TRIPWIRE)
        if case.expected.origin is Origin.TRIPWIRE
        else None
    )


def rest_of_plan_is_missing(case: VerdictCase) -> ExplainedVerdict | None:
    if case.expected.apply is None or case.expected.origin is Origin.HALF_BUILT:
        return None
    plan, run = case.timeline.applies[-1]
    if plan.coverage not in (Coverage.INFERRED, Coverage.FRAGMENT) or (run and run.ending is Ending.COMPLETE):
        return None
    planned = map(case.timeline.latest, (case.expected.address, *case.expected.triggers[:1]))
    is_shown = any(each and each.change.forced is not None for each in planned)
    return None if is_shown else ExplainedVerdict(Verdict.AT_RISK, VerdictReason.NO_WHOLE_PLAN)


def trigger_is_not_shown(case: VerdictCase) -> ExplainedVerdict | None:
    if (
        case.timeline.all_applied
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
_OTHERWISE = ExplainedVerdict(Verdict.LOST, VerdictReason.NOTHING_FIRES)


def rule_on(case: VerdictCase) -> ExplainedVerdict:
    for rule in RULES:
        if explained := rule(case):
            return explained
    return _OTHERWISE
