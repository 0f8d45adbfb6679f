"""What state and the logs say about each instance, and how far they can be trusted."""

from functools import cached_property
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.causes import applies_nothing
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.identity import is_generated
from tfmend.evidence.log.model import Ending, Operation, Run, Verb
from tfmend.evidence.matching import is_garbled
from tfmend.evidence.plan.model import CREATING, Action, Change, Coverage
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import HIDDEN, UNKNOWN, Delta, value_at
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.moves import not_yet_moved, renamed_since


class Planned(NamedTuple):
    attempt: int
    change: Change


class History:
    def __init__(self, evidence: Evidence, state: State, graph: TriggerGraph) -> None:
        self.evidence, self.state, self.graph = evidence, state, graph
        self.attempts = evidence.attempts
        self._renamed = renamed_since(evidence, state)
        self._elsewhere = not_yet_moved(evidence.attempts)

    def current(self, address: Address) -> StateObject | None:
        if address in self._renamed and self._renamed[address] in self.state.objects:
            return self.state.objects[self._renamed[address]]
        return self.state.objects.get(address) or self.state.objects.get(self._elsewhere.get(address, address))

    def address_now(self, address: Address) -> Address:
        """The address that a new plan will use."""
        return self._renamed.get(address, address)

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
        return all(self._whole_logs[since:]) and not self.unlogged_work

    def update_never_began(self, address: Address, since: int, change: Change) -> bool:
        """True even beside work that no log shows, when state still has the values from before."""
        runs = [run for _, run in self.attempts[since:] if run]
        if any(address in run.operations or address in run.errors_by_address for run in runs):
            return False
        return all(self._whole_logs[since:]) and self.update_in_state(address, change) is False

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

    def waits_for_destroy(self, trigger: Address, dependent: Address, since: int) -> bool:
        """The engine orders by the prior state's dependencies, and may drop an edge between two providers."""
        prior = None if self.attempts[since].is_targeted else self.attempts[since].plan.prior()
        item = prior.objects.get(dependent) if prior else None
        providers = {trigger.type.partition("_")[0], dependent.type.partition("_")[0]} - {"terraform", "null"}
        return item is not None and trigger.block in item.dependencies and len(providers) < 2

    @cached_property
    def state_is_current(self) -> bool:
        """Only Terraform's local backend writes after every operation; elsewhere a kill loses finished work."""
        return all(
            (plan.engine.name == TERRAFORM and plan.backend == "local" and not (run and run.state_write_failed))
            # With no log, a state that has not moved at all may be what a kill left.
            or (run.saved_state if run else plan.serial is None or plan.serial != self.state.serial)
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
            for plan, run in self.attempts
        ]

    @cached_property
    def unlogged_work(self) -> bool:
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
