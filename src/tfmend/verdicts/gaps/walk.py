"""Following each dependent back from the present, span by span, until its creation is reached."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt, Receipt, Settlement
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import EngineVersion
from tfmend.evidence.identity import Sameness
from tfmend.evidence.plan.model import CREATING
from tfmend.triggers.firing import MAYBE, NO, YES, Chance
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.gaps.changes import Step, made_up, steps_on
from tfmend.verdicts.gaps.firings import Firings
from tfmend.verdicts.gaps.snapshots import Sighting, Snapshot
from tfmend.verdicts.gaps.spans import Span


class Age(Enum):
    """Of a dependent, beside a change of its trigger."""

    OLDER = auto()
    NO_TRACE = auto()
    ORDER_NOT_KNOWN = auto()


class Firing(NamedTuple):
    dependent: Address
    trigger: Address
    chance: Chance
    age: Age
    span: Span


class Walk:
    """Give it the spans newest first. Instances go by the address that they have today."""

    def __init__(
        self,
        graph: TriggerGraph,
        config: Config,
        engine: EngineVersion,
        dependents: Iterable[Address],
        receipts: Mapping[Address, Receipt],
    ) -> None:
        self._graph, self._config, self._engine, self._receipts = graph, config, engine, receipts
        self._places: dict[Address, Address] = {}
        self.open = dict.fromkeys(dependents)
        """Dependents that existed already at the point that the walk has reached."""
        self.found: dict[Address, Firing] = {}

    def close_paid_since(self, serial: int | None) -> None:
        """Those that tfmend replaced, or was told to forgive, in a state from that serial on."""
        for address, receipt in self._receipts.items():
            is_later = serial is None or receipt.serial is None or receipt.serial >= serial
            if is_later and receipt.settlement is not Settlement.TAINTED:
                self.open.pop(address, None)

    def close_created_in(self, attempts: Sequence[Attempt]) -> None:
        for address in list(self.open):
            if self._was_created(address, attempts):
                del self.open[address]

    def _was_created(self, address: Address, attempts: Sequence[Attempt]) -> bool:
        return any(each.finished and each.change.action in CREATING for each in self._steps(address, attempts))

    def through(self, span: Span, older: Snapshot, newer: Snapshot) -> None:
        self.close_paid_since(span.newer.serial)
        firings = Firings(span, (older, newer), self._places, self._graph, self._config, self._engine)
        for address in list(self.open):
            if not span.has_no_gap:
                self._judge(address, span, firings)
            if self._is_born_in(address, span, firings):
                del self.open[address]
        if older.key is None:
            self._follow_moves(firings)

    def _steps(self, address: Address, attempts: Sequence[Attempt]) -> list[Step]:
        return steps_on({address, self._places.get(address, address)}, attempts)

    def _is_born_in(self, address: Address, span: Span, firings: Firings) -> bool:
        if self._was_created(address, span.attempts):
            return True
        return not firings.is_untouched(address) and firings.pair(address)[2] is Sameness.OTHER

    def _judge(self, address: Address, span: Span, firings: Firings) -> None:
        chance, member = NO, address
        for trigger in self._graph.listed[address]:
            fired, by = firings.of(trigger)
            if fired > chance and (fired := min(fired, _rule_existed(address, by, span, firings))) > chance:
                chance, member = fired, by
        _, new, sameness = firings.pair(address) if chance else (None, None, Sameness.OTHER)
        age, known = self._age(address, new, sameness, span) if new else None, self.found.get(address)
        if age and (known is None or (known.chance is not YES and chance is YES and age is Age.OLDER)):
            self.found[address] = Firing(address, member, chance, age, span)

    def _age(self, address: Address, new: Sighting, sameness: Sameness, span: Span) -> Age | None:
        """None when it is newer than the change."""
        if sameness is Sameness.SAME:
            return Age.OLDER
        made = [each.made_id for each in self._steps(address, span.attempts)]
        is_runs_own = bool(made) and made[-1] == new.item.id and made_up(new, self._config.block(address)) == ("id",)
        if is_runs_own and len(span.attempts) == 1 and span.attempts[0].plan.contents:
            return Age.OLDER  # the gap can only lie after the run that made it
        if sameness is Sameness.UNSURE:
            return Age.NO_TRACE
        return None if span.is_one_command else Age.ORDER_NOT_KNOWN

    def _follow_moves(self, firings: Firings) -> None:
        watched = {
            member
            for address in self.open
            for each in self._graph.listed[address]
            for member in self._graph.members[each]
        }
        for address in (*self.open, *watched):
            if not firings.is_untouched(address) and (old := firings.pair(address)[0]):
                self._places[address] = old.address


def _rule_existed(address: Address, member: Address, span: Span, firings: Firings) -> Chance:
    """A rule is a dependency too, so a state that lacks the dependency was written without the rule."""
    old, new, _ = firings.pair(address)
    names = {each.address.block for each in firings.pair(member)[:2] if each} | {member.block}
    at_start = old is None or not names.isdisjoint(old.item.dependencies)
    if span.config and old and (block := span.config.block(old.address)):
        module = old.address.module
        at_start = any(Address(module, each.type, each.name).block in names for each in block.triggers)
    if at_start and old:
        return YES
    return NO if new is None or names.isdisjoint(new.item.dependencies) else YES if at_start else MAYBE
