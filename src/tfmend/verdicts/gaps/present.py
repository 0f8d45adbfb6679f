"""Today's rules, on the addresses that the state has."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.config.model import ResourceBlock
from tfmend.evidence.config.modules import Config
from tfmend.evidence.config.moves import pending_moves
from tfmend.evidence.engines import EngineVersion
from tfmend.timeline.identity import ObjectIndex
from tfmend.triggers.graph import TriggerGraph


class Present(NamedTuple):
    objects: ObjectIndex
    graph: TriggerGraph
    config: Config
    engine: EngineVersion
    moves: Mapping[Address, Address]
    """Those that are written, and not applied yet."""

    def block(self, address: Address) -> ResourceBlock | None:
        return self.config.block(self.moves.get(address, address))


def present_of(index: ObjectIndex, config: Config, engine: EngineVersion, known: TriggerGraph | None = None) -> Present:
    """The present. `known` is that configuration's graph, if it has been built."""
    state = index.state
    if not (moves := pending_moves(config, state.objects)):
        return Present(index, known or TriggerGraph(state.objects, config, {}, state), config, engine, moves)
    back = {new.resource: old.resource for old, new in moves.items()} | {new: old for old, new in moves.items()}
    moved = TriggerGraph((moves.get(each, each) for each in state.objects), config, {}, None)
    listed = {
        back.get(address, address): [structs.replace(each, target=back.get(each.target, each.target)) for each in own]
        for address, own in moved.listed.items()
    }
    return Present(index, TriggerGraph(state.objects, None, listed, state), config, engine, moves)
