"""Is one invocation of an action done, pending, lost or unknown?

    aws_api_gateway_rest_api.orders: Modifications complete after 1s [id=a1b2c3d4e5]
    aws_api_gateway_deployment.orders: Creation complete after 1s [id=m4q8z1]
    Error: Error when invoking action

The deployment was created and its after_create action failed, so the action is `lost`. Had the create failed, the
action would be `pending`, since it comes back with the create.

`change_made` tells whether the resource's change was made. The rules are then tried in the order of RULES, and the
first that gives an answer decides.
"""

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


class ActionReason(Enum):
    """Why an action got its verdict, which is the first part of the value. report/reasons.py has the sentences."""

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
    """The verdict on one action, for one resource and event."""

    invocation: Invocation
    action_call: ActionCall
    reason: ActionReason
    location: Location | None
    """Where the resource that triggers the action is declared."""
    apply: Apply | None
    """The apply that was to run the action. None if only the note tells of it."""
    as_planned: ActionCall
    """The action under its address in that apply, which no later move changes. The store's records go by this."""

    @property
    def kind(self) -> WorkKind:
        return WorkKind.ACTION

    @property
    def address(self) -> Address:
        return self.invocation.action

    @property
    def verdict(self) -> Verdict:
        return self.reason.value[0]


class ChangeMade(Enum):
    """Whether the create, update or destroy that triggers an action was made."""

    MADE = auto()
    """The apply that was to run the action made the change."""
    NOT_MADE = auto()
    MADE_WITH_NO_LOG = auto()
    """An apply that is not in the evidence made the change, and may have run the action."""
    UNKNOWN = auto()


class ActionCase(NamedTuple):
    """What the rules are given about one invocation."""

    invocation: Invocation
    outcome: Outcome | None
    """How the action went in its own apply. None if the log shows no call."""
    later: Outcome | None
    """The best outcome that a later apply or tfmend's store shows. BEGAN means that the action may have run."""
    progress: ChangeMade | None
    """Whether the resource's change was made. None without a state."""
    log_is_whole: bool = True
    follows_a_failure: bool = False
    """An earlier action of the same resource failed and stopped the run."""
    is_created_again: bool = False
    """The recovery or a plain plan will replace the resource."""
    changed_with_no_log: bool = False
    """An apply that is not in the evidence may have changed the resource since."""
    in_new_plan: bool | None = None
    """Whether the plan from --next-plan has the action. None without that plan."""


def reason_for(case: ActionCase) -> ActionReason:
    """The answer of the first rule that has one.

    Otherwise the change was made and the action never began: it is lost.
    """
    return next(filter(None, (rule(case) for rule in RULES)), ActionReason.NEVER_BEGAN)


# The rules, in the order in which they are tried. Each returns None if it does not apply.


def ran(case: ActionCase) -> ActionReason | None:
    """Done if the action completed in its own apply."""
    return ActionReason.RAN if case.outcome is Outcome.COMPLETE else None


def ran_later(case: ActionCase) -> ActionReason | None:
    """Done if a later apply, or tfmend itself, has run the action."""
    return ActionReason.RAN_LATER if case.later is Outcome.COMPLETE else None


def state_is_missing(case: ActionCase) -> ActionReason | None:
    """Unknown if there is no state, since nothing then shows whether the resource's change was saved."""
    return ActionReason.NO_STATE if case.progress is None else None


def new_plan_holds_it(case: ActionCase) -> ActionReason | None:
    """Pending if the plan from --next-plan has the action, since applying that plan runs it."""
    return ActionReason.IN_NEW_PLAN if case.in_new_plan else None


def resource_is_created_again(case: ActionCase) -> ActionReason | None:
    """Pending for a create action whose resource will be replaced, since the new create runs it."""
    is_of_a_create = case.invocation.event in (Event.BEFORE_CREATE, Event.AFTER_CREATE)
    return ActionReason.CREATED_AGAIN if is_of_a_create and case.is_created_again else None


def change_is_to_come(case: ActionCase) -> ActionReason | None:
    """Pending if the resource's change was not made, since the action is planned again with that change."""
    return ActionReason.CHANGE_TO_COME if case.progress is ChangeMade.NOT_MADE else None


def comes_before_the_change(case: ActionCase) -> ActionReason | None:
    """Never lost for a before_ action, since invoking it after the change would not be what was meant.

    An action whose event is not known may be a before_ action, so it is unknown.
    """
    event = case.invocation.event
    if event and event.is_after:
        return None
    if event and case.progress is ChangeMade.UNKNOWN:
        # Either the change is planned again with the action, or it was made, and then the action ran first.
        return ActionReason.CHANGE_TO_COME
    if event and (case.outcome is None or case.progress is ChangeMade.MADE_WITH_NO_LOG):
        return ActionReason.PRECEDED_THE_CHANGE
    return ActionReason.TOO_LATE if event else ActionReason.CHANGE_UNKNOWN


