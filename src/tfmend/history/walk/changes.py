"""How one object changed between two states, beyond what the known applies between them explain.

Suppose that an object's `size` went from 1 to 3. If a known apply planned 3, that is explained. If it planned 2, or
there is no known apply, then some other apply updated the object, and that fired the triggers that name it.
"""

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

# Attributes that a provider merges from an argument and its own defaults, each with that argument.
_WITH_DEFAULTS = {"tags_all": "tags", "terraform_labels": "labels"}


class Changed(NamedTuple):
    """The changes to one object that no known apply explains."""

    replaced: Chance = NO
    updated: Chance = NO
    """Whether a value changed that the block sets and does not ignore. Others change by refresh, which fires nothing.
    """
    attributes: Mapping[str, Chance] = {}
    """Every attribute that changed, whether or not the block sets it."""
    may_hide_more: bool = False
    """A known plan left one of the arguments unknown, so any later value looks as if that plan had set it."""
    unproven: Collection[str] = ()
    """Arguments whose difference could also come from a refresh. They do not count towards `updated`."""

    @property
    def at_all(self) -> Chance:
        return max(self.replaced, self.updated)

    def is_unproven_at(self, path: AttributePath) -> bool:
        """Whether a trigger on that path watches an `unproven` argument. An empty path watches the whole object."""
        return path[0] in self.unproven if path else bool(self.unproven)


def changes_of(
    old: ObjectVersion | None,
    new: ObjectVersion,
    sameness: Sameness,
    steps: Sequence[Progress],
    block: ResourceBlock | None,
    block_at_start: ResourceBlock | None,
    serials_fit: bool,
) -> Changed:
    """How the object changed from `old` to `new`, beyond what `steps`, the known applies' work on it, explain.

    There is no `old` when a known apply in the interval created the object. `block` is its resource block at the
    interval's end, and `block_at_start` the earlier one, where known. `serials_fit` says that the state's serial rose
    by no more than the known applies can explain.
    """
    replaced = _replaced(old, new, sameness, steps)
    names = {*(old.values if old else ()), *new.values} - {"id"}
    attributes = {name: chance for name in names if (chance := _attribute_changed(name, old, new, steps, serials_fit))}
    configured = {
        name: min(attributes[name], _is_configured(name, new, block, block_at_start, attributes)) for name in attributes
    }
    before = _last_known(old, steps)
    unproven = {
        name
        for name in configured
        if configured[name] and before and _may_be_a_refresh(name, before, new, block, block_at_start)
    }
    updated = max((chance for name, chance in configured.items() if name not in unproven), default=NO)
    return Changed(
        replaced, updated, attributes, bool(block and steps and _leaves_an_argument_unknown(steps[-1], block)), unproven
    )


def earlier_version_of(
    later: ObjectVersion, older: ObjectIndex, block: ResourceBlock | None
) -> tuple[ObjectVersion | None, Sameness]:
    """The same object in an older state, at whatever address. Failing that, the object that then had its address.

    The second result says whether that is surely the same object, surely another, or unknown.
    """
    here, generated = older.at(later.address), later.generated(block)
    is_here = here and all(here.holds(name, later.values.get(name)) for name in ("id", *generated))
    if earlier := here if is_here else older.find(later, generated):
        return earlier, Sameness.SAME if generated else Sameness.UNKNOWN
    if here is None and (twin := _twin_that_left(later, older, generated)):
        return twin, Sameness.SAME if generated else Sameness.UNKNOWN
    return here, compare(here, later, generated) if here else Sameness.OTHER


def _twin_that_left(later: ObjectVersion, older: ObjectIndex, generated: Sequence[str]) -> ObjectVersion | None:
    """One of several objects that look just like `later`, if it has left its address, as after a `moved` block."""
    left = (
        address for address in older.with_id(later.address.type, later.item.id) if address not in later.state.objects
    )
    by_key = sorted(left, key=lambda address: address.key != later.address.key) if later.item.id else []
    twins = filter(None, map(older.at, by_key))
    return next((twin for twin in twins if all(twin.holds(name, later.values.get(name)) for name in generated)), None)


def steps_on(addresses: Collection[Address], applies: Sequence[Apply]) -> list[Progress]:
    """The progress of each apply that planned to change the object, under any of its addresses. Oldest first."""
    named = (
        (apply, next((address for address in addresses if address in apply.plan.changes), None)) for apply in applies
    )
    steps = (progress_of(apply, address) for apply, address in named if address)
    return [step for step in steps if step.change.acts]


def was_created(addresses: Collection[Address], applies: Sequence[Apply]) -> bool:
    """Whether one of the applies finished creating or replacing the object, and saved that in the state."""
    return any(step.is_done and step.change.action in CREATING for step in steps_on(addresses, applies))


def created_id(step: Progress) -> str | None:
    """The id of the object that the step created. None if it created none, or the apply did not save its state."""
    return step.new_id if step.apply.is_saved else None


