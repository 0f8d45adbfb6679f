"""Finds what a failed apply left behind, such as a held lock or a tainted object.

Each kind of leftover has one function here, and orphans have orphans.py. kinds.py describes the kinds, and says how to
add one.
"""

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
    """The leftovers that the evidence shows. `mask` hides the secrets in a text that comes from a log.

    The tripwires that `tfmend check --fix` adds are tfmend's own resources, so their leftovers are not reported.
    """
    state = evidence.state
    locks = list(_locks(evidence, mask))
    leftovers = [
        *locks,
        *_unsaved_state(evidence),
        *_destroyed(evidence),
        *orphans_of(evidence, mask, is_locked=any(lock.situation is Situation.LOCK_HELD for lock in locks)),
    ]
    if state:
        leftovers += [*_tainted(evidence, state), *_deposed(state, evidence.config), *_outputs_ahead(evidence, state)]
    return [leftover for leftover in leftovers if not (leftover.address and is_wire(leftover.address))]


def _locks(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Leftover]:
    """The lock that an error reports, and the lock that a killed run may still hold."""
    runs = [] if evidence.is_all_done else evidence.runs
    if answer := evidence.lock_answer or (runs[-1] if runs else None):
        yield from _lock_from_error(answer, mask)
    if not runs:
        return
    plan, run = evidence.applies[-1]
    was_killed = run is not None and run.ending is Ending.NONE and bool(run.in_flight) and not run.errors
    if was_killed and plan.backend not in ("", "local") and not (evidence.lock_answer or evidence.next_plan):
        yield Leftover(Situation.LOCK_MAY_BE_HELD)


def _lock_from_error(run: Run, mask: Callable[[str], str]) -> Iterator[Leftover]:
    """The state lock that the run's first lock error describes, with its id and holder if the error gives them."""
    for error in errors_of(run):
        # Only the engine's own lock errors are matched by their summary. Helm's lock has the same cause.
        if classify(error).cause is Cause.LOCKED and classify(error).in_summary:
            lock_id, holder = _LOCK_ID.search(error.detail), _LOCK_HOLDER.search(error.detail)
            # On some versions the http backend fills Lock Info with the lock it asked for, not the one that is held.
            if (http_lock_id := _HTTP_LOCK_ID.search(error.detail)) and not (lock_id and lock_id[1] == http_lock_id[1]):
                lock_id, holder = http_lock_id, None
            facts = (mask(holder[1]), holder[2]) if holder else ()
            if _LOCAL_LOCK in error.detail:
                yield Leftover(Situation.LOCAL_LOCK, facts=facts)
            elif lock_id:
                yield Leftover(Situation.LOCK_HELD, handle=lock_id[1], facts=facts)
            else:
                yield Leftover(Situation.LOCK_WITHOUT_ID, facts=facts)
            return


def _unsaved_state(evidence: Evidence) -> Iterator[Leftover]:
    """A leftover if the backend's state lacks what a run did, or may lack it."""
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
    """Whether the last run failed to save its state, and nothing shows that this state was pushed afterwards."""
    last, state = next((apply for apply in reversed(evidence.applies) if apply.run), None), evidence.state
    if not (last and last.run and last.run.state_write_failed) or last.run.state_recovered:
        return False
    # Someone has pushed it if the state shows the run's finished creates and updates. A state that shows only some of
    # them is a snapshot that the engine wrote halfway through the run.
    return not (state and {progress.is_shown_by(state) for progress in logged(last)} - {None} == {True})


def _destroyed(evidence: Evidence) -> Iterator[Leftover]:
    """The instances that a replacement destroyed, and that no later apply created again or planned to delete."""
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
    """Whether a replacement whose create did not finish has destroyed the old object."""
    address, apply, change = progress.address, progress.apply, progress.change
    is_destroyed = progress.ended(Verb.DELETE) and address not in apply.plan.deposed
    if state is None:
        return is_destroyed
    if (item := state.objects.get(address)) or change.moved_from in state.objects:
        # The state still has an object. The log overrules that only if the run failed to save its state.
        return is_destroyed and not apply.is_saved and (item is None or change.before_id in (None, item.id))
    return address not in state.deposed and (is_destroyed or not (apply.is_saved and any(logged(apply))))


def _tainted(evidence: Evidence, state: State) -> Iterator[Leftover]:
    """The objects that a failed create left tainted. An object that tfmend or a person tainted is no leftover."""
    tainted_by_tfmend = {
        address for address, record in evidence.recorded_work.items() if record.recorded_as is RecordedAs.TAINTED
    }
    for address, item in state.objects.items():
        if (
            item.tainted
            and address not in tainted_by_tfmend
            and (situation := _why_tainted(evidence, address, item.id))
        ):
            yield Leftover(situation, address)


