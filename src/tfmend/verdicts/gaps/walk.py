"""Following each dependent back from the present, interval by interval, until its creation is reached."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.versions import Stamp
from tfmend.timeline.identity import ObjectIndex, ObjectVersion, Sameness
from tfmend.timeline.intervals import Interval
from tfmend.timeline.records import Attempt, Receipt, ReceiptKind
from tfmend.triggers.firing import NO, YES, Chance
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.gaps.changes import made_id, steps_on, was_created
from tfmend.verdicts.gaps.firings import Firings, Present
from tfmend.verdicts.gaps.rule_then import rule_existed

_PAYMENTS = (ReceiptKind.REPLACED, ReceiptKind.FORGIVEN)


class Age(Enum):
    """How old a dependent is, beside a change of its trigger."""

    OLDER = auto()
    NO_TRACE = auto()
    ORDER_NOT_KNOWN = auto()


class Firing(NamedTuple):
    dependent: Address
    trigger: Address
    chance: Chance
    age: Age
    after: Stamp
    seen_in: Stamp


class Walk:
    """The search back through the intervals, newest first. Instances go by the address that they have today."""

    def __init__(self, present: Present, dependents: Collection[Address], receipts: Mapping[Address, Receipt]) -> None:
        self._present, self._graph, self._receipts = present, present.graph, receipts
        self._places: dict[Address, Address] = {}
        self._watched = {each: members or [each.target] for each, members in self._graph.members.items()}
        self._followed = {*dependents, *chain.from_iterable(self._watched.values())}
        self.open = dict.fromkeys(
            each for each in self._graph.in_order if each in dependents and isinstance(each, Address)
        )
        """Dependents that existed already at the point that the walk has reached, each after its triggers."""
        self.found: dict[Address, Firing] = {}
        self.born: dict[Address, Stamp] = {}

    def close_paid_since(self, serial: int | None, settlements: Collection[ReceiptKind] = _PAYMENTS) -> None:
        """Stop following those that tfmend replaced, or was told to forgive, from that serial on."""
        today = {place: address for address, place in self._places.items()} if self._receipts else {}
        for address, receipt in self._receipts.items():
            is_later = serial is None or receipt.serial is None or receipt.serial >= serial
            if is_later and receipt.settlement in settlements:
                self.open.pop(today.get(address, address), None)

    def close_created_in(self, attempts: Sequence[Attempt]) -> None:
        for address in list(self.open):
            if was_created(self._names(address), attempts):
                del self.open[address]

    def through(self, interval: Interval, older: ObjectIndex, newer: ObjectIndex) -> None:
        assert interval.older
        self.close_paid_since(interval.newer.serial)
        firings = Firings(interval, (older, newer), self._places, self._present)
        # With no run to account for, only what differs between the two states needs a look.
        touched = self._followed if interval.attempts else firings.touched(self._followed)
        stirred = {each for each, members in self._watched.items() if not touched.isdisjoint(members)}
        for address in list(self.open) if touched else ():
            is_stirred = not interval.has_no_gap and not stirred.isdisjoint(self._graph.listed[address])
            if is_stirred and self._judge(address, interval.older.stamp, interval, firings) is Age.NO_TRACE:
                firings.due.add(address)
                stirred.update(each for each in self._graph.following.get(address, ()) if isinstance(each, Trigger))
            if address in touched and self._is_born_in(address, interval, firings):
                del self.open[address]
                self.born[address] = interval.newer.stamp
        if older.key is None:
            self._follow_moves(touched, firings)

    def _names(self, address: Address) -> set[Address]:
        return {address, self._places.get(address, address)}

    def _is_born_in(self, address: Address, interval: Interval, firings: Firings) -> bool:
        if was_created(self._names(address), interval.attempts):
            return True
        return not firings.is_untouched(address) and firings.is_new(address)

    def _judge(self, address: Address, after: Stamp, interval: Interval, firings: Firings) -> Age | None:
        chance, member = NO, address
        for trigger in self._graph.listed[address]:
            fired, by = firings.of(trigger)
            if fired > chance and (fired := min(fired, rule_existed(address, trigger, by, interval, firings))) > chance:
                chance, member = fired, by
        new = firings.pair(address)[1] if chance else None
        age, known = self._age(address, new, interval, firings) if new else None, self.found.get(address)
        if age and (known is None or (known.chance is not YES and chance is YES and age is Age.OLDER)):
            self.found[address] = Firing(address, member, chance, age, after, interval.newer.stamp)
        return age

    def _age(self, address: Address, new: ObjectVersion, interval: Interval, firings: Firings) -> Age | None:
        """Its age beside the change. None when it is newer."""
        if firings.pair(address)[2] is Sameness.SAME:
            return Age.OLDER
        made = list(map(made_id, steps_on(self._names(address), interval.attempts)))
        block = self._present.config.block(address)
        is_runs_own = bool(made) and made[-1] == new.item.id and new.generated(block) == ("id",)
        if is_runs_own and len(interval.attempts) == 1 and interval.attempts[0].plan.contents:
            return Age.OLDER  # the gap can only lie after the run that made it
        if not firings.is_new(address):
            return Age.NO_TRACE
        return None if interval.is_one_command else Age.ORDER_NOT_KNOWN

    def _follow_moves(self, touched: Iterable[Address], firings: Firings) -> None:
        pairs = {each: firings.pair(each) for each in touched if not firings.is_untouched(each)}
        for address, (old, _, _) in pairs.items():
            if old and old.address != self._places.get(address, address):
                self._places[address] = old.address
