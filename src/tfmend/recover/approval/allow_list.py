"""What `--auto-approve` may apply: the same code and the same inputs as the approved plan, and less work.

A person approved a plan, and its apply failed. To finish it, tfmend makes a new plan, which nobody may be there to
read. Whatever this file does not recognise in that new plan is "outside the approval", and one such change stops the
whole apply, unless `--allow` names it (verify.py). docs/recover.md gives the same rules for users.

The new plan may hold only these. The method of `_AllowList` that decides is on the right.

    an approved change that did not finish, on the same object           _why_not_left_over
    a lost replacement, or one that --include names                      _why_not_a_consequence
    the replacement of an object that the failed apply left tainted      _why_not_a_consequence
    a replacement by a replace_triggered_by that was there already       _why_not_a_consequence
    an update that failed and was saved to the state, made again         _why_not_a_consequence
    a change that only takes up another change's new values              _only_follows_other_changes
    a change that every plan has, as with timestamp()                    _changes_in_every_plan
    the removal of a deposed object that the failed apply left           _may_remove_deposed
    a move or an import that the approved plan had                       _check_move_and_import
    an import in place of an approved create                             _check_move_and_import
    an action that the approved plan had, or whose caller is unedited    _check_actions
    a data source's read or an output's change, if its code is the same  _check_code, _check_output
    any change of a tripwire that has no provisioner                     is_a_tripwire

A resource's change must also pass all of these tests. `_check_change` runs them, so read that first.

1. If it is a replacement, a person has seen it in a plan or asked for it with a flag (`_was_shown`).
2. It does not destroy first where the approved plan created first. Nor does it create first, under the same name, the
   replacement of an object that the failed apply left tainted, unless the approved plan did so too.
3. Its known values are the approved ones, or those that the object has now (`_check_values`, same_values.py).
4. Its block, and the variables, data sources and files that the block uses, are unchanged (`_check_code`,
   same_code.py).

Leftover work also needs a record: the note in the state, a saved run or a log must show that the approved plan was
started, and that nobody else has written the state since (runs/approved.py). Otherwise the plan may have been undone on
purpose. A lost replacement can be proven in other ways too: see `may_replace_unasked` in
recover/planning/still_lost.py.

All of this takes the approved plan's saved file. With only a log or the note, tfmend can compare less: each method says
what it does then, and docs/recover.md sums that up.

For example, the approved plan was to update an API and replace its deployment, and only the update was made. A new plan
that replaces the deployment is within the approval. It is outside if the deployment's block has been edited since, or
if it also creates a bucket that somebody has added.
"""

from collections.abc import Collection, Iterator
from functools import cache

from tfmend.core.expected import Origin
from tfmend.core.findings import Findings, Replacement
from tfmend.core.updates import Update
from tfmend.failures.import_ids import exists_only_in_state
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

# For each action in a new plan, the approved actions that it can finish. For example, a create finishes a replacement
# that got as far as its destroy. A delete finishes only a delete, so an approved forget never becomes a destroy.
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
    plan: Plan, timeline: Timeline, findings: Findings, to_replace: Collection[Address], included: Collection[Address]
) -> list[Unapproved]:
    """Everything in the new `plan` that is outside the approval, with the reason. Empty if it may be applied unasked.

    `to_replace` are the instances that the plan has to replace: the lost ones and the included ones. `included` has
    the instances and actions that the user named with --include.
    """
    allow_list = _AllowList(plan, timeline, findings, to_replace, included)
    unapproved = (item for item in allow_list.unapproved_changes() if not allow_list.is_a_tripwire(item.address))
    return sorted(dict.fromkeys(unapproved), key=lambda item: item.address.sort_key())


