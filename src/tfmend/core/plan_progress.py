"""The account of the plan: what is done, what failed, and what waits for which failure."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from tfmend.core.graph import TriggerGraph
from tfmend.core.old_or_new import NEW, Status, Statuses
from tfmend.failures.causes.classify import applies_nothing
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import REMOVING, REPLACING, Action, Change, Coverage
from tfmend.read.tripwires import is_wire
from tfmend.runs.approved import Approved, Record
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.progress import ChangeStatus, Progress, progress_of, steps_of, update_in
from tfmend.runs.timeline import Timeline

# MERGED: The order in which an engine takes the steps of a plan, and so which failure holds up which change.

MAX_WAITED_FOR = 10
Step = tuple[Address, Verb | None]
"""With no verb, all that waits for the instance is held up, as by a failed read or postcondition."""


class _Gate(Enum):
    """A point that a whole block passes. Edges between instances would be quadratic."""

    MAY_MAKE = auto()
    MADE = auto()
    DESTROYED_FIRST = auto()
    DESTROYED_LAST = auto()
    FREED = auto()
    """What depends on it and goes first is destroyed."""
    UNUSED = auto()
    """What depends on it has its new values, or is destroyed last."""


class Order:
    def __init__(
        self, changes: Mapping[Address, Change], recorded: Mapping[str, Iterable[str]], config: Dependencies
    ) -> None:
        """`recorded` has each block's dependencies by the state. Only those order a destroy."""
        self._following: dict[Hashable, list[Hashable]] = {}
        for address, change in changes.items():
            self._add_change(address, change)
        for block, dependencies in recorded.items():
            for each in dependencies:
                self._link((each, _Gate.MADE), (block, _Gate.MAY_MAKE))
                self._link((block, _Gate.DESTROYED_FIRST), (each, _Gate.FREED))
                self._link((block, _Gate.DESTROYED_LAST), (each, _Gate.UNUSED))
                self._link((block, _Gate.MADE), (each, _Gate.UNUSED))
        self._add_config(config, {node_of(each) for each in {each.block: each for each in changes}.values()})

    def held_up(self, failed: Iterable[Step]) -> dict[Hashable, list[Address]]:
        """For each step, the nearest few of those failures that it waits for."""
        found: dict[Hashable, list[Address]] = {}
        pending: list[tuple[Hashable, Address]] = [(_start(*each), each[0]) for each in failed]
        for point, cause in pending:
            for following in self._following.get(point, ()):
                causes = found.setdefault(following, [])
                if len(causes) < MAX_WAITED_FOR and cause not in causes:
                    causes.append(cause)
                    pending.append((following, cause))
        return found

    def _link(self, *points: Hashable) -> None:
        for earlier, later in pairwise(points):
            self._following.setdefault(earlier, []).append(later)

    def _add_change(self, address: Address, change: Change) -> None:
        block, steps = address.block, [(address, verb) for verb in steps_of(change)]
        self._link(*steps)
        for step in steps:
            self._link((block, _Gate.FREED), step)
            if step[1] is not Verb.DELETE:
                self._link((block, _Gate.MAY_MAKE), step, (block, _Gate.MADE))
            elif change.action is Action.CREATE_FIRST:
                self._link((block, _Gate.UNUSED), step, (block, _Gate.DESTROYED_LAST))
            else:
                self._link(step, (block, _Gate.DESTROYED_FIRST))

    def _add_config(self, config: Dependencies, nodes: set[Node]) -> None:
        for node, needed in config.walk(nodes):
            start, end = _gates(node)
            if start != end:
                self._link(start, end)
            for each in needed:
                self._link(_gates(each)[1], start)


def _gates(node: Node) -> tuple[Hashable, Hashable]:
    is_resource = node.kind is NodeKind.RESOURCE
    return ((node.block, _Gate.MAY_MAKE), (node.block, _Gate.MADE)) if is_resource else (node, node)


def _start(address: Address, verb: Verb | None) -> Hashable:
    return (address, verb) if verb else (node_of(address).block, _Gate.MADE)


# MERGED: The account of the plan: what is done, what failed, and what waits for which failure.

MAX_USED = 3
_WAITING = (ChangeStatus.HALF_DONE, ChangeStatus.NOT_STARTED)


