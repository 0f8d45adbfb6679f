"""How one object changed in a interval, beyond what the runs in it account for."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.model import EVERYTHING, ResourceBlock
from tfmend.evidence.log.model import LoggedStep, Verb
from tfmend.evidence.plan.model import CREATING, Action, Change, Details
from tfmend.evidence.planned_values import is_planned
from tfmend.evidence.values import Marker, is_empty, leaves, value_at
from tfmend.timeline.identity import Sameness, compare, names_one_object, provider_generated
from tfmend.timeline.matching import is_legible
from tfmend.timeline.records import Attempt
from tfmend.timeline.snapshots import ObjectIndex, ObjectVersion
from tfmend.triggers.firing import MAYBE, NO, YES, Chance


class Changed(NamedTuple):
    replaced: Chance = NO
    updated: Chance = NO
    """In a value that its configuration sets and does not ignore. Others change by refresh, which fires nothing."""
    attributes: Mapping[str, Chance] = {}
    may_hide_more: bool = False
    """A plan left one of its arguments unknown, so any value would have passed."""

    @property
    def at_all(self) -> Chance:
        return max(self.replaced, self.updated)


class Step(NamedTuple):
    """One attempt's part in an object's life."""

    change: Change
    began: bool
    finished: bool
    made_id: str | None
    may_depose: bool


def made_up(sighting: ObjectVersion, block: ResourceBlock | None) -> tuple[str, ...]:
    given = block.arguments if block else sighting.values.keys() - {"id"}
    return provider_generated(sighting.values, given, sighting.item.sensitive_names)


def earlier_self(
    later: ObjectVersion, older: ObjectIndex, block: ResourceBlock | None
) -> tuple[ObjectVersion | None, Sameness]:
    """The same object in an older state, wherever it stood, or else whatever stood at its address."""
    here, names = older.at(later.address), made_up(later, block)
    if here is None or not all(older.holds(here, name, later.values.get(name)) for name in ("id", *names)):
        if moved := older.find(later, names):
            return moved, Sameness.SAME if names else Sameness.UNSURE
        return here, _how_different(here, later, older, block) if here else Sameness.OTHER
    return here, Sameness.SAME if names else Sameness.UNSURE


def _how_different(old: ObjectVersion, new: ObjectVersion, older: ObjectIndex, block: ResourceBlock | None) -> Sameness:
    if not older.holds(old, "id", new.values.get("id")):
        return Sameness.OTHER
    if names_one_object(new.item.id, new.values) or older.key is None:
        updated = any(not older.holds(old, name, new.values.get(name)) for name in (block.arguments if block else ()))
        as_seen = {
            name: new.values[name] if older.holds(old, name, new.values[name]) else "other"
            for name in made_up(new, block)
        }
        return compare(as_seen, new.values, as_seen.keys(), updated)
    return Sameness.OTHER


def steps_on(addresses: Collection[Address], attempts: Sequence[Attempt]) -> list[Step]:
    found = []
    for plan, run in attempts:
        address = next((each for each in addresses if each in plan.changes), None)
        if address is None or (change := plan.changes[address]).action is Action.NO_OP:
            continue
        operations = run.operations.get(address, ()) if run else ()
        done = [
            each for each in operations if each.finished and each.verb is not Verb.DELETE and run and run.saved_state
        ]
        is_silent = run is not None and run.saved_state and not run.has_holes and not operations
        made_id = done[-1].id if done and done[-1].verb is Verb.CREATE else None
        found.append(
            Step(
                change,
                not is_silent,
                bool(done),
                made_id if made_id and made_id.isascii() else None,
                not (done and _destroyed(operations)),
            )
        )
    return found


def _destroyed(operations: Sequence[LoggedStep]) -> bool:
    deletes = [each for each in operations if each.verb is Verb.DELETE]
    return all(each.finished for each in deletes) and any(not each.deposed for each in deletes)


def changes_of(
    old: ObjectVersion | None,
    new: ObjectVersion,
    sameness: Sameness,
    older: ObjectIndex,
    steps: Sequence[Step],
    block: ResourceBlock | None,
    was_set: Collection[str],
) -> Changed:
    """`was_set` are the arguments that the block had at the interval's start, where that is known.

    There is no `old` when a run in the interval created it.
    """
    replaced = _replaced(old, new, sameness, steps)
    names = {*(old.values if old else ()), *new.values} - {"id"}
    attributes = {name: chance for name in names if (chance := _attribute_changed(name, old, new, older, steps))}
    updated = max((min(chance, _fires(name, new, block, was_set)) for name, chance in attributes.items()), default=NO)
    hides = any(_is_open(name, steps) for name in (block.arguments if block else ()))
    return Changed(replaced, updated, attributes, hides)


def _replaced(old: ObjectVersion | None, new: ObjectVersion, sameness: Sameness, steps: Sequence[Step]) -> Chance:
    creating = [each for each in steps if each.change.action in (*CREATING, Action.UNRECOGNISED)]
    # Only a replacement deposes an object, whatever its id.
    was_deposed = old.state.deposed.get(old.address, {}).keys() if old else set()
    is_deposed = new.address in new.state.objects and new.state.deposed.get(new.address, {}).keys() - was_deposed
    if creating:
        last = creating[-1]
        is_other = last.made_id not in (None, new.item.id) or (
            is_deposed and not any(each.may_depose for each in creating)
        )
        return YES if is_other else NO
    if sameness is not Sameness.UNSURE:
        return YES if sameness is Sameness.OTHER else NO
    return YES if is_deposed else MAYBE if old and old.item.tainted and not new.item.tainted else NO


def _fires(name: str, new: ObjectVersion, block: ResourceBlock | None, was_set: Collection[str]) -> Chance:
    if block is None:
        return MAYBE
    if not block.ignored.isdisjoint((name, EVERYTHING)):
        return NO
    if name in block.arguments or name in was_set:
        return MAYBE if name in block.partly_ignored else YES
    return MAYBE if not was_set and is_empty(new.values.get(name)) else NO  # its argument may have been taken out


def _attribute_changed(
    name: str, old: ObjectVersion | None, new: ObjectVersion, older: ObjectIndex, steps: Sequence[Step]
) -> Chance:
    is_as_before = older.holds(old, name, new.values.get(name)) if old else is_empty(new.values.get(name))
    for step in reversed(steps):
        details = step.change.details()
        if details is None:
            return NO
        if not any(delta.touches((name,)) for delta in details.deltas):
            continue
        if _is_as_planned(name, details, new):
            return NO
        if step.finished:
            return YES if new.item.keeps_to_plans else MAYBE
        if step.began and not is_as_before:
            return NO if _is_as_found(name, details, new) else MAYBE
    return NO if is_as_before else YES


def _is_as_planned(name: str, details: Details, new: ObjectVersion) -> bool:
    if details.before is not None:
        return is_planned(details.after.get(name), new.values.get(name))
    shown = (each for each in details.deltas if each.touches((name,)) and is_legible(each))
    return all(is_planned(each.after, value_at(new.values, each.path)) for each in shown)


def _is_as_found(name: str, details: Details, new: ObjectVersion) -> bool:
    own = (each for each in details.deltas if each.touches((name,)))
    return all(is_planned(each.before, value_at(new.values, each.path)) for each in own)


def _is_open(name: str, steps: Sequence[Step]) -> bool:
    details = steps[-1].change.details() if steps else None
    return details is not None and any(isinstance(leaf, Marker) for _, leaf in leaves(details.after.get(name)))
