"""Today's rules, on the addresses that the state has."""

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.config.model import ResourceBlock
from tfmend.timeline.identity import ObjectIndex
from tfmend.timeline.records import Evidence
from tfmend.triggers.graph import Trigger, TriggerGraph


class Present:
    def __init__(self, evidence: Evidence, objects: ObjectIndex, known: TriggerGraph | None = None) -> None:
        """`known` is the newest configuration's graph, if it has been built."""
        config, state = evidence.newest_config, objects.state
        assert config
        self.objects, self.engine = objects, evidence.engine
        self._config, self._moves = config, evidence.pending_moves
        if self._moves:
            self.graph = TriggerGraph(state.objects, None, self._listed_before_the_moves(), state)
        else:
            self.graph = known or TriggerGraph(state.objects, config, {}, state)

    def block(self, address: Address) -> ResourceBlock | None:
        return self._config.block(self._moves.get(address, address))

    def _listed_before_the_moves(self) -> dict[Address, list[Trigger]]:
        moves = self._moves
        back = {new.resource: old.resource for old, new in moves.items()} | {new: old for old, new in moves.items()}
        moved = TriggerGraph((moves.get(each, each) for each in self.objects.state.objects), self._config, {}, None)
        return {
            back.get(new, new): [structs.replace(each, target=back.get(each.target, each.target)) for each in own]
            for new, own in moved.listed.items()
        }
