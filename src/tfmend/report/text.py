"""The report for a terminal: the conclusion, the unfinished work, why the apply failed, and the steps to recover."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby

from tfmend.core.findings import Work
from tfmend.core.plan_progress import PlanProgress
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.recover.planning.operations import MakePlan, Operation, Role
from tfmend.recover.planning.planner import Recovery
from tfmend.report.lines import Line, note, paragraph, verbatim
from tfmend.report.phrases import (
    ADVICE,
    LASTING_FIXES_HEADING,
    after_the_trees,
    command_line,
    failure_facts,
    in_its_workspace,
    on_resuming,
)
from tfmend.report.progress import MAX_NAMES, rows, summary
from tfmend.report.reasons import explain, spoken
from tfmend.report.report import Report
from tfmend.report.steps import Step, steps_of, warnings
from tfmend.report.trigger_trees import Branch, trigger_trees
from tfmend.text import plural, some_of

MAX_NODES = 12
MAX_FAILURES = 5
MAX_STEPS_OF_A_KIND = 5
MAX_FLAGS = 12
MAX_NOTES = 12
_IN_JSON = "--format json lists them all."

STYLES = {
    Verdict.LOST: "bold red",
    Verdict.AT_RISK: "bold yellow",
    Verdict.UNKNOWN: "bold magenta",
    Verdict.PENDING: "cyan",
}


def text_report(report: Report) -> Iterator[Line]:
    yield from diagnosis(report)
    yield from _resume_command(report)
    yield from steps(report.recovery, report.recovery.by_hand)
    yield from _lasting_fixes(report)
    yield from footer(report)


def beside_the_script(report: Report) -> Iterator[Line]:
    """The explanation that `tfmend commands` prints beside its script."""
    recovery = report.recovery
    yield from diagnosis(report)
    yield from steps(recovery, [operation for operation in recovery.operations if operation.role is Role.LEFTOVER])
    if unknown := [
        replacement.address
        for replacement in report.findings.having(Verdict.UNKNOWN)
        if replacement.address not in recovery.replace
    ]:
        yield paragraph(f"Left out as unknown: {some_of(unknown)}. --include ADDRESS adds one.")
    if recovery.replace and recovery.variables is None and not recovery.choices.plan_arguments:
        yield paragraph("Only a saved plan shows variables. Put any -var or -var-file of the last apply after --.")
    yield from footer(report)


def diagnosis(report: Report, causes: bool = True) -> Iterator[Line]:
    """The part of the report that says what happened, without the steps.

    With `causes=False`, it leaves out how far the apply got and why it failed.
    """
    yield from _plan_progress(report, report.plan_progress if causes else None)
    yield from opening(report.conclusion(), report.unchecked, report.retry_is_safe)
    yield from _replacements(report)
    for kind in (WorkKind.UPDATE, WorkKind.ACTION):
        yield from _updates_or_actions(kind, report.findings.unfinished(kind))
    if causes:
        yield from _failures(report)


def opening(conclusion: Sequence[str], unchecked: Sequence[str], is_safe: bool) -> Iterator[Line]:
    """The conclusion, with its headline in green or red, and then the sentences on what was not checked."""
    headline, *rest = conclusion
    yield paragraph(headline, style="bold green" if is_safe else "bold red")
    yield from (paragraph(sentence, style="bold") for sentence in rest)
    yield from (paragraph(sentence, "  ") for sentence in unchecked)


def steps(recovery: Recovery, only: list[Operation] | None = None) -> Iterator[Line]:
    """The numbered steps and their warnings, for the operations in `only` or else for the whole recovery."""
    listed = steps_of(recovery, only)
    if listed:
        yield Line()
        yield Line(("Steps by hand" if recovery.resume else "Steps") + _where(recovery), "bold")
    number = 0
    for _, alike in groupby(listed, lambda step: (step.operation.name, step.operation.blocker)):
        group = list(alike)
        for step in group[:MAX_STEPS_OF_A_KIND]:
            number += 1
            yield from _step(number, step, recovery)
        if len(group) > MAX_STEPS_OF_A_KIND:
            yield paragraph(f"And {len(group) - MAX_STEPS_OF_A_KIND:,} more like that; {_IN_JSON}", "     ")
    yield from (
        Line(warning, indent="  ", hang="           ", tag="Warning:", tag_style="bold yellow")
        for warning in warnings(recovery.side_effects)
    )


def footer(report: Report) -> Iterator[Line]:
    """The notes, and the line that names the evidence."""
    yield Line()
    yield from map(note, report.notes[:MAX_NOTES])
    yield from _more(len(report.notes) - MAX_NOTES, "note")
    yield Line(report.used, "dim", tag="Evidence:", tag_style="dim")


def _plan_progress(report: Report, plan_progress: PlanProgress | None) -> Iterator[Line]:
    progress_rows = rows(plan_progress, report.findings.leftovers)
    if plan_progress:
        yield paragraph(summary(plan_progress), style="bold")
    width = max((len(row.label) for row in progress_rows), default=0)
    for row in progress_rows:
        style = "bold red" if row.label in ("down", "half done", "failed") else "bold"
        text = some_of(row.addresses, MAX_NAMES) + (f". {row.remark}" if row.remark else "")
        yield Line(text, indent="  ", hang=" " * (width + 3), tag=row.label.ljust(width), tag_style=style)
    if progress_rows:
        yield Line()


def _replacements(report: Report) -> Iterator[Line]:
    """The unfinished replacements, drawn as trees under their triggers."""
    roots, left_out = trigger_trees(report.findings.unfinished_replacements, MAX_NODES)
    for root in roots:
        yield Line()
        yield Line(root.label, indent="  ")
        yield from _branches(root, "  ", set())
    if closing := [
        *_more(left_out, "instance"),
        *(paragraph(remark, "  ") for remark in after_the_trees(report) if remark),
    ]:
        yield from (Line(), *closing)


def _branches(parent: Branch, indent: str, advice_given: set[str]) -> Iterator[Line]:
    """The lines for everything under one node of a tree. A reason that repeats the previous sibling's is left out."""
    previous_reason = ""
    for node in parent.children:
        last, first = node is parent.children[-1], node.members[0]
        inner = indent + ("   " if last else "│  ")
        label = node.label + (f"  ({first.location})" if first.location else "")
        yield Line(
            label,
            indent=indent + ("└─ " if last else "├─ "),
            tag=spoken(first.verdict),
            tag_style=STYLES[first.verdict],
        )
        under = inner + ("│  " if node.children else "")
        explanation = explain(first)
        if explanation.reason != previous_reason:
            yield paragraph(explanation.reason, under)
        previous_reason = explanation.reason
        yield from _advice_once(explanation.advice, under, advice_given)
        yield from _branches(node, inner, advice_given)


