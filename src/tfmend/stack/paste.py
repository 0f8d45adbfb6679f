"""Rows copied from the console's Events tab."""

import re
from collections.abc import Callable
from dataclasses import replace

from tfmend.errors import TfmendError
from tfmend.stack.events import HOW_TO_SAVE, STARTS, SUMMARY, USER_INITIATED, Event, History, name_in, parse_time
from tfmend.text import plural

# Each pattern is tried at one position only, so a long line costs no more than reading it.
_OPERATION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} ?")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,9})?) ?(?:UTC|Z)?([+-]\d\d:?\d\d)?")
_STATUS = re.compile(r"[A-Z_]{1,50}_(?:IN_PROGRESS|COMPLETE|FAILED|SKIPPED)")
_DETAILED_STATUSES = ("-", "CONFIGURATION_COMPLETE", "VALIDATION_FAILED")
_HEADERS = ("Timestamp Logical ID", "Operation ID Timestamp")

# What gives the stack's own rows away, the surest sign first.
_SIGNS: tuple[Callable[[Event], bool], ...] = (
    lambda row: row.reason.startswith(USER_INITIATED),
    lambda row: "-" in row.logical_id,  # logical ids are alphanumeric; stack names need not be
    lambda row: "CLEANUP" in row.status or row.reason.startswith(SUMMARY),
    lambda row: "ROLLBACK" in row.status and not row.status.startswith("IMPORT"),
)


def read_paste(text: str, source: str, stack_name: str | None) -> History:
    rows = [_event(time, cells) for time, cells in _rows(text)]
    events = [row for row in rows if row]
    if not events:
        problem = "it is neither JSON nor console rows of a timestamp, a logical id and a status"
        raise TfmendError(source, problem, HOW_TO_SAVE)
    name = (name_in(stack_name) or stack_name) if stack_name else _stack_name(events)
    events = [replace(event, of_stack=event.logical_id == name) for event in reversed(events)]
    events.sort(key=lambda event: (event.time, _place_in_second(event)))
    unread = len(rows) - len(events)
    notes = (f"Left out {plural(unread, 'row')} with no readable time, logical id or status.",) if unread else ()
    return History(tuple(events), name, notes=notes)


def _rows(text: str) -> list[tuple[str, list[str]]]:
    """A row runs from one timestamp to the next, as browsers may put each cell on a line of its own."""
    rows: list[tuple[str, list[str]]] = []
    for raw in text.splitlines():
        line = " ".join(raw.split())
        if operation := _OPERATION_ID.match(line):
            line = line[operation.end() :]
        if time := _TIME.match(line):
            rows.append((time[1] + (time[2] or ""), line[time.end() :].split()))
        elif rows and not line.startswith(_HEADERS):
            rows[-1][1].extend(line.split())
    return rows


def _event(timestamp: str, words: list[str]) -> Event | None:
    time = parse_time(timestamp)
    if time is None or len(words) < 2 or not _STATUS.fullmatch(words[1]):
        return None
    rest = words[2:]
    if rest and rest[0] in _DETAILED_STATUSES:
        del rest[0]
    while rest and rest[-1] == "-":  # the console's empty cell
        rest.pop()
    return Event(time, words[0], words[1], " ".join(rest))


def _stack_name(events: list[Event]) -> str | None:
    for sign in _SIGNS:
        if names := {event.logical_id for event in events if sign(event)}:
            return names.pop() if len(names) == 1 else None
    return None


def _place_in_second(event: Event) -> int:
    """The console shows whole seconds and its rows may be out of order, so ties follow the life cycle."""
    running = event.status.endswith("_IN_PROGRESS")
    if not event.of_stack:
        return 1 if running else 2
    if event.status in STARTS or event.reason.startswith(USER_INITIATED):
        return 0
    if running:
        return 4 if "CLEANUP" in event.status else 3
    return 5
