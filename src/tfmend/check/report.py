"""The report of `tfmend check`, and its formats: text, Markdown, GitHub annotations and JSON. SARIF is in sarif.py."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfmend.check.finding import Finding, Severity
from tfmend.read.config.resource_block import Location
from tfmend.report.github import Level, annotation, command_data
from tfmend.report.json_report import FORMAT_VERSION
from tfmend.report.lines import Line, aside, note, paragraph, verbatim
from tfmend.report.markdown import MAX_BYTES, code, cut, escaped, fenced
from tfmend.text import plural, printable, some_of

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}

MAX_REMARKS = 5
"""In Markdown, how many of the things that could not be checked are listed."""
MAX_SNIPPET = 1000
"""In Markdown, the most characters that a snippet may have."""


class Entry(NamedTuple):
    """One finding as the report lists it."""

    finding: Finding
    """Its paths are relative to the folder that was checked."""
    roots: tuple[str, ...] = ()
    """With --recursive, the root modules that have this finding. The finding's address is as in the first of them."""


@dataclass(frozen=True)
class CheckReport:
    """Everything that the formats are made from."""

    folder: str
    """The folder that was checked, as the user named it."""
    in_repository: str
    """The same folder, relative to the repository's root. Paths for GitHub must start there."""
    entries: Sequence[Entry]
    blocks: int = 0
    """How many resource blocks have replace_triggered_by."""
    silenced: int = 0
    unparsed: Sequence[Location] = ()
    failures: Sequence[str] = ()
    """The errors that kept a folder or a plan from being checked."""
    not_installed: Sequence[str] = ()
    """The module calls that were not read, because `init` has not downloaded them."""

    @property
    def counts(self) -> Counter[Severity]:
        return Counter(entry.finding.severity for entry in self.entries)

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each thing that could not be checked."""
        places = (
            f"{under_folder(self.folder, place)} could not be parsed, so it was not checked." for place in self.unparsed
        )
        return [*places, *self.failures]

    @property
    def notes(self) -> list[str]:
        if not self.not_installed:
            return []
        return [f"Modules that are not installed were not read: {some_of(self.not_installed)}. Run init to add them."]

    def conclusion(self) -> str:
        counts = " and ".join(plural(count, severity) for severity in Severity if (count := self.counts[severity]))
        return (
            f"{counts or 'No findings'} in {plural(self.blocks, 'block')} with replace_triggered_by."
            + (f" {self.silenced:,} silenced." if self.silenced else "")
            + (" Some of the configuration could not be checked." if self.unchecked else "")
        )


def under_folder(folder: str, place: Location) -> Location:
    """The location with `folder` put in front of its file."""
    return Location(posixpath.normpath(posixpath.join(folder, place.file)), place.line)


def advice(finding: Finding) -> str:
    """The finding's message and its fix as one text, for a format that has a single field for both."""
    return "\n".join(
        filter(None, (f"{finding.block}: {finding.message}", f"Fix: {finding.fix.text}", finding.fix.snippet))
    )


def text_check(report: CheckReport) -> Iterator[Line]:
    """The report for a terminal."""
    for entry in report.entries:
        yield from _entry_lines(entry, report.folder)
        yield Line()
    yield paragraph(report.conclusion(), style="bold" if report.entries or report.unchecked else "bold green")
    yield from map(note, report.notes)


def _entry_lines(entry: Entry, folder: str) -> Iterator[Line]:
    finding = entry.finding
    tag = f"{finding.severity} {finding.rule}"
    yield Line(
        f"{under_folder(folder, finding.location)}  {finding.block}", tag=tag, tag_style=_STYLES[finding.severity]
    )
    yield paragraph(finding.message, "  ")
    if finding.origin:
        yield paragraph(f"Inherited from {under_folder(folder, finding.origin)}", "  ", "dim")
    if entry.roots:
        yield paragraph(f"In {some_of(entry.roots)}", "  ", "dim")
    yield Line(finding.fix.text, indent="  ", hang="       ", tag="Fix:", tag_style="bold")
    yield from verbatim(finding.fix.snippet, "       ")


def plan_warning_lines(findings: Sequence[Finding], folder: str) -> Iterator[Line]:
    """The warning that `tfmend plan` prints after the engine's own output. Nothing if there are no findings."""
    if findings:
        yield aside("This plan can lose a replacement.", "bold")
    for finding in findings:
        yield from _entry_lines(Entry(finding), folder)


def markdown_check(report: CheckReport) -> str:
    """The report for a pull request or a job summary, cut to the size that GitHub accepts."""
    remarks = [*report.unchecked[:MAX_REMARKS], *report.notes]
    parts = [f"### tfmend check: {escaped(report.conclusion())}", *(f"- {escaped(remark)}" for remark in remarks)]
    room = MAX_BYTES - sum(len(part.encode()) + 2 for part in parts)
    for shown, entry in enumerate(report.entries):
        section = "\n\n".join(_markdown_section(entry, report.in_repository))
        room -= len(section.encode()) + 2
        if room < 0:
            parts += cut(len(report.entries) - shown, "finding")
            break
        parts.append(section)
    return "\n\n".join(parts) + "\n"


def _markdown_section(entry: Entry, folder: str) -> Iterator[str]:
    finding = entry.finding
    yield f"#### {finding.severity} {finding.rule}: {code(str(finding.block))}"
    places = (
        code(str(under_folder(folder, finding.location))),
        finding.origin and f"inherited from {code(str(under_folder(folder, finding.origin)))}",
        entry.roots and f"in {escaped(some_of(entry.roots))}",
    )
    yield ", ".join(place for place in places if isinstance(place, str))
    yield escaped(finding.message)
    yield f"**Fix**: {escaped(finding.fix.text)}"
    # A long snippet is left out and not cut, since a part of one would not parse.
    if (snippet := finding.fix.snippet) and len(snippet) <= MAX_SNIPPET:
        yield fenced("\n".join(map(printable, snippet.split("\n"))), "hcl")


def check_annotations(report: CheckReport) -> Iterator[str]:
    """The findings as workflow commands, which GitHub Actions shows beside the lines of code."""
    for finding, _ in report.entries:
        first, *rest = advice(finding).split("\n")
        mark = annotation(Level(finding.severity), finding.rule, first, finding.location, report.in_repository)
        yield "%0A".join((mark, *map(command_data, rest)))
    for place in report.unparsed:
        yield annotation(Level.WARNING, "not checked", "This could not be parsed.", place, report.in_repository)


def json_check(report: CheckReport) -> str:
    # This uses json and not msgspec, which cannot write a file name that is not valid Unicode.
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "conclusion": report.conclusion(),
            "findings": list(map(_finding_json, report.entries)),
            "silenced": report.silenced,
            "unchecked": report.unchecked,
            "not_installed": report.not_installed,
        },
        indent=2,
    )


def _finding_json(entry: Entry) -> dict[str, Any]:
    finding = entry.finding
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "address": str(finding.block),
        **finding.location._asdict(),
        "message": finding.message,
        "fix": finding.fix.text,
        "snippet": finding.fix.snippet or None,
        "origin": finding.origin._asdict() if finding.origin else None,
        "instances": list(map(str, finding.instances)),
        "roots": entry.roots,
    }
