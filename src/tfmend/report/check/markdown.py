"""The findings for a pull request or a job summary."""

from collections.abc import Iterator

from tfmend.report.check.model import CheckReport, Entry, below
from tfmend.report.markdown import MAX_BYTES, code, cut, escaped, fenced
from tfmend.text import printable, some_of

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