def provisioners_not_compared(plan: Plan, timeline: Timeline) -> list[Address]:
    """The instances whose provisioners the plan may run, if the approved configuration is not there to compare with.

    These do not stop the apply. tfmend names them as not checked.
    """
    config = plan.config or timeline.evidence.newest_config
    running = (address for address, change in plan.acting.items() if change.action is not Action.UPDATE)
    with_provisioners = [
        address
        for address in running
        if config and (block := config.block(address)) and "provisioner" in block.arguments
    ]
    approved = next(
        (earlier for earlier in Approved(timeline).plans if earlier.coverage is not Coverage.INFERRED), None
    )
    return (
        []
        if with_provisioners and approved and SameCode(plan, config, approved, timeline.evidence).has_both_configs
        else with_provisioners
    )


class _AllowList:
    """Judges one new plan.

    Each `_check_*` and `_why_not_*` method returns None, or yields nothing, for what is within the approval. In names,
    "then" is the approved plan and "now" is the new plan. `approved` is the approved plan's change of the same
    instance, with how far the failed apply got with that change.
    """

    def __init__(
        self,
        plan: Plan,
        timeline: Timeline,
        findings: Findings,
        to_replace: Collection[Address],
        included: Collection[Address],
    ) -> None:
        self._plan, self._timeline, self._to_replace, self._included = plan, timeline, to_replace, included
        self._approved, self._only_inferred = Approved(timeline), findings.left_alone.difference(included)
        self._may_replace_unasked = may_replace_unasked(findings, timeline, included)
        self._record_is_current = self._approved.record is Record.CURRENT
        # With --include for a replacement or an action of the approved plan, the user says that this plan was started.
        is_included = any(
            lost.address in included and lost.expected.apply in self._approved.applies
            for lost in findings.unfinished_replacements
        ) or any(call.action in included for plan in self._approved.plans for call in plan.invocations or ())
        why_no_record = Outside.NO_RECORD if self._approved.record is Record.NONE else Outside.RECORD_EXPIRED
        # None if a record backs the approved plan. Returning this means "allowed, provided that there is a record".
        self._missing_record = None if self._record_is_current or is_included else why_no_record
        # The newest approved plan that tfmend has read. None with only the note, an audit, or a log with no plan in it.
        self._approved_plan = next(
            (earlier for earlier in self._approved.plans if earlier.coverage is not Coverage.INFERRED), None
        )
        # A plan that only lies in the folder, and that nobody started, approves nothing.
        self._plans_with_a_yes = [
            apply.plan for apply in timeline.applies if apply.has_begun or apply in self._approved.applies
        ]
        self._config = plan.config or timeline.evidence.newest_config
        self._same_code = cache(lambda approved: SameCode(plan, self._config, approved, timeline.evidence))
        self._volatile = VolatileValues(plan, self._config) if self._config else None
        self._needs_no_plan = _approved_without_a_plan(findings, self._may_replace_unasked, included)
        self._blocks_needing_no_plan = {address.block for address in self._needs_no_plan}
        self._expected = {lost.address: lost.expected for lost in findings.unfinished_replacements}
        self._failed_updates: dict[Address, list[Update]] = {}
        for update in findings.unfinished_updates:
            self._failed_updates.setdefault(update.address, []).append(update)
        note = timeline.evidence.note
        self._noted_steps = dict(note.steps) if note and timeline.note_is_current else {}
        self._left_tainted = {
            leftover.address for leftover in findings.leftovers if leftover.kind is LeftoverKind.TAINTED
        }
        self._left_tainted |= {address for address, steps in self._noted_steps.items() if "create" in steps}
        self._timed_out = set(findings.timed_out)
        self._changing_blocks = {address.block for address in plan.acting}
        former = {address: self._approved.former_address(address, change) for address, change in plan.changes.items()}
        self._former_names = {new.resource: old.name for new, old in former.items() if new.name != old.name}
        # The old names of the changing blocks that were renamed. An object's `dependencies` in the state keep the
        # old name, unless `state mv` has cleared them.
        self._renamed_blocks = {former[address].block for address in plan.acting} - self._changing_blocks

    def unapproved_changes(self) -> Iterator[Unapproved]:
        """Goes through every part of the plan: resources, deposed objects, actions, data sources and outputs."""
        for address, change in self._plan.changes.items():
            if change.moved_from or change.imports:
                yield from self._check_move_and_import(address, change)
            if change.acts and (unapproved := self._check_change(address, change)):
                yield unapproved
        yield from (
            Unapproved(address, Outside.DEPOSED)
            for address in self._plan.deposed
            if not self._may_remove_deposed(address)
        )
        yield from self._check_actions()
        reads_and_deposed = (
            *self._plan.reads,
            *(address for address in self._plan.deposed if address not in self._plan.acting),
        )
        yield from filter(None, map(self._check_code, reads_and_deposed))
        yield from filter(None, map(self._check_output, self._plan.outputs))
        # With no record, the approved plan's other work is refused too: deposed objects, moves and imports, and in a
        # plan that changes no resource also its reads, outputs and actions. `_check_change` has covered the resources.
        if self._missing_record:
            acting = self._plan.acting
            for address in work_left(self._plan, self._timeline):
                if address in self._plan.deposed or (
                    address not in acting and (address in self._plan.changes or not acting)
                ):
                    yield Unapproved(address, self._missing_record)

    def is_a_tripwire(self, address: Address) -> bool:
        """Whether it is a `terraform_data` of `tfmend check --fix`, which only keeps a time in the state.

        The name alone is not enough, since a provisioner in such a block would then run unchecked.
        """
        block = self._block_now(address)
        return is_wire(address) and not (block and "provisioner" in block.arguments)

    # Which changes of a resource are allowed

    def _check_change(self, address: Address, change: Change) -> Unapproved | None:
        """The main rule: whether the plan may create, update, replace, destroy or forget this instance."""
        approved, details = self._approved.held(address, change), change.details() or Details((), {})
        # The change must be left over from the approved plan, follow other changes, or result from the failure.
        why = self._why_not_left_over(change, approved)
        follows = why is not None and self._only_follows_other_changes(address, change, details)
        if why and not follows and (why := self._why_not_a_consequence(address, change, why)):
            has_attributes = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
            attributes = _changed_attributes(details, only_known=change.action in REPLACING) if has_attributes else ()
            # If an edit or a variable is what brought the change back, that is the more useful reason to give.
            cause = self._check_code(address) if why in (Outside.FINISHED, Outside.OTHER_OBJECT) else None
            return cause or Unapproved(address, why, attributes)
        if change.action in REPLACING and not self._was_shown(address, change):
            is_stranded = any(apply.is_targeted for apply in self._approved.applies) or self._is_stranded(address)
            return Unapproved(address, Outside.HELD_BACK if is_stranded else Outside.UNPLANNED)
        if change.action in REMOVING:  # a destroy sets no values, but its provider and provisioners matter
            return self._check_code(address)
        was_to_create_first = approved is not None and approved.change.action is Action.CREATE_FIRST
        if was_to_create_first and change.action is Action.DESTROY_FIRST:
            return Unapproved(address, Outside.DESTROYS_FIRST)
        if (
            not was_to_create_first
            and address in self._left_tainted
            and _collides_with_itself(address, change, details)
        ):
            return Unapproved(address, Outside.SAME_NAME)
        # One matching set of values is enough. Each comparison of values also checks the code.
        results = list(self._check_values(address, change, details, approved, follows))
        return results[0] if all(results) else None

    def _why_not_left_over(self, change: Change, approved: Progress | None) -> Outside | None:
        """None if the change finishes an approved change of the same object. Otherwise the reason why it does not."""
        if approved is None or change.action not in _REST_OF:
            plan_is_missing = (
                not self._approved.plans and self._approved.is_wanted and change.reason is not Reason.REQUESTED
            )
            return Outside.PLAN_NOT_HERE if plan_is_missing else Outside.UNPLANNED
        then = approved.change
        # In a log with no plan, a plain destroy looks the same as a replacement that stopped after its destroy.
        if then.action is Action.UNRECOGNISED and approved.apply.plan.coverage is Coverage.INFERRED:
            if change.action is not Action.DELETE:
                return Outside.ONLY_A_DESTROY_LOGGED
        elif any(progress.is_done for progress in self._approved.tries(approved)):
            return Outside.FINISHED
        elif then.action not in _REST_OF[change.action]:
            return Outside.OTHER_ACTION
        # If the failed apply created the object, and it was then imported or untainted, its id is rightly a new one.
        was_created_by_the_run = change.action is Action.UPDATE and then.action in CREATING and approved.may_have_begun
        if change.before_id and then.before_id not in (None, change.before_id) and not was_created_by_the_run:
            return Outside.OTHER_OBJECT
        # A -replace is within the approval only while the replacement is lost, which `_why_not_a_consequence` decides.
        return Outside.OTHER_ACTION if change.reason is Reason.REQUESTED else self._missing_record

    def _why_not_a_consequence(self, address: Address, change: Change, why: Outside) -> Outside | None:
        """None if the failure accounts for a change that is not simply left over. Otherwise `why`, or a better reason.

        The failure accounts for a lost replacement, a failed update that is made again, the replacement of an object
        that was left tainted, and a replacement that an existing replace_triggered_by makes.
        """
        names = {address, change.moved_from}
        is_lost = change.action in CREATING and any(name in self._to_replace for name in names)
        if why is Outside.ONLY_A_DESTROY_LOGGED and not any(map(self._was_to_be_replaced, filter(None, names))):
            return why
        if is_lost and not self._may_replace_unasked.isdisjoint(names):
            return None
        if change.reason is Reason.REQUESTED and not self._only_inferred.isdisjoint(names):
            return Outside.ONLY_INFERRED
        if is_lost and change.reason is not Reason.TRIGGERED:
            return self._missing_record
        if change.action not in REPLACING:
            return self._missing_record if change.action is Action.UPDATE and address in self._failed_updates else why
        if change.reason is Reason.TRIGGERED:
            return None if self._had_the_same_triggers(address, change) else Outside.NEW_RULE
        if change.reason is Reason.TAINTED and names & self._timed_out:
            return Outside.TIMED_OUT
        return self._missing_record if change.reason is Reason.TAINTED and names & self._left_tainted else why

    def _was_to_be_replaced(self, address: Address) -> bool:
        """Whether --include or a trigger's change shows that an instance was to be replaced, and not just destroyed."""
        expected = self._expected.get(address)
        return address in self._included or bool(expected and expected.triggers)

    def _had_the_same_triggers(self, address: Address, change: Change) -> bool:
        """Whether the instance's replace_triggered_by names nothing that it did not name in the approved plan.

        The trigger's own change is judged separately. Where the old configuration cannot decide, it is enough that the
        state shows the instance to depend on a resource that this plan changes.
        """
        then, now = self._block_then(address, change), self._block_now(address)
        item = self._timeline.current(change.moved_from or address)
        dependencies = item.dependencies if item else ()
        if not self._renamed_blocks.isdisjoint(dependencies):
            return True
        if then and now:
            named = ((trigger, Address(address.module, trigger.type, trigger.name)) for trigger in now.triggers)
            as_then = {trigger._replace(name=self._former_names.get(name, trigger.name)) for trigger, name in named}
            if as_then <= set(then.triggers) or self._record_is_current:
                return as_then <= set(then.triggers)
        return not self._changing_blocks.isdisjoint(dependencies)

    def _only_follows_other_changes(self, address: Address, change: Change, details: Details) -> bool:
        """Whether the change only takes up values that other changes make unknown, or values that differ in every plan.

        For example, a DNS record is updated to `(known after apply)` because its server is being replaced.
        """
        if self._changes_in_every_plan(address, change, details):
            return self._missing_record is None
        prior = self._plan.prior()
        item = prior.objects.get(address) if prior else None
        if item is None or self._changing_blocks.isdisjoint(item.dependencies):
            return False
        if change.action is Action.UPDATE:
            return bool(details.deltas) and not _changed_attributes(details, only_known=True)
        forcing = [delta for delta in details.deltas if any(map(delta.touches, change.forced or ()))]
        return change.reason is Reason.CANNOT_UPDATE and bool(forcing) and not any(delta.known for delta in forcing)

    def _changes_in_every_plan(self, address: Address, change: Change, details: Details) -> bool:
        """Whether the change comes from a function such as timestamp(), and changes no other known value."""
        block = self._block_now(address)
        if block is None or not (change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE):
            return False
        deltas = [delta for delta in details.changing if delta.known or delta.path[0] in block.arguments]
        steady = [delta for delta in deltas if not self._is_volatile(address, str(delta.path[0]))]
        is_volatile = any(self._is_volatile(address, str(delta.path[0])) for delta in deltas or details.changing)
        return is_volatile and not any(delta.known for delta in steady)

    def _was_shown(self, address: Address, change: Change) -> bool:
        """Whether a person has agreed that this instance is replaced.

        That is so if an approved or started plan was to create or replace it, or if the failed apply left it tainted.
        It is also so if the instance, or a resource that it depends on, needs no plan: see `_approved_without_a_plan`.
        With only the note, it is enough that the failed apply worked on the instance.
        """
        names = {address, change.moved_from or address, self._approved.former_address(address, change)}
        names.update(self._expected[name].address for name in names & self._expected.keys())
        if names & self._needs_no_plan or (change.reason is Reason.TAINTED and names & self._left_tainted):
            return True
        for plan in self._plans_with_a_yes:
            if any(plan.changes[name].action in CREATING for name in names if name in plan.changes):
                return True
        item = self._timeline.current(change.moved_from or address)
        depends_on_approved = self._blocks_needing_no_plan.intersection(item.dependencies if item else ())
        return bool(depends_on_approved) or (address in self._noted_steps and not self._approved.plans)

    def _is_stranded(self, address: Address) -> bool:
        """Whether -target kept the instance out of the plan in which its trigger changed."""
        return address in self._expected and self._expected[address].origin is Origin.UNTARGETED

    # Whether an allowed change has the approved values and code

    def _check_values(
        self, address: Address, change: Change, details: Details, approved: Progress | None, follows: bool
    ) -> Iterator[Unapproved | None]:
        """Compares the change with each set of values that it may have, and yields None for a set that matches.

        The sets are: the values in the approved plan, those in the plan that lost the replacement or the update, and
        the values that the object has now.
        """
        expected = self._expected.get(address) or self._expected.get(change.moved_from or address)
        updates = self._failed_updates.get(address, [])
        failed = (
            [progress_of(expected.apply, expected.address)]
            if expected and expected.apply
            else [update.failed for update in updates]
        )
        candidates = [
            progress
            for progress in (approved, *failed)
            if progress and progress.change.action not in (Action.NO_OP, *REMOVING)
        ]
        if not follows:
            yield from (
                self._compare_with_planned(address, change, details, progress, progress == approved)
                for progress in candidates
            )
        may_keep_its_values = follows or change.action is not Action.UPDATE
        if not candidates or (may_keep_its_values and details.before):
            # The note holds no values, only the names of the attributes that a failed update was to set.
            noted = [name for update in updates if update.failed is None for name in update.attributes]
            present = present_values(details, self._block_now(address), noted)
            yield self._compare_values(address, change, details, present, self._approved_plan)

    def _compare_with_planned(
        self, address: Address, change: Change, details: Details, planned: Progress, is_the_approved: bool
    ) -> Unapproved | None:
        """Compares the change with an earlier plan's change: it must set the same values, and overwrite no drift."""
        expected = approved_values(planned.change, details.before or {})
        if unapproved := self._compare_values(address, change, details, expected, planned.apply.plan):
            return unapproved
        # Drift matters for an update, and for any change that no current record of the approved plan backs.
        is_late = not (self._record_is_current and is_the_approved)
        was_imported = planned.change.action is Action.CREATE and not planned.is_done and not is_late
        if not details.before or was_imported or not (is_late or change.action is Action.UPDATE):
            return None
        run_may_have_changed_it = not is_late and any(
            progress.may_have_begun for progress in self._approved.tries(planned)
        )
        changed_since = [
            name
            for name in drifted(details, planned.change, run_may_have_changed_it)
            if not self._is_volatile(address, name)
        ]
        return Unapproved(address, Outside.DRIFTED, tuple(changed_since)) if changed_since else None

    def _compare_values(
        self, address: Address, change: Change, details: Details, expected: Values, earlier: Plan | None
    ) -> Unapproved | None:
        """Compares the known values with the `expected` ones, and then the code behind the values that are not known.

        With no `earlier` plan, as after an audit, only the known values are compared.
        """
        now, then = self._block_now(address), self._block_then(address, change)
        arguments = now.arguments | (then.arguments if then else frozenset()) if now else None
        different, unknown = compare(change, details, expected, arguments)
        volatile = [name for name in different if earlier and self._is_volatile(address, name)]
        if steady := sorted(set(different).difference(volatile)):
            cause = self._check_code(address, (), earlier)
            inputs = cause.inputs if cause and cause.why is Outside.VARIABLES else ()
            return Unapproved(address, Outside.OTHER_VALUES, tuple(steady), inputs)
        return self._check_code(address, [*unknown, *volatile], earlier)

    def _check_code(
        self, address: Address, unknown: Collection[str] = (), then: Plan | None = None
    ) -> Unapproved | None:
        """How the block's code or inputs differ from those in the plan `then`, which defaults to the approved plan.

        `unknown` names the arguments whose values could not be compared. With no earlier plan, as after an audit, there
        is nothing to compare with, and the block passes.
        """
        then = then or self._approved_plan
        former = self._approved.former_address(address, self._plan.changes.get(address))
        return self._same_code(then).unapproved(address, former, unknown) if then else None

    # The other parts of a plan

    def _check_move_and_import(self, address: Address, change: Change) -> Iterator[Unapproved]:
        """A move needs the same move in an approved plan, and an import needs an import of the same object there.

        An import may also stand for an approved create, unless the plan must then replace what it has imported.
        """
        approved_changes = [approved for plan in self._approved.plans if (approved := plan.changes.get(address))]
        if change.moved_from and not any(then.moved_from == change.moved_from for then in approved_changes):
            yield Unapproved(address, Outside.MOVE)
        fits = change.reason is not Reason.CANNOT_UPDATE
        if change.imports and not any(
            _imports_the_same(then, change) if then.imports else fits and then.action in CREATING
            for then in approved_changes
        ):
            yield Unapproved(address, Outside.IMPORT)

    def _may_remove_deposed(self, address: Address) -> bool:
        """Whether an approved or started plan was to remove this instance's deposed object too, or to depose one.

        An approved forget of the object does not approve destroying it. With only the note, it is enough that the
        failed apply worked on the instance.
        """
        names = (address, self._approved.former_address(address, self._plan.changes.get(address)))
        forgets = address in self._plan.forgets_deposed
        deposing = REPLACING if forgets else (Action.CREATE_FIRST, Action.DESTROY_FIRST, Action.REPLACE)
        return (address in self._noted_steps and not self._approved.plans) or any(
            (name in plan.deposed and (forgets or name not in plan.forgets_deposed))
            or (name in plan.changes and plan.changes[name].action in deposing)
            for plan in self._plans_with_a_yes
            for name in names
        )

    def _check_actions(self) -> Iterator[Unapproved]:
        """An action may run if its block is unchanged, and the approved plan had it or its caller is unedited.

        With no approved plan to compare with, such as with only the note, every action passes this check.
        """
        approved_actions = {call.action.resource for plan in self._approved.plans for call in plan.invocations or ()}
        for action, trigger, *_ in self._plan.invocations or ():
            # `trigger` is the calling resource, or None for -invoke. An unedited caller had the same action_trigger.
            if (
                self._approved_plan
                and action.resource not in approved_actions
                and (trigger is None or self._check_code(trigger, ["lifecycle"]))
            ):
                yield Unapproved(action, Outside.INVOCATION)
            elif unapproved := self._check_code(action):
                yield unapproved

    def _check_output(self, name: str) -> Unapproved | None:
        """An output may change if its code and inputs are the same.

        If the approved plan's configuration is not at hand, the output must use a resource that either plan changes.
        With no approved plan at all, every output passes this check.
        """
        address, approved_plan, config = output_address(name), self._approved_plan, self._config
        if approved_plan is None or config is None:
            return None
        if self._same_code(approved_plan).has_both_configs:
            return self._check_code(address, ["value"])
        used = Dependencies(config.modules).used_by(Node((), NodeKind.OUTPUT, ("output", name)), {"value"})
        changing = self._changing_blocks.union(
            changed.block for plan in self._approved.plans for changed in plan.acting
        )
        return self._check_code(address, [] if changing.intersection(node.block for node in used) else ["value"])

    # Look-ups

    def _is_volatile(self, address: Address, attribute: str) -> bool:
        return self._volatile is not None and self._volatile.includes(address, attribute)

    def _block_now(self, address: Address) -> ResourceBlock | None:
        return self._config.block(address) if self._config else None

    def _block_then(self, address: Address, change: Change) -> ResourceBlock | None:
        config = self._approved_plan.config if self._approved_plan else None
        former = self._approved.former_address(address, change)
        return (config.block(address) or config.block(former)) if config else None


