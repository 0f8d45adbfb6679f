"""The records that every form of input becomes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tfmend.errors import TfmendError
from tfmend.text import printable, shorten, some_of

STACK_TYPE = "AWS::CloudFormation::Stack"
USER_INITIATED = "User Initiated"
SUMMARY = "The following resource(s) failed"
STARTS = frozenset(f"{verb}_IN_PROGRESS" for verb in ("CREATE", "UPDATE", "DELETE", "IMPORT", "REVIEW"))
HOW_TO_SAVE = "Save the events with: aws cloudformation describe-stack-events --stack-name NAME --output json"


@dataclass(frozen=True, slots=True)
class StackEvent:
    """One event of a stack. ResourceProperties may hold secrets, so it has no field here and nothing can print it."""

    time: datetime | None  # None if the input shows no date
    logical_id: str
    status: str
    reason: str = ""
    physical_id: str = ""
    resource_type: str = ""
    of_stack: bool = False  # about the stack itself, not one of its resources
    vetoed: bool = False  # a hook, a validation or a tool's message says it failed, which the status does not show


@dataclass(frozen=True, slots=True)
class StackEvents:
    """One stack's events, oldest first."""

    events: tuple[StackEvent, ...]
    name: str | None
    stack_id: str = ""
    has_older: bool = False
    notes: tuple[str, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # from ResourceProperties, only to be masked
    whole: bool = True  # no row is known to be missing or out of place
    exact_ids: bool = True  # every logical id is one of this stack's, and so fit for a command


def listed(names: Iterable[str]) -> str:
    return some_of([printable(shorten(name, 128)) for name in names])


def several_stacks(source: str, names: Iterable[str]) -> TfmendError:
    return TfmendError(
        source, f"it mixes the events of several stacks: {listed(names)}", "Choose one with --stack-name."
    )


def parse_time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def name_in(stack_id: str) -> str:
    """The NAME of arn:aws:cloudformation:REGION:ACCOUNT:stack/NAME/UUID."""
    return stack_id.partition(":stack/")[2].partition("/")[0]


def region_in(stack_id: str) -> str:
    parts = stack_id.split(":", 4)
    return parts[3] if len(parts) == 5 and parts[0] == "arn" else ""
