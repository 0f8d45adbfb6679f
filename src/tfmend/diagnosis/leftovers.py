"""What a failed apply leaves behind, besides lost replacements."""

from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of
from tfmend.causes.signatures import Cause
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.diagnosis.orphans import orphans_of
from tfmend.diagnosis.outputs import outputs_ahead
from tfmend.diagnosis.unsaved_state import unsaved_state
from tfmend.evidence.config.model import ResourceBlock
from tfmend.evidence.config.modules import Config
from tfmend.evidence.log.model import Ending, Run, Verb
from tfmend.evidence.plan.model import CREATING, REPLACING, Action
from tfmend.evidence.state import State
from tfmend.evidence.wires import is_wire
from tfmend.lazy import pattern
from tfmend.timeline.identity import ObjectVersion, Sameness, compare, names_one_object, provider_generated, version_at
from tfmend.timeline.progress import Progress, logged, progress_of
from tfmend.timeline.records import Evidence, ReceiptKind

_LOCK_ID = pattern(r"Lock Info: ID: (?!Path:)(\w[\w.:/-]{0,200}) Path:")
_HTTP_LOCK_ID = pattern(r"already locked: ID=(\w[\w.:/-]{0,200})")
_LOCAL_LOCK = "resource temporarily unavailable"
_LOCK_HOLDER = pattern(r" Who: (\S{1,200}) Version:.{0,40}? Created: ([\d-]+ \d\d:\d\d)")


def leftovers_of(evidence: Evidence, mask: Callable[[str], str]) -> list[Leftover]:
    state = evidence.state
    found = [
        *(_locks(evidence, mask) if evidence.runs and not evidence.is_settled else ()),
        *unsaved_state(evidence),
        *_destroyed(evidence),
        *orphans_of(evidence, mask),
    ]
    if state:
        found += [*_tainted(evidence, state), *_deposed(state, evidence.config), *outputs_ahead(evidence, state)]
    return [each for each in found if not (each.address and is_wire(each.address))]


def _locks(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    yield from _lock(evidence.lock_answer or evidence.runs[-1], mask)
    plan, run = evidence.attempts[-1]
    was_killed = run is not None and run.ending is Ending.NONE and bool(run.in_flight) and not run.errors
    if was_killed and plan.backend not in ("", "local") and not (evidence.lock_answer or evidence.next_plan):
        yield Leftover(Situation.LOCK_MAY_BE_HELD)


def _lock(run: Run, mask: Callable[[str], str]) -> Iterator[Leftover]:
    for error in errors_of(run):
        if classify(error).cause is Cause.LOCKED and classify(error).in_summary:
            lock_id, holder = _LOCK_ID.search(error.detail), _LOCK_HOLDER.search(error.detail)
            # On some versions the http backend fills Lock Info with the lock it asked for, not the one that is held.
            if (held := _HTTP_LOCK_ID.search(error.detail)) and not (lock_id and lock_id[1] == held[1]):
                lock_id, holder = held, None
            facts = (mask(holder[1]), holder[2]) if holder else ()
            if _LOCAL_LOCK in error.detail:
                yield Leftover(Situation.LOCAL_LOCK, facts=facts)
            elif lock_id:
                yield Leftover(Situation.LOCK_HELD, handle=lock_id[1], facts=facts)
            else:
                yield Leftover(Situation.LOCK_WITHOUT_ID, facts=facts)
            return


def _destroyed(evidence: Evidence) -> Iterator[Leftover]:
    down: dict[Address, None] = {}
    for attempt in evidence.attempts:
        for address, change in attempt.plan.changes.items():
            if change.action not in REPLACING and address not in down:
                continue
            progress = progress_of(attempt, address)
            if progress.ended(Verb.CREATE) or change.action is Action.DELETE:
                down.pop(address, None)
            elif change.action in REPLACING and _is_down(progress, evidence.state):
                down[address] = None
    for address in down:
        yield Leftover(Situation.DESTROYED, address)


def _is_down(progress: Progress, state: State | None) -> bool:
    address, attempt, change = progress.address, progress.attempt, progress.change
    is_destroyed = progress.ended(Verb.DELETE) and address not in attempt.plan.deposed
    if state is None:
        return is_destroyed
    if (item := state.objects.get(address)) or change.moved_from in state.objects:
        return is_destroyed and not attempt.is_saved and (item is None or change.before_id in (None, item.id))
    return address not in state.deposed and (is_destroyed or not (attempt.is_saved and any(logged(attempt))))


def _tainted(evidence: Evidence, state: State) -> Iterator[Leftover]:
    """Objects that this incident tainted. One that a person tainted is meant to be replaced."""
    on_purpose = {address for address, each in evidence.receipts.items() if each.settlement is ReceiptKind.TAINTED}
    for address, item in state.objects.items():
        if item.tainted and address not in on_purpose and (situation := _why_tainted(evidence, address, item.id)):
            yield Leftover(situation, address)


def _why_tainted(evidence: Evidence, address: Address, id_: str | None) -> Situation | None:
    errors = next((own for run in reversed(evidence.runs) if (own := run.errors_by_address.get(address))), ())
    provisioned = any(classify(each).cause is Cause.PROVISIONER for each in errors)
    situation = Situation.PROVISIONER_FAILED if provisioned else Situation.CREATE_FAILED
    for progress in (progress_of(each, address) for each in reversed(evidence.attempts)):
        if create := progress.step(Verb.CREATE):
            if progress.ended(Verb.CREATE):
                return None
            return Situation.PROVISIONER_FAILED if create.provisioned else situation
    changes = filter(None, (plan.changes.get(address) for plan, _ in evidence.attempts))
    return situation if any(each.action in CREATING and each.before_id != id_ for each in changes) else None


def _deposed(state: State, config: Config | None) -> Iterator[Leftover]:
    for address, group in state.deposed.items():
        new, block = version_at(state, address), config.block(address) if config else None
        is_twin = new and any(_may_be_one(ObjectVersion(address, each, state), new, block) for each in group.values())
        yield Leftover(Situation.DEPOSED_TWIN if is_twin else Situation.DEPOSED, address, facts=tuple(group))


def _may_be_one(deposed: ObjectVersion, new: ObjectVersion, block: ResourceBlock | None) -> bool:
    """Whether deleting one deletes the other. A provider deletes by id, unless the id is a placeholder."""
    if new.item.id is None or new.item.id != deposed.item.id:
        return False
    names = provider_generated(new.values, block.arguments if block else (), new.item.sensitive_names)
    return names_one_object(new.item.id, new.values) or compare(deposed, new, names) is not Sameness.OTHER
