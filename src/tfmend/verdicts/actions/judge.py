"""One verdict for each action of each resource, out of all the plans that held it."""

from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.config.actions import callee_of, is_removed, with_key
from tfmend.evidence.invocations import Call, Callee, Invocation, Outcome
from tfmend.evidence.log.model import Ending, Verb
from tfmend.evidence.plan.model import Action, Coverage
from tfmend.timeline.approved import Approved, Record
from tfmend.timeline.calls import VERBS, invocations_of
from tfmend.timeline.progress import progress_of
from tfmend.timeline.records import Attempt, Evidence
from tfmend.triggers.firing import YES
from tfmend.verdicts.actions.change import ChangeMade, change_made, has_changed_unseen
from tfmend.verdicts.actions.later import Later, Names
from tfmend.verdicts.actions.model import ActionReason, JudgedAction
from tfmend.verdicts.actions.rules import ActionCase, rule_on
from tfmend.verdicts.old_or_new import NEW
from tfmend.verdicts.replacements import Replacements
from tfmend.verdicts.rules import Verdict

_WORST_FIRST = tuple(Verdict)


def has_actions(evidence: Evidence) -> bool:
    is_noted = evidence.note is not None and bool(evidence.note.actions)
    return is_noted or any(plan.invocations or (run and run.calls) for plan, run in evidence.attempts)


