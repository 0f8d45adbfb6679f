"""Whether a new plan is within the approved one. This is an allow-list: what it does not recognise is outside."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.model import LeftoverKind
from tfmend.evidence.config.model import ResourceBlock
from tfmend.evidence.plan.model import CREATING, REMOVING, REPLACING, Action, Change, Coverage, Details, Plan, Reason
from tfmend.evidence.wires import is_wire
from tfmend.recovery.same_values import Sources, Values, approved_values, compare, drifted, present_values
from tfmend.recovery.unasked import may_replace_unasked
from tfmend.recovery.work_left import work_left
from tfmend.timeline.approved import Approved, Record
from tfmend.timeline.build import Timeline
from tfmend.timeline.progress import Progress, progress_of
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.updates import Update

# For each action of a new plan, those of the approved plan that it can be the rest of.
_REST_OF = {
    Action.CREATE: CREATING,
    Action.UPDATE: (Action.UPDATE, *CREATING),
    Action.DELETE: (Action.DELETE,),
    Action.FORGET: (Action.FORGET,),
    Action.CREATE_FIRST: (Action.CREATE_FIRST, Action.DESTROY_FIRST, Action.REPLACE),
    Action.DESTROY_FIRST: (Action.CREATE_FIRST, Action.DESTROY_FIRST, Action.REPLACE),
    Action.CREATE_AND_FORGET: (Action.CREATE_AND_FORGET, Action.REPLACE),
    Action.FORGET_AND_CREATE: (Action.FORGET_AND_CREATE, Action.REPLACE),
}


class Outside(Enum):
    """Why something is outside the approval. report/verification.py has the words."""

    UNPLANNED = auto()
    FINISHED = auto()
    NO_RECORD = auto()
    RECORD_EXPIRED = auto()
    ONLY_INFERRED = auto()
    PLAN_NOT_HERE = auto()
    NEW_RULE = auto()
    DESTROYS_FIRST = auto()
    OTHER_VALUES = auto()
    DRIFTED = auto()
    EDITED = auto()
    NOT_SHOWN = auto()
    MOVE = auto()
    IMPORT = auto()
    DEPOSED = auto()
    INVOCATION = auto()


class Departure(NamedTuple):
    address: Address
    why: Outside
    attributes: tuple[str, ...] = ()


def departures(
    plan: Plan, timeline: Timeline, findings: Findings, owed: Collection[Address], included: Collection[Address]
) -> list[Departure]:
    """What the plan holds outside the approval. `owed` are lost or included, and so may be replaced."""
    allow_list = _AllowList(plan, timeline, findings, owed, included)
    found = (each for each in allow_list.departures() if not allow_list.is_a_tripwire(each.address))
    return sorted(dict.fromkeys(found), key=lambda each: each.address.sort_key())


class _AllowList:
    def __init__(
        self,
        plan: Plan,
        timeline: Timeline,
        findings: Findings,
        owed: Collection[Address],
        included: Collection[Address],
    ) -> None:
        self._plan, self._timeline, self._owed = plan, timeline, owed
        self._approved, self._left_alone = Approved(timeline), findings.left_alone.difference(included)
        self._unasked = may_replace_unasked(findings, timeline, included)
        self._is_current = self._approved.record is Record.CURRENT
        # To include one of a plan's own replacements is to say that the plan was started.
        is_vouched = any(
            each.address in included and each.debt.attempt in self._approved.attempts for each in findings.owed
        )
        lack = Outside.NO_RECORD if self._approved.record is Record.NONE else Outside.RECORD_EXPIRED
        self._lacks_a_record = None if self._is_current or is_vouched else lack
        self._last = next((each for each in self._approved.plans if each.coverage is not Coverage.INFERRED), None)
        folder = timeline.evidence.config_now
        self._config = plan.config or folder or timeline.evidence.config
        self._sources = Sources(plan, self._config, folder.edited_at if folder else None)
        self._debts = {each.address: each.debt for each in findings.owed}
        self._updates: dict[Address, list[Update]] = {}
        for update in findings.owed_updates:
            self._updates.setdefault(update.address, []).append(update)
        note = timeline.evidence.note
        self._noted_steps = dict(note.steps) if note and timeline.note_is_current else {}
        self._left_tainted = {each.address for each in findings.leftovers if each.kind is LeftoverKind.TAINTED}
        self._left_tainted |= {address for address, steps in self._noted_steps.items() if "create" in steps}
        self._changing = {each.block for each in plan.acting}
        former = {address: self._approved.former_address(address, change) for address, change in plan.changes.items()}
        self._former_names = {new.resource: old.name for new, old in former.items() if new.name != old.name}
        # State's dependencies keep the old name, unless `state mv` has cleared them.
        self._renamed = {former[each].block for each in plan.acting} - self._changing

    def departures(self) -> Iterator[Departure]:
        for address, change in self._plan.changes.items():
            if change.moved_from or change.imports:
                yield from self._of_bookkeeping(address, change)
            if change.acts and (found := self._of_change(address, change)):
                yield found
        yield from (Departure(each, Outside.DEPOSED) for each in self._plan.deposed if not self._was_left(each))
        yield from self._of_invocations()
        if self._lacks_a_record:  # the changes of instances have been judged one by one
            acting = self._plan.acting
            for address in work_left(self._plan, self._timeline):
                if address in self._plan.deposed or (
                    address not in acting and (address in self._plan.changes or not acting)
                ):
                    yield Departure(address, self._lacks_a_record)

    def is_a_tripwire(self, address: Address) -> bool:
        """Whether it only keeps a time in the state. A name alone would let a provisioner pass."""
        block = self._block_now(address)
        return is_wire(address) and not (block and "provisioner" in block.arguments)

    def _of_bookkeeping(self, address: Address, change: Change) -> Iterator[Departure]:
        earlier = [held for plan in self._approved.plans if (held := plan.changes.get(address))]
        if change.moved_from and not any(each.moved_from == change.moved_from for each in earlier):
            yield Departure(address, Outside.MOVE)
        if change.imports and not any(each.imports and each.before_id in (None, change.before_id) for each in earlier):
            yield Departure(address, Outside.IMPORT)

    def _was_left(self, address: Address) -> bool:
        """Whether a run in the evidence was to delete that instance's deposed object, or could depose one."""
        names = (address, self._approved.former_address(address, self._plan.changes.get(address)))
        return address in self._noted_steps or any(
            name in plan.deposed or (name in plan.changes and plan.changes[name].action in REPLACING)
            for plan, _ in self._timeline.attempts
            for name in names
        )

    def _of_invocations(self) -> Iterator[Departure]:
        planned = {each.action.resource for plan in self._approved.plans for each in plan.invocations or ()}
        for action, trigger, *_ in self._plan.invocations or ():
            is_called = action.resource in planned or (trigger and self._is_unedited(trigger, "lifecycle"))
            if not is_called or not self._is_unedited(action):
                yield Departure(action, Outside.INVOCATION)

    def _of_change(self, address: Address, change: Change) -> Departure | None:
        held, details = self._approved.held(address, change), change.details() or Details((), {})
        why = self._against(change, held)
        follows = why is not None and self._follows(address, change, details)
        if why and not follows and (why := self._against_a_consequence(address, change, why)):
            shown = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
            return Departure(address, why, _names(details, only_known=change.action in REPLACING) if shown else ())
        if change.action in REMOVING:
            return None
        if held and (held.change.action, change.action) == (Action.CREATE_FIRST, Action.DESTROY_FIRST):
            return Departure(address, Outside.DESTROYS_FIRST)
        found = list(self._of_values(address, change, details, held, follows))
        return found[0] if all(found) else None

    def _against(self, change: Change, held: Progress | None) -> Outside | None:
        """Why it is not the rest of an approved change. None for one of the same object that did not finish."""
        if held is None or change.action not in _REST_OF or change.reason is Reason.REQUESTED:
            is_unseen = not self._approved.plans and self._approved.is_wanted and change.reason is not Reason.REQUESTED
            return Outside.PLAN_NOT_HERE if is_unseen else Outside.UNPLANNED  # a -replace stands or falls with its debt
        then = held.change
        # All that a log shows of a delete, or of a replacement that got no further, is that it began.
        began_to_delete = then.action is Action.UNRECOGNISED and held.attempt.plan.coverage is Coverage.INFERRED
        if then.action not in _REST_OF[change.action] and not began_to_delete:
            return Outside.UNPLANNED
        if any(each.is_done for each in self._approved.tries(held)):
            return Outside.FINISHED
        # An object that was created, and then imported or untainted, has an id that the plan did not know.
        is_its_own = change.action is Action.UPDATE and then.action in CREATING and held.may_have_begun
        if change.before_id and then.before_id not in (None, change.before_id) and not is_its_own:
            return Outside.UNPLANNED
        return self._lacks_a_record

    def _against_a_consequence(self, address: Address, change: Change, why: Outside) -> Outside | None:
        """Why it is outside. None for what is owed, and for a replacement that is left tainted or triggered."""
        names = {address, change.moved_from}
        is_owed = change.action in CREATING and any(each in self._owed for each in names)
        if is_owed and not self._unasked.isdisjoint(names):
            return None
        if change.reason is Reason.REQUESTED and not self._left_alone.isdisjoint(names):
            return Outside.ONLY_INFERRED
        if is_owed and change.reason is not Reason.TRIGGERED:
            return self._lacks_a_record
        if change.action not in REPLACING:
            return self._lacks_a_record if change.action is Action.UPDATE and address in self._updates else why
        if change.reason is Reason.TRIGGERED:
            return None if self._had_its_rule(address, change) else Outside.NEW_RULE
        return self._lacks_a_record if change.reason is Reason.TAINTED and names & self._left_tainted else why

    def _had_its_rule(self, address: Address, change: Change) -> bool:
        """What fires it is judged by itself. With no configuration of that time, state's dependencies must do."""
        then, now = self._block_then(address, change), self._block_now(address)
        item = self._timeline.current(change.moved_from or address)
        dependencies = item.dependencies if item else ()
        if not self._renamed.isdisjoint(dependencies):
            return True
        if then and now:
            named = ((each, Address(address.module, each.type, each.name)) for each in now.triggers)
            as_then = {each._replace(name=self._former_names.get(name, each.name)) for each, name in named}
            if as_then <= set(then.triggers) or self._is_current:
                return as_then <= set(then.triggers)
        return not self._changing.isdisjoint(dependencies)

    def _follows(self, address: Address, change: Change, details: Details) -> bool:
        """Whether it takes up values that another change in this plan makes unknown."""
        prior = self._plan.prior()
        item = prior.objects.get(address) if prior else None
        if item is None or self._changing.isdisjoint(item.dependencies):
            return False
        if change.action is Action.UPDATE:
            return bool(details.deltas) and not _names(details, only_known=True)
        forcing = [each for each in details.deltas if any(map(each.touches, change.forced or ()))]
        return change.reason is Reason.CANNOT_UPDATE and bool(forcing) and not any(each.known for each in forcing)

    def _of_values(
        self, address: Address, change: Change, details: Details, held: Progress | None, follows: bool
    ) -> Iterator[Departure | None]:
        """One answer for each set of values that it may have. Any of them will do."""
        debt = self._debts.get(address) or self._debts.get(change.moved_from or address)
        updates = self._updates.get(address, [])
        owing = (
            [progress_of(debt.attempt, debt.address)] if debt and debt.attempt else [each.failed for each in updates]
        )
        candidates = [each for each in (held, *owing) if each and each.change.action not in (Action.NO_OP, *REMOVING)]
        if not follows:
            yield from (self._against_planned(address, change, details, each, each == held) for each in candidates)
        may_keep_its_values = follows or change.action is not Action.UPDATE
        if not candidates or (may_keep_its_values and details.before):
            # The note has no values, only the names of those that a failed update was to set.
            noted = [name for update in updates if update.failed is None for name in update.attributes]
            expected = present_values(details, self._block_now(address), noted)
            yield self._compared(address, change, details, expected, self._last)

    def _against_planned(
        self, address: Address, change: Change, details: Details, planned: Progress, is_held: bool
    ) -> Departure | None:
        expected = approved_values(planned.change, details.before or {})
        if found := self._compared(address, change, details, expected, planned.attempt.plan):
            return found
        is_late = not (self._is_current and is_held)
        if not details.before or not (is_late or change.action is Action.UPDATE):
            return None
        may_be_its_work = not is_late and any(each.may_have_begun for each in self._approved.tries(planned))
        moved_on = drifted(details, planned.change, may_be_its_work)
        return Departure(address, Outside.DRIFTED, tuple(moved_on)) if moved_on else None

    def _compared(
        self, address: Address, change: Change, details: Details, expected: Values, earlier: Plan | None
    ) -> Departure | None:
        """How its values depart from those expected. After an audit, with no `earlier` plan, only known ones count."""
        now, then = self._block_now(address), self._block_then(address, change)
        arguments = now.arguments | (then.arguments if then else frozenset()) if now else None
        other, unseen, alike = compare(change, details, expected, arguments)
        former = self._approved.former_address(address, change)
        same = {name: not earlier or self._sources.are_as_in(earlier, former, address, name) for name in unseen + alike}
        found = {
            Outside.OTHER_VALUES: other,
            Outside.EDITED: [name for name in same if same[name] is False],
            Outside.NOT_SHOWN: [name for name in unseen if same[name] is None],
        }
        return next((Departure(address, why, tuple(sorted(names))) for why, names in found.items() if names), None)

    def _is_unedited(self, address: Address, argument: str = "") -> bool | None:
        return not self._last or self._sources.are_as_in(self._last, address, address, argument)

    def _block_now(self, address: Address) -> ResourceBlock | None:
        return self._config.block(address) if self._config else None

    def _block_then(self, address: Address, change: Change) -> ResourceBlock | None:
        config = self._last.config if self._last else None
        former = self._approved.former_address(address, change)
        return (config.block(address) or config.block(former)) if config else None


def _names(details: Details, only_known: bool) -> tuple[str, ...]:
    known = {str(each.path[0]) for each in details.changing if each.known}
    return tuple(sorted(known if known or only_known else {str(each.path[0]) for each in details.changing}))
