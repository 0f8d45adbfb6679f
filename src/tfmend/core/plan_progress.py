"""How far did the plan get: what is done, what failed, and what waits for which failure?

    aws_api_gateway_rest_api.orders: Modifying... [id=a1b2c3d4e5]
    Error: updating API Gateway REST API: AccessDeniedException

The API's update is `failed`. The replacement of aws_api_gateway_deployment.orders is `not_started`, and it waits for
the API. `PlanProgress` gives every change of the plan such a status, whether or not it has a trigger. `StepOrder`
rebuilds the order in which the engine takes the steps, to tell which failure holds up which change.
"""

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
from tfmend.failures.causes.classify import applies_nothing, classify
from tfmend.failures.causes.signatures import Cause
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import REMOVING, REPLACING, Action, Change, Coverage
from tfmend.read.tripwires import is_wire
from tfmend.runs.approved import Approved, Record
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.progress import ChangeStatus, Progress, progress_of, steps_of, update_in
from tfmend.runs.timeline import Timeline

MAX_WAITED_FOR = 10
"""The most failures that are listed as holding up one change."""

MAX_USED = 3
"""The most finished changes that are listed in `ChangeEntry.uses`."""

_WAITING = (ChangeStatus.HALF_DONE, ChangeStatus.NOT_STARTED)

Step = tuple[Address, Verb | None]
"""One create, update or destroy of an instance.

The verb is None for a failure outside any step, such as a read or a postcondition. That holds up everything that
depends on the instance.
"""


class ChangeEntry(Struct, frozen=True):
    """One planned change, and how far it got."""

    address: Address
    action: Action
    status: ChangeStatus
    waits_for: Sequence[Address] = ()
    """The failed instances that hold this change up."""
    uses: Sequence[Address] = ()
    """The finished changes whose new values this one was to take up. Until it is made, it is out of step with them."""


class Picture(NamedTuple):
    """What a diagram of the failures shows: the blocks that failed, and the blocks that wait for them."""

    members: Mapping[str, Sequence[Address]]
    """The failed or waiting instances of each block that is shown."""
    edges: Sequence[tuple[str, str]]
    """Pairs of a block and another that waits for it, directly or through others."""
    failed: set[str]
    left_out: int
    """How many instances did not fit in the diagram."""


def plan_progress_of(evidence: Evidence, graph: TriggerGraph) -> "PlanProgress | None":
    """The progress of the newest apply, or None if there is none.

    A bare log that only found its plan stale or the state locked says little, so the apply before it is taken instead.
    """
    newest_first = evidence.applies[::-1]
    worked = (apply for apply in newest_first if not (apply.run and applies_nothing(apply.run)))
    apply = next(worked, None) if len(newest_first) > 1 and not newest_first[0].plan.lists_no_ops else None
    return PlanProgress(apply or newest_first[0], evidence, graph) if newest_first else None


