"""What has happened to each instance since a plan was made, from state and logs together."""

from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from tfmend.address import Address
from tfmend.analysis.causes import applies_nothing, was_refused
from tfmend.analysis.graph import TriggerGraph
from tfmend.analysis.identity import is_generated
from tfmend.evidence.belonging import is_garbled
from tfmend.evidence.bundle import Evidence, Settlement
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.log.model import Ending, Operation, Run, Verb
from tfmend.evidence.plan.model import CREATING, REPLACING, Action, Change, Coverage
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import HIDDEN, UNKNOWN, Delta, value_at


class Fate(Enum):
    """Of an object that was to be replaced. Each value is the evidence, in words."""

    ABSENT = "It is gone from state"
    TAINTED = "It is tainted"
    NEW_ID = "State holds an object with a new id"
    NEW_BESIDE_OLD = "State holds the new object, and the old one is deposed"
    NEW_IN_LOG = "The log shows it created again"
    NEW_BY_ORDER = "It had to be destroyed before its trigger changed, so the object in state is the new one"
    NEW_BY_RECEIPT = "A run through tfmend has replaced it since"
    OLD = "The old object is still there"
    OLD_BESIDE_ORPHAN = "The log shows a new object, but state still holds the old one"
    UNSURE = "Its id stays the same when it is replaced, and no log shows whether it was"

    @property
    def is_new(self) -> bool:
        return self.name.startswith("NEW")


class Planned(NamedTuple):
    attempt: int
    change: Change


