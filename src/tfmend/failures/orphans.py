"""Finds orphans, and the ids with which to import them.

An orphan is an object that exists, or may exist, and that the state does not have. For example, a run is killed while
it creates `aws_s3_bucket.logs`. The bucket may exist, and the next apply then fails with "already exists".
"""

from collections.abc import Callable, Iterator

from tfmend.failures.causes.classify import applies_nothing, classify, errors_of
from tfmend.failures.causes.signatures import Cause
from tfmend.failures.import_ids import exists_only_in_state, import_id, import_id_in
from tfmend.failures.kinds import Leftover, Situation
from tfmend.read.address import Address
from tfmend.read.log.run import Diagnostic, Ending, Run, Verb
from tfmend.read.plan.plan import CREATING, Action, Change, Coverage, Reason
from tfmend.read.state import State, StateObject
from tfmend.read.values import is_masked
from tfmend.runs.evidence import Apply, Evidence, RecordedAs
from tfmend.runs.identity import looks_generated
from tfmend.runs.progress import Progress, logged, progress_of


def orphans_of(evidence: Evidence, mask: Callable[[str], str], is_locked: bool) -> Iterator[Leftover]:
    """The orphans that the evidence shows, once for each address.

    `mask` shows whether an id holds a secret. `is_locked` says that some run holds the state's lock.
    """
    orphans: dict[Address | None, Leftover] = {}
    for orphan in _logged_orphans(evidence, mask):
        orphans.setdefault(orphan.address, orphan)
    has_no_log = not any(apply.has_begun for apply in evidence.open_applies)
    if (is_locked and not log_explains_a_lock(evidence)) or (evidence.was_killed and has_no_log):
        for orphan in unlogged_creates(evidence, trusts_the_log=False):
            orphans.setdefault(orphan.address, orphan)
    yield from orphans.values()


def unlogged_creates(evidence: Evidence, trusts_the_log: bool) -> Iterator[Leftover]:
    """The approved creates and imports that the state lacks, and that a killed run may have made unlogged.

    With `trusts_the_log`, a create is left out if the log is whole, or shows a step of it.
    """
    if (apply := _last_to_begin(evidence)) is None or evidence.state is None:
        return
    for address, change in apply.plan.changes.items():
        progress, item = progress_of(apply, address), evidence.state.objects.get(address)
        is_lacking = item is None or (change.action is not Action.CREATE and item.id == change.before_id)
        if change.imports:
            may_exist = item is None and any(
                address in plan.acting for plan, _ in evidence.applies if plan != apply.plan
            )
        else:
            is_ruled_out = trusts_the_log and (apply.has_whole_log or progress.step(Verb.CREATE))
            may_exist = change.action in CREATING and is_lacking and not is_ruled_out
        if may_exist and not exists_only_in_state(address.type):
            yield Leftover(Situation.MAY_HAVE_BEGUN, address, address_is_taken=item is not None)


def log_just_stops(evidence: Evidence) -> bool:
    """Whether the last run's log has no ending, as after a kill. A CI system may then have lost its last lines too."""
    apply = _last_to_begin(evidence)
    return bool(apply and apply.run and apply.has_begun and apply.run.ending is Ending.NONE and not apply.run.errors)


def _last_to_begin(evidence: Evidence) -> Apply | None:
    """The newest open apply, passing over any later try that only met a lock or a stale plan."""
    applies = evidence.open_applies
    worked = [apply for apply in applies if not (apply.run and applies_nothing(apply.run))]
    return (worked or applies)[-1] if applies else None


def log_explains_a_lock(evidence: Evidence) -> bool:
    """Whether the last logged run is one that can have left the lock. If not, a run with no log may have come since."""
    apply = _last_to_begin(evidence)
    if apply is None or apply.run is None or apply.run.is_from_note or not apply.has_begun:
        return False
    run = apply.run
    could_not_unlock = any(classify(error).cause is Cause.LOCKED for error in run.errors)
    return run.ending is not Ending.FAILED or run.interrupts > 0 or run.state_write_failed or could_not_unlock


