"""What the state's past versions show: triggers that changed while their dependents stayed the same objects.

`audit` walks back through the versions. `with_history` joins its findings with those from the plans and logs at hand.
"""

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
    """The findings from the state's past versions, and how far back the search got."""

    source: str
    """Where the versions came from, such as s3://bucket/key or a folder."""
    worst: Mapping[Address, GapFinding] = {}
    """The worst finding about each dependent, apart from those in `not_checked`."""
    not_checked: Sequence[GapFinding] = ()
    """One finding for each dependent and pair of versions between which a loss would not have shown."""
    born: Mapping[Address, Stamp] = {}
    """For each dependent whose creation the audit reached, the first version that holds it."""
    standing: Mapping[Address, Stamp] = {}
    """For each dependent whose creation the audit did not reach, the oldest version that was read."""
    older: frozenset[Address] = frozenset()
    """The dependents that existed before the oldest version that was read, so that an earlier loss would not show."""
    versions: int = 0
    """How many versions were compared, counting the present state."""
    oldest: Stamp | None = None
    unchecked: Sequence[Remark] = ()
    notes: Sequence[Remark] = ()
    unreadable: int = 0
    """How many versions could not be read. `unchecked` names the newest of them."""
    readable_since: float | None = None
    """When the version after the newest unreadable one was written. The report suggests a --since just after that."""
    ignored_since: bool = False
    """--since was given, but the versions have no times, so it left none out."""
    is_bounded: bool = False
    """The audit stopped where --since told it to."""
    is_asked_for: bool = True
    """False if tfmend read the history on its own, and not for `tfmend audit` or --history."""

    @property
    def findings(self) -> list[GapFinding]:
        return [*self.worst.values(), *self.not_checked]


def audit(
    evidence: Evidence, source: str, past: Iterable[StateVersion], since: float | None, down_to: int | None = None
) -> Audit:
    """Compare each version of the state with the one before it, until every dependent's creation is reached.

    `past` is newest first, and is read only as far as needed. The audit also stops at the time `since`, or at the
    serial `down_to`.
    """
    state, config = evidence.state, evidence.newest_config
    assert state and config
    present = Present(evidence, ObjectIndex(state))
    walk = Walk(present, present.graph.listed, records_in_force(evidence, present.objects, {}))
    ancestors = _Ancestors(state, since)
    for newer, older in pairwise(ancestors.newest_first(past) if walk.open_dependents else ()):
        _step(walk, older, newer, evidence)
        ancestors.mark_maybe_undone(walk.worst, older)
        if walk.is_over or (down_to is not None and (older.serial or 0) <= down_to):
            break
    # Nothing comes before serial 0 or 1, so an audit that gets there has seen the whole life of every object.
    older_dependents = frozenset(() if ancestors.oldest.serial in (0, 1) else walk.open_dependents)
    unchecked = ancestors.unreadable[:1]
    if with_unread_triggers := config.with_unread_triggers(state.objects):
        unchecked.append(Remark(RemarkKind.RULES_UNREAD, subjects=with_unread_triggers))
    if older_dependents and ancestors.has_no_past and not unchecked:
        unchecked.append(Remark(RemarkKind.NO_OLDER_VERSION, source))
    return Audit(
        source,
        walk.worst,
        walk.not_checked,
        walk.created_in,
        dict.fromkeys(walk.open_dependents, ancestors.oldest),
        older_dependents,
        ancestors.count,
        ancestors.oldest if ancestors.count else None,
        unchecked,
        ancestors.notes,
        len(ancestors.unreadable),
        ancestors.readable_since,
        ignored_since=ancestors.ignored_since,
        is_bounded=ancestors.reached_since,
    )


def with_history(chain: Gaps, audit: Audit, timeline: Timeline, judged: Collection[Address]) -> Gaps:
    """Join the findings from the plans and logs (`chain`) with those from the state's versions (`audit`).

    The versions decide wherever they reach, except for what only a known apply can show. `judged` are the instances on
    which the known applies already give a verdict.
    """
    in_chain = {finding.dependent for finding in chain.findings}
    findings = [
        *(finding for finding in chain.findings if not _audit_supersedes(audit, finding)),
        *(
            finding
            for finding in audit.findings
            if finding.dependent in in_chain or not _known_applies_supersede(finding, timeline, judged)
        ),
    ]
    reached = audit.oldest.serial if audit.oldest and audit.older else 0
    since = min((serial for serial in (chain.since, reached) if serial is not None), default=None)
    return Gaps(findings, since, [*chain.unchecked, *audit.unchecked], [*chain.notes, *audit.notes])


def _step(walk: Walk, older: KnownState, newer: KnownState, evidence: Evidence) -> None:
    """Hand the walk the interval between two consecutive versions."""
    interval, own_writes, checkpoint = (
        interval_between(older, (), newer, evidence),
        evidence.own_writes,
        evidence.checkpoint,
    )
    # tfmend records a replacement with the serial at which its apply began, and a long apply writes several versions.
    walk.close_replaced_since(
        own_writes.first if own_writes and interval.is_only_tfmend else older.serial, [RecordedAs.REPLACED]
    )
    if interval.config is None and checkpoint and checkpoint.serial <= (older.serial or 0):
        interval = interval._replace(config=checkpoint)
    # Even a version that tfmend wrote is judged, since tfmend may only have pushed the state of someone else's apply.
    walk.step_back_through(interval._replace(is_only_tfmend=False), older.index, newer.index)


