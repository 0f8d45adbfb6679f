"""What `verify` says about a plan."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfmend.evidence.plan.model import REPLACING, Action, Plan, Reason
from tfmend.recovery.choices import Choices
from tfmend.recovery.verification import Objection, Problem, Verification
from tfmend.report.document import FORMAT_VERSION, dump
from tfmend.report.lines import Line, prose
from tfmend.report.reasons import spoken
from tfmend.report.remarks import sentences
from tfmend.text import plural, some_of
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict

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


_PROBLEMS = {
    Problem.OMITTED: "It is {owed}, and the plan does not replace it.",
    Problem.OMITTED_AFTER_MOVE: "It is {owed}, and the plan does not replace it. It has moved: plan with -replace={1}.",
    Problem.DROPPED: "Its trigger fired, but the engine dropped the replacement. Plan again with -parallelism=1.",
    Problem.REPEATED: "It has been replaced already, and the plan replaces it again.",
    Problem.MAYBE_REPEATED: "It may have been replaced already. If you know better, pass --include.",
    Problem.UNEXPLAINED: (
        "The plan {does} it. The failed plan did not, and no trigger explains it. --allow accepts that."
    ),
    Problem.EXTRA: "The plan {does} it in a way that the failed plan did not. Is a -var missing? --allow accepts it.",
    Problem.OTHER_VARIABLES: "It was made with other values for: {all}. Pass the failed plan's -var and -var-file.",
    Problem.UNDONE: "The failed run finished it, yet this plan changes it. Is a -var missing? --allow accepts that.",
    Problem.WORKSPACE: "It was made in workspace {0}, and the failed plan in {1}.",
    Problem.LINEAGE: "It was made from a state of another lineage.",
    Problem.STALE: "It was made from serial {0}, and {1} is at {2}. Plan again.",
}


def _reason(objection: Objection) -> str:
    first = objection.facts[0] if objection.facts else None
    return _PROBLEMS[objection.problem].format(
        *objection.facts,
        all=some_of(objection.facts, 20),
        owed=spoken(first) if isinstance(first, Verdict) else "named by --include",
        does=f"{_VERBS[first]}s" if isinstance(first, Action) and first in _VERBS else "may destroy",
    )


def objection_lines(name: str, objections: Sequence[Objection]) -> Iterator[Line]:
    yield prose(f"Do not apply {name}: {plural(len(objections), 'problem')}.", style="bold red")
    for each in objections:
        if each.address:
            yield Line(str(each.address), indent="  ", tag=each.flaw, tag_style="bold red")
            yield prose(_reason(each), "    ")
        else:
            yield Line(
                _reason(each), indent="  ", hang="    " + " " * len(each.flaw), tag=each.flaw, tag_style="bold red"
            )


def verification_lines(name: str, result: Verification, doubts: Sequence[str]) -> Iterator[Line]:
    plan, objections, extra = result
    yield from objection_lines(name, objections) if objections else _approval(name, plan)
    named = {each.address for each in objections}
    if others := [each for each in extra if each not in named]:
        yield prose("It also holds what the failed plan did not:", style="bold yellow")
        for each in others:
            yield Line(str(each), indent="  ", tag=_VERBS[plan.changes[each].action], tag_style="yellow")
    yield from (Line(each, hang="         ", tag="Warning:", tag_style="bold yellow") for each in doubts)


def _approval(name: str, plan: Plan) -> Iterator[Line]:
    summary = ", ".join(f"{verb} {number:,}" for verb, number in _counts(plan).items() if number) or "change nothing"
    yield prose(f"{name} holds every replacement that is known to be owed. It will {summary}.", style="bold green")
    harmful = [pair for pair in plan.changes.items() if pair[1].action in (*REPLACING, Action.DELETE)]
    for address, change in sorted(harmful, key=lambda pair: pair[0].sort_key())[:MAX_LISTED]:
        because = f"  (because of {_BECAUSE[change.reason]})" if change.reason in _BECAUSE else ""
        yield Line(f"{address}{because}", indent="  ", tag=_VERBS[change.action], tag_style="yellow")
    if len(harmful) > MAX_LISTED:
        yield Line(f"and {len(harmful) - MAX_LISTED:,} more", indent="  ")


def doubts_of(findings: Findings, choices: Choices) -> list[str]:
    decided = {*choices.include, *choices.exclude}
    unknown = [each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in decided]
    undecided = [f"Still unknown, and not required of this plan: {some_of(unknown)}."] if unknown else []
    return [*sentences(findings.unchecked), *undecided]


def json_verification(result: Verification, doubts: Sequence[str]) -> str:
    plan, objections, extra = result
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "ok": not objections,
            "problems": [
                {"kind": each.flaw, "address": each.address and str(each.address), "reason": _reason(each)}
                for each in objections
            ],
            "extra": [{"address": str(each), "action": _VERBS[plan.changes[each].action]} for each in extra],
            "will": _counts(plan),
            "warnings": doubts,
        }
    )


def _counts(plan: Plan) -> dict[str, int]:
    counts = Counter(_VERBS.get(change.action) for change in plan.changes.values())
    counts["destroy"] += sum(map(len, plan.deposed.values()))
    return {verb: counts[verb] for verb in dict.fromkeys(_VERBS.values())}
