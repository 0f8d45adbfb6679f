"""The objects that the note says may exist outside the state."""

from collections.abc import Iterable, Iterator

from tfmend.diagnosis.model import Leftover, LeftoverKind, Situation
from tfmend.timeline.progress import progress_of
from tfmend.timeline.records import ReceiptKind
from tfmend.verdicts.noted.since import SinceTheNote


class NotedOrphans(SinceTheNote):
    def judge(self, found: Iterable[Leftover]) -> Iterator[Leftover]:
        """The objects that may exist outside the state, apart from those that a log in the evidence shows too."""
        shown = {leftover.address for leftover in found if leftover.kind is LeftoverKind.ORPHAN}
        for item in self._note.orphans:
            situation = Situation[item.situation.upper()]
            is_twice = situation is Situation.MAYBE_CREATED_TWICE
            is_past = not is_twice and any(progress_of(attempt, item.address).steps for attempt in self._later)
            is_imported = not is_twice and not self._timeline.note_is_current and item.address in self._state.objects
            if not (
                item.address in shown or is_past or is_imported or self._has_receipt(item.address, ReceiptKind.FORGIVEN)
            ):
                yield Leftover(situation, item.address, address_is_taken=item.address in self._state.objects)
