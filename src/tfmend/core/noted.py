"""The note in the state lists unfinished work. How much of it is still unfinished?

    Changes to Outputs:
      - tfmend_unfinished = {
          - replace = ["aws_api_gateway_deployment.orders"]

tfmend wrote this output after an apply updated aws_api_gateway_rest_api.orders and failed. On another machine there is
no plan or log, but the note has a digest of the old deployment's id. If the state's id still matches, the replacement
is still lost. If it differs, the replacement is done.

There is one class for each list in the note: replacements, updates, actions and orphans. Each `judge` takes what the
plans and logs gave, and merges the note's entries into that.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import structs

from tfmend.core.actions.verdicts import ActionReason, JudgedAction
from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.findings import Replacement
from tfmend.core.old_or_new import HALF_BUILT, NEW, Status
from tfmend.core.replacements import ReplacementJudge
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
    """What the four judges share: the questions about what has happened since the note was written."""

    def __init__(self, note: Note, judge: ReplacementJudge) -> None:
        self._note, self._judge, self._timeline = note, judge, judge.timeline
        self._evidence, self._state = judge.timeline.evidence, judge.timeline.state
        self._later = list(filter(self._timeline.came_after_the_note, self._timeline.applies))

    def _knows(self, apply: Apply | None) -> bool:
        """Whether the note lists everything that this apply lost."""
        return apply is not None and apply.plan.digest in self._note.known_plans

    def _is_overruled(self, judged: Replacement | Update, apply: Apply | None) -> bool:
        """Whether the note takes the place of this verdict, because it lists all that the apply left undone."""
        return judged.verdict is not Verdict.DONE and self._knows(apply)

    def _address_now(self, address: Address, id_: str) -> Address:
        """Where the noted object is now, after any `moved` block or `state mv`.

        `id_` is the digest of its id, or empty.
        """
        moves = (plan.moves for plan in (*(apply.plan for apply in self._later), self._evidence.next_plan) if plan)
        for moved in moves:
            address = moved.get(address, address)
        address = self._timeline.address_now(address)  # a saved plan can follow an object by more than its id
        if self._timeline.current(address) or not id_:
            return address
        matches = self._by_id.get((address.type, id_), [])
        return matches[0] if len(matches) == 1 else address

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], list[Address]]:
        by_id: dict[tuple[str, str], list[Address]] = {}
        for address in self._state.objects:
            by_id.setdefault((address.type, id_digest(self._state, address)), []).append(address)
        return by_id

    def _has_another_id(self, address: Address, noted: str) -> bool:
        return bool(noted) and id_digest(self._state, address) not in ("", noted)

    def _was_created_since(self, address: Address) -> bool:
        is_logged = any(apply.is_saved and progress_of(apply, address).ended(Verb.CREATE) for apply in self._later)
        return is_logged or self._is_recorded(address, RecordedAs.REPLACED)

    def _has_ended(self, address: Address) -> bool:
        """Whether the user has accepted the loss, or the next plan removes the object."""
        plan = self._evidence.next_plan
        is_removed = plan is not None and address in plan.changes and plan.changes[address].action in REMOVING
        return is_removed or self._is_recorded(address, RecordedAs.ACCEPTED)

    def _is_recorded(self, address: Address, kind: RecordedAs) -> bool:
        recorded = self._timeline.recorded_work.get(address)
        return recorded is not None and recorded.recorded_as is kind and self._is_since_the_note(recorded)

    def _is_since_the_note(self, recorded: RecordedWork | None) -> bool:
        return recorded is not None and (recorded.serial is None or recorded.serial >= self._note.serial)


class NotedReplacements(SinceTheNote):
    """Judges the replacements that the note lists: is each object still the old one?"""

    def judge(
        self, from_runs: Mapping[Address, Replacement], expected_replacements: Iterable[ExpectedReplacement]
    ) -> dict[Address, Replacement]:
        """Merge the note's replacements into the verdicts from the plans and logs."""
        merged = {
            address: known
            for address, known in from_runs.items()
            if not self._is_overruled(known, known.expected.apply)
        }
        with_a_plan = {expected.address for expected in expected_replacements if self._knows(expected.apply)}
        now = {
            entry.address: self._address_now(entry.address, entry.id if entry.id_is_generated else "")
            for entry in self._note.replacements
        }
        ended = {noted for noted, address in now.items() if self._has_ended(address)}
        # An accepted `unknown` may be the new object, and then its dependents still have to be replaced.
        maybe_new = {entry.address for entry in self._note.replacements if entry.verdict == "unknown"}
        ended |= self._with_their_dependents(ended - maybe_new)
        for entry in self._note.replacements:
            address = now[entry.address]
            from_run = from_runs.get(address)
            is_no_longer_needed = entry.trigger_is_unchanged and entry.address in with_a_plan and from_run is None
            if is_no_longer_needed or entry.address in ended:
                continue
            judged = self._replacement(address, entry, from_run)
            # The note's `done` does not replace another verdict, since a later apply may have lost the replacement
            # again.
            if judged and (judged.verdict is not Verdict.DONE or address not in merged):
                merged[address] = judged
        return merged

    def _with_their_dependents(self, ended: set[Address]) -> set[Address]:
        """The instances that will not be replaced after all, with the dependents that only they were to trigger."""
        members: dict[Address, set[Address]] = {}
        for address in self._state.objects if ended else ():
            members.setdefault(address.resource, set()).add(address)
        waiting = [
            entry for entry in self._note.replacements if ended and entry.triggers and entry.origin != "requested"
        ]
        while more := {
            entry.address
            for entry in waiting
            if entry.address not in ended and all(members.get(name, {name}) <= ended for name in entry.triggers)
        }:
            ended = ended | more
        return ended

    def _replacement(
        self, address: Address, entry: NotedReplacement, from_run: Replacement | None
    ) -> Replacement | None:
        """The verdict on one entry of the note. `from_run` is what the plans and logs gave for that instance."""
        apply = from_run.expected.apply if from_run and self._knows(from_run.expected.apply) else None
        origin, status = Origin[entry.origin.upper()], self._status(address, entry, from_run)
        expected = ExpectedReplacement(
            address, apply, origin, entry.triggers, is_from_a_copy=self._evidence.note_is_a_copy
        )
        if from_run and apply:
            expected = structs.replace(expected, address=from_run.expected.address)
            return self._judge.with_status(
                address, expected, status, from_run.trigger_may_be_unchanged and entry.trigger_is_unchanged
            )
        judged = self._judge.with_status(address, expected, status, entry.trigger_is_unchanged)
        if status is Status.ABSENT or (entry.trigger_is_unchanged and entry.verdict == "pending"):
            # Nothing was lost: either a plain plan makes the replacement, or it is no longer needed.
            return from_run
        if judged.verdict is not Verdict.LOST:
            return judged
        return self._without_its_plan(judged, entry)

    def _without_its_plan(self, judged: Replacement, entry: NotedReplacement) -> Replacement | None:
        """The verdict on an old object whose failed plan is not in the evidence. None if its trigger never changed."""
        if (plan := self._fresh_plan) is None:
            is_pending = entry.verdict == "pending" and self._timeline.note_is_current
            if is_pending:
                return structs.replace(
                    judged, explained=ExplainedVerdict(Verdict.PENDING, VerdictReason.NOTED_AS_PENDING)
                )
            at_risk = ExplainedVerdict(Verdict.AT_RISK, VerdictReason.NOTED_AS_AT_RISK)
            return judged if entry.verdict == "lost" else structs.replace(judged, explained=at_risk)
        # The trigger's failed change may have taken effect all the same. The new plan's refresh would show that as
        # drift.
        if not entry.trigger_is_unchanged or any(self._was_changed(trigger, plan) for trigger in entry.triggers):
            return structs.replace(judged, trigger_may_be_unchanged=False)
        if plan.serial == self._note.serial:
            return None
        return structs.replace(
            judged, explained=ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.MAY_BE_NO_LONGER_NEEDED)
        )

    def _was_changed(self, trigger: Address, plan: Plan) -> bool:
        """Whether the plan's refresh found the trigger changed."""
        drifted = (change.details() for address, change in plan.drift.items() if trigger in (address, address.resource))
        return any(details and details.changing for details in drifted)

    def _status(self, address: Address, entry: NotedReplacement, from_run: Replacement | None) -> Status:
        """Whether the object is old or new: the question of old_or_new.py, answered from the note."""
        current = self._timeline.current(address)
        if current is None:
            return Status.ABSENT
        if current.tainted:
            return Status.TAINTED
        if self._has_another_id(address, entry.id):
            return Status.NEW_ID
        if self._was_created_since(address):
            return Status.NEW_IN_LOG
        # A later apply may have begun the create, and then failed or been killed. Its own plan and log judge that.
        tries = (apply for apply in self._later if progress_of(apply, address).step(Verb.CREATE))
        statuses = (self._judge.statuses.of(address, apply) for apply in tries)
        if changed := next((status for status in statuses if status in (*NEW, *HALF_BUILT, Status.UNKNOWN)), None):
            return changed
        if entry.verdict == "unknown":
            return Status.UNKNOWN
        if entry.id_is_generated or self._timeline.note_is_current:
            return Status.HALF_BUILT if entry.origin == "half_built" else Status.OLD
        # The id proves nothing, but a saved plan also holds the other values that the provider generated.
        since = from_run.expected.apply if from_run else None
        has_a_trace = from_run and since and self._timeline.generated(from_run.expected.address, since)
        return from_run.status if from_run and has_a_trace and from_run.status in (*NEW, Status.OLD) else Status.UNKNOWN

    @cached_property
    def _fresh_plan(self) -> Plan | None:
        """An untargeted plan that was made after the note, if the evidence has one."""
        whole = (apply.plan for apply in self._later if apply.plan.coverage is Coverage.WHOLE)
        return self._evidence.next_plan or next(whole, None)