class Actions:
    """The judge of every planned action. `replaced` is what the recovery or a plain plan replaces."""

    def __init__(self, evidence: Evidence, judge: Replacements | None, replaced: Collection[Address]) -> None:
        self._evidence, self._judge, self._replaced = evidence, judge, replaced
        self._timeline = judge.timeline if judge else None
        self._invoked = {
            each: [(with_key(evidence.config, planned), call) for planned, call in invocations_of(each)]
            for each in evidence.attempts
        }
        self._later = Later(evidence, self._invoked, self._callees)

    def judge(self) -> list[JudgedAction]:
        """The verdicts, in the order in which the actions were to run."""
        found: dict[object, JudgedAction] = {}
        for attempt, own in self._invoked.items():
            for action in self._of_attempt(attempt, own):
                key = action.callee, *action.invocation[1:3], action.invocation.lacks_key and action.invocation.position
                known = found.get(key, action)
                # tfmend has seen the end of a settled run, and has deleted the logs that showed it.
                if action.verdict is Verdict.DONE or attempt not in self._evidence.settled:
                    found[key] = min(action, known, key=lambda each: _WORST_FIRST.index(each.verdict))
        return list(self._without_repeats(sorted(found.values(), key=self._order)))

    def _of_attempt(self, attempt: Attempt, own: list[tuple[Invocation, Call | None]]) -> Iterator[JudgedAction]:
        halted = set[Address]()
        has_failed = attempt.run and attempt.run.ending is Ending.FAILED
        last_called = {(planned.trigger, planned.event): place for place, (planned, call) in enumerate(own) if call}
        for place, (planned, call) in enumerate(own):
            if (trigger := planned.trigger) is None:
                continue  # whoever asked for it saw how it went
            names = self._callees(attempt, planned)
            case = self._case(attempt, planned, trigger, names, call)._replace(follows_a_failure=trigger in halted)
            if place < last_called.get((trigger, planned.event), 0):  # they run in turn, so it has had its own
                case = case._replace(log_is_whole=False, follows_a_failure=False)
            if call and call.outcome is Outcome.FAILED and has_failed:
                halted.add(trigger)
            elif call:
                halted.discard(trigger)
            if case.outcome is Outcome.COMPLETE or not self._has_ended(attempt, trigger, names, case):
                yield self._judged(attempt, trigger, names, case)

    def _judged(self, attempt: Attempt, trigger: Address, names: Names, case: ActionCase) -> JudgedAction:
        now, config = self._timeline.address_now(trigger) if self._timeline else trigger, self._evidence.config
        block = config.block(now) if config else None
        invocation = case.invocation._replace(action=names.now.action, trigger=now)
        return JudgedAction(invocation, names.now, rule_on(case), block and block.location, attempt, names.then)

    def _callees(self, attempt: Attempt, planned: Invocation) -> Names:
        """Its callee, then and now. An action is in its triggering resource's module, and moves with that."""
        config = attempt.plan.config or self._evidence.config
        then = callee_of(config, planned.action, planned.trigger)
        if self._timeline is None or planned.trigger is None:
            return Names(then, then)
        trigger = self._timeline.address_now(planned.trigger)
        return Names(then, Callee(structs.replace(then.action, module=trigger.module), then.caller and trigger))

    def _case(
        self, attempt: Attempt, planned: Invocation, trigger: Address, names: Names, call: Call | None
    ) -> ActionCase:
        outcome = call.outcome if call else Outcome.COMPLETE if attempt.ran_all_actions else None
        case = ActionCase(planned, outcome, self._later.outcome(names, attempt), None, attempt.has_whole_log)
        if (judge := self._judge) is None or outcome is Outcome.COMPLETE:
            return case
        timeline = judge.timeline
        change, item = attempt.plan.changes.get(trigger), timeline.current(trigger)
        usual = Verb.UPDATE if change and change.action is Action.UPDATE else Verb.CREATE
        verb = VERBS.get(planned.event, usual) if planned.event else usual
        progress = change_made(progress_of(attempt, trigger), verb, timeline, judge.statuses)
        now = timeline.address_now(trigger)
        return case._replace(
            progress=progress,
            is_created_again=now in self._replaced
            or bool(item and item.tainted)
            or judge.next_plan.triggered_again(now)[0] is YES,
            changed_unseen=progress is ChangeMade.MADE and has_changed_unseen(trigger, attempt, timeline, self._record),
            in_new_plan=None if self._in_new_plan is None else names.now in self._in_new_plan,
        )

    def _is_planned_again(self, attempt: Attempt, trigger: Address) -> bool:
        later = self._timeline.after(attempt) if self._timeline else ()
        plans = filter(None, (*(each.plan for each in later), self._evidence.next_plan))
        return any(each.coverage is Coverage.WHOLE or trigger in each.changes for each in plans)

    def _has_ended(self, attempt: Attempt, trigger: Address, names: Names, case: ActionCase) -> bool:
        evidence, timeline = self._evidence, self._timeline
        if self._later.is_forgiven(names, attempt) or is_removed(evidence.config_now, names.now.action):
            return True
        is_update = (change := attempt.plan.changes.get(trigger)) and change.action is Action.UPDATE
        if is_update and self._judge and self._judge.statuses.of(trigger, attempt) in NEW:
            return True  # it was for an object that is gone
        if case.progress is ChangeMade.NOT_MADE:  # then a newer plan says what is still to come
            is_asked = self._is_planned_again(attempt, trigger)
            return is_asked and not case.in_new_plan and case.later is not Outcome.COMPLETE
        event = case.invocation.event
        is_of_a_destroy = event is not None and VERBS.get(event) is Verb.DELETE
        return bool(
            timeline and case.progress is ChangeMade.MADE and not is_of_a_destroy and not timeline.current(trigger)
        )

    def _without_repeats(self, actions: list[JudgedAction]) -> Iterator[JudgedAction]:
        """The actions, with one that runs anyway left to that, unless it would overtake a lost one."""
        coming = {each.callee for each in actions if self._is_sure_to_run(each)}
        waiting: set[Address | None] = set()
        for each in actions:
            if each.verdict is Verdict.LOST and each.callee in coming and each.invocation.trigger not in waiting:
                each = each._replace(reason=ActionReason.RUNS_FOR_ANOTHER)
            elif each.verdict is Verdict.LOST:
                waiting.add(each.invocation.trigger)
            yield each

    def _is_sure_to_run(self, action: JudgedAction) -> bool:
        trigger = action.invocation.trigger
        if self._judge and action.reason is ActionReason.CHANGE_TO_COME and trigger and not action.invocation.lacks_key:
            outlook = self._judge.next_plan.outlook(trigger)
            return YES in (outlook.create, outlook.replace, outlook.update)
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
    def _in_new_plan(self) -> set[Callee] | None:
        plan, config = self._evidence.next_plan, self._evidence.config
        return None if plan is None else {callee_of(config, *each[:2]) for each in plan.invocations or ()}
