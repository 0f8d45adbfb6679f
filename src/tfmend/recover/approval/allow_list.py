"""Whether a new plan is within the approved one: the same code, the same inputs, and less work.

With nobody to ask, tfmend applies a plan only if nothing in it is outside the approval. This is an allow-list, so
whatever it does not recognise is outside. Each change has to pass three tests:

1. It is the rest of an approved change, or follows from one. A destroy or a replacement must have been shown.
2. Its known values are the approved ones (same_values.py).
3. Its block, and all that the block reaches, are as they were (same_code.py).
"""

from collections.abc import Collection, Iterator
from functools import cache

from tfmend.core.expected import Origin
from tfmend.core.findings import Findings, Replacement
from tfmend.core.updates import Update
from tfmend.failures.kinds import LeftoverKind
from tfmend.read.address import Address, output_address
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.plan.plan import CREATING, REMOVING, REPLACING, Action, Change, Coverage, Details, Plan, Reason
from tfmend.read.tripwires import is_wire
from tfmend.recover.approval.reasons import Outside, Unapproved
from tfmend.recover.approval.same_code import SameCode
from tfmend.recover.approval.same_values import Values, approved_values, compare, drifted, present_values
from tfmend.recover.approval.volatile import VolatileValues
from tfmend.recover.approval.work_left import work_left
from tfmend.recover.planning.still_lost import may_replace_unasked
from tfmend.runs.approved import Approved, Record
from tfmend.runs.progress import Progress, progress_of
from tfmend.runs.timeline import Timeline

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


def unapproved_changes(
    plan: Plan, timeline: Timeline, findings: Findings, unfinished: Collection[Address], included: Collection[Address]
) -> list[Unapproved]:
    """What the plan holds outside the approval. `unfinished` are lost or included, and so may be replaced."""
    allow_list = _AllowList(plan, timeline, findings, unfinished, included)
    found = (each for each in allow_list.unapproved_changes() if not allow_list.is_a_tripwire(each.address))
    return sorted(dict.fromkeys(found), key=lambda each: each.address.sort_key())


