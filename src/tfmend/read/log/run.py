"""The records that describe one run of an engine, as its log shows it."""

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

# Text in an error's summary that tells its kind. ENGINE_CRASH is the summary that tfmend gives to a panic.
ACTION_ERROR = "Error when invoking action"
PROVISIONER_ERROR = "provisioner error"
ENGINE_CRASH = "The engine crashed"
STATE_WRITE_ERRORS = ("Failed to save state", "Failed to persist state", "Failed to serialize state")


class Verb(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class LoggedStep(Struct, frozen=True):
    """One create, update or delete of one object. A replacement is two steps."""

    verb: Verb
    finished: bool = False
    id: str | None = None
    """For a create, the id of the new object. For an update or a delete, the id when the step began."""
    seconds: int | None = None
    """The last elapsed time that the log gives for the step."""
    deposed: bool = False
    provisioned: bool = False
    """Whether a provisioner started during the step."""


class Diagnostic(NamedTuple):
    """One error that the engine reported."""

    summary: str
    detail: str = ""
    address: Address | None = None
    location: Location | None = None
    block: Address | None = None
    """The resource in the line `on FILE line N, in resource "TYPE" "NAME"`, which gives neither module nor key."""


class PartialError(NamedTuple):
    """An error that lacks its `Error:` heading, or that is in the format from before Terraform 0.12."""

    error: Diagnostic
    is_sure: bool
    """Whether the text has an error's layout, such as a location. If not, it only sounds like an error."""


class Ending(Enum):
    COMPLETE = "the apply ended cleanly"
    FAILED = "the engine reported errors and exited"
    NONE = "the log just stops: a kill, a cut, or stderr that was not captured"


@dataclass(frozen=True, eq=False)
class Run:
    """One run of an engine: a plan, an apply, or a plan with its apply."""

    source: str
    """The name to show for the log in messages."""
    operations: Mapping[Address, Sequence[LoggedStep]] = field(default_factory=dict)
    """Each instance's steps, in the order in which they began."""
    errors: tuple[Diagnostic, ...] = ()
    ending: Ending = Ending.NONE
    plan: Plan | None = None
    """The plan that the log prints, if any."""
    refreshed: Mapping[Address, str | None] = field(default_factory=dict)
    """The instances that were refreshed, each with its id if the log shows that."""
    added: int | None = None
    """The number before "added" in the summary that ends a clean apply."""
    interrupts: int = 0
    """How many interrupts the engine reported. At the second, it exits without waiting to save the state."""
    targeted: bool = False
    """The log shows that the run left changes out, as -target does."""
    has_holes: bool = False
    """Lines are visibly missing or masked, so the absence of a line proves nothing."""
    only_planned: bool = False
    """The output says that the plan was saved or cancelled, and not applied."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    via_terragrunt: bool = False
    ends_at_a_kill: bool = False
    """tfmend captured this log itself and saw the engine get killed. The log has no ending, but nothing was cut off."""
    saved_at: float | None = None
    """The modification time of the log's file, in seconds since 1970."""
    is_by_tfmend: bool = False
    """tfmend started the engine, and saw it exit."""
    finishes: str = ""
    """If tfmend made this run to apply the remaining work of an approved plan, the digest of that approved plan."""
    is_from_note: bool = False
    """The run was rebuilt from the note in the state, not from a log. It has steps, but no ids, errors or actions."""
    state_recovered: bool = False
    """tfmend has the state that the engine could not write to the backend, such as errored.tfstate."""
    unread_triggers: bool = False
    """The log says somewhere that replace_triggered_by caused a replacement, and no address could be read there."""
    plain: bool = True
    """False if the log shows -destroy, -refresh-only or -invoke. The log of such a run does not always show it."""
    partial_errors: tuple[PartialError, ...] = ()
    """These only help to explain why the run failed. No verdict on an object rests on them."""
    calls: tuple[Call, ...] = ()
    """The actions that ran, in the order in which they began."""
    replays_plan: bool = False
    """The log prints planned changes with no refresh and no summary, as `apply -json` does for a saved plan."""

    @property
    def applied(self) -> bool:
        """Whether the log shows more than a plan: some progress, an error, an interrupt or the end of an apply."""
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
        return ((address, step) for address, steps in self.operations.items() for step in steps)

    @cached_property
    def in_flight(self) -> Mapping[Address, LoggedStep]:
        """For each instance, the first step that began and did not end."""
        latest_first = ((address, step) for address, steps in self.operations.items() for step in reversed(steps))
        return {address: step for address, step in latest_first if not step.finished}

    @cached_property
    def errors_by_address(self) -> Mapping[Address | None, list[Diagnostic]]:
        grouped: dict[Address | None, list[Diagnostic]] = {}
        for error in self.errors:
            grouped.setdefault(error.address, []).append(error)
        return grouped

    @cached_property
    def callers(self) -> set[Address | None]:
        """The resources that triggered an action that did not complete. An error at one of them may be the action's."""
        return {call.trigger for call in self.calls if call.outcome is not Outcome.COMPLETE}

    @cached_property
    def state_write_failed(self) -> bool:
        return any(error.summary.startswith(STATE_WRITE_ERRORS) for error in self.errors)

    @cached_property
    def saved_state(self) -> bool:
        """Whether everything that the engine did reached a state that tfmend can see: the backend's, or a recovered
        one.
        """
        unwritten = self.state_write_failed and not self.state_recovered
        crashed = any(error.summary == ENGINE_CRASH for error in self.errors)
        return self.ending is not Ending.NONE and self.interrupts < 2 and not unwritten and not crashed


class Log(NamedTuple):
    """A log file's runs, by Terragrunt unit or Atlantis project."""

    name: str
    units: dict[str, list[Run]]
