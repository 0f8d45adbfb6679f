"""One verdict for each owed instance, out of all the debts that it has."""

from collections.abc import Iterable, Iterator

from tfmend.address import Address
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.plan.model import REMOVING, Action
from tfmend.verdicts.debts import LEFT_OUT, Debt
from tfmend.verdicts.findings import Replacement
from tfmend.verdicts.history import History
from tfmend.verdicts.next_plan import NextPlan
from tfmend.verdicts.old_or_new import Status, Statuses
from tfmend.verdicts.reverts import reverted
from tfmend.verdicts.rules import Case, Verdict, rule_on


class Replacements:
    def __init__(self, history: History) -> None:
        self._history, self._evidence = history, history.evidence
        self._statuses = Statuses(history)
        self._next_plan = NextPlan(history, self._statuses)
        self._reverted: dict[int, set[Address]] = {}
        self._removed_in = {
            address: index if change.action in REMOVING else -1
            for index, (plan, _) in enumerate(history.attempts[1:], 1)
            for address, change in plan.changes.items()
        }

    def of(self, debts: Iterable[Debt]) -> Iterator[Replacement]:
        """`debts` is oldest first."""
        by_address: dict[Address, list[Debt]] = {}
        for debt in debts:
            by_address.setdefault(self._history.address_now(debt.address), []).append(debt)
        for address, own in by_address.items():
            if standing := self._standing(own):
                yield self._replacement(address, standing)

    def _standing(self, debts: list[Debt]) -> list[Debt]:
        """Newest first, and only as far back as the first sure one, which takes in those before it."""
        found = []
        for debt in reversed(debts):
            if not self._has_ended(debt):
                found.append(debt)
                if debt.certain and debt.triggers:
                    break
        return found

    def _replacement(self, address: Address, debts: list[Debt]) -> Replacement:
        case = self._case(next((each for each in debts if each.certain), debts[0]))
        ruling = rule_on(case)
        if ruling.verdict is Verdict.DONE and case.debt is not debts[0]:  # a doubtful one counts once that is paid
            case = self._case(debts[0])
            ruling = rule_on(case)
        triggers = case.debt.triggers or next((each.triggers for each in debts if each.triggers), ())
        config = self._evidence.config
        block = config.block(address) if config else None
        return Replacement(address, ruling, case.debt, case.status, triggers, block.trigger_location if block else None)

    def _case(self, debt: Debt) -> Case:
        status = self._statuses.of(debt.address, debt.attempt)
        return Case(debt, status, self._next_action(debt.address), self._history, self._next_plan)

    def _has_ended(self, debt: Debt) -> bool:
        return self._is_forgiven(debt) or self._is_moot(debt) or self._is_removed(debt) or self._is_reverted(debt)

    def _is_forgiven(self, debt: Debt) -> bool:
        return self._history.receipt(debt.address, debt.attempt, Settlement.FORGIVEN) is not None

    def _is_moot(self, debt: Debt) -> bool:
        """Owed or not, a plain plan makes it anew."""
        if debt.certain or debt.origin not in LEFT_OUT:
            return False
        return self._statuses.of(debt.address, debt.attempt) in (Status.ABSENT, Status.TAINTED)

    def _is_removed(self, debt: Debt) -> bool:
        """Whether it has been taken out of the configuration."""
        if self._next_action(debt.address) in REMOVING:
            return True
        return self._removed_in.get(debt.address, -1) > debt.attempt and self._history.current(debt.address) is None

    def _is_reverted(self, debt: Debt) -> bool:
        if debt.attempt not in self._reverted:
            self._reverted[debt.attempt] = reverted(self._history, self._statuses, debt.attempt)
        return debt.address in self._reverted[debt.attempt]

    def _next_action(self, address: Address) -> Action | None:
        plan = self._evidence.next_plan
        change = plan.changes.get(self._history.address_now(address)) if plan else None
        return change.action if change and change.action is not Action.UNRECOGNISED else None
