"""The findings as annotations of GitHub Actions."""

from collections.abc import Iterator

from tfmend.report.check.model import CheckReport, advice, below
from tfmend.report.github import Level, annotation, command_data


def check_annotations(report: CheckReport) -> Iterator[str]:
    for finding, _ in report.entries:
        file, line = below(report.in_repository, finding.location)
        properties = {"file": file, "line": str(line), "title": f"tfmend: {finding.rule}"}
        first, *rest = advice(finding).split("\n")
        yield "%0A".join((annotation(Level(finding.severity), properties, first), *map(command_data, rest)))
    for place in report.unparsed:
        file, line = below(report.in_repository, place)
        properties = {"file": file, "line": str(line), "title": "tfmend: not checked"}
        yield annotation(Level.WARNING, properties, "This could not be parsed.")
