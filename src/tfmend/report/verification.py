"""What `verify` says about a plan."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.read.plan.plan import REPLACING, Action, Plan, Reason
from tfmend.recover.approval.reasons import Outside, Unapproved
from tfmend.recover.approval.verify import Problem, ProblemGroup, ProblemKind, Verification
from tfmend.recover.planning.choices import Choices
from tfmend.report.json_report import FORMAT_VERSION, dump
from tfmend.report.lines import Line, paragraph
from tfmend.report.reasons import spoken
from tfmend.report.remarks import sentences
from tfmend.text import plural, some_of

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


_NO_WAY_IN = "The plan does not replace it, and it is {unfinished}."
_PROBLEMS = {
    ProblemKind.OMITTED: f"{_NO_WAY_IN} Plan with -replace for it.",
    ProblemKind.OMITTED_AFTER_MOVE: f"{_NO_WAY_IN} It has moved: plan with -replace={{1}}.",
    ProblemKind.STRANDED: (
        "Its trigger fires, and targeting leaves it out. Add it with -target, or plan with no targeting."
    ),
    ProblemKind.DROPPED: "Its trigger fired, but the engine dropped the replacement. Plan again with -parallelism=1.",
    ProblemKind.REPEATED: "It has been replaced already, and the plan replaces it again. {allow}",
    ProblemKind.MAYBE_REPEATED: "It may have been replaced already. If you know better, pass --include.",
    ProblemKind.NO_LONGER_NEEDED: (
        "Its trigger never changed, and no longer will. Plan without its -replace. Or: {allow}"
    ),
    ProblemKind.UNEXPLAINED: "{why} {allow}",
    ProblemKind.EXCLUDED: (
        "The plan {does} it, and --exclude names it. Exclude its trigger too, or leave that flag out."
    ),
    ProblemKind.EXTRA: "{why} {allow}",
    ProblemKind.UNDONE: "{why} A log does not show variables, so check for a missing -var. {allow}",
    ProblemKind.OTHER_VARIABLES: (
        "It was made with other values for: {all}. Pass the failed plan's -var and -var-file, or accept these with "
        "--new-variables."
    ),
    ProblemKind.WORKSPACE: "It was made in workspace {0}, and the failed plan in {1}. Select that one, and plan again.",
    ProblemKind.LINEAGE: "It was made from a state of another lineage. Check the backend, and plan again.",
    ProblemKind.STALE: "It was made from serial {0}, and {1} is at {2}. Plan again.",
}
_OUTSIDE = {
    Outside.UNPLANNED: "The plan {does} it{for_}. The approved plan did not.",
    Outside.HELD_BACK: "The plan {does} it. The approved plan was targeted, and did not show that.",
    Outside.MOVE: "The plan moves it here. The approved plan did not.",
    Outside.IMPORT: "The plan imports it. The approved plan did not.",
    Outside.DEPOSED: "The plan deletes a deposed object of it, which the approved plan was not to delete.",
    Outside.INVOCATION: "The plan invokes it. The approved plan did not.",
    Outside.NEW_RULE: "The plan replaces it because of a replace_triggered_by that is newer than the approved plan.",
    Outside.FINISHED: "The failed run finished its change, yet the plan {does} it again{for_}.",
    Outside.OTHER_ACTION: "The plan {does} it{for_}. The approved plan had another change for it.",
    Outside.OTHER_OBJECT: "The plan {does} it{for_}, and it is no longer the object that the approved plan showed.",
    Outside.ONLY_A_DESTROY_LOGGED: "The plan {does} it. The log shows only its destroy, which may be meant to last.",
    Outside.DESTROYS_FIRST: "The plan destroys it first. The approved plan created the new object first.",
    Outside.OTHER_VALUES: "The plan {does} it with values that were not approved{for_}.{because}",
    Outside.DRIFTED: "It has changed since the approved plan{for_}, and the plan {does} it over that.",
    Outside.EDITED: "Its block, or code that the block uses, has been edited since the approved plan{for_}.",
    Outside.PROVIDER: "The configuration of its provider is not the approved plan's.",
    Outside.VARIABLES: "It uses the variable {inputs}, which has another value than in the approved plan.",
    Outside.DATA: "It uses {inputs}, which gives another result than in the approved plan.",
    Outside.FILES: "It reads {inputs}, which has changed since the approved plan was applied.",
    Outside.NO_RECORD: (
        "The approved plan has that too, but no note, saved run or log shows that it was started. "
        "It may never have been applied, or have been undone on purpose."
    ),
    Outside.RECORD_EXPIRED: (
        "The approved plan has that too, but the state has been written since it was applied. "
        "It may have been undone on purpose."
    ),
    Outside.ONLY_INFERRED: "The plan replaces it, and its loss is only inferred. --include approves that.",
    Outside.PLAN_NOT_HERE: "The plan {does} it{for_}, and the approved plan is not here. Pass that with --plan.",
    Outside.NOT_SHOWN: "The plan {does} it, and only the failed plan's saved file can show what was approved{for_}.",
    Outside.FILES_NOT_SHOWN: (
        "It reads {inputs} during the apply. Neither a saved run nor git shows that this is as it was approved."
    ),
    Outside.UNREADABLE: "tfmend could not read all of its code, and so cannot compare that with the approved plan's.",
}
_NOT_IN_THE_APPROVED_PLAN = (
    *(Outside.UNPLANNED, Outside.HELD_BACK, Outside.MOVE, Outside.IMPORT),
    *(Outside.DEPOSED, Outside.INVOCATION, Outside.NEW_RULE),
)
_OWN_VERBS = {Outside.MOVE: "move", Outside.IMPORT: "import", Outside.DEPOSED: "destroy", Outside.INVOCATION: "invoke"}


def _reason(problem: Problem, is_asked: bool = False) -> str:
    first, unapproved = problem.facts[0] if problem.facts else None, problem.unapproved
    does = (
        f"{_VERBS[first]}s"
        if first in _VERBS and isinstance(first, Action)
        else "may destroy"
        if first is Action.UNRECOGNISED
        else "changes"
    )
    for_ = f" ({', '.join(unapproved.attributes)})" if unapproved and unapproved.attributes else ""
    return (
        _PROBLEMS[problem.kind]
        .format(
            *problem.facts,
            all=some_of(problem.facts, 20),
            unfinished=spoken(first) if isinstance(first, Verdict) else "named by --include",
            why=unapproved and _OUTSIDE[unapproved.why].format(does=does, for_=for_, **_inputs(unapproved)),
            does=does,
            allow="" if is_asked else f"--allow {shlex.quote(str(problem.address))} accepts that.",
        )
        .rstrip()
    )


def _inputs(unapproved: Unapproved) -> dict[str, str]:
    names = some_of(unapproved.inputs, MAX_LISTED) if unapproved.inputs else ""
    return {"inputs": names, "because": f" It uses {names}, which has another value now." if names else ""}


def not_compared(result: Verification) -> Iterator[Line]:
    if found := result.provisioners_not_compared:
        why = "Only the approved plan's saved file shows what they were."
        yield paragraph(f"The provisioners of {some_of(found)} are not checked. {why}", style="yellow")


def _verb(unapproved: Unapproved, plan: Plan) -> str:
    change = plan.changes.get(unapproved.address)
    if unapproved.why in _OWN_VERBS:
        return _OWN_VERBS[unapproved.why]
    return (
        _VERBS.get(change.action, "destroy")
        if change and (change.acts or unapproved.address in plan.deposed)
        else "change"
    )


def _lacks_a_record(unapproved: Unapproved | None) -> bool:
    return unapproved is not None and unapproved.why in (Outside.NO_RECORD, Outside.RECORD_EXPIRED)


def _extra(result: Verification) -> list[Unapproved]:
    """What is outside the approval, apart from what is refused even without --strict."""
    harmful = {
        each.unapproved for each in result.problems if each.group in (ProblemGroup.UNEXPLAINED, ProblemGroup.REPEATED)
    }
    return [each for each in result.outside if each not in harmful and not _lacks_a_record(each)]


def problem_lines(name: str, problems: Sequence[Problem], is_asked: bool = False) -> Iterator[Line]:
    refusal = f"Do not apply {name}: {plural(len(problems), 'problem')}."
    yield paragraph(
        "The approval does not cover this. A yes accepts it all:" if is_asked else refusal, style="bold red"
    )
    if unrecorded := [each for each in problems if _lacks_a_record(each.unapproved)]:
        addresses = some_of([each.address for each in unrecorded], MAX_LISTED)
        yield Line(addresses, indent="  ", hang="    ", tag="left", tag_style="bold red")
        yield paragraph(_reason(unrecorded[0], is_asked=True), "    ")
    for each in problems:
        if _lacks_a_record(each.unapproved):
            continue
        if each.address:
            yield Line(str(each.address), indent="  ", tag=each.group, tag_style="bold red")
            yield paragraph(_reason(each, is_asked), "    ")
        else:
            yield Line(
                _reason(each), indent="  ", hang="    " + " " * len(each.group), tag=each.group, tag_style="bold red"
            )


def verification_lines(name: str, result: Verification, doubts: Sequence[str]) -> Iterator[Line]:
    plan, problems = result.plan, result.problems
    yield from problem_lines(name, problems) if problems else _approval(name, plan)
    named = {each.unapproved for each in problems}
    others = [found for found in result.outside if found not in named and not _lacks_a_record(found)]
    for is_new, heading in (
        (True, "It also holds what the failed plan did not:"),
        (False, "These differ from the failed plan, or cannot be compared with it:"),
    ):
        if listed := [found for found in others if (found.why in _NOT_IN_THE_APPROVED_PLAN) is is_new]:
            yield paragraph(heading, style="bold yellow")
        for found in listed:
            label = f"{found.address}  ({', '.join(found.attributes)})" if found.attributes else str(found.address)
            yield Line(label, indent="  ", tag=_verb(found, plan), tag_style="yellow")
    yield from not_compared(result)
    if result.outside and result.other_variables and all(each.group is not ProblemGroup.VARIABLES for each in problems):
        names = some_of(result.other_variables, 20)
        yield paragraph(
            f"Today's values for {names} differ from the failed plan's. To keep those, give its -var again."
        )
    yield from (Line(each, hang="         ", tag="Warning:", tag_style="bold yellow") for each in doubts)


def _approval(name: str, plan: Plan) -> Iterator[Line]:
    summary = ", ".join(f"{verb} {number:,}" for verb, number in _counts(plan).items() if number) or "change nothing"
    yield paragraph(f"{name} holds every replacement that is known to be owed. It will {summary}.", style="bold green")
    harmful = [pair for pair in plan.changes.items() if pair[1].action in (*REPLACING, Action.DELETE)]
    for address, change in sorted(harmful, key=lambda pair: pair[0].sort_key())[:MAX_LISTED]:
        because = f"  (because of {_BECAUSE[change.reason]})" if change.reason in _BECAUSE else ""
        yield Line(f"{address}{because}", indent="  ", tag=_VERBS[change.action], tag_style="yellow")
    if len(harmful) > MAX_LISTED:
        yield Line(f"and {len(harmful) - MAX_LISTED:,} more", indent="  ")


def warnings_of(findings: Findings, choices: Choices) -> list[str]:
    decided = {*choices.include, *choices.exclude}
    unknown = [each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in decided]
    undecided = [f"Still unknown, and not required of this plan: {some_of(unknown)}."] if unknown else []
    return [*sentences(findings.unchecked), *undecided]


def json_verification(result: Verification, doubts: Sequence[str]) -> str:
    plan, problems = result.plan, result.problems
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "ok": not problems,
            "problems": [
                {
                    "kind": each.group,
                    "address": each.address and str(each.address),
                    "attributes": each.unapproved.attributes if each.unapproved else (),
                    "reason": _reason(each),
                }
                for each in problems
            ],
            "extra": [{"address": str(each.address), "action": _verb(each, plan)} for each in _extra(result)],
            "will": _counts(plan),
            "warnings": doubts,
        }
    )


def _counts(plan: Plan) -> dict[str, int]:
    counts = Counter(_VERBS.get(change.action) for change in plan.changes.values())
    counts["destroy"] += sum(map(len, plan.deposed.values()))
    return {verb: counts[verb] for verb in dict.fromkeys(_VERBS.values())}
