"""Whether the change that triggers an action was made."""

from enum import Enum, auto

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Action
from tfmend.timeline.approved import Record
from tfmend.timeline.build import Timeline
from tfmend.timeline.progress import Progress
from tfmend.timeline.records import Attempt
from tfmend.verdicts.old_or_new import NEW, Status, Statuses


class ChangeMade(Enum):
    MADE = auto()
    """By that attempt."""
    NOT_MADE = auto()
    MADE_UNSEEN = auto()
    """By a run that is not in the evidence."""
    IN_DOUBT = auto()


def change_made(own: Progress, verb: Verb, timeline: Timeline, statuses: Statuses) -> ChangeMade:
    since = own.attempt
    shown = _in_state(own.address, verb, since, timeline, statuses)
    is_missing = verb is Verb.CREATE and shown is False
    if own.ended(verb):
        # What state missed is created again, but a refresh finds an update and plans nothing.
        return (
            ChangeMade.MADE if since.is_saved or shown else ChangeMade.NOT_MADE if is_missing else ChangeMade.IN_DOUBT
        )
    if not since.has_whole_log:
        return ChangeMade.MADE if shown else ChangeMade.NOT_MADE if is_missing else ChangeMade.IN_DOUBT
    if is_missing or any(each.ended(verb) for each in timeline.runs_on(own.address, since, verb)):
        return ChangeMade.NOT_MADE
    return _after_no_end(own, verb, shown, timeline)


def _after_no_end(own: Progress, verb: Verb, shown: bool | None, timeline: Timeline) -> ChangeMade:
    began = own.step(verb) is not None
    if shown:  # a refresh may take a failed update away again
        return ChangeMade.IN_DOUBT if began and verb is not Verb.CREATE else ChangeMade.MADE_UNSEEN
    is_present = shown is False or not timeline.has_gap_after(own.attempt)
    return ChangeMade.NOT_MADE if is_present and (not began or own.was_refused) else ChangeMade.IN_DOUBT


def has_changed_unseen(trigger: Address, since: Attempt, timeline: Timeline, record: Record) -> bool:
    """Whether it may have changed after the last run that shows it, in a run that had its own actions and no log."""
    last = next((each for each in reversed((since, *timeline.after(since))) if trigger in each.plan.changes), None)
    if last is None or last.plan.changes[trigger].details() is None or (item := timeline.current(trigger)) is None:
        return timeline.has_gap_after(since)
    is_another = any(each.new_id not in (None, item.id) for each in timeline.runs_on(trigger, last, Verb.CREATE))
    return is_another or record is Record.EXPIRED


def _in_state(trigger: Address, verb: Verb, since: Attempt, timeline: Timeline, statuses: Statuses) -> bool | None:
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