def has_no_ending(case: ActionCase) -> ActionReason | None:
    """Unknown if the log shows the action begin and not end, since it may have had its effect."""
    return ActionReason.NO_ENDING if case.outcome is Outcome.BEGAN else None


def may_have_run_later(case: ActionCase) -> ActionReason | None:
    """Unknown if a later apply may have run the action, since invoking it could run it twice."""
    return ActionReason.MAY_HAVE_RUN_LATER if case.later is Outcome.BEGAN else None


def change_is_unknown(case: ActionCase) -> ActionReason | None:
    """Unknown if the change may not have been made, since only a new plan shows whether the action comes back."""
    return ActionReason.CHANGE_UNKNOWN if case.progress is ChangeMade.UNKNOWN and case.in_new_plan is None else None


def resource_changed_with_no_log(case: ActionCase) -> ActionReason | None:
    """Unknown if an apply with no log changed the resource, since that apply may have run the action."""
    return (
        ActionReason.CHANGED_WITH_NO_LOG
        if case.progress is ChangeMade.MADE_WITH_NO_LOG or case.changed_with_no_log
        else None
    )


def failed(case: ActionCase) -> ActionReason | None:
    """Lost if the action failed after the change was made, since no plan will have it again."""
    return ActionReason.FAILED if case.outcome is Outcome.FAILED else None


def log_is_not_whole(case: ActionCase) -> ActionReason | None:
    """Unknown if the log is incomplete, since the action may have run in the missing part.

    The rule does not apply after an earlier action of the resource failed, because that stops the later ones.
    """
    return None if case.log_is_whole or case.follows_a_failure else ActionReason.NOT_LOGGED


def instance_is_not_shown(case: ActionCase) -> ActionReason | None:
    """Unknown if a printed plan does not show the action's key, since -invoke would then run every instance."""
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


# The facts about the resource's change, which judge.py puts in an ActionCase.


def change_made(progress: Progress, verb: Verb, timeline: Timeline, statuses: Statuses) -> ChangeMade:
    """Whether one apply made the step `verb` of a resource's change, by its log and by the state."""
    since = progress.apply
    in_state = _in_state(progress.address, verb, since, timeline, statuses)
    is_missing = verb is Verb.CREATE and in_state is False
    if progress.ended(verb):
        # If the state missed a create, the next plan has it again. If it missed an update, the refresh finds the new
        # values and nothing is planned.
        return (
            ChangeMade.MADE if since.is_saved or in_state else ChangeMade.NOT_MADE if is_missing else ChangeMade.UNKNOWN
        )
    if not since.has_whole_log:
        return ChangeMade.MADE if in_state else ChangeMade.NOT_MADE if is_missing else ChangeMade.UNKNOWN
    if is_missing or any(run.ended(verb) for run in timeline.runs_on(progress.address, since, verb)):
        return ChangeMade.NOT_MADE
    return _after_no_end(progress, verb, in_state, timeline)


def _after_no_end(progress: Progress, verb: Verb, in_state: bool | None, timeline: Timeline) -> ChangeMade:
    """The answer when the log is complete, and does not show the step finishing."""
    began = progress.step(verb) is not None
    # A failed update can leave its values in the state, and a refresh may take them away again.
    if in_state:
        return ChangeMade.UNKNOWN if began and verb is not Verb.CREATE else ChangeMade.MADE_WITH_NO_LOG
    is_present = in_state is False or not timeline.has_gap_after(progress.apply)
    return ChangeMade.NOT_MADE if is_present and (not began or progress.was_refused) else ChangeMade.UNKNOWN


def _in_state(trigger: Address, verb: Verb, since: Apply, timeline: Timeline, statuses: Statuses) -> bool | None:
    """Whether the state shows the step `verb` of the resource's planned change. None if it cannot tell."""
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


def has_changed_with_no_log(trigger: Address, since: Apply, timeline: Timeline, record: Record) -> bool:
    """Whether an apply that is not in the evidence may have changed the resource again, and so run its actions."""
    last = next((apply for apply in reversed((since, *timeline.after(since))) if trigger in apply.plan.changes), None)
    if last is None or last.plan.changes[trigger].details() is None or (item := timeline.current(trigger)) is None:
        return timeline.has_gap_after(since)
    is_another = any(create.new_id not in (None, item.id) for create in timeline.runs_on(trigger, last, Verb.CREATE))
    return is_another or record is Record.EXPIRED
