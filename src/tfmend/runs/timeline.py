"""What the applies, the state and tfmend's records show of one instance, from a given apply onwards.

The rules in core/ ask their questions here: "which object is at this address now?", "did any later apply begin to
create it?", "would a log have shown that?".
"""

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
    """The evidence in order, with a state.

    Most methods take `since`, the apply that the question starts from, and the address that the instance had in that
    apply. The timeline follows any later move.
    """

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
        """The object that the state holds for this instance, at whichever address it has now."""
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
        """The store's record of that kind for the instance, if it was made after that apply's plan."""
        if not self.recorded_work:
            return None
        recorded = self.recorded_work.get(self.address_now(address)) or self.recorded_work.get(address)
        return recorded if recorded and recorded.recorded_as is kind and recorded.covers(since.plan) else None

    @cached_property
    def note_is_current(self) -> bool:
        """Whether nothing but tfmend has written the state since the note."""
        note, own_writes = self.evidence.note, self.evidence.own_writes
        return (
            note is not None
            and own_writes is not None
            and not self.evidence.note_is_a_copy
            and own_writes.cover(note.serial, self.state)
        )

    def came_after_the_note(self, apply: Apply) -> bool:
        """Whether the apply may have run after the note was written, so that the note does not know of it."""
        note, (plan, run) = self.evidence.note, apply
        if note is None or plan.digest in note.known_plans:
            return False
        if note.serial != self.state.serial:
            return plan.serial is None or plan.serial >= note.serial
        # An apply can leave the serial as it was: if it is killed before it saves, or if it is targeted, which keeps
        # the note, and its new objects have the same values as the old ones.
        is_in_the_store = run is not None and run.is_by_tfmend and not run.is_from_note
        is_newer = is_in_the_store if plan.serial is None else plan.serial == note.serial
        return is_newer and apply.has_begun

    def rewind(self, address: Address, since: Apply) -> RecordedWork | None:
        """The record that tfmend put the instance's old values back in this state after that apply, if it did."""
        recorded = self.evidence.rewinds.get(self.address_now(address)) or self.evidence.rewinds.get(address)
        return recorded if recorded and recorded.covers(since.plan) and not recorded.is_ahead_of(self.state) else None

    def still_rewound(self, address: Address, since: Apply) -> tuple[str, ...]:
        """The attributes of such a rewind, if the state still has the values that were put back. Otherwise empty."""
        mark = (recorded := self.rewind(address, since)) and recorded.fingerprint
        if not mark or fingerprint(self.values(address), mark.names, self.evidence.digest_key) != mark:
            return ()
        return mark.names

    def latest(self, address: Address) -> Progress | None:
        """The instance's change in the newest open plan that covers it, or None if that plan does not change it.

        A real plan says more than one that is inferred from a log, so it is preferred even if it is older.
        """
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
        """The progress of each apply, from `since` on, that began one of those steps on the instance. Oldest first."""
        logged_runs = self._logged.get(address)
        if not logged_runs:
            return []
        return [
            progress
            for progress in logged_runs
            if not self.is_later(since, progress.apply) and any(map(progress.step, verbs))
        ]

    def silence_is_proof(self, address: Address, since: Apply) -> bool:
        """Whether the logs from `since` on would show any step on the instance, so that no line means no step.

        This speaks only for the applies in the evidence. `has_gap_after` tells whether there were others.
        """
        return not self._may_be_unlogged(address, since) and not self.has_unlogged_work

    def _may_be_unlogged(self, address: Address, since: Apply) -> bool:
        """Whether an apply with a missing or incomplete log may have worked on the instance."""
        for apply in reversed(self._without_whole_log):
            if self.is_later(since, apply):
                return False
            if apply == since or not apply.plan.lists_no_ops or address in apply.plan.acting:
                return True
        return False

    def update_never_began(self, address: Address, since: Apply, change: Change) -> bool:
        """Whether no log shows the update, and the state still has the old values.

        Unlike `silence_is_proof`, this can hold when the state shows other work that no log does.
        """
        touched = (last := self._last_touched.get(address)) and not self.is_later(since, last)
        return (
            not touched and not self._may_be_unlogged(address, since) and self.update_in_state(address, change) is False
        )

    def update_in_state(self, address: Address, change: Change) -> bool | None:
        """Whether the state has the update's new values (True) or the old ones (False). None if it cannot tell."""
        return update_in(self.values(address), change) if self.current(address) else None

    @cached_property
    def intervals(self) -> list[Interval]:
        return intervals_of(self.evidence, self.state)

    @cached_property
    def stale_logs(self) -> frozenset[str]:
        """The old logs in the folder, unless something shows that no other apply has written the state since."""
        return frozenset() if self.intervals[-1].has_no_gap else self.evidence.old_logs

    def has_gap_after(self, since: Apply) -> bool:
        """Whether something shows that an apply outside the evidence wrote the state after `since` began."""
        return any(not self.is_later(since, apply) for apply in self._before_gaps)

    def has_moved_on(self, since: Apply) -> bool:
        """Whether the state's serial is higher than the logs can explain, through writes that may follow `since`.

        A log has no serial, so the count starts at an older saved plan. The local backup can show that the other writes
        came between that plan and the log.
        """
        return self._has_unexplained_writes and not (since.plan.serial is None and self._follows_every_gap(since))

    def _follows_every_gap(self, apply: Apply) -> bool:
        return self.intervals[-1].has_no_gap and apply in self.intervals[-1].applies

    @cached_property
    def _has_unexplained_writes(self) -> bool:
        has_every_log = bool(self.applies) and all(apply.run for apply in self.applies)
        begun = [apply for apply in self.applies if apply.has_begun] if has_every_log else []
        return bool(begun) and could_have_left(self.state, begun, self.evidence.own_writes) is False

    @cached_property
    def _before_gaps(self) -> list[Apply]:
        """The last apply before the newest gap: one as the objects' ids show it, and one as the serials do."""
        newest = by_serial = None
        for interval in self.intervals:
            newest = interval.applies[-1] if interval.applies else newest
            by_serial = newest if interval.is_surely_a_gap else by_serial
        return list(filter(None, (last_jump(self.applies, self.state), by_serial)))

    def appeared_with_no_log(self, address: Address, since: Apply) -> bool:
        """Whether the instance was created by an unknown apply, which may have run before or after `since`.

        The sign is that an earlier whole saved plan lacks the instance, and that no plan from then to `since` has it.
        """
        if self._follows_every_gap(since):
            return False
        for apply in reversed((*self.before(since), since)):
            if address in apply.plan.changes:
                break
            if apply.plan.lists_no_ops and apply.plan.coverage is Coverage.WHOLE:
                return apply != since
        return False

    @cached_property
    def last_applied_all(self) -> bool:
        """Whether the last apply was plain, untargeted and clean, which leaves no change to fire a trigger."""
        return bool(self.applies) and self.applies[-1].applied_all

    def sameness(self, address: Address, since: Apply) -> Sameness:
        """Whether the object in the state is the one that the plan saw, by their generated values.

        The caller must already have checked that the id has not changed.
        """
        item, names = self.current(address), self.generated(address, since)
        if names == ("id",):
            return Sameness.SAME
        prior = since.plan.prior() if names else None
        if item is None or prior is None or (old := version_at(prior, address)) is None:
            return Sameness.UNKNOWN
        return compare(old, ObjectVersion(address, item, self.state), names)

    def arguments(self, address: Address, since: Apply) -> frozenset[str] | None:
        """The names of the arguments that the instance's block sets. None if the configuration does not show them."""
        configs = filter(None, (since.plan.config, self.evidence.config))
        blocks = (config.block(name) for config in configs for name in (address, self.address_now(address)))
        block = next(filter(None, blocks), None)
        return block.arguments if block else None

    def generated(self, address: Address, since: Apply) -> tuple[str, ...]:
        """The attributes that a replacement is sure to change.

        A value that the plan knew in advance is not among them.
        """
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
        """Whether the state holds all the work that the applies finished.

        A kill can lose finished work, except on Terraform's local backend, which writes the state after every step.
        """
        return all(
            (plan.engine.name == TERRAFORM and plan.backend == "local" and not (run and run.state_write_failed))
            # With no log, a serial that has not moved at all may mean that a kill lost the apply's work.
            or (run.saved_state if run else plan.serial is None or plan.serial != self.state.serial)
            for plan, run in self.applies
        )

    @cached_property
    def _logged(self) -> dict[Address, list[Progress]]:
        by_address: dict[Address, list[Progress]] = {}
        for progress in (progress for apply in self.applies for progress in logged(apply)):
            by_address.setdefault(progress.address, []).append(progress)
        return by_address

    @cached_property
    def _without_whole_log(self) -> list[Apply]:
        return [apply for apply in self.applies if not apply.has_whole_log]

    @cached_property
    def _last_touched(self) -> dict[Address | None, Apply]:
        runs = ((apply, apply.run) for apply in self.applies if apply.run)
        return {address: apply for apply, run in runs for address in (*run.operations, *run.errors_by_address)}

    @cached_property
    def has_unlogged_work(self) -> bool:
        """Whether the state shows planned work that no log does. Then lines are missing, or there was another apply."""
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
        return not creates or (has_failed and not any(create.ended(Verb.CREATE) for create in creates))


