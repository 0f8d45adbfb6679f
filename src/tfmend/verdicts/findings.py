"""What the analysis concludes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tfmend.address import Address
from tfmend.diagnosis.model import Failure, Leftover
from tfmend.evidence.config.model import Location


class Verdict(StrEnum):
    LOST = "lost"
    AT_RISK = "at_risk"
    UNKNOWN = "unknown"
    PENDING = "pending"
    DONE = "done"

    @property
    def needs_replace(self) -> bool:
        return self in (Verdict.LOST, Verdict.AT_RISK)

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Replacement(NamedTuple):
    address: Address
    verdict: Verdict
    triggers: tuple[Address, ...]
    reason: str
    location: Location | None = None
    to_settle: str | None = None
    """What would decide an `unknown` or an `at_risk`."""


@dataclass(frozen=True)
class Findings:
    replacements: tuple[Replacement, ...]
    failures: tuple[Failure, ...]
    leftovers: tuple[Leftover, ...]
    unchecked: tuple[str, ...]
    """Why a lost replacement could be missing from the list. Empty when the check is whole."""
    notes: tuple[str, ...]
    cascade: Callable[[Iterable[Address], int | None], list[Address]]
    """The instances, up to a limit, that replacing the given ones replaces as well."""

    def having(self, *verdicts: Verdict) -> list[Replacement]:
        return [each for each in self.replacements if each.verdict in verdicts]

    @property
    def to_replace(self) -> list[Address]:
        return [each.address for each in self.having(Verdict.LOST, Verdict.AT_RISK)]

    @property
    def owed(self) -> list[Replacement]:
        return [each for each in self.replacements if each.verdict is not Verdict.DONE]
