"""A run's failures and its leftovers."""

from enum import StrEnum
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.causes import Advice, Cause
from tfmend.evidence.config.model import Location


class Failure(NamedTuple):
    address: Address | None
    cause: Cause
    advice: Advice
    message: str
    guidance: tuple[str, ...]
    operation: str | None = None
    seconds: int | None = None
    location: Location | None = None
    snippet: str | None = None
    """Configuration to add."""
    superseded: bool = False
    """A later run came after the one that failed this way."""


class Kind(StrEnum):
    """In the order to deal with them."""

    LOCK = "lock"
    UNSAVED_STATE = "unsaved_state"
    DESTROYED = "destroyed"
    ORPHAN = "orphan"
    TAINTED = "tainted"
    DEPOSED = "deposed"
    SAVED_UPDATE = "saved_update"


class Leftover(NamedTuple):
    kind: Kind
    detail: str
    address: Address | None = None
    handle: str | None = None
    """What its command needs: the lock's id, the id to import, or the state file to push."""
    blocks: bool = False
    """Planning or applying is unsafe until it is dealt with."""
    attributes: tuple[str, ...] = ()
