"""What `verify` says about a plan."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfmend.evidence.plan.model import REPLACING, Action, Plan, Reason
from tfmend.recovery.verification import Objection
from tfmend.report.document import FORMAT_VERSION, dump
from tfmend.report.terminal import Line, prose
from tfmend.text import plural

MAX_LISTED = 20

_VERBS = {
    **dict.fromkeys(REPLACING, "replace"),
    Action.CREATE: "create",
    Action.UPDATE: "update",
    Action.DELETE: "destroy",
    Action.FORGET: "forget",
}
_BECAUSE = {
    Reason.TRIGGERED: "a trigger",
    Reason.REQUESTED: "-replace",
    Reason.TAINTED: "taint",
    Reason.CANNOT_UPDATE: "its own change",
}


def objection_lines(name: str, objections: Sequence[Objection]) -> Iterator[Line]:
    yield prose(f"Do not apply {name}: {plural(len(objections), 'problem')}.", style="bold red")
    for each in objections:
        if each.address:
            yield Line(str(each.address), indent="  ", tag=each.flaw, tag_style="bold red")
            yield prose(each.reason, "    ")
        else:
            yield Line(
                each.reason, indent="  ", hang="    " + " " * len(each.flaw), tag=each.flaw, tag_style="bold red"
            )


def approval_lines(name: str, plan: Plan, doubts: Sequence[str]) -> Iterator[Line]:
    summary = ", ".join(f"{verb} {number:,}" for verb, number in _counts(plan).items() if number) or "change nothing"
    yield prose(f"{name} holds every replacement that is known to be owed. It will {summary}.", style="bold green")
    harmful = [
        (address, change)
        for address, change in plan.changes.items()
        if _VERBS.get(change.action) in ("replace", "destroy")
    ]
    for address, change in sorted(harmful, key=lambda pair: pair[0].sort_key())[:MAX_LISTED]:
        because = f"  (because of {_BECAUSE[change.reason]})" if change.reason in _BECAUSE else ""
        yield Line(f"{address}{because}", indent="  ", tag=_VERBS[change.action], tag_style="yellow")
    if len(harmful) > MAX_LISTED:
        yield Line(f"and {len(harmful) - MAX_LISTED:,} more", indent="  ")
    yield from (Line(each, hang="         ", tag="Warning:", tag_style="bold yellow") for each in doubts)


def json_verification(plan: Plan, objections: Sequence[Objection], doubts: Sequence[str]) -> str:
    problems = [
        {"kind": each.flaw, "address": each.address and str(each.address), "reason": each.reason} for each in objections
    ]
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "ok": not objections,
            "problems": problems,
            "will": _counts(plan),
            "warnings": doubts,
        }
    )


def _counts(plan: Plan) -> dict[str, int]:
    counts = Counter(_VERBS.get(change.action) for change in plan.changes.values())
    counts["destroy"] += sum(map(len, plan.deposed.values()))
    return {verb: counts[verb] for verb in dict.fromkeys(_VERBS.values())}
