"""The instance-level graph of replace_triggered_by.

Edges run from an instance to each Trigger that names it, and from a Trigger to each instance that lists it.
The node in between keeps the graph linear when thousands of instances list a resource of thousands.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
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
        by_resource: dict[Address, list[Address]] = {}
        for address in instances:
            by_resource.setdefault(address.resource, []).append(address)
        self.listed: dict[Address, list[Trigger]] = {**guesses, **(_listed(by_resource, config) if config else {})}
        self.members: dict[Trigger, list[Address]] = {
            trigger: _members(trigger, by_resource, state)
            for trigger in dict.fromkeys(chain.from_iterable(self.listed.values()))
        }
        self.edges: nx.DiGraph[Address | Trigger] = nx.DiGraph()
        self.edges.add_edges_from((each, address) for address, triggers in self.listed.items() for each in triggers)
        self.edges.add_edges_from((address, each) for each, members in self.members.items() for address in members)
        try:
            self.in_order: list[Address | Trigger] = list(nx.topological_sort(self.edges))
        except nx.NetworkXUnfeasible:
            problem = "its triggers form a cycle, which no engine would plan"
            step = "Pass the binary plan, which has its own configuration."
            raise TfmendError(config.source if config else "the state", problem, step) from None


def _listed(by_resource: Mapping[Address, list[Address]], config: Config) -> dict[Address, list[Trigger]]:
    return {
        address: [_resolve(reference, address) for reference in block.triggers]
        for resource, members in by_resource.items()
        if block_key(resource) in config.with_triggers and (block := config.block(resource))
        for address in members
    }


def _members(trigger: Trigger, by_resource: Mapping[Address, list[Address]], state: State | None) -> list[Address]:
    members = by_resource.get(trigger.target, []) if trigger.target.key is None else [trigger.target]
    if trigger.dotted:
        return [each for each in members if can_follow(state, each, trigger.path, trigger.dotted)]
    return members


def _resolve(reference: Reference, dependent: Address) -> Trigger:
    own = dependent.key
    key = own if isinstance(reference.key, Index) else reference.key
    path = tuple(("" if own is None else own) if isinstance(step, Index) else step for step in reference.path)
    return Trigger(Address(dependent.module, reference.type, reference.name, key), path, reference.dotted)
