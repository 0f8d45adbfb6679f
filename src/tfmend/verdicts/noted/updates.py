"""The failed updates that the note lists: has one been made since?"""

from collections.abc import Sequence

from tfmend.address import Address
from tfmend.evidence.note import NotedUpdate
from tfmend.evidence.plan.model import Action
from tfmend.timeline.progress import ChangeStatus, Progress, progress_of
from tfmend.verdicts.noted.since import SinceTheNote
from tfmend.verdicts.updates import Update, UpdateReason, by_fresh_plan, not_made_since


class NotedUpdates(SinceTheNote):
    def judge(self, found: Sequence[Update]) -> list[Update]:
        """The runs' verdicts on failed updates, and the note's on those that no log in the evidence shows."""
        listed = {self._address_now(item.address, item.id): item for item in self._note.updates}
        kept = [
            update
            for update in found
            if update.address in listed
            or not self._is_overruled(update, update.failed.attempt if update.failed else None)
        ]
        for item in self._note.updates:
            address = self._address_now(item.address, item.id)
            own = [
                update for update in kept if update.address == address and update.reason is not UpdateReason.UNCONFIRMED
            ]
            names = [name for name in item.attributes if all(name not in update.attributes for update in own)]
            if (names or not own) and not self._has_ended(address) and (judged := self._update(address, item, names)):
                kept = [update for update in kept if update.address != address or update in own]
                kept.append(judged)
        return kept

    def _update(self, address: Address, item: NotedUpdate, names: Sequence[str]) -> Update | None:
        if (found := self._update_reason(address, item, names)) is None:
            return None
        (reason, names), block = found, self._evidence.block_now(address)
        can_rewind = bool(names) and reason.value[0].needs_attention and not self._evidence.note_is_a_copy
        location = block.location if block else None
        return Update(address, tuple(names), reason, self._failed(item.address), location, can_rewind, item.was_refused)

    def _update_reason(
        self, address: Address, item: NotedUpdate, names: Sequence[str]
    ) -> tuple[UpdateReason, Sequence[str]] | None:
        timeline, addresses = self._timeline, (address, item.address)
        if (current := timeline.current(address)) is None:
            return None
        if self._has_another_id(address, item.id) or self._was_created_since(address):
            return UpdateReason.REPLACED, names
        if (left := not_made_since(timeline, self._later, addresses, names)) is None:
            return UpdateReason.MADE_LATER, names
        if item.is_rewound or self._is_since_the_note(self._evidence.rewinds.get(address)):
            is_waiting = timeline.note_is_current and not any(attempt.applied_all for attempt in self._later)
            return UpdateReason.REWOUND if is_waiting else UpdateReason.MADE_LATER, left
        if current.tainted:
            return UpdateReason.TO_BE_REPLACED, left
        was_current = timeline.note_is_current or any(
            attempt.plan.serial == self._note.serial for attempt in self._later
        )
        if item.verdict == "unknown" or not was_current:
            return UpdateReason.MAYBE_MADE_SINCE, left
        otherwise = UpdateReason.NOT_IN_NEW_PLAN if item.verdict == "lost" else UpdateReason.SAVED
        return by_fresh_plan(timeline, self._later, addresses, left, otherwise)

    def _failed(self, address: Address) -> Progress | None:
        """That update in its own plan, which has the values from before it."""
        known = (progress_of(attempt, address) for attempt in reversed(self._timeline.attempts) if self._knows(attempt))
        updates = (progress for progress in known if progress.change.action is Action.UPDATE)
        return next((progress for progress in updates if progress.status is ChangeStatus.FAILED), None)