def _why_tainted(evidence: Evidence, address: Address, id_: str | None) -> Situation | None:
    """How a failed apply tainted the object, or None if no apply in the evidence can have tainted it."""
    errors = next(
        (run_errors for run in reversed(evidence.runs) if (run_errors := run.errors_by_address.get(address))), ()
    )
    has_provisioner_error = any(classify(error).cause is Cause.PROVISIONER for error in errors)
    situation = Situation.PROVISIONER_FAILED if has_provisioner_error else Situation.CREATE_FAILED
    is_noted = not errors and evidence.note is not None and address in evidence.note.timed_out
    if is_noted or (errors and all(classify(error).cause is Cause.TIMED_OUT for error in errors)):
        situation = Situation.CREATE_TIMED_OUT
    for progress in (progress_of(apply, address) for apply in reversed(evidence.applies)):
        if create := progress.step(Verb.CREATE):
            if progress.ended(Verb.CREATE):
                return None
            return Situation.PROVISIONER_FAILED if create.provisioned else situation
    # No log shows a create. The object is still from this incident if a plan was to create it.
    changes = filter(None, (plan.changes.get(address) for plan, _ in evidence.applies))
    return (
        situation
        if is_noted or any(change.action in CREATING and change.before_id != id_ for change in changes)
        else None
    )


def _deposed(state: State, config: Config | None) -> Iterator[Leftover]:
    for address, deposed_by_key in state.deposed.items():
        new, block = version_at(state, address), config.block(address) if config else None
        is_twin = new and any(
            _may_be_the_same_object(ObjectVersion(address, old, state), new, block) for old in deposed_by_key.values()
        )
        yield Leftover(Situation.DEPOSED_TWIN if is_twin else Situation.DEPOSED, address, facts=tuple(deposed_by_key))


def _may_be_the_same_object(deposed: ObjectVersion, new: ObjectVersion, block: ResourceBlock | None) -> bool:
    """Whether the deposed object and the new object may be one real object, so that deleting either deletes both.

    A provider deletes by id, so an equal id is enough, unless that id is a placeholder such as "none".
    """
    if new.item.id is None or new.item.id != deposed.item.id:
        return False
    names = provider_generated(new.values, block.arguments if block else (), new.item.sensitive_names)
    return names_one_object(new.item.id, new.values) or compare(deposed, new, names) is not Sameness.OTHER


def _outputs_ahead(evidence: Evidence, state: State) -> Iterator[Leftover]:
    """The outputs that hold a value from an update that was never made.

    The engine writes outputs from the plan. So `output "size" { value = aws_instance.web.instance_type }` can have the
    new instance type although the update of `aws_instance.web` failed.
    """
    apply = evidence.applies[-1] if evidence.applies and not evidence.is_all_done else None
    if not (apply and state.outputs and evidence.config) or apply.applied_all:
        return
    unfinished_updates: dict[Node, list[tuple[Address, Change]]] = {}
    for address, change in apply.plan.acting.items():
        if change.action is Action.UPDATE and progress_of(apply, address).status is not ChangeStatus.DONE:
            unfinished_updates.setdefault(node_of(address), []).append((address, change))
    dependencies = Dependencies(evidence.config.modules)
    for name, value in state.outputs.items() if unfinished_updates else ():
        used = dependencies.used_by(Node((), NodeKind.OUTPUT, ("output", name)), ("value",))
        text = "\0".join(str(leaf) for _, leaf in leaves(value))
        used_updates = (update for node in used for update in unfinished_updates.get(node, ()))
        if source := next(
            (updated for updated, change in used_updates if _is_ahead(text, updated, change, state)), None
        ):
            yield Leftover(Situation.OUTPUT_AHEAD, source, facts=(name,))


def _is_ahead(output: str, address: Address, change: Change, state: State) -> bool:
    """Whether the output's text contains a planned value that the object in the state does not have yet.

    A match does not count if it is only part of another of the object's values, such as "large" in the id "db-large".
    """
    item, details = state.objects.get(address), change.details()
    values = state.attributes(item) if item else {}
    current_values = [str(leaf) for _, leaf in leaves(values)]
    return any(
        str(delta.after) in output
        and not any(str(delta.after) in current and current in output for current in current_values)
        for delta in (details.deltas if details and item else ())
        if isinstance(delta.after, str | int | float) and delta_in(values, delta) is False
    )
