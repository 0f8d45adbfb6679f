"""Whether the state is still where the failed run left it."""

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import REMOVING, Action, Change, Coverage
from tfmend.evidence.planned_values import agree
from tfmend.verdicts.history import History, has_whole_log


def applied_since(history: History, since: int) -> bool:
    """Whether an apply came after that attempt. Taint, import and `state mv` are not applies."""
    plan = history.attempts[since].plan
    later = history.attempts[since + 1 :]
    if any(each.applied_all or (each.run and each.run.operations) for each in later):
        return True
    if plan.serial is not None and plan.serial == history.state.serial:
        return False
    planned = {history.address_now(address) for address in plan.changes}
    planned |= {change.moved_from for change in plan.changes.values() if change.moved_from}
    if plan.lists_no_ops and plan.coverage is Coverage.WHOLE and not planned.issuperset(history.state.objects):
        return True
    return not all(_accounts_for(history, since, *each) for each in plan.changes.items())


def _accounts_for(history: History, since: int, address: Address, change: Change) -> bool:
    attempt, item, details = history.attempts[since], history.current(address), change.details()
    operations = attempt.run.operations.get(address, ()) if attempt.run else ()
    may_have_begun = change.action is not Action.NO_OP and (bool(operations) or not has_whole_log(attempt))
    if item is None:
        return change.action is Action.CREATE or (may_have_begun and change.action is not Action.UPDATE)
    if details is None:
        return True
    now = history.state.attributes(item)
    names = history.arguments(address, since) or frozenset()
    finished = any(each.finished and each.verb is not Verb.DELETE for each in operations)
    if not finished and item.id == change.before_id and agree(details.before or {}, now, names):
        return True
    is_update = change.action is Action.UPDATE
    if not may_have_begun or change.action in REMOVING or (is_update and item.id != change.before_id):
        return False
    # A failed update can save some of its values.
    options = [details.after, *([details.before or {}] if is_update and not finished else [])]
    return all(any(agree(each, now, (name,)) for each in options) for name in names)
