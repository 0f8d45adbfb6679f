"""What else a plan replaces, once it replaces some instances."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import EngineVersion
from tfmend.lazy import nx
from tfmend.triggers.firing import fires, replacement_diff
from tfmend.triggers.graph import Node, Trigger, TriggerGraph

_START = "the replaced instances"
"""networkx searches from one node, so this extra node leads to all the instances that a search starts from."""


@dataclass(frozen=True)
class Cascade:
    graph: TriggerGraph
    config: Config | None
    existing: Collection[Address]
    engine: EngineVersion

    def of(self, replaced: Iterable[Address], limit: int | None = None) -> list[Address]:
        """What they pull in, nearest first, so that a caller who wants the first few pays for few."""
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
