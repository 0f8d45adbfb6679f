"""Which one verdict does each action of each resource get, when the evidence holds several applies?

    first apply:   aws_api_gateway_rest_api.orders is updated, and aws_api_gateway_deployment.orders is replaced.
                   The deployment's after_create action, action.aws_lambda_invoke.warm, fails.
    second apply:  terraform apply -invoke=action.aws_lambda_invoke.warm succeeds.

The first apply alone would make the action `lost`, but with the second it is `done`. `ActionJudge` gathers the facts
about each invocation, asks verdicts.py, and keeps the worst verdict for each action, resource and event.
"""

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
    reason_for,
)
from tfmend.core.firing import YES
from tfmend.core.old_or_new import NEW
from tfmend.core.replacements import ReplacementJudge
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

_WORST_FIRST = tuple(Verdict)

_Invoked = dict[Apply, list[tuple[Invocation, Call | None]]]
"""For each apply, its planned invocations, each with the call that the log shows for it."""


class _CallNames(NamedTuple):
    """What one invocation runs, under its address in the plan (`then`) and after any moves (`now`)."""

    then: ActionCall
    now: ActionCall


def has_actions(evidence: Evidence) -> bool:
    """Whether any plan, log or note in the evidence mentions an action."""
    is_noted = evidence.note is not None and bool(evidence.note.actions)
    return is_noted or any(plan.invocations or (run and run.calls) for plan, run in evidence.applies)


class ActionJudge:
    """Judges every planned action. `replaced` are the instances that the recovery or a plain plan will replace."""

    def __init__(self, evidence: Evidence, judge: ReplacementJudge | None, replaced: Collection[Address]) -> None:
        self._evidence, self._judge, self._replaced = evidence, judge, replaced
        self._timeline = judge.timeline if judge else None
        self._invoked = {
            apply: [(with_key(evidence.config, planned), call) for planned, call in invocations_of(apply)]
            for apply in evidence.applies
        }
        self._later = _LaterOutcomes(evidence, self._invoked, self._action_calls)

    def judge(self) -> list[JudgedAction]:
        """The verdicts, in the order in which the actions were to run."""
        worst: dict[object, JudgedAction] = {}
        for apply, invocations in self._invoked.items():
            for action in self._of_apply(apply, invocations):
                key = (
                    action.action_call,
                    *action.invocation[1:3],
                    action.invocation.lacks_key and action.invocation.position,
                )
                known = worst.get(key, action)
                # Once tfmend has seen an apply finished, it deletes the logs that proved it. Only `done` can be true
                # then.
                if action.verdict is Verdict.DONE or apply not in self._evidence.seen_finished:
                    worst[key] = min(action, known, key=lambda judged: _WORST_FIRST.index(judged.verdict))
        return list(self._without_repeats(sorted(worst.values(), key=self._order)))

    def _of_apply(self, apply: Apply, invocations: list[tuple[Invocation, Call | None]]) -> Iterator[JudgedAction]:
        """The verdicts on the invocations of one apply."""
        halted = set[Address]()
        has_failed = apply.run and apply.run.ending is Ending.FAILED
        last_called = {
            (planned.trigger, planned.event): place for place, (planned, call) in enumerate(invocations) if call
        }
        for place, (planned, call) in enumerate(invocations):
            if (trigger := planned.trigger) is None:
                continue  # it was run with -invoke, so the user saw how it went
            names = self._action_calls(apply, planned)
            case = self._case(apply, planned, trigger, names, call)._replace(follows_a_failure=trigger in halted)
            # A resource's actions run in turn. A later one was called, so the log may just lack this one's lines.
            if place < last_called.get((trigger, planned.event), 0):
                case = case._replace(log_is_whole=False, follows_a_failure=False)
            if call and call.outcome is Outcome.FAILED and has_failed:
                halted.add(trigger)
            elif call:
                halted.discard(trigger)
            if case.outcome is Outcome.COMPLETE or not self._has_ended(apply, trigger, names, case):
                yield self._judged(apply, trigger, names, case)

    def _judged(self, apply: Apply, trigger: Address, names: _CallNames, case: ActionCase) -> JudgedAction:
        now, config = self._timeline.address_now(trigger) if self._timeline else trigger, self._evidence.config
        block = config.block(now) if config else None
        invocation = case.invocation._replace(action=names.now.action, trigger=now)
        return JudgedAction(invocation, names.now, reason_for(case), block and block.location, apply, names.then)

    def _action_calls(self, apply: Apply, planned: Invocation) -> _CallNames:
        """What the invocation runs, then and now. An action is in the module of its resource, and moves with it."""
        config = apply.plan.config or self._evidence.config
        then = action_call_of(config, planned.action, planned.trigger)
        if self._timeline is None or planned.trigger is None:
            return _CallNames(then, then)
        trigger = self._timeline.address_now(planned.trigger)
        return _CallNames(
            then, ActionCall(structs.replace(then.action, module=trigger.module), then.caller and trigger)
        )

    def _case(
        self, apply: Apply, planned: Invocation, trigger: Address, names: _CallNames, call: Call | None
    ) -> ActionCase:
        """Gather what the rules in verdicts.py need to know about one invocation."""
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
        """Whether a plan that was made after this apply covers the resource."""
        later = self._timeline.after(apply) if self._timeline else ()
        plans = filter(None, (*(later_apply.plan for later_apply in later), self._evidence.next_plan))
        return any(plan.coverage is Coverage.WHOLE or trigger in plan.changes for plan in plans)

    def _has_ended(self, apply: Apply, trigger: Address, names: _CallNames, case: ActionCase) -> bool:
        """Whether the action no longer counts: it was accepted, or the action, its object or its change is gone."""
        evidence, timeline = self._evidence, self._timeline
        if self._later.is_accepted_since(names, apply) or is_removed(evidence.config_now, names.now.action):
            return True
        is_update = (change := apply.plan.changes.get(trigger)) and change.action is Action.UPDATE
        if is_update and self._judge and self._judge.statuses.of(trigger, apply) in NEW:
            return True  # the object that was to be updated has been replaced since
        # If the change was never made, then a newer plan decides whether the action is still to come.
        if case.progress is ChangeMade.NOT_MADE:
            is_asked = self._is_planned_again(apply, trigger)
            return is_asked and not case.in_new_plan and case.later is not Outcome.COMPLETE
        event = case.invocation.event
        is_of_a_destroy = event is not None and VERBS.get(event) is Verb.DELETE
        return bool(
            timeline and case.progress is ChangeMade.MADE and not is_of_a_destroy and not timeline.current(trigger)
        )

    def _without_repeats(self, actions: list[JudgedAction]) -> Iterator[JudgedAction]:
        """Turn a lost action into a pending one if the next plan is sure to run it anyway, for another resource.

        It stays lost if an earlier action of its own resource is lost, since the two would then run out of order.
        """
        coming = {action.action_call for action in actions if self._is_sure_to_run(action)}
        waiting: set[Address | None] = set()
        for action in actions:
            if (
                action.verdict is Verdict.LOST
                and action.action_call in coming
                and action.invocation.trigger not in waiting
            ):
                action = action._replace(reason=ActionReason.RUNS_FOR_ANOTHER)
            elif action.verdict is Verdict.LOST:
                waiting.add(action.invocation.trigger)
            yield action

    def _is_sure_to_run(self, action: JudgedAction) -> bool:
        trigger = action.invocation.trigger
        if self._judge and action.reason is ActionReason.CHANGE_TO_COME and trigger and not action.invocation.lacks_key:
            predicted = self._judge.next_plan.predicted_change(trigger)
            return YES in (predicted.create, predicted.replace, predicted.update)
        return action.reason is ActionReason.CREATED_AGAIN and not action.invocation.lacks_key

    def _order(self, action: JudgedAction) -> tuple[object, ...]:
        """The sort key that puts a resource's actions after those of the resources that it depends on.

        The state lists indirect dependencies too, so a dependent always has the longer list.
        """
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
        """The actions in the plan from --next-plan. None without that plan."""
        plan, config = self._evidence.next_plan, self._evidence.config
        return (
            None if plan is None else {action_call_of(config, *invocation[:2]) for invocation in plan.invocations or ()}
        )


