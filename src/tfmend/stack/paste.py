"""Turning rows that were copied from the console, a table or a deployment tool's output into one stack's events.

lines.py finds the rows. Unlike the API's JSON, they may not say which name is the stack's, may run in either direction,
may repeat, and may have their statuses cut short. This file works those things out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tfmend.stack.api import property_secrets
from tfmend.stack.columns import Row
from tfmend.stack.events import (
    STACK_TYPE,
    STARTS,
    SUMMARY,
    USER_INITIATED,
    StackEvent,
    StackEvents,
    name_in,
    several_stacks,
)
from tfmend.stack.lines import Listing, read_listing
from tfmend.text import plural

_CLEANING = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
_ROLLED_BACK = "UPDATE_ROLLBACK_COMPLETE"
_LONG_STATUSES = (
    _CLEANING,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
    *(f"{verb}_ROLLBACK_{end}" for verb in ("UPDATE", "IMPORT") for end in ("IN_PROGRESS", "FAILED", "COMPLETE")),
)
"""The statuses that CDK cuts short. A cut status is read as the first of these that begins with it."""

# The signs that a row is about a stack and not about a resource, the surest first.
_SIGNS_OF_A_STACK: tuple[Callable[[Row], bool], ...] = (
    lambda row: row.reason.startswith(USER_INITIATED),
    lambda row: "-" in row.logical_id and "/" not in row.logical_id,  # a resource's logical id has no hyphen
    lambda row: "_CLEA" in row.status or row.reason.startswith(SUMMARY),
    lambda row: "ROLLBACK" in row.status and not row.status.startswith("IMPORT"),
)

_SECONDS_IN_A_DAY = 86400


def read_paste(text: str, source: str, stack_name: str | None) -> StackEvents | None:
    """The events in pasted text. None if it has no rows, and no closing message that names a failure."""
    listing = read_listing(text)
    listing.rows = listing.rows or _rows_of_closings(listing)
    if not listing.rows and not any(closing.logical_id for _, closing in listing.closings):
        return None
    name = (name_in(stack_name) or stack_name) if stack_name else _stack_name(listing)
    rows = _without_repeats(_of_one_stack(listing.rows, source, name))
    ambiguous = _restore_statuses(rows)
    rows, is_ordered = _oldest_first(rows, name) if rows else ([], True)
    events = _with_last_status(_with_reasons(_events(rows, name, ambiguous), listing), listing, name)
    has_exact_ids = all(
        row.logical_id == name or (row.logical_id.isalnum() and row.stack in ("", name)) for row in rows
    )
    notes = list(_notes(listing, is_ordered, has_exact_ids))
    if ambiguous and _CLEANING in [event.status for event in events if event.of_stack][-1:]:
        notes.append(f"The last status is cut short. It may already be {_ROLLED_BACK}.")
    secrets = frozenset(secret for row in listing.rows for secret in property_secrets(row.properties))
    whole = is_ordered and not listing.elided and not listing.unread
    return StackEvents(tuple(events), name, notes=tuple(notes), secrets=secrets, whole=whole, exact_ids=has_exact_ids)


def _rows_of_closings(listing: Listing) -> list[Row]:
    """A row made from a tool's closing message. Without --verbose, some tools print nothing else."""
    return [Row(closing.stack, closing.status) for _, closing in listing.closings if closing.stack and closing.status][
        -1:
    ]


def _stack_name(listing: Listing) -> str | None:
    """The name of the stack that the paste is about. None if that cannot be told."""
    names = {closing.stack for _, closing in listing.closings} - {""} or _stack_names(listing.rows)
    # Of several stacks that were deployed together, the user means the one that failed.
    if len(names) > 1:
        names &= {row.stack or row.logical_id for row in listing.rows if "FAIL" in row.status or "ROLLB" in row.status}
    return names.pop() if len(names) == 1 else None


