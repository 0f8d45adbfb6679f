"""The known states in order, the applies between them, and what the serials show of other writers.

A state is known from inside a saved plan, from the local backup, from the checkpoint, or as the present one. If a plan
was made at serial 10, its apply took two steps, and the state is now at serial 17, then something else has written the
state too. `intervals_of` lays the evidence out so that history/ can look into each such gap, and `could_have_left` does
that sum for the present state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import Action, Plan
from tfmend.read.state import State
from tfmend.read.state_versions import Blocks, Revision, Stamp
from tfmend.runs.checkpoint import Checkpoint
from tfmend.runs.evidence import Apply, Evidence, OwnWrites
from tfmend.runs.identity import ObjectIndex
from tfmend.runs.progress import logged, steps_of
from tfmend.runs.unlogged_applies import shows_run


@dataclass(frozen=True)
class KnownState:
    """A state whose place in time is known. Its objects are read only when they are needed."""

    source: str
    serial: int | None
    origin: State | Plan | Checkpoint
    key: str = ""
    """The key of the digests, for a checkpoint."""
    written: float | None = None
    revision: Revision | None = None

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.source, self.serial, self.written, self.revision.commit if self.revision else "")

    @cached_property
    def index(self) -> ObjectIndex:
        if isinstance(self.origin, Checkpoint):
            return ObjectIndex(self.origin.state(self.source), self.key)
        state = self.origin.prior() if isinstance(self.origin, Plan) else self.origin
        return ObjectIndex(state or State(self.source, {}, {}))


class Interval(NamedTuple):
    """Two known states, and the applies in the evidence that ran between them.

    There are no applies in a gap, or between two versions from the state's history. There can be several when logs come
    without saved plans.
    """

    older: KnownState | None
    """None when the evidence begins with a log."""
    applies: Sequence[Apply]
    newer: KnownState
    config: Blocks | None
    """The configuration at the start of the interval, if it is known."""
    is_one_command: bool = False
    """At most one apply lies between the two states."""
    is_only_tfmend: bool = False
    """Nothing but tfmend, or nothing at all, wrote the state in this interval."""
    has_later_writer: bool = False
    """Something else wrote the state in this interval, after tfmend's own apply."""
    fits_its_runs: bool = False
    """The serial rose by no more than the logged applies can explain."""
    is_followed: bool = False
    """A later interval is surely a gap, so this one may also hold applies that left no evidence."""

    @property
    def has_no_gap(self) -> bool:
        """Whether every write in the interval is surely tfmend's, or that of an apply in the evidence."""
        is_its_run = self.is_one_command and not self.has_later_writer and any(map(_wrote_state, self.applies))
        return self.is_only_tfmend or is_its_run

    @property
    def is_fully_logged(self) -> bool:
        """Whether whole logs can explain every write, so that nothing points to another apply."""
        are_whole = bool(self.applies) and all(apply.has_whole_log for apply in self.applies)
        return are_whole and self.fits_its_runs and not self.has_later_writer

    @property
    def is_surely_a_gap(self) -> bool:
        """Whether the serials alone show a gap. If this and `has_no_gap` are both false, only the objects can tell."""
        return not self.has_no_gap and (not self.applies or self.has_later_writer)


def intervals_of(evidence: Evidence, state: State) -> list[Interval]:
    """The intervals from the oldest evidence to the present state, oldest first."""
    row: list[KnownState | Apply] = []
    for apply in evidence.applies:
        plan = apply.plan
        row += [KnownState(plan.source, plan.serial, plan), apply] if plan.contents else [apply]
    if checkpoint := evidence.checkpoint:
        _insert(
            row,
            KnownState(f"serial {checkpoint.serial}", checkpoint.serial, checkpoint, evidence.digest_key),
            evidence,
            state,
        )
    if evidence.backup:
        _insert(row, KnownState(evidence.backup.source, evidence.backup.serial, evidence.backup), evidence, state)
    intervals: list[Interval] = []
    older, between = None, list[Apply]()
    for link in (*row, KnownState(state.source, state.serial, state)):
        if isinstance(link, Apply):
            between.append(link)
            continue
        if older or between:
            interval = interval_between(older, between, link, evidence)
            is_as_before = interval.config is None and intervals and intervals[-1].has_no_gap
            intervals.append(interval._replace(config=intervals[-1].config) if is_as_before else interval)
        older, between = link, []
    return intervals


