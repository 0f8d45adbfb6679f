"""The instance-level graph of replace_triggered_by.

Edges run from an instance to each Trigger that names it, and from a Trigger to each instance that lists it.
The node in between keeps the graph linear when thousands of instances list a resource of thousands.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import networkx as nx

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.evidence.config.model import Index, Reference
from tfmend.evidence.config.modules import Config, block_key
from tfmend.evidence.state import State
from tfmend.evidence.values import AttributePath
from tfmend.triggers.firing import can_follow


class Trigger(NamedTuple):
    """One item of replace_triggered_by in one module instance. With no key, `target` is every instance."""

    target: Address
    path: AttributePath = ()
    dotted: tuple[bool, ...] = ()
    guessed: bool = False
    """Taken from state's dependencies, of which the real triggers are some."""


class TriggerGraph:
    def __init__(
        self,
        instances: Iterable[Address],
        config: Config | None,
        guesses: Mapping[Address, list[Trigger]],
        state: State | None,
    ) -> None:
        self._graph: nx.DiGraph[Address | Trigger] = nx.DiGraph()
        self._source = config.source if config else "the state"
        by_resource: dict[Address, list[Address]] = {}
        for address in instances:
            by_resource.setdefault(address.resource, []).append(address)
        self.listed: dict[Address, list[Trigger]] = dict(guesses)
        for resource, members in by_resource.items():
            if config and block_key(resource) in config.with_triggers and (block := config.block(resource)):
                for address in members:
                    self.listed[address] = [_resolve(reference, address) for reference in block.triggers]
        self.members: dict[Trigger, list[Address]] = {
            trigger: by_resource.get(trigger.target, []) if trigger.target.key is None else [trigger.target]
            for triggers in self.listed.values()
            for trigger in triggers
        }
        for trigger, members in self.members.items():
            if trigger.dotted:
                self.members[trigger] = [
                    each for each in members if can_follow(state, each, trigger.path, trigger.dotted)
                ]
        self._graph.add_edges_from((each, address) for address, triggers in self.listed.items() for each in triggers)
        self._graph.add_edges_from((address, each) for each, members in self.members.items() for address in members)
        try:
            self.in_order: list[Address | Trigger] = list(nx.topological_sort(self._graph))
        except nx.NetworkXUnfeasible:
            problem = "its triggers form a cycle, which no engine would plan"
            raise TfmendError(self._source, problem, "Pass the binary plan, which has its own configuration.") from None

    def downstream(self, start: Iterable[Address], fires: Callable[[Address, Trigger], bool]) -> Iterator[Address]:
        """Breadth first, so that a caller who wants the first few pays for few."""
        queue = [address for address in start if address in self._graph]
        seen: set[Address | Trigger] = set(queue)
        for address in queue:
            for trigger in self._graph.successors(address):
                assert isinstance(trigger, Trigger)
                if trigger in seen or not fires(address, trigger):
                    continue
                seen.add(trigger)
                for dependent in self._graph.successors(trigger):
                    assert isinstance(dependent, Address)
                    if dependent not in seen:
                        seen.add(dependent)
                        queue.append(dependent)
                        yield dependent


def _resolve(reference: Reference, dependent: Address) -> Trigger:
    own = dependent.key
    key = own if isinstance(reference.key, Index) else reference.key
    path = tuple(("" if own is None else own) if isinstance(step, Index) else step for step in reference.path)
    return Trigger(Address(dependent.module, reference.type, reference.name, key), path, reference.dotted)
