"""The chain of evidence as spans, each from one known state to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.checkpoint import Checkpoint
from tfmend.evidence.log.model import Verb
from tfmend.evidence.ordering import time_of
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.evidence.versions import Blocks, Revision, Stamp
from tfmend.verdicts.gaps.continuity import shows_run
from tfmend.verdicts.gaps.snapshots import Snapshot


@dataclass(frozen=True)
class Known:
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
    def snapshot(self) -> Snapshot:
        if isinstance(self.origin, Checkpoint):
            return Snapshot(self.origin.state(self.source), self.key)
        state = self.origin.prior() if isinstance(self.origin, Plan) else self.origin
        return Snapshot(state or State(self.source, {}, {}))


class Span(NamedTuple):
    older: Known | None
    """None when the chain begins with a log."""
    attempts: Sequence[Attempt]
    newer: Known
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


def spans_of(evidence: Evidence, state: State) -> list[Span]:
    """Oldest first."""
    row: list[Known | Attempt] = []
    for attempt in evidence.attempts:
        plan = attempt.plan
        row += [Known(plan.source, plan.serial, plan), attempt] if plan.contents else [attempt]
    if evidence.checkpoint:
        found = evidence.checkpoint
        _insert(row, Known("tfmend's last run", found.serial, found, evidence.receipt_key), evidence, state)
    if evidence.backup:
        _insert(row, Known(evidence.backup.source, evidence.backup.serial, evidence.backup), evidence, state)
    row.append(Known(state.source, state.serial, state))
    return list(_cut(row, evidence))


def _insert(row: list[Known | Attempt], known: Known, evidence: Evidence, present: State) -> None:
    settled = {id(evidence.attempts[number]) for number in evidence.settled}
    place = max((number + 1 for number, each in enumerate(row) if _precedes(each, known, settled, present)), default=0)
    # A saved plan stays right after the state that it holds.
    while place < len(row) and isinstance(following := row[place], Attempt) and following.plan.contents:
        place += 1
    row.insert(place, known)


def _precedes(link: Known | Attempt, known: Known, settled: set[int], present: State) -> bool:
    serial = link.serial if isinstance(link, Known) else link.plan.serial
    if isinstance(known.origin, Checkpoint) and id(link) in settled:
        return True
    if serial is not None:
        return serial < (known.serial or 0)
    if isinstance(link, Known):
        return False
    if isinstance(known.origin, Checkpoint):
        return time_of(link) <= known.origin.time
    return shows_run(known.snapshot.state, link, present)


def _cut(row: Sequence[Known | Attempt], evidence: Evidence) -> Iterator[Span]:
    places = [number for number, each in enumerate(row) if isinstance(each, Known)]
    for start, end in pairwise([-1, *places] if places[0] else places):
        older, newer = row[start] if start >= 0 else None, row[end]
        assert not isinstance(older, Attempt) and isinstance(newer, Known)
        yield span_between(older, [each for each in row[start + 1 : end] if isinstance(each, Attempt)], newer, evidence)


def span_between(older: Known | None, attempts: Sequence[Attempt], newer: Known, evidence: Evidence) -> Span:
    config: Blocks | None = older.revision.blocks if older and older.revision else None
    if older and isinstance(older.origin, Plan):
        config = older.origin.config
    one_command, watched = _is_one_command(older, newer, evidence), _is_watched(older, newer, evidence)
    outlasts = _outlasts_tfmend(older, attempts, newer, evidence)
    return Span(older, attempts, newer, one_command, watched, config, outlasts)


def _is_one_command(older: Known | None, newer: Known, evidence: Evidence) -> bool:
    if older is None or older.serial is None or newer.serial is None:
        return False
    since_backup = evidence.backup is not None and older.serial >= (evidence.backup.serial or 0)
    return since_backup or newer.serial <= older.serial + 1


def _is_watched(older: Known | None, newer: Known, evidence: Evidence) -> bool:
    if older is None or older.serial is None or newer.serial is None:
        return False
    own = evidence.own_writes
    is_own = own and evidence.state and own.lineage == evidence.state.lineage
    return older.serial == newer.serial or bool(
        own and is_own and own.first <= older.serial and newer.serial <= own.last
    )


def _outlasts_tfmend(older: Known | None, attempts: Sequence[Attempt], newer: Known, evidence: Evidence) -> bool:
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
