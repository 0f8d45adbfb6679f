"""Following each dependent back from the present, one interval at a time, to the point where it was created.

Suppose that a deployment has `replace_triggered_by = [aws_api_gateway_rest_api.orders]`:

    serial 3 to 4: nothing changed.                         Go on.
    serial 2 to 3: the API changed, the deployment didn't.  Its replacement was lost. Go on.
    serial 1 to 2: the deployment was created.              Stop: no earlier change matters to this object.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from tfmend.core.firing import NO, YES, Chance
from tfmend.core.graph import Trigger
from tfmend.history.walk.changes import created_id, earlier_version_of, steps_on, was_created
from tfmend.history.walk.firings import Firings, Present, rule_existed
from tfmend.read.address import Address
from tfmend.read.plan.plan import CREATING
from tfmend.read.state_versions import Stamp
from tfmend.runs.checkpoint import Checkpoint, GapFinding, GapKind
from tfmend.runs.evidence import Apply, RecordedAs, RecordedWork
from tfmend.runs.identity import ObjectIndex, ObjectVersion, Sameness
from tfmend.runs.intervals import Interval

MAX_INTERVALS_OUT_OF_STATE = 5
"""For how many intervals an object can be out of the state, between `state rm` and an import, and be recognised."""
_REPLACED_OR_ACCEPTED = (RecordedAs.REPLACED, RecordedAs.ACCEPTED)
_RANK = {kind: rank for rank, kind in enumerate(GapKind)}
"""GapKind lists the worst kind first, so a lower rank is worse."""


class Walk:
    """The search back through the intervals. The caller hands it one interval at a time, newest first.

    Instances are named by their address in the present state, even in an interval in which they had another.
    """

    def __init__(
        self, present: Present, dependents: Collection[Address], recorded_work: Mapping[Address, RecordedWork]
    ) -> None:
        self._present, self._graph, self._recorded_work = present, present.graph, recorded_work
        self._earlier_addresses: dict[Address, Address] = {}
        """For each instance that has moved, its address at the point that the walk has reached."""
        self._watched = {trigger: members or [trigger.target] for trigger, members in self._graph.members.items()}
        """The instances that each trigger names."""
        self._followed = {*dependents, *chain.from_iterable(self._watched.values())}
        """Every dependent, and every instance that a trigger names."""
        self._maybe_imported: dict[Address, int] = {}
        """Dependents that seemed new but may have been imported, with how many more intervals to search for each."""
        self._may_be_newer: set[Address] = set()
        """Dependents that may have been replaced, without a trace in the state, in an interval already walked."""
        self.open_dependents = dict.fromkeys(
            node for node in self._graph.in_order if node in dependents and isinstance(node, Address)
        )
        """The dependents whose creation the walk has not reached yet. An ordered set, with triggers first."""
        self.worst: dict[Address, GapFinding] = {}
        """The worst finding about each dependent, apart from those in `not_checked`."""
        self.not_checked: list[GapFinding] = []
        """One finding for each dependent and interval in which a loss would not have shown."""
        self.created_in: dict[Address, Stamp] = {}
        """For each dependent whose creation the walk has reached, the first state that holds it."""

    @property
    def is_over(self) -> bool:
        """Whether no dependent is left to follow, so that older states need not be read."""
        return not (self.open_dependents or self._maybe_imported)

    @property
    def findings(self) -> list[GapFinding]:
        return [*self.worst.values(), *self.not_checked]

    def address_then(self, address: Address) -> Address:
        """The address that the instance had at the point that the walk has reached."""
        return self._earlier_addresses.get(address, address)

    def addresses_watched_by(self, dependent: Address) -> set[Address]:
        """The instances that the dependent's triggers name, each by its `address_then`."""
        return {
            self.address_then(member) for trigger in self._graph.listed[dependent] for member in self._watched[trigger]
        }

    def add_finding(self, finding: GapFinding) -> None:
        """Keep the finding, unless one as bad is known for its dependent. Every NOT_CHECKED finding is kept."""
        if finding.kind is GapKind.NOT_CHECKED:
            self.not_checked.append(finding)
        elif (known := self.worst.get(finding.dependent)) is None or _rank(finding) < _rank(known):
            self.worst[finding.dependent] = finding

    def close_replaced_since(
        self, serial: int | None, recorded_kinds: Collection[RecordedAs] = _REPLACED_OR_ACCEPTED
    ) -> None:
        """Stop following the dependents that tfmend replaced, or that the user accepted, at that serial or later.

        An earlier loss no longer matters for such a dependent. With no serial, every record counts.
        """
        present_addresses = (
            {earlier: address for address, earlier in self._earlier_addresses.items()} if self._recorded_work else {}
        )
        for address, recorded in self._recorded_work.items():
            is_later = serial is None or recorded.serial is None or recorded.serial >= serial
            if is_later and recorded.recorded_as in recorded_kinds:
                self.open_dependents.pop(present_addresses.get(address, address), None)

    def close_created_in(self, applies: Sequence[Apply]) -> None:
        """Stop following the dependents that one of these applies created or replaced."""
        for address in list(self.open_dependents):
            if was_created(self._both_addresses(address), applies):
                del self.open_dependents[address]

    def step_back_through(self, interval: Interval, older: ObjectIndex, newer: ObjectIndex) -> None:
        """Judge the open dependents over one interval, and move the walk to that interval's start.

        `older` and `newer` hold the objects of the states at the interval's two ends.
        """
        assert interval.older
        self.close_replaced_since(interval.newer.serial)
        firings = Firings(interval, (older, newer), self._earlier_addresses, self._present)
        findings: list[GapFinding] = []
        # Without a known apply in the interval, only the objects that differ between the two states need a look.
        touched = self._followed if interval.applies else firings.touched(self._followed)
        may_have_fired = {trigger for trigger, members in self._watched.items() if not touched.isdisjoint(members)}
        for address in list(self.open_dependents) if touched else ():
            needs_judging = address in touched or not may_have_fired.isdisjoint(self._graph.listed[address])
            if needs_judging and not interval.has_no_gap and (finding := self._judge(address, interval, firings)):
                findings.append(finding)
                if finding.kind in (GapKind.NO_TRACE, GapKind.UNVERIFIABLE):
                    # The dependent may have been replaced without a trace, which would fire its own dependents.
                    firings.maybe_replaced.add(address)
                    may_have_fired.update(
                        node for node in self._graph.following.get(address, ()) if isinstance(node, Trigger)
                    )
            if address in touched:
                self._close_if_created(address, interval, firings)
        self._add_findings(findings, interval)
        self._arrive_at(interval.older.origin, older, touched, firings)

    def _arrive_at(self, origin: object, older: ObjectIndex, touched: Iterable[Address], firings: Firings) -> None:
        """Move the walk to the start of the interval. `origin` is the state, plan or checkpoint that stands there."""
        if isinstance(origin, Checkpoint):
            self._carry_over_findings(origin, firings)
        else:
            self._follow_moves(touched, firings)
            self._reopen_imported(older)

    def _both_addresses(self, address: Address) -> set[Address]:
        """The instance's present address, and the one that it had at the point that the walk has reached."""
        return {address, self.address_then(address)}

    def _close_if_created(self, address: Address, interval: Interval, firings: Firings) -> None:
        """Stop following the dependent if a log or the two states show that it was created in this interval."""
        is_logged = was_created(self._both_addresses(address), interval.applies)
        if is_logged or (not firings.is_untouched(address) and firings.is_new(address)):
            del self.open_dependents[address]
            self.created_in[address] = interval.newer.stamp
            if not is_logged and firings.pair(address).old is None:
                self._maybe_imported[address] = MAX_INTERVALS_OUT_OF_STATE
        elif firings.pair(address).sameness is Sameness.UNKNOWN:
            self._may_be_newer.add(address)

    def _reopen_imported(self, older: ObjectIndex) -> None:
        """Follow a dependent again if this older state holds it: it only seemed new, as after an import."""
        for address, intervals_left in list(self._maybe_imported.items()):
            now = self._present.objects.at(address)
            old, sameness = (
                earlier_version_of(now, older, self._present.block(address)) if now else (None, Sameness.OTHER)
            )
            self._maybe_imported[address] = intervals_left - 1
            if old or not intervals_left:
                del self._maybe_imported[address]
            if old and sameness is Sameness.SAME:
                self.open_dependents[address], self._earlier_addresses[address] = None, old.address
                del self.created_in[address]

    def _judge(self, address: Address, interval: Interval, firings: Firings) -> GapFinding | None:
        """What this interval shows about one dependent. None if there is nothing to report."""
        assert interval.older
        chance, member = self._any_trigger_fired(address, interval, firings)
        new = firings.pair(address).new if chance else None
        kind = self._kind_of_finding(address, new, interval, firings) if new else None
        if not chance and self._may_hide_a_loss(address, interval, firings):
            kind = GapKind.NOT_CHECKED
        if kind is GapKind.OLDER and address in self._may_be_newer:
            kind = GapKind.NO_TRACE
        stamps = interval.older.stamp, interval.newer.stamp
        return GapFinding(address, kind, *stamps, member, chance is YES) if kind else None

    def _any_trigger_fired(
        self, address: Address, interval: Interval, firings: Firings
    ) -> tuple[Chance, Address | None]:
        """Whether any of the dependent's triggers fired while the dependent listed it, and which instance fired it."""
        chance, member = NO, None
        for trigger in self._graph.listed[address]:
            fired, fired_by = firings.fired(trigger)
            if (
                fired > chance
                and (fired := min(fired, rule_existed(address, trigger, fired_by, interval, firings))) > chance
            ):
                chance, member = fired, fired_by
        return chance, member

    def _kind_of_finding(
        self, address: Address, new: ObjectVersion, interval: Interval, firings: Firings
    ) -> GapKind | None:
        """The kind of finding for a dependent whose trigger fired, or may have. None if it was duly replaced.

        `new` is the dependent's object at the end of the interval.
        """
        if firings.pair(address).sameness is Sameness.SAME:
            return GapKind.OLDER
        created_ids = list(map(created_id, steps_on(self._both_addresses(address), interval.applies)))
        is_from_known_apply = (
            bool(created_ids)
            and created_ids[-1] == new.item.id
            and new.generated(self._present.block(address)) == ("id",)
        )
        if is_from_known_apply and len(interval.applies) == 1 and interval.applies[0].plan.contents:
            # The interval begins with this apply's saved plan, so the unexplained change came after the apply had
            # created the object.
            return GapKind.OLDER
        if not firings.is_new(address):
            return GapKind.UNVERIFIABLE if self.is_destroyed_first(address, new) else GapKind.NO_TRACE
        # The object is new. If several applies fit in the interval, its trigger may have changed again afterwards.
        is_the_logged = interval.is_fully_logged and created_ids[-1:] == [new.item.id]
        return None if interval.is_one_command or is_the_logged else GapKind.NOT_CHECKED

    def _may_hide_a_loss(self, address: Address, interval: Interval, firings: Firings) -> bool:
        """Whether the interval may hide a loss of this dependent, although none of its triggers shows a change.

        A trigger's values may be inconclusive. Or an unknown apply replaced the dependent, and then a trigger may have
        changed and changed back.
        """
        is_unproven = not (interval.is_fully_logged or firings.unproven.isdisjoint(self._graph.listed[address]))
        if firings.is_untouched(address):
            return is_unproven
        steps = steps_on(self._both_addresses(address), interval.applies)
        created_ids = [created_id(step) for step in steps if step.change.action in CREATING]
        item = self._present.objects.state.objects[address]
        is_new_with_no_log = not (created_ids and created_ids[-1] in (None, item.id)) and firings.is_new(address)
        return not interval.is_one_command if is_new_with_no_log else is_unproven

    def is_destroyed_first(self, address: Address, then: ObjectVersion | None = None) -> bool:
        """Whether a replacement destroys the object first, as it does without create_before_destroy.

        The engine then destroys the dependent before it changes the trigger, so only a targeted apply can lose the
        replacement. `then` is the object in an earlier state, which must not have had create_before_destroy either.
        """
        now = self._present.objects.state.objects[address]
        return now.creates_first is False and not (then and then.item.creates_first)

    def _add_findings(self, findings: Sequence[GapFinding], interval: Interval) -> None:
        """Keep one interval's findings, adjusted for targeted applies and for what the user has accepted."""
        assert interval.older
        # Only targeting can lose a destroy-first dependent, so one such loss shows that an apply here was targeted.
        was_targeted = any(apply.is_targeted for apply in interval.applies) or any(
            finding.is_loss and self.is_destroyed_first(finding.dependent) for finding in findings
        )
        for finding in findings:
            recorded, kind = self._recorded_work.get(finding.dependent), finding.kind
            if recorded and recorded.recorded_as is RecordedAs.ACCEPTED:
                # If the user accepted it within this interval, nothing tells whether the trigger changed before that or
                # afterwards.
                kind = GapKind.NOT_CHECKED if (recorded.serial or 0) > (interval.older.serial or 0) else kind
            self.add_finding(
                finding._replace(kind=GapKind.NO_TRACE if was_targeted and kind is GapKind.UNVERIFIABLE else kind)
            )

    def _carry_over_findings(self, checkpoint: Checkpoint, firings: Firings) -> None:
        """Add the findings that the checkpoint stores, for the dependents that have not been replaced since."""
        carried = {finding.dependent: finding for finding in checkpoint.findings}
        self.close_replaced_since(checkpoint.serial)
        for address in self.open_dependents if carried else ():
            if (old := firings.pair(address).old) and (finding := carried.get(old.address)):
                self.add_finding(finding._replace(dependent=address))

    def _follow_moves(self, touched: Iterable[Address], firings: Firings) -> None:
        """Remember the earlier address of each object that was moved in this interval."""
        pairs = {address: firings.pair(address) for address in touched if not firings.is_untouched(address)}
        for address, (old, _, _) in pairs.items():
            if old and old.address != self.address_then(address):
                self._earlier_addresses[address] = old.address


def _rank(finding: GapFinding) -> tuple[int, bool]:
    """A sort key that puts the worst finding first. Within one kind, a certain loss comes first."""
    return _RANK[finding.kind], not finding.is_loss
