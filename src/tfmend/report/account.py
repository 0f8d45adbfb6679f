"""The words and the JSON for the account of the plan."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.plan.model import REPLACING, Action
from tfmend.recovery.account import Account, ChangeEntry
from tfmend.text import plural, some_of
from tfmend.timeline.progress import ChangeStatus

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


def summary(account: Account) -> str:
    counts, total = account.counts, sum(account.counts.values())
    done = counts[ChangeStatus.DONE]
    rest = [f"{counts[each]:,} {word}" for each, word in list(_SPOKEN.items())[:-1] if counts[each]]
    of = plural(total, "change") + ("" if account.is_whole else " that the evidence shows")
    since = " The state has been written since." if account.has_failed and account.has_expired else ""
    return ", ".join((f"{done:,} of {of} {'is' if 1 in (done, total) else 'are'} done", *rest)) + f".{since}"


def rows(account: Account | None, leftovers: Sequence[Leftover]) -> list[Row]:
    """What is down or half done first. Its length does not grow with the plan's."""
    down, *others = (
        Row(label, [each.address for each in leftovers if each.situation is situation and each.address], remark)
        for situation, (label, remark) in _FACTS.items()
    )
    ahead = [each for each in leftovers if each.situation is Situation.OUTPUT_AHEAD]
    said = f"The output {some_of([each.facts[0] for each in ahead])} has the new value, which other states may read."
    others.append(Row("behind", list(dict.fromkeys(filter(None, (each.address for each in ahead)))), said))
    found = (down, *(_of_changes(account.entries) if account else ()), *others)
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


def account_json(account: Account | None) -> dict[str, Any] | None:
    if account is None:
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
        for each in account.entries
    ]
    return {"summary": summary(account), "whole": account.is_whole, "changes": changes}
