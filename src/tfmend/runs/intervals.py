"""The evidence as intervals, each from one known state to the next."""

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
    """A state whose place in time is known. It is read only when needed."""

    source: str
    serial: int | None
    origin: State | Plan | Checkpoint
    key: str = ""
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
    """Two known states and the attempts between them: none in a gap or a step of an audit, several among bare logs."""

    older: KnownState | None
    """None when the evidence begins with a log."""
    applies: Sequence[Apply]
    newer: KnownState
    config: Blocks | None
    """At its start, if known."""
    is_one_command: bool = False
    """At most one apply lies between the two states."""
    is_watched: bool = False
    """Nothing but tfmend, or nothing at all, wrote the state in it."""
    outlasts_tfmend: bool = False
    """Someone else wrote the state after tfmend's own run in it."""
    fits_its_runs: bool = False
    """The serial rose by no more than its logged runs can explain."""
    is_followed: bool = False
    """Runs that left no evidence surely came after it, so it may hold some too."""

    @property
    def has_no_gap(self) -> bool:
        is_its_run = self.is_one_command and not self.outlasts_tfmend and any(map(_wrote_state, self.applies))
        return self.is_watched or is_its_run

    @property
    def is_surely_a_gap(self) -> bool:
        """Whether serials alone show one. With no sign either way, only the objects can tell."""
        return not self.has_no_gap and (not self.applies or self.outlasts_tfmend)


def intervals_of(evidence: Evidence, state: State) -> list[Interval]:
    """The intervals, oldest first."""
    row: list[KnownState | Apply] = []
    for apply in evidence.applies:
        plan = apply.plan
        row += [KnownState(plan.source, plan.serial, plan), apply] if plan.contents else [apply]
    if found := evidence.checkpoint:
        _insert(row, KnownState(f"serial {found.serial}", found.serial, found, evidence.digest_key), evidence, state)
    if evidence.backup:
        _insert(row, KnownState(evidence.backup.source, evidence.backup.serial, evidence.backup), evidence, state)
    intervals: list[Interval] = []
    older, between = None, list[Apply]()
    for each in (*row, KnownState(state.source, state.serial, state)):
        if isinstance(each, Apply):
            between.append(each)
            continue
        if older or between:
            interval = interval_between(older, between, each, evidence)
            is_as_before = interval.config is None and intervals and intervals[-1].has_no_gap
            intervals.append(interval._replace(config=intervals[-1].config) if is_as_before else interval)
        older, between = each, []
    return intervals


def _insert(row: list[KnownState | Apply], known: KnownState, evidence: Evidence, present: State) -> None:
    place = max((number + 1 for number, each in enumerate(row) if _precedes(each, known, evidence, present)), default=0)
    # A saved plan stays right after the state that it holds.
    while place < len(row) and isinstance(following := row[place], Apply) and following.plan.contents:
        place += 1
    row.insert(place, known)


def _precedes(link: KnownState | Apply, known: KnownState, evidence: Evidence, present: State) -> bool:
    if isinstance(link, KnownState):
        return link.serial is not None and link.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint) and link in evidence.seen_finished:
        return True
    if link.plan.serial is not None:
        return link.plan.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint):
        return link.time <= known.origin.time
    return shows_run(known.index.state, link, present)


def interval_between(
    older: KnownState | None, applies: Sequence[Apply], newer: KnownState, evidence: Evidence
) -> Interval:
    config: Blocks | None = older.revision.blocks if older and older.revision else None
    if older and isinstance(older.origin, Plan):
        config = older.origin.config
    elif older and isinstance(older.origin, Checkpoint):
        config = older.origin
    first, last, own = older.serial if older else None, newer.serial, evidence.own_writes
    if first is None or last is None:
        return Interval(older, applies, newer, config)
    is_one_command = last <= first + 1 or (evidence.backup is not None and first >= (evidence.backup.serial or 0))
    is_own = (
        own and evidence.state and own.lineage == evidence.state.lineage and own.first <= first and last <= own.last
    )
    is_by_tfmend = any(run and run.is_by_tfmend for _, run in applies[-1:])
    # Its own writes end inside the interval, or begin anew there.
    outlasts = (
        is_by_tfmend
        and own is not None
        and (own.first <= first <= own.last < last or (first < own.first <= last and applies[-1].is_saved))
    )
    fits = all(run for _, run in applies) and last <= first + sum(map(most_writes, applies))
    return Interval(older, applies, newer, config, is_one_command, first == last or bool(is_own), outlasts, fits)


def _wrote_state(apply: Apply) -> bool:
    """Whether it surely did. A run whose every step failed, or that replaced an object with its like, may not have."""
    return apply.is_saved and any(
        each.ended(Verb.UPDATE) or (each.ended(Verb.CREATE) and each.new_id != each.change.before_id)
        for each in logged(apply)
    )


# MERGED: Whether anything but the known runs has written the state, by its serial alone.


def could_have_left(state: State, begun: Sequence[Apply], own: OwnWrites | None) -> bool | None:
    """Whether these runs and tfmend's own writes could have left the state's serial. None if they show none."""
    place = next((place for place in reversed(range(len(begun))) if begun[place].plan.serial is not None), None)
    if place is None or state.serial is None:  # a log, `show -json` and an encrypted plan have no serial to count from
        if own and _is_saved_by_tfmend(begun[-1]) and state.serial is not None:
            return own.cover(own.first, state)
        return None
    first, *later = begun[place:]
    start = first.plan.serial or 0
    limit = start + most_writes(first)
    # tfmend knows the serial that it left, which is exact where a count of steps is only a bound.
    if own and own.last > start and own.first <= (start if _is_saved_by_tfmend(first) else limit):
        limit, later = own.last, [apply for apply in later if not _is_saved_by_tfmend(apply)]
    elif own and own.first <= start == own.last and _is_saved_by_tfmend(first):
        limit = start
    return state.serial <= limit + sum(map(most_writes, later))


def _is_saved_by_tfmend(apply: Apply) -> bool:
    return apply.run is not None and apply.run.is_by_tfmend


def most_writes(apply: Apply) -> int:
    """How far one apply can raise the serial: by one for each step, read, forget and interrupt, and at its end."""
    plan, run = apply
    assert run
    logged = sum(map(len, run.operations.values()))
    planned = sum(len(steps_of(change)) for change in plan.acting.values()) + sum(map(len, plan.deposed.values()))
    forgets = sum(change.action is Action.FORGET for change in plan.acting.values())
    steps = logged if apply.has_whole_log else max(logged, planned)
    return steps + forgets + len(plan.reads) + run.interrupts + 1
