"""Following an object whose address changes."""

from collections.abc import Iterator, Mapping, Sequence

from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.config.moves import pending_moves
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.state import State, StateObject
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.identity import ObjectIndex, generated_at, names_one_object, version_at


def not_yet_moved(applies: Sequence[Apply]) -> dict[Address, Address]:
    """New address to old. State keeps the old one until the apply saves it."""
    return {new: old for plan, _ in applies for old, new in plan.moves.items() if old not in plan.changes}


def renamed_since(evidence: Evidence, index: ObjectIndex) -> dict[Address, Address]:
    """Old address to new: by a later plan's moves, or failing that by what the object is, or by a `moved` block."""
    state, applies = index.state, evidence.applies
    later = [*applies[1:], *([Apply(evidence.next_plan, None)] if evidence.next_plan else [])]
    renamed: dict[Address, Address] = {}
    for apply in reversed(later):
        renamed |= {old: renamed.get(new, new) for new, old in not_yet_moved([apply]).items()}
    last_planned: dict[tuple[str, str | None], Address] = {}
    not_moved = not_yet_moved(applies)
    for apply in applies:
        for address, old_id in _possibly_moved(apply, state):
            found = _found_in(index, address, old_id, apply.plan, evidence.config)
            if found is None and names_one_object(old_id, {}):
                last_planned = last_planned or _last_planned(later)
                found = last_planned.get((address.type, old_id))
            if found and found != not_moved.get(address) and not was_there(found, apply):
                renamed.setdefault(address, found)
    renamed = _moved_by_blocks(evidence, state) | renamed
    return {old: _end_of(new, renamed, state) for old, new in renamed.items()}


def _moved_by_blocks(evidence: Evidence, state: State) -> dict[Address, Address]:
    """By today's `moved` blocks, which a run with no evidence has applied."""
    gone = {address: each for each in evidence.applies for address in each.plan.acting if address not in state.objects}
    moves = pending_moves(evidence.config_now, gone) if gone and evidence.config_now else {}
    return {old: new for old, new in moves.items() if new in state.objects and not was_there(new, gone[old])}


def _end_of(address: Address, renamed: Mapping[Address, Address], state: State) -> Address:
    """Where it ended up. A plan's move may have been followed by a `state mv`."""
    return address if address in state.objects else renamed.get(address, address)


def was_there(address: Address, apply: Apply) -> bool:
    return (
        address in apply.plan.changes
        or address in _left_out(apply)
        or bool(apply.run and address in apply.run.refreshed)
    )


def _left_out(apply: Apply) -> Mapping[Address, StateObject]:
    """The objects of a targeted plan's prior state, which its changes may lack."""
    prior = apply.plan.prior() if apply.plan.coverage is not Coverage.WHOLE else None
    return prior.objects if prior else {}


def _possibly_moved(apply: Apply, state: State) -> Iterator[tuple[Address, str | None]]:
    """Objects that may no longer be at their address, though its run did not destroy them. With their ids."""
    plan, run = apply
    ids = {address: item.id for address, item in _left_out(apply).items()}
    ids |= {address: change.before_id for address, change in plan.changes.items()}
    for address, old_id in ids.items():
        item = state.objects.get(address)
        if item and item.id == old_id and names_one_object(item.id, {}):
            continue
        steps = run.operations.get(address, ()) if run and apply.is_saved else ()  # else state may still hold it
        destroyed = any(each.verb is Verb.DELETE for each in steps)
        if not destroyed and (old_id or not item):
            yield address, old_id


def _found_in(
    index: ObjectIndex, address: Address, old_id: str | None, plan: Plan, config: Config | None
) -> Address | None:
    """Where the object that the plan saw is now. None when it is gone, or nothing tells it from others."""
    candidates = index.with_id(address.type, old_id)
    if len(candidates) == 1 and (only := index.at(candidates[0])) and names_one_object(old_id, only.values):
        return only.address
    prior = plan.prior() if candidates and not names_one_object(old_id, {}) else None
    old = version_at(prior, address) if prior else None
    found = index.find(old, generated_at(old.state, address, plan.config or config)) if old else None
    return found.address if found and found.address in candidates else None


def _last_planned(later: Sequence[Apply]) -> dict[tuple[str, str | None], Address]:
    """The address at which a plan last saw each id, for an object that was moved and then replaced."""
    return {(address.type, change.before_id): address for plan, _ in later for address, change in plan.changes.items()}
