"""The checkpoint: the last state at which tfmend saw the work finished, with a keyed digest in place of each value.

Once a recovery is done, tfmend deletes its saved plans and logs, and keeps this instead. A later state can be compared
with it: if a trigger's digest has changed and its dependent's id has not, an apply in between lost a replacement.
history/ makes that comparison. Its result, the `GapFinding`, is defined here because a checkpoint carries the open
ones.
"""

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

_Step = str | int | bool | None  # a key or a step of a path, where True stands for count.index or each.key


class GapKind(StrEnum):
    """What a gap shows about one dependent, the worst first. Checkpoints store these values."""

    OLDER = auto()
    """The dependent is older than a change of its trigger."""
    NO_TRACE = auto()
    """The trigger changed, and a replacement of the dependent would not show in the state."""
    AFTER_FAILURE = auto()
    """The evidence begins after a failure: the dependent waits for an object that was tainted or deposed."""
    AFTER_LOG = auto()
    """The dependent is as a logged apply left it, and no state shows what its trigger was at that time."""
    UNVERIFIABLE = auto()
    """Like NO_TRACE, but the dependent is destroyed before its trigger changes, so only targeting can lose it."""
    NOT_CHECKED = "unseen"
    """Nothing points to a loss, but the evidence cannot rule one out for this span."""

    @property
    def may_be_a_loss(self) -> bool:
        return self in (GapKind.OLDER, GapKind.NO_TRACE)

    @property
    def is_unchecked(self) -> bool:
        return self in (GapKind.AFTER_FAILURE, GapKind.AFTER_LOG)


class GapFinding(NamedTuple):
    """What the gap between the states `after` and `until` shows about one dependent."""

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
    def stays_open(self) -> bool:
        """Whether the finding stays until someone replaces or accepts the dependent.

        The other findings only limit the span that a report says it has checked.
        """
        return self.kind.may_be_a_loss or self.kind.is_unchecked


class _Object(msgspec.Struct, gc=False, array_like=True):
    digests: msgspec.Raw
    dependencies: tuple[str, ...]


class _Block(msgspec.Struct, gc=False, array_like=True):
    arguments: frozenset[str]
    triggers: list[tuple[str, str, _Step, list[_Step]]]


class Checkpoint(msgspec.Struct):
    """A state, with the parts of its configuration that a later comparison needs. The store holds it as JSON."""

    lineage: str
    serial: int
    time: float
    runs: list[str]
    """The `Apply.names` of the applies whose work was all finished at this point."""
    objects: dict[str, _Object]
    blocks: dict[str, _Block] = {}
    findings: list[GapFinding] = []
    """The inferred or unknown losses that were still open. No plan has to be kept for these."""
    since: int | None = None
    """The serial from which every later change of the state has been checked."""

    def state(self, source: str) -> State:
        """The state that the checkpoint stands for, with a digest for each value that is not empty."""
        objects = {
            parse_address(address): StateObject(None, False, stored.dependencies, stored.digests, ())
            for address, stored in self.objects.items()
        }
        return State(source, objects, {}, self.lineage, self.serial)

    def block(self, address: Address) -> ResourceBlock | None:
        """The instance's block as it was at the checkpoint, with only its triggers and the names of its arguments."""
        if (stored := self.blocks.get(address.block)) is None:
            return None
        triggers = (
            Reference(type_, name, None if key is None else _read(key), tuple(map(_read, path)))
            for type_, name, key, path in stored.triggers
        )
        return ResourceBlock(Location("", 0), stored.arguments, tuple(triggers))


def checkpoint_of(state: State, config: Config | None, key: str, time: float, runs: list[str]) -> Checkpoint:
    """A checkpoint of the state. `key` keys the digests, and `runs` names the applies that are finished."""
    objects, blocks = {}, {}
    for address, item in state.objects.items():
        block = config.block(address) if config else None
        values = msgspec.Raw(msgspec.json.encode(digests(state.attributes(item), key)))
        objects[str(address)] = _Object(values, item.dependencies if block is None or block.triggers else ())
        if block:
            blocks[address.block] = block
    return Checkpoint(state.lineage, state.serial or 0, time, runs, objects, _stored_blocks(blocks))


def _stored_blocks(blocks: Mapping[str, ResourceBlock]) -> dict[str, _Block]:
    return {
        name: _Block(
            block.arguments,
            [
                (trigger.type, trigger.name, _written(trigger.key), list(map(_written, trigger.path)))
                for trigger in block.triggers
            ],
        )
        for name, block in blocks.items()
    }


def _written(step: str | int | Index | None) -> _Step:
    return True if isinstance(step, Index) else step


def _read(step: _Step) -> str | int | Index:
    return Index.OWN_KEY if step is True else "" if step is None else step
