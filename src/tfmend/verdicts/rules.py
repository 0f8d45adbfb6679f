"""From a debt, and what became of its object, to a verdict.

The first of RULES that gives an answer decides. docs/verdicts.md lists them in the same order.
"""

from collections.abc import Callable
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from tfmend.address import Address
from tfmend.evidence.log.model import Ending
from tfmend.evidence.plan.model import CREATING, Action, Coverage
from tfmend.timeline.build import Timeline
from tfmend.triggers.firing import MAYBE, YES
from tfmend.verdicts.next_plan import ChangeReason, NextPlan
from tfmend.verdicts.old_or_new import NEW, Status
from tfmend.verdicts.owed import Debt, Origin
from tfmend.verdicts.reverts import Reverts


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
    MAY_HAVE_LAPSED = auto()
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


class Ruling(NamedTuple):
    verdict: Verdict
    reason: VerdictReason
    because: ChangeReason | None = None
    trigger: Address | None = None


class DebtCase(Struct, frozen=True):
    debt: Debt
    status: Status
    next_action: Action | None
    """In the plan given with --next-plan."""
    timeline: Timeline
    next_plan: NextPlan
    reverts: Reverts


def action_is_unknown(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.UNKNOWN, VerdictReason.UNKNOWN_ACTION) if case.debt.origin is Origin.UNRECOGNISED else None


def replaced(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.DONE, VerdictReason.STATUS) if case.status in NEW else None


def absent_or_tainted(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.PENDING, VerdictReason.STATUS) if case.status in (Status.ABSENT, Status.TAINTED) else None


def new_plan_found_it_gone(case: DebtCase) -> Ruling | None:
    is_gone = case.status is Status.UNSURE and case.next_action is Action.CREATE
    return Ruling(Verdict.PENDING, VerdictReason.FOUND_GONE) if is_gone else None


def neither_old_nor_new(case: DebtCase) -> Ruling | None:
    if case.status in (Status.OLD, Status.OLD_BESIDE_ORPHAN, Status.HALF_BUILT):
        return None
    is_moot = case.status is Status.UNSURE and case.next_action in CREATING
    return Ruling(Verdict.UNKNOWN, VerdictReason.REPLACED_EITHER_WAY if is_moot else VerdictReason.STATUS)


def may_not_be_owed(case: DebtCase) -> Ruling | None:
    return None if case.debt.certain else Ruling(Verdict.UNKNOWN, VerdictReason.MAY_NOT_HAVE_FIRED)


def new_plan_replaces_it(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.PENDING, VerdictReason.IN_NEW_PLAN) if case.next_action in CREATING else None


def may_have_lapsed(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.UNKNOWN, VerdictReason.MAY_HAVE_LAPSED) if case.reverts.may_have_lapsed(case.debt) else None


def new_plan_leaves_it(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.LOST, VerdictReason.NOT_IN_NEW_PLAN) if case.next_action else None


def plan_is_out_of_date(case: DebtCase) -> Ruling | None:
    """The rule for a trigger that changed for good, when a later apply may have taken back what was to help."""
    address, timeline = case.debt.address, case.timeline
    again, trigger = case.next_plan.triggered_again(address)
    if again is YES and trigger and (item := timeline.current(trigger)) and item.tainted:
        return None  # that is a fact of the present state
    is_promised = again is YES or case.next_plan.outlook(address).replace is YES
    if not is_promised or not timeline.attempts or not timeline.has_gap_after(timeline.attempts[-1]):
        return None
    return None if case.reverts.has_not_fired(case.debt) else Ruling(Verdict.AT_RISK, VerdictReason.PLAN_OUT_OF_DATE)


def trigger_fires_again(case: DebtCase) -> Ruling | None:
    again, trigger = case.next_plan.triggered_again(case.debt.address)
    return Ruling(Verdict.PENDING, VerdictReason.FIRES_AGAIN, trigger=trigger) if again is YES else None


def own_change_forces_it(case: DebtCase) -> Ruling | None:
    own = case.next_plan.outlook(case.debt.address)
    return Ruling(Verdict.PENDING, VerdictReason.OWN_CHANGE, own.why) if own.replace is YES else None


def trigger_may_fire_again(case: DebtCase) -> Ruling | None:
    again, trigger = case.next_plan.triggered_again(case.debt.address)
    if again is not MAYBE or trigger is None:
        return None
    return Ruling(Verdict.AT_RISK, VerdictReason.MAY_FIRE_AGAIN, case.next_plan.outlook(trigger).why, trigger)


def own_change_may_force_it(case: DebtCase) -> Ruling | None:
    own = case.next_plan.outlook(case.debt.address)
    is_possible = own.replace is MAYBE or own.may_be_gone
    return Ruling(Verdict.AT_RISK, VerdictReason.MAYBE_OWN_CHANGE, own.why) if is_possible else None


def only_a_tripwire_shows_it(case: DebtCase) -> Ruling | None:
    return Ruling(Verdict.AT_RISK, VerdictReason.ONLY_A_TRIPWIRE) if case.debt.origin is Origin.TRIPWIRE else None


def rest_of_plan_is_missing(case: DebtCase) -> Ruling | None:
    if case.debt.attempt is None or case.debt.origin is Origin.HALF_BUILT:
        return None
    plan, run = case.timeline.attempts[-1]
    if plan.coverage not in (Coverage.INFERRED, Coverage.FRAGMENT) or (run and run.ending is Ending.COMPLETE):
        return None
    planned = map(case.timeline.latest, (case.debt.address, *case.debt.triggers[:1]))
    is_shown = any(each and each.change.forced is not None for each in planned)
    return None if is_shown else Ruling(Verdict.AT_RISK, VerdictReason.NO_WHOLE_PLAN)


def trigger_is_not_shown(case: DebtCase) -> Ruling | None:
    if case.timeline.all_applied or case.debt.triggers or case.debt.origin in (Origin.REQUESTED, Origin.HALF_BUILT):
        return None
    return Ruling(Verdict.AT_RISK, VerdictReason.TRIGGER_NOT_SHOWN)


RULES: tuple[Callable[[DebtCase], Ruling | None], ...] = (
    action_is_unknown,
    replaced,
    absent_or_tainted,
    new_plan_found_it_gone,
    neither_old_nor_new,
    may_not_be_owed,
    new_plan_replaces_it,
    may_have_lapsed,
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
_OTHERWISE = Ruling(Verdict.LOST, VerdictReason.NOTHING_FIRES)


def rule_on(case: DebtCase) -> Ruling:
    for rule in RULES:
        if ruling := rule(case):
            return ruling
    return _OTHERWISE
