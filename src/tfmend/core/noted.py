"""What has happened since the note was written. The judge of each kind of loss builds on this."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import structs

from tfmend.core.actions.verdicts import ActionReason, JudgedAction
from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.findings import Replacement
from tfmend.core.old_or_new import NEW, Status
from tfmend.core.replacements import Replacements
from tfmend.core.updates import Update, UpdateReason, by_fresh_plan, not_made_since
from tfmend.core.verdicts import ExplainedVerdict, Verdict, VerdictReason
from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.read.actions import ActionCall, Event, Outcome
from tfmend.read.address import Address
from tfmend.read.config.actions import action_call_of, is_removed
from tfmend.read.log.run import Verb
from tfmend.read.note import Note, NotedAction, NotedReplacement, NotedUpdate
from tfmend.read.plan.plan import REMOVING, Action, Coverage, Plan
from tfmend.runs.evidence import Apply, RecordedAs, RecordedWork
from tfmend.runs.note import id_digest
from tfmend.runs.progress import ChangeStatus, Progress, progress_of


class SinceTheNote:
    def __init__(self, note: Note, judge: Replacements) -> None:
        self._note, self._judge, self._timeline = note, judge, judge.timeline
        self._evidence, self._state = judge.timeline.evidence, judge.timeline.state
        self._later = list(filter(self._timeline.came_after_the_note, self._timeline.applies))

    def _knows(self, apply: Apply | None) -> bool:
        return apply is not None and apply.plan.digest in self._note.known_plans

    def _is_overruled(self, judged: Replacement | Update, apply: Apply | None) -> bool:
        return judged.verdict is not Verdict.DONE and self._knows(apply)

    def _address_now(self, address: Address, id_: str) -> Address:
        """Where the object is, after a `moved` block or `state mv`."""
        moves = (plan.moves for plan in (*(apply.plan for apply in self._later), self._evidence.next_plan) if plan)
        for moved in moves:
            address = moved.get(address, address)
        address = self._timeline.address_now(address)  # a saved plan knows its objects by more than their ids
        if self._timeline.current(address) or not id_:
            return address
        found = self._by_id.get((address.type, id_), [])
        return found[0] if len(found) == 1 else address

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], list[Address]]:
        found: dict[tuple[str, str], list[Address]] = {}
        for address in self._state.objects:
            found.setdefault((address.type, id_digest(self._state, address)), []).append(address)
        return found

    def _has_another_id(self, address: Address, noted: str) -> bool:
        return bool(noted) and id_digest(self._state, address) not in ("", noted)

    def _was_created_since(self, address: Address) -> bool:
        is_logged = any(apply.is_saved and progress_of(apply, address).ended(Verb.CREATE) for apply in self._later)
        return is_logged or self._is_recorded(address, RecordedAs.REPLACED)

    def _has_ended(self, address: Address) -> bool:
        """Whether the user has accepted it, or the next plan removes the object."""
        plan = self._evidence.next_plan
        is_removed = plan is not None and address in plan.changes and plan.changes[address].action in REMOVING
        return is_removed or self._is_recorded(address, RecordedAs.ACCEPTED)

    def _is_recorded(self, address: Address, kind: RecordedAs) -> bool:
        recorded = self._timeline.recorded_work.get(address)
        return recorded is not None and recorded.recorded_as is kind and self._is_since_the_note(recorded)

    def _is_since_the_note(self, recorded: RecordedWork | None) -> bool:
        return recorded is not None and (recorded.serial is None or recorded.serial >= self._note.serial)


# MERGED: The replacements that the note lists: is the object still the old one?


class NotedReplacements(SinceTheNote):
    def judge(
        self, found: Mapping[Address, Replacement], expectations: Iterable[ExpectedReplacement]
    ) -> dict[Address, Replacement]:
        """The runs' verdicts, with the note's in the place of those that it knows better."""
        merged = {
            address: known for address, known in found.items() if not self._is_overruled(known, known.expected.apply)
        }
        with_a_plan = {expected.address for expected in expectations if self._knows(expected.apply)}
        now = {
            item.address: self._address_now(item.address, item.id if item.id_is_generated else "")
            for item in self._note.replacements
        }
        ended = self._with_their_dependents({noted for noted, address in now.items() if self._has_ended(address)})
        for item in self._note.replacements:
            address = now[item.address]
            known = found.get(address)
            is_no_longer_needed = item.trigger_is_unchanged and item.address in with_a_plan and known is None
            if is_no_longer_needed or item.address in ended:
                continue
            judged = self._replacement(address, item, known)
            # A later run may have lost it again.
            if judged and (judged.verdict is not Verdict.DONE or address not in merged):
                merged[address] = judged
        return merged

    def _with_their_dependents(self, ended: set[Address]) -> set[Address]:
        """Those that will not be replaced after all, and whatever only their replacements were to trigger."""
        members: dict[Address, set[Address]] = {}
        for address in self._state.objects if ended else ():
            members.setdefault(address.resource, set()).add(address)
        waiting = [item for item in self._note.replacements if ended and item.triggers and item.origin != "requested"]
        while more := {
            item.address
            for item in waiting
            if item.address not in ended and all(members.get(name, {name}) <= ended for name in item.triggers)
        }:
            ended = ended | more
        return ended

    def _replacement(self, address: Address, item: NotedReplacement, known: Replacement | None) -> Replacement | None:
        apply = known.expected.apply if known and self._knows(known.expected.apply) else None
        origin, status = Origin[item.origin.upper()], self._status(address, item, known)
        expected = ExpectedReplacement(
            address, apply, origin, item.triggers, is_from_a_copy=self._evidence.note_is_a_copy
        )
        if known and apply:
            expected = structs.replace(expected, address=known.expected.address)
            return self._judge.with_status(
                address, expected, status, known.trigger_may_be_unchanged and item.trigger_is_unchanged
            )
        judged = self._judge.with_status(address, expected, status, item.trigger_is_unchanged)
        if status is Status.ABSENT or (item.trigger_is_unchanged and item.verdict == "pending"):
            return known  # nothing was lost: a plain plan does it, or nobody wants it any more
        if judged.verdict is not Verdict.LOST:
            return judged
        return self._without_its_plan(judged, item)

    def _without_its_plan(self, judged: Replacement, item: NotedReplacement) -> Replacement | None:
        """The verdict for an old object that nothing in the evidence replaces. None if its trigger never changed."""
        if (plan := self._fresh_plan) is None:
            is_pending = item.verdict == "pending" and self._timeline.note_is_current
            if is_pending:
                return structs.replace(
                    judged, explained=ExplainedVerdict(Verdict.PENDING, VerdictReason.NOTED_AS_PENDING)
                )
            at_risk = ExplainedVerdict(Verdict.AT_RISK, VerdictReason.NOTED_AS_AT_RISK)
            return judged if item.verdict == "lost" else structs.replace(judged, explained=at_risk)
        # The failed change of its trigger may have taken effect all the same, which that plan's refresh would find.
        if not item.trigger_is_unchanged or any(self._was_changed(trigger, plan) for trigger in item.triggers):
            return structs.replace(judged, trigger_may_be_unchanged=False)
        if plan.serial == self._note.serial:
            return None
        return structs.replace(
            judged, explained=ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_BE_NO_LONGER_NEEDED)
        )

    def _was_changed(self, trigger: Address, plan: Plan) -> bool:
        found = (change.details() for address, change in plan.drift.items() if trigger in (address, address.resource))
        return any(details and details.changing for details in found)

    def _status(self, address: Address, item: NotedReplacement, known: Replacement | None) -> Status:
        current = self._timeline.current(address)
        if current is None:
            return Status.ABSENT
        if current.tainted:
            return Status.TAINTED
        if self._has_another_id(address, item.id):
            return Status.NEW_ID
        if self._was_created_since(address):
            return Status.NEW_IN_LOG
        if item.verdict == "unknown":
            return Status.UNKNOWN
        if item.id_is_generated or self._timeline.note_is_current:
            return Status.HALF_BUILT if item.origin == "half_built" else Status.OLD
        # Its id proves nothing, but a saved plan also holds the other values that its provider generated.
        since = known.expected.apply if known else None
        has_a_trace = known and since and self._timeline.generated(known.expected.address, since)
        return known.status if known and has_a_trace and known.status in (*NEW, Status.OLD) else Status.UNKNOWN

    @cached_property
    def _fresh_plan(self) -> Plan | None:
        whole = (apply.plan for apply in self._later if apply.plan.coverage is Coverage.WHOLE)
        return self._evidence.next_plan or next(whole, None)


# MERGED: The failed updates that the note lists: has one been made since?


class NotedUpdates(SinceTheNote):
    def judge(self, found: Sequence[Update]) -> list[Update]:
        """The runs' verdicts on failed updates, and the note's on those that no log in the evidence shows."""
        listed = {self._address_now(item.address, item.id): item for item in self._note.updates}
        kept = [
            update
            for update in found
            if update.address in listed
            or not self._is_overruled(update, update.failed.apply if update.failed else None)
        ]
        for item in self._note.updates:
            address = self._address_now(item.address, item.id)
            own = [
                update for update in kept if update.address == address and update.reason is not UpdateReason.UNCONFIRMED
            ]
            names = [name for name in item.attributes if all(name not in update.attributes for update in own)]
            if (names or not own) and not self._has_ended(address) and (judged := self._update(address, item, names)):
                kept = [update for update in kept if update.address != address or update in own]
                kept.append(judged)
        return kept

    def _update(self, address: Address, item: NotedUpdate, names: Sequence[str]) -> Update | None:
        if (found := self._update_reason(address, item, names)) is None:
            return None
        (reason, names), block = found, self._evidence.block_now(address)
        can_rewind = bool(names) and reason.value[0].needs_attention and not self._evidence.note_is_a_copy
        location = block.location if block else None
        return Update(address, tuple(names), reason, self._failed(item.address), location, can_rewind, item.was_refused)

    def _update_reason(
        self, address: Address, item: NotedUpdate, names: Sequence[str]
    ) -> tuple[UpdateReason, Sequence[str]] | None:
        timeline, addresses = self._timeline, (address, item.address)
        if (current := timeline.current(address)) is None:
            return None
        if self._has_another_id(address, item.id) or self._was_created_since(address):
            return UpdateReason.REPLACED, names
        if (left := not_made_since(timeline, self._later, addresses, names)) is None:
            return UpdateReason.MADE_LATER, names
        if item.is_rewound or self._is_since_the_note(self._evidence.rewinds.get(address)):
            is_waiting = timeline.note_is_current and not any(apply.applied_all for apply in self._later)
            return UpdateReason.REWOUND if is_waiting else UpdateReason.MADE_LATER, left
        if current.tainted:
            return UpdateReason.TO_BE_REPLACED, left
        was_current = timeline.note_is_current or any(apply.plan.serial == self._note.serial for apply in self._later)
        if item.verdict == "unknown" or not was_current:
            return UpdateReason.MAYBE_MADE_SINCE, left
        otherwise = UpdateReason.NOT_IN_NEW_PLAN if item.verdict == "lost" else UpdateReason.SAVED
        return by_fresh_plan(timeline, self._later, addresses, left, otherwise)

    def _failed(self, address: Address) -> Progress | None:
        """That update in its own plan, which has the values from before it."""
        known = (progress_of(apply, address) for apply in reversed(self._timeline.applies) if self._knows(apply))
        updates = (progress for progress in known if progress.change.action is Action.UPDATE)
        return next((progress for progress in updates if progress.status is ChangeStatus.FAILED), None)


# MERGED: The actions that the note lists: has one run since?


class NotedActions(SinceTheNote):
    def judge(self, found: Sequence[JudgedAction], replaced: Collection[Address]) -> list[JudgedAction]:
        """The runs' verdicts on actions, and the note's. `replaced` are the instances that will be created again."""
        items = list(map(self._after_moves, self._note.actions))
        listed = {item.action_call for item in items}
        logged = [action for action in found if action.apply and action.apply.run and not action.apply.run.is_from_note]
        kept = [
            action
            for action in found
            if not (action.verdict.needs_attention and self._knows(action.apply))
            or (action in logged and not listed.isdisjoint((action.action_call, action.as_planned)))
        ]
        judged = {
            name
            for action in kept
            if action in logged and self._knows(action.apply)
            for name in (action.action_call, action.as_planned)
        }
        planned = {action.as_planned: action for action in found if self._knows(action.apply)}
        for item in (item for item in items if item.action_call not in judged):
            if reason := self._action_reason(item, replaced):
                block = self._evidence.block_now(item.invocation.trigger) if item.invocation.trigger else None
                alone = JudgedAction(
                    item.invocation, item.action_call, reason, block.location if block else None, None, item.action_call
                )
                kept = [action for action in kept if action is not planned.get(item.action_call)]
                kept.append(planned.get(item.action_call, alone)._replace(reason=reason))
        return kept

    def _after_moves(self, item: NotedAction) -> NotedAction:
        """An action follows its resource into a renamed module."""
        then = item.invocation.trigger
        if then is None or (now := self._address_now(then, "")) == then:
            return item
        action = structs.replace(item.action_call.action, module=now.module)
        invocation = item.invocation._replace(action=action, trigger=now)
        return NotedAction(invocation, ActionCall(action, item.action_call.caller and now), item.verdict)

    def _action_reason(self, item: NotedAction, replaced: Collection[Address]) -> ActionReason | None:
        evidence, trigger = self._evidence, item.invocation.trigger
        recorded = evidence.recorded_actions.get(str(item.action_call))
        recorded_as = recorded.recorded_as if recorded and self._is_since_the_note(recorded) else None
        is_gone = (
            trigger is not None
            and item.invocation.event is not Event.AFTER_DESTROY
            and not self._timeline.current(trigger)
        )
        if recorded_as is RecordedAs.ACCEPTED or is_gone or is_removed(evidence.config_now, item.action_call.action):
            return None
        calls = (call for apply in self._later if apply.run for call in apply.run.calls)
        outcomes = {call.outcome for call in calls if action_call_of(evidence.config, *call[:2]) == item.action_call}
        if recorded_as is RecordedAs.INVOKED or Outcome.COMPLETE in outcomes:
            return ActionReason.RAN_LATER
        if item.invocation.event is Event.AFTER_CREATE and trigger in replaced:
            return ActionReason.CREATED_AGAIN
        if item.verdict == "unknown":
            return ActionReason.NOTED_AS_UNKNOWN
        if recorded_as or Outcome.BEGAN in outcomes or not self._timeline.note_is_current:
            return ActionReason.MAY_HAVE_RUN_LATER
        return ActionReason.NOTED_AS_LOST


# MERGED: The objects that the note says may exist outside the state.


class NotedOrphans(SinceTheNote):
    def judge(self, found: Iterable[Leftover]) -> Iterator[Leftover]:
        """The objects that may exist outside the state, apart from those that a log in the evidence shows too."""
        shown = {leftover.address for leftover in found if leftover.kind is LeftoverKind.ORPHAN}
        for item in self._note.orphans:
            situation = Situation[item.situation.upper()]
            is_twice = situation is Situation.MAYBE_CREATED_TWICE
            is_past = not is_twice and any(progress_of(apply, item.address).steps for apply in self._later)
            is_imported = not is_twice and not self._timeline.note_is_current and item.address in self._state.objects
            if not (
                item.address in shown or is_past or is_imported or self._is_recorded(item.address, RecordedAs.ACCEPTED)
            ):
                yield Leftover(situation, item.address, address_is_taken=item.address in self._state.objects)
