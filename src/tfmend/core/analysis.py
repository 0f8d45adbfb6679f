"""The whole analysis: what did the apply leave unfinished?

    aws_api_gateway_rest_api.orders: Modifications complete after 1s [id=a1b2c3d4e5]
    aws_api_gateway_deployment.orders: Creating...
    Error: creating API Gateway Deployment: TooManyRequestsException

Given this log, its plan and the state, `analyze` finds that the apply was throttled, and that the deployment's
replacement is lost. It takes an `Evidence` and returns `Findings`. It reads no file and runs no program.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tfmend.core.actions.judge import ActionJudge, has_actions
from tfmend.core.actions.verdicts import JudgedAction
from tfmend.core.expected import ExpectedReplacement, expected_of, guessed_triggers
from tfmend.core.findings import Findings, Replacement
from tfmend.core.graph import Cascade, TriggerGraph
from tfmend.core.not_checked import gap_remarks, remarks_on, unchecked
from tfmend.core.noted import NotedActions, NotedOrphans, NotedReplacements, NotedUpdates
from tfmend.core.old_or_new import Status
from tfmend.core.replacements import ReplacementJudge
from tfmend.core.updates import Update, updates_of
from tfmend.core.verdicts import ExplainedVerdict, Verdict, VerdictReason
from tfmend.failures.explain import failures_of
from tfmend.failures.kinds import Leftover, Situation
from tfmend.failures.leftovers import leftovers_of
from tfmend.failures.masking.masker import Masker
from tfmend.failures.masking.secrets import masker_for
from tfmend.history.walk.audit import Audit, with_history
from tfmend.history.walk.between_runs import Gaps, findings_in_gaps
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.plan.plan import Coverage
from tfmend.runs.evidence import Apply, Evidence, RecordedAs
from tfmend.runs.timeline import Timeline

_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}
_Judged = TypeVar("_Judged", Replacement, Update)


def trigger_graph(evidence: Evidence) -> TriggerGraph:
    """The graph of replace_triggered_by, over every instance in the state and the plans."""
    return _graph(evidence, evidence.config, evidence.applies)


def analyze(evidence: Evidence, graph: TriggerGraph, audit: Audit | None = None) -> Findings:
    """Judge every replacement, update and action, and say why the apply failed and what it left behind.

    `audit` is what a search of the state's earlier versions found, if one was made.
    """
    timeline = Timeline(evidence, evidence.state) if evidence.state else None
    judge = ReplacementJudge(timeline, graph) if timeline else None
    expected = list(_expected_replacements(evidence, graph, timeline.renamed if timeline else {}))
    judged, gaps = _with_state(judge, graph, expected, audit) if judge else (_without_state(expected), Gaps())
    replacements, updates = _worst_first(judged), _worst_first(_updates(evidence, judge))
    mask = masker_for(evidence)
    # Only errors are masked for every variable's value. An id to import may well be built from a harmless variable.
    error_mask = masker_for(evidence, evidence.given_values) if evidence.given_values else mask
    not_checked = (*unchecked(evidence, is_audited=audit is not None), *gaps.unchecked, *gap_remarks(gaps))
    remarks = (*remarks_on(evidence, graph, {replacement.address for replacement in replacements}), *gaps.notes)
    findings = Findings(
        replacements=replacements,
        updates=updates,
        failures=tuple(failures_of(evidence, error_mask)),
        leftovers=tuple(_leftovers(evidence, judge, updates, mask)),
        unchecked=tuple(dict.fromkeys(not_checked)),
        notes=tuple(dict.fromkeys(remarks)),
        gaps=gaps,
        audit=audit,
        cascade=Cascade(graph, evidence.config, evidence.objects, evidence.engine),
        tainted=tuple(work.address for work in replacements if timeline and _is_tainted_by_tfmend(work, timeline)),
    )
    return replace(findings, actions=tuple(_actions(evidence, judge, findings))) if has_actions(evidence) else findings


def _expected_replacements(
    evidence: Evidence, graph: TriggerGraph, renamed: Mapping[Address, Address]
) -> Iterator[ExpectedReplacement]:
    """What each apply should have replaced, by the configuration that its own plan was made with."""
    for apply in evidence.applies:
        config, now = apply.plan.config, evidence.config
        declared = {old: new for old, new in renamed.items() if config is None and now and now.declares(new)}
        yield from expected_of(
            evidence, apply, graph if config in (None, now) else _graph(evidence, config, [apply]), declared
        )


def _with_state(
    judge: ReplacementJudge, graph: TriggerGraph, expected_replacements: list[ExpectedReplacement], audit: Audit | None
) -> tuple[Iterable[Replacement], Gaps]:
    """Judge the replacements by the applies, and then add what the note, the tripwires and the gaps show."""
    judged = {replacement.address: replacement for replacement in judge.of(expected_replacements)}
    if note := judge.timeline.evidence.note:
        judged = NotedReplacements(note, judge).judge(judged, expected_replacements)
    judged = judge.with_tripwires(judged)
    known_lost = {replacement.address for replacement in judged.values() if replacement.verdict.needs_replace}
    gaps = findings_in_gaps(judge.timeline, graph, known_lost)
    gaps = with_history(gaps, audit, judge.timeline, judged) if audit else gaps
    # A loss that an apply proves must not be reported as one that is only inferred from a gap.
    gaps = gaps._replace(findings=[finding for finding in gaps.findings if finding.dependent not in known_lost])
    for inferred in (judge.in_gap(finding, audit) for finding in gaps.findings if finding.kind.may_be_a_loss):
        from_runs = judged.get(inferred.address)
        if from_runs is None or _ORDER[inferred.verdict] < _ORDER[from_runs.verdict]:
            judged[inferred.address] = inferred
    return judged.values(), gaps


def _without_state(expected_replacements: list[ExpectedReplacement]) -> list[Replacement]:
    """With no state to look at, every expected replacement is `unknown`."""
    newest = {expected.address: expected for expected in expected_replacements}.values()
    explained = ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.NO_STATE)
    return [
        Replacement(expected.address, explained, expected, Status.UNKNOWN, expected.triggers) for expected in newest
    ]


def _updates(evidence: Evidence, judge: ReplacementJudge | None) -> list[Update]:
    updates = list(updates_of(evidence, judge.timeline if judge else None))
    return NotedUpdates(evidence.note, judge).judge(updates) if judge and evidence.note else updates


def _actions(evidence: Evidence, judge: ReplacementJudge | None, findings: Findings) -> list[JudgedAction]:
    """Judge the actions. They come last, because an object that will be created again runs its create actions."""
    pending = (replacement.address for replacement in findings.having(Verdict.PENDING))
    replaced = {*findings.to_replace, *findings.cascade.of(findings.to_replace), *pending}
    actions = ActionJudge(evidence, judge, replaced).judge()
    return NotedActions(evidence.note, judge).judge(actions, replaced) if judge and evidence.note else actions


def _leftovers(
    evidence: Evidence, judge: ReplacementJudge | None, updates: Sequence[Update], mask: Masker
) -> Iterator[Leftover]:
    """The leftovers from failures/leftovers.py, and two that need a verdict: noted orphans and saved updates."""
    yield from (leftovers := leftovers_of(evidence, mask))
    if judge and evidence.note:
        yield from NotedOrphans(evidence.note, judge).judge(leftovers)
    for update in (update for update in updates if update.is_saved):
        yield Leftover(Situation.SAVED_UPDATE, update.address, facts=update.attributes)


def _is_tainted_by_tfmend(replacement: Replacement, timeline: Timeline) -> bool:
    recorded = timeline.recorded_work.get(replacement.address) if replacement.status is Status.TAINTED else None
    return recorded is not None and recorded.recorded_as is RecordedAs.TAINTED


def _worst_first(judged: Iterable[_Judged]) -> tuple[_Judged, ...]:
    return tuple(sorted(judged, key=lambda work: (_ORDER[work.verdict], work.address.sort_key())))


def _graph(evidence: Evidence, config: Config | None, applies: Sequence[Apply]) -> TriggerGraph:
    instances = dict.fromkeys(evidence.objects)
    for plan, _ in applies:
        prior = plan.prior() if plan.coverage is not Coverage.WHOLE else None
        instances.update(dict.fromkeys((*plan.changes, *(prior.objects if prior else ()))))
    return TriggerGraph(instances, config, guessed_triggers(applies, config, evidence.state), evidence.state)
