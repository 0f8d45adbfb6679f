"""From one invocation to a verdict. The first of RULES that gives an answer decides."""

from collections.abc import Callable
from typing import NamedTuple

from tfmend.evidence.invocations import Event, Invocation, Outcome
from tfmend.verdicts.actions.change import ChangeMade
from tfmend.verdicts.actions.model import ActionReason


class ActionCase(NamedTuple):
    invocation: Invocation
    outcome: Outcome | None
    """In its own run. None if that shows no call."""
    later: Outcome | None
    """The best that a later run or a receipt shows. BEGAN stands for any that may have run it."""
    progress: ChangeMade | None
    """None without a state."""
    log_is_whole: bool = True
    follows_a_failure: bool = False
    """An earlier action of the same resource failed and stopped the run."""
    is_created_again: bool = False
    changed_unseen: bool = False
    in_new_plan: bool | None = None
    """None without --next-plan."""


def ran(case: ActionCase) -> ActionReason | None:
    return ActionReason.RAN if case.outcome is Outcome.COMPLETE else None


def ran_later(case: ActionCase) -> ActionReason | None:
    return ActionReason.RAN_LATER if case.later is Outcome.COMPLETE else None


def state_is_missing(case: ActionCase) -> ActionReason | None:
    return ActionReason.NO_STATE if case.progress is None else None


def new_plan_holds_it(case: ActionCase) -> ActionReason | None:
    return ActionReason.IN_NEW_PLAN if case.in_new_plan else None


def resource_is_created_again(case: ActionCase) -> ActionReason | None:
    is_of_a_create = case.invocation.event in (Event.BEFORE_CREATE, Event.AFTER_CREATE)
    return ActionReason.CREATED_AGAIN if is_of_a_create and case.is_created_again else None


def change_is_to_come(case: ActionCase) -> ActionReason | None:
    return ActionReason.CHANGE_TO_COME if case.progress is ChangeMade.NOT_MADE else None


def comes_before_the_change(case: ActionCase) -> ActionReason | None:
    """The rule for a before_ action. Invoking one afterwards would not be what was meant."""
    event = case.invocation.event
    if event and event.is_after:
        return None
    if event and case.progress is ChangeMade.IN_DOUBT:
        return ActionReason.CHANGE_TO_COME  # it is planned again, unless the change was made, which it had to precede
    if event and (case.outcome is None or case.progress is ChangeMade.MADE_UNSEEN):
        return ActionReason.PRECEDED_THE_CHANGE
    return ActionReason.TOO_LATE if event else ActionReason.CHANGE_IN_DOUBT


def has_no_ending(case: ActionCase) -> ActionReason | None:
    return ActionReason.NO_ENDING if case.outcome is Outcome.BEGAN else None


def may_have_run_later(case: ActionCase) -> ActionReason | None:
    return ActionReason.MAY_HAVE_RUN_LATER if case.later is Outcome.BEGAN else None


def change_is_in_doubt(case: ActionCase) -> ActionReason | None:
    return ActionReason.CHANGE_IN_DOUBT if case.progress is ChangeMade.IN_DOUBT and case.in_new_plan is None else None


def resource_changed_unseen(case: ActionCase) -> ActionReason | None:
    return ActionReason.CHANGED_UNSEEN if case.progress is ChangeMade.MADE_UNSEEN or case.changed_unseen else None


def failed(case: ActionCase) -> ActionReason | None:
    return ActionReason.FAILED if case.outcome is Outcome.FAILED else None


def log_is_not_whole(case: ActionCase) -> ActionReason | None:
    return None if case.log_is_whole or case.follows_a_failure else ActionReason.NOT_LOGGED


def instance_is_not_shown(case: ActionCase) -> ActionReason | None:
    """The rule for one with no key, since -invoke would then run every instance."""
    return ActionReason.INSTANCE_NOT_SHOWN if case.invocation.lacks_key else None


RULES: tuple[Callable[[ActionCase], ActionReason | None], ...] = (
    ran,
    ran_later,
    state_is_missing,
    new_plan_holds_it,
    resource_is_created_again,
    change_is_to_come,
    comes_before_the_change,
    has_no_ending,
    may_have_run_later,
    change_is_in_doubt,
    resource_changed_unseen,
    failed,
    log_is_not_whole,
    instance_is_not_shown,
)


def rule_on(case: ActionCase) -> ActionReason:
    return next(filter(None, (rule(case) for rule in RULES)), ActionReason.NEVER_BEGAN)
