"""Whether a rule of today's configuration was there already in an interval."""

from tfmend.address import Address
from tfmend.evidence.config.model import Index, Reference, ResourceBlock
from tfmend.evidence.versions import Revision
from tfmend.timeline.identity import ObjectVersion
from tfmend.timeline.intervals import Interval
from tfmend.triggers.firing import MAYBE, NO, YES, Chance
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.gaps.firings import Firings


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
