"""What a history says about the stack's latest operation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfmend.stack.events import STACK_TYPE, STARTS, SUMMARY, USER_INITIATED, StackEvent, StackEvents

_CANCELLED = re.compile(r"Resource \w{1,12} cancell?ed", re.IGNORECASE)
_EMBEDDED = re.compile(r"Embedded stack (arn:[\w:/-]{1,400})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    name: str | None
    stack_id: str
    status: str | None
    complete: bool  # the events reach back to the operation's start
    failures: tuple[StackEvent, ...]  # oldest first
    left_behind: tuple[StackEvent, ...]
    rollback_failures: tuple[StackEvent, ...]
    notes: tuple[str, ...]
    exact_ids: bool
    secrets: frozenset[str] = field(repr=False)

    @property
    def first_failure(self) -> StackEvent | None:
        return self.failures[0] if self.failures and self.complete else None


def diagnose(history: StackEvents) -> Diagnosis:
    operation = _latest_operation(history.events)
    own = [event for event in operation if _is_stack_status(event)]
    status = own[-1].status if own else None
    complete = bool(own) and own[0].status in STARTS
    if history.has_older and len(operation) == len(history.events):
        # The opening status recurs, as in "Transformation succeeded", so only the reason proves the start.
        complete = complete and own[0].reason.startswith(USER_INITIATED)
    notes = list(history.notes)
    if history.name is None:
        notes.append("The events do not show which name is the stack's. Give it with --stack-name.")
    if status is None:
        notes.append("The events do not show the stack's latest status, so no command that changes it is offered.")
    if not complete:
        cut = "are cut (NextToken) before" if history.has_older else "do not reach back to"
        notes.append(f"The events {cut} the operation's start: its first failure and some leftovers may be missing.")
    failures = _failures(operation, own)
    if len(failures) > 1 and not failures[0].reason:
        notes.append("The earliest failure shows no reason, so it may only have been cancelled because of another.")
    return Diagnosis(
        name=history.name,
        stack_id=history.stack_id,
        status=status,
        complete=complete and history.whole,
        failures=failures,
        left_behind=_left_behind(operation),
        rollback_failures=_rollback_failures(operation) if status == "UPDATE_ROLLBACK_FAILED" else (),
        notes=tuple(notes),
        exact_ids=history.exact_ids,
        secrets=history.secrets,
    )


def nested_stack(event: StackEvent) -> str | None:
    """The child's id if the event is about a nested stack ("" if it has no id yet), else None."""
    if event.of_stack:
        return None
    if embedded := _EMBEDDED.match(event.reason):
        return embedded[1]
    if event.resource_type != STACK_TYPE:
        return None
    return event.physical_id if event.physical_id.startswith("arn:") and event.physical_id.isprintable() else ""


def _is_stack_status(event: StackEvent) -> bool:
    return event.of_stack and bool(event.status)


def _latest_operation(events: Sequence[StackEvent]) -> Sequence[StackEvent]:
    """The latest operation's events. A rollback, even one continued by hand, belongs to the one that it undoes."""
    start, previous, previous_index = 0, "", 0
    for index, event in enumerate(events):
        repeated = event.status == previous and previous in STARTS and event.reason != USER_INITIATED
        if repeated or not _is_stack_status(event):
            continue
        if event.status in STARTS:
            start = start if _undoes_creation(event, previous) else index
        elif previous.endswith("_COMPLETE"):  # the row that opened this operation is missing
            start = previous_index + 1
        previous, previous_index = event.status, index
    if previous.endswith(("_COMPLETE", "_FAILED")) and _resumed(events[previous_index + 1 :]):
        start = previous_index + 1
    return events[start:]


def _undoes_creation(event: StackEvent, previous: str) -> bool:
    """Whether it is the deletion that takes a rollback's place with OnFailure=DELETE."""
    return (previous, event.status) == ("CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS") and event.reason != USER_INITIATED


def _resumed(later: Sequence[StackEvent]) -> bool:
    """Whether work began after the stack came to rest, which shows an operation whose own rows are missing."""
    return any(not event.of_stack and event.status.endswith("_IN_PROGRESS") for event in later)


def _is_failure(event: StackEvent) -> bool:
    if _CANCELLED.match(event.reason):
        return False
    if event.vetoed:
        return True
    if event.of_stack:
        # Some causes, such as a missing export, appear only as the reason for the rollback.
        failed = event.status.endswith(("_FAILED", "ROLLBACK_IN_PROGRESS"))
        return failed and bool(event.reason) and not event.reason.startswith(USER_INITIATED)
    return event.status.endswith("_FAILED")


def _failures(operation: Sequence[StackEvent], own: Sequence[StackEvent]) -> tuple[StackEvent, ...]:
    failures = [event for event in operation if _is_failure(event)]
    # A refused deletion puts the old status back and gives its cause there.
    if own and own[0].status == "DELETE_IN_PROGRESS" and not own[-1].status.startswith("DELETE") and own[-1].reason:
        failures.append(own[-1])
    # A rollback creates nothing, so a creation that failed is its cause, even if it is listed later.
    if failures and failures[0].of_stack and failures[0].reason.startswith(SUMMARY):
        named = set(re.findall(r"\w+", failures[0].reason))
        if any(event.status == "CREATE_FAILED" and event.logical_id in named for event in failures[1:2]):
            del failures[0]
    # After the first failure, the stack's own events only sum up those of its resources.
    return tuple(event for index, event in enumerate(failures) if index == 0 or not event.of_stack)


def _left_behind(operation: Sequence[StackEvent]) -> tuple[StackEvent, ...]:
    left: dict[str, StackEvent] = {}
    for event in operation:
        if event.of_stack:
            continue
        if event.status in ("DELETE_FAILED", "DELETE_SKIPPED"):
            left[event.logical_id] = event
        elif event.status == "DELETE_COMPLETE" and (old := left.get(event.logical_id)):
            # A replacement gives one logical id two objects; deleting one says nothing of the other.
            ids = {old.physical_id, event.physical_id} - {""}
            if len(ids) < 2:
                del left[event.logical_id]
    return tuple(left.values())


def _rollback_failures(operation: Sequence[StackEvent]) -> tuple[StackEvent, ...]:
    """What stopped the latest attempt to roll back. AWS allows only such resources to be skipped."""
    rollback: StackEvent | None = None
    previous: dict[str, StackEvent] = {}
    failed: dict[str, StackEvent] = {}
    attempted: set[str] = set()
    early: set[int] = set()
    for event in operation:
        if event.of_stack:
            if event.status == "UPDATE_ROLLBACK_IN_PROGRESS":
                rollback = rollback or event
                attempted.clear()
            continue
        if not event.status:
            continue
        before = previous.get(event.logical_id)
        previous[event.logical_id] = event
        if rollback is None:
            early.add(id(event))
            continue
        failed.pop(event.logical_id, None)
        attempted.add(event.logical_id)
        # An update still running when the rollback began fails as part of the forward update.
        forward = before is not None and before.status.endswith("_IN_PROGRESS") and _earlier(before, rollback, early)
        if event.status == "UPDATE_FAILED" and _is_failure(event) and not forward:
            failed[event.logical_id] = event
    return tuple(event for event in failed.values() if event.logical_id in attempted) or tuple(failed.values())


def _earlier(event: StackEvent, rollback: StackEvent, listed_before: set[int]) -> bool:
    return event.time < rollback.time if event.time and rollback.time else id(event) in listed_before
