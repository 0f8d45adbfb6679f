"""Which triggers fired in one interval, in applies for which there is no plan and no log.

`Firings` compares the states at the interval's two ends. `rule_existed` then says whether the dependent already listed
that trigger at the time. Every answer is NO, MAYBE or YES, so `max` means "either" and `min` means "both".
"""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

from msgspec import structs

from tfmend.core.firing import MAYBE, NO, YES, Chance, ObjectDiff, fires
from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.history.walk.changes import Changed, changes_of, earlier_version_of, steps_on
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Index, Reference, ResourceBlock
from tfmend.read.plan.plan import Action
from tfmend.read.state_versions import Revision
from tfmend.read.values import AttributePath, is_empty, value_at
from tfmend.runs.evidence import Evidence
from tfmend.runs.identity import ObjectIndex, ObjectVersion, Sameness
from tfmend.runs.intervals import Interval
from tfmend.runs.progress import Progress


class Present:
    """The present state's objects and today's triggers, both by the addresses that the state has.

    Those differ from the configuration's addresses where a `moved` block has not been applied yet.
    """

    def __init__(self, evidence: Evidence, objects: ObjectIndex, graph: TriggerGraph | None = None) -> None:
        """`graph` is the newest configuration's graph of triggers, if the caller has already built it."""
        config, state = evidence.newest_config, objects.state
        assert config
        self.objects, self.engine = objects, evidence.engine
        self._config, self._moves = config, evidence.pending_moves
        if self._moves:
            self.graph = TriggerGraph(state.objects, None, self._listed_before_the_moves(), state)
        else:
            self.graph = graph or TriggerGraph(state.objects, config, {}, state)

    def block(self, address: Address) -> ResourceBlock | None:
        """Today's resource block for the instance that the state has at this address."""
        return self._config.block(self._moves.get(address, address))

    def _listed_before_the_moves(self) -> dict[Address, list[Trigger]]:
        """Each dependent's triggers, with the pending `moved` blocks undone so that the addresses match the state."""
        moves = self._moves
        in_state = {new.resource: old.resource for old, new in moves.items()} | {new: old for old, new in moves.items()}
        moved = TriggerGraph(
            (moves.get(address, address) for address in self.objects.state.objects), self._config, {}, None
        )
        return {
            in_state.get(new, new): [
                structs.replace(trigger, target=in_state.get(trigger.target, trigger.target)) for trigger in triggers
            ]
            for new, triggers in moved.listed.items()
        }


class BothEnds(NamedTuple):
    """One instance's object at the start of an interval and at its end. None where that state has none."""

    old: ObjectVersion | None
    new: ObjectVersion | None
    sameness: Sameness


