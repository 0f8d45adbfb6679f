"""The attempts, known states and receipts in order, and what they show of each instance from an attempt on."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from tfmend.read.address import Address
from tfmend.read.engines import TERRAFORM
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import CREATING, Action, Change, Coverage
from tfmend.read.state import State, StateObject
from tfmend.read.values import UNKNOWN
from tfmend.runs.evidence import Apply, Evidence, RecordedAs, RecordedWork
from tfmend.runs.identity import (
    Attributes,
    ObjectIndex,
    ObjectVersion,
    Sameness,
    compare,
    fingerprint,
    names_one_object,
    provider_generated,
    version_at,
)
from tfmend.runs.intervals import Interval, could_have_left, intervals_of
from tfmend.runs.moves import not_yet_moved, renamed_since
from tfmend.runs.progress import Progress, logged, progress_of, update_in
from tfmend.runs.unlogged_applies import last_jump


class Timeline:
    """The evidence in order. An instance goes by the address that it had in the attempt that is asked about."""

    def __init__(self, evidence: Evidence, state: State) -> None:
        self.evidence, self.state, self.applies = evidence, state, evidence.applies
        self.index = ObjectIndex(state)
        self.renamed = renamed_since(evidence, self.index)
        self.recorded_work = records_in_force(evidence, self.index, self.renamed)
        self._elsewhere = not_yet_moved(self.applies)
        self._order = {apply: number for number, apply in enumerate(self.applies)}

    def before(self, apply: Apply) -> Sequence[Apply]:
        return self.applies[: self._order[apply]]

    def after(self, apply: Apply) -> Sequence[Apply]:
        return self.applies[self._order[apply] + 1 :]

    def is_later(self, one: Apply, other: Apply) -> bool:
        return self._order[one] > self._order[other]

    def current(self, address: Address) -> StateObject | None:
        objects = self.state.objects
        if self.renamed and address in self.renamed and self.renamed[address] in objects:
            return objects[self.renamed[address]]
        return objects.get(address) or objects.get(self._elsewhere.get(address, address))

    def values(self, address: Address) -> Attributes:
        item = self.current(address)
        return self.state.attributes(item) if item else {}

    def address_now(self, address: Address) -> Address:
        """The address that a new plan will use."""
        return self.renamed.get(address, address)

    def recorded(self, address: Address, since: Apply, kind: RecordedAs) -> RecordedWork | None:
        if not self.recorded_work:
            return None
        recorded = self.recorded_work.get(self.address_now(address)) or self.recorded_work.get(address)
        return recorded if recorded and recorded.recorded_as is kind and recorded.covers(since.plan) else None

    @cached_property
    def note_is_current(self) -> bool:
        """Whether nothing but tfmend has written the state since the note."""
        note, own = self.evidence.note, self.evidence.own_writes
        return (
            note is not None
            and own is not None
            and not self.evidence.note_is_a_copy
            and own.cover(note.serial, self.state)
        )

    def came_after_the_note(self, apply: Apply) -> bool:
        note, plan = self.evidence.note, apply.plan
        if note is None or note.serial == self.state.serial or plan.digest in note.known_plans:
            return False
        return plan.serial is None or plan.serial >= note.serial

    def rewind(self, address: Address, since: Apply) -> RecordedWork | None:
        """The receipt for old values that tfmend put back in this state after that attempt."""
        recorded = self.evidence.rewinds.get(self.address_now(address)) or self.evidence.rewinds.get(address)
        return recorded if recorded and recorded.covers(since.plan) and not recorded.is_ahead_of(self.state) else None

    def still_rewound(self, address: Address, since: Apply) -> tuple[str, ...]:
        """The attributes that are as such a rewind left them."""
        mark = (recorded := self.rewind(address, since)) and recorded.fingerprint
        if not mark or fingerprint(self.values(address), mark.names, self.evidence.digest_key) != mark:
            return ()
        return mark.names

    def latest(self, address: Address) -> Progress | None:
        """The newest plan's change of it. A real plan says more than one inferred from a log."""
        inferred = None
        for apply in reversed(self.applies):
            change, coverage = apply.plan.changes.get(address), apply.plan.coverage
            if apply in self.evidence.seen_finished:
                break
            if coverage is Coverage.INFERRED:
                inferred = inferred or (progress_of(apply, address) if change else None)
            elif change or coverage is Coverage.WHOLE:
                return progress_of(apply, address) if change and change.acts else inferred
        return inferred

    def runs_on(self, address: Address, since: Apply, *verbs: Verb) -> list[Progress]:
        """The runs from that attempt on that began one of those steps on it, oldest first."""
        found = self._logged.get(address)
        if not found:
            return []
        return [each for each in found if not self.is_later(since, each.apply) and any(map(each.step, verbs))]

    def silence_is_proof(self, address: Address, since: Apply) -> bool:
        """Whether a step on it that no log shows did not happen, in the runs that are in the evidence."""
        return not self._may_be_unlogged(address, since) and not self.unlogged_work

    def _may_be_unlogged(self, address: Address, since: Apply) -> bool:
        for apply in reversed(self._without_whole_log):
            if self.is_later(since, apply):
                return False
            if apply == since or not apply.plan.lists_no_ops or address in apply.plan.acting:
                return True
        return False

    def update_never_began(self, address: Address, since: Apply, change: Change) -> bool:
        """Whether no log shows it and state still has the values from before, even beside work that no log shows."""
        touched = (last := self._last_touched.get(address)) and not self.is_later(since, last)
        return (
            not touched and not self._may_be_unlogged(address, since) and self.update_in_state(address, change) is False
        )

    def update_in_state(self, address: Address, change: Change) -> bool | None:
        return update_in(self.values(address), change) if self.current(address) else None

    @cached_property
    def intervals(self) -> list[Interval]:
        return intervals_of(self.evidence, self.state)

    @cached_property
    def stale_logs(self) -> frozenset[str]:
        """Old files that no backup ties to the present state."""
        return frozenset() if self.intervals[-1].has_no_gap else self.evidence.old_logs

    def has_gap_after(self, since: Apply) -> bool:
        """Whether something shows a write of the state, after that attempt began, that no run accounts for."""
        return any(not self.is_later(since, each) for each in self._before_gaps)

    @cached_property
    def has_moved_on(self) -> bool:
        """Whether the serial is higher than the logged runs can explain."""
        has_every_log = bool(self.applies) and all(apply.run for apply in self.applies)
        begun = [apply for apply in self.applies if apply.has_begun] if has_every_log else []
        return bool(begun) and could_have_left(self.state, begun, self.evidence.own_writes) is False

    @cached_property
    def _before_gaps(self) -> list[Apply]:
        """The newest attempt that a gap follows, by the objects and by the serials."""
        newest = by_serial = None
        for interval in self.intervals:
            newest = interval.applies[-1] if interval.applies else newest
            by_serial = newest if interval.is_surely_a_gap else by_serial
        return list(filter(None, (last_jump(self.applies, self.state), by_serial)))

    def appeared_with_no_log(self, address: Address, since: Apply) -> bool:
        """Whether an earlier plan of everything lacks it and no later one has it: it came in a gap of unknown place."""
        if self.intervals[-1].has_no_gap and since in self.intervals[-1].applies:
            return False  # the gap lies before that attempt
        for apply in reversed((*self.before(since), since)):
            if address in apply.plan.changes:
                break
            if apply.plan.lists_no_ops and apply.plan.coverage is Coverage.WHOLE:
                return apply != since
        return False

    @cached_property
    def all_applied(self) -> bool:
        """Whether the last run was a whole apply that ended cleanly, which leaves no change to fire a trigger."""
        return bool(self.applies) and self.applies[-1].applied_all

    def sameness(self, address: Address, since: Apply) -> Sameness:
        """Whether the object in state, which has the id that the plan saw, is the one that the plan saw."""
        item, names = self.current(address), self.generated(address, since)
        if names == ("id",):
            return Sameness.SAME
        prior = since.plan.prior() if names else None
        if item is None or prior is None or (old := version_at(prior, address)) is None:
            return Sameness.UNKNOWN
        return compare(old, ObjectVersion(address, item, self.state), names)

    def arguments(self, address: Address, since: Apply) -> frozenset[str] | None:
        """The names that its block sets. None when the configuration does not show them."""
        configs = filter(None, (since.plan.config, self.evidence.config))
        blocks = (config.block(each) for config in configs for each in (address, self.address_now(address)))
        block = next(filter(None, blocks), None)
        return block.arguments if block else None

    def generated(self, address: Address, since: Apply) -> tuple[str, ...]:
        """The attributes that a replacement is sure to change. What the plan knew in advance is not among them."""
        item = self.current(address)
        if item is None:
            return ()
        attributes, arguments = self.state.attributes(item), self.arguments(address, since)
        change = since.plan.changes.get(address)
        details = change.details() if change and change.action in CREATING else None
        given = set(arguments or ())
        if details:
            given |= {name for name, value in details.after.items() if value is not UNKNOWN}
        elif arguments is None:
            given = attributes.keys() - {"id"}
        names = provider_generated(attributes, given, item.sensitive_names)
        # Without the configuration, an unknown value may be an argument that comes from another resource.
        return names if arguments is not None or names == ("id",) else ()

    @cached_property
    def state_is_current(self) -> bool:
        """Whether no kill lost finished work. Only Terraform's local backend writes after every step."""
        return all(
            (plan.engine.name == TERRAFORM and plan.backend == "local" and not (run and run.state_write_failed))
            # With no log, a state that has not moved at all may be what a kill left.
            or (run.saved_state if run else plan.serial is None or plan.serial != self.state.serial)
            for plan, run in self.applies
        )

    @cached_property
    def _logged(self) -> dict[Address, list[Progress]]:
        found: dict[Address, list[Progress]] = {}
        for each in (each for apply in self.applies for each in logged(apply)):
            found.setdefault(each.address, []).append(each)
        return found

    @cached_property
    def _without_whole_log(self) -> list[Apply]:
        return [each for each in self.applies if not each.has_whole_log]

    @cached_property
    def _last_touched(self) -> dict[Address | None, Apply]:
        runs = ((each, each.run) for each in self.applies if each.run)
        return {address: apply for apply, run in runs for address in (*run.operations, *run.errors_by_address)}

    @cached_property
    def unlogged_work(self) -> bool:
        """Whether state shows planned work that no log does: lines are missing, or there was another run."""
        return any(
            self._done_without_log(address, change, apply)
            for apply in self.applies
            if apply.run
            for address, change in apply.plan.acting.items()
        )

    def _done_without_log(self, address: Address, change: Change, since: Apply) -> bool:
        item = self.state.objects.get(address)
        if item is None or item.tainted:
            return False
        if change.action is Action.UPDATE:
            return not self.runs_on(address, since, Verb.UPDATE) and bool(self.update_in_state(address, change))
        if change.action is not Action.CREATE and change.before_id in (None, item.id):
            return False
        creates = self.runs_on(address, since, Verb.CREATE)
        has_failed = since.run is not None and address in since.run.errors_by_address
        return not creates or (has_failed and not any(each.ended(Verb.CREATE) for each in creates))


