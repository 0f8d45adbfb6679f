"""Whether the state is still where the failed run left it."""

from tfmend.evidence.plan.model import CREATING, Action, Coverage
from tfmend.evidence.planned_values import is_planned
from tfmend.timeline.build import Timeline
from tfmend.timeline.progress import Progress, progress_of
from tfmend.timeline.records import Attempt


def applied_since(timeline: Timeline, since: Attempt, sample: int | None = None) -> bool:
    """Whether an apply came after that attempt. Taint, import, `state mv` and a rewind are not applies.

    With `sample`, the values of only about that many instances are compared, which will do for a remark.
    """
    plan, later = since.plan, timeline.after(since)
    if since in timeline.evidence.settled or any(
        each.applied_all or (each.run and each.run.operations) for each in later
    ):
        return True
    if plan.serial is not None and plan.serial == timeline.state.serial:
        return False
    planned = {*map(timeline.address_now, plan.changes), *plan.moves}
    if plan.lists_no_ops and plan.coverage is Coverage.WHOLE and not planned.issuperset(timeline.state.objects):
        return True
    asked = list(plan.changes)[:: len(plan.changes) // sample + 1 if sample else 1]
    return not all(accounts_for(timeline, progress_of(since, address)) for address in asked)


def accounts_for(timeline: Timeline, progress: Progress) -> bool:
    """Whether that attempt alone could have left the instance as it is."""
    change, item = progress.change, timeline.current(progress.address)
    may_have_begun = change.acts and progress.may_have_begun
    if item is None:
        return change.action is Action.CREATE or (may_have_begun and change.action is not Action.UPDATE)
    if (details := change.details()) is None:
        return True
    # Each attribute is from either side, since a failed update can save some of its values.
    has_old_id = change.action is not Action.CREATE and change.before_id in (None, item.id)  # a log may garble one
    options = [details.before or {}] if has_old_id and not (progress.is_made and progress.attempt.is_saved) else []
    if may_have_begun and (change.action in CREATING or (change.action is Action.UPDATE and has_old_id)):
        options.append(details.after)
    now, names = timeline.state.attributes(item), timeline.arguments(progress.address, progress.attempt) or ()
    other = {
        name for name in names if all(name in each and not is_planned(each[name], now.get(name)) for each in options)
    }
    return bool(options) and (not other or other.issubset(timeline.still_rewound(progress.address, progress.attempt)))