class History:
    def __init__(self, evidence: Evidence, state: State, graph: TriggerGraph) -> None:
        self.evidence, self.state, self.graph = evidence, state, graph
        self.attempts = evidence.attempts
        self._fates: dict[tuple[Address, int], Fate] = {}

    def current(self, address: Address) -> StateObject | None:
        return self.state.objects.get(address) or self.state.objects.get(self._elsewhere.get(address, address))

    def address_now(self, address: Address) -> Address:
        """The address that a new plan will use."""
        return address if address in self.state.objects else self._renamed.get(address, address)

    def latest(self, address: Address) -> Planned | None:
        """The newest plan's word on it. A real plan says more than one inferred from a log."""
        inferred = None
        for index in range(len(self.attempts) - 1, -1, -1):
            plan = self.attempts[index].plan
            change = plan.changes.get(address)
            if plan.coverage is Coverage.INFERRED:
                inferred = inferred or (change and Planned(index, change))
            elif change or plan.coverage is Coverage.WHOLE:
                return Planned(index, change) if change and change.action is not Action.NO_OP else inferred
        return inferred

    def operations(self, address: Address, since: int, verb: Verb) -> list[tuple[Run, Operation]]:
        return [
            (run, operation)
            for _, run in self.attempts[since:]
            if run
            for operation in run.operations.get(address, ())
            if operation.verb is verb and not operation.deposed
        ]

    def silence_is_proof(self, since: int) -> bool:
        """Whether an operation that no log shows did not happen."""
        return all(self._whole_logs[since:])

    @cached_property
    def all_applied(self) -> bool:
        """Whether the last run was a whole apply that ended cleanly, which leaves no change to fire a trigger."""
        return self.attempts[-1].applied_all

    def in_state(self, address: Address, delta: Delta) -> bool | None:
        """Whether state shows the value after the change (True), before it (False), or neither."""
        item = self.current(address)
        if item is None or not delta.known or delta.cosmetic:
            return None
        now = value_at(self.state.attributes(item), delta.path)
        if delta.after is not HIDDEN and now == delta.after:
            return True
        return False if delta.before is not HIDDEN and now == delta.before else None

    def update_in_state(self, address: Address, change: Change) -> bool | None:
        details = change.details()
        shown = {self.in_state(address, delta) for delta in details.deltas[:50]} if details else set()
        return True if True in shown else False if False in shown else None

    def has_generated_id(self, address: Address, since: int) -> bool:
        item = self.current(address)
        if item is None:
            return False
        attributes = self.state.attributes(item)
        change = self.attempts[since].plan.changes.get(address)
        details = change.details() if change else None
        block = self.evidence.config.block(address) if self.evidence.config else None
        names = set(block.arguments if block else ())
        if details and change and change.action in CREATING:
            names |= {name for name, value in details.after.items() if value is not UNKNOWN}
        elif not block:
            names = attributes.keys() - {"id"}
        return is_generated(item.id, (value_at(attributes, (name,)) for name in names))

    def fate(self, address: Address, since: int) -> Fate:
        if (address, since) not in self._fates:
            self._fates[address, since] = self._fate(address, since)
        return self._fates[address, since]

    def _fate(self, address: Address, since: int) -> Fate:
        plan, run = self.attempts[since]
        item = self.current(address)
        if item is None:
            return Fate.ABSENT
        if item.tainted:
            return Fate.TAINTED
        old_id = self._old_id(address, since)
        if old_id and item.id and item.id != old_id:
            return Fate.NEW_ID
        deposed_before = plan.deposed.get(address, frozenset())
        if "" not in deposed_before and self.state.deposed.get(address, {}).keys() - deposed_before:
            return Fate.NEW_BESIDE_OLD
        receipt = self.evidence.receipts.get(address)
        if receipt and receipt.settlement is not Settlement.FORGIVEN and receipt.covers(plan):
            return Fate.NEW_BY_RECEIPT
        creates = self.operations(address, since, Verb.CREATE)
        if made := [(each_run, each) for each_run, each in creates if each.finished]:
            each_run, last = made[-1]
            other_id = (
                last.id != item.id
                if last.id and last.id.isascii()
                else bool(old_id) and self.has_generated_id(address, since)
            )
            return Fate.OLD_BESIDE_ORPHAN if other_id and (old_id or not each_run.saved_state) else Fate.NEW_IN_LOG
        change = plan.changes.get(address)
        replacing = change is not None and change.action in REPLACING
        destroys = self.operations(address, since, Verb.DELETE)
        destroyed = [each_run for each_run, each in destroys if each.finished and address not in plan.deposed]
        in_doubt = not all(was_refused(each_run, address) for each_run, _ in creates)
        if not destroyed and not in_doubt and self.silence_is_proof(since):
            return Fate.OLD
        if (old_id or in_doubt) and self.has_generated_id(address, since):
            return Fate.OLD
        if any(each.saved_state for each in destroyed) or (replacing and run and run.added == plan.additions):
            return Fate.NEW_IN_LOG
        if in_doubt:
            return Fate.UNSURE
        if (
            not replacing
            and self.silence_is_proof(since + 1)
            and not self._unlogged_work
            and plan.coverage is not Coverage.INFERRED
        ):
            return Fate.OLD  # its plan did not replace it, whatever that run's log lacks
        return self._fate_by_order(address, since, change)

    def _fate_by_order(self, address: Address, since: int, change: Change | None) -> Fate:
        triggers = dict(self._trigger_progress(address, since))
        if self.state_is_current and False in triggers.values():
            return Fate.OLD  # its replacement is only created after its triggers' changes
        if change and change.action is Action.DESTROY_FIRST and self.state_is_current:
            begun = (trigger for trigger, progress in triggers.items() if progress)
            if any(self.waits_for_destroy(trigger, address, since) for trigger in begun):
                return Fate.NEW_BY_ORDER
        return Fate.UNSURE

    def waits_for_destroy(self, trigger: Address, dependent: Address, since: int) -> bool:
        """The engine orders by the prior state's dependencies, and may drop an edge between two providers."""
        prior = None if self.attempts[since].is_targeted else self.attempts[since].plan.prior()
        item = prior.objects.get(dependent) if prior else None
        providers = {trigger.type.partition("_")[0], dependent.type.partition("_")[0]} - {"terraform", "null"}
        return item is not None and trigger.block in item.dependencies and len(providers) < 2

    def _trigger_progress(self, address: Address, since: int) -> Iterator[tuple[Address, bool | None]]:
        """By state alone: True once a trigger's change has begun, False while it has not finished."""
        changes = self.attempts[since].plan.changes
        for trigger in self.graph.listed.get(address, ()):
            members = self.graph.members[trigger]
            if trigger.guessed and len(members) > 1:
                continue  # it may depend on only one of them
            for member in members[:20]:  # a sample keeps this linear, at the price of more `unknown`
                change, item = changes.get(member), self.current(member)
                if change and change.action is Action.UPDATE:
                    yield member, self.update_in_state(member, change)
                elif change and change.action in REPLACING:
                    if item is None or item.tainted:
                        yield member, False
                    elif change.before_id and item.id != change.before_id:
                        yield member, True
                    else:
                        earlier = self._fates.get((member, since))
                        if earlier is Fate.OLD or (change.before_id and self.has_generated_id(member, since)):
                            yield member, False
                        elif earlier and earlier.is_new:
                            yield member, True

    def _old_id(self, address: Address, since: int) -> str | None:
        plan, run = self.attempts[since]
        if (change := plan.changes.get(address)) and change.before_id:
            return None if plan.variables is None and not change.before_id.isascii() else change.before_id
        prior = plan.prior()
        if prior and address in prior.objects:
            return prior.objects[address].id
        return run.refreshed.get(address) if run else None

    @cached_property
    def state_is_current(self) -> bool:
        """Only Terraform's local backend writes after every operation; elsewhere a kill loses finished work."""
        return all(
            run is None
            or run.saved_state
            or (run.ending is Ending.NONE and plan.engine.name == TERRAFORM and plan.backend == "local")
            for plan, run in self.attempts
        )

    @cached_property
    def _whole_logs(self) -> list[bool]:
        return [
            run is not None
            and (run.ending is not Ending.NONE or run.uncut)
            and not run.has_holes
            and (bool(run.operations) or run.added == 0 or applies_nothing(run))
            and not (
                plan.lists_no_ops and any(is_garbled(each) for each in run.operations.keys() - plan.changes.keys())
            )
            and not self._unlogged_work
            for plan, run in self.attempts
        ]

    @cached_property
    def _unlogged_work(self) -> bool:
        """Whether state shows planned work that no log does: lines are missing, or there was another run."""
        for index, (plan, run) in enumerate(self.attempts):
            failed = {error.address for error in run.errors} if run else set()
            for address, change in plan.changes.items():
                item = self.state.objects.get(address)
                if item is None or item.tainted or change.action is Action.NO_OP:
                    continue
                if change.action is Action.UPDATE:
                    if (
                        run
                        and not self.operations(address, index, Verb.UPDATE)
                        and self.update_in_state(address, change)
                    ):
                        return True
                elif run and (change.action is Action.CREATE or (change.before_id and change.before_id != item.id)):
                    creates = self.operations(address, index, Verb.CREATE)
                    if not creates or (address in failed and not any(each.finished for _, each in creates)):
                        return True
        return False

    @cached_property
    def _elsewhere(self) -> dict[Address, Address]:
        """State keeps the old address of a moved object until the apply saves it."""
        unsaved = {
            address: change.moved_from
            for plan, _ in self.attempts
            for address, change in plan.changes.items()
            if change.moved_from and change.moved_from not in plan.changes
        }
        return unsaved | self._renamed

    @cached_property
    def _renamed(self) -> dict[Address, Address]:
        """Objects that were moved after the plan, found by type and id."""
        known = {address for plan, _ in self.attempts[:1] for address in plan.changes}
        strangers = {
            (address.type, item.id): address
            for address, item in self.state.objects.items()
            if item.id and address not in known
        }
        return {
            address: found
            for plan, _ in (self.attempts if strangers else ())
            for address, change in plan.changes.items()
            if address not in self.state.objects
            and (found := strangers.get((address.type, change.before_id or "")))
            and found != change.moved_from
            and found not in (plan.changes if plan.lists_no_ops or plan.changes.get(found) else ())
            and not any(each.finished for _, each in self.operations(address, 0, Verb.DELETE))
        }
