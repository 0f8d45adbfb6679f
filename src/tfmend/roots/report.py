"""Checking many roots in turn, and the combined result from which every format is rendered."""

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
    """The result of checking one root, worst first."""

    MUST_ACT = "must_act"
    UNCHECKED = "unchecked"
    SAFE = "safe"
    NO_EVIDENCE = "no_evidence"

    @property
    def spoken(self) -> str:
        """The status in the words of a report."""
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
        # With no state, every verdict is unknown. That means "could not check", and not "must act".
        if self.report.unsafe_conditions and not (self.exit_code == 1 and not self.report.sources["state"]):
            return RootStatus.MUST_ACT
        return RootStatus.SAFE if self.report.retry_is_safe else RootStatus.UNCHECKED

    @property
    def needs_attention(self) -> bool:
        return self.status in (RootStatus.MUST_ACT, RootStatus.UNCHECKED)

    @property
    def has_details(self) -> bool:
        """Whether the root's own report is worth showing. A root that is safe to retry can still have a failure."""
        findings = self.report and self.report.findings
        if not findings or self.needs_attention or self.exit_code:
            return self.needs_attention or bool(self.exit_code)
        is_open_elsewhere = any(remark.kind is RemarkKind.OTHER_STATE for remark in findings.notes)
        return is_open_elsewhere or any((findings.unfinished(), findings.failures, findings.leftovers))

    @property
    def has_unchecked_history(self) -> bool:
        """Whether the user asked for an audit, and some object is older than the oldest state version that it read."""
        audit = self.report and self.report.findings.audit
        return bool(audit and audit.older and audit.is_asked_for)

    @property
    def unchecked(self) -> list[str]:
        """Sentences that say what could not be checked in this root."""
        if self.report:
            return self.report.unchecked
        return [self.error.in_full if self.error else "Nothing shows that an apply ran here."]

    def conclusion(self) -> list[str]:
        if self.report:
            return self.report.conclusion()
        return [could_not_check(found_some=False) if self.error else "Not checked."]


@dataclass(frozen=True)
class MultiRootReport:
    """The result of every root, and what they come to together."""

    roots: Sequence[RootResult]
    errors: Sequence[TfmendError] = ()
    """The errors that belong to no single root, such as a log that could not be read."""

    def having(self, status: RootStatus) -> list[RootResult]:
        return [root for root in self.roots if root.status is status]

    @property
    def worst_first(self) -> list[RootResult]:
        return [root for status in RootStatus for root in self.having(status)]

    @property
    def unchecked(self) -> list[str]:
        """Sentences that say what could not be checked, apart from those in the roots' own reports."""
        if self.errors or len(self.having(RootStatus.NO_EVIDENCE)) < len(self.roots):
            return [error.in_full for error in self.errors]
        return ["No root has any evidence." if self.roots else "No root module or Terragrunt unit was found."]

    @property
    def to_replace(self) -> list[Address]:
        return [address for root in self.roots if root.report for address in root.report.findings.to_replace]

    @property
    def retry_is_safe(self) -> bool:
        """Whether a plain retry is safe in every root that has evidence. False if no root has any."""
        return not self.unchecked and not any(root.needs_attention for root in self.roots)

    @property
    def exit_code(self) -> int:
        codes = {root.exit_code for root in self.roots}
        return MUST_ACT if MUST_ACT in codes else int(any(codes) or bool(self.unchecked))

    def conclusion(self) -> list[str]:
        """The sentences that sum up the report, the headline first."""
        lines = []
        if must_act := self.having(RootStatus.MUST_ACT):
            lines.append(f"A person must act in {self._count_and_names(must_act)}.")
        if unchecked := self.having(RootStatus.UNCHECKED):
            lines.append(f"Could not check {self._count_and_names(unchecked)}.")
        if self.unchecked:
            lines.append(could_not_check(found_some=bool(lines)))
        lines = lines or [f"No replacement is lost in {plural(len(self.having(RootStatus.SAFE)), 'checked root')}."]
        if partly_audited := [root for root in self.having(RootStatus.SAFE) if root.has_unchecked_history]:
            lines.append(
                f"The audit cannot see back to each object's creation in {self._count_and_names(partly_audited)}."
            )
        if without_evidence := self.having(RootStatus.NO_EVIDENCE):
            lines.append(f"There is no evidence, and so no verdict, for {self._count_and_names(without_evidence)}.")
        return lines

    def _count_and_names(self, roots: Sequence[RootResult]) -> str:
        return f"{len(roots):,} of {plural(len(self.roots), 'root')}: {some_of([root.name for root in roots], 5)}"


def all_roots(
    by_root: EvidenceByRoot, examine: Callable[[Root], Report | None], exit_code: Callable[[Report], int]
) -> MultiRootReport:
    """Run `examine` on each root. An error in one root becomes that root's result, and does not stop the others.

    `examine` returns None for a root with no evidence.
    """
    results = []
    for root in by_root.roots:
        try:
            report = _examined(root, examine)
        except TfmendError as error:
            results.append(RootResult(root.name, root.path, error.exit_code, error=error))
        else:
            results.append(RootResult(root.name, root.path, exit_code(report) if report else 0, report))
    return MultiRootReport(results, by_root.unassigned)


def _examined(root: Root, examine: Callable[[Root], Report | None]) -> Report | None:
    if root.kind is RootKind.UNREADABLE:
        raise TfmendError(str(root.path), "it cannot be listed", "Check the path, its permissions and the disk.")
    try:
        return examine(root)
    except OSError as error:
        raise TfmendError.of(error, root.path) from None
