"""The whole analysis: evidence in, findings out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tfmend.core.actions.judge import Actions, has_actions
from tfmend.core.actions.verdicts import JudgedAction
from tfmend.core.expected import ExpectedReplacement, expected_of, guessed_triggers
from tfmend.core.findings import Findings, Replacement
from tfmend.core.graph import Cascade, TriggerGraph
from tfmend.core.not_checked import doubts, notes_on, unchecked
from tfmend.core.noted import NotedActions, NotedOrphans, NotedReplacements, NotedUpdates
from tfmend.core.old_or_new import Status
from tfmend.core.replacements import Replacements
from tfmend.core.updates import Update, updates_of
from tfmend.core.verdicts import ExplainedVerdict, Verdict, VerdictReason
from tfmend.failures.explain import failures_of
from tfmend.failures.kinds import Leftover, Situation
from tfmend.failures.leftovers import leftovers_of
from tfmend.failures.masking.masker import Masker
from tfmend.failures.masking.secrets import masker_for
from tfmend.history.walk.audit import Audit, with_history
from tfmend.history.walk.between_runs import Gaps, gaps_in_chain
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.plan.plan import Coverage
from tfmend.runs.evidence import Apply, Evidence, RecordedAs
from tfmend.runs.timeline import Timeline

_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}
_Judged = TypeVar("_Judged", Replacement, Update)


def trigger_graph(evidence: Evidence) -> TriggerGraph:
    """Which instance's replace_triggered_by names which other instances."""
    return _graph(evidence, evidence.config, evidence.applies)


def analyze(evidence: Evidence, graph: TriggerGraph, audit: Audit | None = None) -> Findings:
    """A verdict on every replacement, update and action, with why the apply failed and what it left behind."""
    timeline = Timeline(evidence, evidence.state) if evidence.state else None
    judge = Replacements(timeline, graph) if timeline else None
    expectations = list(_expectations(evidence, graph, timeline.renamed if timeline else {}))
    found, gaps = _with_state(judge, graph, expectations, audit) if judge else (_without_state(expectations), Gaps())
    replacements, updates = _worst_first(found), _worst_first(_updates(evidence, judge))
    mask = masker_for(evidence)
    # An id to import may well be built from a harmless variable, so only errors lose every given value.
    mask_more = masker_for(evidence, evidence.given_values) if evidence.given_values else mask
    not_checked = (*unchecked(evidence, is_audited=audit is not None), *gaps.unchecked, *doubts(gaps))
    remarks = (*notes_on(evidence, graph, {replacement.address for replacement in replacements}), *gaps.notes)
    findings = Findings(
        replacements=replacements,
        updates=updates,
        failures=tuple(failures_of(evidence, mask_more)),
        leftovers=tuple(_leftovers(evidence, judge, updates, mask)),
        unchecked=tuple(dict.fromkeys(not_checked)),
        notes=tuple(dict.fromkeys(remarks)),
        gaps=gaps,
        audit=audit,
        cascade=Cascade(graph, evidence.config, evidence.objects, evidence.engine),
        tainted=tuple(lost.address for lost in replacements if timeline and _is_tainted_by_tfmend(lost, timeline)),
    )
    return replace(findings, actions=tuple(_actions(evidence, judge, findings))) if has_actions(evidence) else findings


def _worst_first(judged: Iterable[_Judged]) -> tuple[_Judged, ...]:
    return tuple(sorted(judged, key=lambda work: (_ORDER[work.verdict], work.address.sort_key())))


def _updates(evidence: Evidence, judge: Replacements | None) -> list[Update]:
    found = list(updates_of(evidence, judge.timeline if judge else None))
    return NotedUpdates(evidence.note, judge).judge(found) if judge and evidence.note else found


def _actions(evidence: Evidence, judge: Replacements | None, findings: Findings) -> list[JudgedAction]:
    """An object that will be created again runs its create actions by itself, so these verdicts come last."""
    pending = (replacement.address for replacement in findings.having(Verdict.PENDING))
    replaced = {*findings.to_replace, *findings.cascade.of(findings.to_replace), *pending}
    found = Actions(evidence, judge, replaced).judge()
    return NotedActions(evidence.note, judge).judge(found, replaced) if judge and evidence.note else found


def _leftovers(
    evidence: Evidence, judge: Replacements | None, updates: Sequence[Update], mask: Masker
) -> Iterator[Leftover]:
    yield from (found := leftovers_of(evidence, mask))
    if judge and evidence.note:
        yield from NotedOrphans(evidence.note, judge).judge(found)
    for update in (update for update in updates if update.is_saved):
        yield Leftover(Situation.SAVED_UPDATE, update.address, facts=update.attributes)


def _is_tainted_by_tfmend(unfinished: Replacement, timeline: Timeline) -> bool:
    recorded = timeline.recorded_work.get(unfinished.address) if unfinished.status is Status.TAINTED else None
    return recorded is not None and recorded.recorded_as is RecordedAs.TAINTED


def _graph(evidence: Evidence, config: Config | None, applies: Sequence[Apply]) -> TriggerGraph:
    instances = dict.fromkeys(evidence.objects)
    for plan, _ in applies:
        prior = plan.prior() if plan.coverage is not Coverage.WHOLE else None
        instances.update(dict.fromkeys((*plan.changes, *(prior.objects if prior else ()))))
    return TriggerGraph(instances, config, guessed_triggers(applies, config, evidence.state), evidence.state)


def _expectations(
    evidence: Evidence, graph: TriggerGraph, renamed: Mapping[Address, Address]
) -> Iterator[ExpectedReplacement]:
    """What each plan owes, by the rules that it was made with."""
    for apply in evidence.applies:
        config, now = apply.plan.config, evidence.config
        declared = {old: new for old, new in renamed.items() if config is None and now and now.declares(new)}
        yield from expected_of(
            evidence, apply, graph if config in (None, now) else _graph(evidence, config, [apply]), declared
        )


def _with_state(
    judge: Replacements, graph: TriggerGraph, expectations: list[ExpectedReplacement], audit: Audit | None
) -> tuple[Iterable[Replacement], Gaps]:
    found = {each.address: each for each in judge.of(expectations)}
    if note := judge.timeline.evidence.note:
        found = NotedReplacements(note, judge).judge(found, expectations)
    found = judge.with_tripwires(found)
    known_lost = {each.address for each in found.values() if each.verdict.needs_replace}
    gaps = gaps_in_chain(judge.timeline, graph, known_lost)
    gaps = with_history(gaps, audit, judge.timeline, found) if audit else gaps
    # What a run proves is not turned into an inference.
    gaps = gaps._replace(findings=[each for each in gaps.findings if each.dependent not in known_lost])
    for each in (judge.in_gap(finding, audit) for finding in gaps.findings if finding.kind.may_be_a_loss):
        known = found.get(each.address)
        if known is None or _ORDER[each.verdict] < _ORDER[known.verdict]:
            found[each.address] = each
    return found.values(), gaps


def _without_state(expectations: list[ExpectedReplacement]) -> list[Replacement]:
    newest = {expected.address: expected for expected in expectations}.values()
    explained = ExplainedVerdict(Verdict.UNKNOWN, VerdictReason.NO_STATE)
    return [Replacement(each.address, explained, each, Status.UNKNOWN, each.triggers) for each in newest]
