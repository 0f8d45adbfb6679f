"""Following each dependent back from the present, interval by interval, until its creation is reached."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from tfmend.core.firing import NO, YES, Chance
from tfmend.core.graph import Trigger
from tfmend.history.walk.changes import earlier_self, made_id, steps_on, was_created
from tfmend.history.walk.firings import Firings, Present, rule_existed
from tfmend.read.address import Address
from tfmend.read.plan.plan import CREATING
from tfmend.read.state_versions import Stamp
from tfmend.runs.checkpoint import Checkpoint, GapFinding, GapKind
from tfmend.runs.evidence import Apply, RecordedAs, RecordedWork
from tfmend.runs.identity import ObjectIndex, ObjectVersion, Sameness
from tfmend.runs.intervals import Interval

MAX_INTERVALS_AWAY = 5
"""How long an object can be out of the state, between `state rm` and an import, and still be known again."""
_REPLACED_OR_ACCEPTED = (RecordedAs.REPLACED, RecordedAs.ACCEPTED)
_RANK = {kind: rank for rank, kind in enumerate(GapKind)}


class Walk:
    """The search back through the intervals, newest first. Instances go by the address that the state has."""

    def __init__(
        self, present: Present, dependents: Collection[Address], recorded_work: Mapping[Address, RecordedWork]
    ) -> None:
        self._present, self._graph, self._recorded_work = present, present.graph, recorded_work
        self._places: dict[Address, Address] = {}
        self._watched = {each: members or [each.target] for each, members in self._graph.members.items()}
        self._followed = {*dependents, *chain.from_iterable(self._watched.values())}
        self._away: dict[Address, int] = {}
        self._may_be_newer: set[Address] = set()
        self.open = dict.fromkeys(
            each for each in self._graph.in_order if each in dependents and isinstance(each, Address)
        )
        """Dependents that existed already at the point that the walk has reached, each after its triggers."""
        self.worst: dict[Address, GapFinding] = {}
        self.unseen: list[GapFinding] = []
        self.born: dict[Address, Stamp] = {}

    @property
    def is_over(self) -> bool:
        return not (self.open or self._away)

    @property
    def findings(self) -> list[GapFinding]:
        return [*self.worst.values(), *self.unseen]

    def place(self, address: Address) -> Address:
        """Its address at the point that the walk has reached."""
        return self._places.get(address, address)

    def places_watched_by(self, dependent: Address) -> set[Address]:
        return {self.place(each) for trigger in self._graph.listed[dependent] for each in self._watched[trigger]}

    def note(self, found: GapFinding) -> None:
        if found.kind is GapKind.NOT_CHECKED:
            self.unseen.append(found)
        elif (known := self.worst.get(found.dependent)) is None or _rank(found) < _rank(known):
            self.worst[found.dependent] = found

    def close_replaced_since(
        self, serial: int | None, recorded_kinds: Collection[RecordedAs] = _REPLACED_OR_ACCEPTED
    ) -> None:
        """Stop following those that tfmend replaced, or was told to forgive, from that serial on."""
        today = {place: address for address, place in self._places.items()} if self._recorded_work else {}
        for address, recorded in self._recorded_work.items():
            is_later = serial is None or recorded.serial is None or recorded.serial >= serial
            if is_later and recorded.recorded_as in recorded_kinds:
                self.open.pop(today.get(address, address), None)

    def close_created_in(self, applies: Sequence[Apply]) -> None:
        for address in list(self.open):
            if was_created(self._names(address), applies):
                del self.open[address]

    def through(self, interval: Interval, older: ObjectIndex, newer: ObjectIndex) -> None:
        assert interval.older
        self.close_replaced_since(interval.newer.serial)
        firings, found = Firings(interval, (older, newer), self._places, self._present), list[GapFinding]()
        # With no run to account for, only what differs between the two states needs a look.
        touched = self._followed if interval.applies else firings.touched(self._followed)
        stirred = {each for each, members in self._watched.items() if not touched.isdisjoint(members)}
        for address in list(self.open) if touched else ():
            is_stirred = address in touched or not stirred.isdisjoint(self._graph.listed[address])
            if is_stirred and not interval.has_no_gap and (own := self._judge(address, interval, firings)):
                found.append(own)
                if own.kind in (GapKind.NO_TRACE, GapKind.UNVERIFIABLE):
                    firings.due.add(address)
                    stirred.update(each for each in self._graph.following.get(address, ()) if isinstance(each, Trigger))
            if address in touched:
                self._close_if_born(address, interval, firings)
        self._note_all(found, interval)
        self._arrive_at(interval.older.origin, older, touched, firings)

    def _arrive_at(self, origin: object, older: ObjectIndex, touched: Iterable[Address], firings: Firings) -> None:
        if isinstance(origin, Checkpoint):
            self._take_up(origin, firings)
        else:
            self._follow_moves(touched, firings)
            self._look_for_those_away(older)

    def _names(self, address: Address) -> set[Address]:
        return {address, self.place(address)}

    def _close_if_born(self, address: Address, interval: Interval, firings: Firings) -> None:
        is_logged = was_created(self._names(address), interval.applies)
        if is_logged or (not firings.is_untouched(address) and firings.is_new(address)):
            del self.open[address]
            self.born[address] = interval.newer.stamp
            if not is_logged and firings.pair(address)[0] is None:
                self._away[address] = MAX_INTERVALS_AWAY
        elif firings.pair(address)[2] is Sameness.UNKNOWN:
            self._may_be_newer.add(address)

    def _look_for_those_away(self, older: ObjectIndex) -> None:
        """Follow again an object that only seemed new, since it was in the state before."""
        for address, left in list(self._away.items()):
            now = self._present.objects.at(address)
            old, same = earlier_self(now, older, self._present.block(address)) if now else (None, Sameness.OTHER)
            self._away[address] = left - 1
            if old or not left:
                del self._away[address]
            if old and same is Sameness.SAME:
                self.open[address], self._places[address] = None, old.address
                del self.born[address]

    def _judge(self, address: Address, interval: Interval, firings: Firings) -> GapFinding | None:
        assert interval.older
        chance, member = self._fired(address, interval, firings)
        new = firings.pair(address)[1] if chance else None
        kind = self._beside_the_change(address, new, interval, firings) if new else None
        if not chance and self._may_hide_a_loss(address, interval, firings):
            kind = GapKind.NOT_CHECKED
        if kind is GapKind.OLDER and address in self._may_be_newer:
            kind = GapKind.NO_TRACE
        stamps = interval.older.stamp, interval.newer.stamp
        return GapFinding(address, kind, *stamps, member, chance is YES) if kind else None

    def _fired(self, address: Address, interval: Interval, firings: Firings) -> tuple[Chance, Address | None]:
        chance, member = NO, None
        for trigger in self._graph.listed[address]:
            fired, by = firings.of(trigger)
            if fired > chance and (fired := min(fired, rule_existed(address, trigger, by, interval, firings))) > chance:
                chance, member = fired, by
        return chance, member

    def _beside_the_change(
        self, address: Address, new: ObjectVersion, interval: Interval, firings: Firings
    ) -> GapKind | None:
        """How it stands beside a change of its trigger. None when it is newer."""
        if firings.pair(address)[2] is Sameness.SAME:
            return GapKind.OLDER
        made = list(map(made_id, steps_on(self._names(address), interval.applies)))
        is_runs_own = bool(made) and made[-1] == new.item.id and new.generated(self._present.block(address)) == ("id",)
        if is_runs_own and len(interval.applies) == 1 and interval.applies[0].plan.contents:
            return GapKind.OLDER  # the gap can only lie after the run that made it
        if not firings.is_new(address):
            return GapKind.UNVERIFIABLE if self.goes_first(address, new) else GapKind.NO_TRACE
        return None if interval.is_one_command else GapKind.NOT_CHECKED

    def _may_hide_a_loss(self, address: Address, interval: Interval, firings: Firings) -> bool:
        """Whether it can, though no trigger shows a change. One may have changed, and changed back."""
        is_unproven = not firings.unproven.isdisjoint(self._graph.listed[address])
        if firings.is_untouched(address):
            return is_unproven
        steps = steps_on(self._names(address), interval.applies)
        made = [made_id(each) for each in steps if each.change.action in CREATING]
        item = self._present.objects.state.objects[address]
        is_new_unseen = not (made and made[-1] in (None, item.id)) and firings.is_new(address)
        return not interval.is_one_command if is_new_unseen else is_unproven

    def goes_first(self, address: Address, then: ObjectVersion | None = None) -> bool:
        """Whether it is destroyed before its trigger changes."""
        now = self._present.objects.state.objects[address]
        return now.creates_first is False and not (then and then.item.creates_first)

    def _note_all(self, found: Sequence[GapFinding], interval: Interval) -> None:
        assert interval.older
        was_targeted = any(each.is_targeted for each in interval.applies) or any(
            each.is_loss and self.goes_first(each.dependent) for each in found
        )
        for each in found:
            recorded, kind = self._recorded_work.get(each.dependent), each.kind
            if recorded and recorded.recorded_as is RecordedAs.ACCEPTED:
                # It was accepted somewhere in this interval, before or after that change.
                kind = GapKind.NOT_CHECKED if (recorded.serial or 0) > (interval.older.serial or 0) else kind
            self.note(each._replace(kind=GapKind.NO_TRACE if was_targeted and kind is GapKind.UNVERIFIABLE else kind))

    def _take_up(self, checkpoint: Checkpoint, firings: Firings) -> None:
        """What the checkpoint holds against an object stands for as long as that object does."""
        carried = {each.dependent: each for each in checkpoint.findings}
        self.close_replaced_since(checkpoint.serial)
        for address in self.open if carried else ():
            if (old := firings.pair(address)[0]) and (found := carried.get(old.address)):
                self.note(found._replace(dependent=address))

    def _follow_moves(self, touched: Iterable[Address], firings: Firings) -> None:
        pairs = {each: firings.pair(each) for each in touched if not firings.is_untouched(each)}
        for address, (old, _, _) in pairs.items():
            if old and old.address != self.place(address):
                self._places[address] = old.address


def _rank(found: GapFinding) -> tuple[int, bool]:
    return _RANK[found.kind], not found.is_loss
