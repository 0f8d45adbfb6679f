"""Which plan a person approved, and whether a record shows that it was started and is still where it stopped.

A record is the note in the state, a run that tfmend saved, or a log. It goes by serials alone: providers save other
values than they planned, so no comparison of values can tell a failed run's own work from a colleague's apply.
"""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from tfmend.read.address import Address
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import Change, Coverage, Plan
from tfmend.runs.evidence import Apply
from tfmend.runs.intervals import could_have_left
from tfmend.runs.progress import Progress, progress_of
from tfmend.runs.timeline import Timeline
from tfmend.runs.unlogged_applies import was_applied


class Record(Enum):
    NONE = auto()
    """Nothing shows that the plan was started. It may never have been applied, or have been undone on purpose."""
    EXPIRED = auto()
    """It was started, and something else has written the state since."""
    CURRENT = auto()
    """It was started, and the state's serial is one that its runs and tfmend's own writes could have left."""


class Approved:
    """The failed plan, and any tries at its rest since."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._former = timeline, {new: old for old, new in timeline.renamed.items()}
        self._ran, self._is_superseded = _up_to_the_approved(timeline)
        self.applies: list[Apply] = []
        """Newest first, back to the last whole plan, which took the place of all before it."""
        for apply in reversed(self._ran):
            self.applies.append(apply)
            if apply.plan.coverage is Coverage.WHOLE:
                break
        self.plans = [apply.plan for apply in self.applies]

    @cached_property
    def record(self) -> Record:
        timeline, evidence = self._timeline, self._timeline.evidence
        note = None if evidence.note_is_a_copy else evidence.note
        begun = [apply for apply in self._ran if apply.has_begun]
        if not begun:
            if self._ran or note is None:
                return Record.NONE
            return Record.CURRENT if timeline.note_is_current else Record.EXPIRED
        newest = begun[-1]
        if self._is_superseded or newest in evidence.seen_finished:
            return Record.EXPIRED
        if note and newest.plan.digest and not timeline.came_after_the_note(newest):
            is_its_note = note.plan == newest.approved_digest
            return Record.CURRENT if is_its_note and timeline.note_is_current else Record.EXPIRED
        is_current = could_have_left(timeline.state, begun, evidence.own_writes)
        is_current = not timeline.has_gap_after(newest) if is_current is None else is_current
        return Record.CURRENT if is_current else Record.EXPIRED

    @property
    def digest(self) -> str:
        """Of the plan that the person approved. Empty if only a log shows it."""
        if self.applies:
            return self.applies[0].approved_digest
        return note.plan if (note := self._timeline.evidence.note) and self.record is Record.CURRENT else ""

    @property
    def is_wanted(self) -> bool:
        """Whether there is a plan to finish. One whose end tfmend has seen counts only if --plan names it."""
        evidence = self._timeline.evidence
        if not self.applies:
            return bool(evidence.note and evidence.note.is_unfinished)
        return self.applies[0] not in evidence.seen_finished or bool(evidence.named_plan)

    @property
    def unfinished(self) -> list[Plan]:
        """The plans that may have work left, newest first."""
        return [apply.plan for apply in self.applies if not apply.applied_all] if self.is_wanted else []

    @property
    def with_variables(self) -> Plan | None:
        """The plan whose values of the variables a new plan takes. A printed plan shows none."""
        return next((plan for plan in self.plans if plan.variables is not None), None) if self.is_wanted else None

    def former_address(self, address: Address, change: Change | None) -> Address:
        return self._former.get(address) or (change and change.moved_from) or address

    def held(self, address: Address, change: Change) -> Progress | None:
        """The newest approved change of the instance that a new plan changes."""
        names = (address, self.former_address(address, change))
        found = (progress_of(each, name) for each in self.applies for name in names if name in each.plan.changes)
        # A real plan says more than one inferred from a log.
        newest = min(found, key=lambda each: each.apply.plan.coverage is Coverage.INFERRED, default=None)
        return newest if newest and newest.change.acts else None

    def tries(self, held: Progress) -> list[Progress]:
        """The run of its own plan, and the later ones that worked on it."""
        return [held, *self._timeline.runs_on(held.address, held.apply, *Verb)]


def _up_to_the_approved(timeline: Timeline) -> tuple[Sequence[Apply], bool]:
    """The attempts up to the last try at the approved plan, and whether another plan has been applied since."""
    applies, digest = timeline.applies, timeline.evidence.named_plan
    # A plan that only lies in the folder has no yes, unless it is all there is.
    ran = [apply for apply in applies if was_applied(apply, timeline.state)]
    named = next((apply for apply in applies if digest and apply.plan.digest == digest), None)
    if named is None:
        return ran or applies[:1], False
    newest = next((apply for apply in reversed(ran) if apply.has_begun), None)
    if newest and (newest.approved_digest == digest or (not newest.plan.digest and timeline.is_later(newest, named))):
        return ran, False
    return [named], newest is not None
