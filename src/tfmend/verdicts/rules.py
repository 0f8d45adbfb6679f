"""From debts, history and forecast to one verdict for each owed instance."""

from collections.abc import Iterable, Iterator

from tfmend.address import Address
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.log.model import Ending
from tfmend.evidence.plan.model import CREATING, REMOVING, Action, Coverage
from tfmend.triggers.firing import MAYBE, YES
from tfmend.verdicts.debts import Debt, Origin
from tfmend.verdicts.findings import Replacement, Verdict
from tfmend.verdicts.history import History
from tfmend.verdicts.next_plan import Forecast
from tfmend.verdicts.old_or_new import Fate, Fates
from tfmend.verdicts.reverts import withdrawn

_Ruling = tuple[Verdict, str, str | None]  # verdict, reason, what would settle it

_NEXT_PLAN = "Make a plain plan and pass it with --next-plan. Replacing it is right either way."
_LOOK = "Pass the whole log of every run with --log, or check whether the object was created after the apply began."
_WHY_OLD = {
    Origin.REQUESTED: "The plan's -replace was not carried out",
    Origin.DROPPED: "The engine dropped its replacement from the plan (the -replace race)",
}


class Judge:
    def __init__(self, history: History) -> None:
        self._history, self._evidence = history, history.evidence
        self._fates = Fates(history)
        self._withdrawn = [withdrawn(history, self._fates, since) for since in range(len(history.attempts))]
        self._forecast = Forecast(history, self._fates)

    def replacements(self, debts: Iterable[Debt]) -> Iterator[Replacement]:
        """`debts` is oldest first."""
        standing: dict[Address, list[Debt]] = {}
        for debt in debts:
            if not self._is_cancelled(debt):
                standing.setdefault(self._history.address_now(debt.address), []).append(debt)
        config = self._evidence.config
        for address, own in standing.items():
            # The newest sure debt takes in the older ones. A doubtful one counts once that is paid.
            debt = next((each for each in reversed(own) if each.certain), own[-1])
            verdict, reason, to_settle = self._rule(debt)
            if verdict is Verdict.DONE and debt is not own[-1]:
                debt = own[-1]
                verdict, reason, to_settle = self._rule(debt)
            triggers = debt.triggers or next((each.triggers for each in reversed(own) if each.triggers), ())
            block = config.block(address) if config else None
            yield Replacement(address, verdict, triggers, reason, block.trigger_location if block else None, to_settle)

    def _is_cancelled(self, debt: Debt) -> bool:
        address = debt.address
        receipt = self._evidence.receipts.get(address)
        if (
            receipt
            and receipt.settlement is Settlement.FORGIVEN
            and receipt.covers(self._evidence.attempts[debt.attempt].plan)
        ):
            return True
        if (
            not debt.certain
            and debt.origin is Origin.LEFT_OUT
            and self._fates.of(address, debt.attempt) in (Fate.ABSENT, Fate.TAINTED)
        ):
            return True  # owed or not, a plain plan makes it anew
        if self._is_removed(address, debt.attempt):
            return True
        return address in self._withdrawn[debt.attempt]

    def _is_removed(self, address: Address, since: int) -> bool:
        """Whether it has been taken out of the configuration."""
        if self._next_action(address) in REMOVING:
            return True
        later = [plan.changes[address] for plan, _ in self._history.attempts[since + 1 :] if address in plan.changes]
        return bool(later) and later[-1].action in REMOVING and self._history.current(address) is None

    def _rule(self, debt: Debt) -> _Ruling:
        address = debt.address
        if debt.origin is Origin.UNRECOGNISED:
            return Verdict.UNKNOWN, "The plan has an action for it that this tfmend does not know.", "Upgrade tfmend."
        fate = self._fates.of(address, debt.attempt)
        if fate.is_new:
            return Verdict.DONE, f"{fate.value}.", None
        if fate in (Fate.ABSENT, Fate.TAINTED):
            does = "creates" if fate is Fate.ABSENT else "replaces"
            return Verdict.PENDING, f"{fate.value}, so a plain plan {does} it.", None
        if fate is Fate.MISSPELT:
            return Verdict.UNKNOWN, f"{fate.value}.", "Pass the saved plan with --plan."
        next_action = self._next_action(address)
        if fate is Fate.UNSURE:
            if next_action is Action.CREATE:
                return Verdict.PENDING, "The new plan found it gone, and creates it.", None
            moot = "The new plan replaces it either way, so no -replace is needed." if next_action in CREATING else None
            return Verdict.UNKNOWN, f"{fate.value}.", moot or _LOOK
        if not debt.certain:
            reason = "Its trigger changed, but the evidence does not show whether that fired this reference."
            return (
                Verdict.UNKNOWN,
                reason,
                "Pass the saved plan with --plan, or check whether what it refers to changed.",
            )
        return self._rule_on_old(debt, fate, next_action)

    def _rule_on_old(self, debt: Debt, fate: Fate, next_action: Action | None) -> _Ruling:
        address = debt.address
        old = _WHY_OLD.get(debt.origin, fate.value)
        if debt.origin is Origin.LEFT_OUT and self._evidence.attempts[debt.attempt].plan.coverage is Coverage.TARGETED:
            old = "Targeting kept it out of the plan in which its trigger fired"
        if next_action in CREATING:
            return Verdict.PENDING, f"{old}, and the new plan replaces it.", None
        if next_action:
            return Verdict.LOST, f"{old}, and the new plan leaves it alone.", None
        again, trigger = self._forecast.triggered_again(address)
        own = self._forecast.outlook(address)
        if again is YES:
            return Verdict.PENDING, f"{old}, but {trigger} will fire again.", None
        if own.replace is YES:
            return Verdict.PENDING, f"{old}, but {own.why}.", None
        if again is MAYBE and trigger:
            why = self._forecast.outlook(trigger).why or "that depends on its own triggers"
            return Verdict.AT_RISK, f"{old}, and {trigger} may not fire again: {why}.", _NEXT_PLAN
        if own.replace is MAYBE or own.may_be_gone:
            return Verdict.AT_RISK, f"{old}, and a plain plan may leave it: {own.why}.", _NEXT_PLAN
        plan, run = self._evidence.attempts[-1]
        if plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT) and not (run and run.ending is Ending.COMPLETE):
            planned = (self._history.latest(each) for each in (address, *debt.triggers[:1]))
            if not any(each and each.change.forced is not None for each in planned):
                return Verdict.AT_RISK, f"{old}, and no whole plan shows what else was to change.", _NEXT_PLAN
        if self._history.all_applied or debt.triggers or debt.origin is Origin.REQUESTED:
            return Verdict.LOST, f"{old}, and no trigger will fire again.", None
        return Verdict.AT_RISK, f"{old}, and the evidence does not show its trigger.", _NEXT_PLAN

    def _next_action(self, address: Address) -> Action | None:
        plan = self._evidence.next_plan
        change = plan.changes.get(self._history.address_now(address)) if plan else None
        return change.action if change and change.action is not Action.UNRECOGNISED else None
