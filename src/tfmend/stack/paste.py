"""Rows copied from the console, a table or a deployment tool's output."""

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


def read_paste(text: str, source: str, stack_name: str | None) -> StackEvents | None:
    """The history in a paste. None if the text has no rows."""
    listing = read_listing(text)
    listing.rows = listing.rows or _rows_of_closings(listing)
    if not listing.rows and not any(each.logical_id for _, each in listing.closings):
        return None
    name = (name_in(stack_name) or stack_name) if stack_name else _stack_name(listing)
    rows = without_repeats(_of_one_stack(listing.rows, source, name))
    has_unknowns = _restore_statuses(rows)
    rows, ordered = oldest_first(rows, name) if rows else ([], True)
    events = _with_last_status(_with_reasons(_events(rows, name, has_unknowns), listing), listing, name)
    exact = all(row.logical_id == name or (row.logical_id.isalnum() and row.stack in ("", name)) for row in rows)
    notes = list(_notes(listing, ordered, exact))
    if has_unknowns and _CLEANING in [event.status for event in events if event.of_stack][-1:]:
        notes.append(f"The last status is cut short. It may already be {_ROLLED_BACK}.")
    secrets = frozenset(secret for row in listing.rows for secret in property_secrets(row.properties))
    whole = ordered and not listing.elided and not listing.unread
    return StackEvents(tuple(events), name, notes=tuple(notes), secrets=secrets, whole=whole, exact_ids=exact)


def _rows_of_closings(listing: Listing) -> list[Row]:
    """Rows made from a tool's last words, which without --verbose are all that there is."""
    return [Row(each.stack, each.status) for _, each in listing.closings if each.stack and each.status][-1:]


def _stack_name(listing: Listing) -> str | None:
    names = {closing.stack for _, closing in listing.closings} - {""} or stack_names(listing.rows)
    if len(names) > 1:  # of several stacks deployed together, the one that failed is meant
        names &= {row.stack or row.logical_id for row in listing.rows if "FAIL" in row.status or "ROLLB" in row.status}
    return names.pop() if len(names) == 1 else None


def _of_one_stack(rows: list[Row], source: str, name: str | None) -> list[Row]:
    names = sorted({row.stack for row in rows} - {""})
    if len(names) < 2:
        return rows
    if name and (kept := [row for row in rows if row.stack in ("", name) or is_nested(row.stack, name)]):
        return kept
    raise several_stacks(source, names)


def _restore_statuses(rows: list[Row]) -> set[int]:
    """Restore the statuses that CDK cut at 20 letters. Returns the rows whose status could be either of two."""
    has_unknowns = set()
    for row in rows:
        if not row.status.endswith(("_IN_PROGRESS", "_COMPLETE", "_FAILED", "_SKIPPED")):
            if _ROLLED_BACK.startswith(row.status):
                has_unknowns.add(id(row))
            row.status = next((status for status in _LONG_STATUSES if status.startswith(row.status)), row.status)
    return has_unknowns


def _events(rows: list[Row], name: str | None, has_unknowns: set[int]) -> list[StackEvent]:
    events, previous = [], ""
    for row in rows:
        own, status = row.logical_id == name and STACK_TYPE.startswith(row.kind), row.status
        if own:
            # A rollback passes through its clean-up once, so a second such row is its end.
            previous = status = _ROLLED_BACK if id(row) in has_unknowns and previous == _CLEANING else status
        time = row.when.time if row.when else None
        events.append(StackEvent(time, row.logical_id, status, row.reason, row.physical_id, row.kind, own))
    return events


def _with_reasons(events: list[StackEvent], listing: Listing) -> list[StackEvent]:
    """The events with their failures' reasons, which Serverless gives only in its closing message."""
    reasons = {closing.logical_id: closing.reason for _, closing in listing.closings}
    events = [
        replace(event, reason=event.reason or reasons.get(event.logical_id, "")) if "FAILED" in event.status else event
        for event in events
    ]
    if all(event.of_stack for event in events) and not (events and events[0].status in STARTS):
        # Such a message does not say in what the resource failed, so the event has no status.
        events[:0] = [StackEvent(None, failed, "", reason, vetoed=True) for failed, reason in reasons.items() if failed]
    return events