class Firings:
    """Answers questions about one interval. Instances are named by their address in the present state.

    `ends` holds the objects at the interval's start and at its end. For an instance that has moved since,
    `addresses_at_end` has the address that it had at the interval's end.
    """

    def __init__(
        self,
        interval: Interval,
        ends: tuple[ObjectIndex, ObjectIndex],
        addresses_at_end: Mapping[Address, Address],
        present: Present,
    ) -> None:
        self._interval, (self._older, self._newer), self._addresses_at_end = interval, ends, addresses_at_end
        self._present, self._now, self._graph, self._engine = present, present.objects, present.graph, present.engine
        self.maybe_replaced: set[Address] = set()
        """Dependents whose trigger fired, but whose replacement would leave no trace. The walk fills this in."""
        self.unproven: set[Trigger] = set()
        """The triggers, of those asked about so far, whose values neither show a change nor rule one out."""
        self._pairs: dict[Address, BothEnds] = {}
        self._changes: dict[Address, Changed] = {}
        self._fired: dict[Trigger, tuple[Chance, Address]] = {}
        self._changed_blocks: dict[str, bool] = {}

    def pair(self, address: Address) -> BothEnds:
        """The instance's object at the start of the interval and at its end, and whether they are the same object."""
        if address not in self._pairs:
            at_end = self._addresses_at_end.get(address, address)
            new = self._newer.at(at_end)
            old, sameness = (
                earlier_version_of(new, self._older, self._present.block(address))
                if new
                else (self._older.at(at_end), Sameness.OTHER)
            )
            self._pairs[address] = BothEnds(old, new, sameness)
        return self._pairs[address]

    def is_untouched(self, address: Address) -> bool:
        """Whether the instance is the same in both states, byte for byte, as most are."""
        return self._addresses_at_end.get(address, address) not in self._differing

    def touched(self, addresses: set[Address]) -> set[Address]:
        """Those of the addresses whose instances differ between the two states."""
        moved = {address for address, at_end in self._addresses_at_end.items() if at_end in self._differing}
        return (self._differing & addresses).difference(self._addresses_at_end) | moved

    def is_new(self, address: Address) -> bool:
        """Whether the instance was surely created or replaced in the interval."""
        _, _, sameness = self.pair(address)
        return sameness is Sameness.OTHER or (sameness is Sameness.UNKNOWN and self._changed(address).replaced is YES)

    @cached_property
    def _differing(self) -> set[Address]:
        """The addresses, as the two states have them, whose objects differ or have a deposed object beside them."""
        older, newer = self._older.state, self._newer.state
        older_object = older.objects.get
        changed = {
            address
            for address, new in newer.objects.items()
            if (old := older_object(address)) is None
            or old.raw_attributes != new.raw_attributes
            or old.tainted != new.tainted
        }
        return changed | older.deposed.keys() | newer.deposed.keys() | (older.objects.keys() - newer.objects.keys())

    def fired(self, trigger: Trigger) -> tuple[Chance, Address]:
        """Whether the trigger fired, and which of the instances that it names is the most likely to have fired it."""
        if trigger not in self._fired:
            members = self._graph.members.get(trigger) or ([] if trigger.dotted else [trigger.target])
            chances = ((self._fires(member, trigger), member) for member in members)
            self._fired[trigger] = max(chances, key=lambda pair: pair[0], default=(NO, trigger.target))
        return self._fired[trigger]

    def _fires(self, member: Address, trigger: Trigger) -> Chance:
        """Whether `member`, one of the instances that the trigger names, fired the trigger."""
        path = trigger.path
        by_untraced_replacement = MAYBE if member in self.maybe_replaced and path in ((), ("id",)) else NO
        if self.is_untouched(member) and not self._interval.applies:
            return by_untraced_replacement
        old, new, _ = self.pair(member)
        if new is None or (old is None and not self._is_created_by_known_apply(member)):
            return self._removal_fires(member, old, trigger) if old else self._appearance_fires(member, new)
        changed = self._changed(member)
        diff = ObjectDiff(NO, changed.replaced, changed.updated, partial(self._differs, member, old, new))
        # If a plan left an argument unknown, any new value fits that plan, so a further update would not show. Only the
        # id is safe from that. The trigger counts as MAYBE if there is a sign of such an update: unknown applies surely
        # ran later, or something that the instance depends on has changed.
        was_left_unknown = changed.may_hide_more and path != ("id",)
        may_have_changed_more = was_left_unknown and (
            self._interval.is_followed or any(map(self._block_changed, new.item.dependencies))
        )
        if was_left_unknown or changed.is_unproven_at(path):
            self.unproven.add(trigger)
        return max(by_untraced_replacement, fires(diff, path, self._engine), MAYBE if may_have_changed_more else NO)

    def _differs(self, member: Address, old: ObjectVersion | None, new: ObjectVersion, path: AttributePath) -> Chance:
        """Whether the value at `path` changed in a way that fires a trigger on that path."""
        changed, block, name = self._changed(member), self._block(member, new), str(path[0])
        # A replacement fires a trigger on the id even when the new id comes out the same.
        if path == ("id",):
            return max(changed.replaced, NO if new.generated(block) else MAYBE)
        differs = changed.attributes.get(name, NO)
        if block and name in block.ignored:
            return min(changed.replaced, differs)
        # `changed` takes any value as explained where a plan left it unknown. Computed attributes mostly are, so they
        # are compared directly.
        if block and name not in block.arguments:
            differs = max(differs, _computed_differs(name, old, new, changed))
        # A checkpoint holds one digest for each whole attribute, which cannot show what changed inside one.
        if old is None or old.key:
            return min(differs, MAYBE) if len(path) > 1 else differs
        if value_at(old.values, path) == value_at(new.values, path):
            return min(differs, MAYBE if self._steps(new.address) else NO)
        return differs

    def _removal_fires(self, member: Address, old: ObjectVersion, trigger: Trigger) -> Chance:
        """Whether an object that left the state in this interval fired the trigger.

        Its removal is the first half of a replacement, unless its resource merely has fewer instances now.
        """
        if self._steps(member):
            return NO
        is_named, today = member == trigger.target, self._now.at(member)
        if today is None:
            return MAYBE if is_named else NO
        if earlier_version_of(today, self._older, self._present.block(member))[1] is Sameness.SAME:
            # The same object is back today, as after `state rm` and an import.
            return NO
        if trigger.path in ((), ("id",)):
            return YES if is_named else MAYBE
        name = str(trigger.path[0])
        return NO if old.holds(name, today.values.get(name)) else MAYBE

    def _appearance_fires(self, member: Address, new: ObjectVersion | None) -> Chance:
        """Whether an object that appeared in this interval fired the trigger.

        A create fires only on some engines. But if an object of the same type vanished, this may be its replacement
        under a new name.
        """
        return (
            max(fires(ObjectDiff(created=YES), (), self._engine), MAYBE if member.type in self._vanished_types else NO)
            if new
            else NO
        )

    def _block(self, member: Address, new: ObjectVersion) -> ResourceBlock | None:
        """The instance's block as git had it at the end of the interval, or else as it is today."""
        revision = self._interval.newer.revision
        return (revision and revision.blocks and revision.blocks.block(new.address)) or self._present.block(member)

    def _steps(self, member: Address) -> list[Progress]:
        """What the interval's known applies were to do to the instance, oldest first."""
        addresses = {version.address for version in self.pair(member)[:2] if version} or {
            self._addresses_at_end.get(member, member)
        }
        return steps_on(addresses, self._interval.applies)

    def _is_created_by_known_apply(self, member: Address) -> bool:
        return any(step.change.action is Action.CREATE for step in self._steps(member)[:1])

    def _changed(self, member: Address) -> Changed:
        """How the instance changed, beyond what the known applies explain."""
        if member not in self._changes:
            old, new, sameness = self.pair(member)
            self._changes[member] = Changed()
            if new and (old or self._is_created_by_known_apply(member)):
                steps = self._steps(member)
                block_at_start = self._interval.config.block((old or new).address) if self._interval.config else None
                block = self._block(member, new) or block_at_start
                self._changes[member] = changes_of(
                    old, new, sameness, steps, block, block_at_start, self._interval.fits_its_runs
                )
        return self._changes[member]

    def _block_changed(self, block: str) -> bool:
        """Whether any instance of the block changed. `block` is spelt as in the state's `dependencies`."""
        if block not in self._changed_blocks:
            self._changed_blocks[block] = any(
                self._changed(address).at_all for address in self._by_block.get(block, ())
            )
        return self._changed_blocks[block]

    @cached_property
    def _by_block(self) -> dict[str, list[Address]]:
        by_block: dict[str, list[Address]] = {}
        for address in self._newer.state.objects:
            by_block.setdefault(address.block, []).append(address)
        return by_block

    @cached_property
    def _vanished_types(self) -> set[str]:
        return {address.type for address in self._older.state.objects.keys() - self._newer.state.objects.keys()}


