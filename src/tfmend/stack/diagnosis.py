"""What a stack's events say about its latest operation: what failed first, and what was left behind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfmend.stack.events import STACK_TYPE, STARTS, SUMMARY, USER_INITIATED, StackEvent, StackEvents

_CANCELLED = re.compile(r"Resource \w{1,12} cancell?ed", re.IGNORECASE)
_EMBEDDED = re.compile(r"Embedded stack (arn:[\w:/-]{1,400})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What went wrong in the latest operation. `exact_ids` and `secrets` are as in StackEvents."""

    name: str | None
    stack_id: str
    status: str | None
    """The stack's latest status. None if no event shows it."""
    complete: bool
    """The events reach back to the operation's start, and none is known to be missing or out of order."""
    failures: tuple[StackEvent, ...]
    """The operation's failures, oldest first, without the resources that were only cancelled."""
    left_behind: tuple[StackEvent, ...]
    """The resources whose deletion failed or was skipped."""
    rollback_failures: tuple[StackEvent, ...]
    """In UPDATE_ROLLBACK_FAILED, the resources that stopped the rollback."""
    notes: tuple[str, ...]
    exact_ids: bool
    secrets: frozenset[str] = field(repr=False)

    @property
    def first_failure(self) -> StackEvent | None:
        """The failure that caused the others. None if nothing failed, or if an earlier failure may be missing."""
        return self.failures[0] if self.failures and self.complete else None


def diagnose(history: StackEvents) -> Diagnosis:
    operation = _latest_operation(history.events)
    of_stack = [event for event in operation if _is_stack_status(event)]
    status = of_stack[-1].status if of_stack else None
    complete = bool(of_stack) and of_stack[0].status in STARTS
    if history.has_older and len(operation) == len(history.events):
        # The opening status can recur, as with the reason "Transformation succeeded". So when older events exist, only
        # the reason "User Initiated" proves that this is the start.
        complete = complete and of_stack[0].reason.startswith(USER_INITIATED)
    notes = list(history.notes)
    if history.name is None:
        notes.append("The events do not show which name is the stack's. Give it with --stack-name.")
    if status is None:
        notes.append("The events do not show the stack's latest status, so no command that changes it is offered.")
    if not complete:
        cut = "are cut (NextToken) before" if history.has_older else "do not reach back to"
        notes.append(f"The events {cut} the operation's start: its first failure and some leftovers may be missing.")
    failures = _failures(operation, of_stack)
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
    """The id of the nested stack that the event is about, or "" if that has no id yet. None for any other event."""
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
    """The latest operation's events. A rollback, even if continued by hand, belongs to the operation it undoes."""
    start, previous, previous_index = 0, "", 0
    for index, event in enumerate(events):
        repeated = event.status == previous and previous in STARTS and event.reason != USER_INITIATED
        if repeated or not _is_stack_status(event):
            continue
        if event.status in STARTS:
            start = start if _undoes_creation(event, previous) else index
        # The operation before has ended, and the event that opened this one is missing.
        elif previous.endswith("_COMPLETE"):
            start = previous_index + 1
        previous, previous_index = event.status, index
    if previous.endswith(("_COMPLETE", "_FAILED")) and _has_new_work(events[previous_index + 1 :]):
        start = previous_index + 1
    return events[start:]


def _undoes_creation(event: StackEvent, previous: str) -> bool:
    """Whether the event starts the deletion that, with OnFailure=DELETE, follows a failed creation."""
    return (previous, event.status) == ("CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS") and event.reason != USER_INITIATED


def _has_new_work(later: Sequence[StackEvent]) -> bool:
    """Whether work on a resource began after the stack's last status, as in a new operation whose start is missing."""
    return any(not event.of_stack and event.status.endswith("_IN_PROGRESS") for event in later)


def _is_failure(event: StackEvent) -> bool:
    """Whether the event shows a real failure, and not a cancellation because something else failed."""
    if _CANCELLED.match(event.reason):
        return False
    if event.failed_without_status:
        return True
    if event.of_stack:
        # Some causes, such as a missing export, appear only as the reason for the rollback.
        failed = event.status.endswith(("_FAILED", "ROLLBACK_IN_PROGRESS"))
        return failed and bool(event.reason) and not event.reason.startswith(USER_INITIATED)
    return event.status.endswith("_FAILED")


def _failures(operation: Sequence[StackEvent], of_stack: Sequence[StackEvent]) -> tuple[StackEvent, ...]:
    """The operation's failures, the cause first. `of_stack` are the operation's events about the stack itself."""
    failures = [event for event in operation if _is_failure(event)]
    # When AWS refuses a deletion, the stack goes back to its old status, and that event has the reason.
    if (
        of_stack
        and of_stack[0].status == "DELETE_IN_PROGRESS"
        and not of_stack[-1].status.startswith("DELETE")
        and of_stack[-1].reason
    ):
        failures.append(of_stack[-1])
    # A rollback creates nothing. So a failed creation that the stack's summary names came first, even if it is listed
    # after the summary.
    if failures and failures[0].of_stack and failures[0].reason.startswith(SUMMARY):
        named = set(re.findall(r"\w+", failures[0].reason))
        if any(event.status == "CREATE_FAILED" and event.logical_id in named for event in failures[1:2]):
            del failures[0]
    # After the first failure, the stack's own events only sum up those of its resources.
    return tuple(event for index, event in enumerate(failures) if index == 0 or not event.of_stack)


def _left_behind(operation: Sequence[StackEvent]) -> tuple[StackEvent, ...]:
    """The resources whose deletion failed or was skipped, and that were not deleted later."""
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
    """The resources that stopped the latest try at rolling back. AWS allows only such resources to be skipped."""
    rollback: StackEvent | None = None
    previous: dict[str, StackEvent] = {}
    failed: dict[str, StackEvent] = {}
    in_latest_try: set[str] = set()
    before_rollback: set[int] = set()
    for event in operation:
        if event.of_stack:
            if event.status == "UPDATE_ROLLBACK_IN_PROGRESS":
                rollback = rollback or event
                in_latest_try.clear()
            continue
        if not event.status:
            continue
        before = previous.get(event.logical_id)
        previous[event.logical_id] = event
        if rollback is None:
            before_rollback.add(id(event))
            continue
        failed.pop(event.logical_id, None)
        in_latest_try.add(event.logical_id)
        # If an update was still running when the rollback began, its failure belongs to the update and not the
        # rollback.
        began_before_rollback = (
            before is not None
            and before.status.endswith("_IN_PROGRESS")
            and _is_before(before, rollback, before_rollback)
        )
        if event.status == "UPDATE_FAILED" and _is_failure(event) and not began_before_rollback:
            failed[event.logical_id] = event
    return tuple(event for event in failed.values() if event.logical_id in in_latest_try) or tuple(failed.values())


def _is_before(event: StackEvent, rollback: StackEvent, listed_before: set[int]) -> bool:
    """Whether the event came before the rollback began: by time, or else by its place in the list."""
    return event.time < rollback.time if event.time and rollback.time else id(event) in listed_before
