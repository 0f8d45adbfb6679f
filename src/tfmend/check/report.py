"""What every format of `tfmend check` is made from."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tfmend.check.finding import Finding, Severity
from tfmend.read.config.resource_block import Location
from tfmend.report.github import Level, annotation, command_data
from tfmend.report.json_report import FORMAT_VERSION
from tfmend.report.lines import Line, aside, note, paragraph, verbatim
from tfmend.report.markdown import MAX_BYTES, code, cut, escaped, fenced
from tfmend.text import plural, printable, some_of


class Entry(NamedTuple):
    finding: Finding
    """Its places start at the folder that was checked."""
    roots: tuple[str, ...] = ()
    """With --recursive, those in which it was found. Its address is the one that it has in the first."""


class Edit(NamedTuple):
    """A change to a generated file. The text is empty where there is no file."""

    path: Path
    old: str
    new: str
    newly_covered: int


class Edits(NamedTuple):
    files: list[Edit]
    left_out: list[tuple[str, str]]
    """Each exposed block that gets no tripwire, with the reason."""
    allow_old_engines: list[str]
    """The modules whose required_version admits an engine that cannot read their new file."""


@dataclass(frozen=True)
class CheckReport:
    folder: str
    """As the user named it."""
    in_repository: str
    entries: Sequence[Entry]
    blocks: int = 0
    """How many resource blocks have replace_triggered_by."""
    silenced: int = 0
    unparsed: Sequence[Location] = ()
    failures: Sequence[str] = ()
    not_installed: Sequence[str] = ()

    @property
    def counts(self) -> Counter[Severity]:
        return Counter(each.finding.severity for each in self.entries)

    @property
    def unchecked(self) -> list[str]:
        places = (f"{below(self.folder, each)} could not be parsed, so it was not checked." for each in self.unparsed)
        return [*places, *self.failures]

    @property
    def notes(self) -> list[str]:
        if not self.not_installed:
            return []
        return [f"Modules that are not installed were not read: {some_of(self.not_installed)}. Run init to add them."]

    def conclusion(self) -> str:
        found = " and ".join(plural(count, severity) for severity in Severity if (count := self.counts[severity]))
        return (
            f"{found or 'No findings'} in {plural(self.blocks, 'block')} with replace_triggered_by."
            + (f" {self.silenced:,} silenced." if self.silenced else "")
            + (" Some of the configuration could not be checked." if self.unchecked else "")
        )


def below(folder: str, place: Location) -> Location:
    return Location(posixpath.normpath(posixpath.join(folder, place.file)), place.line)


def advice(finding: Finding) -> str:
    """The fault and the fix, for a format that has one field for both."""
    return "\n".join(
        filter(None, (f"{finding.block}: {finding.message}", f"Fix: {finding.fix.text}", finding.fix.snippet))
    )


# MERGED: The findings for a person.

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}


def text_check(report: CheckReport) -> Iterator[Line]:
    for entry in report.entries:
        yield from entry_lines(entry, report.folder)
        yield Line()
    yield paragraph(report.conclusion(), style="bold" if report.entries or report.unchecked else "bold green")
    yield from map(note, report.notes)


def entry_lines(entry: Entry, folder: str) -> Iterator[Line]:
    finding = entry.finding
    tag = f"{finding.severity} {finding.rule}"
    yield Line(f"{below(folder, finding.location)}  {finding.block}", tag=tag, tag_style=_STYLES[finding.severity])
    yield paragraph(finding.message, "  ")
    if finding.origin:
        yield paragraph(f"Inherited from {below(folder, finding.origin)}", "  ", "dim")
    if entry.roots:
        yield paragraph(f"In {some_of(entry.roots)}", "  ", "dim")
    yield Line(finding.fix.text, indent="  ", hang="       ", tag="Fix:", tag_style="bold")
    yield from verbatim(finding.fix.snippet, "       ")


def after_a_plan(findings: Sequence[Finding], folder: str) -> Iterator[Line]:
    if findings:
        yield aside("This plan can lose a replacement.", "bold")
    for each in findings:
        yield from entry_lines(Entry(each), folder)


# MERGED: The findings for a pull request or a job summary.

MAX_REMARKS = 5
MAX_SNIPPET = 1000


def markdown_check(report: CheckReport) -> str:
    remarks = [*report.unchecked[:MAX_REMARKS], *report.notes]
    parts = [f"### tfmend check: {escaped(report.conclusion())}", *(f"- {escaped(each)}" for each in remarks)]
    room = MAX_BYTES - sum(len(each.encode()) + 2 for each in parts)
    for shown, entry in enumerate(report.entries):
        section = "\n\n".join(_section(entry, report.in_repository))
        room -= len(section.encode()) + 2
        if room < 0:
            parts += cut(len(report.entries) - shown, "finding")
            break
        parts.append(section)
    return "\n\n".join(parts) + "\n"


def _section(entry: Entry, folder: str) -> Iterator[str]:
    finding = entry.finding
    yield f"#### {finding.severity} {finding.rule}: {code(str(finding.block))}"
    places = (
        code(str(below(folder, finding.location))),
        finding.origin and f"inherited from {code(str(below(folder, finding.origin)))}",
        entry.roots and f"in {escaped(some_of(entry.roots))}",
    )
    yield ", ".join(each for each in places if isinstance(each, str))
    yield escaped(finding.message)
    yield f"**Fix**: {escaped(finding.fix.text)}"
    if (snippet := finding.fix.snippet) and len(snippet) <= MAX_SNIPPET:  # part of one would not parse
        yield fenced("\n".join(map(printable, snippet.split("\n"))), "hcl")


# MERGED: The findings as annotations of GitHub Actions.


def check_annotations(report: CheckReport) -> Iterator[str]:
    for finding, _ in report.entries:
        first, *rest = advice(finding).split("\n")
        mark = annotation(Level(finding.severity), finding.rule, first, finding.location, report.in_repository)
        yield "%0A".join((mark, *map(command_data, rest)))
    for place in report.unparsed:
        yield annotation(Level.WARNING, "not checked", "This could not be parsed.", place, report.in_repository)


# MERGED: The findings as JSON.


def json_check(report: CheckReport) -> str:
    return json.dumps(  # which, unlike msgspec, can write a name that is not valid Unicode
        {
            "format_version": FORMAT_VERSION,
            "conclusion": report.conclusion(),
            "findings": list(map(_finding, report.entries)),
            "silenced": report.silenced,
            "unchecked": report.unchecked,
            "not_installed": report.not_installed,
        },
        indent=2,
    )


def _finding(entry: Entry) -> dict[str, Any]:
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
