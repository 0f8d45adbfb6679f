"""The report for a person: the conclusion, the chains, the cause, the steps."""

from collections.abc import Iterator
from itertools import groupby

from tfmend.recovery.model import Recovery, Role, Step
from tfmend.report.chains import Node, chains
from tfmend.report.model import Report
from tfmend.report.terminal import Line, prose
from tfmend.report.wording import ADVICE, command_line, failure_facts
from tfmend.text import plural, some_of
from tfmend.verdicts.findings import Verdict

MAX_NODES = 12
MAX_FAILURES = 5
MAX_STEPS_OF_A_KIND = 5
MAX_FLAGS = 12

STYLES = {
    Verdict.LOST: "bold red",
    Verdict.AT_RISK: "bold yellow",
    Verdict.UNKNOWN: "bold magenta",
    Verdict.PENDING: "cyan",
}


def text_report(report: Report) -> Iterator[Line]:
    yield from diagnosis(report)
    yield from steps(report.recovery)
    yield from footer(report)


def diagnosis(report: Report, causes: bool = True) -> Iterator[Line]:
    style = "bold green" if report.retry_is_safe else "bold red"
    for number, sentence in enumerate(report.conclusion()):
        yield prose(sentence, style="bold" if number else style)
    yield from (prose(reason, "  ") for reason in report.findings.unchecked)
    yield from _replacements(report)
    if causes:
        yield from _failures(report)


def footer(report: Report) -> Iterator[Line]:
    yield Line()
    yield from (Line(note, hang="      ", tag="Note:") for note in report.findings.notes[:12])
    yield Line(report.used, "dim", hang="          ", tag="Evidence:", tag_style="dim")


def _replacements(report: Report) -> Iterator[Line]:
    findings = report.findings
    roots, left_out = chains(findings.owed, MAX_NODES)
    for root in roots:
        yield Line()
        yield Line(root.label, indent="  ")
        yield from _branches(root, "  ", set())
    extra = findings.cascade(findings.to_replace, None)
    closing = (
        left_out and f"And {plural(left_out, 'more instance')}; --format json lists them all.",
        extra and f"The recovery also replaces, through their triggers: {some_of(extra)}.",
        report.counts[Verdict.DONE] and f"{plural(report.counts[Verdict.DONE], 'replacement')} done already.",
    )
    if any(closing):
        yield Line()
        yield from (prose(each, "  ") for each in closing if isinstance(each, str))


def _branches(parent: Node, indent: str, said: set[str]) -> Iterator[Line]:
    previous = ""
    for node in parent.children:
        last, first = node is parent.children[-1], node.members[0]
        inner = indent + ("   " if last else "│  ")
        label = node.label + (f"  ({first.location})" if first.location else "")
        yield Line(
            label, indent=indent + ("└─ " if last else "├─ "), tag=first.verdict.words, tag_style=STYLES[first.verdict]
        )
        under = inner + ("│  " if node.children else "")
        if first.reason != previous:
            yield prose(first.reason, under)
        previous = first.reason
        if first.to_settle and first.to_settle not in said:
            said.add(first.to_settle)
            yield prose(f"To settle it: {first.to_settle}", under)
        yield from _branches(node, inner, said)


def _failures(report: Report) -> Iterator[Line]:
    groups = report.failure_groups()
    if groups:
        yield Line()
        yield Line("Why the apply failed", "bold")
    advised = set()
    for group in groups[:MAX_FAILURES]:
        first, facts = group[0], failure_facts(group)
        subject = " ".join(filter(None, (first.address and str(first.address), facts and f"({facts})")))
        yield Line(
            subject,
            indent="  ",
            hang="    " + " " * len(first.cause),
            tag=first.cause.replace("_", " "),
            tag_style="bold yellow",
        )
        yield prose(first.message, "    ", "dim")
        if first.guidance not in advised:
            advised.add(first.guidance)
            advice, guidance = ADVICE[first.advice], " ".join(first.guidance)
            yield prose(guidance if guidance.startswith(advice) else f"{advice}. {guidance}", "    ")
            yield from (Line(each, "cyan", "      ") for each in (first.snippet or "").splitlines())
    if len(groups) > MAX_FAILURES:
        yield prose(
            f"And {plural(sum(map(len, groups[MAX_FAILURES:])), 'more failure')}; --format json lists them all.", "  "
        )


def steps(recovery: Recovery, only: list[Step] | None = None) -> Iterator[Line]:
    listed = recovery.steps if only is None else only
    if listed:
        yield Line()
        yield Line("Steps" + ("" if str(recovery.place.folder) == "." else f", in {recovery.place.folder}"), "bold")
    number = 0
    for _, alike in groupby(listed, lambda step: (step.role, step.blocker, step.title.partition(" ")[0])):
        group = list(alike)
        for step in group[:MAX_STEPS_OF_A_KIND]:
            number += 1
            yield from _step(number, step, recovery)
        if len(group) > MAX_STEPS_OF_A_KIND:
            yield prose(
                f"And {len(group) - MAX_STEPS_OF_A_KIND:,} more like that; --format json lists them all.", "     "
            )
    yield from (
        Line(each, indent="  ", hang="           ", tag="Warning:", tag_style="bold yellow")
        for each in recovery.warnings
    )


def _step(number: int, step: Step, recovery: Recovery) -> Iterator[Line]:
    yield Line(step.title + (" (your call)" if step.needs_judgement else ""), indent=f"{number:3}. ", hang="     ")
    command = command_line(step, recovery.place) if step.argv else ""
    if command and len(recovery.replace) > MAX_FLAGS and step.role is Role.PLAN and "-replace" in command:
        yield prose(
            f"It has {plural(len(recovery.replace), '-replace flag')}. `tfmend commands` prints it.", "     ", "cyan"
        )
    elif command:
        yield from (Line(part, "cyan", "     ") for part in command.split("\n"))
    if step.detail:
        yield prose(step.detail, "     ", "dim")
