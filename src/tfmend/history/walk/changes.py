"""How one object changed in an interval, beyond what the runs in it account for."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfmend.core.firing import MAYBE, NO, YES, Chance
from tfmend.read.address import Address
from tfmend.read.config.resource_block import EVERYTHING, ResourceBlock
from tfmend.read.plan.plan import CREATING, Action, Details
from tfmend.read.values import AttributePath, Marker, is_empty, is_filled_in, is_planned, leaves, value_at
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import Attributes, ObjectIndex, ObjectVersion, Sameness, compare
from tfmend.runs.progress import Progress, progress_of

# What a provider merges from an argument and its own defaults.
_WITH_DEFAULTS = {"tags_all": "tags", "terraform_labels": "labels"}


class Changed(NamedTuple):
    replaced: Chance = NO
    updated: Chance = NO
    """In a value that its configuration sets and does not ignore. Others change by refresh, which fires nothing."""
    attributes: Mapping[str, Chance] = {}
    may_hide_more: bool = False
    """A plan left one of its arguments unknown, so any value would have passed."""
    unproven: Collection[str] = ()
    """Arguments that differ in a way that a refresh gives too."""

    @property
    def at_all(self) -> Chance:
        return max(self.replaced, self.updated)

    def is_unproven_at(self, path: AttributePath) -> bool:
        return path[0] in self.unproven if path else bool(self.unproven)


def earlier_self(
    later: ObjectVersion, older: ObjectIndex, block: ResourceBlock | None
) -> tuple[ObjectVersion | None, Sameness]:
    """The same object in an older state, wherever it stood, or else whatever stood at its address."""
    here, names = older.at(later.address), later.generated(block)
    is_here = here and all(here.holds(name, later.values.get(name)) for name in ("id", *names))
    if found := here if is_here else older.find(later, names):
        return found, Sameness.SAME if names else Sameness.UNKNOWN
    return here, compare(here, later, names) if here else Sameness.OTHER


def steps_on(addresses: Collection[Address], applies: Sequence[Apply]) -> list[Progress]:
    """The attempts that were to change an object, under any of its addresses."""
    named = ((each, next((address for address in addresses if address in each.plan.changes), None)) for each in applies)
    found = (progress_of(apply, address) for apply, address in named if address)
    return [each for each in found if each.change.acts]


def was_created(addresses: Collection[Address], applies: Sequence[Apply]) -> bool:
    return any(each.is_done and each.change.action in CREATING for each in steps_on(addresses, applies))


def made_id(step: Progress) -> str | None:
    return step.new_id if step.apply.is_saved else None


def changes_of(
    old: ObjectVersion | None,
    new: ObjectVersion,
    sameness: Sameness,
    steps: Sequence[Progress],
    block: ResourceBlock | None,
    then: ResourceBlock | None,
    serials_fit: bool,
) -> Changed:
    """How it changed. `then` is its block at the interval's start, where that is known.

    There is no `old` when a run in the interval created it.
    """
    replaced = _replaced(old, new, sameness, steps)
    names = {*(old.values if old else ()), *new.values} - {"id"}
    attributes = {name: chance for name in names if (chance := _attribute_changed(name, old, new, steps, serials_fit))}
    decided = {name: min(attributes[name], _is_set(name, new, block, then, attributes)) for name in attributes}
    before = _last_known(old, steps)
    unproven = {
        name for name in decided if decided[name] and before and _may_be_a_refresh(name, before, new, block, then)
    }
    updated = max((chance for name, chance in decided.items() if name not in unproven), default=NO)
    return Changed(replaced, updated, attributes, bool(block and steps and _left_open(steps[-1], block)), unproven)


def _last_known(old: ObjectVersion | None, steps: Sequence[Progress]) -> Attributes:
    """Its values as the last run wrote them, or else as the older state has them."""
    if steps and steps[-1].is_made and steps[-1].apply.plan.lists_no_ops and (details := steps[-1].change.details()):
        return details.after
    return old.values if old else {}


def _left_open(step: Progress, block: ResourceBlock) -> bool:
    details = step.change.details()
    planned = [details.after.get(name) for name in block.arguments] if details else []
    return any(isinstance(leaf, Marker) for _, leaf in leaves(planned))


def _was_deposed_between(old: ObjectVersion | None, new: ObjectVersion) -> bool:
    """Whether it gained a deposed object, which only a replacement makes, whatever its id."""
    before = old.state.deposed.get(old.address, {}).keys() if old else set()
    return new.address in new.state.objects and bool(new.state.deposed.get(new.address, {}).keys() - before)


def _replaced(old: ObjectVersion | None, new: ObjectVersion, sameness: Sameness, steps: Sequence[Progress]) -> Chance:
    creating = [each for each in steps if each.change.action in (*CREATING, Action.UNRECOGNISED)]
    is_deposed = _was_deposed_between(old, new)
    if creating:
        is_unexplained = is_deposed and not any(each.may_have_deposed for each in creating)
        return YES if is_unexplained or made_id(creating[-1]) not in (None, new.item.id) else NO
    if sameness is not Sameness.UNKNOWN:
        return YES if sameness is Sameness.OTHER else NO
    return YES if is_deposed else MAYBE if old and old.item.tainted and not new.item.tainted else NO


def _is_set(
    name: str, new: ObjectVersion, block: ResourceBlock | None, then: ResourceBlock | None, changed: Collection[str]
) -> Chance:
    """Whether the configuration decides that attribute."""
    if block is None:
        return MAYBE
    own = _WITH_DEFAULTS.get(name, name)
    if not block.ignored.isdisjoint((name, own, EVERYTHING)) or (own != name and own in changed):
        return NO
    if name in block.arguments or name in _WITH_DEFAULTS or (then and name in then.arguments):
        return MAYBE if name in block.partly_ignored else YES
    return MAYBE if then is None and is_empty(new.values.get(name)) else NO  # its argument may have been taken out


def _may_be_a_refresh(
    name: str, before: Attributes, new: ObjectVersion, block: ResourceBlock | None, then: ResourceBlock | None
) -> bool:
    """Whether it only went from empty to a value, or mirrors another resource, while its block stayed as it was."""
    if block and then:
        is_added_or_removed = (name in block.arguments) != (name in then.arguments)
        if is_added_or_removed or then.text not in ("", block.text):
            return False
    after = new.values.get(name)
    if block and name not in block.arguments and after == []:
        return True  # how a provider lists what other resources attach to it
    return is_filled_in(before.get(name), after) or _is_mirrored(name, new)


def _is_mirrored(name: str, new: ObjectVersion) -> bool:
    """Whether a resource that is a part of it, as a topic's policy is of the topic, sets that very value."""
    waiting = new.state.waiting_for.get(new.address.block, ())
    parts = (new.state.objects[each] for each in waiting if each.type.startswith(f"{new.address.type}_"))
    return any(new.holds(name, new.state.attributes(item).get(name)) for item in parts if new.values.get(name))


def _attribute_changed(
    name: str, old: ObjectVersion | None, new: ObjectVersion, steps: Sequence[Progress], serials_fit: bool
) -> Chance:
    is_as_before = old.holds(name, new.values.get(name)) if old else is_empty(new.values.get(name))
    for step in reversed(steps):
        details = step.change.details()
        if details is None:
            return NO
        if not (own := details.touching((name,))):
            continue
        if _is_as_planned(name, details, new):
            return NO
        if step.is_made and step.apply.is_saved:
            # A provider on the old SDK may have saved another value than it planned.
            return YES if new.item.keeps_to_plans else NO if serials_fit else MAYBE
        if not step.is_untouched and not is_as_before:
            return NO if all(is_planned(each.before, value_at(new.values, each.path)) for each in own) else MAYBE
    return NO if is_as_before else YES


def _is_as_planned(name: str, details: Details, new: ObjectVersion) -> bool:
    if details.before is not None:
        return is_planned(details.after.get(name), new.values.get(name))
    shown = (each for each in details.touching((name,)) if each.is_legible)
    return all(is_planned(each.after, value_at(new.values, each.path)) for each in shown)