def waits_for_destroy(trigger: Address, dependent: Address, apply: Apply) -> bool:
    """Whether the engine orders the two, by the prior state's dependencies. It may drop an edge between providers."""
    prior = None if apply.is_targeted else apply.plan.prior()
    item = prior.objects.get(dependent) if prior else None
    providers = {trigger.type.partition("_")[0], dependent.type.partition("_")[0]} - {"terraform", "null"}
    return item is not None and trigger.block in item.dependencies and len(providers) < 2


# MERGED: Which receipts still hold. One is about an object, so it follows a rename and lapses when state disagrees.


def records_in_force(
    evidence: Evidence, index: ObjectIndex, renamed: Mapping[Address, Address]
) -> dict[Address, RecordedWork]:
    """The receipts that still hold, by the address that each one's object has now."""
    in_force: dict[Address, RecordedWork] = {}
    for address, recorded in sorted(evidence.recorded_work.items(), key=lambda pair: pair[1].time):
        if (mark := recorded.fingerprint) is None:  # there was no object, or an older tfmend wrote it
            in_force[renamed.get(address, address)] = recorded
        elif not recorded.is_ahead_of(index.state):
            matching = index.with_fingerprint(address.type, mark, evidence.digest_key)
            only = index.at(matching[0]) if len(matching) == 1 else None
            if address in matching:
                in_force[address] = recorded
            elif only and (len(mark.names) > 1 or names_one_object(only.item.id, only.values)):
                in_force[only.address] = recorded
    return in_force
