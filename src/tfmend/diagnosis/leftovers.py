"""What a failed apply leaves behind, besides lost replacements."""

import re
from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.diagnosis.causes import Cause, classify
from tfmend.diagnosis.model import Kind, Leftover
from tfmend.diagnosis.orphans import orphans_of
from tfmend.evidence.bundle import Attempt, Evidence, Settlement
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.plan.model import CREATING, REPLACING, Action
from tfmend.evidence.state import State
from tfmend.evidence.values import value_at
from tfmend.text import some_of

_LOCK_ID = re.compile(r"Lock Info: ID: (?!Path:)(\w[\w.:/-]{0,200}) Path:")
_HTTP_LOCK_ID = re.compile(r"already locked: ID=(\w[\w.:/-]{0,200})")
_LOCK_HOLDER = re.compile(r" Who: (\S{1,200}) Version:.{0,40}? Created: ([\d-]+ \d\d:\d\d)")


def leftovers_of(evidence: Evidence, mask: Callable[[str], str]) -> list[Leftover]:
    runs, state = evidence.runs, evidence.state
    found = [
        *(_lock(runs[-1], mask) if runs else ()),
        *_unsaved_state(evidence),
        *_destroyed(evidence),
        *orphans_of(evidence, mask),
    ]
    if state:
        found += [*_tainted(evidence, state), *_deposed(state), *_saved_updates(evidence, state)]
    return found


def _lock(run: Run, mask: Callable[[str], str]) -> Iterator[Leftover]:
    for error in run.errors:
        if classify(error).cause is Cause.LOCKED and classify(error).in_summary:
            lock_id, holder = _LOCK_ID.search(error.detail), _LOCK_HOLDER.search(error.detail)
            # On some versions the http backend fills Lock Info with the lock it asked for, not the one that is held.
            if (held := _HTTP_LOCK_ID.search(error.detail)) and not (lock_id and lock_id[1] == held[1]):
                lock_id, holder = held, None
            detail = "The state is locked" + (f" by {mask(holder[1])} since {holder[2]}." if holder else ".")
            if "resource temporarily unavailable" in error.detail:
                detail += " A lock on a local state file ends with its process, and force-unlock does not apply to it."
                lock_id = None
            elif not lock_id:
                detail += " The log does not give the lock's id; the backend has it."
            yield Leftover(Kind.LOCK, detail, handle=lock_id[1] if lock_id else None, blocks=True)
            return


def _unsaved_state(evidence: Evidence) -> Iterator[Leftover]:
    state, backend, runs = evidence.state, evidence.stale_backend, evidence.runs
    if state and backend:
        serials = f"{state.source} has serial {state.serial}, and the backend ({backend.source}) has {backend.serial}."
        if backend.serial is None:
            detail = f"{state.source} differs from {backend.source}, which shows no lineage or serial to compare."
            yield Leftover(Kind.UNSAVED_STATE, detail, blocks=True)
        elif (state.serial or 0) > backend.serial:
            yield Leftover(Kind.UNSAVED_STATE, f"{serials} The lineage is the same.", handle=state.source, blocks=True)
        else:
            detail = f"{serials} They have forked, so neither can simply replace the other: merge them by import."
            yield Leftover(Kind.UNSAVED_STATE, detail, blocks=True)
    elif state and state.source.endswith("errored.tfstate"):
        detail = f"The backend's copy is not among the evidence, so check that it lacks what {state.source} holds."
        yield Leftover(Kind.UNSAVED_STATE, detail, blocks=True)
    elif (
        runs
        and runs[-1].state_write_failed
        and not runs[-1].state_recovered
        and not (state and _holds_work_of(next(each for each in evidence.attempts if each.run is runs[-1]), state))
    ):
        detail = (
            "The run could not save its state. Get errored.tfstate from the folder where it ran; "
            "if that could not be written either, the state is printed in the log."
        )
        yield Leftover(Kind.UNSAVED_STATE, detail, blocks=True)


