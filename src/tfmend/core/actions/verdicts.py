"""From one invocation to a verdict. The first of RULES that gives an answer decides."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from tfmend.core.old_or_new import NEW, Status, Statuses
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.read.actions import ActionCall, Event, Invocation, Outcome
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import Action
from tfmend.runs.approved import Record
from tfmend.runs.evidence import Apply
from tfmend.runs.progress import Progress
from tfmend.runs.timeline import Timeline

# MERGED: One invocation's verdict, and what it rests on.


class ActionReason(Enum):
    """What an action's verdict rests on. report/actions.py has the words."""

    RAN = Verdict.DONE, auto()
    RAN_LATER = Verdict.DONE, auto()
    PRECEDED_THE_CHANGE = Verdict.DONE, auto()
    IN_NEW_PLAN = Verdict.PENDING, auto()
    CHANGE_TO_COME = Verdict.PENDING, auto()
    CREATED_AGAIN = Verdict.PENDING, auto()
    RUNS_FOR_ANOTHER = Verdict.PENDING, auto()
    NO_ENDING = Verdict.UNKNOWN, auto()
    MAY_HAVE_RUN_LATER = Verdict.UNKNOWN, auto()
    NOT_LOGGED = Verdict.UNKNOWN, auto()
    CHANGE_UNKNOWN = Verdict.UNKNOWN, auto()
    CHANGED_WITH_NO_LOG = Verdict.UNKNOWN, auto()
    TOO_LATE = Verdict.UNKNOWN, auto()
    INSTANCE_NOT_SHOWN = Verdict.UNKNOWN, auto()
    NO_STATE = Verdict.UNKNOWN, auto()
    NOTED_AS_UNKNOWN = Verdict.UNKNOWN, auto()
    NOTED_AS_LOST = Verdict.LOST, auto()
    FAILED = Verdict.LOST, auto()
    NEVER_BEGAN = Verdict.LOST, auto()


class JudgedAction(NamedTuple):
    invocation: Invocation
    action_call: ActionCall
    reason: ActionReason
    location: Location | None
    """Of the resource that triggers it."""
    apply: Apply | None
    """None if only the note knows of it."""
    as_planned: ActionCall
    """As that attempt named it, which no later move changes. Its receipts go by this."""

    @property
    def kind(self) -> WorkKind:
        return WorkKind.ACTION

    @property
    def address(self) -> Address:
        return self.invocation.action

    @property
    def verdict(self) -> Verdict:
        return self.reason.value[0]


# MERGED: Whether the change that triggers an action was made.


class ChangeMade(Enum):
    MADE = auto()
    """By that attempt."""
    NOT_MADE = auto()
    MADE_WITH_NO_LOG = auto()
    """By a run that is not in the evidence."""
    UNKNOWN = auto()


def change_made(own: Progress, verb: Verb, timeline: Timeline, statuses: Statuses) -> ChangeMade:
    since = own.apply
    shown = _in_state(own.address, verb, since, timeline, statuses)
    is_missing = verb is Verb.CREATE and shown is False
    if own.ended(verb):
        # What state missed is created again, but a refresh finds an update and plans nothing.
        return ChangeMade.MADE if since.is_saved or shown else ChangeMade.NOT_MADE if is_missing else ChangeMade.UNKNOWN
    if not since.has_whole_log:
        return ChangeMade.MADE if shown else ChangeMade.NOT_MADE if is_missing else ChangeMade.UNKNOWN
    if is_missing or any(each.ended(verb) for each in timeline.runs_on(own.address, since, verb)):
        return ChangeMade.NOT_MADE
    return _after_no_end(own, verb, shown, timeline)


def _after_no_end(own: Progress, verb: Verb, shown: bool | None, timeline: Timeline) -> ChangeMade:
    began = own.step(verb) is not None
    if shown:  # a refresh may take a failed update away again
        return ChangeMade.UNKNOWN if began and verb is not Verb.CREATE else ChangeMade.MADE_WITH_NO_LOG
    is_present = shown is False or not timeline.has_gap_after(own.apply)
    return ChangeMade.NOT_MADE if is_present and (not began or own.was_refused) else ChangeMade.UNKNOWN


def has_changed_with_no_log(trigger: Address, since: Apply, timeline: Timeline, record: Record) -> bool:
    """Whether it may have changed after the last run that shows it, in a run that had its own actions and no log."""
    last = next((each for each in reversed((since, *timeline.after(since))) if trigger in each.plan.changes), None)
    if last is None or last.plan.changes[trigger].details() is None or (item := timeline.current(trigger)) is None:
        return timeline.has_gap_after(since)
    is_another = any(each.new_id not in (None, item.id) for each in timeline.runs_on(trigger, last, Verb.CREATE))
    return is_another or record is Record.EXPIRED


def _in_state(trigger: Address, verb: Verb, since: Apply, timeline: Timeline, statuses: Statuses) -> bool | None:
    change = since.plan.changes.get(trigger)
    if change is None:
        return None
    if verb is Verb.UPDATE:
        return timeline.update_in_state(trigger, change)
    if timeline.current(trigger) is None:
        return verb is Verb.DELETE
    if change.action in (Action.CREATE, Action.DELETE):
        return change.action is Action.CREATE
    status = statuses.of(trigger, since)
    if status in NEW:
        return True if verb is Verb.CREATE else trigger not in timeline.state.deposed
    return False if status in (Status.OLD, Status.OLD_BESIDE_ORPHAN) else None


# MERGED: From one invocation to a verdict. The first of RULES that gives an answer decides.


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
    changed_with_no_log: bool = False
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
    if event and case.progress is ChangeMade.UNKNOWN:
        return ActionReason.CHANGE_TO_COME  # it is planned again, unless the change was made, which it had to precede
    if event and (case.outcome is None or case.progress is ChangeMade.MADE_WITH_NO_LOG):
        return ActionReason.PRECEDED_THE_CHANGE
    return ActionReason.TOO_LATE if event else ActionReason.CHANGE_UNKNOWN


def has_no_ending(case: ActionCase) -> ActionReason | None:
    return ActionReason.NO_ENDING if case.outcome is Outcome.BEGAN else None


def may_have_run_later(case: ActionCase) -> ActionReason | None:
    return ActionReason.MAY_HAVE_RUN_LATER if case.later is Outcome.BEGAN else None


def change_is_unknown(case: ActionCase) -> ActionReason | None:
    return ActionReason.CHANGE_UNKNOWN if case.progress is ChangeMade.UNKNOWN and case.in_new_plan is None else None


def resource_changed_with_no_log(case: ActionCase) -> ActionReason | None:
    return (
        ActionReason.CHANGED_WITH_NO_LOG
        if case.progress is ChangeMade.MADE_WITH_NO_LOG or case.changed_with_no_log
        else None
    )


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
    change_is_unknown,
    resource_changed_with_no_log,
    failed,
    log_is_not_whole,
    instance_is_not_shown,
)


def rule_on(case: ActionCase) -> ActionReason:
    return next(filter(None, (rule(case) for rule in RULES)), ActionReason.NEVER_BEGAN)
