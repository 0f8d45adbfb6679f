"""One verdict for each action of each resource, out of all the plans that held it."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from tfmend.core.actions.verdicts import (
    ActionCase,
    ActionReason,
    ChangeMade,
    JudgedAction,
    change_made,
    has_changed_with_no_log,
    rule_on,
)
from tfmend.core.firing import YES
from tfmend.core.old_or_new import NEW
from tfmend.core.replacements import Replacements
from tfmend.core.verdicts import Verdict
from tfmend.read.actions import ActionCall, Call, Invocation, Outcome
from tfmend.read.address import Address
from tfmend.read.config.actions import action_call_of, is_removed, with_key
from tfmend.read.log.run import Ending, Verb
from tfmend.read.plan.plan import Action, Coverage
from tfmend.runs.approved import Approved, Record
from tfmend.runs.evidence import Apply, Evidence, RecordedAs, RecordedWork
from tfmend.runs.pairing import VERBS, invocations_of
from tfmend.runs.progress import progress_of

# MERGED: What later runs, and tfmend's receipts, show of an action.

Invoked = dict[Apply, list[tuple[Invocation, Call | None]]]


class Names(NamedTuple):
    """One invocation's callee, before and after any moves."""

    then: ActionCall
    now: ActionCall


class Later:
    def __init__(self, evidence: Evidence, invoked: Invoked, names_of: Callable[[Apply, Invocation], Names]) -> None:
        self._evidence = evidence
        self._following: dict[Apply, dict[ActionCall, set[Outcome]]] = {}
        seen: dict[ActionCall, set[Outcome]] = {}
        for apply, own in reversed(invoked.items()):
            self._following[apply], seen = seen, dict(seen)
            unlogged = None if apply.has_whole_log else Outcome.BEGAN
            for planned, call in own:
                if outcome := call.outcome if call else Outcome.COMPLETE if apply.ran_all_actions else unlogged:
                    action_call = names_of(apply, planned).now
                    seen[action_call] = {*seen.get(action_call, ()), outcome}

    def outcome(self, names: Names, since: Apply) -> Outcome | None:
        found = {each for name in names for each in self._following[since].get(name, ())}
        found.update(self._by_the_record(names, since))
        return next((each for each in (Outcome.COMPLETE, Outcome.BEGAN) if each in found), None)

    def is_accepted_since(self, names: Names, since: Apply) -> bool:
        return any(
            each.recorded_as is RecordedAs.ACCEPTED and self._covers(each, since) for each in self._recorded_work(names)
        )

    def _recorded_work(self, names: Names) -> Iterator[RecordedWork]:
        return filter(None, (self._evidence.recorded_actions.get(str(each)) for each in names))

    def _by_the_record(self, names: Names, since: Apply) -> Iterator[Outcome]:
        state = self._evidence.state
        for recorded in (each for each in self._recorded_work(names) if each.recorded_as is not RecordedAs.ACCEPTED):
            if self._covers(recorded, since):
                yield Outcome.COMPLETE if recorded.recorded_as is RecordedAs.INVOKED else Outcome.BEGAN
            elif state and since.plan.serial is None and recorded.serial == state.serial:
                yield Outcome.BEGAN  # a log that was fetched again looks newer than the receipt

    def _covers(self, recorded: RecordedWork, since: Apply) -> bool:
        plan, state = since.plan, self._evidence.state
        if plan.serial is not None and recorded.serial is not None and plan.serial != recorded.serial:
            return plan.serial < recorded.serial
        # A plan can be made before a receipt and applied after it, so its time says nothing of its run's.
        if recorded.runs is not None and plan.lists_no_ops and not since.names().isdisjoint(recorded.runs):
            return True
        if recorded.runs is not None and plan.serial is not None:
            return False
        if (moment := plan.made_at or plan.saved_at) is None:  # a pipe has no time
            return state is not None and recorded.serial == state.serial
        return moment < recorded.time


# MERGED: One verdict for each action of each resource, out of all the plans that held it.

