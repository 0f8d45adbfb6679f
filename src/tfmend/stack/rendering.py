"""Printing a diagnosis and its steps, as text or as JSON. Secrets in reasons and physical ids are masked."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from tfmend.failures.masking.masker import Masker
from tfmend.report import typed
from tfmend.stack.diagnosis import Diagnosis
from tfmend.stack.events import StackEvent
from tfmend.stack.steps import StackStep
from tfmend.text import printable, shorten

_MAX_FIELD = 2000


def render_json(stack: Diagnosis, steps: Sequence[StackStep]) -> str:
    mask = Masker(stack.secrets)
    document = {
        "format_version": "1.0",
        "stack_name": stack.name,
        "status": stack.status,
        "complete": stack.complete,
        "first_failure": _event_json(stack.first_failure, mask) if stack.first_failure else None,
        "failures": [_event_json(event, mask) for event in stack.failures],
        "left_behind": [event.logical_id for event in stack.left_behind],
        "rollback_failed": [event.logical_id for event in stack.rollback_failures],
        "notes": stack.notes,
        "steps": [asdict(step) for step in steps],
    }
    return json.dumps(document, indent=2)


def _event_json(event: StackEvent, mask: Masker) -> dict[str, str | None]:
    return {
        "logical_id": event.logical_id,
        "physical_id": mask(event.physical_id) or None,
        "resource_type": event.resource_type or None,
        "status": event.status or None,
        "reason": mask(event.reason) or None,
        "timestamp": event.time.isoformat() if event.time else None,
    }


def render_text(stack: Diagnosis, steps: Sequence[StackStep]) -> str:
    mask = Masker(stack.secrets)
    lines = [f"Stack:  {stack.name or 'unknown'}", f"Status: {stack.status or 'unknown'}"]
    for note in stack.notes:
        lines += _wrap(f"Note:   {note}", "", " " * 8)
    for heading, events in (
        ("First failure" if stack.complete else "Earliest failure shown", stack.failures[:1]),
        ("Failed to roll back", stack.rollback_failures),
        ("Left behind", stack.left_behind),
    ):
        if events:
            lines += ["", heading, *(line for event in events for line in _event_lines(event, mask))]
    lines += ["", "Steps", *_step_lines(steps)] if steps else ["", "Nothing to recover."]
    return "\n".join(map(printable, lines))


def _event_lines(event: StackEvent, mask: Masker) -> Iterator[str]:
    kind = f" ({event.resource_type})" if event.resource_type else ""
    when = f" at {event.time.isoformat(' ', 'seconds')}" if event.time else ""
    yield f"  {event.logical_id}{kind} {event.status or 'failed'}{when}"
    if event.physical_id and not event.of_stack:
        yield f"    id: {_quoted(event.physical_id, mask)}"
    if event.reason:
        # The reason is not wrapped, so that the user can copy it into a search.
        yield f"    {_quoted(event.reason, mask)}"


def _quoted(text: str, mask: Masker) -> str:
    """Text from an event, masked and cut to a length that can be printed."""
    return shorten(mask.excerpt(text, _MAX_FIELD), _MAX_FIELD)


def _step_lines(steps: Sequence[StackStep]) -> Iterator[str]:
    number = 0
    for step in steps:
        number += not step.alternative
        label = "or" if step.alternative else f"{number}."
        yield f"  {label} {step.title}" + (" [needs judgement]" if step.needs_judgement else "")
        yield from _wrap(step.detail, " " * 5, " " * 5)
        if step.argv:
            yield f"       {typed.command(step.argv)}"


def _wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(shorten(text, 2000), 100, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
