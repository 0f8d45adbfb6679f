"""Objects that exist, or may, and that state does not know."""

from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of
from tfmend.causes.signatures import Cause
from tfmend.diagnosis.import_ids import import_id
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.log.model import Diagnostic, Ending, Run, Verb
from tfmend.evidence.plan.model import Action, Change, Coverage, Reason
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import is_masked
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.progress import Progress, logged, progress_of
from tfmend.timeline.records import Attempt, Evidence, ReceiptKind

_STATE_ONLY_TYPES = ("terraform_data", "null_resource")  # they have no object to orphan


def orphans_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    created_later: dict[Address, Progress] = {}
    for attempt in reversed(evidence.attempts):
        run = attempt.run if attempt.run and not attempt.run.is_from_note else None  # the note has its own list
        for orphan in _of_run(attempt, run, evidence.state, created_later) if run else ():
            if orphan.situation is Situation.MAYBE_CREATED_TWICE and _is_dealt_with(orphan, attempt, evidence):
                continue
            superseded = evidence.attempts[-1].applied_all or evidence.is_settled
            yield _with_import(orphan._replace(superseded=superseded), evidence.state, mask)


def _is_dealt_with(orphan: Leftover, attempt: Attempt, evidence: Evidence) -> bool:
    receipt = evidence.receipts.get(orphan.address) if orphan.address else None
    is_forgiven = receipt is not None and receipt.settlement is ReceiptKind.FORGIVEN and receipt.covers(attempt.plan)
    return is_forgiven or attempt in evidence.settled


def _of_run(
    attempt: Attempt, run: Run, state: State | None, created_later: dict[Address, Progress]
) -> Iterator[Leftover]:
    taken = (each for each in errors_of(run) if classify(each).cause is Cause.ALREADY_EXISTS)
    refused = {each.address: each for each in taken if classify(each).is_own_object}
    creates = [each for each in logged(attempt) if each.step(Verb.CREATE)]
    # With no progress lines, "already exists" shows a create, unless state has the object.
    unlogged = (each for each in refused if each and each.mode == "managed" and each not in run.operations)
    creates += [progress_of(attempt, each) for each in unlogged if not (state and each in state.objects)]
    for each in (each for each in creates if each.address.type not in _STATE_ONLY_TYPES):
        item = state.objects.get(each.address) if state else None
        if each.address in created_later:
            orphan = _duplicate(each, created_later[each.address], item)
        elif each.ended(Verb.CREATE):
            orphan = _after_its_create(each, run, state, item)
        else:
            orphan = _after_failed_create(each, item, refused.get(each.address))
        if orphan:
            yield orphan._replace(address_is_taken=state is None and _held_an_object(each, run))
        created_later[each.address] = each


def _held_an_object(progress: Progress, run: Run) -> bool:
    """Whether the plan and the log show one at its address, for when there is no state to look in."""
    if not run.state_write_failed and progress.ended(Verb.DELETE):
        return False
    change = progress.attempt.plan.changes.get(progress.address)
    was_there = progress.address in run.refreshed or (change is not None and change.action is not Action.CREATE)
    return was_there or any(each.verb is Verb.DELETE for each in progress.steps)


def _after_its_create(progress: Progress, run: Run, state: State | None, item: StateObject | None) -> Leftover | None:
    if state is None:
        unsaved = run.state_write_failed and not run.state_recovered
        return Leftover(Situation.CREATED_STATE_MISSING, progress.address, progress.new_id) if unsaved else None
    is_recorded = item is not None and progress.new_id in (None, item.id)
    is_saved = _is_renewed(item, progress.change) and progress.attempt.is_saved
    if is_recorded or is_saved or run.ending is Ending.COMPLETE:
        return None
    return Leftover(Situation.CREATED_NOT_SAVED, progress.address, progress.new_id)


def _is_renewed(item: StateObject | None, change: Change) -> bool:
    return item is not None and (item.id != change.before_id if change.before_id else change.action is Action.CREATE)


def _after_failed_create(progress: Progress, item: StateObject | None, refusal: Diagnostic | None) -> Leftover | None:
    address, details = progress.address, progress.change.details() if refusal else None
    if _is_renewed(item, progress.change) or (item and item.tainted):
        return None
    if refusal:
        id_ = import_id(address.type, refusal, details.after if details else {})
        return Leftover(Situation.NAME_TAKEN, address, id_)
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if progress.may_have_happened else None


def _duplicate(progress: Progress, retry: Progress, item: StateObject | None) -> Leftover | None:
    """The first object, where a retry made another: after a kill, or a create with no answer that left no taint."""
    may_be_tainted = retry.change.reason is Reason.TAINTED or (
        retry.attempt.plan.coverage is Coverage.INFERRED and retry.change.action is not Action.CREATE
    )
    had_no_answer = not progress.ended(Verb.CREATE) and progress.may_have_happened and not may_be_tainted
    if item is None or not looks_generated(item.id) or (progress.attempt.is_saved and not had_no_answer):
        return None
    return Leftover(Situation.MAYBE_CREATED_TWICE, progress.address, progress.new_id)


def _with_import(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """Keep the id as a handle only if it is whole, no secret, and its address is free."""
    id_ = orphan.handle
    if id_ and (not id_.isprintable() or is_masked(id_) or "..." in id_ or id_.startswith("-") or mask(id_) != id_):
        id_ = None
    is_taken = orphan.address_is_taken or (state is not None and orphan.address in state.objects)
    if not is_taken:
        return orphan._replace(handle=id_)
    return orphan._replace(handle=None, facts=(id_,) if id_ else (), address_is_taken=True)
