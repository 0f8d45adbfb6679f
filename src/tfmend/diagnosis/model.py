"""A run's failures and its leftovers."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.signatures import Advice, Cause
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


class Situation(Enum):
    """Exactly what was left. report/leftovers.py has the words, and recovery/policy.py says what each blocks."""

    LOCK_HELD = Kind.LOCK, auto()
    LOCK_WITHOUT_ID = Kind.LOCK, auto()
    LOCAL_LOCK = Kind.LOCK, auto()
    STATE_AHEAD = Kind.UNSAVED_STATE, auto()
    STATE_FORKED = Kind.UNSAVED_STATE, auto()
    STATE_NOT_COMPARABLE = Kind.UNSAVED_STATE, auto()
    BACKEND_NOT_SEEN = Kind.UNSAVED_STATE, auto()
    STATE_NOT_FOUND = Kind.UNSAVED_STATE, auto()
    DESTROYED = Kind.DESTROYED, auto()
    CREATED_NOT_SAVED = Kind.ORPHAN, auto()
    CREATED_STATE_MISSING = Kind.ORPHAN, auto()
    NAME_TAKEN = Kind.ORPHAN, auto()
    CREATE_IN_FLIGHT = Kind.ORPHAN, auto()
    MAYBE_CREATED_TWICE = Kind.ORPHAN, auto()
    PROVISIONER_FAILED = Kind.TAINTED, auto()
    CREATE_FAILED = Kind.TAINTED, auto()
    DEPOSED = Kind.DEPOSED, auto()
    DEPOSED_TWIN = Kind.DEPOSED, auto()
    SAVED_UPDATE = Kind.SAVED_UPDATE, auto()


class Leftover(NamedTuple):
    situation: Situation
    address: Address | None = None
    handle: str | None = None
    """What its command needs: the lock's id, the id to import, or the state file to push."""
    facts: tuple[object, ...] = ()
    """What its description names, such as the lock's holder or the attributes that were saved."""
    address_is_taken: bool = False
    superseded: bool = False
    """A whole apply has ended cleanly since."""

    @property
    def kind(self) -> Kind:
        return self.situation.value[0]
