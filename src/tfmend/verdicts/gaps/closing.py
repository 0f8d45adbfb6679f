"""Closing the gaps in the chain of evidence with what an audit found."""

from collections.abc import Iterator

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.timeline.build import Timeline
from tfmend.timeline.ordering import time_of
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.gaps.chain import Gaps
from tfmend.verdicts.gaps.walk import Age, Firing

_OF_A_GAP = (NoteKind.ORDER_NOT_KNOWN, NoteKind.GAP_WITHOUT_START, NoteKind.BEGINS_LATE)


def closed_by(audit: Audit, gaps: Gaps, timeline: Timeline) -> Gaps:
    doubted = {subject for each in gaps.unchecked if each.kind in _OF_A_GAP for subject in each.subjects}
    unseen = frozenset() if _reaches_the_chain(audit, timeline) else audit.older
    firings = {each.dependent: each for each in gaps.firings if each.dependent in unseen or _is_traceless(each)}
    doubted |= firings.keys()
    for address, each in audit.firings.items():
        # The versions cannot show a replacement that leaves no trace, but an unbroken chain of logs can.
        is_paid = _is_traceless(each) and address not in doubted and _was_created(address, timeline)
        if each.age is not Age.ORDER_NOT_KNOWN and not is_paid:
            firings[address] = each
    unchecked = [*_still_open(gaps, audit, unseen), *audit.unchecked]
    return Gaps(list(firings.values()), unchecked, [*gaps.notes, *audit.notes])


def _is_traceless(firing: Firing) -> bool:
    return firing.age is Age.NO_TRACE


def _was_created(address: Address, timeline: Timeline) -> bool:
    return any(each.finished and run.saved_state for run, each in timeline.operations(address, 0, Verb.CREATE))


def _reaches_the_chain(audit: Audit, timeline: Timeline) -> bool:
    if (oldest := audit.oldest) is None or not timeline.intervals:
        return True
    first = timeline.intervals[0]
    if first.older:
        return (oldest.serial or 0) <= (first.older.serial or 0)
    return oldest.written is not None and oldest.written <= time_of(first.attempts[0])


def _still_open(gaps: Gaps, audit: Audit, unseen: frozenset[Address]) -> Iterator[Remark]:
    for each in gaps.unchecked:
        beyond = audit.older if each.kind is NoteKind.BEGINS_LATE else unseen
        if each.kind not in _OF_A_GAP:
            yield each
        elif subjects := tuple(subject for subject in each.subjects if subject in beyond):
            yield each._replace(subjects=subjects)