class NotedUpdates(SinceTheNote):
    """Judges the failed updates that the note lists: has each been made since?"""

    def judge(self, from_runs: Sequence[Update]) -> list[Update]:
        """Merge the note's failed updates into the verdicts from the logs.

        Where both list an attribute, the log wins.
        """
        listed = {self._address_now(entry.address, entry.id): entry for entry in self._note.updates}
        kept = [
            update
            for update in from_runs
            if update.address in listed
            or not self._is_overruled(update, update.failed.apply if update.failed else None)
        ]
        for entry in self._note.updates:
            address = self._address_now(entry.address, entry.id)
            logged = [
                update for update in kept if update.address == address and update.reason is not UpdateReason.UNCONFIRMED
            ]
            names = [name for name in entry.attributes if all(name not in update.attributes for update in logged)]
            if (
                (names or not logged)
                and not self._has_ended(address)
                and (judged := self._update(address, entry, names))
            ):
                kept = [update for update in kept if update.address != address or update in logged]
                kept.append(judged)
        return kept

    def _update(self, address: Address, entry: NotedUpdate, names: Sequence[str]) -> Update | None:
        if (outcome := self._update_reason(address, entry, names)) is None:
            return None
        (reason, names), block = outcome, self._evidence.block_now(address)
        can_rewind = bool(names) and reason.value[0].needs_attention and not self._evidence.note_is_a_copy
        location = block.location if block else None
        return Update(
            address, tuple(names), reason, self._failed(entry.address), location, can_rewind, entry.was_refused
        )

    def _update_reason(
        self, address: Address, entry: NotedUpdate, names: Sequence[str]
    ) -> tuple[UpdateReason, Sequence[str]] | None:
        timeline, addresses = self._timeline, (address, entry.address)
        if (current := timeline.current(address)) is None:
            return None
        if self._has_another_id(address, entry.id) or self._was_created_since(address):
            return UpdateReason.REPLACED, names
        if (left := not_made_since(timeline, self._later, addresses, names)) is None:
            return UpdateReason.MADE_LATER, names
        if entry.is_rewound or self._is_since_the_note(self._evidence.rewinds.get(address)):
            is_waiting = timeline.note_is_current and not any(apply.applied_all for apply in self._later)
            return UpdateReason.REWOUND if is_waiting else UpdateReason.MADE_LATER, left
        if current.tainted:
            return UpdateReason.TO_BE_REPLACED, left
        was_current = timeline.note_is_current or any(apply.plan.serial == self._note.serial for apply in self._later)
        if entry.verdict == "unknown" or not was_current:
            return UpdateReason.MAYBE_MADE_SINCE, left
        otherwise = UpdateReason.NOT_IN_NEW_PLAN if entry.verdict == "lost" else UpdateReason.SAVED
        return by_fresh_plan(timeline, self._later, addresses, left, otherwise)

    def _failed(self, address: Address) -> Progress | None:
        """The update in the apply where it failed, if the evidence has it. That plan holds the values for a rewind."""
        known = (progress_of(apply, address) for apply in reversed(self._timeline.applies) if self._knows(apply))
        updates = (progress for progress in known if progress.change.action is Action.UPDATE)
        return next((progress for progress in updates if progress.status is ChangeStatus.FAILED), None)