def _updates_or_actions(kind: WorkKind, unfinished: Sequence[Work]) -> Iterator[Line]:
    """The section on unfinished updates, or on unfinished actions.

    Each action is followed by its own advice. The updates share one piece of advice, at the end.
    """
    if not unfinished:
        return
    is_action, shown, advice_given = kind is WorkKind.ACTION, unfinished, set[str]()
    if is_action and len(unfinished) > MAX_NODES:
        shown = [work for work in unfinished if work.verdict.needs_attention]
    shown = shown[:MAX_NODES]
    yield from (Line(), Line(f"{kind.title()}s", "bold"))
    for work in shown:
        explanation = explain(work)
        detail = explanation.triggers[0] if explanation.triggers else work.location
        label = str(work.address) + (f"  ({detail})" if detail else "")
        yield Line(label, indent="  ", hang="    ", tag=spoken(work.verdict), tag_style=STYLES[work.verdict])
        yield paragraph(explanation.reason, "    ")
        if is_action:
            yield from _advice_once(explanation.advice, "    ", advice_given)
    yield from _more(len(unfinished) - len(shown), kind)
    if not is_action:
        yield from _advice_once(
            next(filter(None, (explain(work).advice for work in unfinished)), None), "    ", advice_given
        )


def _advice_once(advice: str | None, indent: str, advice_given: set[str]) -> Iterator[Line]:
    """The advice, unless it is in `advice_given`, to which it is then added."""
    if advice and advice not in advice_given:
        advice_given.add(advice)
        yield paragraph(f"To settle it: {advice}", indent)


def _failures(report: Report) -> Iterator[Line]:
    groups = report.failure_groups()
    if groups:
        yield Line()
        yield Line("Why the apply failed", "bold")
    advised = set()
    for group in groups[:MAX_FAILURES]:
        first, facts = group[0], failure_facts(group)
        subject = " ".join(filter(None, (str(first.address or ""), facts and f"({facts})")))
        yield Line(
            subject,
            indent="  ",
            hang="    " + " " * len(first.cause),
            tag=first.cause.replace("_", " "),
            tag_style="bold yellow",
        )
        yield paragraph(first.message, "    ", "dim")
        if first.guidance not in advised:
            advised.add(first.guidance)
            advice, guidance = ADVICE[first.advice], " ".join(first.guidance)
            yield paragraph(guidance if advice in guidance else f"{advice}. {guidance}", "    ")
            yield from verbatim(first.snippet, "      ")
    yield from _more(sum(map(len, groups[MAX_FAILURES:])), "failure")


def _resume_command(report: Report) -> Iterator[Line]:
    """The `tfmend resume` command, if it can finish the apply."""
    if argv := report.recovery.resume:
        yield from (Line(), Line("Next" + _where(report.recovery), "bold"))
        yield Line(in_its_workspace(shlex.join(argv), report.recovery.place), "cyan", "  ")
        yield paragraph(on_resuming(report), "  ", "dim")


def _step(number: int, step: Step, recovery: Recovery) -> Iterator[Line]:
    yield Line(step.title + (" (your call)" if step.needs_judgement else ""), indent=f"{number:3}. ", hang="     ")
    command = command_line(step, recovery.place)
    if isinstance(step.operation, MakePlan) and len(step.operation.replace) > MAX_FLAGS:
        yield paragraph(
            f"It has {plural(len(recovery.replace), '-replace flag')}. `tfmend commands` prints it.", "     ", "cyan"
        )
    elif command:
        yield from (Line(part, "cyan", "     ") for part in command.split("\n"))
    if step.detail:
        yield paragraph(step.detail, "     ", "dim")


def _lasting_fixes(report: Report) -> Iterator[Line]:
    if report.lasting_fixes:
        yield from (Line(), Line(LASTING_FIXES_HEADING, "bold"))
        yield from (paragraph(fix, "  ") for fix in dict.fromkeys(report.lasting_fixes.values()))


def _where(recovery: Recovery) -> str:
    return "" if str(recovery.place.folder) == "." else f", in {recovery.place.folder}"


def _more(left_out: int, noun: str) -> Iterator[Line]:
    """The line that says how many a list left out, if it left out any."""
    if left_out > 0:
        yield paragraph(f"And {plural(left_out, f'more {noun}')}; {_IN_JSON}", "  ")
