"""The text report's lists of unfinished work: the replacements under their triggers, the updates and the actions."""

from collections.abc import Iterator, Sequence

from tfmend.core.findings import Work
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.report.lines import Line, more, paragraph
from tfmend.report.phrases import (
    after_the_trees,
)
from tfmend.report.reasons import explain, spoken
from tfmend.report.report import Report
from tfmend.report.trigger_trees import Branch, trigger_trees

STYLES = {
    Verdict.LOST: "bold red",
    Verdict.AT_RISK: "bold yellow",
    Verdict.UNKNOWN: "bold magenta",
    Verdict.PENDING: "cyan",
}


def unfinished_lines(report: Report, limit: int) -> Iterator[Line]:
    """Each list has at most `limit` entries."""
    roots, left_out = trigger_trees(report.findings.unfinished_replacements, limit)
    said = set[str]()
    for root in roots:
        yield Line(root.label, indent="  ")
        yield from _branches(root, "  ", said)
    yield from more(left_out, "instance")
    yield from (paragraph(remark, "  ") for remark in after_the_trees(report) if remark and roots)
    for kind in (WorkKind.UPDATE, WorkKind.ACTION):
        yield from _updates_or_actions(kind, report.findings.unfinished(kind), limit, said)


def _branches(parent: Branch, indent: str, said: set[str]) -> Iterator[Line]:
    """The lines for everything under one node of a tree."""
    for node in parent.children:
        is_last, first = node is parent.children[-1], node.members[0]
        inner = indent + ("   " if is_last else "│  ")
        label = node.label + (f"  ({first.location})" if first.location else "")
        branch = indent + ("└─ " if is_last else "├─ ")
        yield Line(label, indent=branch, tag=spoken(first.verdict), tag_style=STYLES[first.verdict])
        yield from _explanation(first, inner + ("│  " if node.children else ""), said)
        yield from _branches(node, inner, said)


def _updates_or_actions(kind: WorkKind, unfinished: Sequence[Work], limit: int, said: set[str]) -> Iterator[Line]:
    shown = unfinished if len(unfinished) <= limit else sorted(unfinished, key=lambda w: w.verdict is Verdict.PENDING)
    for work in shown[:limit]:
        detail = next(iter(explain(work).triggers), work.location)
        label = f"{'update of ' if kind is WorkKind.UPDATE else ''}{work.address}" + (f"  ({detail})" if detail else "")
        yield Line(label, indent="  ", hang="    ", tag=spoken(work.verdict), tag_style=STYLES[work.verdict])
        yield from _explanation(work, "    ", said)
    yield from more(len(unfinished) - limit, kind)


def _explanation(work: Work, indent: str, said: set[str]) -> Iterator[Line]:
    """The reason for the verdict, and how to check it. A sentence that is in `said` already is not repeated."""
    explanation = explain(work)
    for sentence in filter(None, (explanation.reason, explanation.advice)):
        if sentence not in said:
            said.add(sentence)
            yield paragraph(sentence, indent)