def _computed_differs(name: str, old: ObjectVersion | None, new: ObjectVersion, changed: Changed) -> Chance:
    """Whether an attribute that the provider computes has changed."""
    if old:
        return NO if old.holds(name, new.values.get(name)) else YES
    # A known apply created the object in this interval, and no state shows which value the attribute had then.
    return NO if is_empty(new.values.get(name)) else max(changed.replaced, MAYBE)


def rule_existed(address: Address, trigger: Trigger, member: Address, interval: Interval, firings: Firings) -> Chance:
    """Whether the dependent at `address` already listed the trigger when `member`, an instance of it, changed.

    There are two witnesses: the configuration of that time, from git, a saved plan or the checkpoint, and the
    `dependencies` that the state recorded. docs/audit.md has the table of how they combine.
    """
    old, new, _ = firings.pair(address)
    addresses = _addresses_of(member, firings)
    by_state, by_end_alone = _by_dependencies(old, new, {known_as.block for known_as in addresses})
    revision = interval.newer.revision
    if revision and revision.blocks and new and (block := revision.blocks.block(new.address)):
        if listed := _lists_trigger(block, trigger, addresses):
            # If the state lacks the dependency, the apply may have run from an older commit.
            return listed if by_state else MAYBE
        return MAYBE if by_state and _is_on_a_branch(revision, (new.address, address), trigger, addresses) else NO
    if interval.config and old and (block := interval.config.block(old.address)):
        return _lists_trigger(block, trigger, addresses) or by_end_alone
    return min(by_state, MAYBE) if revision else by_state