class _Ancestors:
    """Picks out the versions that the present state descends from, and keeps notes on the rest.

    It skips versions that are unreadable, copies, or undone by a `state push`, and stops at another lineage.
    """

    def __init__(self, present: State, since: float | None) -> None:
        self._present, self._since = present, since
        self._serial_by_content: dict[int, int] = {}
        """For each content of the state, the serial of the newest version that has it."""
        self.oldest = Stamp(present.source, present.serial)
        self.count, self.reached_since = 0, False
        self.has_times = False
        self.unreadable: list[Remark] = []
        self.readable_since: float | None = None
        self.notes: list[Remark] = []

    @property
    def has_no_past(self) -> bool:
        """Whether the source had no usable version besides the present one, and --since is not the reason."""
        return self.count < 2 and not self.reached_since

    @property
    def ignored_since(self) -> bool:
        return self._since is not None and self.count > 1 and not self.has_times

    def newest_first(self, past: Iterable[StateVersion]) -> Iterator[KnownState]:
        """The present state, and then its ancestors, newest first.

        The present state is held back until the first older version is read. The newest version is usually a copy of
        the present state, and tells when that was written.
        """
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
                yield from self._present_if_held_back(newer)
                newer = KnownState(name, state.serial, state, written=written, revision=revision)
                yield self._counted(newer)
            elif not _is_copy(state, newer):
                self.notes[:] = self.notes or [Remark(RemarkKind.ROLLED_BACK, newer.source)]
            elif not self.count:
                # A decrypted version has the same values in other bytes, so its content is remembered too.
                self._serial_by_content[_content(state)] = state.serial or 0
                newer = KnownState(name, state.serial, self._present, written=written, revision=revision)
        yield from self._present_if_held_back(newer)

    def _present_if_held_back(self, present: KnownState) -> Iterator[KnownState]:
        """The present state, if it has not been yielded yet."""
        if not self.count:
            yield self._counted(present)

    def _note_unreadable(self, problem: str, newer: KnownState) -> None:
        if self.count and not self.unreadable:
            self.readable_since = newer.written
        self.unreadable.append(Remark(RemarkKind.VERSION_UNREADABLE, problem))

    def _counted(self, known: KnownState) -> KnownState:
        """Count the version as one that is compared, and return it."""
        self.oldest, self.count = known.stamp, self.count + 1
        if self.count == 1:
            self._serial_by_content[_content(known.index.state)] = known.serial or 0
        return known

    def _is_before_since(self, written: float | None) -> bool:
        self.reached_since = self._since is not None and written is not None and written < self._since
        return self.reached_since

    def mark_maybe_undone(self, findings: dict[Address, GapFinding], older: KnownState) -> None:
        """Mark the losses between two versions with equal content as not certain.

        Either applies changed a trigger and changed it back, or someone restored the older version with `state push`.
        The versions cannot tell which.
        """
        twin_serial = self._serial_by_content.setdefault(_content(older.index.state), older.serial or 0)
        for finding in (
            [finding for finding in findings.values() if finding.is_sure] if twin_serial > (older.serial or 0) else ()
        ):
            if (finding.until.serial or 0) <= twin_serial:
                findings[finding.dependent] = finding._replace(is_sure=False)
                self.notes.append(Remark(RemarkKind.MAYBE_ROLLED_BACK, older.source))


def _content(state: State) -> int:
    """A hash of all the objects' attributes, to recognise a version with the same content."""
    return hash(b"".join([item.raw_attributes for item in state.objects.values()]))


def _is_copy(state: State, known: KnownState) -> bool:
    other = known.index.state
    return state.serial == known.serial and (_content(state) == _content(other) or state.same_objects(other))


def _audit_supersedes(audit: Audit, finding: GapFinding) -> bool:
    """Whether the audit supersedes a finding: it went back to the dependent's creation, or to the finding's start."""
    oldest, after = audit.oldest, finding.after
    if oldest is None or finding.dependent not in audit.standing:
        return True
    if after.serial is not None:
        return (oldest.serial or 0) <= after.serial
    is_earlier = oldest.written is not None and after.written is not None and oldest.written <= after.written
    return is_earlier or finding.dependent not in audit.older


def _known_applies_supersede(finding: GapFinding, timeline: Timeline, judged: Collection[Address]) -> bool:
    """Whether a known apply supersedes a finding of the audit.

    A plan and a log show what versions cannot: that only a refresh changed a value, or that an object was replaced
    without a trace in the state.
    """
    for interval in timeline.intervals:
        first, last = interval.older.serial if interval.older else None, interval.newer.serial
        if interval.applies and first is not None and first <= (finding.after.serial or 0) < (last or 0):
            return True
    return not finding.is_loss and (finding.dependent in judged or was_created([finding.dependent], timeline.applies))
