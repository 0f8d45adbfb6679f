"""The findings as annotations of GitHub Actions."""

from collections.abc import Iterator

from tfmend.report.check.model import CheckReport, advice
from tfmend.report.github import Level, annotation, command_data


def check_annotations(report: CheckReport) -> Iterator[str]:
    for finding, _ in report.entries:
        first, *rest = advice(finding).split("\n")
        mark = annotation(Level(finding.severity), finding.rule, first, finding.location, report.in_repository)
        yield "%0A".join((mark, *map(command_data, rest)))
    for place in report.unparsed:
        yield annotation(Level.WARNING, "not checked", "This could not be parsed.", place, report.in_repository)
