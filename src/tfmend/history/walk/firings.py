"""Which triggers fired in one interval, in applies that no run accounts for."""

from collections.abc import Mapping
from functools import cached_property, partial

from msgspec import structs

from tfmend.core.firing import MAYBE, NO, YES, Chance, ObjectDiff, fires
from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.history.walk.changes import Changed, changes_of, earlier_self, steps_on
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Index, Reference, ResourceBlock
from tfmend.read.plan.plan import Action
from tfmend.read.state_versions import Revision
from tfmend.read.values import AttributePath, is_empty, value_at
from tfmend.runs.evidence import Evidence
from tfmend.runs.identity import ObjectIndex, ObjectVersion, Sameness
from tfmend.runs.intervals import Interval
from tfmend.runs.progress import Progress

# MERGED: Today's rules, on the addresses that the state has.


class Present:
    def __init__(self, evidence: Evidence, objects: ObjectIndex, known: TriggerGraph | None = None) -> None:
        """`known` is the newest configuration's graph, if it has been built."""
        config, state = evidence.newest_config, objects.state
        assert config
        self.objects, self.engine = objects, evidence.engine
        self._config, self._moves = config, evidence.pending_moves
        if self._moves:
            self.graph = TriggerGraph(state.objects, None, self._listed_before_the_moves(), state)
        else:
            self.graph = known or TriggerGraph(state.objects, config, {}, state)

    def block(self, address: Address) -> ResourceBlock | None:
        return self._config.block(self._moves.get(address, address))

    def _listed_before_the_moves(self) -> dict[Address, list[Trigger]]:
        moves = self._moves
        back = {new.resource: old.resource for old, new in moves.items()} | {new: old for old, new in moves.items()}
        moved = TriggerGraph((moves.get(each, each) for each in self.objects.state.objects), self._config, {}, None)
        return {
            back.get(new, new): [structs.replace(each, target=back.get(each.target, each.target)) for each in own]
            for new, own in moved.listed.items()
        }


# MERGED: Which triggers fired in one interval, in applies that no run accounts for.


