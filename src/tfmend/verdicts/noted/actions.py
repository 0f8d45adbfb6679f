"""The actions that the note lists: has one run since?"""

from collections.abc import Collection, Sequence

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.config.actions import callee_of, is_removed
from tfmend.evidence.invocations import Callee, Event, Outcome
from tfmend.evidence.note import NotedAction
from tfmend.timeline.records import ReceiptKind
from tfmend.verdicts.actions.model import ActionReason, JudgedAction
from tfmend.verdicts.noted.since import SinceTheNote


class NotedActions(SinceTheNote):
    def judge(self, found: Sequence[JudgedAction], replaced: Collection[Address]) -> list[JudgedAction]:
        """The runs' verdicts on actions, and the note's. `replaced` are the instances that will be created again."""
        items = list(map(self._after_moves, self._note.actions))
        listed = {item.callee for item in items}
        logged = [
            action for action in found if action.attempt and action.attempt.run and not action.attempt.run.is_from_note
        ]
        kept = [
            action
            for action in found
            if not (action.verdict.needs_attention and self._knows(action.attempt))
            or (action in logged and not listed.isdisjoint((action.callee, action.as_planned)))
        ]
        judged = {
            name
            for action in kept
            if action in logged and self._knows(action.attempt)
            for name in (action.callee, action.as_planned)
        }
        planned = {action.as_planned: action for action in found if self._knows(action.attempt)}
        for item in (item for item in items if item.callee not in judged):
            if reason := self._action_reason(item, replaced):
                block = self._evidence.block_now(item.invocation.trigger) if item.invocation.trigger else None
                alone = JudgedAction(
                    item.invocation, item.callee, reason, block.location if block else None, None, item.callee
                )
                kept = [action for action in kept if action is not planned.get(item.callee)]
                kept.append(planned.get(item.callee, alone)._replace(reason=reason))
        return kept

    def _after_moves(self, item: NotedAction) -> NotedAction:
        """An action follows its resource into a renamed module."""
        then = item.invocation.trigger
        if then is None or (now := self._address_now(then, "")) == then:
            return item
        action = structs.replace(item.callee.action, module=now.module)
        invocation = item.invocation._replace(action=action, trigger=now)
        return NotedAction(invocation, Callee(action, item.callee.caller and now), item.verdict)

    def _action_reason(self, item: NotedAction, replaced: Collection[Address]) -> ActionReason | None:
        evidence, trigger = self._evidence, item.invocation.trigger
        receipt = evidence.action_receipts.get(str(item.callee))
        settlement = receipt.settlement if receipt and self._is_since_the_note(receipt) else None
        is_gone = (
            trigger is not None
            and item.invocation.event is not Event.AFTER_DESTROY
            and not self._timeline.current(trigger)
        )
        if settlement is ReceiptKind.FORGIVEN or is_gone or is_removed(evidence.config_now, item.callee.action):
            return None
        calls = (call for attempt in self._later if attempt.run for call in attempt.run.calls)
        outcomes = {call.outcome for call in calls if callee_of(evidence.config, *call[:2]) == item.callee}
        if settlement is ReceiptKind.INVOKED or Outcome.COMPLETE in outcomes:
            return ActionReason.RAN_LATER
        if item.invocation.event is Event.AFTER_CREATE and trigger in replaced:
            return ActionReason.CREATED_AGAIN
        if item.verdict == "unknown":
            return ActionReason.NOTED_AS_UNKNOWN
        if settlement or Outcome.BEGAN in outcomes or not self._timeline.note_is_current:
            return ActionReason.MAY_HAVE_RUN_LATER
        return ActionReason.NOTED_AS_LOST