def _addresses_of(member: Address, firings: Firings) -> set[Address]:
    """The instance's present address, and the addresses that it had at the two ends of the interval."""
    return {version.address for version in firings.pair(member)[:2] if version} | {member}


def _is_on_a_branch(
    revision: Revision, dependent: tuple[Address, Address], trigger: Trigger, addresses: set[Address]
) -> bool:
    """Whether the dependent lists the trigger in another commit that may have been applied, such as a branch's.

    `dependent` is its address at that time and its address today.
    """
    blocks = filter(None, (config.block(dependent[0]) or config.block(dependent[1]) for config in revision.others))
    return any(_lists_trigger(block, trigger, addresses) for block in blocks)


def _by_dependencies(old: ObjectVersion | None, new: ObjectVersion | None, blocks: set[str]) -> tuple[Chance, Chance]:
    """Whether the dependent's `dependencies` in the state name one of the trigger's blocks.

    The first answer goes by both ends of the interval, and the second by its end alone. A dependency that shows only at
    the end may have been added after the trigger changed, so it gives MAYBE.
    """
    at_start, at_end = (
        version is not None and not blocks.isdisjoint(version.item.dependencies) for version in (old, new)
    )
    by_end = MAYBE if at_end else NO
    return YES if at_start or (at_end and old is None) else by_end, by_end


def _lists_trigger(block: ResourceBlock, trigger: Trigger, addresses: set[Address]) -> Chance:
    """Whether an earlier version of the dependent's block lists the trigger, under any of these addresses."""
    references = (
        reference for reference in block.triggers if any(_refers_to(reference, address) for address in addresses)
    )
    return max((_covers(reference, trigger) for reference in references), default=NO)


def _refers_to(reference: Reference, address: Address) -> bool:
    is_its_key = reference.key in (None, Index.OWN_KEY, address.key)
    return (reference.type, reference.name) == (address.type, address.name) and is_its_key


def _covers(then: Reference, now: Trigger) -> Chance:
    """Whether a change that fires today's reference, `now`, also fired the reference of that time, `then`.

    A reference to a whole resource covers a reference to one of its attributes, but not the other way round.
    """
    is_alike = all(one in (other, Index.OWN_KEY) for one, other in zip(then.path, now.path, strict=False))
    return YES if is_alike and len(then.path) <= len(now.path) else MAYBE