def _changed_attributes(details: Details, only_known: bool) -> tuple[str, ...]:
    """The attributes that get a known new value. If there are none, all that change, unless `only_known` is set."""
    known = {str(delta.path[0]) for delta in details.changing if delta.known}
    return tuple(sorted(known if known or only_known else {str(delta.path[0]) for delta in details.changing}))


def _approved_without_a_plan(
    findings: Findings, may_replace: set[Address], included: Collection[Address]
) -> set[Address]:
    """The replacements that count as approved although no plan in the evidence shows them.

    Those are the ones that --include or --history approves, the ones that tfmend has tainted, and the proven losses
    whose plan is missing or incomplete. A dependent that -target left out, or whose replacement the engine dropped, was
    in no plan at all, so it still needs a yes.
    """
    is_asked_for = findings.audit is not None and findings.audit.is_asked_for

    def has_no_plan_here(lost: Replacement) -> bool:
        apply, origin = lost.expected.apply, lost.expected.origin
        is_partial = apply is None or apply.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
        return is_partial and origin not in (Origin.UNTARGETED, Origin.DROPPED)

    proven = (lost for lost in findings.unfinished_replacements if lost.address in may_replace)
    return {*included, *findings.tainted, *(lost.address for lost in proven if is_asked_for or has_no_plan_here(lost))}


def _imports_the_same(approved: Change, change: Change) -> bool:
    """Whether two imports name one object. Its id alone cannot tell: a twin in another region has the same one."""
    return approved.before_id in (None, change.before_id) and approved.import_target in (None, change.import_target)


def _collides_with_itself(address: Address, change: Change, details: Details) -> bool:
    """Whether a replacement creates its new object first, with the name that is the old object's id or ends it.

    An object can inherit create_before_destroy from a dependent, which goes unnoticed until it is tainted. The service
    then refuses the create, or takes it for an update, and the destroy that follows deletes the only object.
    """
    id_ = change.before_id
    if change.action is not Action.CREATE_FIRST or id_ is None or exists_only_in_state(address.type):
        return False
    names = (value for value in details.after.values() if isinstance(value, str) and value)
    return any(id_ == name or id_.endswith((f":{name}", f"/{name}")) for name in names)
