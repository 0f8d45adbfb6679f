"""What a failed apply leaves behind, besides lost replacements."""

from collections.abc import Callable, Iterator

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of
from tfmend.causes.signatures import Cause
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.diagnosis.orphans import orphans_of
from tfmend.diagnosis.unsaved_state import unsaved_state
from tfmend.evidence.config.modules import Config
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.plan.model import CREATING, REPLACING, Action, Plan
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import value_at
from tfmend.lazy import pattern
from tfmend.timeline.identity import Sameness, compare, names_one_object, provider_generated
from tfmend.timeline.records import Attempt, Evidence, ReceiptKind

_LOCK_ID = pattern(r"Lock Info: ID: (?!Path:)(\w[\w.:/-]{0,200}) Path:")
_HTTP_LOCK_ID = pattern(r"already locked: ID=(\w[\w.:/-]{0,200})")
_LOCAL_LOCK = "resource temporarily unavailable"
_LOCK_HOLDER = pattern(r" Who: (\S{1,200}) Version:.{0,40}? Created: ([\d-]+ \d\d:\d\d)")


def leftovers_of(evidence: Evidence, mask: Callable[[str], str]) -> list[Leftover]:
    runs, state = evidence.runs, evidence.state
    found = [
        *(_lock(runs[-1], mask) if runs and not evidence.is_settled else ()),
        *unsaved_state(evidence),
        *_destroyed(evidence),
        *orphans_of(evidence, mask),
    ]
    if state:
        found += [*_tainted(evidence, state), *_deposed(state, evidence.config), *_saved_updates(evidence, state)]
    return found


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
            operations = attempt.run.operations.get(address, ()) if attempt.run else ()
            done = {each.verb for each in operations if each.finished and not each.deposed}
            if Verb.CREATE in done or change.action is Action.DELETE:
                down.pop(address, None)
            elif change.action in REPLACING and _is_down(address, attempt, Verb.DELETE in done, evidence.state):
                down[address] = None
    for address in down:
        yield Leftover(Situation.DESTROYED, address)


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
    on_purpose = {address for address, each in evidence.receipts.items() if each.settlement is ReceiptKind.TAINTED}
    for address, item in state.objects.items():
        if item.tainted and address not in on_purpose and (situation := _why_tainted(evidence, address, item.id)):
            yield Leftover(situation, address)


def _why_tainted(evidence: Evidence, address: Address, id_: str | None) -> Situation | None:
    creates = [each for run in evidence.runs for each in run.operations.get(address, ()) if each.verb is Verb.CREATE]
    errors = next((own for run in reversed(evidence.runs) if (own := run.errors_by_address.get(address))), ())
    provisioned = any(classify(each).cause is Cause.PROVISIONER for each in errors)
    situation = Situation.PROVISIONER_FAILED if provisioned else Situation.CREATE_FAILED
    if creates:
        return None if creates[-1].finished else Situation.PROVISIONER_FAILED if creates[-1].provisioned else situation
    changes = filter(None, (plan.changes.get(address) for plan, _ in evidence.attempts))
    return situation if any(each.action in CREATING and each.before_id != id_ for each in changes) else None


def _deposed(state: State, config: Config | None) -> Iterator[Leftover]:
    for address, group in state.deposed.items():
        item, block = state.objects.get(address), config.block(address) if config else None
        arguments = block.arguments if block else frozenset()
        is_twin = item and any(_may_be_one_object(state, item, old, arguments) for old in group.values())
        yield Leftover(Situation.DEPOSED_TWIN if is_twin else Situation.DEPOSED, address, facts=tuple(group))


def _may_be_one_object(state: State, item: StateObject, deposed: StateObject, arguments: frozenset[str]) -> bool:
    """A provider deletes by id, unless the id is a placeholder."""
    if item.id is None or item.id != deposed.id:
        return False
    new, old = state.attributes(item), state.attributes(deposed)
    names = provider_generated(new, arguments, item.sensitive_names)
    return names_one_object(item.id, new) or compare(old, new, names, may_be_updated=False) is not Sameness.OTHER


def _saved_updates(evidence: Evidence, state: State) -> Iterator[Leftover]:
    for address, plan in _failed_updates(evidence).items():
        item, change = state.objects.get(address), plan.changes.get(address)
        if item and change and (details := change.details()):
            attributes = state.attributes(item)
            changing = (each for each in details.deltas if each.path and not each.cosmetic)
            saved = (str(each.path[0]) for each in changing if value_at(attributes, each.path) == each.after)
            if names := tuple(dict.fromkeys(saved)):
                yield Leftover(Situation.SAVED_UPDATE, address, facts=names)


def _failed_updates(evidence: Evidence) -> dict[Address, Plan]:
    failed: dict[Address, Plan] = {}
    for plan, run in evidence.attempts:
        for address, operations in (run.operations if run else {}).items():
            if operations[-1].finished:
                failed.pop(address, None)
            elif operations[-1].verb is Verb.UPDATE and run and run.errors:
                failed[address] = plan
    return failed
