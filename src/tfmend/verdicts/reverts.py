"""Debts whose trigger has not changed yet, and those that lapse because in the end it never did."""

from functools import cache

from tfmend.address import Address
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.evidence.values import HIDDEN, value_at
from tfmend.timeline.build import Timeline
from tfmend.timeline.identity import Attributes
from tfmend.timeline.records import ReceiptKind
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.old_or_new import Status, Statuses
from tfmend.verdicts.owed import Debt


class Reverts:
    def __init__(self, timeline: Timeline, statuses: Statuses) -> None:
        self._timeline, self._statuses = timeline, statuses
        self._known: dict[tuple[int, bool], set[Address]] = {}
        whole = (index for index, (plan, _) in enumerate(timeline.attempts) if plan.coverage is Coverage.WHOLE)
        self._last_whole = max(whole, default=-1)
        self._may_lapse = cache(self._can_be_unwanted)

    def has_not_fired(self, debt: Debt) -> bool:
        return debt.address in self._unchanged(debt.attempt, unwanted=False)

    def has_lapsed(self, debt: Debt) -> bool:
        """Whether the change behind it never happened, and is no longer wanted."""
        return self._may_lapse(debt.attempt) and debt.address in self._unchanged(debt.attempt, unwanted=True)

    def _can_be_unwanted(self, since: int) -> bool:
        """A later plan shows that, and so do an untaint and a --forgive."""
        changes = self._timeline.attempts[since].plan.changes.values()
        return bool(
            self._later_plan(since) or self._timeline.receipts or Reason.TAINTED in {each.reason for each in changes}
        )

    def _later_plan(self, since: int) -> Plan | None:
        timeline = self._timeline
        return timeline.evidence.next_plan or (
            timeline.attempts[self._last_whole].plan if self._last_whole > since else None
        )

    def _unchanged(self, since: int, unwanted: bool) -> set[Address]:
        """Instances whose own change in that plan had no effect, and those that only they triggered."""
        if (since, unwanted) in self._known:
            return self._known[since, unwanted]
        graph, changes = self._timeline.graph, self._timeline.attempts[since].plan.changes
        found = self._known[since, unwanted] = set[Address]()
        has_fired: dict[Trigger, bool] = {}  # only triggers that the plan fired
        for node in graph.in_order:
            if isinstance(node, Trigger):
                if acting := [each for each in graph.members[node] if each in found or _acts(changes.get(each))]:
                    has_fired[node] = not found.issuperset(acting)
            elif self._is_unchanged(
                node, since, unwanted, {has_fired.get(each) for each in graph.listed.get(node, ())}
            ):
                found.add(node)
        return found

    def _is_unchanged(self, address: Address, since: int, unwanted: bool, fired: set[bool | None]) -> bool:
        timeline = self._timeline
        change = timeline.attempts[since].plan.changes.get(address)
        if (change is None or change.action in REPLACING) and timeline.receipt(address, since, ReceiptKind.FORGIVEN):
            return self._statuses.of(address, since) is Status.OLD
        if change is None or change.reason is Reason.TRIGGERED:
            return fired - {None} == {False} and self._statuses.of(address, since) in (Status.OLD, Status.UNSURE)
        later = self._later_plan(since) if unwanted else timeline.evidence.next_plan
        now = later.changes.get(timeline.address_now(address)) if later else None
        if unwanted and _acts(now):
            return False
        if change.reason is Reason.TAINTED:
            return self._statuses.of(address, since) is Status.OLD
        is_own = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
        return is_own and (later is not None or not unwanted) and self._had_no_effect(address, since, change, now)

    def _had_no_effect(self, address: Address, since: int, change: Change, refreshed: Change | None) -> bool:
        """A later no-op alone is not enough: its refresh may have found the change made."""
        timeline, details = self._timeline, change.details()
        operations = [each for verb in Verb for _, each in timeline.operations(address, since, verb)]
        if any(each.finished for each in operations):
            return False
        if change.action in REPLACING and self._statuses.of(address, since) is not Status.OLD:
            return False
        if details is None:
            return not operations and timeline.silence_is_proof(address, since) and not timeline.has_gap_after(since)
        values, arguments = self._values(address, refreshed), timeline.arguments(address, since) or ()
        given = [each for each in details.deltas if not each.cosmetic and (each.known or each.path[0] in arguments)]
        return bool(given and values) and all(
            each.before is not HIDDEN and value_at(values, each.path) == each.before for each in given
        )

    def _values(self, address: Address, refreshed: Change | None) -> Attributes:
        details, item = refreshed.details() if refreshed else None, self._timeline.current(address)
        if details and details.before:
            return details.before
        return self._timeline.state.attributes(item) if item else {}


def _acts(change: Change | None) -> bool:
    return change is not None and change.action is not Action.NO_OP
