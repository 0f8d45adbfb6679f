"""One run of an engine, as a log tells it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from tfmend.read.actions import Call, Outcome
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.engines import EngineVersion
from tfmend.read.plan.plan import Plan


class Verb(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class LoggedStep(Struct, frozen=True):
    verb: Verb
    finished: bool = False
    id: str | None = None
    """The new object's for a create, and otherwise the one that the operation began with."""
    seconds: int | None = None
    deposed: bool = False
    provisioned: bool = False


class Diagnostic(NamedTuple):
    summary: str
    detail: str = ""
    address: Address | None = None
    location: Location | None = None
    block: Address | None = None
    """The resource that its `on` line names, which gives neither module nor key."""


class PartialError(NamedTuple):
    """An error whose heading is missing, or from before Terraform 0.12."""

    error: Diagnostic
    is_sure: bool
    """It has an error's layout. Otherwise it only reads like one."""


class Ending(Enum):
    COMPLETE = "the apply ended cleanly"
    FAILED = "the engine reported errors and exited"
    NONE = "the log just stops: a kill, a cut, or stderr that was not captured"


@dataclass(frozen=True, eq=False)
class Run:
    source: str
    operations: Mapping[Address, Sequence[LoggedStep]] = field(default_factory=dict)
    errors: tuple[Diagnostic, ...] = ()
    ending: Ending = Ending.NONE
    plan: Plan | None = None
    refreshed: Mapping[Address, str | None] = field(default_factory=dict)
    added: int | None = None
    """From the closing summary."""
    interrupts: int = 0
    targeted: bool = False
    has_holes: bool = False
    """Lines are visibly missing or masked."""
    only_planned: bool = False
    """The output says that this plan was saved or dropped, not applied."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    via_terragrunt: bool = False
    uncut: bool = False
    """tfmend wrote this log itself, and saw the engine killed, so no line is missing at its end."""
    saved_at: float | None = None
    is_by_tfmend: bool = False
    """tfmend ran it, and saw it exit."""
    finishes: str = ""
    """The digest of the approved plan, if this run of tfmend's applied a new plan with the rest of it."""
    is_from_note: bool = False
    """It has only the steps that the note in the state lists: no ids, errors or calls of actions."""
    state_recovered: bool = False
    """The state that it could not write is among the evidence."""
    unread_triggers: bool = False
    """Somewhere its log gives the trigger's reason for a replacement, and no address could be tied to that."""
    plain: bool = True
    """False when the log shows -destroy, -refresh-only or -invoke. Not every log of such a run does."""
    partial_errors: tuple[PartialError, ...] = ()
    """For the cause alone. No verdict rests on them."""
    calls: tuple[Call, ...] = ()
    """Of actions, as they began."""
    replays_plan: bool = False
    """It prints a plan with neither refresh nor summary, as a -json apply does with a saved one."""

    @property
    def applied(self) -> bool:
        return (
            bool(
                self.operations
                or self.calls
                or self.errors
                or self.interrupts
                or self.partial_errors
                or self.replays_plan
            )
            or self.ending is Ending.COMPLETE
        )

    @property
    def has_only_partial_errors(self) -> bool:
        more = self.operations or self.calls or self.errors or self.interrupts or self.refreshed or self.plan
        return bool(self.partial_errors) and not more and self.ending is Ending.NONE

    def steps(self) -> Iterator[tuple[Address, LoggedStep]]:
        return ((address, each) for address, own in self.operations.items() for each in own)

    @cached_property
    def in_flight(self) -> Mapping[Address, LoggedStep]:
        """For each instance, the first step that began and did not end."""
        steps = ((address, each) for address, own in self.operations.items() for each in reversed(own))
        return {address: each for address, each in steps if not each.finished}

    @cached_property
    def errors_by_address(self) -> Mapping[Address | None, list[Diagnostic]]:
        grouped: dict[Address | None, list[Diagnostic]] = {}
        for error in self.errors:
            grouped.setdefault(error.address, []).append(error)
        return grouped

    @cached_property
    def callers(self) -> set[Address | None]:
        """The resources whose error may be that of an action."""
        return {each.trigger for each in self.calls if each.outcome is not Outcome.COMPLETE}

    @cached_property
    def state_write_failed(self) -> bool:
        return any(error.summary.startswith(STATE_WRITE_ERRORS) for error in self.errors)

    @cached_property
    def saved_state(self) -> bool:
        """Whether the engine got to write everything that it did to the backend."""
        unwritten = self.state_write_failed and not self.state_recovered
        crashed = any(error.summary == ENGINE_CRASH for error in self.errors)
        return self.ending is not Ending.NONE and self.interrupts < 2 and not unwritten and not crashed


class Log(NamedTuple):
    name: str
    units: dict[str, list[Run]]


ACTION_ERROR = "Error when invoking action"
PROVISIONER_ERROR = "provisioner error"
ENGINE_CRASH = "The engine crashed"
STATE_WRITE_ERRORS = ("Failed to save state", "Failed to persist state", "Failed to serialize state")
