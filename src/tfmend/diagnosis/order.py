"""The order in which an engine takes the steps of a plan, and so which failure holds up which change."""

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from itertools import pairwise

from tfmend.address import Address
from tfmend.evidence.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Action, Change
from tfmend.timeline.progress import steps_of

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
