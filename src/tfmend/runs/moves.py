"""Following an object whose address changes, by a `moved` block or by `state mv`.

If a plan was to replace aws_instance.web, and the object has since become module.app.aws_instance.web, then the old
address is absent from the state. The object is still the old one, and -replace needs its new address.
"""

from collections.abc import Iterator, Mapping, Sequence

from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.config.moves import pending_moves
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.state import State, StateObject
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.identity import ObjectIndex, generated_at, names_one_object, version_at


def renamed_since(evidence: Evidence, index: ObjectIndex) -> dict[Address, Address]:
    """For each instance that has moved since its apply, the old address and the new.

    A move is known from a later plan, or failing that from the object's id and generated values, or from a `moved`
    block.
    """
    state, applies = index.state, evidence.applies
    later = [*applies[1:], *([Apply(evidence.next_plan, None)] if evidence.next_plan else [])]
    renamed: dict[Address, Address] = {}
    for apply in reversed(later):
        renamed |= {old: renamed.get(new, new) for new, old in not_yet_moved([apply]).items()}
    last_planned: dict[tuple[str, str | None], Address] = {}
    not_moved = not_yet_moved(applies)
    for apply in applies:
        for address, old_id in _possibly_moved(apply, state):
            new_address = _found_in(index, address, old_id, apply.plan, evidence.config)
            if new_address is None and names_one_object(old_id, {}):
                last_planned = last_planned or _last_planned(later)
                new_address = last_planned.get((address.type, old_id))
            if new_address and new_address != not_moved.get(address) and not was_there(new_address, apply):
                renamed.setdefault(address, new_address)
    renamed = _moved_by_blocks(evidence, state) | renamed
    return {old: _end_of(new, renamed, state) for old, new in renamed.items()}


def not_yet_moved(applies: Sequence[Apply]) -> dict[Address, Address]:
    """For each move in the plans, the new address and the old. The state keeps the old one until an apply saves it."""
    return {new: old for plan, _ in applies for old, new in plan.moves.items() if old not in plan.changes}


def was_there(address: Address, apply: Apply) -> bool:
    """Whether the apply already knew of an instance at this address."""
    return (
        address in apply.plan.changes
        or address in _left_out(apply)
        or bool(apply.run and address in apply.run.refreshed)
    )


def _moved_by_blocks(evidence: Evidence, state: State) -> dict[Address, Address]:
    """The moves of today's `moved` blocks that an apply outside the evidence has already made."""
    gone = {
        address: apply for apply in evidence.applies for address in apply.plan.acting if address not in state.objects
    }
    moves = pending_moves(evidence.config_now, gone) if gone and evidence.config_now else {}
    return {old: new for old, new in moves.items() if new in state.objects and not was_there(new, gone[old])}


def _end_of(address: Address, renamed: Mapping[Address, Address], state: State) -> Address:
    """Where an object that moved to this address ended up. A plan's move may have been followed by a `state mv`."""
    return address if address in state.objects else renamed.get(address, address)


def _left_out(apply: Apply) -> Mapping[Address, StateObject]:
    """The objects of a targeted plan's prior state, which its changes may lack."""
    prior = apply.plan.prior() if apply.plan.coverage is not Coverage.WHOLE else None
    return prior.objects if prior else {}


def _possibly_moved(apply: Apply, state: State) -> Iterator[tuple[Address, str | None]]:
    """The objects that may have left their address although the apply did not destroy them, each with its id."""
    plan, run = apply
    ids = {address: item.id for address, item in _left_out(apply).items()}
    ids |= {address: change.before_id for address, change in plan.changes.items()}
    for address, old_id in ids.items():
        item = state.objects.get(address)
        if item and item.id == old_id and names_one_object(item.id, {}):
            continue
        # A destroy counts only if the apply saved the state. Otherwise the state may still hold the object.
        steps = run.operations.get(address, ()) if run and apply.is_saved else ()
        destroyed = any(step.verb is Verb.DELETE for step in steps)
        if not destroyed and (old_id or not item):
            yield address, old_id


def _found_in(
    index: ObjectIndex, address: Address, old_id: str | None, plan: Plan, config: Config | None
) -> Address | None:
    """The address that the plan's object has now. None if it is gone, or if nothing tells it from other objects."""
    candidates = index.with_id(address.type, old_id)
    if len(candidates) == 1 and (only := index.at(candidates[0])) and names_one_object(old_id, only.values):
        return only.address
    prior = plan.prior() if candidates and not names_one_object(old_id, {}) else None
    old = version_at(prior, address) if prior else None
    match = index.find(old, generated_at(old.state, address, plan.config or config)) if old else None
    return match.address if match and match.address in candidates else None


def _last_planned(later: Sequence[Apply]) -> dict[tuple[str, str | None], Address]:
    """The address at which a plan last saw each id, for an object that was moved and then replaced."""
    return {(address.type, change.before_id): address for plan, _ in later for address, change in plan.changes.items()}
