"""Records for past versions of the state, and for the configuration that git held when each was written."""

from typing import NamedTuple, Protocol

from tfmend.read.address import Address
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.state import State


class Blocks(Protocol):
    """Anything that can look up a resource's block: today's configuration, or the configuration at a commit."""

    def block(self, address: Address) -> ResourceBlock | None: ...


class Revision(NamedTuple):
    """The configuration that a version of the state was probably applied from."""

    commit: str
    """The newest commit from before the version was written. Empty if the checkout shows no such commit."""
    blocks: Blocks | None = None
    """The configuration at that commit."""
    others: tuple[Blocks, ...] = ()
    """Other likely configurations, since people also apply from a branch, or apply first and commit afterwards."""


class StateVersion(NamedTuple):
    """One past version of the state, as a backend or a folder of backups gave it."""

    name: str
    written: float | None
    """When the version was written, in seconds since 1970, if that is known."""
    state: State | None
    revision: Revision | None = None
    problem: str = ""
    """Why the version could not be read, when `state` is None."""


class Stamp(NamedTuple):
    """Identifies a version of the state in a finding, without holding its content."""

    name: str
    serial: int | None
    written: float | None = None
    commit: str = ""