class Firings:
    """What fired in one interval, by today's addresses. `places` has those that they had at the interval's end."""

    def __init__(
        self,
        interval: Interval,
        ends: tuple[ObjectIndex, ObjectIndex],
        places: Mapping[Address, Address],
        present: Present,
    ) -> None:
        self._interval, (self._older, self._newer), self._places = interval, ends, places
        self._present, self._now, self._graph, self._engine = present, present.objects, present.graph, present.engine
        self.due: set[Address] = set()
        """Instances that were due for a replacement that would leave no trace."""
        self.unproven: set[Trigger] = set()
        """Of the triggers asked about, those whose values neither show a change nor rule one out."""
        self._pairs: dict[Address, tuple[ObjectVersion | None, ObjectVersion | None, Sameness]] = {}
        self._changes: dict[Address, Changed] = {}
        self._fired: dict[Trigger, tuple[Chance, Address]] = {}
        self._changed_blocks: dict[str, bool] = {}

    def pair(self, address: Address) -> tuple[ObjectVersion | None, ObjectVersion | None, Sameness]:
        """The object at the start and at the end, and whether they are one."""
        if address not in self._pairs:
            place = self._places.get(address, address)
            new = self._newer.at(place)
            old, same = (
                earlier_self(new, self._older, self._present.block(address))
                if new
                else (self._older.at(place), Sameness.OTHER)
            )
            self._pairs[address] = old, new, same
        return self._pairs[address]

    def is_untouched(self, address: Address) -> bool:
        """Whether it is the same byte for byte, as most objects are."""
        return self._places.get(address, address) not in self._differing

    def touched(self, addresses: set[Address]) -> set[Address]:
        moved = {address for address, place in self._places.items() if place in self._differing}
        return (self._differing & addresses).difference(self._places) | moved

    def is_new(self, address: Address) -> bool:
        _, _, sameness = self.pair(address)
        return sameness is Sameness.OTHER or (sameness is Sameness.UNKNOWN and self._changed(address).replaced is YES)

    @cached_property
    def _differing(self) -> set[Address]:
        older, newer = self._older.state, self._newer.state
        was = older.objects.get
        found = {
            address
            for address, new in newer.objects.items()
            if (old := was(address)) is None or old.raw_attributes != new.raw_attributes or old.tainted != new.tainted
        }
        return found | older.deposed.keys() | newer.deposed.keys() | (older.objects.keys() - newer.objects.keys())

    def of(self, trigger: Trigger) -> tuple[Chance, Address]:
        """Whether the trigger fired, and by which instance."""
        if trigger not in self._fired:
            members = self._graph.members.get(trigger) or ([] if trigger.dotted else [trigger.target])
            chances = ((self._fires(member, trigger), member) for member in members)
            self._fired[trigger] = max(chances, key=lambda pair: pair[0], default=(NO, trigger.target))
        return self._fired[trigger]

    def _fires(self, member: Address, trigger: Trigger) -> Chance:
        path = trigger.path
        unseen = MAYBE if member in self.due and path in ((), ("id",)) else NO
        if self.is_untouched(member) and not self._interval.applies:
            return unseen
        old, new, _ = self.pair(member)
        if new is None or (old is None and not self._is_made_by_a_run(member)):
            return self._went(member, old, trigger) if old else self._came(member, new)
        changed = self._changed(member)
        diff = ObjectDiff(NO, changed.replaced, changed.updated, partial(self._differs, member, old, new))
        # An update that its plan left open may have changed anything but the id.
        is_open = changed.may_hide_more and path != ("id",)
        is_stirred = is_open and (self._interval.is_followed or any(map(self._block_changed, new.item.dependencies)))
        if is_open or changed.is_unproven_at(path):
            self.unproven.add(trigger)
        return max(unseen, fires(diff, path, self._engine), MAYBE if is_stirred else NO)

    def _differs(self, member: Address, old: ObjectVersion | None, new: ObjectVersion, path: AttributePath) -> Chance:
        changed, block, name = self._changed(member), self._block(member, new), str(path[0])
        if path == ("id",):  # a replacement fires this even when the id comes out the same
            return max(changed.replaced, NO if new.generated(block) else MAYBE)
        differs = changed.attributes.get(name, NO)
        if block and name in block.ignored:
            return min(changed.replaced, differs)
        # What a plan left unknown passes as accounted for, so a computed attribute is compared by itself.
        if block and name not in block.arguments:
            differs = max(differs, _computed_differs(name, old, new, changed))
        if old is None or old.key:
            return min(differs, MAYBE) if len(path) > 1 else differs
        if value_at(old.values, path) == value_at(new.values, path):
            return min(differs, MAYBE if self._steps(new.address) else NO)
        return differs

    def _went(self, member: Address, old: ObjectVersion, trigger: Trigger) -> Chance:
        """Whether an object that left fired it. That is half of a replacement, unless its resource has only shrunk."""
        if self._steps(member):
            return NO
        is_named, back = member == trigger.target, self._now.at(member)
        if back is None:
            return MAYBE if is_named else NO
        if earlier_self(back, self._older, self._present.block(member))[1] is Sameness.SAME:
            return NO  # as after `state rm` and an import
        if trigger.path in ((), ("id",)):
            return YES if is_named else MAYBE
        name = str(trigger.path[0])
        return NO if old.holds(name, back.values.get(name)) else MAYBE

    def _came(self, member: Address, new: ObjectVersion | None) -> Chance:
        """Whether an object that appeared fired it. It may be another under a new name."""
        return (
            max(fires(ObjectDiff(created=YES), (), self._engine), MAYBE if member.type in self._vanished_types else NO)
            if new
            else NO
        )

    def _block(self, member: Address, new: ObjectVersion) -> ResourceBlock | None:
        revision = self._interval.newer.revision
        return (revision and revision.blocks and revision.blocks.block(new.address)) or self._present.block(member)

    def _steps(self, member: Address) -> list[Progress]:
        places = {each.address for each in self.pair(member)[:2] if each} or {self._places.get(member, member)}
        return steps_on(places, self._interval.applies)

    def _is_made_by_a_run(self, member: Address) -> bool:
        return any(each.change.action is Action.CREATE for each in self._steps(member)[:1])

    def _changed(self, member: Address) -> Changed:
        if member not in self._changes:
            old, new, sameness = self.pair(member)
            self._changes[member] = Changed()
            if new and (old or self._is_made_by_a_run(member)):
                steps = self._steps(member)
                then = self._interval.config.block((old or new).address) if self._interval.config else None
                block = self._block(member, new) or then
                self._changes[member] = changes_of(old, new, sameness, steps, block, then, self._interval.fits_its_runs)
        return self._changes[member]

    def _block_changed(self, block: str) -> bool:
        if block not in self._changed_blocks:
            self._changed_blocks[block] = any(self._changed(each).at_all for each in self._by_block.get(block, ()))
        return self._changed_blocks[block]

    @cached_property
    def _by_block(self) -> dict[str, list[Address]]:
        found: dict[str, list[Address]] = {}
        for address in self._newer.state.objects:
            found.setdefault(address.block, []).append(address)
        return found

    @cached_property
    def _vanished_types(self) -> set[str]:
        return {address.type for address in self._older.state.objects.keys() - self._newer.state.objects.keys()}