def _logged_orphans(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    """The orphans of every apply that has a log, newest apply first."""
    created_later: dict[Address, Progress] = {}
    for apply in reversed(evidence.applies):
        # The note that tfmend leaves in the state has its own list of orphans, which core/noted.py reads.
        run = apply.run if apply.run and not apply.run.is_from_note else None
        for orphan in _orphans_of_run(apply, run, evidence.state, created_later) if run else ():
            if orphan.situation is Situation.MAYBE_CREATED_TWICE and _is_dealt_with(orphan, apply, evidence):
                continue
            superseded = evidence.applies[-1].applied_all or evidence.is_all_done
            yield _with_usable_id(orphan._replace(superseded=superseded), evidence.state, mask)


def _is_dealt_with(orphan: Leftover, apply: Apply, evidence: Evidence) -> bool:
    """Whether the user has accepted the orphan's address since that apply, or tfmend has seen the apply finished."""
    recorded = evidence.recorded_work.get(orphan.address) if orphan.address else None
    is_accepted_since = (
        recorded is not None and recorded.recorded_as is RecordedAs.ACCEPTED and recorded.covers(apply.plan)
    )
    return is_accepted_since or apply in evidence.seen_finished


def _orphans_of_run(
    apply: Apply, run: Run, state: State | None, created_later: dict[Address, Progress]
) -> Iterator[Leftover]:
    """The orphans that the creates of one run left.

    `created_later` has the creates of the newer runs. This function adds this run's creates to it, for the older runs.
    """
    already_exists = (error for error in errors_of(run) if classify(error).cause is Cause.ALREADY_EXISTS)
    refusals = {error.address: error for error in already_exists if classify(error).is_own_object}
    creates = [progress for progress in logged(apply) if progress.step(Verb.CREATE)]
    # A log may have no "Creating..." lines. An "already exists" error then shows that a create was tried, unless the
    # state has the instance.
    unlogged = (
        address for address in refusals if address and address.mode == "managed" and address not in run.operations
    )
    creates += [progress_of(apply, address) for address in unlogged if not (state and address in state.objects)]
    for create in (progress for progress in creates if not exists_only_in_state(progress.address.type)):
        item = state.objects.get(create.address) if state else None
        if create.address in created_later:
            orphan = _duplicate(create, created_later[create.address], item)
        elif create.ended(Verb.CREATE):
            orphan = _after_finished_create(create, run, state, item)
        else:
            orphan = _after_failed_create(create, item, refusals.get(create.address))
        if orphan:
            yield orphan._replace(address_is_taken=state is None and _held_an_object(create, run))
        created_later[create.address] = create


def _after_finished_create(
    progress: Progress, run: Run, state: State | None, item: StateObject | None
) -> Leftover | None:
    """The orphan of a create that finished, if the new object did not reach the state."""
    if state is None:
        unsaved = run.state_write_failed and not run.state_recovered
        return _created(Situation.CREATED_STATE_MISSING, progress) if unsaved else None
    is_recorded = item is not None and progress.new_id in (None, item.id)
    is_saved = _is_new_object(item, progress.change) and progress.apply.is_saved
    if is_recorded or is_saved or run.ending is Ending.COMPLETE:
        return None
    return _created(Situation.CREATED_NOT_SAVED, progress)


def _created(situation: Situation, progress: Progress) -> Leftover:
    """The orphan of a create whose end the log shows, with its id there and the id that imports it."""
    id_, details = progress.new_id, progress.change.details()
    handle = id_ and import_id(progress.address.type, details.after if details else {}, id_)
    return Leftover(situation, progress.address, handle, logged_id=id_)


def _after_failed_create(progress: Progress, item: StateObject | None, refusal: Diagnostic | None) -> Leftover | None:
    """The orphan of a create that did not finish. `refusal` is its "already exists" error, if it had one."""
    address, details = progress.address, progress.change.details() if refusal else None
    if _is_new_object(item, progress.change) or (item and item.tainted):
        return None
    if refusal:
        id_ = import_id_in(refusal, address.type, details.after if details else {})
        return Leftover(Situation.NAME_TAKEN, address, id_)
    return Leftover(Situation.CREATE_IN_FLIGHT, address) if _may_have_made_an_object(progress) else None


def _may_have_made_an_object(progress: Progress) -> bool:
    """Whether an unfinished create may have made an object that the state would not show.

    A create often takes several calls. If a later one is refused, the state gets the object as tainted. But if that
    state was lost, only a refusal of the create itself shows that there is no object.
    """
    run = progress.apply.run
    if progress.may_have_happened or run is None:
        return True
    errors = run.errors_by_address.get(progress.address, ())
    is_a_later_call = any("creat" not in error.summary.partition(":")[0].lower() for error in errors)
    return is_a_later_call and run.state_write_failed and not progress.apply.is_saved


def _duplicate(progress: Progress, retry: Progress, item: StateObject | None) -> Leftover | None:
    """The orphan of a create that a later run tried again, if that retry may have made a second object.

    That can happen if the first run did not save its state, or if its create got no answer and left no tainted object.
    It also takes a generated id: with an id that is a name, the retry would have failed with "already exists".
    """
    may_be_tainted = retry.change.reason is Reason.TAINTED or (
        retry.apply.plan.coverage is Coverage.INFERRED and retry.change.action is not Action.CREATE
    )
    had_no_answer = not progress.ended(Verb.CREATE) and _may_have_made_an_object(progress) and not may_be_tainted
    was_lost = progress.ended(Verb.CREATE) and not progress.apply.is_saved
    if item is None or not looks_generated(item.id) or not (was_lost or had_no_answer):
        return None
    return _created(Situation.MAYBE_CREATED_TWICE, progress)


def _is_new_object(item: StateObject | None, change: Change) -> bool:
    """Whether the object in the state is a new one, and not the object from before the planned change."""
    return item is not None and (item.id != change.before_id if change.before_id else change.action is Action.CREATE)


def _held_an_object(progress: Progress, run: Run) -> bool:
    """Whether the plan and the log show that the state has an object at this address. Used when there is no state."""
    if not run.state_write_failed and progress.ended(Verb.DELETE):
        return False
    change = progress.apply.plan.changes.get(progress.address)
    was_there = progress.address in run.refreshed or (change is not None and change.action is not Action.CREATE)
    return was_there or any(step.verb is Verb.DELETE for step in progress.steps)


def _with_usable_id(orphan: Leftover, state: State | None, mask: Callable[[str], str]) -> Leftover:
    """The orphan, with its id as `handle` only if an import command can use that id.

    If the state has another object at the address, the id moves to `facts`, so that the report names it but offers no
    import.
    """
    handle, logged_id = (id_ if is_usable_id(id_, mask) else None for id_ in (orphan.handle, orphan.logged_id))
    is_taken = orphan.address_is_taken or (state is not None and orphan.address in state.objects)
    if not is_taken:
        return orphan._replace(handle=handle, logged_id=logged_id)
    id_ = logged_id or handle
    return orphan._replace(handle=None, logged_id=logged_id, facts=(id_,) if id_ else (), address_is_taken=True)


def is_usable_id(id_: str | None, mask: Callable[[str], str]) -> bool:
    """Whether an id is whole, holds no secret, and is safe to print and to put in a command."""
    if not id_:
        return False
    return id_.isprintable() and not (is_masked(id_) or "..." in id_ or id_.startswith("-")) and mask(id_) == id_