class _AllowList:
    def __init__(
        self,
        plan: Plan,
        timeline: Timeline,
        findings: Findings,
        unfinished: Collection[Address],
        included: Collection[Address],
    ) -> None:
        self._plan, self._timeline, self._unfinished, self._included = plan, timeline, unfinished, included
        self._approved, self._left_alone = Approved(timeline), findings.left_alone.difference(included)
        self._unasked = may_replace_unasked(findings, timeline, included)
        self._is_current = self._approved.record is Record.CURRENT
        # To include one of a plan's own replacements is to say that the plan was started.
        is_included = any(
            each.address in included and each.expected.apply in self._approved.applies
            for each in findings.unfinished_replacements
        )
        lack = Outside.NO_RECORD if self._approved.record is Record.NONE else Outside.RECORD_EXPIRED
        self._lacks_a_record = None if self._is_current or is_included else lack
        self._last = next((each for each in self._approved.plans if each.coverage is not Coverage.INFERRED), None)
        self._config = plan.config or timeline.evidence.newest_config
        self._code = cache(lambda approved: SameCode(plan, self._config, approved, timeline.evidence))
        self._volatile = VolatileValues(plan, self._config) if self._config else None
        self._needs_no_plan = _approved_without_a_plan(findings, self._unasked, included)
        self._blocks_needing_no_plan = {address.block for address in self._needs_no_plan}
        self._expectations = {each.address: each.expected for each in findings.unfinished_replacements}
        self._updates: dict[Address, list[Update]] = {}
        for update in findings.unfinished_updates:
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

    def unapproved_changes(self) -> Iterator[Unapproved]:
        for address, change in self._plan.changes.items():
            if change.moved_from or change.imports:
                yield from self._of_bookkeeping(address, change)
            if change.acts and (found := self._of_change(address, change)):
                yield found
        yield from (Unapproved(each, Outside.DEPOSED) for each in self._plan.deposed if not self._was_left(each))
        yield from self._of_invocations()
        others = (*self._plan.reads, *(address for address in self._plan.deposed if address not in self._plan.acting))
        yield from filter(None, map(self._of_code, others))
        yield from filter(None, map(self._of_output, self._plan.outputs))
        if self._lacks_a_record:  # the changes of instances have been judged one by one
            acting = self._plan.acting
            for address in work_left(self._plan, self._timeline):
                if address in self._plan.deposed or (
                    address not in acting and (address in self._plan.changes or not acting)
                ):
                    yield Unapproved(address, self._lacks_a_record)

    def is_a_tripwire(self, address: Address) -> bool:
        """Whether it only keeps a time in the state. A name alone would let a provisioner pass."""
        block = self._block_now(address)
        return is_wire(address) and not (block and "provisioner" in block.arguments)

    def _of_bookkeeping(self, address: Address, change: Change) -> Iterator[Unapproved]:
        earlier = [held for plan in self._approved.plans if (held := plan.changes.get(address))]
        if change.moved_from and not any(each.moved_from == change.moved_from for each in earlier):
            yield Unapproved(address, Outside.MOVE)
        if change.imports and not any(each.imports and each.before_id in (None, change.before_id) for each in earlier):
            yield Unapproved(address, Outside.IMPORT)

    def _was_left(self, address: Address) -> bool:
        """Whether a run in the evidence was to do the same to that instance's deposed object, or could depose one."""
        names = (address, self._approved.former_address(address, self._plan.changes.get(address)))
        forgets = address in self._plan.forgets_deposed
        deposing = REPLACING if forgets else (Action.CREATE_FIRST, Action.DESTROY_FIRST, Action.REPLACE)
        return (address in self._noted_steps and not self._approved.plans) or any(
            (name in plan.deposed and (forgets or name not in plan.forgets_deposed))
            or (name in plan.changes and plan.changes[name].action in deposing)
            for plan, _ in self._timeline.applies
            for name in names
        )

    def _of_invocations(self) -> Iterator[Unapproved]:
        planned = {call.action.resource for plan in self._approved.plans for call in plan.invocations or ()}
        for action, trigger, *_ in self._plan.invocations or ():
            # A caller whose block is unedited had the same action_trigger.
            if (
                self._last
                and action.resource not in planned
                and (trigger is None or self._of_code(trigger, ["lifecycle"]))
            ):
                yield Unapproved(action, Outside.INVOCATION)
            elif found := self._of_code(action):
                yield found

    def _of_output(self, name: str) -> Unapproved | None:
        """With no configuration of that time, an output may only take up values of resources that were to change."""
        address, last, config = output_address(name), self._last, self._config
        if last is None or config is None:
            return None
        if self._code(last).has_both_configs:
            return self._of_code(address, ["value"])
        used = Dependencies(config.modules).used_by(Node((), NodeKind.OUTPUT, ("output", name)), {"value"})
        changing = self._changing.union(changed.block for plan in self._approved.plans for changed in plan.acting)
        return self._of_code(address, [] if changing.intersection(node.block for node in used) else ["value"])

    def _of_code(self, address: Address, unknown: Collection[str] = (), then: Plan | None = None) -> Unapproved | None:
        """How its block departs from the approved plan's. After an audit there is no such plan to compare with."""
        then = then or self._last
        former = self._approved.former_address(address, self._plan.changes.get(address))
        return self._code(then).unapproved(address, former, unknown) if then else None

    def _of_change(self, address: Address, change: Change) -> Unapproved | None:
        held, details = self._approved.held(address, change), change.details() or Details((), {})
        why = self._against(change, held)
        follows = why is not None and self._follows(address, change, details)
        if why and not follows and (why := self._against_a_consequence(address, change, why)):
            shown = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
            names = _names(details, only_known=change.action in REPLACING) if shown else ()
            cause = self._of_code(address) if why in (Outside.FINISHED, Outside.OTHER_OBJECT) else None
            return cause or Unapproved(address, why, names)
        if change.action in REPLACING and not self._was_shown(address, change):
            is_stranded = any(apply.is_targeted for apply in self._approved.applies) or self._is_stranded(address)
            return Unapproved(address, Outside.HELD_BACK if is_stranded else Outside.UNPLANNED)
        if change.action in REMOVING:
            return self._of_code(address)
        if held and (held.change.action, change.action) == (Action.CREATE_FIRST, Action.DESTROY_FIRST):
            return Unapproved(address, Outside.DESTROYS_FIRST)
        found = list(self._of_values(address, change, details, held, follows))
        return found[0] if all(found) else None

    def _against(self, change: Change, held: Progress | None) -> Outside | None:
        """Why it is not the rest of an approved change. None for one of the same object that did not finish."""
        if held is None or change.action not in _REST_OF:
            is_unseen = not self._approved.plans and self._approved.is_wanted and change.reason is not Reason.REQUESTED
            return Outside.PLAN_NOT_HERE if is_unseen else Outside.UNPLANNED
        then = held.change
        # A log shows the same of a delete as of a replacement that got no further.
        if then.action is Action.UNRECOGNISED and held.apply.plan.coverage is Coverage.INFERRED:
            if change.action is not Action.DELETE:
                return Outside.ONLY_A_DESTROY_LOGGED
        elif any(apply.is_done for apply in self._approved.tries(held)):
            return Outside.FINISHED
        elif then.action not in _REST_OF[change.action]:
            return Outside.OTHER_ACTION
        # An object that was created, and then imported or untainted, has an id that the plan did not know.
        is_its_own = change.action is Action.UPDATE and then.action in CREATING and held.may_have_begun
        if change.before_id and then.before_id not in (None, change.before_id) and not is_its_own:
            return Outside.OTHER_OBJECT
        # A -replace is within the approval only for as long as its replacement is lost.
        return Outside.OTHER_ACTION if change.reason is Reason.REQUESTED else self._lacks_a_record

    def _against_a_consequence(self, address: Address, change: Change, why: Outside) -> Outside | None:
        """Why it is outside. None for what is lost, and for a replacement that is left tainted or triggered."""
        names = {address, change.moved_from}
        is_lost = change.action in CREATING and any(name in self._unfinished for name in names)
        if why is Outside.ONLY_A_DESTROY_LOGGED and not any(map(self._is_called_for, filter(None, names))):
            return why
        if is_lost and not self._unasked.isdisjoint(names):
            return None
        if change.reason is Reason.REQUESTED and not self._left_alone.isdisjoint(names):
            return Outside.ONLY_INFERRED
        if is_lost and change.reason is not Reason.TRIGGERED:
            return self._lacks_a_record
        if change.action not in REPLACING:
            return self._lacks_a_record if change.action is Action.UPDATE and address in self._updates else why
        if change.reason is Reason.TRIGGERED:
            return None if self._had_its_rule(address, change) else Outside.NEW_RULE
        return self._lacks_a_record if change.reason is Reason.TAINTED and names & self._left_tainted else why

    def _was_shown(self, address: Address, change: Change) -> bool:
        """Whether a person has seen that this instance would be replaced, or made, by a plan or by their own flag."""
        names = {address, change.moved_from or address, self._approved.former_address(address, change)}
        names.update(self._expectations[name].address for name in names & self._expectations.keys())
        if names & self._needs_no_plan or (change.reason is Reason.TAINTED and names & self._left_tainted):
            return True
        for apply in self._timeline.applies:
            has_a_yes = apply.has_begun or apply in self._approved.applies
            planned = (apply.plan.changes[name].action for name in names if name in apply.plan.changes)
            if has_a_yes and any(action in CREATING for action in planned):
                return True
        item = self._timeline.current(change.moved_from or address)
        pulls_it_in = self._blocks_needing_no_plan.intersection(item.dependencies if item else ())
        return bool(pulls_it_in) or (address in self._noted_steps and not self._approved.plans)

    def _is_called_for(self, address: Address) -> bool:
        """Whether a flag or a trigger's change, and not just a logged destroy, shows that it was to be replaced."""
        expected = self._expectations.get(address)
        return address in self._included or bool(expected and expected.triggers)

    def _is_stranded(self, address: Address) -> bool:
        return address in self._expectations and self._expectations[address].origin is Origin.UNTARGETED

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
        """Whether it only takes up values that another change makes unknown, or that differ in every plan."""
        if self._changes_in_every_plan(address, change, details):
            return self._lacks_a_record is None
        prior = self._plan.prior()
        item = prior.objects.get(address) if prior else None
        if item is None or self._changing.isdisjoint(item.dependencies):
            return False
        if change.action is Action.UPDATE:
            return bool(details.deltas) and not _names(details, only_known=True)
        forcing = [each for each in details.deltas if any(map(each.touches, change.forced or ()))]
        return change.reason is Reason.CANNOT_UPDATE and bool(forcing) and not any(each.known for each in forcing)

    def _changes_in_every_plan(self, address: Address, change: Change, details: Details) -> bool:
        block = self._block_now(address)
        if block is None or not (change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE):
            return False
        deltas = [delta for delta in details.changing if delta.known or delta.path[0] in block.arguments]
        steady = [delta for delta in deltas if not self._is_volatile(address, str(delta.path[0]))]
        is_volatile = any(self._is_volatile(address, str(delta.path[0])) for delta in deltas or details.changing)
        return is_volatile and not any(delta.known for delta in steady)

    def _is_volatile(self, address: Address, attribute: str) -> bool:
        return self._volatile is not None and self._volatile.includes(address, attribute)

    def _of_values(
        self, address: Address, change: Change, details: Details, held: Progress | None, follows: bool
    ) -> Iterator[Unapproved | None]:
        """One answer for each set of values that it may have. Any of them will do."""
        expected = self._expectations.get(address) or self._expectations.get(change.moved_from or address)
        updates = self._updates.get(address, [])
        owing = (
            [progress_of(expected.apply, expected.address)]
            if expected and expected.apply
            else [each.failed for each in updates]
        )
        candidates = [each for each in (held, *owing) if each and each.change.action not in (Action.NO_OP, *REMOVING)]
        if not follows:
            yield from (self._against_planned(address, change, details, each, each == held) for each in candidates)
        may_keep_its_values = follows or change.action is not Action.UPDATE
        if not candidates or (may_keep_its_values and details.before):
            # The note has no values, only the names of those that a failed update was to set.
            noted = [name for update in updates if update.failed is None for name in update.attributes]
            present = present_values(details, self._block_now(address), noted)
            yield self._compared(address, change, details, present, self._last)

    def _against_planned(
        self, address: Address, change: Change, details: Details, planned: Progress, is_held: bool
    ) -> Unapproved | None:
        expected = approved_values(planned.change, details.before or {})
        if found := self._compared(address, change, details, expected, planned.apply.plan):
            return found
        is_late = not (self._is_current and is_held)
        if not details.before or not (is_late or change.action is Action.UPDATE):
            return None
        may_be_its_work = not is_late and any(each.may_have_begun for each in self._approved.tries(planned))
        moved_on = [
            name for name in drifted(details, planned.change, may_be_its_work) if not self._is_volatile(address, name)
        ]
        return Unapproved(address, Outside.DRIFTED, tuple(moved_on)) if moved_on else None

    def _compared(
        self, address: Address, change: Change, details: Details, expected: Values, earlier: Plan | None
    ) -> Unapproved | None:
        """How its values depart from those expected. After an audit, with no `earlier` plan, only known ones count."""
        now, then = self._block_now(address), self._block_then(address, change)
        arguments = now.arguments | (then.arguments if then else frozenset()) if now else None
        other, unknown = compare(change, details, expected, arguments)
        volatile = [name for name in other if earlier and self._is_volatile(address, name)]
        if steady := sorted(set(other).difference(volatile)):
            cause = self._of_code(address, (), earlier)
            inputs = cause.inputs if cause and cause.why is Outside.VARIABLES else ()
            return Unapproved(address, Outside.OTHER_VALUES, tuple(steady), inputs)
        return self._of_code(address, [*unknown, *volatile], earlier)

    def _block_now(self, address: Address) -> ResourceBlock | None:
        return self._config.block(address) if self._config else None

    def _block_then(self, address: Address, change: Change) -> ResourceBlock | None:
        config = self._last.config if self._last else None
        former = self._approved.former_address(address, change)
        return (config.block(address) or config.block(former)) if config else None


