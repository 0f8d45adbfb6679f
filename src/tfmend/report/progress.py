"""The words and the JSON for the account of the plan."""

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
_SPOKEN = {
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
_FACTS = {
    Situation.DESTROYED: ("down", "Destroyed, and not created again."),
    Situation.PROVISIONER_FAILED: ("tainted", "Only half set up. The next apply replaces that."),
    Situation.DEPOSED: ("deposed", "The next apply deletes the old object."),
}


class Row(NamedTuple):
    label: str
    addresses: Sequence[Address]
    remark: str = ""


def summary(plan_progress: PlanProgress) -> str:
    counts, total = plan_progress.counts, sum(plan_progress.counts.values())
    done = counts[ChangeStatus.DONE]
    rest = [f"{counts[each]:,} {word}" for each, word in list(_SPOKEN.items())[:-1] if counts[each]]
    of = plural(total, "change") + ("" if plan_progress.is_whole else " that the evidence shows")
    since = " The state has been written since." if plan_progress.has_failed and plan_progress.has_expired else ""
    return ", ".join((f"{done:,} of {of} {'is' if 1 in (done, total) else 'are'} done", *rest)) + f".{since}"


def rows(plan_progress: PlanProgress | None, leftovers: Sequence[Leftover]) -> list[Row]:
    """What is down or half done first. Its length does not grow with the plan's."""
    down, *others = (
        Row(label, [each.address for each in leftovers if each.situation is situation and each.address], remark)
        for situation, (label, remark) in _FACTS.items()
    )
    ahead = [each for each in leftovers if each.situation is Situation.OUTPUT_AHEAD]
    said = f"The output {some_of([each.facts[0] for each in ahead])} has the new value, which other states may read."
    others.append(Row("behind", list(dict.fromkeys(filter(None, (each.address for each in ahead)))), said))
    found = (down, *(_of_changes(plan_progress.entries) if plan_progress else ()), *others)
    return [each for each in found if each.addresses]


def _of_changes(entries: Sequence[ChangeEntry]) -> Iterator[Row]:
    for status in ChangeStatus:
        own = [each for each in entries if each.status is status]
        causes = list(dict.fromkeys(cause for each in own for cause in each.waits_for))
        yield Row(
            _SPOKEN[status], [each.address for each in own], f"Waiting for {some_of(causes, 2)}." if causes else ""
        )
    behind = [each for each in entries if each.uses]
    used = list(dict.fromkeys(address for each in behind for address in each.uses))
    yield Row("out of step", [each.address for each in behind], f"Still without the new values of {some_of(used, 2)}.")


def progress_json(plan_progress: PlanProgress | None) -> dict[str, Any] | None:
    if plan_progress is None:
        return None
    names = cache(lambda addresses: list(map(str, addresses)))  # thousands may wait for the same few
    changes = [
        {
            "address": str(each.address),
            "action": _ACTIONS.get(each.action, "unknown"),
            "status": each.status,
            "waits_for": names(tuple(each.waits_for)),
            "uses": names(tuple(each.uses)),
        }
        for each in plan_progress.entries
    ]
    return {"summary": summary(plan_progress), "whole": plan_progress.is_whole, "changes": changes}
