"""A stack's events, as every form of input is read into them, and small helpers that the readers share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tfmend.errors import TfmendError
from tfmend.text import printable, shorten, some_of

STACK_TYPE = "AWS::CloudFormation::Stack"
USER_INITIATED = "User Initiated"
"""The reason that AWS gives on the event with which a user started an operation."""
SUMMARY = "The following resource(s) failed"
"""How the reason begins when the stack's own event only sums up the failures of its resources."""
STARTS = frozenset(f"{verb}_IN_PROGRESS" for verb in ("CREATE", "UPDATE", "DELETE", "IMPORT", "REVIEW"))
"""The statuses with which a stack begins an operation."""
HOW_TO_SAVE = "Save the events with: aws cloudformation describe-stack-events --stack-name NAME --output json"


@dataclass(frozen=True, slots=True)
class StackEvent:
    """One event of a stack. ResourceProperties may hold secrets, so they have no field here and cannot be printed."""

    time: datetime | None
    """None if the input shows no date."""
    logical_id: str
    status: str
    reason: str = ""
    physical_id: str = ""
    resource_type: str = ""
    of_stack: bool = False
    """The event is about the stack itself, and not about one of its resources."""
    failed_without_status: bool = False
    """A hook, a validation or a tool's message says that the resource failed, although `status` does not."""


@dataclass(frozen=True, slots=True)
class StackEvents:
    """One stack's events, oldest first."""

    events: tuple[StackEvent, ...]
    name: str | None
    """The stack's name. None if the input does not show it."""
    stack_id: str = ""
    has_older: bool = False
    """The listing ended with a NextToken, so AWS has older events."""
    notes: tuple[str, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """Values from ResourceProperties, kept only so that they can be masked where a reason quotes them."""
    whole: bool = True
    """No event is known to be missing or out of order."""
    exact_ids: bool = True
    """Every logical id is a real one of this stack, and so is safe to put in a command."""


def listed(names: Iterable[str]) -> str:
    """Names from the input, made short and printable for an error message."""
    return some_of([printable(shorten(name, 128)) for name in names])


def several_stacks(source: str, names: Iterable[str]) -> TfmendError:
    """The error for input that holds the events of more than one stack."""
    return TfmendError(
        source, f"it mixes the events of several stacks: {listed(names)}", "Choose one with --stack-name."
    )


def parse_time(text: str) -> datetime | None:
    """An ISO 8601 time, taken as UTC if it has no zone. None if the text is not one."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def name_in(stack_id: str) -> str:
    """The NAME of arn:aws:cloudformation:REGION:ACCOUNT:stack/NAME/UUID."""
    return stack_id.partition(":stack/")[2].partition("/")[0]


def region_in(stack_id: str) -> str:
    """The REGION of a stack's ARN. Empty for anything else, such as a plain name."""
    parts = stack_id.split(":", 4)
    return parts[3] if len(parts) == 5 and parts[0] == "arn" else ""
