"""A state at which nothing was owed, reduced to keyed digests, so that later states can be compared with it."""

import msgspec

from tfmend.address import parse_address
from tfmend.evidence.config.modules import Config
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import is_empty
from tfmend.timeline.identity import digest


class _Object(msgspec.Struct, gc=False, array_like=True):
    digests: msgspec.Raw
    dependencies: tuple[str, ...]


class Checkpoint(msgspec.Struct):
    lineage: str
    serial: int
    time: float
    runs: list[str]
    """Names for the runs whose debts were all settled at this point."""
    objects: dict[str, _Object]

    def state(self, source: str) -> State:
        """The state that it stands for, with a digest for each value that is not empty."""
        objects = {
            parse_address(address): StateObject(None, False, each.dependencies, each.digests, ())
            for address, each in self.objects.items()
        }
        return State(source, objects, {}, self.lineage, self.serial)


def checkpoint_of(state: State, config: Config | None, key: str, time: float, runs: list[str]) -> Checkpoint:
    objects = {}
    for address, item in state.objects.items():
        digests = {name: digest(value, key) for name, value in state.attributes(item).items() if not is_empty(value)}
        block = config.block(address) if config else None
        has_rule = block is None or bool(block.triggers)
        objects[str(address)] = _Object(
            msgspec.Raw(msgspec.json.encode(digests)), item.dependencies if has_rule else ()
        )
    return Checkpoint(state.lineage, state.serial or 0, time, runs, objects)
