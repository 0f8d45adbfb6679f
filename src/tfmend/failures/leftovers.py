"""What a failed apply leaves behind, besides lost replacements."""

from collections.abc import Callable, Iterator

from tfmend.failures.causes.classify import classify, errors_of
from tfmend.failures.causes.signatures import Cause
from tfmend.failures.kinds import Leftover, Situation
from tfmend.failures.orphans import orphans_of
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.read.config.modules import Config
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.formats import ERRORED_STATE
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.plan.plan import CREATING, REPLACING, Action, Change
from tfmend.read.state import State
from tfmend.read.tripwires import is_wire
from tfmend.read.values import leaves
from tfmend.runs.evidence import Evidence, RecordedAs
from tfmend.runs.identity import ObjectVersion, Sameness, compare, names_one_object, provider_generated, version_at
from tfmend.runs.progress import ChangeStatus, Progress, delta_in, logged, progress_of

_LOCK_ID = pattern(r"Lock Info: ID: (?!Path:)(\w[\w.:/-]{0,200}) Path:")
_HTTP_LOCK_ID = pattern(r"already locked: ID=(\w[\w.:/-]{0,200})")
_LOCAL_LOCK = "resource temporarily unavailable"
_LOCK_HOLDER = pattern(r" Who: (\S{1,200}) Version:.{0,40}? Created: ([\d-]+ \d\d:\d\d)")


def leftovers_of(evidence: Evidence, mask: Callable[[str], str]) -> list[Leftover]:
    state = evidence.state
    found = [
        *(_locks(evidence, mask) if evidence.runs and not evidence.is_all_done else ()),
        *unsaved_state(evidence),
        *_destroyed(evidence),
        *orphans_of(evidence, mask),
    ]
    if state:
        found += [*_tainted(evidence, state), *_deposed(state, evidence.config), *outputs_ahead(evidence, state)]
    return [each for each in found if not (each.address and is_wire(each.address))]


def _locks(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    yield from _lock(evidence.lock_answer or evidence.runs[-1], mask)
    plan, run = evidence.applies[-1]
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
    for apply in evidence.applies:
        for address, change in apply.plan.changes.items():
            if change.action not in REPLACING and address not in down:
                continue
            progress = progress_of(apply, address)
            if progress.ended(Verb.CREATE) or change.action is Action.DELETE:
                down.pop(address, None)
            elif change.action in REPLACING and _is_down(progress, evidence.state):
                down[address] = None
    for address in down:
        yield Leftover(Situation.DESTROYED, address)


def _is_down(progress: Progress, state: State | None) -> bool:
    address, apply, change = progress.address, progress.apply, progress.change
    is_destroyed = progress.ended(Verb.DELETE) and address not in apply.plan.deposed
    if state is None:
        return is_destroyed
    if (item := state.objects.get(address)) or change.moved_from in state.objects:
        return is_destroyed and not apply.is_saved and (item is None or change.before_id in (None, item.id))
    return address not in state.deposed and (is_destroyed or not (apply.is_saved and any(logged(apply))))


def _tainted(evidence: Evidence, state: State) -> Iterator[Leftover]:
    """Objects that this incident tainted. One that a person tainted is meant to be replaced."""
    on_purpose = {address for address, each in evidence.recorded_work.items() if each.recorded_as is RecordedAs.TAINTED}
    for address, item in state.objects.items():
        if item.tainted and address not in on_purpose and (situation := _why_tainted(evidence, address, item.id)):
            yield Leftover(situation, address)


def _why_tainted(evidence: Evidence, address: Address, id_: str | None) -> Situation | None:
    errors = next((own for run in reversed(evidence.runs) if (own := run.errors_by_address.get(address))), ())
    provisioned = any(classify(each).cause is Cause.PROVISIONER for each in errors)
    situation = Situation.PROVISIONER_FAILED if provisioned else Situation.CREATE_FAILED
    for progress in (progress_of(each, address) for each in reversed(evidence.applies)):
        if create := progress.step(Verb.CREATE):
            if progress.ended(Verb.CREATE):
                return None
            return Situation.PROVISIONER_FAILED if create.provisioned else situation
    changes = filter(None, (plan.changes.get(address) for plan, _ in evidence.applies))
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


# MERGED: Outputs that hold the value of an update that was never made. The engine writes them from the plan.


def outputs_ahead(evidence: Evidence, state: State) -> Iterator[Leftover]:
    apply = evidence.applies[-1] if evidence.applies and not evidence.is_all_done else None
    if not (apply and state.outputs and evidence.config) or apply.applied_all:
        return
    undone: dict[Node, list[tuple[Address, Change]]] = {}
    for address, change in apply.plan.acting.items():
        if change.action is Action.UPDATE and progress_of(apply, address).status is not ChangeStatus.DONE:
            undone.setdefault(node_of(address), []).append((address, change))
    config = Dependencies(evidence.config.modules)
    for name, value in state.outputs.items() if undone else ():
        used = config.used_by(Node((), NodeKind.OUTPUT, ("output", name)), ("value",))
        text = "\0".join(str(leaf) for _, leaf in leaves(value))
        behind = (each for node in used for each in undone.get(node, ()))
        if found := next((each for each, change in behind if _is_ahead(text, each, change, state)), None):
            yield Leftover(Situation.OUTPUT_AHEAD, found, facts=(name,))


def _is_ahead(output: str, address: Address, change: Change, state: State) -> bool:
    """Whether it holds a new value that the object lacks, and not just as a part of another value such as its id."""
    item, details = state.objects.get(address), change.details()
    values = state.attributes(item) if item else {}
    others = [str(leaf) for _, leaf in leaves(values)]
    return any(
        str(each.after) in output and not any(str(each.after) in other and other in output for other in others)
        for each in (details.deltas if details and item else ())
        if isinstance(each.after, str | int | float) and delta_in(values, each) is False
    )


# MERGED: Whether the backend lacks what a run did.


def unsaved_state(evidence: Evidence) -> Iterator[Leftover]:
    state, backend = evidence.state, evidence.stale_backend
    if state and backend:
        facts = (state.source, backend.source, state.serial, backend.serial)
        if backend.serial is None:
            yield Leftover(Situation.STATE_NOT_COMPARABLE, facts=facts)
        elif (state.serial or 0) > backend.serial or backend.is_unwritten:
            yield Leftover(Situation.STATE_AHEAD, handle=state.source, facts=facts)
        else:
            yield Leftover(Situation.STATE_FORKED, facts=facts)
    elif state and state.source.endswith(ERRORED_STATE):
        yield Leftover(Situation.BACKEND_NOT_SEEN, facts=(state.source,))
    elif not evidence.is_all_done and _last_write_is_missing(evidence):
        yield Leftover(Situation.STATE_NOT_FOUND)


def _last_write_is_missing(evidence: Evidence) -> bool:
    last, state = next((each for each in reversed(evidence.applies) if each.run), None), evidence.state
    if not (last and last.run and last.run.state_write_failed) or last.run.state_recovered:
        return False
    # It may have been pushed since. A snapshot from halfway does not count.
    return not (state and {each.is_shown_by(state) for each in logged(last)} - {None} == {True})