def waits_for_destroy(trigger: Address, dependent: Address, apply: Apply) -> bool:
    """Whether the engine destroys the dependent before it changes the trigger.

    The engine goes by the dependencies in the prior state, and may drop that order between two providers.
    """
    prior = None if apply.is_targeted else apply.plan.prior()
    item = prior.objects.get(dependent) if prior else None
    providers = {trigger.type.partition("_")[0], dependent.type.partition("_")[0]} - {"terraform", "null"}
    return item is not None and trigger.block in item.dependencies and len(providers) < 2


def records_in_force(
    evidence: Evidence, index: ObjectIndex, renamed: Mapping[Address, Address]
) -> dict[Address, RecordedWork]:
    """The store's records that still hold, by the address that each one's object has now.

    A record is about an object and not an address. It follows the object through a move, and stops counting once the
    state no longer has that object.
    """
    in_force: dict[Address, RecordedWork] = {}
    for address, recorded in sorted(evidence.recorded_work.items(), key=lambda pair: pair[1].time):
        if (mark := recorded.fingerprint) is None:  # there was no object, or an older tfmend wrote the record
            in_force[renamed.get(address, address)] = recorded
        elif not recorded.is_ahead_of(index.state):
            matching = index.with_fingerprint(address.type, mark, evidence.digest_key)
            only = index.at(matching[0]) if len(matching) == 1 else None
            if address in matching:
                in_force[address] = recorded
            elif only and (len(mark.names) > 1 or names_one_object(only.item.id, only.values)):
                in_force[only.address] = recorded
    return in_force
