"""Records for Terraform's `action` blocks, which a resource triggers or `-invoke` runs.

An `Invocation` is what a plan says will run. A `Call` is what a log shows running. An `ActionCall` is what tfmend would
pass to `-invoke` to run the action again. None of these is `plan.Action`, which is a create, an update or a delete.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.read.address import Address


class Event(StrEnum):
    """When an action runs. The order matters: a saved plan stores each event as its position here, counted from 1."""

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
    """The event that the engine's JSON spells as, say, `AfterCreate`. None for an event that tfmend does not know."""
    return _SPELLINGS.get(spelling)


class Invocation(NamedTuple):
    """One planned run of an action."""

    action: Address
    trigger: Address | None
    """The resource instance whose `action_trigger` runs the action. None for -invoke."""
    event: Event | None
    """None if the plan does not name the event, or names one that tfmend does not know."""
    position: tuple[int, int] = (0, 0)
    """The index of the `action_trigger` block in the resource, and of the action in that block's list."""
    lacks_key: bool = False
    """Whether `action` may be missing its instance key. A plan printed in a log names only the action's block."""

    @property
    def turn(self) -> tuple[bool, tuple[int, int]]:
        """Sorts the invocations of one resource in the order in which they run."""
        return bool(self.event and self.event.is_after), self.position


class Outcome(Enum):
    """The last thing that a log says about one run of an action."""

    BEGAN = auto()
    FAILED = auto()
    COMPLETE = auto()


class Call(NamedTuple):
    """One run of an action, as a log shows it."""

    action: Address
    trigger: Address | None
    event: Event | None
    outcome: Outcome


class ActionCall(NamedTuple):
    """What one -invoke runs: an action, and the resource to run it for if that makes a difference."""

    action: Address
    caller: Address | None = None
    """Set only if the action's configuration refers to `caller`, and so does something different for each resource."""

    def __str__(self) -> str:
        return f"{self.action} for {self.caller}" if self.caller else str(self.action)
