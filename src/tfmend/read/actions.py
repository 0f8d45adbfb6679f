"""Terraform's actions: those that a plan holds, and those that a log shows running."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.read.address import Address


class Event(StrEnum):
    """In the order of the saved plan's numbers, which start at 1."""

    BEFORE_CREATE = "before_create"
    AFTER_CREATE = "after_create"
    BEFORE_UPDATE = "before_update"
    AFTER_UPDATE = "after_update"
    BEFORE_DESTROY = "before_destroy"
    AFTER_DESTROY = "after_destroy"
    INVOKE = "invoke"

    @property
    def is_after(self) -> bool:
        return self.startswith("after")


_SPELLINGS = {event.title().replace("_", ""): event for event in Event}


def event_named(spelling: str) -> Event | None:
    """JSON spells them as `AfterCreate`."""
    return _SPELLINGS.get(spelling)


class Invocation(NamedTuple):
    action: Address
    trigger: Address | None
    """None for -invoke."""
    event: Event | None
    """None where the evidence does not name it, or names one that tfmend does not know."""
    position: tuple[int, int] = (0, 0)
    """Which action_trigger block, and where in its list."""
    lacks_key: bool = False
    """A printed plan names the action's block, not its instance."""

    @property
    def turn(self) -> tuple[bool, tuple[int, int]]:
        """Orders those of one resource."""
        return bool(self.event and self.event.is_after), self.position


class Outcome(Enum):
    BEGAN = auto()
    FAILED = auto()
    COMPLETE = auto()


class Call(NamedTuple):
    action: Address
    trigger: Address | None
    event: Event | None
    outcome: Outcome


class ActionCall(NamedTuple):
    """What one -invoke runs."""

    action: Address
    caller: Address | None = None
    """Only for an action that reads `caller`, and so does something else for each resource."""

    def __str__(self) -> str:
        return f"{self.action} for {self.caller}" if self.caller else str(self.action)
