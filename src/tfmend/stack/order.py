"""Pasted rows, oldest first."""

from collections.abc import Sequence
from itertools import pairwise

from tfmend.stack.columns import Row
from tfmend.stack.events import STARTS, SUMMARY, USER_INITIATED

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
