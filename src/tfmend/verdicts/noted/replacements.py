"""The replacements that the note lists: is the object still the old one?"""

from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.note import NotedReplacement
from tfmend.evidence.plan.model import Coverage, Plan
from tfmend.verdicts.findings import Replacement
from tfmend.verdicts.noted.since import SinceTheNote
from tfmend.verdicts.old_or_new import NEW, Status
from tfmend.verdicts.owed import Debt, Origin
from tfmend.verdicts.rules import Ruling, Verdict, VerdictReason


class NotedReplacements(SinceTheNote):
    def judge(self, found: Mapping[Address, Replacement], debts: Iterable[Debt]) -> dict[Address, Replacement]:
        """The runs' verdicts, with the note's in the place of those that it knows better."""
        merged = {
            address: known for address, known in found.items() if not self._is_overruled(known, known.debt.attempt)
        }
        with_a_plan = {debt.address for debt in debts if self._knows(debt.attempt)}
        now = {
            item.address: self._address_now(item.address, item.id if item.id_is_generated else "")
            for item in self._note.replacements
        }
        ended = self._with_their_dependents({noted for noted, address in now.items() if self._has_ended(address)})
        for item in self._note.replacements:
            address = now[item.address]
            known = found.get(address)
            has_lapsed = item.trigger_is_unchanged and item.address in with_a_plan and known is None
            if has_lapsed or item.address in ended:
                continue
            judged = self._replacement(address, item, known)
            # A later run may have lost it again.
            if judged and (judged.verdict is not Verdict.DONE or address not in merged):
                merged[address] = judged
        return merged

    def _with_their_dependents(self, ended: set[Address]) -> set[Address]:
        """Those that will not be replaced after all, and whatever only their replacements were to trigger."""
        members: dict[Address, set[Address]] = {}
        for address in self._state.objects if ended else ():
            members.setdefault(address.resource, set()).add(address)
        waiting = [item for item in self._note.replacements if ended and item.triggers and item.origin != "requested"]
        while more := {
            item.address
            for item in waiting
            if item.address not in ended and all(members.get(name, {name}) <= ended for name in item.triggers)
        }:
            ended = ended | more
        return ended

    def _replacement(self, address: Address, item: NotedReplacement, known: Replacement | None) -> Replacement | None:
        attempt = known.debt.attempt if known and self._knows(known.debt.attempt) else None
        origin, status = Origin[item.origin.upper()], self._status(address, item, known)
        debt = Debt(address, attempt, origin, item.triggers, is_from_a_copy=self._evidence.note_is_a_copy)
        if known and attempt:
            debt = structs.replace(debt, address=known.debt.address)
            return self._judge.with_status(address, debt, status, known.may_lapse and item.trigger_is_unchanged)
        judged = self._judge.with_status(address, debt, status, item.trigger_is_unchanged)
        if status is Status.ABSENT or (item.trigger_is_unchanged and item.verdict == "pending"):
            return known  # nothing was lost: a plain plan does it, or nobody wants it any more
        if judged.verdict is not Verdict.LOST:
            return judged
        return self._without_its_plan(judged, item)

    def _without_its_plan(self, judged: Replacement, item: NotedReplacement) -> Replacement | None:
        """The verdict for an old object that nothing in the evidence replaces. None if its trigger never changed."""
        if (plan := self._fresh_plan) is None:
            is_pending = item.verdict == "pending" and self._timeline.note_is_current
            if is_pending:
                return structs.replace(judged, ruling=Ruling(Verdict.PENDING, VerdictReason.NOTED_AS_PENDING))
            at_risk = Ruling(Verdict.AT_RISK, VerdictReason.NOTED_AS_AT_RISK)
            return judged if item.verdict == "lost" else structs.replace(judged, ruling=at_risk)
        # The failed change of its trigger may have taken effect all the same, which that plan's refresh would find.
        if not item.trigger_is_unchanged or any(self._was_changed(trigger, plan) for trigger in item.triggers):
            return structs.replace(judged, may_lapse=False)
        if plan.serial == self._note.serial:
            return None
        return structs.replace(judged, ruling=Ruling(Verdict.UNKNOWN, VerdictReason.MAY_HAVE_LAPSED))

    def _was_changed(self, trigger: Address, plan: Plan) -> bool:
        found = (change.details() for address, change in plan.drift.items() if trigger in (address, address.resource))
        return any(details and details.changing for details in found)

    def _status(self, address: Address, item: NotedReplacement, known: Replacement | None) -> Status:
        current = self._timeline.current(address)
        if current is None:
            return Status.ABSENT
        if current.tainted:
            return Status.TAINTED
        if self._has_another_id(address, item.id):
            return Status.NEW_ID
        if self._was_created_since(address):
            return Status.NEW_IN_LOG
        if item.verdict == "unknown":
            return Status.UNSURE
        if item.id_is_generated or self._timeline.note_is_current:
            return Status.HALF_BUILT if item.origin == "half_built" else Status.OLD
        # Its id proves nothing, but a saved plan also holds the other values that its provider generated.
        since = known.debt.attempt if known else None
        has_a_trace = known and since and self._timeline.generated(known.debt.address, since)
        return known.status if known and has_a_trace and known.status in (*NEW, Status.OLD) else Status.UNSURE

    @cached_property
    def _fresh_plan(self) -> Plan | None:
        whole = (attempt.plan for attempt in self._later if attempt.plan.coverage is Coverage.WHOLE)
        return self._evidence.next_plan or next(whole, None)
