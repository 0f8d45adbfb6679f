"""What else a plan replaces, once it replaces some instances."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tfmend.address import Address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import EngineVersion
from tfmend.triggers.firing import fires, replacement_diff
from tfmend.triggers.graph import Node, Trigger, TriggerGraph


@dataclass(frozen=True)
class Cascade:
    graph: TriggerGraph
    config: Config | None
    existing: Collection[Address]
    engine: EngineVersion

    def of(self, replaced: Iterable[Address], limit: int | None = None) -> list[Address]:
        """What they pull in, nearest first, so that a caller who wants the first few pays for few."""
        return list(islice(filter(self.existing.__contains__, self._reached(replaced)), limit))

    def _reached(self, replaced: Iterable[Address]) -> Iterator[Address]:
        following, waiting = self.graph.following, list(replaced)
        seen: set[Node] = set(waiting)
        for address in waiting:
            for trigger in following.get(address, ()):
                if trigger in seen or not self._fires(address, trigger):
                    continue
                seen.add(trigger)
                for dependent in following[trigger]:
                    if isinstance(dependent, Address) and dependent not in seen:
                        seen.add(dependent)
                        waiting.append(dependent)
                        yield dependent

    def _fires(self, address: Address, trigger: Node) -> bool:
        if not isinstance(trigger, Trigger) or trigger.guessed:
            return False
        block = self.config.block(address) if self.config and trigger.path else None
        return bool(fires(replacement_diff(block), trigger.path, self.engine))
