"""The last state that tfmend has judged, reduced to keyed digests, so that later states can be compared with it."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import msgspec

from tfmend.read.address import Address, parse_address
from tfmend.read.config.modules import Config
from tfmend.read.config.resource_block import Index, Location, Reference, ResourceBlock
from tfmend.read.state import State, StateObject
from tfmend.read.state_versions import Stamp
from tfmend.runs.identity import digests

# MERGED: What the time that no run accounts for shows of one dependent.


class GapKind(StrEnum):
    """The worst first. A checkpoint stores these names."""

    OLDER = auto()
    """It is older than a change of its trigger."""
    NO_TRACE = auto()
    """Its trigger changed, and its own replacement would not show."""
    AFTER_FAILURE = auto()
    """It waited for something that an earlier run left damaged."""
    AFTER_LOG = auto()
    """It is as a log left it, and no state shows what its trigger was then."""
    UNVERIFIABLE = auto()
    """As NO_TRACE, but it is destroyed before its trigger changes, so only targeting can lose it."""
    NOT_CHECKED = "unseen"

    @property
    def may_be_a_loss(self) -> bool:
        return self in (GapKind.OLDER, GapKind.NO_TRACE)

    @property
    def is_unchecked(self) -> bool:
        return self in (GapKind.AFTER_FAILURE, GapKind.AFTER_LOG)


class GapFinding(NamedTuple):
    dependent: Address
    kind: GapKind
    after: Stamp
    until: Stamp
    trigger: Address | None = None
    is_sure: bool = False
    """The trigger surely fired."""

    @property
    def is_loss(self) -> bool:
        return self.kind is GapKind.OLDER and self.is_sure

    @property
    def needs_an_end(self) -> bool:
        """Whether it stays until someone replaces or accepts the dependent. The rest only limits the coverage."""
        return self.kind.may_be_a_loss or self.kind.is_unchecked


# MERGED: The last state that tfmend has judged, reduced to keyed digests, so that later states can be compared with it.

_Step = str | int | bool | None  # True is the instance's own key


class _Object(msgspec.Struct, gc=False, array_like=True):
    digests: msgspec.Raw
    dependencies: tuple[str, ...]


class _Block(msgspec.Struct, gc=False, array_like=True):
    arguments: frozenset[str]
    triggers: list[tuple[str, str, _Step, list[_Step]]]


class Checkpoint(msgspec.Struct):
    lineage: str
    serial: int
    time: float
    runs: list[str]
    """Names for the runs whose debts were all settled at this point."""
    objects: dict[str, _Object]
    blocks: dict[str, _Block] = {}
    findings: list[GapFinding] = []
    """What was inferred or in doubt. No plan has to be kept for those."""
    since: int | None = None
    """The serial from which nothing before it is unseen."""

    def state(self, source: str) -> State:
        """The state that it stands for, with a digest for each value that is not empty."""
        objects = {
            parse_address(address): StateObject(None, False, each.dependencies, each.digests, ())
            for address, each in self.objects.items()
        }
        return State(source, objects, {}, self.lineage, self.serial)

    def block(self, address: Address) -> ResourceBlock | None:
        """The rules and the argument names of its time."""
        if (kept := self.blocks.get(address.block)) is None:
            return None
        triggers = (
            Reference(type_, name, None if key is None else _read(key), tuple(map(_read, path)))
            for type_, name, key, path in kept.triggers
        )
        return ResourceBlock(Location("", 0), kept.arguments, tuple(triggers))


def checkpoint_of(state: State, config: Config | None, key: str, time: float, runs: list[str]) -> Checkpoint:
    objects, blocks = {}, {}
    for address, item in state.objects.items():
        block = config.block(address) if config else None
        values = msgspec.Raw(msgspec.json.encode(digests(state.attributes(item), key)))
        objects[str(address)] = _Object(values, item.dependencies if block is None or block.triggers else ())
        if block:
            blocks[address.block] = block
    return Checkpoint(state.lineage, state.serial or 0, time, runs, objects, _kept(blocks))


def _kept(blocks: Mapping[str, ResourceBlock]) -> dict[str, _Block]:
    return {
        name: _Block(
            block.arguments,
            [(each.type, each.name, _written(each.key), list(map(_written, each.path))) for each in block.triggers],
        )
        for name, block in blocks.items()
    }


def _written(step: str | int | Index | None) -> _Step:
    return True if isinstance(step, Index) else step


def _read(step: _Step) -> str | int | Index:
    return Index.OWN_KEY if step is True else "" if step is None else step