def _names(details: Details, only_known: bool) -> tuple[str, ...]:
    known = {str(each.path[0]) for each in details.changing if each.known}
    return tuple(sorted(known if known or only_known else {str(each.path[0]) for each in details.changing}))


def _approved_without_a_plan(findings: Findings, unasked: set[Address], included: Collection[Address]) -> set[Address]:
    """The replacements that a flag approves, and the proven ones whose plan is not here to show them.

    A dependent that -target left out, or that the engine dropped, was in no plan at all, and so needs a yes.
    """
    is_asked_for = findings.audit is not None and findings.audit.is_asked_for

    def has_no_plan_here(lost: Replacement) -> bool:
        apply, origin = lost.expected.apply, lost.expected.origin
        is_partial = apply is None or apply.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
        return is_partial and origin not in (Origin.UNTARGETED, Origin.DROPPED)

    proven = (lost for lost in findings.unfinished_replacements if lost.address in unasked)
    return {*included, *findings.tainted, *(lost.address for lost in proven if is_asked_for or has_no_plan_here(lost))}


def provisioners_not_compared(plan: Plan, timeline: Timeline) -> list[Address]:
    """The instances whose provisioners the plan runs, where the evidence has no configuration to compare them with."""
    config = plan.config or timeline.evidence.newest_config
    running = (address for address, change in plan.acting.items() if change.action is not Action.UPDATE)
    found = [
        address
        for address in running
        if config and (block := config.block(address)) and "provisioner" in block.arguments
    ]
    approved = next(
        (earlier for earlier in Approved(timeline).plans if earlier.coverage is not Coverage.INFERRED), None
    )
    return [] if found and approved and SameCode(plan, config, approved, timeline.evidence).has_both_configs else found
