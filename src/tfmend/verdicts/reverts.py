"""Debts whose trigger has not changed yet, and those that lapse because in the end it never did."""

from tfmend.address import Address
from tfmend.evidence.identity import Attributes
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.evidence.values import HIDDEN, value_at
from tfmend.triggers.graph import Trigger
from tfmend.verdicts.debts import Debt
from tfmend.verdicts.history import History
from tfmend.verdicts.old_or_new import Status, Statuses


class Reverts:
    def __init__(self, history: History, statuses: Statuses) -> None:
        self._history, self._statuses = history, statuses
        self._known: dict[tuple[int, bool], set[Address]] = {}
        whole = (index for index, (plan, _) in enumerate(history.attempts) if plan.coverage is Coverage.WHOLE)
        self._last_whole = max(whole, default=-1)

    def has_not_fired(self, debt: Debt) -> bool:
        return debt.address in self._unchanged(debt.attempt, unwanted=False)

    def has_lapsed(self, debt: Debt) -> bool:
        """Whether a later whole plan no longer wants the change behind it."""
        return self._later_plan(debt.attempt) is not None and debt.address in self._unchanged(
            debt.attempt, unwanted=True
        )

    def _later_plan(self, since: int) -> Plan | None:
        history = self._history
        return history.evidence.next_plan or (
            history.attempts[self._last_whole].plan if self._last_whole > since else None
        )

    def _unchanged(self, since: int, unwanted: bool) -> set[Address]:
        """Instances whose own change in that plan had no effect, and those that only they triggered."""
        if (since, unwanted) in self._known:
            return self._known[since, unwanted]
        graph, changes = self._history.graph, self._history.attempts[since].plan.changes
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
        change = self._history.attempts[since].plan.changes.get(address)
        if change is None or change.reason is Reason.TRIGGERED:
            return fired - {None} == {False} and self._statuses.of(address, since) in (Status.OLD, Status.UNSURE)
        if change.action is not Action.UPDATE and change.reason is not Reason.CANNOT_UPDATE:
            return False
        later = self._later_plan(since) if unwanted else None
        now = later.changes.get(self._history.address_now(address)) if later else None
        return not _acts(now) and self._had_no_effect(address, since, change, now)

    def _had_no_effect(self, address: Address, since: int, change: Change, refreshed: Change | None) -> bool:
        """A later no-op alone is not enough: its refresh may have found the change made."""
        history, details = self._history, change.details()
        verbs = (Verb.UPDATE, Verb.CREATE, Verb.DELETE)
        if details is None or any(
            each.finished for verb in verbs for _, each in history.operations(address, since, verb)
        ):
            return False
        if change.action in REPLACING and self._statuses.of(address, since) is not Status.OLD:
            return False
        values, arguments = self._values(address, refreshed), history.arguments(address, since) or ()
        given = [each for each in details.deltas if not each.cosmetic and (each.known or each.path[0] in arguments)]
        return bool(given and values) and all(
            each.before is not HIDDEN and value_at(values, each.path) == each.before for each in given
        )

    def _values(self, address: Address, refreshed: Change | None) -> Attributes:
        details, item = refreshed.details() if refreshed else None, self._history.current(address)
        if details and details.before:
            return details.before
        return self._history.state.attributes(item) if item else {}


def _acts(change: Change | None) -> bool:
    return change is not None and change.action is not Action.NO_OP