def interval_between(
    older: KnownState | None, applies: Sequence[Apply], newer: KnownState, evidence: Evidence
) -> Interval:
    """The interval between two known states, with what their serials show."""
    config: Blocks | None = older.revision.blocks if older and older.revision else None
    if older and isinstance(older.origin, Plan):
        config = older.origin.config
    elif older and isinstance(older.origin, Checkpoint):
        config = older.origin
    first, last, own_writes = older.serial if older else None, newer.serial, evidence.own_writes
    if first is None or last is None:
        return Interval(older, applies, newer, config)
    is_one_command = last <= first + 1 or (evidence.backup is not None and first >= (evidence.backup.serial or 0))
    is_only_tfmend = (
        own_writes
        and evidence.state
        and own_writes.lineage == evidence.state.lineage
        and own_writes.first <= first
        and last <= own_writes.last
    )
    is_by_tfmend = any(run and run.is_by_tfmend for _, run in applies[-1:])
    # Something else wrote if the span of tfmend's own writes ends inside the interval, or begins anew there.
    has_later_writer = (
        is_by_tfmend
        and own_writes is not None
        and (
            own_writes.first <= first <= own_writes.last < last
            or (first < own_writes.first <= last and applies[-1].is_saved)
        )
    )
    fits = all(run for _, run in applies) and last <= first + sum(map(most_writes, applies))
    return Interval(
        older, applies, newer, config, is_one_command, first == last or bool(is_only_tfmend), has_later_writer, fits
    )


def could_have_left(state: State, begun: Sequence[Apply], own_writes: OwnWrites | None) -> bool | None:
    """Whether these applies and tfmend's own writes can explain the state's serial.

    None if there is no serial to go by.
    """
    place = next((place for place in reversed(range(len(begun))) if begun[place].plan.serial is not None), None)
    # A log, `show -json` and an encrypted plan have no serial to count from.
    if place is None or state.serial is None:
        if own_writes and _is_saved_by_tfmend(begun[-1]) and state.serial is not None:
            return own_writes.cover(own_writes.first, state)
        return None
    first, *later = begun[place:]
    start = first.plan.serial or 0
    limit = start + most_writes(first)
    # Prefer the serial that tfmend recorded after its own apply. That is exact, and a count of steps is only a bound.
    if own_writes and own_writes.last > start and own_writes.first <= (start if _is_saved_by_tfmend(first) else limit):
        limit, later = own_writes.last, [apply for apply in later if not _is_saved_by_tfmend(apply)]
    elif own_writes and own_writes.first <= start == own_writes.last and _is_saved_by_tfmend(first):
        limit = start
    return state.serial <= limit + sum(map(most_writes, later)) + sum(_imports_since(apply, state) for apply in begun)


def _imports_since(apply: Apply, state: State) -> int:
    """How many of the apply's failed or unsaved creates the state has now. Each may have been imported by hand."""
    unsaved = (
        progress.address
        for progress in logged(apply)
        if progress.change.action is Action.CREATE and not (apply.is_saved and progress.ended(Verb.CREATE))
    )
    return sum(address in state.objects and not state.objects[address].tainted for address in unsaved)


def most_writes(apply: Apply) -> int:
    """How far one apply can raise the serial: by one for each step, read, forget and interrupt, and at its end."""
    plan, run = apply
    assert run
    logged = sum(map(len, run.operations.values()))
    planned = sum(len(steps_of(change)) for change in plan.acting.values()) + sum(map(len, plan.deposed.values()))
    forgets = sum(change.action is Action.FORGET for change in plan.acting.values())
    steps = logged if apply.has_whole_log else max(logged, planned)
    return steps + forgets + len(plan.reads) + run.interrupts + 1


def _insert(row: list[KnownState | Apply], known: KnownState, evidence: Evidence, present: State) -> None:
    """Put the checkpoint or the backup at its place in the row of states and applies."""
    place = max((number + 1 for number, link in enumerate(row) if _precedes(link, known, evidence, present)), default=0)
    # Never come between a saved plan's prior state and the apply of that plan.
    while place < len(row) and isinstance(following := row[place], Apply) and following.plan.contents:
        place += 1
    row.insert(place, known)


def _precedes(link: KnownState | Apply, known: KnownState, evidence: Evidence, present: State) -> bool:
    """Whether a state or an apply of the row came before the state `known`."""
    if isinstance(link, KnownState):
        return link.serial is not None and link.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint) and link in evidence.seen_finished:
        return True
    if link.plan.serial is not None:
        return link.plan.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint):
        return link.time <= known.origin.time
    return shows_run(known.index.state, link, present)


def _wrote_state(apply: Apply) -> bool:
    """Whether the apply surely raised the serial. One that only failed, or made an identical object, may not have."""
    return apply.is_saved and any(
        progress.ended(Verb.UPDATE) or (progress.ended(Verb.CREATE) and progress.new_id != progress.change.before_id)
        for progress in logged(apply)
    )


def _is_saved_by_tfmend(apply: Apply) -> bool:
    return apply.run is not None and apply.run.is_by_tfmend
