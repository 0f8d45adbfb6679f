"""Gathering the findings of one root or many into one report."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfmend.checks.model import Finding, Severity
from tfmend.checks.run import CheckResult
from tfmend.checks.subject import Subject
from tfmend.errors import TfmendError
from tfmend.evidence.config.model import Location
from tfmend.evidence.config.modules import Labels
from tfmend.report.check.model import CheckReport, Entry, below
from tfmend.sources.config import data_folder
from tfmend.sources.repository import path_in_repository

Found = tuple[str, Finding]  # with its root


class Tally:
    def __init__(self, folder: Path, is_recursive: bool = False) -> None:
        self._folder, self._is_recursive = folder, is_recursive
        self._found: list[Found] = []
        self._silenced: list[Found] = []
        self._blocks: set[tuple[Location, Labels]] = set()
        self._unparsed: dict[Location, Location] = {}
        self._failures: list[str] = []
        self._not_installed: set[str] = set()

    def add(self, root: str, subject: Subject, outcome: CheckResult) -> None:
        self._found += [(root, _from_top(root, each)) for each in outcome.findings]
        self._silenced += [(root, _from_top(root, each)) for each in outcome.silenced]
        blocks = {(each.module.location(each.labels), each.labels) for each in subject.dependents}
        self._blocks |= {(self._identity(root, below(root, place)), labels) for place, labels in blocks}
        for place in outcome.unparsed:
            self._unparsed.setdefault(self._identity(root, below(root, place)), below(root, place))
        where = "" if root == "." else f" in {root}"
        self._not_installed |= {".".join(calls) + where for calls in subject.config.missing_modules}

    def add_finding(self, root: str, finding: Finding) -> None:
        self._found.append((root, _from_top(root, finding)))

    def fail(self, error: TfmendError) -> None:
        self._failures.append(error.in_full)

    def report(self) -> CheckReport:
        return CheckReport(
            folder=self._folder.as_posix(),
            in_repository=path_in_repository(self._folder),
            entries=sorted(self._entries(self._found), key=lambda each: _rank(each.finding)),
            blocks=len(self._blocks),
            silenced=len(list(self._entries(self._silenced))),
            unparsed=sorted(self._unparsed.values()),
            failures=self._failures,
            not_installed=sorted(self._not_installed),
        )

    def _entries(self, found: Iterable[Found]) -> Iterator[Entry]:
        """The report's entries. Among many roots, a shared line is reported as the call that fares worst has it."""
        if not self._is_recursive:
            yield from (Entry(finding) for _, finding in found)
            return
        shared: dict[object, list[Found]] = {}
        for root, each in found:
            key = each.rule, self._identity(root, each.location), each.block.type, each.block.name
            shared.setdefault(key, []).append((root, each))
        for group in shared.values():
            first, worst = min(group, key=lambda each: each[1].severity is not Severity.ERROR)
            roots = tuple(dict.fromkeys((first, *(root for root, _ in group))))
            yield from (Entry(each, roots) for root, each in group if (root, each.block) == (first, worst.block))

    def _identity(self, root: str, place: Location) -> Location:
        """A place as all roots know it. They often share a file through links, and init copies a module for each."""
        file = Path(os.path.realpath(self._folder / place.file))
        if self._is_recursive and file.is_relative_to(os.path.realpath(data_folder(self._folder / root))):
            return place._replace(file=hashlib.sha256(file.read_bytes()).hexdigest())
        return place._replace(file=str(file))


def _from_top(root: str, finding: Finding) -> Finding:
    return finding._replace(
        location=below(root, finding.location), origin=finding.origin and below(root, finding.origin)
    )


def _rank(finding: Finding) -> tuple[bool, Location, str]:
    return finding.severity is not Severity.ERROR, finding.location, finding.block.module
