"""The `Report` from which every output format is made, and the conclusion with which each format opens."""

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
from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.failures.kinds import Failure, LeftoverKind, Situation
from tfmend.read.config.modules import block_key
from tfmend.read.engines import EngineVersion
from tfmend.read.remarks import RemarkKind
from tfmend.read.tripwires import CREATED, wire_of
from tfmend.recover.planning.blockers import blocker_of, handled_name_of
from tfmend.recover.planning.planner import Recovery
from tfmend.report.audit import audit_coverage
from tfmend.report.conditions import UNSAFE_CONDITIONS, Condition
from tfmend.report.remarks import CheckedHistory, checked_history_of, sentences
from tfmend.text import plural, some_of

ADD_TRIPWIRES = "Apply with `tfmend apply`. `tfmend check --fix` adds tripwires, which catch some losses without it."
CHECK_THE_PLAN = "Run `tfmend check --plan FILE` before you apply a plan that has -target or -replace."
_REMEDIES = {WorkKind.REPLACEMENT: "bring {} back", WorkKind.UPDATE: "make {} again", WorkKind.ACTION: "run {}"}
"""What a plain plan will not do for each kind of lost work. The braces take "it" or "them"."""


@dataclass(frozen=True)
class Report:
    """What the analysis found and the steps that recover from it, with the summaries that the formats share."""

    findings: Findings
    recovery: Recovery
    sources: Mapping[str, Sequence[str]]
    """The names of the files that were read, by their role, such as "plan" or "log"."""
    engine: EngineVersion

    @property
    def plan_progress(self) -> PlanProgress | None:
        """How far the apply got with its plan, which a report says first. None unless the apply failed."""
        progress = self.recovery.plan_progress
        return progress if progress and progress.counts and progress.has_failed else None

    @cached_property
    def counts(self) -> Counter[tuple[WorkKind, Verdict]]:
        return Counter((work.kind, work.verdict) for work in self.findings.work)

    @cached_property
    def unsafe_conditions(self) -> list[Condition]:
        """The conditions found that make a plain retry unsafe."""
        return [condition for condition in UNSAFE_CONDITIONS if condition in self.conditions]

    @cached_property
    def conditions(self) -> set[Condition]:
        """The verdicts and the kinds of leftover that were found, as `ci --fail-on` names them.

        A kind that can block a recovery (a lock, an unsaved state, an orphan or a deposed object) counts only if one of
        its leftovers does block. So does a create that a run with no log may have made, since `resume` looks for that
        object and a plain retry does not.
        """
        kinds = {
            leftover.kind
            for leftover in self.findings.leftovers
            if blocker_of(leftover) or leftover.situation is Situation.MAY_HAVE_BEGUN or not handled_name_of(leftover)
        }
        verdicts = {verdict for _, verdict in self.counts}
        return {Condition(value) for value in (*verdicts, *kinds) if value is not Verdict.DONE}

    @cached_property
    def unchecked(self) -> list[str]:
        """Sentences on why a lost replacement could be missing from this report. Empty if the check was complete."""
        return sentences(self.findings.unchecked, self.recovery.place.evidence_flags)

    @cached_property
    def notes(self) -> list[str]:
        """Sentences on the evidence that do not affect `retry_is_safe`, such as how far back an audit read."""
        audit = self.findings.audit
        on_coverage = (audit_coverage(audit) if audit and audit.is_asked_for else "", self.coverage.line())
        return [*filter(None, on_coverage), *sentences(self.findings.notes)]

    @cached_property
    def coverage(self) -> CheckedHistory:
        return checked_history_of(self.findings)

    @cached_property
    def lasting_fixes(self) -> dict[str, str]:
        """Advice that would prevent the same loss next time, for each resource block that lost a replacement or may
        have.

        Only blocks with a `replace_triggered_by` get advice. A block that has tripwires is not told to add them.
        """
        config, objects, fixes = self.findings.cascade.config, self.findings.cascade.existing, dict[str, str]()
        for replacement in self.findings.having(Verdict.LOST, Verdict.AT_RISK):
            if config and block_key(replacement.address) in config.with_triggers:
                has_tripwires = wire_of(replacement.address, CREATED) in objects
                plan_left_it_out = replacement.expected.origin in (Origin.UNTARGETED, Origin.DROPPED)
                if plan_left_it_out or not has_tripwires:
                    fixes.setdefault(replacement.address.block, CHECK_THE_PLAN if plan_left_it_out else ADD_TRIPWIRES)
        return fixes

    @property
    def retry_is_safe(self) -> bool:
        return not self.unsafe_conditions and not self.findings.unchecked

    @property
    def used(self) -> str:
        """The evidence that was read, in a few words, such as "plan tfplan; log apply.log". The JSON has every name."""
        in_the_store = {name for names in self.sources.values() for name in names if ".tfmend" in PurePath(name).parts}
        named = (
            (role, [_relative_name(name, self.recovery) for name in names if name not in in_the_store])
            for role, names in self.sources.items()
        )
        phrases = [f"{role} {some_of(names, 2)}" for role, names in named if names]
        return "; ".join((*(["tfmend's saved runs"] if in_the_store else ()), *phrases)) or "none"

    def conclusion(self) -> list[str]:
        """The sentences that sum up the report. The first is the headline."""
        return [*self.on_unfinished_work(), *self.on_leftovers()]

    @cached_property
    def _leftover_counts(self) -> Counter[LeftoverKind]:
        return Counter(
            leftover.kind
            for leftover in self.findings.leftovers
            if blocker_of(leftover) or leftover.kind is LeftoverKind.DESTROYED
        )

    def on_unfinished_work(self) -> list[str]:
        """The first part of the conclusion, which is never empty."""
        is_unsaved = self._leftover_counts[LeftoverKind.UNSAVED_STATE]
        return [
            *(["The state was not saved. Do not plan or apply until it is."] if is_unsaved else ()),
            *self._on_work(),
            *self._on_unapplied_plans(),
            *self._on_own_writes(),
        ]

    def on_leftovers(self) -> list[str]:
        """The rest of the conclusion: what the apply left behind, such as a lock."""
        kinds = self._leftover_counts
        down, orphans = kinds[LeftoverKind.DESTROYED], kinds[LeftoverKind.ORPHAN]
        lines = (
            kinds[LeftoverKind.LOCK] and "The state is locked.",
            down and f"{plural(down, 'instance')} {_is_or_are(down)} down: destroyed and not created again.",
            orphans and f"{plural(orphans, 'object')} may exist outside the state.",
            kinds[LeftoverKind.DEPOSED] and "The next apply may delete a live object through its deposed twin.",
        )
        return [line for line in lines if isinstance(line, str)]

    def _on_unapplied_plans(self) -> Iterator[str]:
        """A caveat, if every replacement that needs attention comes from a plan that may never have been applied."""
        in_question = (
            replacement.expected for replacement in self.findings.replacements if replacement.verdict.needs_attention
        )
        sources = {expected.apply.plan.source if expected.apply else "" for expected in in_question}
        unapplied = {remark.source for remark in self.findings.notes if remark.kind is RemarkKind.MAYBE_NEVER_APPLIED}
        if sources and sources <= unapplied:
            yield f"That is so only if {some_of(sorted(sources))} was applied, and nothing shows that it was."

    def _on_own_writes(self) -> Iterator[str]:
        """Sentences on what tfmend itself has changed in the state."""
        if tainted := self.findings.tainted:
            yield f"tfmend has tainted {some_of(tainted)}, which any plain plan now replaces."
        if rewound := [update.address for update in self.findings.updates if update.reason is UpdateReason.REWOUND]:
            yield f"tfmend has rewound the failed update of {some_of(rewound)}, which any plain plan now makes again."

    def _on_work(self) -> list[str]:
        """Sentences that count the replacements, updates and actions that are lost, at risk or unknown."""
        lost = self.findings.having(Verdict.LOST)
        inferred = sum(replacement.is_inferred for replacement in lost)
        basis = " (inferred)" if inferred == len(lost) else f" ({inferred:,} inferred)" if inferred else ""
        lines = list(self._on_lost_or_at_risk(WorkKind.REPLACEMENT, basis))
        if self.findings.unchecked:
            lines.append(could_not_check(found_some=bool(lines)))
        lines += self._on_unknown(WorkKind.REPLACEMENT)
        kinds = (WorkKind.UPDATE, WorkKind.ACTION)
        others = [line for kind in kinds for line in (*self._on_lost_or_at_risk(kind), *self._on_unknown(kind))]
        pending = self.counts[WorkKind.REPLACEMENT, Verdict.PENDING]
        finishes = f" A plain new plan finishes {pending:,} that {_is_or_are(pending)} pending." if pending else ""
        if lines or (others and not finishes):
            return [*lines, *others]
        return [*others, f"{self._on_no_loss()}{finishes}"]

    def _on_no_loss(self) -> str:
        """The sentence for when nothing was found. It claims no more than was checked."""
        audit = self.findings.audit
        unseen = {
            *(address for span in self.coverage.unseen for address in span.addresses),
            *self.coverage.unverifiable,
        }
        if not (unseen and audit and audit.is_asked_for):
            return "No replacement is lost."
        return f"The audit found no loss, but it could not check the whole life of {plural(len(unseen), 'instance')}."

    def _on_lost_or_at_risk(self, kind: WorkKind, basis: str = "") -> Iterator[str]:
        for verdict, state, will in ((Verdict.LOST, f"lost{basis}", "will"), (Verdict.AT_RISK, "at risk", "may")):
            if count := self.counts[kind, verdict]:
                remedy = _REMEDIES[kind].format("it" if count == 1 else "them")
                yield f"{plural(count, kind)} {_is_or_are(count)} {state}. A plain plan {will} not {remedy}."

    def _on_unknown(self, kind: WorkKind) -> Iterator[str]:
        if unknown := self.counts[kind, Verdict.UNKNOWN]:
            yield f"The evidence cannot decide {plural(unknown, kind)}."

    def failure_groups(self) -> list[list[Failure]]:
        """The newest run's failures, grouped so that like failures are shown once.

        Failures that a retry may cure are alike if they have the same advice. Others must be of the same resource or
        have the very same error, since each may need a fix of its own.

        If the newest run has no failures, the groups have those of the earlier runs.
        """
        groups: dict[object, list[Failure]] = {}
        key_of_error: dict[object, object] = {}
        for failure in self.findings.failures_now or self.findings.failures:
            subject = failure.address.block if failure.address else failure.message
            is_passing = failure.advice is not Advice.FIX_FIRST or failure.cause is Cause.KILLED
            key = (failure.cause, failure.guidance if is_passing else subject)
            error = (failure.cause, failure.message, failure.guidance)
            groups.setdefault(key if key in groups else key_of_error.setdefault(error, key), []).append(failure)
        return list(groups.values())


def could_not_check(found_some: bool) -> str:
    return f"Could not check for {'all ' if found_some else ''}lost replacements."


def _relative_name(name: str, recovery: Recovery) -> str:
    return name.removeprefix(f"{recovery.place.folder}/")


def _is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"
