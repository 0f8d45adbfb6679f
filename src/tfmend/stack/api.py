"""Reading the JSON of `describe-stack-events` and `describe-events`.

That includes finding the secrets in an event's ResourceProperties, since a failure's reason may quote them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tfmend.errors import TfmendError
from tfmend.failures.masking.literals import literals_in
from tfmend.failures.masking.shapes import could_be_secret, is_secret_name
from tfmend.stack.events import (
    HOW_TO_SAVE,
    STACK_TYPE,
    StackEvent,
    StackEvents,
    listed,
    name_in,
    parse_time,
    several_stacks,
)

_NEXT_DOCUMENT = re.compile(r"[^\s,]")

_LABELS = ("Name", "Key", "ParameterKey", "OptionName")
"""In a pair such as {"Name": "DB_PASSWORD", "Value": "..."}, the keys that hold the name."""
_VALUES = ("Value", "ParameterValue")
"""In such a pair, the keys that hold the value."""


@dataclass(frozen=True, slots=True)
class _Entry:
    """An event, with the fields that are needed only to sort it, to drop duplicates and to pick one stack."""

    event: StackEvent
    time: datetime
    event_id: str
    stack_name: str
    stack_id: str
    secrets: frozenset[str]


def read_pages(pages: Iterable[object], source: str, stack_name: str | None) -> StackEvents:
    """One stack's events, oldest first, from the decoded pages of a listing."""
    entries: list[_Entry] = []
    has_older = False
    for page in pages:
        for item in _items(page, source):
            entries.append(_entry(item, len(entries) + 1, source))
        has_older = isinstance(page, dict) and bool(page.get("NextToken"))
    if not entries:
        raise TfmendError(source, "it holds no events", HOW_TO_SAVE)
    # AWS lists the newest first. The sort below is stable, so reversing first keeps events of one instant in order.
    if entries[0].time >= entries[-1].time:
        entries.reverse()
    # Pages can overlap, so duplicates are dropped.
    entries = sorted(dict.fromkeys(entries), key=lambda entry: entry.time)
    # Secrets are taken from every stack in the input, since a parent stack quotes the reasons of its nested stacks.
    secrets = frozenset(secret for entry in entries for secret in entry.secrets)
    entries = _of_one_stack(entries, source, stack_name)
    last = entries[-1]
    events = tuple(entry.event for entry in entries)
    return StackEvents(events, last.stack_name or stack_name, last.stack_id, has_older, secrets=secrets)


def json_pages(text: str, source: str) -> Iterator[object]:
    """Each JSON document in the text. Several pages may have been saved one after another."""
    decoder, position = json.JSONDecoder(), 0
    while start := _NEXT_DOCUMENT.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise TfmendError(source, f"it is cut or damaged at line {error.lineno}", HOW_TO_SAVE) from None
        except (RecursionError, ValueError):
            problem = "it nests too deeply, or has too long a number, to be stack events"
            raise TfmendError(source, problem, HOW_TO_SAVE) from None
        yield document


def property_secrets(properties: object) -> Iterator[str]:
    """The values in an event's ResourceProperties that look like secrets.

    AWS gives the properties as JSON inside a string, and cuts a long one, so that JSON may not be valid.
    """
    pending: list[tuple[str, Any]] = [("", properties)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += _named(value)
        elif isinstance(value, list):
            pending += ((name, item) for item in value)
        elif is_secret_name(name) and could_be_secret(value):
            yield value
        elif isinstance(value, str) and value.startswith("{"):
            pending += _named(literals_in(value))


def _items(page: object, source: str) -> list[object]:
    """The events of one page, which may be a whole response, a bare list or a single event."""
    if isinstance(page, dict):
        if "terraform_version" in page:
            next_step = f"Give that file to tfmend analyze. {HOW_TO_SAVE}"
            raise TfmendError(source, "it is a Terraform state or plan, not stack events", next_step)
        if "LogicalResourceId" in page:
            return [page]
        page = page.get("StackEvents", page.get("OperationEvents"))
    if not isinstance(page, list):
        raise TfmendError(source, "it has no StackEvents or OperationEvents list", HOW_TO_SAVE)
    return page


def _entry(item: object, number: int, source: str) -> _Entry:
    if not isinstance(item, dict):
        raise TfmendError(source, f"event {number} is not an object", HOW_TO_SAVE)

    def field(key: str) -> str:
        value = item.get(key)
        if not isinstance(value, str | None):
            raise TfmendError(source, f"the {key} of event {number} is not a string", HOW_TO_SAVE)
        return value or ""

    time = parse_time(field("Timestamp"))
    if time is None:
        raise TfmendError(source, f"it has no readable Timestamp in event {number}", HOW_TO_SAVE)
    stack_id = field("StackId")
    name = field("StackName") or name_in(stack_id)
    logical, physical, resource_type = field("LogicalResourceId"), field("PhysicalResourceId"), field("ResourceType")
    # A resource, even a nested stack, may have the same name as the stack, so the ids decide where there are any.
    if stack_id and physical.startswith("arn:"):
        of_stack = physical == stack_id
    else:
        of_stack = logical in (name, "") and resource_type in (STACK_TYPE, "")
    check_failure = ""
    for check in ("Hook", "Validation"):
        if field(f"{check}Status").endswith("FAILED") and field(f"{check}FailureMode") != "WARN":
            check_failure = field(f"{check}StatusReason")
    reason = check_failure or field("ResourceStatusReason")
    event = StackEvent(
        time, logical or name, field("ResourceStatus"), reason, physical, resource_type, of_stack, bool(check_failure)
    )
    secrets = frozenset(property_secrets(item.get("ResourceProperties")))
    return _Entry(event, time, field("EventId"), name, stack_id, secrets)


def _of_one_stack(entries: list[_Entry], source: str, wanted: str | None) -> list[_Entry]:
    """The entries of the stack that --stack-name gives, or else of the only stack that there is."""
    names = sorted({entry.stack_name for entry in entries} - {""})
    if wanted and names:
        entries = [entry for entry in entries if wanted in (entry.stack_name, entry.stack_id)]
        if not entries:
            problem = f"it has no events of the stack {listed([wanted])}"
            raise TfmendError(source, problem, f"Give --stack-name one of: {listed(names)}")
    elif len(names) > 1:
        raise several_stacks(source, names)
    # A deleted stack's name can be used again, so only the newest stack of that name counts.
    return [entry for entry in entries if entry.stack_id == entries[-1].stack_id]


def _named(fields: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each value with its name. In a pair such as an environment variable, another field holds the name."""
    label = next((fields[key] for key in _LABELS if isinstance(fields.get(key), str)), "")
    return [(label if key in _VALUES else key, value) for key, value in fields.items()]
