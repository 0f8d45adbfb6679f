"""Past versions of the state, and the configuration as it was then."""

from typing import NamedTuple, Protocol

from tfmend.address import Address
from tfmend.evidence.config.model import ResourceBlock
from tfmend.evidence.state import State


class Blocks(Protocol):
    def block(self, address: Address) -> ResourceBlock | None: ...


class Revision(NamedTuple):
    """The newest commit that a version can have been applied from."""

    commit: str
    blocks: Blocks
    following: Blocks
    """The next commit, or the folder as it is. People also apply first and commit afterwards."""


class PastState(NamedTuple):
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
