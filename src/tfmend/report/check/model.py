"""What every format of `tfmend check` is made from."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfmend.checks.model import Finding, Severity
from tfmend.evidence.config.model import Location
from tfmend.text import plural, some_of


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
