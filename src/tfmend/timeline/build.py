"""What state and the logs say about each instance, and how far they can be trusted."""

from functools import cached_property

from msgspec import Struct

from tfmend.address import Address
from tfmend.causes.classify import applies_nothing
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.log.model import Ending, LoggedStep, Run, Verb
from tfmend.evidence.plan.model import CREATING, Action, Change, Coverage
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import HIDDEN, UNKNOWN, Delta, plain, value_at
from tfmend.timeline.continuity import last_jump
from tfmend.timeline.identity import Attributes, Sameness, compare, provider_generated
from tfmend.timeline.intervals import Interval, intervals_of
from tfmend.timeline.matching import is_garbled
from tfmend.timeline.moves import Objects, not_yet_moved, renamed_since
from tfmend.timeline.receipts import receipts_in_force
from tfmend.timeline.records import Attempt, Evidence, Receipt, ReceiptKind
from tfmend.triggers.graph import TriggerGraph


class Planned(Struct, frozen=True):
    attempt: int
    change: Change


class Timeline:
    def __init__(self, evidence: Evidence, state: State, graph: TriggerGraph) -> None:
        self.evidence, self.state, self.graph = evidence, state, graph
        self.attempts = evidence.attempts
        self.objects = Objects(state)
        self.renamed = renamed_since(evidence, state, self.objects)
        self._elsewhere = not_yet_moved(evidence.attempts)
        self.receipts = receipts_in_force(evidence, state, self.renamed)
        self._operations: dict[Address, list[tuple[int, Run, LoggedStep]]] = {}
        for index, (_, run) in enumerate(self.attempts):
            for address, operations in run.operations.items() if run else ():
                self._operations.setdefault(address, []).extend([(index, run, each) for each in operations if run])

    def current(self, address: Address) -> StateObject | None:
        objects = self.state.objects
        if self.renamed and address in self.renamed and self.renamed[address] in objects:
            return objects[self.renamed[address]]
        return objects.get(address) or objects.get(self._elsewhere.get(address, address))

    def address_now(self, address: Address) -> Address:
        """The address that a new plan will use."""
        return self.renamed.get(address, address)

    def receipt(self, address: Address, since: int, settlement: ReceiptKind) -> Receipt | None:
        if not self.receipts:
            return None
        receipt = self.receipts.get(self.address_now(address)) or self.receipts.get(address)
        is_later = receipt and receipt.settlement is settlement and receipt.covers(self.attempts[since].plan)
        return receipt if is_later else None

    def latest(self, address: Address) -> Planned | None:
        """The newest plan's word on it. A real plan says more than one inferred from a log."""
        inferred = None
        for index in range(len(self.attempts) - 1, -1, -1):
            plan = self.attempts[index].plan
            change = plan.changes.get(address)
            if index in self.evidence.settled:
                break
            if plan.coverage is Coverage.INFERRED:
                inferred = inferred or (Planned(index, change) if change else None)
            elif change or plan.coverage is Coverage.WHOLE:
                return Planned(index, change) if change and change.action is not Action.NO_OP else inferred
        return inferred

    def operations(self, address: Address, since: int, verb: Verb) -> list[tuple[Run, LoggedStep]]:
        if address not in self._operations:
            return []
        return [
            (run, operation)
            for index, run, operation in self._operations[address]
            if index >= since and operation.verb is verb and not operation.deposed
        ]

    def silence_is_proof(self, address: Address, since: int) -> bool:
        """Whether an operation on it that no log shows did not happen, in the runs that are in the evidence."""
        return not self._may_be_unlogged(address, since) and not self.unlogged_work

    def _may_be_unlogged(self, address: Address, since: int) -> bool:
        for index in reversed(self._without_whole_log):
            if index < since:
                return False
            plan = self.attempts[index].plan
            change = plan.changes.get(address)
            if index == since or not plan.lists_no_ops or (change and change.action is not Action.NO_OP):
                return True
        return False

    def update_never_began(self, address: Address, since: int, change: Change) -> bool:
        """True even beside work that no log shows, when state still has the values from before."""
        touched = self._last_touched.get(address, -1) >= since
        return (
            not touched and not self._may_be_unlogged(address, since) and self.update_in_state(address, change) is False
        )

    @cached_property
    def intervals(self) -> list[Interval]:
        return intervals_of(self.evidence, self.state)

    @cached_property
    def stale_logs(self) -> frozenset[str]:
        """Old files that no backup ties to the present state."""
        return frozenset() if self.intervals[-1].has_no_gap else self.evidence.old_logs

    def has_gap_after(self, since: int) -> bool:
        """Whether something shows a write of the state, after that attempt began, that no run accounts for."""
        return self._last_gap >= since

    def appeared_unseen(self, address: Address, since: int) -> bool:
        """An earlier plan of everything lacks it and no later one has it, so it came in a gap of unknown place."""
        last = self.intervals[-1]
        if last.has_no_gap and since >= len(self.attempts) - len(last.attempts):
            return False  # the gap lies before that attempt
        for index in range(since, -1, -1):
            plan = self.attempts[index].plan
            if address in plan.changes:
                break
            if plan.lists_no_ops and plan.coverage is Coverage.WHOLE:
                return index < since
        return False

    @cached_property
    def _last_gap(self) -> int:
        """The newest attempt that a gap follows, or -1."""
        found, before = last_jump(self.attempts, self.state), len(self.attempts) - 1
        for interval in reversed(self.intervals):
            if interval.is_surely_a_gap and before >= 0:
                return max(found, before)
            before -= len(interval.attempts)
        return found

    @cached_property
    def all_applied(self) -> bool:
        """Whether the last run was a whole apply that ended cleanly, which leaves no change to fire a trigger."""
        return bool(self.attempts) and self.attempts[-1].applied_all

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
        return self._made_up(address, since)[1] == ("id",)

    def sameness(self, address: Address, since: int) -> Sameness:
        """Whether the object in state, which has the id that the plan saw, is the one that the plan saw."""
        now, names = self._made_up(address, since)
        if names == ("id",):
            return Sameness.SAME
        plan = self.attempts[since].plan
        prior = plan.prior() if names else None
        if prior is None or address not in prior.objects:
            return Sameness.UNSURE
        old, change = prior.attributes(prior.objects[address]), plan.changes.get(address)
        forced = {path[0] for path in (change.forced or () if change else ()) if path}
        arguments = (self.arguments(address, since) or frozenset()) - forced
        updated = any(plain(old.get(name)) != plain(now.get(name)) for name in arguments)
        return compare(old, now, names, updated)

    def arguments(self, address: Address, since: int) -> frozenset[str] | None:
        """None when the configuration does not show them."""
        configs = filter(None, (self.attempts[since].plan.config, self.evidence.config))
        blocks = (config.block(each) for config in configs for each in (address, self.address_now(address)))
        block = next(filter(None, blocks), None)
        return block.arguments if block else None

    def _made_up(self, address: Address, since: int) -> tuple[Attributes, tuple[str, ...]]:
        """The values of the object in state, and which of them a replacement is sure to change."""
        item = self.current(address)
        if item is None:
            return {}, ()
        attributes, arguments = self.state.attributes(item), self.arguments(address, since)
        change = self.attempts[since].plan.changes.get(address)
        details = change.details() if change and change.action in CREATING else None
        given = set(arguments or ())
        if details:
            given |= {name for name, value in details.after.items() if value is not UNKNOWN}
        elif arguments is None:
            given = attributes.keys() - {"id"}
        names = provider_generated(attributes, given, item.sensitive_names)
        # Without the configuration, an unknown value may be an argument that comes from another resource.
        return attributes, names if arguments is not None or names == ("id",) else ()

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
    def _without_whole_log(self) -> list[int]:
        return [index for index, each in enumerate(self.attempts) if not has_whole_log(each)]

    @cached_property
    def _last_touched(self) -> dict[Address | None, int]:
        return {
            address: index
            for index, (_, run) in enumerate(self.attempts)
            if run
            for address in (*run.operations, *run.errors_by_address)
        }

    @cached_property
    def unlogged_work(self) -> bool:
        """Whether state shows planned work that no log does: lines are missing, or there was another run."""
        return any(
            self._done_without_log(address, change, index, run)
            for index, (plan, run) in enumerate(self.attempts)
            if run
            for address, change in plan.changes.items()
            if change.action is not Action.NO_OP
        )

    def _done_without_log(self, address: Address, change: Change, index: int, run: Run) -> bool:
        item = self.state.objects.get(address)
        if item is None or item.tainted:
            return False
        if change.action is Action.UPDATE:
            return not self._was(address, index, Verb.UPDATE) and bool(self.update_in_state(address, change))
        if change.action is not Action.CREATE and change.before_id in (None, item.id):
            return False
        creates = self.operations(address, index, Verb.CREATE)
        return not creates or (address in run.errors_by_address and not any(each.finished for _, each in creates))

    def _was(self, address: Address, since: int, verb: Verb) -> bool:
        newest_first = reversed(self._operations.get(address, ()))
        return any(index >= since and each.verb is verb for index, _, each in newest_first)


def has_whole_log(attempt: Attempt) -> bool:
    plan, run = attempt
    return (
        run is not None
        and (run.ending is not Ending.NONE or run.uncut)
        and not run.has_holes
        and (bool(run.operations) or run.added == 0 or applies_nothing(run))
        and not (plan.lists_no_ops and any(is_garbled(each) for each in run.operations.keys() - plan.changes.keys()))
    )
