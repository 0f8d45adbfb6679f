"""What the gaps in the chain of evidence show, from the present back to where the chain begins."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.versions import Stamp
from tfmend.timeline.build import Timeline
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.gaps import GapFinding, GapKind
from tfmend.timeline.intervals import Interval
from tfmend.timeline.records import Evidence
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.gaps.after_log import through_logs
from tfmend.verdicts.gaps.drift import behind_a_refresh
from tfmend.verdicts.gaps.earlier_failure import damage_at_start, held_up_by
from tfmend.verdicts.gaps.present import Present
from tfmend.verdicts.gaps.walk import Walk


class Gaps(NamedTuple):
    findings: Sequence[GapFinding] = ()
    since: int | None = None
    """The serial from which they cover the state's changes."""
    unchecked: Sequence[Remark] = ()
    """Apart from the doubts among the findings."""
    notes: Sequence[Remark] = ()

    @property
    def unbroken_since(self) -> int | None:
        """The serial from which nothing is unseen or unverifiable."""
        ends = (each.until.serial for each in self.findings if not each.needs_an_end)
        return max((each for each in (self.since, *ends) if each is not None), default=None)

    def having(self, kind: GapKind) -> list[GapFinding]:
        return [each for each in self.findings if each.kind is kind]


def gaps_in_chain(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    gaps = _between_the_runs(timeline, graph, known_lost)
    drifted = (each for each in behind_a_refresh(timeline, graph) if each.dependent not in known_lost)
    return gaps._replace(findings=[*gaps.findings, *drifted])


def _between_the_runs(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    evidence, intervals, state = timeline.evidence, timeline.intervals, timeline.state
    config, checkpoint, since = evidence.newest_config, evidence.checkpoint, _start(timeline)
    damaged = () if checkpoint else damage_at_start(evidence)
    if not damaged and all(each.has_no_gap for each in intervals) and not evidence.checkpoint_findings:
        return Gaps((), since)
    unchecked = _without_rules(timeline, config, bool(damaged))
    if config is None:
        return Gaps((), since, unchecked)
    present = Present(evidence, timeline.index, graph if config is evidence.config else None)
    with_rules = {each for each, own in present.graph.listed.items() if not any(trigger.guessed for trigger in own)}
    walk = Walk(present, (with_rules & state.objects.keys()).difference(known_lost), timeline.receipts)
    found = _walk_back(walk, intervals, evidence)
    if not damaged:
        return Gaps(found, since, unchecked)
    first = evidence.attempts[0].plan
    for address in held_up_by(damaged, first, walk.open, state, config):
        walk.note(GapFinding(address, GapKind.AFTER_FAILURE, Stamp("", None), Stamp(first.source, first.serial)))
    is_doubted = any(each.kind is GapKind.AFTER_FAILURE for each in walk.findings)
    return Gaps(walk.findings, since, unchecked, () if is_doubted else [Remark(NoteKind.EARLIER_FAILURE, first.source)])


def _start(timeline: Timeline) -> int | None:
    """The serial of the first known state. A log before that covers only its own run."""
    if checkpoint := timeline.evidence.checkpoint:
        return checkpoint.serial if checkpoint.since is None else checkpoint.since
    return next(((each.older or each.newer).serial for each in timeline.intervals), timeline.state.serial)


def _walk_back(walk: Walk, intervals: Sequence[Interval], evidence: Evidence) -> list[GapFinding]:
    newer, is_followed, since_checkpoint = intervals[-1].newer, False, None
    for number, interval in reversed(list(enumerate(intervals))):
        if isinstance(interval.newer.origin, Checkpoint):
            if all(each in evidence.settled for earlier in intervals[: number + 1] for each in earlier.attempts):
                break
            since_checkpoint = walk.findings
            walk.close_paid_since(None)
        else:
            newer = interval.newer  # digests cannot be compared backwards, but no open trigger has changed since
        if walk.is_over:
            break
        if interval.older:
            walk.through(interval._replace(is_followed=is_followed), interval.older.index, newer.index)
        else:
            through_logs(walk, interval, newer.index.state, evidence)
        is_followed |= interval.is_surely_a_gap
    if since_checkpoint is None:
        return walk.findings
    # Files from before the checkpoint can still show a loss, but their doubts have had their end.
    losses = {each.dependent: each for each in walk.findings if each.is_loss}
    return [*losses.values(), *(each for each in since_checkpoint if each.dependent not in losses)]


def _without_rules(timeline: Timeline, config: Config | None, is_damaged: bool) -> list[Remark]:
    """What cannot be judged, since the rules could not be read."""
    evidence, last, found = timeline.evidence, timeline.intervals[-1], []
    is_blind = config is None or config.blind_spots(timeline.state.objects)
    had_rules = evidence.checkpoint and any(each.triggers for each in evidence.checkpoint.blocks.values())
    has_changed = had_rules and config is None and (last.is_surely_a_gap or evidence.checkpoint_findings)
    if has_changed or (is_blind and any(map(timeline.has_gap_after, evidence.in_hand[:1]))):
        start = last.older.source if last.older else last.attempts[0].plan.source
        found.append(Remark(NoteKind.GAP_WITHOUT_RULES, start))
    if config is None and is_damaged:
        found.append(Remark(NoteKind.BEGINS_LATE_WITHOUT_RULES, evidence.attempts[0].plan.source))
    return found