class NotedActions(SinceTheNote):
    """Judges the actions that the note lists: has each run since?"""

    def judge(self, from_runs: Sequence[JudgedAction], replaced: Collection[Address]) -> list[JudgedAction]:
        """Merge the note's actions into the verdicts from the plans and logs.

        `replaced` are the instances that will be created again.
        """
        entries = list(map(self._after_moves, self._note.actions))
        listed = {entry.action_call for entry in entries}
        logged = [
            action for action in from_runs if action.apply and action.apply.run and not action.apply.run.is_from_note
        ]
        kept = [
            action
            for action in from_runs
            if not (action.verdict.needs_attention and self._knows(action.apply))
            or (action in logged and not listed.isdisjoint((action.action_call, action.as_planned)))
        ]
        judged = {
            name
            for action in kept
            if action in logged and self._knows(action.apply)
            for name in (action.action_call, action.as_planned)
        }
        planned = {action.as_planned: action for action in from_runs if self._knows(action.apply)}
        for entry in (entry for entry in entries if entry.action_call not in judged):
            if reason := self._action_reason(entry, replaced):
                block = self._evidence.block_now(entry.invocation.trigger) if entry.invocation.trigger else None
                only_noted = JudgedAction(
                    entry.invocation,
                    entry.action_call,
                    reason,
                    block.location if block else None,
                    None,
                    entry.action_call,
                )
                kept = [action for action in kept if action is not planned.get(entry.action_call)]
                kept.append(planned.get(entry.action_call, only_noted)._replace(reason=reason))
        return kept

    def _after_moves(self, entry: NotedAction) -> NotedAction:
        """The entry with today's addresses. An action follows its resource into a renamed module."""
        then = entry.invocation.trigger
        if then is None or (now := self._address_now(then, "")) == then:
            return entry
        action = structs.replace(entry.action_call.action, module=now.module)
        invocation = entry.invocation._replace(action=action, trigger=now)
        return NotedAction(invocation, ActionCall(action, entry.action_call.caller and now), entry.verdict)

    def _action_reason(self, entry: NotedAction, replaced: Collection[Address]) -> ActionReason | None:
        """Why a noted action gets its verdict. None if it was accepted, or if it or its resource is gone."""
        evidence, trigger = self._evidence, entry.invocation.trigger
        recorded = evidence.recorded_actions.get(str(entry.action_call))
        recorded_as = recorded.recorded_as if recorded and self._is_since_the_note(recorded) else None
        is_gone = (
            trigger is not None
            and entry.invocation.event is not Event.AFTER_DESTROY
            and not self._timeline.current(trigger)
        )
        if recorded_as is RecordedAs.ACCEPTED or is_gone or is_removed(evidence.config_now, entry.action_call.action):
            return None
        calls = (call for apply in self._later if apply.run for call in apply.run.calls)
        outcomes = {call.outcome for call in calls if action_call_of(evidence.config, *call[:2]) == entry.action_call}
        if recorded_as is RecordedAs.INVOKED or Outcome.COMPLETE in outcomes:
            return ActionReason.RAN_LATER
        if entry.invocation.event is Event.AFTER_CREATE and trigger in replaced:
            return ActionReason.CREATED_AGAIN
        if entry.verdict == "unknown":
            return ActionReason.NOTED_AS_UNKNOWN
        if recorded_as or Outcome.BEGAN in outcomes or not self._timeline.note_is_current:
            return ActionReason.MAY_HAVE_RUN_LATER
        return ActionReason.NOTED_AS_LOST


class NotedOrphans(SinceTheNote):
    """Judges the objects that the note says may exist outside the state."""

    def judge(self, from_runs: Iterable[Leftover]) -> Iterator[Leftover]:
        """The note's orphans that are still open, apart from those that a log in the evidence shows too."""
        shown = {leftover.address for leftover in from_runs if leftover.kind is LeftoverKind.ORPHAN}
        for entry in self._note.orphans:
            situation = Situation[entry.situation.upper()]
            is_twice = situation is Situation.MAYBE_CREATED_TWICE
            is_past = not is_twice and any(progress_of(apply, entry.address).steps for apply in self._later)
            changes = (apply.plan.changes.get(entry.address) for apply in self._later)
            is_changed_since = not self._timeline.note_is_current or any(
                change and change.imports for change in changes
            )
            is_imported = not is_twice and is_changed_since and entry.address in self._state.objects
            if not (
                entry.address in shown
                or is_past
                or is_imported
                or self._is_recorded(entry.address, RecordedAs.ACCEPTED)
            ):
                yield Leftover(situation, entry.address, address_is_taken=entry.address in self._state.objects)