def _computed_differs(name: str, old: ObjectVersion | None, new: ObjectVersion, changed: Changed) -> Chance:
    if old:
        return NO if old.holds(name, new.values.get(name)) else YES
    # No state shows what its run gave it.
    return NO if is_empty(new.values.get(name)) else max(changed.replaced, MAYBE)


# MERGED: Whether a rule of today's configuration was there already in an interval.


def rule_existed(address: Address, trigger: Trigger, member: Address, interval: Interval, firings: Firings) -> Chance:
    """Whether the rule was there when `member`, an instance of the trigger, changed."""
    old, new, _ = firings.pair(address)
    places = _places_of(member, firings)
    by_state, at_end = _by_dependencies(old, new, {each.block for each in places})
    revision = interval.newer.revision
    if revision and revision.blocks and new and (block := revision.blocks.block(new.address)):
        if listed := _lists(block, trigger, places):
            return listed if by_state else MAYBE  # the apply may have run from an older commit
        return MAYBE if by_state and _is_on_a_branch(revision, (new.address, address), trigger, places) else NO
    if interval.config and old and (block := interval.config.block(old.address)):
        return _lists(block, trigger, places) or at_end
    return min(by_state, MAYBE) if revision else by_state


def _places_of(member: Address, firings: Firings) -> set[Address]:
    return {each.address for each in firings.pair(member)[:2] if each} | {member}


def _is_on_a_branch(revision: Revision, names: tuple[Address, Address], trigger: Trigger, places: set[Address]) -> bool:
    others = filter(None, (each.block(names[0]) or each.block(names[1]) for each in revision.others))
    return any(_lists(each, trigger, places) for each in others)


def _by_dependencies(old: ObjectVersion | None, new: ObjectVersion | None, names: set[str]) -> tuple[Chance, Chance]:
    """Whether state's dependencies show the rule: by both ends of the interval, and by its end alone."""
    at_start, at_end = (each is not None and not names.isdisjoint(each.item.dependencies) for each in (old, new))
    by_end = MAYBE if at_end else NO
    return YES if at_start or (at_end and old is None) else by_end, by_end


def _lists(block: ResourceBlock, trigger: Trigger, places: set[Address]) -> Chance:
    own = (each for each in block.triggers if any(_names(each, place) for place in places))
    return max((_covers(each, trigger) for each in own), default=NO)


def _names(reference: Reference, place: Address) -> bool:
    is_its_key = reference.key in (None, Index.OWN_KEY, place.key)
    return (reference.type, reference.name) == (place.type, place.name) and is_its_key


def _covers(then: Reference, now: Trigger) -> Chance:
    """Whether a change that fires today's reference fired that one."""
    is_alike = all(one in (other, Index.OWN_KEY) for one, other in zip(then.path, now.path, strict=False))
    return YES if is_alike and len(then.path) <= len(now.path) else MAYBE