@dataclass(frozen=True)
class PlanProgress:
    """How far one apply got with each change of its plan."""

    apply: Apply
    evidence: Evidence
    graph: TriggerGraph

    @property
    def is_whole(self) -> bool:
        """Whether the evidence shows every planned change, and not only the changes that began."""
        return self.apply.plan.coverage in (Coverage.WHOLE, Coverage.TARGETED)

    @property
    def has_failed(self) -> bool:
        if self.apply.run:
            return not self.apply.ended_cleanly
        if self.apply in self.evidence.seen_finished:  # tfmend saw this apply finished, and deleted its log
            return False
        return self.counts[ChangeStatus.DONE] < len(self._statuses) or any(map(self._has_deposed, self._statuses))

    @property
    def is_unfinished(self) -> bool:
        """Whether the apply failed, and tfmend has not seen its work finished since. Only a new plan can show that."""
        return self.has_failed and self.apply not in self.evidence.seen_finished

    @cached_property
    def has_expired(self) -> bool:
        """Whether something else has written the state since this apply."""
        return self._timeline is not None and Approved(self._timeline).record is Record.EXPIRED

    @cached_property
    def counts(self) -> Counter[ChangeStatus]:
        return Counter(self._statuses.values())

    @cached_property
    def entries(self) -> list[ChangeEntry]:
        changes, is_held_up = self.apply.plan.changes, self._failures and any(map(self.counts.get, _WAITING))
        held_up = self._order.held_up(self._failures) if is_held_up else {}
        entries = []
        for address, status in self._statuses.items():
            waits_for = held_up.get(self._waiting_step(address), ()) if held_up and status in _WAITING else ()
            uses = self._uses.get(address.block, ()) if status in (*_WAITING, ChangeStatus.FAILED) else ()
            entries.append(ChangeEntry(address, changes[address].action, status, waits_for, uses))
        return entries

    def picture(self, limit: int) -> Picture:
        """A diagram of at most `limit` blocks, of which at most a third are failures."""
        steps: dict[str, list[Step]] = {}
        for step in self._failures:
            steps.setdefault(node_of(step[0]).block, []).append(step)
        failed, members = (
            set(steps),
            {block: [step[0] for step in failed_steps] for block, failed_steps in steps.items()},
        )
        for entry in (entry for entry in self.entries if entry.waits_for and entry.address.block not in failed):
            members.setdefault(entry.address.block, []).append(entry.address)
            steps.setdefault(entry.address.block, [self._waiting_step(entry.address)])
        shown = [*list(steps)[: min(len(failed), limit // 3)], *(block for block in steps if block not in failed)][
            :limit
        ]
        held_up = {block: self._order.held_up(steps[block][:1]) for block in shown}
        edges = [(a, b) for a in shown for b in shown if a != b and b not in failed and steps[b][0] in held_up[a]]
        left_out = sum(len(members[block]) for block in members.keys() - set(shown))
        return Picture({block: members[block] for block in shown}, edges, failed, left_out)

    @cached_property
    def _timeline(self) -> Timeline | None:
        return Timeline(self.evidence, self.evidence.state) if self.evidence.state else None

    @cached_property
    def _statuses(self) -> dict[Address, ChangeStatus]:
        timeline, statuses = self._timeline, {}
        objects = Statuses(timeline, self.graph) if timeline else None
        for progress in (
            progress_of(self.apply, address) for address in self.apply.plan.acting if not is_wire(address)
        ):
            status = progress.status
            # Ask the state too if the log is incomplete, or if the change is a forget, which no log shows.
            is_open = not self.apply.has_whole_log or progress.change.action is Action.FORGET
            if timeline and objects and is_open and status is not ChangeStatus.DONE and not progress.has_an_error:
                status = self._by_state(progress, timeline, objects) or status
            if status is ChangeStatus.NOT_STARTED and self._has_met_a_lock:
                status = (timeline and objects and self._by_state(progress, timeline, objects)) or ChangeStatus.UNKNOWN
            statuses[progress.address] = status
        return statuses

    @cached_property
    def _has_met_a_lock(self) -> bool:
        """Whether this apply only met a lock. Its holder may be an earlier, killed apply of the same plan."""
        run = self.apply.run
        return run is not None and not run.operations and any(classify(e).cause is Cause.LOCKED for e in run.errors)

    def _by_state(self, progress: Progress, timeline: Timeline, objects: Statuses) -> ChangeStatus | None:
        """How far a change got, by what the state holds. None if the state does not show that."""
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
        details = again.details() if again else None
        return details is not None and details.before is not None and update_in(details.before, change) is False

    def _has_deposed(self, address: Address) -> bool:
        return self.evidence.state is not None and address in self.evidence.state.deposed

    def _next_step(self, address: Address) -> Step:
        return address, progress_of(self.apply, address).next_step

    def _waiting_step(self, address: Address) -> Step:
        """The step in the order at which this instance waits."""
        return self._alike[address], progress_of(self.apply, address).next_step

    @cached_property
    def _alike(self) -> dict[Address, Address]:
        """For each instance, the one that stands for it in the order.

        Instances with the same block and action wait for the same things, so one stands for all. A failed instance
        stands for itself.
        """
        failed, first = {address for address, _ in self._failures}, dict[object, Address]()
        return {
            address: address if address in failed else first.setdefault((address.block, change.action), address)
            for address, change in self.apply.plan.acting.items()
        }

    @cached_property
    def _failures(self) -> list[Step]:
        errors = self.apply.run.errors_by_address if self.apply.run else {}
        failed = (address for address, status in self._statuses.items() if status is ChangeStatus.FAILED)
        others = (address for address in errors if address and progress_of(self.apply, address).has_an_error)
        return [self._next_step(address) for address in dict.fromkeys((*failed, *others))]

    @cached_property
    def _config(self) -> Dependencies:
        config = self.apply.plan.config or self.evidence.config
        return Dependencies(config.modules if config else {})

    @cached_property
    def _order(self) -> "StepOrder":
        plan, in_state = self.apply.plan, dict[str, set[str]]()
        objects = self.evidence.objects
        for address, change in plan.acting.items():
            is_gone = address not in objects and change.action is not Action.CREATE
            item = prior.objects.get(address) if is_gone and (prior := plan.prior()) else objects.get(address)
            in_state.setdefault(address.block, set()).update(item.dependencies if item else ())
        return StepOrder({address: plan.acting[address] for address in self._alike.values()}, in_state, self._config)

    @cached_property
    def _uses(self) -> dict[str, list[Address]]:
        """`ChangeEntry.uses` for each block with an unfinished change, worked out from the first such change."""
        done, left = dict[str, list[Address]](), dict[str, Address]()
        for address, status in self._statuses.items():
            if status is ChangeStatus.DONE:
                done.setdefault(address.block, []).append(address)
            else:
                left.setdefault(address.block, address)
        return {block: sorted(self._used(address, done))[:MAX_USED] for block, address in left.items() if done}

    def _used(self, address: Address, done: Mapping[str, list[Address]]) -> Iterator[Address]:
        """The finished changes that this instance's changing arguments refer to."""
        changes = self.apply.plan.changes
        details = changes[address].details() if changes[address].action not in REMOVING else None
        changed = {str(delta.path[0]) for delta in details.changing} if details else ()
        for node in self._config.used_by(node_of(address), changed) if changed else ():
            finished = done.get(node.block, [])
            # Two objects that are both new were never in step, so they cannot have fallen out of step.
            if finished and {changes[address].action, changes[finished[0]].action} != {Action.CREATE}:
                yield finished[0] if len(finished) == 1 else finished[0].resource


# Which failure holds up which change.


class _Gate(Enum):
    """A point in the apply that a whole resource block passes. Edges between single instances would be quadratic."""

    MAY_MAKE = auto()
    """Everything that the block depends on is ready, so its creates and updates may start."""
    MADE = auto()
    """The block's creates and updates are done."""
    DESTROYED_FIRST = auto()
    """The block's ordinary destroys are done."""
    DESTROYED_LAST = auto()
    """The old objects of the block's create_before_destroy replacements are destroyed."""
    FREED = auto()
    """The blocks that depend on this one have passed DESTROYED_FIRST, so its own steps may start."""
    UNUSED = auto()
    """The blocks that depend on this one have passed MADE and DESTROYED_LAST, so its deposed objects may go."""


class StepOrder:
    """The order in which the engine takes the steps of a plan, as a graph of steps and gates."""

    def __init__(
        self, changes: Mapping[Address, Change], in_state: Mapping[str, Iterable[str]], config: Dependencies
    ) -> None:
        """`in_state` has each block's dependencies as the state records them. Only those order a destroy."""
        self._following: dict[Hashable, list[Hashable]] = {}
        for address, change in changes.items():
            self._add_change(address, change)
        for block, dependencies in in_state.items():
            for dependency in dependencies:
                self._link((dependency, _Gate.MADE), (block, _Gate.MAY_MAKE))
                self._link((block, _Gate.DESTROYED_FIRST), (dependency, _Gate.FREED))
                self._link((block, _Gate.DESTROYED_LAST), (dependency, _Gate.UNUSED))
                self._link((block, _Gate.MADE), (dependency, _Gate.UNUSED))
        self._add_config(
            config, {node_of(address) for address in {address.block: address for address in changes}.values()}
        )

    def held_up(self, failed: Iterable[Step]) -> dict[Hashable, list[Address]]:
        """For each step that cannot run, the nearest few of the failed instances that it waits for."""
        held_up: dict[Hashable, list[Address]] = {}
        pending: list[tuple[Hashable, Address]] = [(_start(*step), step[0]) for step in failed]
        for point, cause in pending:
            for following in self._following.get(point, ()):
                causes = held_up.setdefault(following, [])
                if len(causes) < MAX_WAITED_FOR and cause not in causes:
                    causes.append(cause)
                    pending.append((following, cause))
        return held_up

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
            for dependency in needed:
                self._link(_gates(dependency)[1], start)


def _gates(node: Node) -> tuple[Hashable, Hashable]:
    """The points at which a node of the configuration starts and ends. A variable or a local is a single point."""
    is_resource = node.kind is NodeKind.RESOURCE
    return ((node.block, _Gate.MAY_MAKE), (node.block, _Gate.MADE)) if is_resource else (node, node)


def _start(address: Address, verb: Verb | None) -> Hashable:
    """The point in the order from which a failure holds up the rest."""
    return (address, verb) if verb else (node_of(address).block, _Gate.MADE)
