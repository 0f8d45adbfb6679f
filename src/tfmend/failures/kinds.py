"""A run's failures and its leftovers."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location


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

    @property
    def needs_a_fix(self) -> bool:
        """Before a new plan, which is all that a stale one needs."""
        return self.advice is Advice.FIX_FIRST and self.cause is not Cause.STALE_PLAN


class LeftoverKind(StrEnum):
    """The kinds of leftover, in the order to deal with them."""

    LOCK = "lock"
    UNSAVED_STATE = "unsaved_state"
    DESTROYED = "destroyed"
    ORPHAN = "orphan"
    TAINTED = "tainted"
    DEPOSED = "deposed"
    SAVED_UPDATE = "saved_update"
    OUTPUT = "output"


class Situation(Enum):
    """Exactly what was left. report/leftovers.py has the words, and recovery/policy.py says what each blocks."""

    LOCK_HELD = LeftoverKind.LOCK, auto()
    LOCK_WITHOUT_ID = LeftoverKind.LOCK, auto()
    LOCK_MAY_BE_HELD = LeftoverKind.LOCK, auto()
    LOCAL_LOCK = LeftoverKind.LOCK, auto()
    STATE_AHEAD = LeftoverKind.UNSAVED_STATE, auto()
    STATE_FORKED = LeftoverKind.UNSAVED_STATE, auto()
    STATE_NOT_COMPARABLE = LeftoverKind.UNSAVED_STATE, auto()
    BACKEND_NOT_SEEN = LeftoverKind.UNSAVED_STATE, auto()
    STATE_NOT_FOUND = LeftoverKind.UNSAVED_STATE, auto()
    DESTROYED = LeftoverKind.DESTROYED, auto()
    CREATED_NOT_SAVED = LeftoverKind.ORPHAN, auto()
    CREATED_STATE_MISSING = LeftoverKind.ORPHAN, auto()
    NAME_TAKEN = LeftoverKind.ORPHAN, auto()
    CREATE_IN_FLIGHT = LeftoverKind.ORPHAN, auto()
    MAYBE_CREATED_TWICE = LeftoverKind.ORPHAN, auto()
    PROVISIONER_FAILED = LeftoverKind.TAINTED, auto()
    CREATE_FAILED = LeftoverKind.TAINTED, auto()
    DEPOSED = LeftoverKind.DEPOSED, auto()
    DEPOSED_TWIN = LeftoverKind.DEPOSED, auto()
    SAVED_UPDATE = LeftoverKind.SAVED_UPDATE, auto()
    OUTPUT_AHEAD = LeftoverKind.OUTPUT, auto()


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
    def kind(self) -> LeftoverKind:
        return self.situation.value[0]