class _LaterOutcomes:
    """What the applies after a given one, and tfmend's store, show of an action."""

    def __init__(
        self, evidence: Evidence, invoked: _Invoked, names_of: Callable[[Apply, Invocation], _CallNames]
    ) -> None:
        self._evidence = evidence
        self._following: dict[Apply, dict[ActionCall, set[Outcome]]] = {}
        seen: dict[ActionCall, set[Outcome]] = {}
        for apply, invocations in reversed(invoked.items()):
            self._following[apply], seen = seen, dict(seen)
            unlogged = None if apply.has_whole_log else Outcome.BEGAN
            for planned, call in invocations:
                if outcome := call.outcome if call else Outcome.COMPLETE if apply.ran_all_actions else unlogged:
                    action_call = names_of(apply, planned).now
                    seen[action_call] = {*seen.get(action_call, ()), outcome}

    def outcome(self, names: _CallNames, since: Apply) -> Outcome | None:
        """COMPLETE if the action has run since that apply, BEGAN if it may have, and otherwise None."""
        outcomes = {outcome for name in names for outcome in self._following[since].get(name, ())}
        outcomes.update(self._by_the_record(names, since))
        return next((outcome for outcome in (Outcome.COMPLETE, Outcome.BEGAN) if outcome in outcomes), None)

    def is_accepted_since(self, names: _CallNames, since: Apply) -> bool:
        return any(
            recorded.recorded_as is RecordedAs.ACCEPTED and self._covers(recorded, since)
            for recorded in self._recorded_work(names)
        )

    def _recorded_work(self, names: _CallNames) -> Iterator[RecordedWork]:
        return filter(None, (self._evidence.recorded_actions.get(str(name)) for name in names))

    def _by_the_record(self, names: _CallNames, since: Apply) -> Iterator[Outcome]:
        state = self._evidence.state
        for recorded in (
            record for record in self._recorded_work(names) if record.recorded_as is not RecordedAs.ACCEPTED
        ):
            if self._covers(recorded, since):
                yield Outcome.COMPLETE if recorded.recorded_as is RecordedAs.INVOKED else Outcome.BEGAN
            elif state and since.plan.serial is None and recorded.serial == state.serial:
                # The record may be about this apply after all: a log that was downloaded again looks newer than it is.
                yield Outcome.BEGAN

    def _covers(self, recorded: RecordedWork, since: Apply) -> bool:
        """Whether the record was made after that apply, and so is about what that apply lost."""
        plan, state = since.plan, self._evidence.state
        if plan.serial is not None and recorded.serial is not None and plan.serial != recorded.serial:
            return plan.serial < recorded.serial
        # A plan can be made before a record and applied after it. So the record names the applies that it is about.
        if recorded.runs is not None and plan.lists_no_ops and not since.names().isdisjoint(recorded.runs):
            return True
        if recorded.runs is not None and plan.serial is not None:
            return False
        if (moment := plan.made_at or plan.saved_at) is None:  # a plan that was read from a pipe has no time
            return state is not None and recorded.serial == state.serial
        return moment < recorded.time
