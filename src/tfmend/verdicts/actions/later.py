"""What later runs, and tfmend's receipts, show of an action."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfmend.evidence.invocations import Call, Callee, Invocation, Outcome
from tfmend.timeline.records import Attempt, Evidence, Receipt, ReceiptKind

Invoked = dict[Attempt, list[tuple[Invocation, Call | None]]]


class Names(NamedTuple):
    """One invocation's callee, before and after any moves."""

    then: Callee
    now: Callee


class Later:
    def __init__(self, evidence: Evidence, invoked: Invoked, names_of: Callable[[Attempt, Invocation], Names]) -> None:
        self._evidence = evidence
        self._following: dict[Attempt, dict[Callee, set[Outcome]]] = {}
        seen: dict[Callee, set[Outcome]] = {}
        for attempt, own in reversed(invoked.items()):
            self._following[attempt], seen = seen, dict(seen)
            unlogged = None if attempt.has_whole_log else Outcome.BEGAN
            for planned, call in own:
                if outcome := call.outcome if call else Outcome.COMPLETE if attempt.ran_all_actions else unlogged:
                    callee = names_of(attempt, planned).now
                    seen[callee] = {*seen.get(callee, ()), outcome}

    def outcome(self, names: Names, since: Attempt) -> Outcome | None:
        found = {each for name in names for each in self._following[since].get(name, ())}
        found.update(self._by_receipt(names, since))
        return next((each for each in (Outcome.COMPLETE, Outcome.BEGAN) if each in found), None)

    def is_forgiven(self, names: Names, since: Attempt) -> bool:
        return any(
            each.settlement is ReceiptKind.FORGIVEN and self._covers(each, since) for each in self._receipts(names)
        )

    def _receipts(self, names: Names) -> Iterator[Receipt]:
        return filter(None, (self._evidence.action_receipts.get(str(each)) for each in names))

    def _by_receipt(self, names: Names, since: Attempt) -> Iterator[Outcome]:
        state = self._evidence.state
        for receipt in (each for each in self._receipts(names) if each.settlement is not ReceiptKind.FORGIVEN):
            if self._covers(receipt, since):
                yield Outcome.COMPLETE if receipt.settlement is ReceiptKind.INVOKED else Outcome.BEGAN
            elif state and since.plan.serial is None and receipt.serial == state.serial:
                yield Outcome.BEGAN  # a log that was fetched again looks newer than the receipt

    def _covers(self, receipt: Receipt, since: Attempt) -> bool:
        plan, state = since.plan, self._evidence.state
        if plan.serial is not None and receipt.serial is not None and plan.serial != receipt.serial:
            return plan.serial < receipt.serial
        # A plan can be made before a receipt and applied after it, so its time says nothing of its run's.
        if receipt.runs is not None and plan.lists_no_ops and not since.names().isdisjoint(receipt.runs):
            return True
        if receipt.runs is not None and plan.serial is not None:
            return False
        if (moment := plan.made_at or plan.saved_at) is None:  # a pipe has no time
            return state is not None and receipt.serial == state.serial
        return moment < receipt.time
