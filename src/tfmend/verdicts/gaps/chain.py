"""Whether the evidence leads to the present state, and what the gaps in it owe."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import Action, Reason
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.state import State
from tfmend.timeline.build import Timeline
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.continuity import is_as_left, last_jump
from tfmend.timeline.intervals import Interval
from tfmend.timeline.ordering import time_of
from tfmend.timeline.records import Attempt, Evidence
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.gaps.changes import was_created
from tfmend.verdicts.gaps.firings import Present
from tfmend.verdicts.gaps.walk import Age, Firing, Walk


class Gaps(NamedTuple):
    firings: Sequence[Firing] = ()
    unchecked: Sequence[Remark] = ()
    notes: Sequence[Remark] = ()


def judge_gaps(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address], audit: Audit | None) -> Gaps:
    """What the gaps owe. The audit's versions decide wherever they reach, and the chain of evidence elsewhere."""
    gaps = _in_the_chain(timeline, graph, known_lost)
    if audit is None:
        return gaps
    unseen = frozenset() if _reaches_the_chain(audit, timeline.intervals) else audit.older
    firings = {each.dependent: each for each in gaps.firings if each.dependent in unseen or each.age is Age.NO_TRACE}
    doubted = {*firings, *(subject for each in gaps.unchecked for subject in each.subjects)}
    for address, each in audit.firings.items():
        # The versions cannot show a replacement that leaves no trace, but an unbroken chain of logs can.
        is_paid = each.age is Age.NO_TRACE and address not in doubted and was_created([address], timeline.attempts)
        if each.age is not Age.ORDER_NOT_KNOWN and not is_paid:
            firings[address] = each
    unchecked = [*_beyond(audit, unseen, gaps.unchecked), *audit.unchecked]
    return Gaps(list(firings.values()), unchecked, [*gaps.notes, *audit.notes])


def _beyond(audit: Audit, unseen: Collection[Address], remarks: Iterable[Remark]) -> Iterator[Remark]:
    """The chain's doubts that the audit does not end."""
    for remark in remarks:
        beyond = audit.older if remark.kind is NoteKind.BEGINS_LATE else unseen
        if (subjects := tuple(each for each in remark.subjects if each in beyond)) or not remark.subjects:
            yield remark._replace(subjects=subjects)


def _reaches_the_chain(audit: Audit, intervals: Sequence[Interval]) -> bool:
    if (oldest := audit.oldest) is None or not intervals:
        return True
    if start := intervals[0].older:
        return (oldest.serial or 0) <= (start.serial or 0)
    return oldest.written is not None and oldest.written <= time_of(intervals[0].attempts[0])


def _in_the_chain(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    evidence, intervals, state = timeline.evidence, timeline.intervals, timeline.state
    config, begins_late = evidence.newest_config, _begins_late(evidence)
    if not begins_late and all(each.has_no_gap for each in intervals):
        return Gaps()
    unchecked = list(_where_rules_are_unknown(timeline, config, begins_late))
    if config is None:
        return Gaps((), unchecked)
    graph = graph if config is evidence.config else TriggerGraph(state.objects, config, {}, state)
    dependents = (_with_certain_rules(graph) & state.objects.keys()).difference(known_lost)
    walk = Walk(Present(timeline.index, graph, config, evidence.engine), dependents, timeline.receipts)
    unchecked += [*_walk_back(walk, intervals, evidence), *_out_of_order(walk.found.values())]
    firings = [each for each in walk.found.values() if each.age is not Age.ORDER_NOT_KNOWN]
    if begins_late and walk.open and not _were_tainted_on_purpose(evidence.attempts[0], config):
        return Gaps(firings, [*unchecked, Remark(NoteKind.BEGINS_LATE, begins_late, tuple(walk.open))])
    return Gaps(firings, unchecked, [Remark(NoteKind.EARLIER_FAILURE, begins_late)] if begins_late else ())


def _out_of_order(firings: Iterable[Firing]) -> list[Remark]:
    by_start: dict[str, list[Address]] = {}
    for each in firings:
        if each.age is Age.ORDER_NOT_KNOWN:
            by_start.setdefault(each.after.name, []).append(each.dependent)
    return [Remark(NoteKind.ORDER_NOT_KNOWN, source, tuple(found)) for source, found in by_start.items()]


def _walk_back(walk: Walk, intervals: Sequence[Interval], evidence: Evidence) -> Iterator[Remark]:
    newer = intervals[-1].newer
    for number, interval in reversed(list(enumerate(intervals))):
        if isinstance(interval.newer.origin, Checkpoint):
            if all(each in evidence.settled for earlier in intervals[: number + 1] for each in earlier.attempts):
                return
            walk.close_paid_since(None)
        else:
            newer = interval.newer  # digests cannot be compared backwards, but no open trigger has changed since
        if not walk.open:
            return
        if interval.older:
            walk.through(interval, interval.older.index, newer.index)
        else:
            yield from _through_logs(walk, interval, newer.index.state, evidence)


def _through_logs(walk: Walk, interval: Interval, state: State, evidence: Evidence) -> Iterator[Remark]:
    """The doubt over a gap with no state at its start, which cannot be judged."""
    attempts, own = interval.attempts, evidence.own_writes
    walk.close_paid_since(interval.newer.serial)
    is_backup = interval.newer.origin is evidence.backup and not (own and own.first <= (interval.newer.serial or 0))
    jump = last_jump(attempts, state)
    is_old = interval.newer.origin is evidence.state and attempts[-1].plan.source in evidence.old_logs
    if is_backup or is_old or not is_as_left(attempts[-1], state):
        jump = attempts[-1]
    walk.close_created_in(list(takewhile(lambda each: each != jump, reversed(attempts))))
    if jump and (exposed := tuple(each for each in walk.open if each not in walk.found)):
        yield Remark(NoteKind.GAP_WITHOUT_START, jump.plan.source, exposed)
    walk.close_created_in(attempts)


def _with_certain_rules(graph: TriggerGraph) -> set[Address]:
    return {each for each, triggers in graph.listed.items() if not any(trigger.guessed for trigger in triggers)}


def _where_rules_are_unknown(timeline: Timeline, config: Config | None, begins_late: str) -> Iterator[Remark]:
    is_blind = config is None or config.blind_spots(timeline.state.objects)
    if is_blind and any(map(timeline.has_gap_after, timeline.attempts[:1])):
        yield Remark(NoteKind.GAP_WITHOUT_RULES, _start_of(timeline.intervals[-1]))
    if config is None and begins_late:
        yield Remark(NoteKind.BEGINS_LATE_WITHOUT_RULES, begins_late)


def _start_of(interval: Interval) -> str:
    return interval.older.source if interval.older else interval.attempts[0].plan.source


def _begins_late(evidence: Evidence) -> str:
    """The first plan of the chain, if it found what a failed apply leaves."""
    if not evidence.attempts or evidence.checkpoint:
        return ""
    plan = evidence.attempts[0].plan
    return plan.source if plan.deposed or any(each.reason is Reason.TAINTED for each in plan.changes.values()) else ""


def _were_tainted_on_purpose(attempt: Attempt, config: Config) -> bool:
    """Whether --taint made its taints. A failed create-first replacement would have left a deposed object."""
    return any(
        change.reason is Reason.TAINTED and change.action is Action.CREATE_FIRST and address not in attempt.plan.deposed
        for address, change in attempt.plan.changes.items()
        if (block := config.block(address)) and block.triggers
    )
