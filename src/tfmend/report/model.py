"""What every output format is made from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tfmend.diagnosis.model import Failure, Kind
from tfmend.evidence.engines import EngineVersion
from tfmend.recovery.model import Recovery
from tfmend.text import plural
from tfmend.verdicts.findings import Findings, Verdict


class Hazard(StrEnum):
    """What makes a plain retry unsafe. These are the words of `ci --fail-on`."""

    LOST = "lost"
    AT_RISK = "at_risk"
    UNKNOWN = "unknown"
    UNSAVED_STATE = "unsaved_state"
    ORPHAN = "orphan"
    DEPOSED = "deposed"


@dataclass(frozen=True)
class Report:
    findings: Findings
    recovery: Recovery
    sources: Mapping[str, Sequence[str]]
    """The files that were used, by role."""
    engine: EngineVersion

    @cached_property
    def counts(self) -> Counter[Verdict]:
        return Counter(each.verdict for each in self.findings.replacements)

    @cached_property
    def hazards(self) -> list[Hazard]:
        present = {str(verdict) for verdict in self.counts} | {
            str(each.kind) for each in self.findings.leftovers if each.blocks
        }
        return [hazard for hazard in Hazard if hazard.value in present]

    @property
    def retry_is_safe(self) -> bool:
        return not self.hazards and not self.findings.unchecked

    @property
    def used(self) -> str:
        return "; ".join(f"{role} {', '.join(names)}" for role, names in self.sources.items() if names) or "none"

    def conclusion(self) -> list[str]:
        """The headline first."""
        findings, counts = self.findings, self.counts
        kinds = Counter(each.kind for each in findings.leftovers if each.blocks or each.kind is Kind.DESTROYED)
        lines = []
        if lost := counts[Verdict.LOST]:
            lines.append(
                f"{plural(lost, 'replacement')} {_be(lost)} lost. A plain plan will not bring {_it(lost)} back."
            )
        if risk := counts[Verdict.AT_RISK]:
            lines.append(
                f"{plural(risk, 'replacement')} {_be(risk)} at risk. A plain plan may not bring {_it(risk)} back."
            )
        if findings.unchecked:
            lines.append(
                "Could not check for all lost replacements." if lines else "Could not check for lost replacements."
            )
        if unknown := counts[Verdict.UNKNOWN]:
            lines.append(f"The evidence cannot decide {plural(unknown, 'replacement')}.")
        if not lines:
            pending = counts[Verdict.PENDING]
            lines.append(
                "No replacement is lost."
                + (f" A plain new plan finishes {pending:,} that {_be(pending)} pending." if pending else "")
            )
        if kinds[Kind.UNSAVED_STATE]:
            lines.insert(0, "The state was not saved. Do not plan or apply until it is.")
        if kinds[Kind.LOCK]:
            lines.append("The state is locked.")
        if down := kinds[Kind.DESTROYED]:
            lines.append(f"{plural(down, 'instance')} {_be(down)} down: destroyed and not created again.")
        if orphans := kinds[Kind.ORPHAN]:
            lines.append(f"{plural(orphans, 'object')} may exist outside state.")
        if kinds[Kind.DEPOSED]:
            lines.append("The next apply may delete a live object through its deposed twin.")
        return lines

    def failure_groups(self) -> list[list[Failure]]:
        """The newest failed run's failures, with the instances of one resource that failed alike folded."""
        failures = self.findings.failures
        groups: dict[object, list[Failure]] = {}
        for each in [each for each in failures if not each.superseded] or failures:
            groups.setdefault((each.cause, each.address.block if each.address else each.message), []).append(each)
        return list(groups.values())


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


def _it(count: int) -> str:
    return "it" if count == 1 else "them"
