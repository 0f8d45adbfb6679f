"""What tfmend says about a new plan that it has checked, in `tfmend verify` and before a recovery applies the plan.

recover/approval/ finds the problems, such as a lost replacement that the plan leaves out, or a change that was not in
the approved plan. This file has their words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.read.plan.plan import REPLACING, Action, Plan, Reason
from tfmend.recover.approval.reasons import Outside, Unapproved
from tfmend.recover.approval.verify import Problem, ProblemGroup, ProblemKind, Verification
from tfmend.recover.planning.choices import Choices
from tfmend.report import typed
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

_NOT_REPLACED = "The plan does not replace it, and it is {unfinished}."
# `_reason` fills in the blanks. {0} and {1} are the problem's `facts`, and {why} is a sentence from _OUTSIDE.
_PROBLEMS = {
    ProblemKind.OMITTED: f"{_NOT_REPLACED} Plan with -replace for it.",
    ProblemKind.OMITTED_AFTER_MOVE: f"{_NOT_REPLACED} It has moved: plan with -replace={{1}}.",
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
# Why a change is outside the approval. {does} is a verb such as "replaces", and {for_} lists attributes in brackets.
_OUTSIDE = {
    Outside.UNPLANNED: "The plan {does} it{for_}. The approved plan did not.",
    Outside.HELD_BACK: "The plan {does} it. The approved plan was targeted, and did not show that.",
    Outside.MOVE: "The plan moves it here. The approved plan did not.",
    Outside.IMPORT: "The plan imports an object here. The approved plan did not import that one.",
    Outside.DEPOSED: "The plan deletes a deposed object of it, which the approved plan was not to delete.",
    Outside.INVOCATION: "The plan invokes it. The approved plan did not.",
    Outside.NEW_RULE: "The plan replaces it because of a replace_triggered_by that is newer than the approved plan.",
    Outside.FINISHED: "The failed run finished its change, yet the plan {does} it again{for_}.",
    Outside.OTHER_ACTION: "The plan {does} it{for_}. The approved plan had another change for it.",
    Outside.OTHER_OBJECT: "The plan {does} it{for_}, and it is no longer the object that the approved plan showed.",
    Outside.ONLY_A_DESTROY_LOGGED: "The plan {does} it. The log shows only its destroy, which may be meant to last.",
    Outside.DESTROYS_FIRST: "The plan destroys it first. The approved plan created the new object first.",
    Outside.TIMED_OUT: (
        "Its create only timed out, so it may be healthy by now, and the plan replaces it. `tfmend resume` keeps it if "
        "--exclude names it."
    ),
    Outside.SAME_NAME: (
        "It is tainted, and the plan creates its replacement first, under the same name. Either that fails, or the "
        "destroy after it deletes the only object. If it is healthy, `tfmend resume` keeps it when --exclude names it. "
        "If not, delete the real object first."
    ),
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


def verification_lines(name: str, result: Verification, warnings: Sequence[str]) -> Iterator[Line]:
    """The text of `tfmend verify`: the problems or the plan's summary, its other changes, and the warnings."""
    plan, problems = result.plan, result.problems
    yield from problem_lines(name, problems) if problems else _summary_of_a_good_plan(name, plan)
    already_shown = {problem.unapproved for problem in problems}
    others = [
        unapproved
        for unapproved in result.outside
        if unapproved not in already_shown and not _lacks_a_record(unapproved)
    ]
    for is_new, heading in (
        (True, "It also holds what the failed plan did not:"),
        (False, "These differ from the failed plan, or cannot be compared with it:"),
    ):
        if listed := [unapproved for unapproved in others if (unapproved.why in _NOT_IN_THE_APPROVED_PLAN) is is_new]:
            yield paragraph(heading, style="bold yellow")
        for unapproved in listed:
            label = (
                f"{unapproved.address}  ({', '.join(unapproved.attributes)})"
                if unapproved.attributes
                else str(unapproved.address)
            )
            yield Line(label, indent="  ", tag=_verb(unapproved, plan), tag_style="yellow")
    yield from not_compared(result)
    if (
        result.outside
        and result.other_variables
        and all(problem.group is not ProblemGroup.VARIABLES for problem in problems)
    ):
        names = some_of(result.other_variables, 20)
        yield paragraph(
            f"Today's values for {names} differ from the failed plan's. To keep those, give its -var again."
        )
    yield from (Line(warning, hang="         ", tag="Warning:", tag_style="bold yellow") for warning in warnings)


def json_verification(result: Verification, warnings: Sequence[str]) -> str:
    plan, problems = result.plan, result.problems
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "ok": not problems,
            "problems": [
                {
                    "kind": problem.group,
                    "address": problem.address and str(problem.address),
                    "attributes": problem.unapproved.attributes if problem.unapproved else (),
                    "reason": _reason(problem),
                }
                for problem in problems
            ],
            "extra": [
                {"address": str(unapproved.address), "action": _verb(unapproved, plan)} for unapproved in _extra(result)
            ],
            "will": _counts(plan),
            "warnings": warnings,
        }
    )


