"""What every output format is made from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from tfmend.core.expected import Origin
from tfmend.core.findings import Findings
from tfmend.core.plan_progress import PlanProgress
from tfmend.core.updates import UpdateReason
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.failures.kinds import Failure, LeftoverKind
from tfmend.read.config.modules import block_key
from tfmend.read.engines import EngineVersion
from tfmend.read.remarks import RemarkKind
from tfmend.read.tripwires import CREATED, wire_of
from tfmend.recover.planning.blockers import blocker_of, word_for
from tfmend.recover.planning.planner import Recovery
from tfmend.report.audit import reach
from tfmend.report.conditions import UNSAFE_CONDITIONS, Condition
from tfmend.report.remarks import Covered, covered_by, sentences
from tfmend.text import plural, some_of

ADD_TRIPWIRES = "Run `tfmend check --fix`. It adds tripwires, with which the engine refuses to plan over such a loss."
CHECK_THE_PLAN = "Run `tfmend check --plan FILE` before you apply a plan that has -target or -replace."
_REMEDIES = {WorkKind.REPLACEMENT: "bring {} back", WorkKind.UPDATE: "make {} again", WorkKind.ACTION: "run {}"}
"""What a plain plan will not do for lost work. Each has a place for "it" or "them"."""


@dataclass(frozen=True)
class Report:
    findings: Findings
    recovery: Recovery
    sources: Mapping[str, Sequence[str]]
    """The files that were used, by role."""
    engine: EngineVersion

    @property
    def plan_progress(self) -> PlanProgress | None:
        """The account of the plan, if its run failed. A report opens with it."""
        plan_progress = self.recovery.plan_progress
        return plan_progress if plan_progress and plan_progress.counts and plan_progress.has_failed else None

    @cached_property
    def counts(self) -> Counter[tuple[WorkKind, Verdict]]:
        return Counter((work.kind, work.verdict) for work in self.findings.work)

    @cached_property
    def unsafe_conditions(self) -> list[Condition]:
        return [each for each in UNSAFE_CONDITIONS if each in self.conditions]

    @cached_property
    def conditions(self) -> set[Condition]:
        """The verdicts and leftovers found. An orphan or a deposed object counts only if it blocks a recovery."""
        kinds = {each.kind for each in self.findings.leftovers if blocker_of(each) or not word_for(each)}
        verdicts = {verdict for _, verdict in self.counts}
        return {Condition(each) for each in (*verdicts, *kinds) if each is not Verdict.DONE}

    @cached_property
    def unchecked(self) -> list[str]:
        return sentences(self.findings.unchecked, self.recovery.place.evidence_flags)

    @cached_property
    def notes(self) -> list[str]:
        audit = self.findings.audit
        own = (reach(audit) if audit and audit.is_asked_for else "", self.coverage.line())
        return [*filter(None, own), *sentences(self.findings.notes)]

    @cached_property
    def coverage(self) -> Covered:
        return covered_by(self.findings)

    @cached_property
    def lasting_fixes(self) -> dict[str, str]:
        """For each block with a rule that lost a replacement or may have, what would have caught that."""
        config, objects, found = self.findings.cascade.config, self.findings.cascade.existing, {}
        for each in self.findings.having(Verdict.LOST, Verdict.AT_RISK):
            if config and block_key(each.address) in config.with_triggers:
                is_wired = wire_of(each.address, CREATED) in objects
                by_the_plan = each.expected.origin in (Origin.UNTARGETED, Origin.DROPPED)
                found[each.address.block] = CHECK_THE_PLAN if by_the_plan else "" if is_wired else ADD_TRIPWIRES
        return {block: fix for block, fix in found.items() if fix}

    @property
    def retry_is_safe(self) -> bool:
        return not self.unsafe_conditions and not self.findings.unchecked

    @property
    def used(self) -> str:
        """The evidence in a few words. The JSON has every name."""
        kept = {name for names in self.sources.values() for name in names if ".tfmend" in PurePath(name).parts}
        named = (
            (role, [_near(each, self.recovery) for each in names if each not in kept])
            for role, names in self.sources.items()
        )
        said = [f"{role} {some_of(names, 2)}" for role, names in named if names]
        return "; ".join((*(["what tfmend kept"] if kept else ()), *said)) or "none"

    def conclusion(self) -> list[str]:
        """The sentences that sum it up, the headline first."""
        kinds = Counter(
            each.kind for each in self.findings.leftovers if blocker_of(each) or each.kind is LeftoverKind.DESTROYED
        )
        down, orphans = kinds[LeftoverKind.DESTROYED], kinds[LeftoverKind.ORPHAN]
        lines = (
            kinds[LeftoverKind.UNSAVED_STATE] and "The state was not saved. Do not plan or apply until it is.",
            *self._on_work(),
            *self._on_unapplied_plans(),
            *self._on_own_writes(),
            kinds[LeftoverKind.LOCK] and "The state is locked.",
            down and f"{plural(down, 'instance')} {_be(down)} down: destroyed and not created again.",
            orphans and f"{plural(orphans, 'object')} may exist outside state.",
            kinds[LeftoverKind.DEPOSED] and "The next apply may delete a live object through its deposed twin.",
        )
        return [each for each in lines if isinstance(each, str)]

    def _on_unapplied_plans(self) -> Iterator[str]:
        expectations = (each.expected for each in self.findings.replacements if each.verdict.needs_attention)
        sources = {each.apply.plan.source if each.apply else "" for each in expectations}
        unapplied = {each.source for each in self.findings.notes if each.kind is RemarkKind.MAYBE_NEVER_APPLIED}
        if sources and sources <= unapplied:
            yield f"That is so only if {some_of(sorted(sources))} was applied, and nothing shows that it was."

    def _on_own_writes(self) -> Iterator[str]:
        if tainted := self.findings.tainted:
            yield f"tfmend has tainted {some_of(tainted)}, which any plain plan now replaces."
        if rewound := [each.address for each in self.findings.updates if each.reason is UpdateReason.REWOUND]:
            yield f"tfmend has rewound the failed update of {some_of(rewound)}, which any plain plan now makes again."

    def _on_work(self) -> list[str]:
        lost = self.findings.having(Verdict.LOST)
        inferred = sum(replacement.is_inferred for replacement in lost)
        basis = " (inferred)" if inferred == len(lost) else f" ({inferred:,} inferred)" if inferred else ""
        lines = list(self._missed(WorkKind.REPLACEMENT, basis))
        if self.findings.unchecked:
            lines.append(could_not_check(found_some=bool(lines)))
        lines += self._undecided(WorkKind.REPLACEMENT)
        kinds = (WorkKind.UPDATE, WorkKind.ACTION)
        others = [line for kind in kinds for line in (*self._missed(kind), *self._undecided(kind))]
        pending = self.counts[WorkKind.REPLACEMENT, Verdict.PENDING]
        finishes = f" A plain new plan finishes {pending:,} that {_be(pending)} pending." if pending else ""
        return [*lines, *others] if lines else [*others, f"No replacement is lost.{finishes}"]

    def _missed(self, kind: WorkKind, basis: str = "") -> Iterator[str]:
        for verdict, state, will in ((Verdict.LOST, f"lost{basis}", "will"), (Verdict.AT_RISK, "at risk", "may")):
            if count := self.counts[kind, verdict]:
                remedy = _REMEDIES[kind].format("it" if count == 1 else "them")
                yield f"{plural(count, kind)} {_be(count)} {state}. A plain plan {will} not {remedy}."

    def _undecided(self, kind: WorkKind) -> Iterator[str]:
        if unknown := self.counts[kind, Verdict.UNKNOWN]:
            yield f"The evidence cannot decide {plural(unknown, kind)}."

    def failure_groups(self) -> list[list[Failure]]:
        """The newest failed run's failures, with the instances of one resource that failed alike folded."""
        groups: dict[object, list[Failure]] = {}
        for each in self.findings.failures_now or self.findings.failures:
            groups.setdefault((each.cause, each.address.block if each.address else each.message), []).append(each)
        return list(groups.values())


def could_not_check(found_some: bool) -> str:
    return f"Could not check for {'all ' if found_some else ''}lost replacements."


def _near(name: str, recovery: Recovery) -> str:
    return name.removeprefix(f"{recovery.place.folder}/")


def _be(count: int) -> str:
    return "is" if count == 1 else "are"
