"""Which plan a person approved, and whether the state is still where the apply of that plan stopped.

`tfmend resume` finishes a plan unasked only while a record shows that the plan was started, and that nothing else has
written the state since. Such a record is the note in the state, a run that tfmend saved, or a log.

The test goes by serials wherever there are any. Providers save other values than they planned, so no comparison of
values can tell a failed apply's own work from a colleague's apply.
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
    """What the evidence shows about the apply of the approved plan."""

    NONE = auto()
    """Nothing shows that the plan was started. It may never have been applied, or have been undone on purpose."""
    EXPIRED = auto()
    """The plan was started, and something else has written the state since."""
    CURRENT = auto()
    """The plan was started, and its applies and tfmend's own writes can explain the state's serial."""


class Approved:
    """The approved plan whose apply failed, and any later tries at finishing it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._former = timeline, {new: old for old, new in timeline.renamed.items()}
        self._ran, self._is_superseded = _up_to_the_approved(timeline)
        self.applies: list[Apply] = []
        """Newest first, back to the last untargeted plan, which took the place of all the plans before it."""
        for apply in reversed(self._ran):
            self.applies.append(apply)
            if apply.plan.coverage is Coverage.WHOLE:
                break
        self.plans = [apply.plan for apply in self.applies]

    @cached_property
    def record(self) -> Record:
        timeline, evidence = self._timeline, self._timeline.evidence
        if (
            evidence.was_killed
            and self._ran
            and not self._is_superseded
            and self._ran[-1] not in evidence.seen_finished
        ):
            return Record.CURRENT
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
            return Record.CURRENT if is_its_note and self._is_as_noted else Record.EXPIRED
        is_current = could_have_left(timeline.state, begun, evidence.own_writes)
        is_current = not timeline.has_gap_after(newest) if is_current is None else is_current
        return Record.CURRENT if is_current else Record.EXPIRED

    @property
    def _is_as_noted(self) -> bool:
        """Whether the state has been written since the note only by tfmend, or by imports of the note's orphans."""
        note, state = self._timeline.evidence.note, self._timeline.state
        assert note
        imports = sum(orphan.address in state.objects for orphan in note.orphans)
        return self._timeline.note_is_current or note.serial < (state.serial or 0) <= note.serial + imports

    @property
    def digest(self) -> str:
        """The digest of the plan that the person approved. Empty if only a log shows that plan."""
        if self.applies:
            return self.applies[0].approved_digest
        return note.plan if (note := self._timeline.evidence.note) and self.record is Record.CURRENT else ""

    @property
    def is_wanted(self) -> bool:
        """Whether there is a plan to finish. A plan that tfmend has seen finished counts only if --plan names it."""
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
        """The approved plan from which a new plan takes the values of its variables. A printed plan shows none."""
        return next((plan for plan in self.plans if plan.variables is not None), None) if self.is_wanted else None

    def former_address(self, address: Address, change: Change | None) -> Address:
        """The address that an instance of a new plan had in the approved plan."""
        return self._former.get(address) or (change and change.moved_from) or address

    def held(self, address: Address, change: Change) -> Progress | None:
        """The newest approved change of an instance that a new plan changes. None if no change of it was approved."""
        names = (address, self.former_address(address, change))
        candidates = (
            progress_of(apply, name) for apply in self.applies for name in names if name in apply.plan.changes
        )
        # A real plan says more than one inferred from a log.
        newest = min(candidates, key=lambda progress: progress.apply.plan.coverage is Coverage.INFERRED, default=None)
        return newest if newest and newest.change.acts else None

    def tries(self, approved: Progress) -> list[Progress]:
        """The progress of an approved change in its own apply, and in every apply from then on that worked on it."""
        return [approved, *self._timeline.runs_on(approved.address, approved.apply, *Verb)]


def _up_to_the_approved(timeline: Timeline) -> tuple[Sequence[Apply], bool]:
    """The applies up to the last try at the approved plan, and whether another plan has been applied since."""
    applies, digest = timeline.applies, timeline.evidence.named_plan
    # Nobody approved a plan that only lies in the folder and was never applied. It counts only if there is no other.
    ran = [apply for apply in applies if was_applied(apply, timeline.state)]
    named = next((apply for apply in applies if digest and apply.plan.digest == digest), None)
    if named is None:
        return ran or applies[:1], False
    newest = next((apply for apply in reversed(ran) if apply.has_begun), None)
    if newest and (newest.approved_digest == digest or (not newest.plan.digest and timeline.is_later(newest, named))):
        return ran, False
    return [named], newest is not None
