"""What every format of a report on many roots is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePath

from tfmend.errors import MUST_ACT, TfmendError
from tfmend.read.address import Address
from tfmend.read.remarks import RemarkKind
from tfmend.report.report import Report, could_not_check
from tfmend.roots.evidence import EvidenceByRoot
from tfmend.system.root.find_roots import Root, RootKind
from tfmend.text import plural, some_of


class RootStatus(StrEnum):
    """What became of a root, worst first."""

    MUST_ACT = "must_act"
    UNCHECKED = "unchecked"
    SAFE = "safe"
    NO_EVIDENCE = "no_evidence"

    @property
    def spoken(self) -> str:
        return "could not check" if self is RootStatus.UNCHECKED else self.replace("_", " ")


@dataclass(frozen=True)
class RootResult:
    """One root's report or error. With neither, the root had no evidence."""

    name: str
    folder: PurePath
    exit_code: int = 0
    report: Report | None = None
    error: TfmendError | None = None

    @property
    def status(self) -> RootStatus:
        if self.report is None:
            return RootStatus.UNCHECKED if self.error else RootStatus.NO_EVIDENCE
        # With no state every verdict is unknown, and that is no finding.
        if self.report.unsafe_conditions and not (self.exit_code == 1 and not self.report.sources["state"]):
            return RootStatus.MUST_ACT
        return RootStatus.SAFE if self.report.retry_is_safe else RootStatus.UNCHECKED

    @property
    def needs_attention(self) -> bool:
        return self.status in (RootStatus.MUST_ACT, RootStatus.UNCHECKED)

    @property
    def has_details(self) -> bool:
        """Whether its own report is worth showing. A root can be safe to retry and still have failed."""
        findings = self.report and self.report.findings
        if not findings or self.needs_attention or self.exit_code:
            return self.needs_attention or bool(self.exit_code)
        is_open_elsewhere = any(each.kind is RemarkKind.OTHER_STATE for each in findings.notes)
        return is_open_elsewhere or any((findings.unfinished(), findings.failures, findings.leftovers))

    @property
    def has_an_unseen_past(self) -> bool:
        audit = self.report and self.report.findings.audit
        return bool(audit and audit.older and audit.is_asked_for)

    @property
    def unchecked(self) -> list[str]:
        if self.report:
            return self.report.unchecked
        return [self.error.in_full if self.error else "Nothing shows that an apply ran here."]

    def conclusion(self) -> list[str]:
        if self.report:
            return self.report.conclusion()
        return [could_not_check(found_some=False) if self.error else "Not checked."]


@dataclass(frozen=True)
class MultiRootReport:
    roots: Sequence[RootResult]
    errors: Sequence[TfmendError] = ()
    """The errors of no single root."""

    def having(self, status: RootStatus) -> list[RootResult]:
        return [each for each in self.roots if each.status is status]

    @property
    def worst_first(self) -> list[RootResult]:
        return [each for status in RootStatus for each in self.having(status)]

    @property
    def unchecked(self) -> list[str]:
        """What no root's own report says."""
        if self.errors or len(self.having(RootStatus.NO_EVIDENCE)) < len(self.roots):
            return [each.in_full for each in self.errors]
        return ["No root has any evidence." if self.roots else "No root module or Terragrunt unit was found."]

    @property
    def to_replace(self) -> list[Address]:
        return [address for each in self.roots if each.report for address in each.report.findings.to_replace]

    @property
    def retry_is_safe(self) -> bool:
        """Whether it is safe in the roots that have evidence, of which there must be one."""
        return not self.unchecked and not any(each.needs_attention for each in self.roots)

    @property
    def exit_code(self) -> int:
        codes = {each.exit_code for each in self.roots}
        return MUST_ACT if MUST_ACT in codes else int(any(codes) or bool(self.unchecked))

    def conclusion(self) -> list[str]:
        """The sentences that sum it up, the headline first."""
        lines = []
        if acting := self.having(RootStatus.MUST_ACT):
            lines.append(f"A person must act in {self._some(acting)}.")
        if unchecked := self.having(RootStatus.UNCHECKED):
            lines.append(f"Could not check {self._some(unchecked)}.")
        if self.unchecked:
            lines.append(could_not_check(found_some=bool(lines)))
        lines = lines or [f"No replacement is lost in {plural(len(self.having(RootStatus.SAFE)), 'checked root')}."]
        if short := [each for each in self.having(RootStatus.SAFE) if each.has_an_unseen_past]:
            lines.append(f"The audit cannot see back to each object's creation in {self._some(short)}.")
        if silent := self.having(RootStatus.NO_EVIDENCE):
            lines.append(f"There is no evidence, and so no verdict, for {self._some(silent)}.")
        return lines

    def _some(self, roots: Sequence[RootResult]) -> str:
        return f"{len(roots):,} of {plural(len(self.roots), 'root')}: {some_of([each.name for each in roots], 5)}"


# MERGED: Examining many roots, so that one root's error hides no other.


def all_roots(
    by_root: EvidenceByRoot, examine: Callable[[Root], Report | None], exit_code: Callable[[Report], int]
) -> MultiRootReport:
    """The result of each root. `examine` gives None for a root with no evidence."""
    results = []
    for root in by_root.roots:
        try:
            report = _examined(root, examine)
        except TfmendError as error:
            results.append(RootResult(root.name, root.path, error.exit_code, error=error))
        else:
            results.append(RootResult(root.name, root.path, exit_code(report) if report else 0, report))
    return MultiRootReport(results, by_root.strays)


def _examined(root: Root, examine: Callable[[Root], Report | None]) -> Report | None:
    if root.kind is RootKind.UNREADABLE:
        raise TfmendError(str(root.path), "it cannot be listed", "Check the path, its permissions and the disk.")
    try:
        return examine(root)
    except OSError as error:
        raise TfmendError.of(error, root.path) from None