def _holds_work_of(attempt: Attempt, state: State) -> bool:
    """Whether the state has been pushed since the run failed to save it. A snapshot from halfway does not count."""
    plan, run = attempt
    finished = [
        (address, each) for address, ops in (run.operations if run else {}).items() for each in ops if each.finished
    ]
    shown: list[bool] = []
    for address, operation in finished:
        item, change = state.objects.get(address), plan.changes.get(address)
        if operation.verb is Verb.CREATE:
            if item is None or operation.id != (change.before_id if change else None):
                shown.append(item is not None and operation.id in (None, item.id))
        elif operation.verb is Verb.UPDATE and item and change and (details := change.details()):
            attributes = state.attributes(item)
            shown += [
                value_at(attributes, each.path) != each.before
                for each in details.deltas
                if each.known and not each.cosmetic
            ][:1]
    return bool(shown) and all(shown)


def _destroyed(evidence: Evidence) -> Iterator[Leftover]:
    down: dict[Address, None] = {}
    for attempt in evidence.attempts:
        for address, change in attempt.plan.changes.items():
            operations = attempt.run.operations.get(address, ()) if attempt.run else ()
            done = {each.verb for each in operations if each.finished and not each.deposed}
            if Verb.CREATE in done or change.action is Action.DELETE:
                down.pop(address, None)
            elif change.action in REPLACING and _is_down(address, attempt, Verb.DELETE in done, evidence.state):
                down[address] = None
    for address in down:
        yield Leftover(Kind.DESTROYED, "It was destroyed and not created again.", address)


def _is_down(address: Address, attempt: Attempt, destroy_logged: bool, state: State | None) -> bool:
    plan, run = attempt
    change = plan.changes[address]
    destroy_logged &= address not in plan.deposed
    if state is None:
        return destroy_logged
    if address in state.objects or change.moved_from in state.objects:
        return destroy_logged and not (run and run.saved_state) and not _has_new_id(state, address, change.before_id)
    return address not in state.deposed and (destroy_logged or not (run and run.saved_state and run.operations))


def _has_new_id(state: State | None, address: Address, old_id: str | None) -> bool:
    return state is not None and address in state.objects and old_id is not None and state.objects[address].id != old_id


def _tainted(evidence: Evidence, state: State) -> Iterator[Leftover]:
    """Objects that this incident tainted. One that a person tainted is meant to be replaced."""
    runs = evidence.runs
    for address, item in state.objects.items():
        if not item.tainted or (
            address in evidence.receipts and evidence.receipts[address].settlement is Settlement.TAINTED
        ):
            continue
        creates = [each for run in runs for each in run.operations.get(address, ()) if each.verb is Verb.CREATE]
        changes = [plan.changes[address] for plan, _ in evidence.attempts if address in plan.changes]
        if creates and creates[-1].provisioned and not creates[-1].finished:
            detail = "Its provisioner did not finish, so the next apply replaces it. To keep it, do that work by hand."
            yield Leftover(Kind.TAINTED, detail, address)
        elif (
            not creates[-1].finished
            if creates
            else any(each.action in CREATING and each.before_id != item.id for each in changes)
        ):
            detail = (
                "Its create failed after the object existed, so the next apply replaces it. It may be healthy by now."
            )
            yield Leftover(Kind.TAINTED, detail, address)


def _deposed(state: State) -> Iterator[Leftover]:
    for address, group in state.deposed.items():
        item = state.objects.get(address)
        twin = item is not None and item.id is not None and any(old.id == item.id for old in group.values())
        detail = f"The next apply deletes its deposed object ({some_of(list(group))})."
        if twin:
            detail += " That has the same id as the current object, so deleting it may delete the live one."
        yield Leftover(Kind.DEPOSED, detail, address, blocks=twin)


def _saved_updates(evidence: Evidence, state: State) -> Iterator[Leftover]:
    failed: dict[Address, Attempt] = {}
    for attempt in evidence.attempts:
        for address, operations in (attempt.run.operations if attempt.run else {}).items():
            if operations[-1].finished:
                failed.pop(address, None)
            elif operations[-1].verb is Verb.UPDATE and attempt.run and attempt.run.errors:
                failed[address] = attempt
    for address, (plan, _) in failed.items():
        item, change = state.objects.get(address), plan.changes.get(address)
        if item and change and (details := change.details()):
            attributes = state.attributes(item)
            saved = (
                each
                for each in details.deltas
                if each.path and not each.cosmetic and value_at(attributes, each.path) == each.after
            )
            if names := tuple(dict.fromkeys(str(each.path[0]) for each in saved)):
                detail = (
                    f"Its update failed, but state has the new {some_of(names, 8)}. A plan may show no change there."
                )
                yield Leftover(Kind.SAVED_UPDATE, detail, address, attributes=names)
