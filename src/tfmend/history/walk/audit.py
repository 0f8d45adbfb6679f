"""What the state's past versions show: triggers that changed while their dependents stayed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tfmend.history.walk.between_runs import Gaps
from tfmend.history.walk.changes import was_created
from tfmend.history.walk.firings import Present
from tfmend.history.walk.walk import Walk
from tfmend.read.address import Address
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.read.state_versions import Stamp, StateVersion
from tfmend.runs.checkpoint import GapFinding
from tfmend.runs.evidence import Evidence, RecordedAs
from tfmend.runs.identity import ObjectIndex
from tfmend.runs.intervals import KnownState, interval_between
from tfmend.runs.timeline import Timeline, records_in_force


class Audit(NamedTuple):
    source: str
    worst: Mapping[Address, GapFinding] = {}
    unseen: Sequence[GapFinding] = ()
    born: Mapping[Address, Stamp] = {}
    standing: Mapping[Address, Stamp] = {}
    """Dependents whose creation was not reached, with the oldest version that holds them."""
    older: frozenset[Address] = frozenset()
    """Those of them that have a past before that version."""
    versions: int = 0
    oldest: Stamp | None = None
    unchecked: Sequence[Remark] = ()
    notes: Sequence[Remark] = ()
    unreadable: int = 0
    """How many versions could not be read. `unchecked` names the newest."""
    readable_since: float | None = None
    """When the version after that one was written, if a search from then on would cover anything."""
    ignored_since: bool = False
    """The versions have no times."""
    is_bounded: bool = False
    """It stopped where --since told it to."""
    is_asked_for: bool = True

    @property
    def findings(self) -> list[GapFinding]:
        return [*self.worst.values(), *self.unseen]


def audit(
    evidence: Evidence, source: str, past: Iterable[StateVersion], since: float | None, down_to: int | None = None
) -> Audit:
    """What the versions show, back to a time or a serial. `past` is newest first, and two are held at a time."""
    state, config = evidence.state, evidence.newest_config
    assert state and config
    present = Present(evidence, ObjectIndex(state))
    walk = Walk(present, present.graph.listed, records_in_force(evidence, present.objects, {}))
    line = _Ancestors(state, since)
    for newer, older in pairwise(line.through(past) if walk.open else ()):
        _step(walk, older, newer, evidence)
        line.doubt_what_was_undone(walk.worst, older)
        if walk.is_over or (down_to is not None and (older.serial or 0) <= down_to):
            break
    older_ones = frozenset(() if line.oldest.serial in (0, 1) else walk.open)
    unchecked = line.unreadable[:1]
    if blind_spots := config.blind_spots(state.objects):
        unchecked.append(Remark(RemarkKind.RULES_UNREAD, subjects=blind_spots))
    if older_ones and line.has_no_past and not unchecked:
        unchecked.append(Remark(RemarkKind.NO_OLDER_VERSION, source))
    return Audit(
        source,
        walk.worst,
        walk.unseen,
        walk.born,
        dict.fromkeys(walk.open, line.oldest),
        older_ones,
        line.count,
        line.oldest if line.count else None,
        unchecked,
        line.notes,
        len(line.unreadable),
        line.readable_since,
        ignored_since=line.ignored_since,
        is_bounded=line.reached_since,
    )


def _step(walk: Walk, older: KnownState, newer: KnownState, evidence: Evidence) -> None:
    interval, own, checkpoint = interval_between(older, (), newer, evidence), evidence.own_writes, evidence.checkpoint
    # A replacement's receipt has the serial that its run began with, and a long run writes several versions.
    walk.close_replaced_since(own.first if own and interval.is_watched else older.serial, [RecordedAs.REPLACED])
    if interval.config is None and checkpoint and checkpoint.serial <= (older.serial or 0):
        interval = interval._replace(config=checkpoint)
    # tfmend's own write may be the push of someone else's run.
    walk.through(interval._replace(is_watched=False), older.index, newer.index)


class _Ancestors:
    """The versions that the present state descends from."""

    def __init__(self, present: State, since: float | None) -> None:
        self._present, self._since = present, since
        self._seen: dict[int, int] = {}
        self.oldest = Stamp(present.source, present.serial)
        self.count, self.reached_since = 0, False
        self.has_times = False
        self.unreadable: list[Remark] = []
        self.readable_since: float | None = None
        self.notes: list[Remark] = []

    @property
    def has_no_past(self) -> bool:
        return self.count < 2 and not self.reached_since

    @property
    def ignored_since(self) -> bool:
        return self._since is not None and self.count > 1 and not self.has_times

    def through(self, past: Iterable[StateVersion]) -> Iterator[KnownState]:
        """The ancestors, after the present state. That waits for the first, since a version may tell its time."""
        newer = KnownState(self._present.source, self._present.serial, self._present)
        for name, written, state, revision, problem in past:
            if self._is_before_since(newer.written):
                break
            self.has_times |= written is not None
            if state is None:
                self._note_unreadable(problem, newer)
                if self.count and self._is_before_since(written):
                    break
            elif newer.index.state.lineage not in ("", state.lineage):
                self.notes.append(Remark(RemarkKind.NEW_LINEAGE, name))
                break
            elif newer.serial is None or (state.serial or 0) < newer.serial:
                yield from self._held_back(newer)
                newer = KnownState(name, state.serial, state, written=written, revision=revision)
                yield self._taken(newer)
            elif not _is_copy(state, newer):
                self.notes[:] = self.notes or [Remark(RemarkKind.ROLLED_BACK, newer.source)]
            elif not self.count:
                self._seen[_content(state)] = state.serial or 0  # a decrypted version is spelt another way
                newer = KnownState(name, state.serial, self._present, written=written, revision=revision)
        yield from self._held_back(newer)

    def _held_back(self, present: KnownState) -> Iterator[KnownState]:
        if not self.count:
            yield self._taken(present)

    def _note_unreadable(self, problem: str, newer: KnownState) -> None:
        if self.count and not self.unreadable:
            self.readable_since = newer.written
        self.unreadable.append(Remark(RemarkKind.VERSION_UNREADABLE, problem))

    def _taken(self, known: KnownState) -> KnownState:
        self.oldest, self.count = known.stamp, self.count + 1
        if self.count == 1:
            self._seen[_content(known.index.state)] = known.serial or 0
        return known

    def _is_before_since(self, written: float | None) -> bool:
        self.reached_since = self._since is not None and written is not None and written < self._since
        return self.reached_since

    def doubt_what_was_undone(self, found: dict[Address, GapFinding], older: KnownState) -> None:
        """Doubt a loss between two equal versions: either applies went there and back, or the later one was pushed."""
        twin = self._seen.setdefault(_content(older.index.state), older.serial or 0)
        for each in [each for each in found.values() if each.is_sure] if twin > (older.serial or 0) else ():
            if (each.until.serial or 0) <= twin:
                found[each.dependent] = each._replace(is_sure=False)
                self.notes.append(Remark(RemarkKind.MAYBE_ROLLED_BACK, older.source))


def _content(state: State) -> int:
    return hash(b"".join([item.raw_attributes for item in state.objects.values()]))


def _is_copy(state: State, known: KnownState) -> bool:
    other = known.index.state
    return state.serial == known.serial and (_content(state) == _content(other) or state.same_objects(other))


# MERGED: The chain's findings and the history's as one. The versions decide wherever they reach.


def with_history(chain: Gaps, audit: Audit, timeline: Timeline, judged: Collection[Address]) -> Gaps:
    """The findings of both. `judged` are the instances that the runs give a verdict on."""
    doubted = {each.dependent for each in chain.findings}
    found = [
        *(each for each in chain.findings if not _decides(audit, each)),
        *(each for each in audit.findings if each.dependent in doubted or not _runs_know_more(each, timeline, judged)),
    ]
    reached = audit.oldest.serial if audit.oldest and audit.older else 0
    since = min((each for each in (chain.since, reached) if each is not None), default=None)
    return Gaps(found, since, [*chain.unchecked, *audit.unchecked], [*chain.notes, *audit.notes])


def _decides(audit: Audit, found: GapFinding) -> bool:
    """Whether the versions go back to the dependent's creation, or to where that finding begins."""
    oldest, after = audit.oldest, found.after
    if oldest is None or found.dependent not in audit.standing:
        return True
    if after.serial is not None:
        return (oldest.serial or 0) <= after.serial
    is_earlier = oldest.written is not None and after.written is not None and oldest.written <= after.written
    return is_earlier or found.dependent not in audit.older


def _runs_know_more(found: GapFinding, timeline: Timeline, judged: Collection[Address]) -> bool:
    """A run shows what versions cannot: what only its refresh changed, and a replacement that leaves no trace."""
    for each in timeline.intervals:
        first, last = each.older.serial if each.older else None, each.newer.serial
        if each.applies and first is not None and first <= (found.after.serial or 0) < (last or 0):
            return True
    return not found.is_loss and (found.dependent in judged or was_created([found.dependent], timeline.applies))