def _stack_names(rows: Sequence[Row]) -> set[str]:
    """The names of the stacks that the rows show, without those that are nested in another of them."""
    names = {row.stack for row in rows} - {""}
    possible = [row for row in rows if STACK_TYPE.startswith(row.kind)]
    for sign in _SIGNS_OF_A_STACK:
        names = names or {row.logical_id for row in possible if sign(row)}
    if not names and len(rows) > 1 and rows[0].kind == STACK_TYPE and rows[0].logical_id == rows[-1].logical_id:
        names = {rows[0].logical_id}
    parents = {parent for name in names for parent in _parents(name)}
    # A parent counts even if none of its rows shows a sign, as when the paste lacks the row that starts it.
    names |= parents & {row.logical_id for row in possible}
    return {name for name in names if _parents(name).isdisjoint(names)}


def _is_nested(name: str, parent: str) -> bool:
    return parent in _parents(name)


def _parents(name: str) -> set[str]:
    """The names that the stack's parent could have. AWS names a nested stack PARENT-LogicalId-RANDOM."""
    parts = name[:256].split("-")
    if not (parts[-1].isupper() and len(parts[-1]) > 9):
        return set()
    return {"-".join(parts[:end]) for end in range(1, len(parts) - 1)}


def _of_one_stack(rows: list[Row], source: str, name: str | None) -> list[Row]:
    """The rows of the named stack and of the stacks nested in it. Raises TfmendError if no stack can be chosen."""
    names = sorted({row.stack for row in rows} - {""})
    if len(names) < 2:
        return rows
    if name and (kept := [row for row in rows if row.stack in ("", name) or _is_nested(row.stack, name)]):
        return kept
    raise several_stacks(source, names)


def _without_repeats(rows: Sequence[Row]) -> list[Row]:
    """The rows, with each failure only once.

    CDK lists the failures again at its end. So does Serverless, which adds the reason only then.
    """
    kept: list[Row] = []
    failed: dict[object, Row] = {}
    for row in rows:
        if row.status.endswith("_IN_PROGRESS") and not row.when:
            failed.pop((row.logical_id, row.status.replace("IN_PROGRESS", "FAILED"), None), None)
        first = failed.setdefault((row.logical_id, row.status, row.when), row)
        if first is row or not row.status.endswith("_FAILED"):
            kept.append(row)
        else:
            first.reason = first.reason or row.reason
    return kept


def _restore_statuses(rows: list[Row]) -> set[int]:
    """Complete, in place, the statuses that CDK cut at 20 letters. Returns the id() of each row that is ambiguous.

    UPDATE_ROLLBACK_COMP can be the rollback's clean-up or its end. It is taken for the clean-up here.
    """
    ambiguous = set()
    for row in rows:
        if not row.status.endswith(("_IN_PROGRESS", "_COMPLETE", "_FAILED", "_SKIPPED")):
            if _ROLLED_BACK.startswith(row.status):
                ambiguous.add(id(row))
            row.status = next((status for status in _LONG_STATUSES if status.startswith(row.status)), row.status)
    return ambiguous


def _oldest_first(rows: Sequence[Row], name: str | None) -> tuple[list[Row], bool]:
    """The rows, oldest first, and whether that order is certain."""
    votes = _direction(rows, name)
    times = {id(row): row.when.time for row in rows if row.when and row.when.time}
    if len(times) < len(rows):
        return list(rows if votes >= 0 else reversed(rows)), bool(votes) or len(rows) < 2
    listed = rows if votes > 0 else reversed(rows)
    return sorted(listed, key=lambda row: (times[id(row)], _place_in_second(row, name))), True


def _direction(rows: Sequence[Row], name: str | None) -> int:
    """Above 0 if the rows run oldest first, below 0 if newest first, and 0 if nothing shows which.

    The times of day decide if they can. Next comes whether each resource's IN_PROGRESS stands before or after its end,
    and last what the first and the last row look like.
    """
    clocks = [row.when.clock for row in rows if row.when]
    steps = [(later - earlier) % _SECONDS_IN_A_DAY for earlier, later in pairwise(clocks)]
    if by_clock := sum(1 if step < _SECONDS_IN_A_DAY / 2 else -1 for step in steps if step):
        return by_clock
    votes = 0
    previous: dict[str, str] = {}
    for row in rows:
        # A pair counts once, or the end of one operation would pair with the start of the next.
        other = previous.pop(row.logical_id, "")
        if vote := _ends(other, row.status) - _ends(row.status, other):
            votes += vote
        else:
            previous[row.logical_id] = row.status
    return votes or _lateness(rows[-1], name) - _lateness(rows[0], name)


