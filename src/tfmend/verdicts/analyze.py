"""The whole analysis: evidence in, findings out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tfmend.address import Address
from tfmend.diagnosis.failures import failures_of
from tfmend.diagnosis.leftovers import leftovers_of
from tfmend.diagnosis.masking import masker_for
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import Coverage
from tfmend.timeline.build import Timeline
from tfmend.timeline.records import Attempt, Evidence, ReceiptKind
from tfmend.triggers.cascade import Cascade
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.actions.judge import Actions, has_actions
from tfmend.verdicts.coverage import doubts, unchecked
from tfmend.verdicts.findings import Findings, Replacement
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.gaps.chain import Gaps, gaps_in_chain
from tfmend.verdicts.gaps.merge import with_history
from tfmend.verdicts.noted.actions import NotedActions
from tfmend.verdicts.noted.orphans import NotedOrphans
from tfmend.verdicts.noted.replacements import NotedReplacements
from tfmend.verdicts.noted.updates import NotedUpdates
from tfmend.verdicts.notes import notes_on
from tfmend.verdicts.old_or_new import Status
from tfmend.verdicts.owed import Debt, debts_of, guessed_triggers
from tfmend.verdicts.replacements import Replacements
from tfmend.verdicts.rules import Ruling, Verdict, VerdictReason
from tfmend.verdicts.updates import updates_of

_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}


def analyze(evidence: Evidence, audit: Audit | None = None) -> Findings:
    graph = _graph(evidence, evidence.config, evidence.attempts)
    timeline = Timeline(evidence, evidence.state) if evidence.state else None
    debts = list(_debts(evidence, graph, timeline.renamed if timeline else {}))
    judge = Replacements(timeline, graph) if timeline else None
    found, gaps = _with_state(judge, graph, debts, audit) if judge else (_without_state(debts), Gaps())
    replacements = sorted(found, key=lambda each: (_ORDER[each.verdict], each.address.sort_key()))
    mask = masker_for(evidence)
    # An id to import may well be built from a harmless variable, so only errors lose every given value.
    mask_more = masker_for(evidence, evidence.given_values) if evidence.given_values else mask
    updates, leftovers = list(updates_of(evidence, timeline)), leftovers_of(evidence, mask)
    if judge and evidence.note:
        updates = NotedUpdates(evidence.note, judge).judge(updates)
        leftovers += list(NotedOrphans(evidence.note, judge).judge(leftovers))
    updates.sort(key=lambda each: (_ORDER[each.verdict], each.address.sort_key()))
    notes = (*notes_on(evidence, graph, {each.address for each in replacements}), *gaps.notes)
    saved = (Leftover(Situation.SAVED_UPDATE, each.address, facts=each.attributes) for each in updates if each.is_saved)
    findings = Findings(
        replacements=tuple(replacements),
        failures=tuple(failures_of(evidence, mask_more)),
        leftovers=(*leftovers, *saved),
        unchecked=tuple(
            dict.fromkeys((*unchecked(evidence, is_audited=audit is not None), *gaps.unchecked, *doubts(gaps)))
        ),
        gaps=gaps,
        notes=tuple(dict.fromkeys(notes)),
        cascade=Cascade(graph, evidence.config, evidence.objects, evidence.engine),
        audit=audit,
        updates=tuple(updates),
        tainted=tuple(each.address for each in replacements if timeline and _is_tainted_by_tfmend(each, timeline)),
    )
    if not has_actions(evidence):
        return findings
    pending = (each.address for each in findings.having(Verdict.PENDING))
    replaced = {*findings.to_replace, *findings.cascade.of(findings.to_replace), *pending}
    actions = Actions(evidence, judge, replaced).judge()
    if judge and evidence.note:
        actions = NotedActions(evidence.note, judge).judge(actions, replaced)
    return replace(findings, actions=tuple(actions))


def _is_tainted_by_tfmend(owed: Replacement, timeline: Timeline) -> bool:
    receipt = timeline.receipts.get(owed.address) if owed.status is Status.TAINTED else None
    return receipt is not None and receipt.settlement is ReceiptKind.TAINTED


def _graph(evidence: Evidence, config: Config | None, attempts: Sequence[Attempt]) -> TriggerGraph:
    instances = dict.fromkeys(evidence.objects)
    for plan, _ in attempts:
        prior = plan.prior() if plan.coverage is not Coverage.WHOLE else None
        instances.update(dict.fromkeys((*plan.changes, *(prior.objects if prior else ()))))
    return TriggerGraph(instances, config, guessed_triggers(attempts, config, evidence.state), evidence.state)


def _debts(evidence: Evidence, graph: TriggerGraph, renamed: Mapping[Address, Address]) -> Iterator[Debt]:
    """What each plan owes, by the rules that it was made with."""
    for attempt in evidence.attempts:
        config, now = attempt.plan.config, evidence.config
        declared = {old: new for old, new in renamed.items() if config is None and now and now.declares(new)}
        yield from debts_of(
            evidence, attempt, graph if config in (None, now) else _graph(evidence, config, [attempt]), declared
        )


def _with_state(
    judge: Replacements, graph: TriggerGraph, debts: list[Debt], audit: Audit | None
) -> tuple[Iterable[Replacement], Gaps]:
    found = {each.address: each for each in judge.of(debts)}
    if note := judge.timeline.evidence.note:
        found = NotedReplacements(note, judge).judge(found, debts)
    found = judge.with_tripwires(found)
    known_lost = {each.address for each in found.values() if each.verdict.needs_replace}
    gaps = gaps_in_chain(judge.timeline, graph, known_lost)
    gaps = with_history(gaps, audit, judge.timeline, found) if audit else gaps
    # What a run proves is not turned into an inference.
    gaps = gaps._replace(findings=[each for each in gaps.findings if each.dependent not in known_lost])
    for each in (judge.in_gap(finding, audit) for finding in gaps.findings if finding.kind.is_debt):
        known = found.get(each.address)
        if known is None or _ORDER[each.verdict] < _ORDER[known.verdict]:
            found[each.address] = each
    return found.values(), gaps


def _without_state(debts: list[Debt]) -> list[Replacement]:
    newest = {debt.address: debt for debt in debts}.values()
    ruling = Ruling(Verdict.UNKNOWN, VerdictReason.NO_STATE)
    return [Replacement(each.address, ruling, each, Status.UNSURE, each.triggers) for each in newest]
