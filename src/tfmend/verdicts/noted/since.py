"""What has happened since the note was written. The judge of each kind of loss builds on this."""

from functools import cached_property

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.note import Note
from tfmend.evidence.plan.model import REMOVING
from tfmend.timeline.noted import id_digest
from tfmend.timeline.progress import progress_of
from tfmend.timeline.records import Attempt, Receipt, ReceiptKind
from tfmend.verdicts.findings import Replacement
from tfmend.verdicts.replacements import Replacements
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import Update


class SinceTheNote:
    def __init__(self, note: Note, judge: Replacements) -> None:
        self._note, self._judge, self._timeline = note, judge, judge.timeline
        self._evidence, self._state = judge.timeline.evidence, judge.timeline.state
        self._later = list(filter(self._timeline.came_after_the_note, self._timeline.attempts))

    def _knows(self, attempt: Attempt | None) -> bool:
        return attempt is not None and attempt.plan.digest in self._note.known_plans

    def _is_overruled(self, judged: Replacement | Update, attempt: Attempt | None) -> bool:
        return judged.verdict is not Verdict.DONE and self._knows(attempt)

    def _address_now(self, address: Address, id_: str) -> Address:
        """Where the object is, after a `moved` block or `state mv`."""
        moves = (plan.moves for plan in (*(attempt.plan for attempt in self._later), self._evidence.next_plan) if plan)
        for moved in moves:
            address = moved.get(address, address)
        address = self._timeline.address_now(address)  # a saved plan knows its objects by more than their ids
        if self._timeline.current(address) or not id_:
            return address
        found = self._by_id.get((address.type, id_), [])
        return found[0] if len(found) == 1 else address

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], list[Address]]:
        found: dict[tuple[str, str], list[Address]] = {}
        for address in self._state.objects:
            found.setdefault((address.type, id_digest(self._state, address)), []).append(address)
        return found

    def _has_another_id(self, address: Address, noted: str) -> bool:
        return bool(noted) and id_digest(self._state, address) not in ("", noted)

    def _was_created_since(self, address: Address) -> bool:
        is_logged = any(
            attempt.is_saved and progress_of(attempt, address).ended(Verb.CREATE) for attempt in self._later
        )
        return is_logged or self._has_receipt(address, ReceiptKind.REPLACED)

    def _has_ended(self, address: Address) -> bool:
        """Whether the user has accepted it, or the next plan removes the object."""
        plan = self._evidence.next_plan
        is_removed = plan is not None and address in plan.changes and plan.changes[address].action in REMOVING
        return is_removed or self._has_receipt(address, ReceiptKind.FORGIVEN)

    def _has_receipt(self, address: Address, kind: ReceiptKind) -> bool:
        receipt = self._timeline.receipts.get(address)
        return receipt is not None and receipt.settlement is kind and self._is_since_the_note(receipt)

    def _is_since_the_note(self, receipt: Receipt | None) -> bool:
        return receipt is not None and (receipt.serial is None or receipt.serial >= self._note.serial)