class ChangeEntry(Struct, frozen=True):
    address: Address
    action: Action
    status: ChangeStatus
    waits_for: Sequence[Address] = ()
    uses: Sequence[Address] = ()
    """Finished changes whose new values it was to take up, so that it is out of step with them."""


class Picture(NamedTuple):
    """The failures and what waits for them, by block. An edge leads to each block that waits, also through others."""

    members: Mapping[str, Sequence[Address]]
    edges: Sequence[tuple[str, str]]
    failed: set[str]
    left_out: int


@dataclass(frozen=True)
class PlanProgress:
    apply: Apply
    evidence: Evidence
    graph: TriggerGraph

    @property
    def is_whole(self) -> bool:
        """Whether a plan shows every change, and not only those that began."""
        return self.apply.plan.coverage in (Coverage.WHOLE, Coverage.TARGETED)

    @property
    def has_failed(self) -> bool:
        if self.apply.run:
            return not self.apply.ended_cleanly
        if self.apply in self.evidence.seen_finished:  # tfmend saw its end, and deleted the log
            return False
        return self.counts[ChangeStatus.DONE] < len(self._statuses) or any(map(self._has_deposed, self._statuses))

    @property
    def is_unfinished(self) -> bool:
        """Whether it failed, and tfmend has not seen it finished since. Only a new plan can show that it is."""
        return self.has_failed and self.apply not in self.evidence.seen_finished

    @cached_property
    def has_expired(self) -> bool:
        """Whether something else has written the state since its run."""
        return self._timeline is not None and Approved(self._timeline).record is Record.EXPIRED

    @cached_property
    def counts(self) -> Counter[ChangeStatus]:
        return Counter(self._statuses.values())

    @cached_property
    def entries(self) -> list[ChangeEntry]:
        changes, is_held_up = self.apply.plan.changes, self._failures and any(map(self.counts.get, _WAITING))
        held = self._order.held_up(self._failures) if is_held_up else {}
        found = []
        for address, status in self._statuses.items():
            waits_for = held.get(self._waiting_step(address), ()) if held and status in _WAITING else ()
            uses = self._uses.get(address.block, ()) if status in (*_WAITING, ChangeStatus.FAILED) else ()
            found.append(ChangeEntry(address, changes[address].action, status, waits_for, uses))
        return found

    def picture(self, limit: int) -> Picture:
        steps: dict[str, list[Step]] = {}
        for each in self._failures:
            steps.setdefault(node_of(each[0]).block, []).append(each)
        failed, members = set(steps), {block: [each[0] for each in own] for block, own in steps.items()}
        for entry in (each for each in self.entries if each.waits_for and each.address.block not in failed):
            members.setdefault(entry.address.block, []).append(entry.address)
            steps.setdefault(entry.address.block, [self._waiting_step(entry.address)])
        shown = [*list(steps)[: min(len(failed), limit // 3)], *(each for each in steps if each not in failed)][:limit]
        held = {block: self._order.held_up(steps[block][:1]) for block in shown}
        edges = [(a, b) for a in shown for b in shown if a != b and b not in failed and steps[b][0] in held[a]]
        left_out = sum(len(members[each]) for each in members.keys() - set(shown))
        return Picture({each: members[each] for each in shown}, edges, failed, left_out)

    @cached_property
    def _timeline(self) -> Timeline | None:
        return Timeline(self.evidence, self.evidence.state) if self.evidence.state else None

    @cached_property
    def _statuses(self) -> dict[Address, ChangeStatus]:
        timeline, found = self._timeline, {}
        objects = Statuses(timeline, self.graph) if timeline else None
        for progress in (progress_of(self.apply, each) for each in self.apply.plan.acting if not is_wire(each)):
            status = progress.status
            # A log that is cut may lack an end that the state shows. No log shows a forget.
            is_open = not self.apply.has_whole_log or progress.change.action is Action.FORGET
            if timeline and objects and is_open and status is not ChangeStatus.DONE and not progress.has_an_error:
                status = self._by_state(progress, timeline, objects) or status
            found[progress.address] = status
        return found

    def _by_state(self, progress: Progress, timeline: Timeline, objects: Statuses) -> ChangeStatus | None:
        address, change, item = progress.address, progress.change, timeline.current(progress.address)
        if item is None:
            return ChangeStatus.DONE if change.action in REMOVING else None
        if change.action is Action.UPDATE:
            if not timeline.update_in_state(address, change):
                return None
            return ChangeStatus.FAILED if self._is_planned_again(address, change) else ChangeStatus.DONE
        status = objects.of(address, self.apply) if change.action in REPLACING else None
        if progress.was_killed_provisioning and objects.of(address, self.apply) is Status.HALF_BUILT:
            return ChangeStatus.FAILED
        if item.tainted:
            is_new = change.action is Action.CREATE or change.before_id not in (None, item.id)
            return ChangeStatus.FAILED if is_new else None
        if status is Status.NEW_BESIDE_OLD or (status in NEW and self._has_deposed(address)):
            return ChangeStatus.HALF_DONE
        return ChangeStatus.DONE if status in NEW or change.action is Action.CREATE else None

    def _is_planned_again(self, address: Address, change: Change) -> bool:
        """Whether the next plan's refresh found the object as it was before that update."""
        again = self.evidence.next_plan.acting.get(address) if self.evidence.next_plan else None
        found = again.details() if again else None
        return found is not None and found.before is not None and update_in(found.before, change) is False

    def _has_deposed(self, address: Address) -> bool:
        return self.evidence.state is not None and address in self.evidence.state.deposed

    def _next_step(self, address: Address) -> Step:
        return address, progress_of(self.apply, address).next_step

    def _waiting_step(self, address: Address) -> Step:
        return self._alike[address], progress_of(self.apply, address).next_step

    @cached_property
    def _alike(self) -> dict[Address, Address]:
        """The instance that stands for each in the order. A block's wait for the same things, unless they failed."""
        failed, first = {address for address, _ in self._failures}, dict[object, Address]()
        return {
            address: address if address in failed else first.setdefault((address.block, change.action), address)
            for address, change in self.apply.plan.acting.items()
        }

    @cached_property
    def _failures(self) -> list[Step]:
        errors = self.apply.run.errors_by_address if self.apply.run else {}
        failed = (each for each, status in self._statuses.items() if status is ChangeStatus.FAILED)
        others = (each for each in errors if each and progress_of(self.apply, each).has_an_error)
        return [self._next_step(each) for each in dict.fromkeys((*failed, *others))]

    @cached_property
    def _config(self) -> Dependencies:
        config = self.apply.plan.config or self.evidence.config
        return Dependencies(config.modules if config else {})

    @cached_property
    def _order(self) -> Order:
        plan, recorded = self.apply.plan, dict[str, set[str]]()
        objects = self.evidence.objects
        for address, change in plan.acting.items():
            is_gone = address not in objects and change.action is not Action.CREATE
            item = prior.objects.get(address) if is_gone and (prior := plan.prior()) else objects.get(address)
            recorded.setdefault(address.block, set()).update(item.dependencies if item else ())
        return Order({each: plan.acting[each] for each in self._alike.values()}, recorded, self._config)

    @cached_property
    def _uses(self) -> dict[str, list[Address]]:
        """For each block with a change left, by the first such change."""
        done, left = dict[str, list[Address]](), dict[str, Address]()
        for address, status in self._statuses.items():
            if status is ChangeStatus.DONE:
                done.setdefault(address.block, []).append(address)
            else:
                left.setdefault(address.block, address)
        return {block: sorted(self._used(address, done))[:MAX_USED] for block, address in left.items() if done}

    def _used(self, address: Address, done: Mapping[str, list[Address]]) -> Iterator[Address]:
        changes = self.apply.plan.changes
        details = changes[address].details() if changes[address].action not in REMOVING else None
        changed = {str(each.path[0]) for each in details.changing} if details else ()
        for node in self._config.used_by(node_of(address), changed) if changed else ():
            own = done.get(node.block, [])
            # Two objects that are both new were never in step.
            if own and {changes[address].action, changes[own[0]].action} != {Action.CREATE}:
                yield own[0] if len(own) == 1 else own[0].resource


def plan_progress_of(evidence: Evidence, graph: TriggerGraph) -> PlanProgress | None:
    """Of the newest run. One that only found its plan stale, or the state locked, says less than the one before."""
    newest_first = evidence.applies[::-1]
    worked = (each for each in newest_first if not (each.run and applies_nothing(each.run)))
    apply = next(worked, None) if len(newest_first) > 1 and not newest_first[0].plan.lists_no_ops else None
    return PlanProgress(apply or newest_first[0], evidence, graph) if newest_first else None
