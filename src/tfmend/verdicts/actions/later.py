"""What later runs, and tfmend's receipts, show of an action."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tfmend.evidence.invocations import Call, Callee, Invocation, Outcome
from tfmend.timeline.build import has_whole_log
from tfmend.timeline.records import Evidence, Receipt, ReceiptKind

Invoked = Sequence[Sequence[tuple[Invocation, Call | None]]]
"""By attempt."""


class Names(NamedTuple):
    """Of one invocation's callee, before and after any moves."""

    then: Callee
    now: Callee


class Later:
    def __init__(self, evidence: Evidence, invoked: Invoked, names_of: Callable[[int, Invocation], Names]) -> None:
        self._evidence = evidence
        self._last: dict[tuple[Callee, Outcome], int] = {}
        for number, (attempt, own) in enumerate(zip(evidence.attempts, invoked, strict=True)):
            unlogged = None if has_whole_log(attempt) else Outcome.BEGAN
            for planned, call in own:
                if outcome := call.outcome if call else Outcome.COMPLETE if attempt.ran_all_actions else unlogged:
                    self._last[names_of(number, planned).now, outcome] = number

    def outcome(self, names: Names, since: int) -> Outcome | None:
        found = {each for each in Outcome for name in names if self._last.get((name, each), -1) > since}
        found.update(self._by_receipt(names, since))
        return next((each for each in (Outcome.COMPLETE, Outcome.BEGAN) if each in found), None)

    def is_forgiven(self, names: Names, since: int) -> bool:
        return any(
            each.settlement is ReceiptKind.FORGIVEN and self._covers(each, since) for each in self._receipts(names)
        )

    def _receipts(self, names: Names) -> Iterator[Receipt]:
        return filter(None, (self._evidence.action_receipts.get(str(each)) for each in names))

    def _by_receipt(self, names: Names, since: int) -> Iterator[Outcome]:
        state = self._evidence.state
        for receipt in (each for each in self._receipts(names) if each.settlement is not ReceiptKind.FORGIVEN):
            if self._covers(receipt, since):
                yield Outcome.COMPLETE if receipt.settlement is ReceiptKind.INVOKED else Outcome.BEGAN
            elif state and self._evidence.attempts[since].plan.serial is None and receipt.serial == state.serial:
                yield Outcome.BEGAN  # a log that was fetched again looks newer than the receipt

    def _covers(self, receipt: Receipt, since: int) -> bool:
        attempt, state = self._evidence.attempts[since], self._evidence.state
        plan = attempt.plan
        if plan.serial is not None and receipt.serial is not None and plan.serial != receipt.serial:
            return plan.serial < receipt.serial
        # A plan can be made before a receipt and applied after it, so its time says nothing of its run's.
        if receipt.runs is not None and plan.lists_no_ops and not attempt.names().isdisjoint(receipt.runs):
            return True
        if receipt.runs is not None and plan.serial is not None:
            return False
        if (moment := plan.made_at or plan.saved_at) is None:  # a pipe has no time
            return state is not None and receipt.serial == state.serial
        return moment < receipt.time