def _with_last_status(events: list[StackEvent], listing: Listing, name: str | None) -> list[StackEvent]:
    # Work listed below a message is a later attempt, of which the message says nothing.
    busy = max((index for index, row in enumerate(listing.rows) if "FAILED" not in row.status), default=-1)
    is_silent = not any(event.of_stack for event in events)
    final = (each for after, each in listing.closings if after > busy or (each.heads_rows and is_silent))
    said = [each.status for each in final if each.status and each.stack == name]
    if name and said and said[-1:] != [event.status for event in events if event.of_stack][-1:]:
        events.append(StackEvent(None, name, said[-1], of_stack=True))
    return events


def _notes(listing: Listing, ordered: bool, exact: bool) -> Iterator[str]:
    if listing.unread:
        yield f"Left out {plural(listing.unread, 'row')} with no readable time, logical id or status."
    if listing.elided:
        yield "The list marks a place where rows were left out."
    if not ordered:
        yield "Nothing shows which end of the list is the newest. It is read as oldest first."
    if not exact:
        yield "Some rows are another stack's or show no logical id, so no command names a resource."


# MERGED: Which name in a paste is the stack's.

# What gives a stack's own rows away, the surest sign first.
_SIGNS: tuple[Callable[[Row], bool], ...] = (
    lambda row: row.reason.startswith(USER_INITIATED),
    lambda row: "-" in row.logical_id and "/" not in row.logical_id,  # logical ids are alphanumeric
    lambda row: "_CLEA" in row.status or row.reason.startswith(SUMMARY),
    lambda row: "ROLLBACK" in row.status and not row.status.startswith("IMPORT"),
)


def stack_names(rows: Sequence[Row]) -> set[str]:
    """The stacks that the rows show, less those nested in another, which bear its name as a prefix."""
    names = {row.stack for row in rows} - {""}
    possible = [row for row in rows if STACK_TYPE.startswith(row.kind)]
    for sign in _SIGNS:
        names = names or {row.logical_id for row in possible if sign(row)}
    if not names and len(rows) > 1 and rows[0].kind == STACK_TYPE and rows[0].logical_id == rows[-1].logical_id:
        names = {rows[0].logical_id}
    parents = {parent for name in names for parent in _parents(name)}
    names |= parents & {row.logical_id for row in possible}  # a paste may lack the row that starts the parent
    return {name for name in names if _parents(name).isdisjoint(names)}


def is_nested(name: str, parent: str) -> bool:
    return parent in _parents(name)


def _parents(name: str) -> set[str]:
    """The names that its parent could have. AWS names a nested stack PARENT-LogicalId-RANDOM."""
    parts = name[:256].split("-")
    if not (parts[-1].isupper() and len(parts[-1]) > 9):
        return set()
    return {"-".join(parts[:end]) for end in range(1, len(parts) - 1)}


# MERGED: Pasted rows, oldest first.

_DAY = 86400


def without_repeats(rows: Sequence[Row]) -> list[Row]:
    """The rows, each once. CDK lists the failures again at its end, and so does Serverless, adding the reason."""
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


def direction(rows: Sequence[Row], name: str | None) -> int:
    """Above 0 if the rows run oldest first, below if newest first, and 0 if nothing shows which."""
    clocks = [row.when.clock for row in rows if row.when]
    steps = [(later - earlier) % _DAY for earlier, later in pairwise(clocks)]
    if by_clock := sum(1 if step < _DAY / 2 else -1 for step in steps if step):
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
    verb = first.removesuffix("IN_PROGRESS")
    return verb != first and second in (f"{verb}COMPLETE", f"{verb}FAILED")


def _lateness(row: Row, name: str | None) -> int:
    if row.logical_id != name:
        return 2 if row.status.startswith("DELETE") or row.reason.endswith("cancelled") else 1
    return place_in_second(row, name) + row.reason.startswith(SUMMARY)


def place_in_second(row: Row, name: str | None) -> int:
    """A row's rank within its second, by the life cycle. The console shows whole seconds, in no sure order."""
    running = row.status.endswith("_IN_PROGRESS")
    if row.logical_id != name:
        return 1 if running else 2
    if row.status in STARTS or row.reason.startswith(USER_INITIATED):
        return 0
    if running:
        return 4 if "CLEANUP" in row.status else 3
    return 5


def oldest_first(rows: Sequence[Row], name: str | None) -> tuple[list[Row], bool]:
    """The rows, oldest first, and whether that order is certain."""
    votes = direction(rows, name)
    times = {id(row): row.when.time for row in rows if row.when and row.when.time}
    if len(times) < len(rows):
        return list(rows if votes >= 0 else reversed(rows)), bool(votes) or len(rows) < 2
    listed = rows if votes > 0 else reversed(rows)
    return sorted(listed, key=lambda row: (times[id(row)], place_in_second(row, name))), True
