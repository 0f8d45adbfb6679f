"""Whether the change that triggers an action was made."""

from enum import Enum, auto

from tfmend.address import Address
from tfmend.causes.classify import was_refused
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Action
from tfmend.timeline.build import Timeline, has_whole_log
from tfmend.timeline.later_applies import accounts_for
from tfmend.verdicts.old_or_new import NEW, Status, Statuses


class ChangeMade(Enum):
    MADE = auto()
    """By that attempt."""
    NOT_MADE = auto()
    MADE_UNSEEN = auto()
    """By a run that is not in the evidence."""
    IN_DOUBT = auto()


def progress_of(trigger: Address, verb: Verb, since: int, timeline: Timeline, statuses: Statuses) -> ChangeMade:
    attempt = timeline.attempts[since]
    run = attempt.run
    own = [each for each in run.operations.get(trigger, ()) if each.verb is verb and not each.deposed] if run else []
    shown = _in_state(trigger, verb, since, timeline, statuses)
    if run and any(each.finished for each in own):
        if run.saved_state or shown:
            return ChangeMade.MADE
        # What state missed is created again, but a refresh finds an update and plans nothing.
        return ChangeMade.NOT_MADE if verb is Verb.CREATE and shown is False else ChangeMade.IN_DOUBT
    if any(each.finished for _, each in timeline.operations(trigger, since + 1, verb)) and has_whole_log(attempt):
        return ChangeMade.NOT_MADE
    if shown and not has_whole_log(attempt):
        return ChangeMade.MADE
    if shown:
        is_refreshed_away = bool(own) and verb is not Verb.CREATE
        return ChangeMade.IN_DOUBT if is_refreshed_away else ChangeMade.MADE_UNSEEN
    if verb is Verb.CREATE and shown is False:
        return ChangeMade.NOT_MADE
    is_untouched = has_whole_log(attempt) and (not own or (run is not None and was_refused(run, trigger)))
    is_present = shown is False or not timeline.has_gap_after(since)
    return ChangeMade.NOT_MADE if is_untouched and is_present else ChangeMade.IN_DOUBT


def has_changed_unseen(trigger: Address, since: int, timeline: Timeline) -> bool:
    """Since the last run that shows it. That change had its own actions, and no log says how they went."""
    for number in range(len(timeline.attempts) - 1, since - 1, -1):
        if change := timeline.attempts[number].plan.changes.get(trigger):
            if change.details() is None or (item := timeline.current(trigger)) is None:
                return timeline.has_gap_after(since)
            made = (each.id for _, each in timeline.operations(trigger, number, Verb.CREATE) if each.finished)
            is_another = any(id_ and id_.isascii() and id_ != item.id for id_ in made)
            return is_another or not accounts_for(timeline, number, trigger, change)
    return timeline.has_gap_after(since)


def _in_state(trigger: Address, verb: Verb, since: int, timeline: Timeline, statuses: Statuses) -> bool | None:
    change = timeline.attempts[since].plan.changes.get(trigger)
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