def _replaced(old: ObjectVersion | None, new: ObjectVersion, sameness: Sameness, steps: Sequence[Progress]) -> Chance:
    """Whether the object was replaced by an apply other than the known ones."""
    creating = [step for step in steps if step.change.action in (*CREATING, Action.UNRECOGNISED)]
    is_deposed = _was_deposed_between(old, new)
    if creating:
        is_unexplained = is_deposed and not any(step.may_have_deposed for step in creating)
        return YES if is_unexplained or created_id(creating[-1]) not in (None, new.item.id) else NO
    if sameness is not Sameness.UNKNOWN:
        return YES if sameness is Sameness.OTHER else NO
    return YES if is_deposed else MAYBE if old and old.item.tainted and not new.item.tainted else NO


def _was_deposed_between(old: ObjectVersion | None, new: ObjectVersion) -> bool:
    """Whether the instance gained a deposed object. That proves a replacement, even if the id stayed the same."""
    before = old.state.deposed.get(old.address, {}).keys() if old else set()
    return new.address in new.state.objects and bool(new.state.deposed.get(new.address, {}).keys() - before)


def _attribute_changed(
    name: str, old: ObjectVersion | None, new: ObjectVersion, steps: Sequence[Progress], serials_fit: bool
) -> Chance:
    """Whether the attribute has a value that neither the older state nor a known apply explains."""
    is_as_before = old.holds(name, new.values.get(name)) if old else is_empty(new.values.get(name))
    for step in reversed(steps):
        details = step.change.details()
        if details is None:
            return NO
        if not (deltas := details.touching((name,))):
            continue
        if _is_as_planned(name, details, new):
            return NO
        if step.is_made and step.apply.is_saved:
            # The apply finished with another value planned. But a provider on the old SDK may save another value than
            # it planned, so only for other providers does that prove a further change.
            return YES if new.item.applies_as_planned else NO if serials_fit else MAYBE
        if not step.is_untouched and not is_as_before:
            return NO if all(is_planned(delta.before, value_at(new.values, delta.path)) for delta in deltas) else MAYBE
    return NO if is_as_before else YES


def _is_as_planned(name: str, details: Details, new: ObjectVersion) -> bool:
    """Whether the attribute has its planned value. A printed plan shows only some parts, so only those are compared."""
    if details.before is not None:
        return is_planned(details.after.get(name), new.values.get(name))
    shown = (delta for delta in details.touching((name,)) if delta.is_legible)
    return all(is_planned(delta.after, value_at(new.values, delta.path)) for delta in shown)


def _is_configured(
    name: str,
    new: ObjectVersion,
    block: ResourceBlock | None,
    block_at_start: ResourceBlock | None,
    changed: Collection[str],
) -> Chance:
    """Whether the configuration decides the attribute, so that a change to it took an update and not just a refresh."""
    if block is None:
        return MAYBE
    argument = _WITH_DEFAULTS.get(name, name)
    # If both `tags` and `tags_all` changed, the answer for `tags` decides.
    if not block.ignored.isdisjoint((name, argument, EVERYTHING)) or (argument != name and argument in changed):
        return NO
    if name in block.arguments or name in _WITH_DEFAULTS or (block_at_start and name in block_at_start.arguments):
        return MAYBE if name in block.partly_ignored else YES
    # The block does not set the attribute. If it is empty now, an earlier block may have set it until it was taken out.
    return MAYBE if block_at_start is None and is_empty(new.values.get(name)) else NO


def _last_known(old: ObjectVersion | None, steps: Sequence[Progress]) -> Attributes:
    """The object's values as the last known apply planned and wrote them, or else as the older state has them."""
    if steps and steps[-1].is_made and steps[-1].apply.plan.lists_no_ops and (details := steps[-1].change.details()):
        return details.after
    return old.values if old else {}


def _may_be_a_refresh(
    name: str, before: Attributes, new: ObjectVersion, block: ResourceBlock | None, block_at_start: ResourceBlock | None
) -> bool:
    """Whether a refresh could have caused the attribute's change.

    A refresh can fill in an empty value, or copy in a value that another resource manages. If the block is known to
    have been edited in the interval, the change is put down to that edit.
    """
    if block and block_at_start:
        is_added_or_removed = (name in block.arguments) != (name in block_at_start.arguments)
        if is_added_or_removed or block_at_start.text not in ("", block.text):
            return False
    after = new.values.get(name)
    if block and name not in block.arguments and after == []:
        # This is how a provider lists what other resources attach to the object, once none is attached.
        return True
    return is_filled_in(before.get(name), after) or _is_mirrored(name, new)


def _is_mirrored(name: str, new: ObjectVersion) -> bool:
    """Whether a resource that manages a part of the object holds that very value.

    For example, aws_sns_topic_policy sets `policy`, and the next refresh copies it into the aws_sns_topic.
    """
    waiting = new.state.waiting_for.get(new.address.block, ())
    parts = (new.state.objects[address] for address in waiting if address.type.startswith(f"{new.address.type}_"))
    return any(new.holds(name, new.state.attributes(item).get(name)) for item in parts if new.values.get(name))


def _leaves_an_argument_unknown(step: Progress, block: ResourceBlock) -> bool:
    """Whether the step's plan does not show the value of some argument, as with "known after apply"."""
    details = step.change.details()
    planned = [details.after.get(name) for name in block.arguments] if details else []
    return any(isinstance(leaf, Marker) for _, leaf in leaves(planned))