def _ends(first: str, second: str) -> bool:
    """Whether the second status ends the first, as UPDATE_FAILED ends UPDATE_IN_PROGRESS."""
    verb = first.removesuffix("IN_PROGRESS")
    return verb != first and second in (f"{verb}COMPLETE", f"{verb}FAILED")


def _lateness(row: Row, name: str | None) -> int:
    """A rough rank of how late in an operation such a row comes."""
    if row.logical_id != name:
        return 2 if row.status.startswith("DELETE") or row.reason.endswith("cancelled") else 1
    return _place_in_second(row, name) + row.reason.startswith(SUMMARY)


def _place_in_second(row: Row, name: str | None) -> int:
    """A row's rank among the rows of the same second, by the order in which an operation goes.

    The console shows only whole seconds, and does not keep the order within one.
    """
    running = row.status.endswith("_IN_PROGRESS")
    if row.logical_id != name:
        return 1 if running else 2
    if row.status in STARTS or row.reason.startswith(USER_INITIATED):
        return 0
    if running:
        return 4 if "CLEANUP" in row.status else 3
    return 5


def _events(rows: list[Row], name: str | None, ambiguous: set[int]) -> list[StackEvent]:
    events, previous = [], ""
    for row in rows:
        of_stack, status = row.logical_id == name and STACK_TYPE.startswith(row.kind), row.status
        if of_stack:
            # A rollback passes through its clean-up only once, so an ambiguous row that follows the clean-up is the
            # end.
            previous = status = _ROLLED_BACK if id(row) in ambiguous and previous == _CLEANING else status
        time = row.when.time if row.when else None
        events.append(StackEvent(time, row.logical_id, status, row.reason, row.physical_id, row.kind, of_stack))
    return events


def _with_reasons(events: list[StackEvent], listing: Listing) -> list[StackEvent]:
    """The events with the reasons for their failures filled in, which Serverless gives only in its closing message.

    If the rows show no resource and not the operation's start, each failure in such a message becomes an event.
    """
    reasons = {closing.logical_id: closing.reason for _, closing in listing.closings}
    events = [
        replace(event, reason=event.reason or reasons.get(event.logical_id, "")) if "FAILED" in event.status else event
        for event in events
    ]
    if all(event.of_stack for event in events) and not (events and events[0].status in STARTS):
        # The message does not say whether a create, an update or a delete failed, so the event has no status.
        events[:0] = [
            StackEvent(None, failed, "", reason, failed_without_status=True)
            for failed, reason in reasons.items()
            if failed
        ]
    return events


def _with_last_status(events: list[StackEvent], listing: Listing, name: str | None) -> list[StackEvent]:
    """The events, with the stack's final status added if only a tool's closing message gives it."""
    # Work that is listed below a message belongs to a later deployment, of which the message says nothing.
    last_work = max((index for index, row in enumerate(listing.rows) if "FAILED" not in row.status), default=-1)
    has_no_stack_row = not any(event.of_stack for event in events)
    final = (
        closing for after, closing in listing.closings if after > last_work or (closing.heads_rows and has_no_stack_row)
    )
    statuses = [closing.status for closing in final if closing.status and closing.stack == name]
    if name and statuses and statuses[-1:] != [event.status for event in events if event.of_stack][-1:]:
        events.append(StackEvent(None, name, statuses[-1], of_stack=True))
    return events


def _notes(listing: Listing, is_ordered: bool, has_exact_ids: bool) -> Iterator[str]:
    if listing.unread:
        yield f"Left out {plural(listing.unread, 'row')} with no readable time, logical id or status."
    if listing.elided:
        yield "The list marks a place where rows were left out."
    if not is_ordered:
        yield "Nothing shows which end of the list is the newest. It is read as oldest first."
    if not has_exact_ids:
        yield "Some rows are another stack's or show no logical id, so no command names a resource."
