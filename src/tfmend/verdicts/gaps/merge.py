"""The chain's findings and the history's as one. The versions decide wherever they reach."""

from collections.abc import Collection

from tfmend.address import Address
from tfmend.timeline.build import Timeline
from tfmend.timeline.gaps import GapFinding
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.gaps.chain import Gaps
from tfmend.verdicts.gaps.changes import was_created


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
        if each.attempts and first is not None and first <= (found.after.serial or 0) < (last or 0):
            return True
    return not found.is_loss and (found.dependent in judged or was_created([found.dependent], timeline.attempts))
