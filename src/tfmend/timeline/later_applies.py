"""Whether the state is still where the failed run left it."""

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import CREATING, Action, Change, Coverage
from tfmend.evidence.planned_values import agree
from tfmend.timeline.build import Timeline, has_whole_log
from tfmend.timeline.identity import Attributes


def applied_since(timeline: Timeline, since: int) -> bool:
    """Whether an apply came after that attempt. Taint, import and `state mv` are not applies."""
    plan = timeline.attempts[since].plan
    later = timeline.attempts[since + 1 :]
    if since in timeline.evidence.settled or any(
        each.applied_all or (each.run and each.run.operations) for each in later
    ):
        return True
    if plan.serial is not None and plan.serial == timeline.state.serial:
        return False
    planned = {timeline.address_now(address) for address in plan.changes}
    planned |= {change.moved_from for change in plan.changes.values() if change.moved_from}
    if plan.lists_no_ops and plan.coverage is Coverage.WHOLE and not planned.issuperset(timeline.state.objects):
        return True
    return not all(accounts_for(timeline, since, *each) for each in plan.changes.items())


def accounts_for(timeline: Timeline, since: int, address: Address, change: Change) -> bool:
    """Whether that attempt alone could have left the instance as it is."""
    attempt, item = timeline.attempts[since], timeline.current(address)
    operations = attempt.run.operations.get(address, ()) if attempt.run else ()
    may_have_begun = change.action is not Action.NO_OP and (bool(operations) or not has_whole_log(attempt))
    if item is None:
        return change.action is Action.CREATE or (may_have_begun and change.action is not Action.UPDATE)
    finished = any(each.finished and each.verb is not Verb.DELETE for each in operations)
    options = _possible_values(change, item.id == change.before_id, may_have_begun, finished)
    now, names = timeline.state.attributes(item), timeline.arguments(address, since) or ()
    return bool(options) and all(any(agree(each, now, (name,)) for each in options) for name in names)


def _possible_values(change: Change, has_old_id: bool, may_have_begun: bool, finished: bool) -> list[Attributes]:
    """Each attribute is from one of these, since a failed update can save some of its values."""
    details = change.details()
    if details is None:
        return [{}]
    is_new = may_have_begun and (change.action in CREATING or (change.action is Action.UPDATE and has_old_id))
    return [details.before or {}] * (has_old_id and not finished) + [details.after] * is_new
