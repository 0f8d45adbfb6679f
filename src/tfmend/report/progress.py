"""The sentence, the table and the JSON that say how far an apply got with its plan."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from tfmend.core.plan_progress import ChangeEntry, PlanProgress
from tfmend.failures.kinds import Leftover, Situation
from tfmend.read.address import Address
from tfmend.read.plan.plan import REPLACING, Action
from tfmend.runs.progress import ChangeStatus
from tfmend.text import plural, some_of

MAX_NAMES = 4
_STATUS_WORDS = {
    ChangeStatus.FAILED: "failed",
    ChangeStatus.HALF_DONE: "half done",
    ChangeStatus.NOT_STARTED: "never started",
    ChangeStatus.UNKNOWN: "not shown",
    ChangeStatus.DONE: "done",
}
_ACTIONS = {
    **dict.fromkeys(REPLACING, "replace"),
    Action.CREATE: "create",
    Action.UPDATE: "update",
    Action.DELETE: "delete",
    Action.FORGET: "forget",
}
_LEFTOVER_ROWS = {
    Situation.DESTROYED: ("down", "Destroyed, and not created again."),
    Situation.PROVISIONER_FAILED: ("tainted", "Only half set up. The next apply replaces that."),
    Situation.DEPOSED: ("deposed", "The next apply deletes the old object."),
}
"""The leftovers that any new plan deals with. They get a row in the table, with this label and remark, and no step."""


class Row(NamedTuple):
    """One row of the table, such as "never started", with its instances."""

    label: str
    addresses: Sequence[Address]
    remark: str = ""


def summary(plan_progress: PlanProgress) -> str:
    """A sentence such as "1 of 3 changes is done, 1 failed, 1 never started"."""
    counts, total = plan_progress.counts, sum(plan_progress.counts.values())
    done = counts[ChangeStatus.DONE]
    not_done = [f"{counts[status]:,} {word}" for status, word in list(_STATUS_WORDS.items())[:-1] if counts[status]]
    all_changes = plural(total, "change") + ("" if plan_progress.is_whole else " that the evidence shows")
    since = " The state has been written since." if plan_progress.has_failed and plan_progress.has_expired else ""
    return (
        ", ".join((f"{done:,} of {all_changes} {'is' if 1 in (done, total) else 'are'} done", *not_done)) + f".{since}"
    )


def rows(plan_progress: PlanProgress | None, leftovers: Sequence[Leftover], every_status: bool = True) -> list[Row]:
    """The rows of the table, most urgent first. There is one row for each status, however large the plan is.

    Without `every_status`, only the rows that tell of harm are given: the summary counts the other changes.
    """
    down, *others = (
        Row(
            label,
            [leftover.address for leftover in leftovers if leftover.situation is situation and leftover.address],
            remark,
        )
        for situation, (label, remark) in _LEFTOVER_ROWS.items()
    )
    outputs_ahead = [leftover for leftover in leftovers if leftover.situation is Situation.OUTPUT_AHEAD]
    output_names = some_of([leftover.facts[0] for leftover in outputs_ahead])
    behind = list(dict.fromkeys(filter(None, (leftover.address for leftover in outputs_ahead))))
    others.append(Row("behind", behind, f"The output {output_names} has the new value, which other states may read."))
    all_rows = (down, *(_rows_of_changes(plan_progress.entries) if plan_progress and every_status else ()), *others)
    return [row for row in all_rows if row.addresses]


def _rows_of_changes(entries: Sequence[ChangeEntry]) -> Iterator[Row]:
    """A row for each status, and one for the instances that lack the new values of a change that did finish."""
    for status in ChangeStatus:
        with_status = [entry for entry in entries if entry.status is status]
        causes = list(dict.fromkeys(cause for entry in with_status for cause in entry.waits_for))
        yield Row(
            _STATUS_WORDS[status],
            [entry.address for entry in with_status],
            f"Waiting for {some_of(causes, 2)}." if causes else "",
        )
    out_of_step = [entry for entry in entries if entry.uses]
    used = list(dict.fromkeys(address for entry in out_of_step for address in entry.uses))
    yield Row(
        "out of step", [entry.address for entry in out_of_step], f"Still without the new values of {some_of(used, 2)}."
    )


def progress_json(plan_progress: PlanProgress | None) -> dict[str, Any] | None:
    if plan_progress is None:
        return None
    names = cache(lambda addresses: list(map(str, addresses)))  # thousands may wait for the same few
    changes = [
        {
            "address": str(entry.address),
            "action": _ACTIONS.get(entry.action, "unknown"),
            "status": entry.status,
            "waits_for": names(tuple(entry.waits_for)),
            "uses": names(tuple(entry.uses)),
        }
        for entry in plan_progress.entries
    ]
    return {"summary": summary(plan_progress), "whole": plan_progress.is_whole, "changes": changes}