_WORST_FIRST = tuple(Verdict)


def has_actions(evidence: Evidence) -> bool:
    is_noted = evidence.note is not None and bool(evidence.note.actions)
    return is_noted or any(plan.invocations or (run and run.calls) for plan, run in evidence.applies)


class Actions:
    """The judge of every planned action. `replaced` is what the recovery or a plain plan replaces."""

    def __init__(self, evidence: Evidence, judge: Replacements | None, replaced: Collection[Address]) -> None:
        self._evidence, self._judge, self._replaced = evidence, judge, replaced
        self._timeline = judge.timeline if judge else None
        self._invoked = {
            each: [(with_key(evidence.config, planned), call) for planned, call in invocations_of(each)]
            for each in evidence.applies
        }
        self._later = Later(evidence, self._invoked, self._action_calls)

    def judge(self) -> list[JudgedAction]:
        """The verdicts, in the order in which the actions were to run."""
        found: dict[object, JudgedAction] = {}
        for apply, own in self._invoked.items():
            for action in self._of_apply(apply, own):
                key = (
                    action.action_call,
                    *action.invocation[1:3],
                    action.invocation.lacks_key and action.invocation.position,
                )
                known = found.get(key, action)
                # tfmend has seen the end of a settled run, and has deleted the logs that showed it.
                if action.verdict is Verdict.DONE or apply not in self._evidence.seen_finished:
                    found[key] = min(action, known, key=lambda each: _WORST_FIRST.index(each.verdict))
        return list(self._without_repeats(sorted(found.values(), key=self._order)))

    def _of_apply(self, apply: Apply, own: list[tuple[Invocation, Call | None]]) -> Iterator[JudgedAction]:
        halted = set[Address]()
        has_failed = apply.run and apply.run.ending is Ending.FAILED
        last_called = {(planned.trigger, planned.event): place for place, (planned, call) in enumerate(own) if call}
        for place, (planned, call) in enumerate(own):
            if (trigger := planned.trigger) is None:
                continue  # whoever asked for it saw how it went
            names = self._action_calls(apply, planned)
            case = self._case(apply, planned, trigger, names, call)._replace(follows_a_failure=trigger in halted)
            if place < last_called.get((trigger, planned.event), 0):  # they run in turn, so it has had its own
                case = case._replace(log_is_whole=False, follows_a_failure=False)
            if call and call.outcome is Outcome.FAILED and has_failed:
                halted.add(trigger)
            elif call:
                halted.discard(trigger)
            if case.outcome is Outcome.COMPLETE or not self._has_ended(apply, trigger, names, case):
                yield self._judged(apply, trigger, names, case)

    def _judged(self, apply: Apply, trigger: Address, names: Names, case: ActionCase) -> JudgedAction:
        now, config = self._timeline.address_now(trigger) if self._timeline else trigger, self._evidence.config
        block = config.block(now) if config else None
        invocation = case.invocation._replace(action=names.now.action, trigger=now)
        return JudgedAction(invocation, names.now, rule_on(case), block and block.location, apply, names.then)

    def _action_calls(self, apply: Apply, planned: Invocation) -> Names:
        """Its callee, then and now. An action is in its triggering resource's module, and moves with that."""
        config = apply.plan.config or self._evidence.config
        then = action_call_of(config, planned.action, planned.trigger)
        if self._timeline is None or planned.trigger is None:
            return Names(then, then)
        trigger = self._timeline.address_now(planned.trigger)
        return Names(then, ActionCall(structs.replace(then.action, module=trigger.module), then.caller and trigger))

    def _case(self, apply: Apply, planned: Invocation, trigger: Address, names: Names, call: Call | None) -> ActionCase:
        outcome = call.outcome if call else Outcome.COMPLETE if apply.ran_all_actions else None
        case = ActionCase(planned, outcome, self._later.outcome(names, apply), None, apply.has_whole_log)
        if (judge := self._judge) is None or outcome is Outcome.COMPLETE:
            return case
        timeline = judge.timeline
        change, item = apply.plan.changes.get(trigger), timeline.current(trigger)
        usual = Verb.UPDATE if change and change.action is Action.UPDATE else Verb.CREATE
        verb = VERBS.get(planned.event, usual) if planned.event else usual
        progress = change_made(progress_of(apply, trigger), verb, timeline, judge.statuses)
        now = timeline.address_now(trigger)
        return case._replace(
            progress=progress,
            is_created_again=now in self._replaced
            or bool(item and item.tainted)
            or judge.next_plan.triggered_again(now)[0] is YES,
            changed_with_no_log=progress is ChangeMade.MADE
            and has_changed_with_no_log(trigger, apply, timeline, self._record),
            in_new_plan=None if self._in_new_plan is None else names.now in self._in_new_plan,
        )

    def _is_planned_again(self, apply: Apply, trigger: Address) -> bool:
        later = self._timeline.after(apply) if self._timeline else ()
        plans = filter(None, (*(each.plan for each in later), self._evidence.next_plan))
        return any(each.coverage is Coverage.WHOLE or trigger in each.changes for each in plans)

    def _has_ended(self, apply: Apply, trigger: Address, names: Names, case: ActionCase) -> bool:
        evidence, timeline = self._evidence, self._timeline
        if self._later.is_accepted_since(names, apply) or is_removed(evidence.config_now, names.now.action):
            return True
        is_update = (change := apply.plan.changes.get(trigger)) and change.action is Action.UPDATE
        if is_update and self._judge and self._judge.statuses.of(trigger, apply) in NEW:
            return True  # it was for an object that is gone
        if case.progress is ChangeMade.NOT_MADE:  # then a newer plan says what is still to come
            is_asked = self._is_planned_again(apply, trigger)
            return is_asked and not case.in_new_plan and case.later is not Outcome.COMPLETE
        event = case.invocation.event
        is_of_a_destroy = event is not None and VERBS.get(event) is Verb.DELETE
        return bool(
            timeline and case.progress is ChangeMade.MADE and not is_of_a_destroy and not timeline.current(trigger)
        )

    def _without_repeats(self, actions: list[JudgedAction]) -> Iterator[JudgedAction]:
        """The actions, with one that runs anyway left to that, unless it would overtake a lost one."""
        coming = {each.action_call for each in actions if self._is_sure_to_run(each)}
        waiting: set[Address | None] = set()
        for each in actions:
            if each.verdict is Verdict.LOST and each.action_call in coming and each.invocation.trigger not in waiting:
                each = each._replace(reason=ActionReason.RUNS_FOR_ANOTHER)
            elif each.verdict is Verdict.LOST:
                waiting.add(each.invocation.trigger)
            yield each

    def _is_sure_to_run(self, action: JudgedAction) -> bool:
        trigger = action.invocation.trigger
        if self._judge and action.reason is ActionReason.CHANGE_TO_COME and trigger and not action.invocation.lacks_key:
            predicted_change = self._judge.next_plan.predicted_change(trigger)
            return YES in (predicted_change.create, predicted_change.replace, predicted_change.update)
        return action.reason is ActionReason.CREATED_AGAIN and not action.invocation.lacks_key

    def _order(self, action: JudgedAction) -> tuple[object, ...]:
        """Its place in the order. State lists even indirect dependencies, so a dependent has the longer list."""
        trigger = action.invocation.trigger
        item = self._timeline.current(trigger) if self._timeline and trigger else None
        return (
            len(item.dependencies) if item else 0,
            trigger and trigger.sort_key(),
            action.invocation.turn,
        )

    @cached_property
    def _record(self) -> Record:
        return Approved(self._timeline).record if self._timeline else Record.NONE

    @cached_property
    def _in_new_plan(self) -> set[ActionCall] | None:
        plan, config = self._evidence.next_plan, self._evidence.config
        return None if plan is None else {action_call_of(config, *each[:2]) for each in plan.invocations or ()}