def problem_lines(name: str, problems: Sequence[Problem], is_asked: bool = False) -> Iterator[Line]:
    """The problems of the plan called `name`.

    With `is_asked`, a person is about to be asked whether to accept them all, so the heading is not a refusal.
    """
    refusal = f"Do not apply {name}: {plural(len(problems), 'problem')}."
    yield paragraph(
        "The approval does not cover this. A yes accepts it all:" if is_asked else refusal, style="bold red"
    )
    if unrecorded := [problem for problem in problems if _lacks_a_record(problem.unapproved)]:
        addresses = some_of([problem.address for problem in unrecorded], MAX_LISTED)
        yield Line(addresses, indent="  ", hang="    ", tag="left", tag_style="bold red")
        yield paragraph(_reason(unrecorded[0], is_asked=True), "    ")
    for problem in problems:
        if _lacks_a_record(problem.unapproved):
            continue
        if problem.address:
            yield Line(str(problem.address), indent="  ", tag=problem.group, tag_style="bold red")
            yield paragraph(_reason(problem, is_asked), "    ")
        else:
            yield Line(
                _reason(problem),
                indent="  ",
                hang="    " + " " * len(problem.group),
                tag=problem.group,
                tag_style="bold red",
            )


def not_compared(result: Verification) -> Iterator[Line]:
    """A warning about the provisioners that could not be compared with the approved plan's."""
    if addresses := result.provisioners_not_compared:
        why = "Only the approved plan's saved file shows what they were."
        yield paragraph(f"The provisioners of {some_of(addresses)} are not checked. {why}", style="yellow")


def warnings_of(findings: Findings, choices: Choices) -> list[str]:
    """Sentences on what could not be checked or decided, which a plan may therefore lack without being refused."""
    decided = {*choices.include, *choices.exclude}
    unknown = [
        replacement.address for replacement in findings.having(Verdict.UNKNOWN) if replacement.address not in decided
    ]
    undecided = [f"Still unknown, and not required of this plan: {some_of(unknown)}."] if unknown else []
    return [*sentences(findings.unchecked), *undecided]


def _summary_of_a_good_plan(name: str, plan: Plan) -> Iterator[Line]:
    """The summary of a plan that has no problems, with each object that it replaces or destroys."""
    summary = ", ".join(f"{verb} {number:,}" for verb, number in _counts(plan).items() if number) or "change nothing"
    yield paragraph(
        f"{name} holds every replacement that is known to be needed. It will {summary}.", style="bold green"
    )
    destructive = [pair for pair in plan.changes.items() if pair[1].action in (*REPLACING, Action.DELETE)]
    for address, change in sorted(destructive, key=lambda pair: pair[0].sort_key())[:MAX_LISTED]:
        because = f"  (because of {_BECAUSE[change.reason]})" if change.reason in _BECAUSE else ""
        yield Line(f"{address}{because}", indent="  ", tag=_VERBS[change.action], tag_style="yellow")
    if len(destructive) > MAX_LISTED:
        yield Line(f"and {len(destructive) - MAX_LISTED:,} more", indent="  ")


def _reason(problem: Problem, is_asked: bool = False) -> str:
    """The sentences for one problem. With `is_asked`, they leave out the hint about --allow."""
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
            allow="" if is_asked else f"--allow {typed.word(str(problem.address))} accepts that.",
        )
        .rstrip()
    )


def _inputs(unapproved: Unapproved) -> dict[str, str]:
    """The values for the blanks that name the variables, data sources or files that have changed."""
    names = some_of(unapproved.inputs, MAX_LISTED) if unapproved.inputs else ""
    return {"inputs": names, "because": f" It uses {names}, which has another value now." if names else ""}


def _verb(unapproved: Unapproved, plan: Plan) -> str:
    """What the plan does to the unapproved address, such as "replace" or "import"."""
    change = plan.changes.get(unapproved.address)
    if unapproved.why in _OWN_VERBS:
        return _OWN_VERBS[unapproved.why]
    return (
        _VERBS.get(change.action, "destroy")
        if change and (change.acts or unapproved.address in plan.deposed)
        else "change"
    )


def _lacks_a_record(unapproved: Unapproved | None) -> bool:
    """Whether the change was approved, but nothing shows that it is still left over from the failed apply."""
    return unapproved is not None and unapproved.why in (Outside.NO_RECORD, Outside.RECORD_EXPIRED)


def _extra(result: Verification) -> list[Unapproved]:
    """The unapproved changes for the JSON key "extra", without those that are refused even without --strict.

    Changes that only lack a record are left out too, since the approved plan did have them.
    """
    harmful = {
        problem.unapproved
        for problem in result.problems
        if problem.group in (ProblemGroup.UNEXPLAINED, ProblemGroup.REPEATED)
    }
    return [
        unapproved for unapproved in result.outside if unapproved not in harmful and not _lacks_a_record(unapproved)
    ]


def _counts(plan: Plan) -> dict[str, int]:
    """How many objects the plan will replace, create, update, destroy and forget."""
    counts = Counter(_VERBS.get(change.action) for change in plan.changes.values())
    counts["destroy"] += sum(map(len, plan.deposed.values()))
    return {verb: counts[verb] for verb in dict.fromkeys(_VERBS.values())}
