"""The evidence as intervals, each from one known state to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.evidence.versions import Blocks, Revision, Stamp
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.continuity import shows_run
from tfmend.timeline.identity import ObjectIndex
from tfmend.timeline.progress import logged
from tfmend.timeline.records import Attempt, Evidence
from tfmend.timeline.serials import most_writes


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
    attempts: Sequence[Attempt]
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
        is_its_run = self.is_one_command and not self.outlasts_tfmend and any(map(_wrote_state, self.attempts))
        return self.is_watched or is_its_run

    @property
    def is_surely_a_gap(self) -> bool:
        """Whether serials alone show one. With no sign either way, only the objects can tell."""
        return not self.has_no_gap and (not self.attempts or self.outlasts_tfmend)


def intervals_of(evidence: Evidence, state: State) -> list[Interval]:
    """The intervals, oldest first."""
    row: list[KnownState | Attempt] = []
    for attempt in evidence.attempts:
        plan = attempt.plan
        row += [KnownState(plan.source, plan.serial, plan), attempt] if plan.contents else [attempt]
    if found := evidence.checkpoint:
        _insert(row, KnownState(f"serial {found.serial}", found.serial, found, evidence.receipt_key), evidence, state)
    if evidence.backup:
        _insert(row, KnownState(evidence.backup.source, evidence.backup.serial, evidence.backup), evidence, state)
    intervals: list[Interval] = []
    older, between = None, list[Attempt]()
    for each in (*row, KnownState(state.source, state.serial, state)):
        if isinstance(each, Attempt):
            between.append(each)
            continue
        if older or between:
            interval = interval_between(older, between, each, evidence)
            is_as_before = interval.config is None and intervals and intervals[-1].has_no_gap
            intervals.append(interval._replace(config=intervals[-1].config) if is_as_before else interval)
        older, between = each, []
    return intervals


def _insert(row: list[KnownState | Attempt], known: KnownState, evidence: Evidence, present: State) -> None:
    place = max((number + 1 for number, each in enumerate(row) if _precedes(each, known, evidence, present)), default=0)
    # A saved plan stays right after the state that it holds.
    while place < len(row) and isinstance(following := row[place], Attempt) and following.plan.contents:
        place += 1
    row.insert(place, known)


def _precedes(link: KnownState | Attempt, known: KnownState, evidence: Evidence, present: State) -> bool:
    if isinstance(link, KnownState):
        return link.serial is not None and link.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint) and link in evidence.settled:
        return True
    if link.plan.serial is not None:
        return link.plan.serial < (known.serial or 0)
    if isinstance(known.origin, Checkpoint):
        return link.time <= known.origin.time
    return shows_run(known.index.state, link, present)


def interval_between(
    older: KnownState | None, attempts: Sequence[Attempt], newer: KnownState, evidence: Evidence
) -> Interval:
    config: Blocks | None = older.revision.blocks if older and older.revision else None
    if older and isinstance(older.origin, Plan):
        config = older.origin.config
    elif older and isinstance(older.origin, Checkpoint):
        config = older.origin
    first, last, own = older.serial if older else None, newer.serial, evidence.own_writes
    if first is None or last is None:
        return Interval(older, attempts, newer, config)
    is_one_command = last <= first + 1 or (evidence.backup is not None and first >= (evidence.backup.serial or 0))
    is_own = (
        own and evidence.state and own.lineage == evidence.state.lineage and own.first <= first and last <= own.last
    )
    is_kept = any(run and run.is_kept for _, run in attempts[-1:])
    # Its own writes end inside the interval, or begin anew there.
    outlasts = (
        is_kept
        and own is not None
        and (own.first <= first <= own.last < last or (first < own.first <= last and attempts[-1].is_saved))
    )
    fits = all(run for _, run in attempts) and last <= first + sum(map(most_writes, attempts))
    return Interval(older, attempts, newer, config, is_one_command, first == last or bool(is_own), outlasts, fits)


def _wrote_state(attempt: Attempt) -> bool:
    """Whether it surely did. A run whose every step failed, or that replaced an object with its like, may not have."""
    return attempt.is_saved and any(
        each.ended(Verb.UPDATE) or (each.ended(Verb.CREATE) and each.new_id != each.change.before_id)
        for each in logged(attempt)
    )
