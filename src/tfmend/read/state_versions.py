"""Past versions of the state, and the configuration as it was then."""

from typing import NamedTuple, Protocol

from tfmend.read.address import Address
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.state import State


class Blocks(Protocol):
    def block(self, address: Address) -> ResourceBlock | None: ...


class Revision(NamedTuple):
    """The newest commit that a version can have been applied from. With none, git is there but cannot tell."""

    commit: str
    blocks: Blocks | None = None
    others: tuple[Blocks, ...] = ()
    """People also apply from a branch, or first apply and then commit."""


class StateVersion(NamedTuple):
    name: str
    written: float | None
    state: State | None
    revision: Revision | None = None
    problem: str = ""
    """Why there is no state."""


class Stamp(NamedTuple):
    """Names a version without holding it."""

    name: str
    serial: int | None
    written: float | None = None
    commit: str = ""
