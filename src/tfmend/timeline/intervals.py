"""The chain of evidence as intervals, each from one known state to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.evidence.versions import Blocks, Revision, Stamp
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.continuity import shows_run
from tfmend.timeline.ordering import time_of
from tfmend.timeline.records import Attempt, Evidence
from tfmend.timeline.snapshots import ObjectIndex


@dataclass(frozen=True)
class KnownState:
    """A known state, which is read only when needed."""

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
    def snapshot(self) -> ObjectIndex:
        if isinstance(self.origin, Checkpoint):
            return ObjectIndex(self.origin.state(self.source), self.key)
        state = self.origin.prior() if isinstance(self.origin, Plan) else self.origin
        return ObjectIndex(state or State(self.source, {}, {}))


class Interval(NamedTuple):
    older: KnownState | None
    """None when the chain begins with a log."""
    attempts: Sequence[Attempt]
    newer: KnownState
    is_one_command: bool
    """At most one apply lies between the two states."""
    is_watched: bool = False
    """Nothing but tfmend, or nothing at all, wrote the state in it."""
    config: Blocks | None = None
    """At its start, if known."""
    outlasts_tfmend: bool = False
    """It goes on past tfmend's own last write."""

    @property
    def has_no_gap(self) -> bool:
        is_its_run = self.is_one_command and not self.outlasts_tfmend and any(map(_wrote_state, self.attempts))
        return self.is_watched or is_its_run

    @property
    def is_surely_a_gap(self) -> bool:
        """By serials alone. With no sign either way, only the objects can tell."""
        return not self.has_no_gap and (not self.attempts or self.outlasts_tfmend)


def intervals_of(evidence: Evidence, state: State) -> list[Interval]:
    """Oldest first."""
    row: list[KnownState | Attempt] = []
    for attempt in evidence.attempts:
        plan = attempt.plan
        row += [KnownState(plan.source, plan.serial, plan), attempt] if plan.contents else [attempt]
    if evidence.checkpoint:
        found = evidence.checkpoint
        _insert(row, KnownState("tfmend's last run", found.serial, found, evidence.receipt_key), evidence, state)
    if evidence.backup:
        _insert(row, KnownState(evidence.backup.source, evidence.backup.serial, evidence.backup), evidence, state)
    row.append(KnownState(state.source, state.serial, state))
    return list(_cut(row, evidence))


def _insert(row: list[KnownState | Attempt], known: KnownState, evidence: Evidence, present: State) -> None:
    settled = {id(evidence.attempts[number]) for number in evidence.settled}
    place = max((number + 1 for number, each in enumerate(row) if _precedes(each, known, settled, present)), default=0)
    # A saved plan stays right after the state that it holds.
    while place < len(row) and isinstance(following := row[place], Attempt) and following.plan.contents:
        place += 1
    row.insert(place, known)


def _precedes(link: KnownState | Attempt, known: KnownState, settled: set[int], present: State) -> bool:
    serial = link.serial if isinstance(link, KnownState) else link.plan.serial
    if isinstance(known.origin, Checkpoint) and id(link) in settled:
        return True
    if serial is not None:
        return serial < (known.serial or 0)
    if isinstance(link, KnownState):
        return False
    if isinstance(known.origin, Checkpoint):
        return time_of(link) <= known.origin.time
    return shows_run(known.snapshot.state, link, present)


def _cut(row: Sequence[KnownState | Attempt], evidence: Evidence) -> Iterator[Interval]:
    places = [number for number, each in enumerate(row) if isinstance(each, KnownState)]
    for start, end in pairwise([-1, *places] if places[0] else places):
        older, newer = row[start] if start >= 0 else None, row[end]
        assert not isinstance(older, Attempt) and isinstance(newer, KnownState)
        yield interval_between(
            older, [each for each in row[start + 1 : end] if isinstance(each, Attempt)], newer, evidence
        )


def interval_between(
    older: KnownState | None, attempts: Sequence[Attempt], newer: KnownState, evidence: Evidence
) -> Interval:
    config: Blocks | None = older.revision.blocks if older and older.revision else None
    if older and isinstance(older.origin, Plan):
        config = older.origin.config
    one_command, watched = _is_one_command(older, newer, evidence), _is_watched(older, newer, evidence)
    outlasts = _outlasts_tfmend(older, attempts, newer, evidence)
    return Interval(older, attempts, newer, one_command, watched, config, outlasts)


def _is_one_command(older: KnownState | None, newer: KnownState, evidence: Evidence) -> bool:
    if older is None or older.serial is None or newer.serial is None:
        return False
    since_backup = evidence.backup is not None and older.serial >= (evidence.backup.serial or 0)
    return since_backup or newer.serial <= older.serial + 1


def _is_watched(older: KnownState | None, newer: KnownState, evidence: Evidence) -> bool:
    if older is None or older.serial is None or newer.serial is None:
        return False
    own = evidence.own_writes
    is_own = own and evidence.state and own.lineage == evidence.state.lineage
    return older.serial == newer.serial or bool(
        own and is_own and own.first <= older.serial and newer.serial <= own.last
    )


def _outlasts_tfmend(
    older: KnownState | None, attempts: Sequence[Attempt], newer: KnownState, evidence: Evidence
) -> bool:
    own = evidence.own_writes
    if own is None or older is None or older.serial is None or newer.serial is None:
        return False
    is_kept = any(run and run.is_kept for _, run in attempts[-1:])
    return is_kept and own.first <= older.serial <= own.last < newer.serial


def _wrote_state(attempt: Attempt) -> bool:
    """A run whose every operation failed, or that only replaced an object with its like, may have left it alone."""
    plan, run = attempt
    return (
        run is not None
        and run.saved_state
        and any(
            each.verb is Verb.UPDATE
            or (each.verb is Verb.CREATE and each.id != getattr(plan.changes.get(address), "before_id", None))
            for address, operations in run.operations.items()
            for each in operations
            if each.finished
        )
    )
