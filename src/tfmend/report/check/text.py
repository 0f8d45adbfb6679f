"""The findings for a person."""

from collections.abc import Iterator, Sequence

from tfmend.checks.model import Finding, Severity
from tfmend.report.check.model import CheckReport, Entry, below
from tfmend.report.lines import Line, aside, note, prose, verbatim
from tfmend.text import some_of

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}


def text_check(report: CheckReport) -> Iterator[Line]:
    for entry in report.entries:
        yield from entry_lines(entry, report.folder)
        yield Line()
    yield prose(report.conclusion(), style="bold" if report.entries or report.unchecked else "bold green")
    yield from map(note, report.notes)


def entry_lines(entry: Entry, folder: str) -> Iterator[Line]:
    finding = entry.finding
    tag = f"{finding.severity} {finding.rule}"
    yield Line(f"{below(folder, finding.location)}  {finding.block}", tag=tag, tag_style=_STYLES[finding.severity])
    yield prose(finding.message, "  ")
    if finding.origin:
        yield prose(f"Inherited from {below(folder, finding.origin)}", "  ", "dim")
    if entry.roots:
        yield prose(f"In {some_of(entry.roots)}", "  ", "dim")
    yield Line(finding.fix.text, indent="  ", hang="       ", tag="Fix:", tag_style="bold")
    yield from verbatim(finding.fix.snippet, "       ")


def after_a_plan(findings: Sequence[Finding], folder: str) -> Iterator[Line]:
    if findings:
        yield aside("This plan can lose a replacement.", "bold")
    for each in findings:
        yield from entry_lines(Entry(each), folder)
