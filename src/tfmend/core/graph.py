"""Which instances does each replace_triggered_by name, and what else does one replacement pull in?

    resource "aws_api_gateway_deployment" "orders" {
      lifecycle { replace_triggered_by = [aws_api_gateway_rest_api.orders.body] }
    }

becomes three nodes in the `TriggerGraph`:

    aws_api_gateway_rest_api.orders -> Trigger(the API, path=("body",)) -> aws_api_gateway_deployment.orders

The node in between keeps the graph linear in size when thousands of instances list a resource of thousands. `Cascade`
follows the edges to tell what else a plan replaces, once it replaces some instances.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from msgspec import Struct

from tfmend.core.firing import can_follow, fires, is_map, replacement_diff
from tfmend.errors import TfmendError
from tfmend.lazy import nx
from tfmend.read.address import Address
from tfmend.read.config.modules import Config, block_key
from tfmend.read.config.resource_block import Index, Reference
from tfmend.read.engines import EngineVersion
from tfmend.read.state import State
from tfmend.read.values import AttributePath, plain

_START = "the replaced instances"
"""networkx searches from one node, so this extra node leads to all the instances that a search starts from."""


class Trigger(Struct, frozen=True, cache_hash=True):
    """One item of a replace_triggered_by list, in one module instance."""

    target: Address
    """The instance that the item names. An address with no key stands for every instance of the resource."""
    path: AttributePath = ()
    """The attribute that the item names, such as `("tags", "Name")`. Empty for the whole object."""
    dotted: tuple[bool, ...] = ()
    """For each step of `path` after the first, whether it is written `.name` and not `["name"]`."""
    guessed: bool = False
    """It comes from the state's `dependencies`, not from the configuration, so it may be no trigger at all."""


Node = Address | Trigger


class TriggerGraph:
    """Edges run from an instance to each Trigger that names it, and from a Trigger to each instance that lists it.

    `listed` gives the triggers of each dependent, and `members` gives the instances that each trigger names.
    """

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
        self.in_order = self._sorted(config.source if config else "the state") if self.listed else []
        """Every node, sorted so that each comes after all the nodes that can fire it."""

    @cached_property
    def digraph(self) -> "nx.DiGraph[Node]":
        """The networkx graph. It is built on first use, so a configuration with no triggers never loads networkx."""
        graph: nx.DiGraph[Node] = nx.DiGraph()
        graph.add_nodes_from(chain(self.listed, self.members))
        graph.add_edges_from((trigger, address) for address, triggers in self.listed.items() for trigger in triggers)
        graph.add_edges_from((address, trigger) for trigger, members in self.members.items() for address in members)
        return graph

    @property
    def following(self) -> Mapping[Node, Iterable[Node]]:
        """For an instance, the triggers that name it. For a trigger, the instances that list it."""
        return self.digraph.succ

    def _sorted(self, source: str) -> list[Node]:
        try:
            return list(nx.topological_sort(self.digraph))
        except nx.NetworkXUnfeasible:
            looped = next(node for node, _ in nx.find_cycle(self.digraph) if isinstance(node, Address))
            problem = f"it has triggers that form a cycle through {looped}, which no engine would plan"
            raise TfmendError(source, problem, "Pass the binary plan, which has its own configuration.") from None


def _listed(by_resource: Mapping[Address, list[Address]], config: Config) -> dict[Address, list[Trigger]]:
    """The triggers of each instance whose block has a replace_triggered_by."""
    return {
        address: [_resolve(reference, address) for reference in block.triggers]
        for resource, members in by_resource.items()
        if block_key(resource) in config.with_triggers and (block := config.block(resource))
        for address in members
    }


def _resolve(reference: Reference, dependent: Address) -> Trigger:
    """The trigger that a reference stands for in one instance, with its own key for `count.index` or `each.key`."""
    own_key = dependent.key
    key = own_key if isinstance(reference.key, Index) else reference.key
    path = tuple(("" if own_key is None else own_key) if isinstance(step, Index) else step for step in reference.path)
    return Trigger(Address(dependent.module, reference.type, reference.name, key), path, reference.dotted)


def _members(trigger: Trigger, by_resource: Mapping[Address, list[Address]], state: State | None) -> list[Address]:
    """The instances that can fire a trigger. `tags.Name` has none, since the engines do not follow a dot into a map."""
    members = by_resource.get(trigger.target, []) if trigger.target.key is None else [trigger.target]
    if trigger.dotted:
        return [
            member
            for member in members
            if can_follow(_type_of(member, str(trigger.path[0]), state), trigger.path[1:], trigger.dotted)
        ]
    return members


def _type_of(address: Address, attribute: str, state: State | None) -> object:
    """An attribute's type, in the engines' JSON notation, or None if it is not known.

    A raw state records the type only for a dynamically typed attribute. For the others, only well-known maps are known.
    """
    item = state.objects.get(address) if state else None
    value = state.attributes(item).get(attribute) if state and item else None
    if value and plain(value) is not value:
        return value["type"]
    return ["map", None] if is_map(address.type, attribute) else None


@dataclass(frozen=True)
class Cascade:
    """The replacements that follow from others: if A triggers B and B triggers C, replacing A also replaces B and C."""

    graph: TriggerGraph
    config: Config | None
    existing: Collection[Address]
    engine: EngineVersion

    def of(self, replaced: Iterable[Address], limit: int | None = None) -> list[Address]:
        """The other existing instances that a plan replaces, or may, if it replaces these.

        The nearest come first, and the search stops after `limit` of them.
        """
        starts = dict.fromkeys(replaced)
        if not (starts and self.graph.listed):
            return []
        firing = self._firing

        def following(node: Node | str) -> Iterator[Node | str]:
            return filter(firing.has_node, starts) if node is _START else firing.successors(node)

        reached = (node for source, node in nx.generic_bfs_edges(firing, _START, following) if source is not _START)
        return list(islice((node for node in reached if isinstance(node, Address) and node in self.existing), limit))

    @cached_property
    def _firing(self) -> "nx.DiGraph[Node | str]":
        """The graph with only the edges along which one replacement causes another."""
        firing: nx.DiGraph[Node | str] = nx.DiGraph()
        firing.add_node(_START)
        firing.add_edges_from(edge for edge in self.graph.digraph.edges if self._fires(*edge))
        return firing

    def _fires(self, node: Node, following: Node) -> bool:
        if not (isinstance(node, Address) and isinstance(following, Trigger)):
            return True  # A trigger that has fired replaces every instance that lists it.
        block = self.config.block(node) if self.config and following.path else None
        return not following.guessed and bool(fires(replacement_diff(block), following.path, self.engine))
