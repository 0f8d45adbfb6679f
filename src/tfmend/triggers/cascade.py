"""What else a plan replaces, once it replaces some instances."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import networkx as nx

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.triggers.firing import replacement_fires
from tfmend.triggers.graph import Trigger, TriggerGraph

_START = Address("", "", "")


@dataclass(frozen=True)
class Cascade:
    graph: TriggerGraph
    config: Config | None
    existing: Collection[Address]

    def of(self, replaced: Iterable[Address], limit: int | None = None) -> list[Address]:
        """Nearest first, so that a caller who wants the first few pays for few."""
        edges = self.graph.edges
        start = dict.fromkeys(address for address in replaced if address in edges)

        def fired_by(node: Address | Trigger) -> Iterator[Address | Trigger]:
            if node is _START:
                return iter(start)
            following = edges.successors(node)
            return following if isinstance(node, Trigger) else (each for each in following if self._fires(node, each))

        if not any(edges.succ[address] for address in start):
            return []
        reached = (node for _, node in nx.generic_bfs_edges(edges, _START, fired_by, len(edges) + 1))
        others = (node for node in reached if isinstance(node, Address) and node not in start)
        return list(islice((each for each in others if each in self.existing), limit))

    def _fires(self, address: Address, trigger: Address | Trigger) -> bool:
        if not isinstance(trigger, Trigger) or trigger.guessed:
            return False
        return bool(replacement_fires(self.config, address, trigger.path))
